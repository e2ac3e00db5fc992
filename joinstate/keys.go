package joinstate

import "github.com/joinbus/joinbus/internal/vector"

// Keys is the key columns of some rows.
type Keys struct {
	Columns []*vector.Vector
	// NullSafe says, for each column, whether NULL matches NULL. Otherwise a row with a NULL there matches nothing.
	NullSafe []bool
}

// Len returns the number of rows.
func (k Keys) Len() int { return k.Columns[0].Len }

// Unmatchable reports whether a NULL keeps the row from matching any other.
func (k Keys) Unmatchable(row int) bool {
	for i, column := range k.Columns {
		if column.IsNull(row) && !k.NullSafe[i] {
			return true
		}
	}
	return false
}

// Integer reports whether the key is one integer, whose NULLs match nothing.
func (k Keys) Integer() bool {
	return len(k.Columns) == 1 && k.Columns[0].Narrow() && (!k.NullSafe[0] || k.Columns[0].Nulls == nil)
}

// Bounds returns the range of an Integer key's values, which is unknown if it has none.
func (k Keys) Bounds() vector.Bounds {
	column := k.Columns[0]
	if column.Nulls == nil && column.Len > 0 {
		return vector.MinMax(column.Ints)
	}
	var bounds vector.Bounds
	for row, value := range column.Ints {
		if !column.Nulls[row] {
			bounds = bounds.Union(vector.Bounds{Known: true, Min: value, Max: value})
		}
	}
	return bounds
}

func (k Keys) slice(from, to int) []*vector.Vector {
	return (&vector.Batch{Columns: k.Columns}).Slice(from, to).Columns
}

// dense reports whether a bitmap over bounds is worth its memory for so many keys.
func dense(bounds vector.Bounds, keys int) bool {
	return bounds.Known && denseWords(vector.BitmapWords(bounds), keys)
}

func denseWords(words uint64, keys int) bool {
	// Past the processor's cache a sparse bitmap is no faster than hashing, and much larger.
	const alwaysWords, cachedWords, wordsPerKey = 1 << 10, 1 << 21, 16
	return words <= alwaysWords+min(wordsPerKey*uint64(keys), cachedWords+uint64(keys))
}

// fill adds an Integer key's values to a set.
func (k Keys) fill(set *vector.Bitmap) {
	column := k.Columns[0]
	for row, value := range column.Ints {
		if !column.IsNull(row) {
			set.Add(value)
		}
	}
}

// beyondIntegers reports whether a row is NULL or too wide to be in any set of integers.
func beyondIntegers(column *vector.Vector, row int) bool {
	return column.IsNull(row) || !column.Narrow() && column.High[row] != 0
}
