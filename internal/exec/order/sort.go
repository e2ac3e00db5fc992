// Package order sorts rows, keeps the first few of a stream, and merges sorted streams.
package order

import (
	"slices"

	"github.com/joinbus/joinbus/internal/vector"
)

// Key is one term of an ordering.
type Key struct {
	Column                 int // position in the batch
	Descending, NullsFirst bool
}

// Compare orders row i of a against row j of b.
func Compare(a *vector.Batch, i int, b *vector.Batch, j int, keys []Key) int {
	for _, key := range keys {
		left, right := a.Columns[key.Column], b.Columns[key.Column]
		order := vector.Compare(left, i, right, j)
		if order == 0 {
			continue
		}
		reversed := key.Descending
		if left.IsNull(i) || right.IsNull(j) {
			reversed = key.NullsFirst
		}
		if reversed {
			return -order
		}
		return order
	}
	return 0
}

// Sort returns the rows in order. Rows that tie keep the order they had.
//
// It takes one key at a time, maps each value to a word that orders as the
// value does, radix-sorts the words, and goes on only within runs of equal words.
func Sort(rows *vector.Batch, keys []Key) []int32 {
	s := sorter{batch: rows, rows: vector.Sequence(rows.Len), words: make([]uint64, rows.Len)}
	s.byKeys(0, rows.Len, keys)
	return s.rows
}

type sorter struct {
	batch *vector.Batch
	rows  []int32
	words []uint64 // beside rows
	ranks map[*vector.Dict][]uint64
	radix radix
}

const signBit = 1 << 63

func (s *sorter) byKeys(from, to int, keys []Key) {
	if to-from < 2 || len(keys) == 0 {
		return
	}
	column := s.batch.Columns[keys[0].Column]
	if column.Nulls != nil {
		from, to = s.setNullsAside(from, to, keys)
	}
	rows, words := s.rows[from:to], s.words[from:to]
	switch class := column.Type.Class(); {
	case len(rows) < 2:
		return
	case column.Narrow():
		s.loadInts(from, to, column.Ints)
	case class == vector.IntClass:
		s.byWideDecimal(from, to, keys)
		return
	case class == vector.FloatClass:
		for i, row := range rows {
			words[i] = uint64(vector.FloatKey(column.Floats[row])) ^ signBit
		}
	case column.Dict != nil && len(column.Dict.Values) <= column.Len:
		ranks := s.ranksOf(column.Dict)
		for i, row := range rows {
			words[i] = ranks[column.Codes[row]]
		}
	case class == vector.TextClass:
		s.byText(from, to, 0, keys)
		return
	default:
		slices.SortStableFunc(rows, func(a, b int32) int { return Compare(s.batch, int(a), s.batch, int(b), keys) })
		return
	}
	s.sortWords(from, to, keys[0])
	s.breakTies(from, to, keys[1:])
}

// setNullsAside moves and sorts the rows whose first key is NULL, and returns where the others are.
func (s *sorter) setNullsAside(from, to int, keys []Key) (start, end int) {
	nulls, count := s.batch.Columns[keys[0].Column].Nulls, 0
	for i := from; i < to; i++ {
		null := vector.Bit(nulls[s.rows[i]])
		s.words[i] = uint64(null)
		count += null
	}
	s.sortWords(from, to, Key{Descending: keys[0].NullsFirst})
	if keys[0].NullsFirst {
		s.byKeys(from, from+count, keys[1:])
		return from + count, to
	}
	s.byKeys(to-count, to, keys[1:])
	return from, to - count
}

func (s *sorter) loadInts(from, to int, values []int64) {
	words := s.words[from:to]
	for i, row := range s.rows[from:to] {
		words[i] = uint64(values[row]) ^ signBit
	}
}

func (s *sorter) sortWords(from, to int, key Key) {
	words := s.words[from:to]
	if key.Descending {
		for i := range words {
			words[i] = ^words[i]
		}
	}
	if !slices.IsSorted(words) {
		s.radix.sort(words, s.rows[from:to], 0)
	}
}

// eachTie visits every run of two or more equal words. The visit may overwrite its run.
func (s *sorter) eachTie(from, to int, visit func(from, to int)) {
	for from < to {
		end := from + 1
		for end < to && s.words[end] == s.words[from] {
			end++
		}
		if end-from > 1 {
			visit(from, end)
		}
		from = end
	}
}

func (s *sorter) breakTies(from, to int, keys []Key) {
	if len(keys) > 0 {
		s.eachTie(from, to, func(from, to int) { s.byKeys(from, to, keys) })
	}
}

func (s *sorter) byWideDecimal(from, to int, keys []Key) {
	column := s.batch.Columns[keys[0].Column]
	s.loadInts(from, to, column.High)
	s.sortWords(from, to, keys[0])
	s.eachTie(from, to, func(from, to int) {
		s.loadInts(from, to, column.Ints)
		s.sortWords(from, to, keys[0])
		s.breakTies(from, to, keys[1:])
	})
}
