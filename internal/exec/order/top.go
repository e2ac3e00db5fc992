package order

import (
	"cmp"
	"slices"

	"github.com/joinbus/joinbus/internal/vector"
)

// Top keeps the first n rows, in some order of keys, of the batches that it is given.
type Top struct {
	types []vector.Type
	keys  []Key
	n     int
	kept  *vector.Batch
	bytes int64 // of kept
	// bounded says that kept starts with n sorted rows, so a newcomer must beat the last of them.
	bounded    bool
	candidates []int32
	texts      []string
}

// NewTop returns a Top for batches of the given types.
func NewTop(types []vector.Type, keys []Key, n int) *Top {
	return &Top{types: types, keys: keys, n: n, kept: vector.NewBatch(types)}
}

// Add offers rows, copying those that may be among the first n.
func (t *Top) Add(batch *vector.Batch) {
	before := t.kept.Len
	switch {
	case t.n == 0:
	case t.bounded:
		t.kept.AppendRows(batch, t.contenders(batch))
	default:
		t.kept.Append(batch)
	}
	t.bytes += t.kept.TailBytes(t.kept.Len - before)
	if t.kept.Len-t.n >= max(t.n, vector.BatchRows/8) {
		t.trim()
	}
}

// Rows returns the first n rows in order. They are valid until the next Add.
func (t *Top) Rows() *vector.Batch {
	t.trim()
	return t.kept
}

// Bytes returns the memory that the kept rows take.
func (t *Top) Bytes() int64 { return t.bytes }

func (t *Top) trim() {
	best := Sort(t.kept, t.keys)
	trimmed := vector.NewBatch(t.types)
	trimmed.AppendRows(t.kept, best[:min(t.n, len(best))])
	t.kept, t.bytes, t.bounded = trimmed, trimmed.Bytes(), trimmed.Len == t.n
}

func (t *Top) contenders(batch *vector.Batch) []int32 {
	if len(t.keys) == 0 {
		return nil
	}
	key, last := t.keys[0], t.n-1
	column, bound := batch.Columns[key.Column], t.kept.Columns[key.Column]
	rows := vector.Sized(t.candidates, batch.Len)
	t.candidates = rows
	switch class := column.Type.Class(); {
	case bound.IsNull(last):
		copy(rows, vector.AllRows(batch.Len))
	case column.Narrow() && bound.Narrow():
		rows = notPast(rows, column.Ints, bound.Ints[last], column.Nulls, key)
	case class == vector.FloatClass:
		rows = notPast(rows, column.Floats, bound.Floats[last], column.Nulls, key)
	case class == vector.TextClass:
		rows = notPast(rows, column.Strings(&t.texts), bound.Text(last), column.Nulls, key)
	default:
		copy(rows, vector.AllRows(batch.Len))
	}
	return slices.DeleteFunc(rows, func(row int32) bool { return Compare(batch, int(row), t.kept, last, t.keys) >= 0 })
}

// notPast selects every row but those that plainly sort after bound. NaN is never plain.
func notPast[T cmp.Ordered](rows []int32, values []T, bound T, nulls []bool, key Key) []int32 {
	n := 0
	for row, value := range values {
		past := value > bound
		if key.Descending {
			past = value < bound
		}
		if nulls != nil && nulls[row] {
			past = !key.NullsFirst
		}
		rows[n] = int32(row)
		n += vector.Bit(!past)
	}
	return rows[:n]
}
