package output

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"github.com/joinbus/joinbus/internal/vector"
)

const (
	// Column widths come from the first rows, so that a result of any size streams.
	measuredRows  = 1000
	measuredBytes = 4 << 20
	// A longer cell is written whole, but does not widen its column.
	maxColumnWidth = 120
)

// table writes aligned columns under a ruled header, with numbers to the right.
type table struct {
	w         *bufio.Writer
	fields    []vector.Field
	held      [][][]byte // the header and the rows that are waiting for widths
	heldBytes int
	widths    []int
	scratch   []byte
}

func newTable(w io.Writer, fields []vector.Field) *table {
	header := make([][]byte, len(fields))
	for i, field := range fields {
		header[i] = []byte(Harmless(field.Name))
	}
	return &table{w: bufio.NewWriterSize(w, flushBytes), fields: fields, held: [][][]byte{header}}
}

func (t *table) Write(batch *vector.Batch) error {
	for row := range batch.Len {
		if t.widths != nil {
			line := t.w.AvailableBuffer()
			for i, v := range batch.Columns {
				line = t.appendCell(line, i, t.cell(v, row), " | ")
			}
			_, _ = t.w.Write(append(line, '\n'))
			continue
		}
		cells := make([][]byte, len(batch.Columns))
		for i, v := range batch.Columns {
			cells[i] = slices.Clone(t.cell(v, row))
			t.heldBytes += len(cells[i])
		}
		if t.held = append(t.held, cells); len(t.held) > measuredRows || t.heldBytes > measuredBytes {
			t.release()
		}
	}
	return t.w.Flush()
}

// cell returns a value as it is shown, until the next call.
func (t *table) cell(v *vector.Vector, row int) []byte {
	switch {
	case v.IsNull(row):
		t.scratch = append(t.scratch[:0], "NULL"...)
	case v.Type.Kind == vector.Text:
		t.scratch = append(t.scratch[:0], v.Text(row)...)
	default:
		t.scratch = AppendText(t.scratch[:0], v, row)
	}
	if !printableASCII(t.scratch) {
		t.scratch = append(t.scratch[:0], Harmless(string(t.scratch))...)
	}
	return t.scratch
}

func printableASCII(text []byte) bool {
	for _, c := range text {
		if c-' ' > '~'-' ' {
			return false
		}
	}
	return true
}

func width(cell []byte) int {
	if printableASCII(cell) {
		return len(cell)
	}
	return uniseg.StringWidth(string(cell))
}

func (t *table) Close() error {
	t.release()
	return t.w.Flush()
}

// release writes the held rows. The buffered writer keeps any error for Flush.
func (t *table) release() {
	if t.widths != nil {
		return
	}
	t.widths = make([]int, len(t.fields))
	rules := make([][]byte, len(t.fields))
	for i := range t.widths {
		for _, cells := range t.held {
			t.widths[i] = max(t.widths[i], min(width(cells[i]), maxColumnWidth))
		}
		rules[i] = bytes.Repeat([]byte("-"), t.widths[i])
	}
	t.writeLine(t.held[0], " | ")
	t.writeLine(rules, "-+-")
	for _, cells := range t.held[1:] {
		t.writeLine(cells, " | ")
	}
	t.held = nil
}

func (t *table) writeLine(cells [][]byte, between string) {
	line := t.w.AvailableBuffer()
	for i, cell := range cells {
		line = t.appendCell(line, i, cell, between)
	}
	_, _ = t.w.Write(append(line, '\n'))
}

var spaces = strings.Repeat(" ", maxColumnWidth)

func (t *table) appendCell(line []byte, column int, cell []byte, between string) []byte {
	if column > 0 {
		line = append(line, between...)
	}
	padding := spaces[:max(t.widths[column]-width(cell), 0)]
	switch kind := t.fields[column].Type.Kind; {
	case kind == vector.Int || kind == vector.Float || kind == vector.Decimal:
		return append(append(line, padding...), cell...)
	case column == len(t.fields)-1:
		return append(line, cell...)
	default:
		return append(append(line, cell...), padding...)
	}
}

// Harmless escapes the characters of text that a terminal would act on.
func Harmless(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, actsOnTerminal) {
		return text
	}
	var out []byte
	for _, r := range text {
		if actsOnTerminal(r) {
			quoted := strconv.QuoteRuneToASCII(r)
			out = append(out, quoted[1:len(quoted)-1]...)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return string(out)
}

func actsOnTerminal(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
