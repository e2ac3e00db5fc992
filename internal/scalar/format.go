package scalar

import (
	"bytes"
	"encoding/hex"
	"strconv"
	"strings"
	"unicode"

	"github.com/joinbus/joinbus/internal/vector"
)

// Format returns a value's text, or "NULL".
func Format(t vector.Type, value vector.Value) string { return string(AppendValue(nil, t, value)) }

// Append is AppendValue for one row of a vector.
func Append(out []byte, v *vector.Vector, row int) []byte {
	return AppendValue(out, v.Type, v.Value(row))
}

// AppendValue appends what a cast to text gives in PostgreSQL, or "NULL".
func AppendValue(out []byte, t vector.Type, value vector.Value) []byte {
	if value.Null {
		return append(out, "NULL"...)
	}
	switch t.Kind {
	case vector.Bool:
		return strconv.AppendBool(out, value.Int != 0)
	case vector.Float:
		return AppendFloat(out, value.Float, t.Bits)
	case vector.Decimal:
		return AppendDecimal(out, Join(value.High, value.Int), t.Scale)
	case vector.Text:
		return append(out, value.Text...)
	case vector.Bytes:
		return hex.AppendEncode(append(out, `\x`...), []byte(value.Text))
	case vector.Date:
		return AppendDate(out, value.Int)
	case vector.Timestamp:
		return AppendTimestamp(out, value.Int, ' ', "")
	case vector.TimestampTZ:
		return AppendTimestamp(out, value.Int, ' ', "+00")
	case vector.Time:
		return AppendTime(out, value.Int)
	case vector.Interval:
		return AppendInterval(out, UnpackInterval(value.High, value.Int))
	case vector.List, vector.Struct:
		return appendNested(out, t, value, 0)
	default:
		return strconv.AppendInt(out, value.Int, 10)
	}
}

// Each level of quoting doubles the quotes inside it, so lists and structs
// deeper than this are written bare.
const maxQuotedDepth = 3

func brackets(t vector.Type) string {
	if t.Kind == vector.List {
		return "{}"
	}
	return "()"
}

func memberType(t vector.Type, i int) vector.Type {
	if t.Kind == vector.List {
		return t.Element()
	}
	return t.Fields[i].Type
}

func appendNested(out []byte, t vector.Type, value vector.Value, depth int) []byte {
	list := t.Kind == vector.List
	out = append(out, brackets(t)[0])
	for i, item := range value.Items {
		if i > 0 {
			out = append(out, ',')
		}
		start := len(out)
		switch member := memberType(t, i); {
		case item.Null && list:
			out = append(out, "NULL"...)
		case item.Null:
		case member.Kind == vector.Bool:
			out = append(out, "ft"[item.Int&1])
		case member.Class() != vector.ListClass && member.Class() != vector.StructClass:
			out = quote(AppendValue(out, member, item), start, t, depth)
		case list && member.Kind == vector.List || depth >= maxQuotedDepth:
			out = appendNested(out, member, item, depth)
		default:
			out = quote(appendNested(out, member, item, depth+1), start, t, depth)
		}
	}
	return append(out, brackets(t)[1])
}

// quote puts out[start:] in quotes if, as a member of t, it would be misread without them.
func quote(out []byte, start int, t vector.Type, depth int) []byte {
	special := "\"\\, \t\n\r\v\f" + brackets(t)
	if depth >= maxQuotedDepth {
		special += "{}()"
	}
	list := t.Kind == vector.List
	if text := out[start:]; len(text) > 0 && !bytes.ContainsAny(text, special) && (!list || !bytes.EqualFold(text, []byte("null"))) {
		return out
	}
	text := string(out[start:])
	out = append(out[:start], '"')
	for _, c := range []byte(text) {
		if c == '\\' || c == '"' && list {
			out = append(out, '\\')
		} else if c == '"' {
			out = append(out, '"')
		}
		out = append(out, c)
	}
	return append(out, '"')
}

// Capitalize puts each word's first letter in upper case and the others in lower case.
func Capitalize(text string) string {
	var out strings.Builder
	inWord := false
	for _, r := range text {
		if inWord {
			out.WriteRune(unicode.ToLower(r))
		} else {
			out.WriteRune(unicode.ToUpper(r))
		}
		inWord = unicode.IsLetter(r) || unicode.IsDigit(r)
	}
	return out.String()
}
