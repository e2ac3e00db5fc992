package output

import (
	"math"
	"unicode"
	"unicode/utf8"

	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// AppendJSONRows appends batch's rows, starting at row from, as JSON arrays with
// commas between them, and one before the first if dst ends in ']'. It stops before
// the row that would take len(dst) past limit, and returns that row or batch.Len.
func AppendJSONRows(dst []byte, batch *vector.Batch, from, limit int) ([]byte, int) {
	return appendRows(dst, batch, from, limit, appendJSONArray)
}

func appendJSONArray(dst []byte, columns []*vector.Vector, row int) []byte {
	if len(dst) > 0 && dst[len(dst)-1] == ']' {
		dst = append(dst, ',')
	}
	dst = append(dst, '[')
	for i, v := range columns {
		dst = appendJSON(appendComma(dst, i), v, row)
	}
	return append(dst, ']')
}

func jsonObjects(fields []vector.Field) rowAppender {
	keys := make([][]byte, len(fields))
	for i, field := range vector.UniqueNames(fields) {
		keys[i] = appendJSONKey(nil, i, field.Name)
	}
	return func(dst []byte, columns []*vector.Vector, row int) []byte {
		dst = append(dst, '{')
		for i, v := range columns {
			dst = appendJSON(append(dst, keys[i]...), v, row)
		}
		return append(dst, '}')
	}
}

// appendComma appends what goes before the item at this index.
func appendComma(dst []byte, index int) []byte {
	if index > 0 {
		return append(dst, ',')
	}
	return dst
}

func appendJSONKey(dst []byte, index int, name string) []byte {
	return append(AppendJSONString(appendComma(dst, index), name), ':')
}

func appendJSON(dst []byte, v *vector.Vector, row int) []byte {
	if v.IsNull(row) {
		return append(dst, "null"...)
	}
	switch v.Type.Kind {
	case vector.Bool, vector.Int, vector.Decimal:
		return AppendText(dst, v, row)
	case vector.Float:
		if value := v.Floats[row]; !math.IsNaN(value) && !math.IsInf(value, 0) {
			return AppendText(dst, v, row)
		}
	case vector.Text:
		return AppendJSONString(dst, v.Text(row))
	case vector.Bytes: // the text starts with a backslash, which needs another
		return append(AppendText(append(dst, `"\`...), v, row), '"')
	case vector.List:
		dst = append(dst, '[')
		for i := range int(v.Offsets[row+1] - v.Offsets[row]) {
			dst = appendJSON(appendComma(dst, i), v.Children[0], int(v.Offsets[row])+i)
		}
		return append(dst, ']')
	case vector.Struct:
		dst = append(dst, '{')
		for i, member := range v.Children {
			dst = appendJSON(appendJSONKey(dst, i, v.Type.Fields[i].Name), member, row)
		}
		return append(dst, '}')
	}
	return append(appendPortable(append(dst, '"'), v, row), '"')
}

// appendPortable is AppendText with timestamps in the form of RFC 3339, which programs expect.
func appendPortable(dst []byte, v *vector.Vector, row int) []byte {
	switch v.Type.Kind {
	case vector.Timestamp:
		return scalar.AppendTimestamp(dst, v.Ints[row], 'T', "")
	case vector.TimestampTZ:
		return scalar.AppendTimestamp(dst, v.Ints[row], 'T', "Z")
	default:
		return AppendText(dst, v, row)
	}
}

var plainInJSON = func() (plain [256]bool) {
	for c := ' '; c <= '~'; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()

var shortEscapes = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}

// AppendJSONString escapes every control character, so the output is safe on a terminal too.
func AppendJSONString(dst []byte, text string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	copied := 0
	for i := 0; i < len(text); {
		if plainInJSON[text[i]] {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if size > 1 && !unicode.IsControl(r) {
			i += size
			continue
		}
		dst = append(dst, text[copied:i]...)
		if r < utf8.RuneSelf && shortEscapes[r] != 0 {
			dst = append(dst, '\\', shortEscapes[r])
		} else {
			dst = append(dst, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
		}
		i += size
		copied = i
	}
	return append(append(dst, text[copied:]...), '"')
}
