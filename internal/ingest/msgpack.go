package ingest

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/tinylib/msgp/msgp"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/output"
	"github.com/joinbus/joinbus/internal/vector"
)

// isMsgpackMap looks at a payload's first byte. No JSON text begins with any of these.
func isMsgpackMap(first byte) bool { return first&0xf0 == 0x80 || first == 0xde || first == 0xdf }

// appendMsgpackAsJSON respells one msgpack value, so that both encodings have one
// set of rules for types. Times become ISO text, and binary values \x and hex digits.
func appendMsgpackAsJSON(json, data []byte) ([]byte, error) {
	r := recoder{json: json, data: data}
	if r.value(0); r.err == nil && len(r.data) > 0 {
		r.err = errors.New("bytes follow the map")
	}
	if r.err != nil {
		return json, fault.New(fault.Data, "invalid msgpack: %v", r.err)
	}
	return r.json, nil
}

type recoder struct {
	json, data []byte
	err        error
}

func take[T any](r *recoder, read func([]byte) (T, []byte, error)) (value T) {
	value, r.data, r.err = read(r.data)
	return value
}

func (r *recoder) value(depth int) {
	switch kind := msgp.NextType(r.data); kind {
	case msgp.MapType:
		r.items(take(r, msgp.ReadMapHeaderBytes), "{}", depth)
	case msgp.ArrayType:
		r.items(take(r, msgp.ReadArrayHeaderBytes), "[]", depth)
	case msgp.StrType:
		text := take(r, msgp.ReadStringZC)
		if !utf8.Valid(text) {
			r.err = errors.New("a string is not UTF-8")
		}
		r.json = output.AppendJSONString(r.json, view(text))
	case msgp.IntType:
		r.json = strconv.AppendInt(r.json, take(r, msgp.ReadInt64Bytes), 10)
	case msgp.UintType:
		r.json = strconv.AppendUint(r.json, take(r, msgp.ReadUint64Bytes), 10)
	case msgp.Float64Type:
		r.float(take(r, msgp.ReadFloat64Bytes), 64)
	case msgp.Float32Type:
		r.float(float64(take(r, msgp.ReadFloat32Bytes)), 32)
	case msgp.BoolType:
		r.json = strconv.AppendBool(r.json, take(r, msgp.ReadBoolBytes))
	case msgp.NilType:
		r.json, r.data = append(r.json, "null"...), r.data[1:]
	case msgp.BinType:
		r.json = append(hex.AppendEncode(append(r.json, `"\\x`...), take(r, msgp.ReadBytesZC)), '"')
	case msgp.TimeType, msgp.ExtensionType: // the library calls a time that ends the data an extension
		r.json = take(r, msgp.ReadTimeUTCBytes).AppendFormat(r.json, `"`+time.RFC3339Nano+`"`)
	case msgp.InvalidType:
		r.err = errors.New("a value is cut short or has no known type")
	default:
		r.err = fmt.Errorf("values of type %s have no SQL type", kind)
	}
}

// items needs no check of count, since it stops where the data does.
func (r *recoder) items(count uint32, brackets string, depth int) {
	if depth > vector.MaxNesting {
		r.err = fmt.Errorf("arrays and maps nest more than %d deep", vector.MaxNesting)
	}
	r.json = append(r.json, brackets[0])
	for i := uint32(0); i < count && r.err == nil; i++ {
		if i > 0 {
			r.json = append(r.json, ',')
		}
		if brackets == "{}" {
			r.key()
		}
		if r.err == nil {
			r.value(depth + 1)
		}
	}
	r.json = append(r.json, brackets[1])
}

func (r *recoder) key() {
	switch msgp.NextType(r.data) {
	case msgp.StrType, msgp.InvalidType:
		r.value(0)
	case msgp.IntType, msgp.UintType:
		r.json = append(r.json, '"')
		r.value(0)
		r.json = append(r.json, '"')
	default:
		r.err = errors.New("a key is neither a string nor an integer")
	}
	r.json = append(r.json, ':')
}

// float uses an exponent where JSON encoders do.
func (r *recoder) float(value float64, bits int) {
	format := byte('f')
	if size := math.Abs(value); size != 0 && size < 1e-6 || size >= 1e21 {
		format = 'e'
	}
	r.json = strconv.AppendFloat(r.json, value, format, -1, bits)
}
