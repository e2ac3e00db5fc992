package order

import (
	"encoding/binary"

	"github.com/joinbus/joinbus/internal/vector"
)

// wordBytes is how much of a string a word holds. Its last byte is the length
// that is left, up to wordBytes+1, so that "a" comes before "a\x00".
const wordBytes = 7

func textWord(text string) uint64 {
	var padded [8]byte
	if len(text) > wordBytes {
		return binary.BigEndian.Uint64([]byte(text[:8]))&^0xff | (wordBytes + 1)
	}
	copy(padded[:], text)
	return binary.BigEndian.Uint64(padded[:]) | uint64(len(text))
}

// byText sorts rows whose first keys agree on their first depth bytes.
func (s *sorter) byText(from, to, depth int, keys []Key) {
	column, rows := s.batch.Columns[keys[0].Column], s.rows[from:to]
	depth += commonPrefix(column, rows, depth)
	for i, row := range rows {
		s.words[from+i] = textWord(column.Text(int(row))[depth:])
	}
	s.sortWords(from, to, keys[0])
	s.eachTie(from, to, func(from, to int) {
		if len(column.Text(int(s.rows[from]))) > depth+wordBytes {
			s.byText(from, to, depth+wordBytes, keys)
		} else {
			s.byKeys(from, to, keys[1:])
		}
	})
}

func commonPrefix(column *vector.Vector, rows []int32, depth int) int {
	prefix := column.Text(int(rows[0]))[depth:]
	for _, row := range rows[1:] {
		text := column.Text(int(row))[depth:]
		n := 0
		for n < len(prefix) && n < len(text) && prefix[n] == text[n] {
			n++
		}
		if prefix = prefix[:n]; n == 0 {
			break
		}
	}
	return len(prefix)
}

// ranksOf numbers a dictionary's strings in order, equal ones alike.
func (s *sorter) ranksOf(dict *vector.Dict) []uint64 {
	if ranks, ok := s.ranks[dict]; ok {
		return ranks
	}
	texts := dict.Values
	column := &vector.Vector{Type: vector.TextType, Len: len(texts), Texts: texts}
	sorted := Sort(&vector.Batch{Len: len(texts), Columns: []*vector.Vector{column}}, []Key{{}})
	ranks := make([]uint64, len(texts))
	for i := 1; i < len(sorted); i++ {
		ranks[sorted[i]] = ranks[sorted[i-1]] + uint64(vector.Bit(texts[sorted[i]] != texts[sorted[i-1]]))
	}
	if s.ranks == nil {
		s.ranks = map[*vector.Dict][]uint64{}
	}
	s.ranks[dict] = ranks
	return ranks
}
