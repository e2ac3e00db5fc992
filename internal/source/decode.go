// Package source reads JetStream streams and KV buckets as tables.
//
// The columns of a source come from its payloads, so a statement meets it twice.
// Before binding, the nodes gather it: each decodes its share into blocks, and
// says what it found. The scan then reads those blocks, or fetches again the ones
// that the cache could not keep. No node holds anything for a statement in between.
package source

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/ingest"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// Message is a message of a stream, or an entry of a bucket as its stream stores it.
type Message struct {
	Subject string
	Seq     uint64
	Time    int64 // nanoseconds since 1970
	Header  nats.Header
	Data    []byte
}

// Marker reports whether the message only records that a key or a subject was deleted, or expired.
func (m *Message) Marker(bucket bool) bool {
	if m.Header == nil {
		return false
	}
	operation := m.Header.Get("KV-Operation")
	return bucket && (operation == "DEL" || operation == "PURGE") || len(m.Data) == 0 && m.Header.Get("Nats-Marker-Reason") != ""
}

// Key returns the key of a bucket's entry, whose subject is $KV.BUCKET.KEY.
func (m *Message) Key() string {
	_, key, _ := strings.Cut(strings.TrimPrefix(m.Subject, "$KV."), ".")
	return key
}

// Unreadable is a message that gives no row.
type Unreadable struct {
	Index  int // among the messages given
	Reason error
}

// Survey returns what the payloads of the readable messages hold.
func Survey(messages []Message) (*ingest.Shape, error) { return payloadsOf(messages).Survey() }

// Decode returns a row of source.Columns() for each readable message, and lists the others
// in order. Members that source.Fields lacks are passed over. The rows point into the messages.
func Decode(source *plan.Source, messages []Message) (*vector.Batch, []Unreadable) {
	return decode(source, messages, nil)
}

func payloadsOf(messages []Message) *ingest.Payloads {
	payloads := ingest.NewPayloads(len(messages))
	for i := range messages {
		payloads.Add(messages[i].Data)
	}
	return payloads
}

// decode is Decode for messages whose payloads may have been surveyed already.
func decode(source *plan.Source, messages []Message, payloads *ingest.Payloads) (*vector.Batch, []Unreadable) {
	fields := source.Fields
	raw := slices.IndexFunc(fields, func(f vector.Field) bool {
		return source.Declared && strings.EqualFold(f.Name, plan.PayloadColumn) && f.Type.Class() == vector.TextClass
	})
	if raw >= 0 {
		fields = slices.Delete(slices.Clone(fields), raw, raw+1)
	}
	if raw >= 0 && len(fields) == 0 {
		payloads = payloadsOf(make([]Message, len(messages))) // nothing is parsed
	} else if payloads == nil {
		payloads = payloadsOf(messages)
	}
	for i := 0; raw >= 0 && source.Fields[raw].Type.Kind == vector.Text && i < len(messages); i++ {
		if !utf8.Valid(messages[i].Data) {
			payloads.Refuse(i, fault.New(fault.Data, "the payload is not UTF-8 text; declare %s as bytea", plan.PayloadColumn))
		}
	}
	rows := payloads.Convert(fields, source.Declared)
	var unreadable []Unreadable
	if problems := payloads.Problems(); len(problems) > 0 {
		readable := make([]Message, 0, rows.Len)
		for i := range messages {
			if reason := problems[i]; reason != nil {
				unreadable = append(unreadable, Unreadable{i, reason})
			} else {
				readable = append(readable, messages[i])
			}
		}
		messages = readable
	}
	if raw >= 0 {
		column := sized(source.Fields[raw].Type, len(messages))
		for i := range messages {
			column.Texts[i] = string(messages[i].Data)
		}
		rows.Columns = slices.Insert(rows.Columns, raw, column)
	}
	rows.Columns = append(rows.Columns, metadata(source, messages)...)
	return rows, unreadable
}

func sized(t vector.Type, rows int) *vector.Vector {
	v := vector.New(t)
	v.Reset(rows)
	return v
}

func metadata(source *plan.Source, messages []Message) []*vector.Vector {
	columns := make([]*vector.Vector, len(source.Metadata()))
	for i, field := range source.Metadata() {
		columns[i] = sized(field.Type, len(messages))
	}
	subjects, seqs, times := columns[plan.SubjectField].Texts, columns[plan.SeqField].Ints, columns[plan.TimeField].Ints
	for i := range messages {
		m := &messages[i]
		subjects[i], seqs[i], times[i] = m.Subject, int64(m.Seq), m.Time/1000
		if source.Bucket {
			subjects[i] = m.Key()
		} else {
			addHeaders(columns[plan.HeadersField], i, m.Header)
		}
		if !utf8.ValidString(subjects[i]) {
			subjects[i] = validText(subjects[i])
		}
	}
	return columns
}

// validText mends a subject or a header, in which NATS allows any bytes.
func validText(text string) string { return strings.ToValidUTF8(text, "\ufffd") }

func addHeaders(lists *vector.Vector, row int, header nats.Header) {
	pairs := lists.Children[0]
	if len(header) > 0 {
		names, values := pairs.Children[0], pairs.Children[1]
		for _, name := range slices.Sorted(maps.Keys(header)) {
			for _, value := range header[name] {
				names.Texts, values.Texts = append(names.Texts, validText(name)), append(values.Texts, validText(value))
			}
		}
		pairs.Len, names.Len, values.Len = len(names.Texts), len(names.Texts), len(names.Texts)
	}
	lists.Offsets[row+1] = int32(pairs.Len)
}
