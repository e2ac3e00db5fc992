package expr

import (
	"slices"

	"github.com/joinbus/joinbus/internal/vector"
)

// maxCachedEntries is the largest dictionary for whose entries an expression is computed ahead.
const maxCachedEntries = 1 << 14

// unrelated stands for the source of an expression that depends on more than one column.
var unrelated = &Expr{}

// textSource returns the column that alone decides the call e, if there is one and it is text.
func (s scope) textSource(e *Expr) *Expr {
	if s.perRow || e.Func == "" || isNested(e.Type) || e.Func == IsNull && e.Args[0].Column != 0 {
		return nil
	}
	if source := s.source(e); source != nil && source.Type.Class() == vector.TextClass {
		return source
	}
	return nil
}

func (s scope) source(e *Expr) *Expr {
	source, found := s.sources[e]
	switch {
	case found || e.Value != nil:
		return source
	case e.Column != 0:
		return e
	case e.Func == random:
		return unrelated
	}
	for _, arg := range e.Args {
		if next := s.source(arg); source == nil {
			source = next
		} else if next != nil && next.Column != source.Column {
			source = unrelated
		}
	}
	s.sources[e] = source
	return source
}

// dictionaryCache holds an expression's value for each entry of the latest dictionary of its one column.
type dictionaryCache struct {
	position int
	program  *Program

	dict    *vector.Dict
	rows    int            // seen with dict
	table   *vector.Vector // a row for each entry, and a last one for NULL
	refused bool
	codes   []int32
}

func (s scope) dictionaryCache(e *Expr) *dictionaryCache {
	column := s.textSource(e).Column
	alone := scope{positions: map[ColumnID]int{column: 0}, perRow: true, err: s.err}
	return &dictionaryCache{position: s.position(column), program: alone.program(e)}
}

// lookup returns the table and each row's place in it, or nil if the rows must
// be computed one by one. The table is made only once the dictionary has come
// with as many rows as it has entries, so it never more than doubles the work.
func (d *dictionaryCache) lookup(batch *vector.Batch, rows int) (table *vector.Vector, places []int32) {
	column := batch.Columns[d.position]
	if column.Dict == nil || len(column.Dict.Values) > maxCachedEntries {
		return nil, nil
	}
	if column.Dict != d.dict {
		d.dict, d.rows, d.table, d.refused = column.Dict, 0, nil, false
	}
	entries := len(d.dict.Values)
	if d.rows += rows; d.table == nil && !d.refused && d.rows >= entries {
		d.fill(column.Type)
	}
	if d.table == nil || column.Nulls == nil {
		return d.table, column.Codes
	}
	d.codes = append(d.codes[:0], column.Codes...)
	for i, null := range column.Nulls {
		if null {
			d.codes[i] = int32(entries)
		}
	}
	return d.table, d.codes
}

func (d *dictionaryCache) fill(t vector.Type) {
	entries := &vector.Vector{Type: t, Len: len(d.dict.Values), Texts: slices.Clone(d.dict.Values)}
	entries.AppendValue(vector.NullValue)
	results, err := d.program.Eval(&vector.Batch{Len: entries.Len, Columns: []*vector.Vector{entries}})
	// The entry that failed may be one that no row uses.
	if d.refused = err != nil; d.refused {
		return
	}
	d.table = coded(results[0].Clone())
	if d.table.Type.Class() == vector.IntClass {
		d.table.Bounds = vector.MinMax(d.table.Ints)
	}
}

// coded returns v, as codes into a dictionary of its own strings if it is plain text. v must not change afterwards.
func coded(v *vector.Vector) *vector.Vector {
	if v.Type.Class() != vector.TextClass || v.Dict != nil {
		return v
	}
	return &vector.Vector{Type: v.Type, Len: v.Len, Nulls: v.Nulls, Codes: vector.AllRows(v.Len), Dict: &vector.Dict{Values: v.Texts}}
}

func (s scope) dictionaryKernel(e *Expr) kernel {
	cache := s.dictionaryCache(e)
	s.perRow = true
	plain := s.program(e)
	return func(c *call) *vector.Vector {
		if table, places := cache.lookup(c.batch, c.n); table != nil {
			out := c.owned()
			if out.Gather(table, places); !out.HasNulls() {
				c.view = *out
				c.view.Nulls = nil
				return &c.view
			}
			return out
		}
		results, err := plain.Eval(c.batch)
		c.raise(err)
		return results[0]
	}
}

func (s scope) dictionarySelector(e *Expr) selector {
	cache := s.dictionaryCache(build(Coalesce, vector.BoolType, e, Bool(false)))
	s.perRow = true
	plain := s.selector(e)
	return func(batch *vector.Batch, rows, out []int32) ([]int32, error) {
		if table, places := cache.lookup(batch, len(rows)); table != nil {
			return selectByTable(table.Ints, places, rows, out), nil
		}
		return plain(batch, rows, out)
	}
}

func selectByTable(truth []int64, places, rows, out []int32) []int32 {
	return keep(rows, out, func(row int32) bool { return truth[places[row]] != 0 })
}
