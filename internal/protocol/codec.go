package protocol

import (
	"bytes"
	"encoding/binary"
	"encoding/json"

	"github.com/nats-io/nats.go"
	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/output"
	"github.com/joinbus/joinbus/internal/vector"
)

// The encodings of a result.
const (
	jsonEncoding    = "json"
	msgpackEncoding = "msgpack"
	arrowEncoding   = "arrow"
	nativeEncoding  = "native"
)

var codecs = map[string]func() codec{
	jsonEncoding:    func() codec { return jsonCodec{} },
	msgpackEncoding: func() codec { return &msgpackCodec{} },
	arrowEncoding:   func() codec { return &arrowCodec{} },
	nativeEncoding:  func() codec { return nativeCodec{} },
}

// codec builds the bodies of one result's frames. Each is a head, rows and a tail.
type codec interface {
	// head starts every body. The fields are nil until the columns are known.
	head(fields []vector.Field) ([]byte, error)
	// rows appends some of the rows from row from on, keeping len(body) within
	// limit, and returns the first row left out.
	rows(body []byte, batch *vector.Batch, from, limit int) ([]byte, int, error)
	// tail completes a frame of count rows. Only the end frame has statistics.
	tail(frame *nats.Msg, count int, stats *Stats)
}

// tailBytes is the most that a tail adds to a body.
const tailBytes = 512

// heading is the part of a JSON or msgpack body that describes the columns.
type heading struct {
	Columns []string `json:"columns"`
	Types   []string `json:"types"`
}

func newHeading(fields []vector.Field) heading {
	h := heading{make([]string, len(fields)), make([]string, len(fields))}
	for i, field := range fields {
		h.Columns[i], h.Types[i] = field.Name, field.Type.String()
	}
	return h
}

func (s *Stats) json() []byte {
	encoded, _ := json.Marshal(s) // a string and finite numbers always encode
	return encoded
}

type jsonCodec struct{}

func (jsonCodec) head(fields []vector.Field) ([]byte, error) {
	object, err := json.Marshal(newHeading(fields))
	return append(bytes.TrimSuffix(object, []byte("}")), `,"rows":[`...), err
}

func (jsonCodec) rows(body []byte, batch *vector.Batch, from, limit int) ([]byte, int, error) {
	body, next := output.AppendJSONRows(body, batch, from, limit)
	return body, next, nil
}

func (jsonCodec) tail(frame *nats.Msg, _ int, stats *Stats) {
	frame.Data = append(frame.Data, ']')
	if stats != nil {
		frame.Data = append(append(frame.Data, `,"stats":`...), stats.json()...)
	}
	frame.Data = append(frame.Data, '}')
}

// msgpackCodec writes a map whose first byte counts its entries, and leaves four
// bytes for the count of rows.
type msgpackCodec struct{ countAt int }

func appendMsgpack(body []byte, values ...any) []byte {
	buffer := bytes.NewBuffer(body)
	encoder := msgpack.NewEncoder(buffer)
	encoder.SetCustomStructTag("json")
	_ = encoder.EncodeMulti(values...) // a buffer takes any write
	return buffer.Bytes()
}

func (c *msgpackCodec) head(fields []vector.Field) ([]byte, error) {
	body := append(appendMsgpack(nil, newHeading(fields), "rows"), msgpcode.Array32)
	body[0]++
	c.countAt = len(body)
	return append(body, 0, 0, 0, 0), nil
}

func (*msgpackCodec) rows(body []byte, batch *vector.Batch, from, limit int) ([]byte, int, error) {
	body, next := output.AppendMsgpackRows(body, batch, from, limit)
	return body, next, nil
}

func (c *msgpackCodec) tail(frame *nats.Msg, count int, stats *Stats) {
	binary.BigEndian.PutUint32(frame.Data[c.countAt:], uint32(count))
	if stats != nil {
		frame.Data = appendMsgpack(frame.Data, "stats", stats)
		frame.Data[0]++
	}
}

// arrowCodec makes each body a whole IPC stream, by putting the records of
// several streams between one schema and one end marker.
type arrowCodec struct {
	fields      []vector.Field
	schemaBytes int
	scratch     []byte
}

const arrowEndMarker = "\xff\xff\xff\xff\x00\x00\x00\x00"

func (c *arrowCodec) head(fields []vector.Field) ([]byte, error) {
	stream, err := output.AppendArrow(nil, fields)
	schema := bytes.TrimSuffix(stream, []byte(arrowEndMarker))
	c.fields, c.schemaBytes = fields, len(schema)
	return schema, err
}

func (c *arrowCodec) rows(body []byte, batch *vector.Batch, from, limit int) ([]byte, int, error) {
	return appendFitting(body, batch, from, limit, func(body []byte, rows *vector.Batch) (_ []byte, err error) {
		if c.scratch, err = output.AppendArrow(c.scratch[:0], c.fields, rows); err != nil {
			return nil, err
		}
		return append(body, c.scratch[c.schemaBytes:len(c.scratch)-len(arrowEndMarker)]...), nil
	})
}

func (*arrowCodec) tail(frame *nats.Msg, count int, stats *Stats) {
	frame.Data = append(frame.Data, arrowEndMarker...)
	nativeCodec{}.tail(frame, count, stats)
}

// nativeCodec writes sections, each after its length: the columns in msgpack
// (empty until they are known), then blocks.
type nativeCodec struct{}

func appendSection(body, section []byte) []byte {
	return append(binary.AppendUvarint(body, uint64(len(section))), section...)
}

func (nativeCodec) head(fields []vector.Field) ([]byte, error) {
	if fields == nil {
		return appendSection(nil, nil), nil
	}
	encoded, err := msgpack.Marshal(fields)
	return appendSection(nil, encoded), err
}

func (nativeCodec) rows(body []byte, batch *vector.Batch, from, limit int) ([]byte, int, error) {
	return appendFitting(body, batch, from, limit, func(body []byte, rows *vector.Batch) ([]byte, error) {
		return appendSection(body, block.Encode(rows)), nil
	})
}

func (nativeCodec) tail(frame *nats.Msg, _ int, stats *Stats) {
	if stats != nil {
		frame.Header.Set(statsHeader, string(stats.json()))
	}
}

// appendFitting is codec.rows for encodings whose size is known only afterwards.
func appendFitting(body []byte, batch *vector.Batch, from, limit int, encode func([]byte, *vector.Batch) ([]byte, error)) ([]byte, int, error) {
	for count := batch.Len - from; count > 0; count /= 2 {
		longer, err := encode(body, batch.Slice(from, from+count))
		if err != nil || len(longer) <= limit {
			return longer, from + count, err
		}
	}
	return body, from, nil
}
