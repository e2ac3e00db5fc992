package output

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// AppendText appends a value that is not NULL as a cell shows it: lists and
// structs as JSON, and the rest as a cast to text does.
func AppendText(dst []byte, v *vector.Vector, row int) []byte {
	switch v.Type.Kind {
	case vector.Int:
		return strconv.AppendInt(dst, v.Ints[row], 10)
	case vector.Decimal:
		return scalar.AppendDecimal(dst, scalar.Join(v.HighAt(row), v.Ints[row]), v.Type.Scale)
	case vector.Date:
		return scalar.AppendDate(dst, v.Ints[row])
	case vector.List, vector.Struct:
		return appendJSON(dst, v, row)
	default:
		return scalar.Append(dst, v, row)
	}
}

// csvStyle appends a cell of text.
type csvStyle func(dst []byte, text string) []byte

func (appendCell csvStyle) appendHeader(dst []byte, fields []vector.Field) []byte {
	for i, field := range fields {
		dst = appendCell(appendComma(dst, i), field.Name)
	}
	return append(dst, '\n')
}

func (appendCell csvStyle) appendRow(dst []byte, columns []*vector.Vector, row int) []byte {
	for i, v := range columns {
		dst = appendComma(dst, i)
		switch kind := v.Type.Kind; {
		case v.IsNull(row):
		case kind == vector.Text:
			dst = appendCell(dst, v.Text(row))
		case kind == vector.List || kind == vector.Struct:
			start := len(dst)
			dst = appendJSON(dst, v, row)
			dst = appendCell(dst[:start], string(dst[start:]))
		default:
			dst = AppendText(dst, v, row)
		}
	}
	return dst
}

var quotedInCSV = [256]bool{',': true, '"': true, '\n': true, '\r': true}

func appendCSVText(dst []byte, text string) []byte {
	plain := text != ""
	for i := 0; plain && i < len(text); i++ {
		plain = !quotedInCSV[text[i]]
	}
	if plain {
		return append(dst, text...)
	}
	return appendCSVQuoted(dst, text)
}

// appendSpreadsheetText puts an apostrophe before text that a spreadsheet would run as a formula, which quotes do not prevent.
func appendSpreadsheetText(dst []byte, text string) []byte {
	if first, _ := utf8.DecodeRuneInString(strings.TrimSpace(text)); strings.ContainsRune("=+-@＝＋－＠", first) {
		text = "'" + text
	}
	return appendCSVQuoted(dst, text)
}

func appendCSVQuoted(dst []byte, text string) []byte {
	for quoted := true; quoted; {
		var before string
		before, text, quoted = strings.Cut(text, `"`)
		dst = append(append(append(dst, '"'), before...), '"')
	}
	return dst
}
