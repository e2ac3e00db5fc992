package vector

import "github.com/joinbus/joinbus/internal/simd"

// Bitmap is an exact set of integers from a range: one bit each, from Min.
type Bitmap struct {
	Min int64
	// Words ends in at least one bit that is never set, where lookups outside the range land.
	Words []uint64
}

// BitmapWords returns the length of Words for a range.
func BitmapWords(bounds Bounds) uint64 { return uint64(bounds.Max-bounds.Min)/64 + 2 }

// NewBitmap returns an empty set for values within bounds.
func NewBitmap(bounds Bounds) *Bitmap {
	return &Bitmap{Min: bounds.Min, Words: make([]uint64, BitmapWords(bounds))}
}

// Add inserts a value of the range.
func (b *Bitmap) Add(value int64) {
	at := uint64(value - b.Min)
	b.Words[at/64] |= 1 << (at % 64)
}

// MayOverlap is false only if the set has no value within bounds.
func (b *Bitmap) MayOverlap(bounds Bounds) bool {
	if bounds.Max < b.Min {
		return false
	}
	last := min(uint64(bounds.Max-b.Min)/64, uint64(len(b.Words)-1))
	for word := uint64(max(bounds.Min, b.Min)-b.Min) / 64; word <= last; word++ {
		if b.Words[word] != 0 {
			return true
		}
	}
	return false
}

// SelectWithin writes to out the rows whose values are in the set, given values as
// distances from bounds.Min. It tests rows or, if that is nil, len(out) rows starting at from.
func SelectWithin[T simd.Narrow](set *Bitmap, values []T, bounds Bounds, from int, rows, out []int32) []int32 {
	words, shift := set.Words, uint64(bounds.Min-set.Min)
	if rows != nil {
		kept := 0
		for _, row := range rows {
			out[kept] = row
			kept += bitAt(words, uint64(values[row])+shift)
		}
		return out[:kept]
	}
	values = values[from : from+len(out)]
	done, kept := simd.Within(out, values, from, words, int64(shift), uint64(bounds.Max-bounds.Min))
	for i, value := range values[done:] {
		out[kept] = int32(from + done + i)
		kept += bitAt(words, uint64(value)+shift)
	}
	return out[:kept]
}

func bitAt(words []uint64, at uint64) int {
	if at/64 < uint64(len(words)) {
		return int(words[at/64] >> (at % 64) & 1)
	}
	return 0
}
