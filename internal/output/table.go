package output

import (
	"bufio"
	"io"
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
	held      [][]string // the header and the rows that are waiting for widths
	heldBytes int
	widths    []int
	scratch   []byte
}

func newTable(w io.Writer, fields []vector.Field) *table {
	header := make([]string, len(fields))
	for i, field := range fields {
		header[i] = Harmless(field.Name)
	}
	return &table{w: bufio.NewWriterSize(w, flushBytes), fields: fields, held: [][]string{header}}
}

func (t *table) Write(batch *vector.Batch) error {
	for row := range batch.Len {
		cells := make([]string, len(batch.Columns))
		for i, v := range batch.Columns {
			if cells[i] = "NULL"; !v.IsNull(row) {
				t.scratch = AppendText(t.scratch[:0], v, row)
				cells[i] = Harmless(string(t.scratch))
			}
			t.heldBytes += len(cells[i])
		}
		t.held = append(t.held, cells)
		if t.widths != nil || len(t.held) > measuredRows || t.heldBytes > measuredBytes {
			t.release()
		}
	}
	return t.w.Flush()
}

func (t *table) Close() error {
	t.release()
	return t.w.Flush()
}

// release writes the held rows. The buffered writer keeps any error for Flush.
func (t *table) release() {
	if t.widths == nil {
		t.widths = make([]int, len(t.fields))
		rules := make([]string, len(t.fields))
		for i := range t.widths {
			for _, cells := range t.held {
				t.widths[i] = max(t.widths[i], min(uniseg.StringWidth(cells[i]), maxColumnWidth))
			}
			rules[i] = strings.Repeat("-", t.widths[i])
		}
		t.writeLine(t.held[0], " | ")
		t.writeLine(rules, "-+-")
		t.held = t.held[1:]
	}
	for _, cells := range t.held {
		t.writeLine(cells, " | ")
	}
	t.held = t.held[:0]
}

func (t *table) writeLine(cells []string, between string) {
	line := t.w.AvailableBuffer()
	for i, cell := range cells {
		if i > 0 {
			line = append(line, between...)
		}
		padding := strings.Repeat(" ", max(t.widths[i]-uniseg.StringWidth(cell), 0))
		switch kind := t.fields[i].Type.Kind; {
		case kind == vector.Int || kind == vector.Float || kind == vector.Decimal:
			line = append(append(line, padding...), cell...)
		case i == len(cells)-1:
			line = append(line, cell...)
		default:
			line = append(append(line, cell...), padding...)
		}
	}
	_, _ = t.w.Write(append(line, '\n'))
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
