package exec

import (
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// assembler makes batches of a join's columns from row numbers.
type assembler struct {
	sources []columnSource
	out     vector.Batch
}

type columnSource struct {
	probe  int            // position in the probe batch, or -1
	build  *vector.Vector // or nil
	mark   bool
	buffer *vector.Vector
	nulls  *vector.Vector
}

// codedBuildRows is the longest build side whose text goes on as codes into it,
// so that later filters and groups look at each string once.
const codedBuildRows = 4096

// withCodedText returns rows whose text columns, if short, are their own dictionaries.
func withCodedText(rows *vector.Batch) *vector.Batch {
	coded := rows.Slice(0, rows.Len)
	for _, v := range coded.Columns {
		if v.Type.Class() == vector.TextClass && v.Dict == nil && v.Len <= codedBuildRows {
			v.Dict, v.Codes, v.Texts = &vector.Dict{Values: v.Texts}, vector.AllRows(v.Len), nil
		}
	}
	return coded
}

func (m *matching) newAssembler(columns []plan.Column) *assembler {
	a := &assembler{out: vector.Batch{Columns: make([]*vector.Vector, len(columns))}}
	for _, column := range columns {
		source := columnSource{probe: position(m.probeColumns, column.ID), mark: column.ID == m.join.Mark, buffer: vector.New(column.Type)}
		if at := position(m.buildColumns, column.ID); at >= 0 {
			source.build = m.build.Columns[at]
		}
		a.sources = append(a.sources, source)
	}
	return a
}

// pairs returns a row for each pair. inOrder promises that probeRows ascend without repeats.
func (a *assembler) pairs(probe *vector.Batch, probeRows, buildRows []int32, inOrder bool) *vector.Batch {
	for i := range a.sources {
		if source := &a.sources[i]; source.probe >= 0 {
			a.out.Columns[i] = source.take(probe.Columns[source.probe], probeRows, inOrder)
		} else {
			a.out.Columns[i] = source.take(source.build, buildRows, false)
		}
	}
	a.out.Len = len(probeRows)
	return &a.out
}

// alone returns rows of the probe batch, or of the build side if that is nil, with NULL for the other side.
func (a *assembler) alone(probe *vector.Batch, rows []int32, marks []bool) *vector.Batch {
	for i := range a.sources {
		switch source := &a.sources[i]; {
		case source.mark:
			source.buffer.Reset(len(rows))
			for row, mark := range marks {
				source.buffer.Ints[row] = int64(vector.Bit(mark))
			}
			a.out.Columns[i] = source.buffer
		case probe != nil && source.probe >= 0:
			a.out.Columns[i] = source.take(probe.Columns[source.probe], rows, true)
		case probe == nil && source.build != nil:
			a.out.Columns[i] = source.take(source.build, rows, false)
		default:
			if source.nulls == nil || source.nulls.Len < len(rows) {
				source.nulls = vector.Repeat(source.buffer.Type, vector.NullValue, min(2*len(rows), vector.BatchRows))
			}
			a.out.Columns[i] = source.nulls.Slice(0, len(rows))
		}
	}
	a.out.Len = len(rows)
	return &a.out
}

func (s *columnSource) take(from *vector.Vector, rows []int32, inOrder bool) *vector.Vector {
	if inOrder && len(rows) == from.Len {
		return from
	}
	s.buffer.Gather(from, rows)
	return s.buffer
}
