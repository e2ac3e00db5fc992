package ingest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// csvFormat reads one file of separated values.
type csvFormat struct {
	layout
	options *Options
	named   int // a row may leave out cells past the header's last name
}

func (f *csvFormat) begin(c *chunker, file *file) error {
	if f.options == nil {
		var err error
		f.options = file.options
		if f.layout, err = findLayout(c.pending(), file.name, f.options); err != nil {
			return err
		}
		for f.named = len(f.header); f.named > 1 && f.header[f.named-1] == "" && !f.options.NoHeader; {
			f.named--
		}
		f.noteLayout(c.pending(), file)
	}
	c.skip(min(f.data, len(c.pending().text)))
	return nil
}

func (f *csvFormat) noteLayout(head chunk, file *file) {
	file.separator = f.separator
	if f.title != "" {
		file.note("took line %d as the header and skipped the title above it, %.40q; --skip N sets how many lines to skip", head.lineAt(f.top), f.title)
	}
	if at := slices.IndexFunc(f.header, looksLikeValue); at >= 0 {
		file.note("the column name %q looks like data; if the file has no header, add --no-header", f.header[at])
	}
}

// blank is what an empty row is made of.
func (f *csvFormat) blank() string { return string(f.separator) + " \r\n" }

// boundary never ends a chunk with an empty row, so those at the end of a file are all in its last chunk.
func (f *csvFormat) boundary(text string, from int) int {
	if len(f.header) > 1 {
		from = len(text) - len(strings.TrimLeft(text[from:], f.blank()))
	}
	return f.recordEnd(text, 0, from)
}

// rows calls row for each record of the table, with the cells in s.
func (f *csvFormat) rows(c chunk, s *csvScanner, row func() error) error {
	*s = csvScanner{dialect: f.dialect, text: c.text}
	width := len(f.header)
	if c.last && width > 1 && !slices.Contains(f.options.Nulls, "") {
		// Spreadsheets write rows of bare separators below the table.
		end := len(strings.TrimRight(c.text, f.blank()))
		if end > 0 {
			end = cellEnd(c.text, end, '\n')
		}
		s.text = c.text[:end]
	}
	for s.more() {
		err := s.next()
		if err == nil && len(s.cells) != width {
			if s.filled(0) == 0 {
				continue
			}
			if len(s.cells) < f.named || s.filled(width) > 0 {
				err = fault.New(fault.Data, "the row has %d cells but the table has %d columns, separated by %q (see --separator and --skip)",
					len(s.cells), width, f.separator)
			}
			s.cells = append(s.cells, make([]cell, max(width-len(s.cells), 0))...)[:width]
		}
		if err == nil {
			err = row()
		}
		if err != nil {
			return c.errorAt(s.start, err)
		}
	}
	return nil
}

func (f *csvFormat) survey(o *observer) (*shape, error) {
	root, allowed := &shape{}, f.options.allowed()
	for i := range f.header {
		root.member(strconv.Itoa(i))
	}
	var s csvScanner
	nulls := f.options.Nulls
	err := f.rows(o.chunk, &s, func() error {
		if o.notes == nil && f.repeatsHeader(&s) {
			o.notes = append(o.notes, fmt.Sprintf("line %d repeats the header, and is read as data; name joined files one by one", o.chunk.lineAt(s.start)))
		}
		for i, c := range s.cells {
			e := &root.members[i].evidence
			if text := s.raw(c); text != "" && !e.hopeless() && (nulls == nil || !slices.Contains(nulls, text)) {
				o.observe(e, text, allowed, s.start)
			}
		}
		return nil
	})
	if err == nil && o.chunk.last && len(s.cells) > 1 && s.filled(0) > 1 {
		if first := strings.ToLower(strings.Trim(s.raw(s.cells[0]), " :")); first == "total" || first == "totals" || first == "grand total" {
			o.notes = append(o.notes, fmt.Sprintf("line %d looks like a row of totals, and is read as data", o.chunk.lineAt(s.start)))
		}
	}
	if at := strings.IndexByte(o.chunk.text[len(s.text):], f.separator); at >= 0 {
		o.notes = append(o.notes, fmt.Sprintf("skipped the rows from line %d to the end, which hold only separators; --null '' keeps them as rows of NULLs",
			o.chunk.lineAt(len(s.text)+at)))
	}
	return root, err
}

// repeatsHeader passes over the first cell, which may begin with its file's byte-order mark.
func (f *csvFormat) repeatsHeader(s *csvScanner) bool {
	return f.named > 1 && f.header[1] != "" && slices.EqualFunc(s.cells[1:], f.header[1:], func(c cell, name string) bool { return s.raw(c) == name })
}

// columns names the columns. Those at the end with no name and no values come from trailing separators, and go.
func (f *csvFormat) columns(root *shape) []*shape {
	columns := root.members
	for n := len(columns); n > f.named && columns[n-1].evidence.typed+columns[n-1].evidence.odd == 0; n-- {
		columns = columns[:n-1]
	}
	fields := make([]vector.Field, len(columns))
	for i := range fields {
		if fields[i].Name = f.header[i]; f.header[i] == "" {
			fields[i].Name = "column" + strconv.Itoa(i+1)
		}
	}
	for i, field := range vector.UniqueNames(fields) {
		columns[i].name = field.Name
	}
	return columns
}

func (f *csvFormat) convert(c chunk, out *batcher) error {
	var s csvScanner
	nulls := f.options.Nulls
	return f.rows(c, &s, func() error {
		for i, b := range out.columns {
			var err error
			switch cell := s.cells[i]; {
			case cell.start == cell.end && !cell.quoted,
				nulls != nil && (!cell.quoted || b.v.Type.Kind != vector.Text) && slices.Contains(nulls, s.raw(cell)):
				err = b.addNull()
			default:
				err = b.add(s.value(cell))
			}
			if err != nil {
				return inColumn(b.name, err)
			}
		}
		return out.endRow(0)
	})
}
