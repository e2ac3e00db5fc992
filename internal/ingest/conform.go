package ingest

import (
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/output"
	"github.com/joinbus/joinbus/internal/vector"
)

// readParquet decodes a file's batches, and submits a task to encode each.
func (in *Input) readParquet(ctx context.Context, f *file, p *ParquetFile, submit submitter, encode encoder) error {
	columns := make([]int, len(p.Fields()))
	for i := range columns {
		columns[i] = i
	}
	var total, read int64
	for group := range p.RowGroups() {
		total += p.Rows(group)
	}
	done := in.progress(2)
	for group := range p.RowGroups() {
		err := p.read(ctx, group, columns, p.modestRows(group), func(batch *vector.Batch) error {
			before := read
			read += int64(batch.Len)
			position := int64(float64(read) / float64(total) * float64(f.info.Size()))
			return submit(func() (func() error, error) {
				step, err := encode(func(emit func(*vector.Batch) error) error {
					conformed, err := in.conform(f, batch, before)
					if err != nil {
						return err
					}
					return emit(conformed)
				})
				return func() error {
					defer done(position)
					return step()
				}, f.named(err)
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// conform gives the input's columns and types to a batch that follows the given number of rows in its file.
func (in *Input) conform(f *file, batch *vector.Batch, before int64) (*vector.Batch, error) {
	out := &vector.Batch{Len: batch.Len, Columns: make([]*vector.Vector, len(in.fields))}
	for _, target := range f.absent {
		out.Columns[target] = vector.Repeat(in.fields[target].Type, vector.NullValue, batch.Len)
	}
	for i, target := range f.targets {
		out.Columns[target] = batch.Columns[i]
	}
	for i, field := range in.fields {
		v, row, err := changeType(out.Columns[i], field.Type, in.root.members[i])
		if err == nil && in.notNull[i] && v.HasNulls() {
			row, err = slices.Index(v.Nulls, true), errNull
		}
		if err != nil {
			return nil, fmt.Errorf("row %d: %w", before+int64(row)+1, inColumn(field.Name, err))
		}
		out.Columns[i] = v
	}
	return out, nil
}

// changeType converts v, which it may change, or returns the row that does not convert.
func changeType(v *vector.Vector, t vector.Type, s *shape) (_ *vector.Vector, row int, err error) {
	from := v.Type
	if from.Equal(t) {
		return v, 0, nil
	}
	for row := 0; from.Kind == vector.Bytes && t.Kind == vector.Text && row < v.Len; row++ {
		if !v.IsNull(row) && !utf8.ValidString(v.Text(row)) {
			return nil, row, fault.New(fault.Data, "the bytes are not UTF-8 text")
		}
	}
	wider := isNumber(t) && from.Comparable(t) && from.Bits <= t.Bits && from.Precision <= t.Precision
	if wider || from.Class() == vector.TextClass && t.Class() == vector.TextClass {
		v.Type = t
		return v, 0, nil
	}
	// The rest is rare, and goes through text so that it has the checks of a CSV cell.
	spelling := &shape{style: s.style}
	if from.Kind != vector.Text {
		spelling.style.mark = '.'
	}
	b := newBuilder("", t, spelling)
	var text []byte
	for row := range v.Len {
		if v.IsNull(row) {
			b.addValue(vector.NullValue)
			continue
		}
		start := len(text)
		text = output.AppendText(text, v, row)
		if err := b.add(view(text[start:])); err != nil {
			return nil, row, err
		}
	}
	return b.finish(), 0, nil
}
