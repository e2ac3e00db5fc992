package output

import (
	"github.com/tinylib/msgp/msgp"

	"github.com/joinbus/joinbus/internal/vector"
)

// AppendMsgpackRows is AppendJSONRows for msgpack: one array a row, end to end.
// Decimals, dates and times, which msgpack has no exact form for, are strings.
func AppendMsgpackRows(dst []byte, batch *vector.Batch, from, limit int) ([]byte, int) {
	return appendRows(dst, batch, from, limit, func(dst []byte, columns []*vector.Vector, row int) []byte {
		dst = msgp.AppendArrayHeader(dst, uint32(len(columns)))
		for _, v := range columns {
			dst = appendMsgpack(dst, v, row)
		}
		return dst
	})
}

func appendMsgpack(dst []byte, v *vector.Vector, row int) []byte {
	if v.IsNull(row) {
		return msgp.AppendNil(dst)
	}
	switch v.Type.Kind {
	case vector.Bool:
		return msgp.AppendBool(dst, v.Ints[row] != 0)
	case vector.Int:
		return msgp.AppendInt64(dst, v.Ints[row])
	case vector.Float:
		if v.Type.Bits == 32 {
			return msgp.AppendFloat32(dst, float32(v.Floats[row]))
		}
		return msgp.AppendFloat64(dst, v.Floats[row])
	case vector.Text:
		return msgp.AppendString(dst, v.Text(row))
	case vector.Bytes:
		return append(msgp.AppendBytesHeader(dst, uint32(len(v.Text(row)))), v.Text(row)...)
	case vector.List:
		dst = msgp.AppendArrayHeader(dst, uint32(v.Offsets[row+1]-v.Offsets[row]))
		for element := v.Offsets[row]; element < v.Offsets[row+1]; element++ {
			dst = appendMsgpack(dst, v.Children[0], int(element))
		}
		return dst
	case vector.Struct:
		dst = msgp.AppendMapHeader(dst, uint32(len(v.Children)))
		for i, member := range v.Children {
			dst = appendMsgpack(msgp.AppendString(dst, v.Type.Fields[i].Name), member, row)
		}
		return dst
	default:
		// Every such spelling fits a string with a one-byte length, filled in afterwards.
		const str8 = 0xd9
		start := len(dst) + 2
		dst = appendPortable(append(dst, str8, 0), v, row)
		dst[start-1] = byte(len(dst) - start)
		return dst
	}
}
