package order

import (
	"math/bits"

	"github.com/joinbus/joinbus/internal/vector"
)

const (
	insertionRows = 24
	maxDigitBits  = 11 // more buckets than this miss the first-level cache on every write
)

// radix is a stable sort of words, most significant digit first, with its scratch space.
type radix struct {
	words []uint64
	rows  []int32
	ends  [][]int32 // for each depth, where each bucket ends
}

func (r *radix) sort(words []uint64, rows []int32, depth int) {
	if len(words) <= insertionRows {
		insertionSort(words, rows)
		return
	}
	low, high := words[0], words[0]
	for _, word := range words {
		low, high = min(low, word), max(high, word)
	}
	if low == high {
		return
	}
	shift := uint(max(0, bits.Len64(high-low)-min(maxDigitBits, bits.Len(uint(len(words))))))
	if depth == len(r.ends) {
		r.ends = append(r.ends, nil)
	}
	r.ends[depth] = vector.Sized(r.ends[depth], int((high-low)>>shift)+1)
	ends := r.ends[depth]
	r.scatter(words, rows, ends, low, shift)
	if shift == 0 {
		return
	}
	start := int32(0)
	for _, end := range ends {
		if end-start > 1 {
			r.sort(words[start:end], rows[start:end], depth+1)
		}
		start = end
	}
}

func (r *radix) scatter(words []uint64, rows, ends []int32, low uint64, shift uint) {
	shift &= 63
	clear(ends)
	for _, word := range words {
		ends[(word-low)>>shift]++
	}
	total := int32(0)
	for bucket, count := range ends {
		ends[bucket] = total
		total += count
	}
	r.words, r.rows = vector.Sized(r.words, len(words)), vector.Sized(r.rows, len(words))
	outWords, outRows := r.words, r.rows
	for i, word := range words {
		at := &ends[(word-low)>>shift]
		outWords[*at], outRows[*at] = word, rows[i]
		*at++
	}
	copy(words, outWords)
	copy(rows, outRows)
}

func insertionSort(words []uint64, rows []int32) {
	for i := 1; i < len(words); i++ {
		word, row, at := words[i], rows[i], i
		for ; at > 0 && words[at-1] > word; at-- {
			words[at], rows[at] = words[at-1], rows[at-1]
		}
		words[at], rows[at] = word, row
	}
}
