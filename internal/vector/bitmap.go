package vector

import "math/bits"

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

// Count returns the size of the set.
func (b *Bitmap) Count() int {
	count := 0
	for _, word := range b.Words {
		count += bits.OnesCount64(word)
	}
	return count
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

// SelectWithin writes to out the rows for which base+values[row] is in the set.
// It tests rows or, if that is nil, len(out) rows starting at from.
func SelectWithin[T uint8 | uint16 | uint32 | uint64 | int64](set *Bitmap, values []T, base int64, from int, rows, out []int32) []int32 {
	words, shift, kept := set.Words, uint64(base-set.Min), uint64(0)
	outside := uint64(len(words))*64 - 1
	if rows != nil {
		for _, row := range rows {
			at := min(uint64(values[row])+shift, outside)
			out[kept] = row
			kept += words[at/64] >> (at % 64) & 1
		}
		return out[:kept]
	}
	for i, value := range values[from : from+len(out)] {
		at := min(uint64(value)+shift, outside)
		out[kept] = int32(from + i)
		kept += words[at/64] >> (at % 64) & 1
	}
	return out[:kept]
}
