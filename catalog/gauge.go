package catalog

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/axiomhq/hyperloglog"

	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// gauge takes the exact figures of columns, and keeps its scratch memory between them.
type gauge struct {
	rows   []int32
	hashes []uint64
	keys   []int64
	texts  []string
}

// measure describes a column, and adds its values and then those of its parts to distinct, unless that is empty.
func (g *gauge) measure(field *Field, v *vector.Vector, distinct []*hyperloglog.Sketch) stats {
	s := stats{Field: field.ID, Era: field.Era, Known: counted, Missing: int64(v.Len)}
	v = g.withoutNulls(v)
	s.Present = int64(v.Len)
	s.Missing -= s.Present
	if !ordered(v.Type) {
		s.Parts = g.measureParts(nil, v, s.Missing, distinct[min(1, len(distinct)):])
	}
	if v.Len == 0 {
		s.Known = everything
		return s
	}
	s.Bytes = 8 * s.Present
	switch {
	case !ordered(v.Type):
		s.Bytes = v.Bytes()
	case v.Type.Class() == vector.TextClass:
		v = g.measureTexts(&s, v)
	case v.Type.Kind == vector.Float:
		g.measureFloats(&s, v.Floats)
	case v.Narrow():
		v = g.measureInts(&s, v)
	default:
		measureWide(&s, v)
	}
	if len(distinct) > 0 {
		g.hashes = vector.Hash([]*vector.Vector{v}, v.Len, g.hashes)
		sketch := distinct[0]
		for _, hash := range g.hashes {
			sketch.InsertHash(hash)
		}
	}
	return s
}

func (g *gauge) withoutNulls(v *vector.Vector) *vector.Vector {
	if !v.HasNulls() {
		return v
	}
	g.rows = vector.Sized(g.rows, v.Len)
	n := 0
	for row, null := range v.Nulls {
		g.rows[n] = int32(row)
		n += vector.Bit(!null)
	}
	present := vector.New(v.Type)
	present.Gather(v, g.rows[:n])
	present.Nulls = nil
	return present
}

// few returns the different values, or nil if there are more than maxListed.
// It looks each up first where slot points, so that a repeat costs one predictable branch.
func few[T comparable](values []T, slot func(T) uint8) []T {
	var recent [256]T
	for i := range recent {
		recent[i] = values[0]
	}
	found := append(make([]T, 0, maxListed), values[0])
	for _, value := range values {
		at := slot(value)
		if recent[at] == value {
			continue
		}
		recent[at] = value
		if !slices.Contains(found, value) {
			if len(found) == maxListed {
				return nil
			}
			found = append(found, value)
		}
	}
	return found
}

func (s *stats) list(values []datum) {
	if len(values) > 0 {
		slices.SortFunc(values, compare)
		s.Values = values
		s.Known |= listed
	}
}

// measureKeys bounds and lists integers, and returns the different ones if they are few.
func (s *stats) measureKeys(keys []int64) []int64 {
	different := few(keys, func(key int64) uint8 { return uint8(vector.HashInt(key) >> 56) })
	var values []datum
	for _, key := range different {
		values = append(values, datum{Int: key})
	}
	s.list(values)
	if different != nil {
		keys = different
	}
	bounds := vector.MinMax(keys)
	s.Min, s.Max = datum{Int: bounds.Min}, datum{Int: bounds.Max}
	s.Known |= bounded | exactMin | exactMax
	return different
}

// measureInts returns a vector with the same set of values as v, shorter if that comes cheaply.
func (g *gauge) measureInts(s *stats, v *vector.Vector) *vector.Vector {
	different := s.measureKeys(v.Ints)
	switch v.Type.Kind {
	case vector.Interval:
		s.Known &^= exactMin | exactMax // a datum keeps the length, but not how it is written
	case vector.Int, vector.Decimal:
		var high int64
		var low, carry uint64
		for _, value := range v.Ints {
			low, carry = bits.Add64(low, uint64(value), 0)
			high += int64(carry) + value>>63
		}
		s.Sum = scalar.Int128{Hi: high, Lo: low}
		s.Known |= summed
	default:
	}
	if different == nil {
		different = g.distinctInRange(v.Ints, s.Min.Int, uint64(s.Max.Int-s.Min.Int))
	}
	return &vector.Vector{Type: v.Type, Len: len(different), Ints: different}
}

// distinctInRange drops repeats from values if their span is so short that most are repeats.
func (g *gauge) distinctInRange(values []int64, low int64, span uint64) []int64 {
	if span >= uint64(len(values)/2) {
		return values
	}
	seen := make([]bool, span+1)
	for _, value := range values {
		seen[value-low] = true
	}
	g.keys = g.keys[:0]
	for offset, present := range seen {
		if present {
			g.keys = append(g.keys, low+int64(offset))
		}
	}
	return g.keys
}

func (g *gauge) measureFloats(s *stats, values []float64) {
	g.keys = vector.Sized(g.keys, len(values))
	var sum float64
	negativeZero := false
	for i, value := range values {
		g.keys[i] = vector.FloatKey(value)
		sum += value
		negativeZero = negativeZero || math.Float64bits(value) == 1<<63
	}
	s.measureKeys(g.keys)
	if negativeZero && s.Min.Int == 0 {
		s.Known &^= exactMin
	}
	if negativeZero && s.Max.Int == 0 {
		s.Known &^= exactMax
	}
	// A sum that is not finite may be an overflow, which a query must report.
	if finite(sum) {
		s.FloatSum = sum
		s.Known |= summed
	}
}

func measureWide(s *stats, v *vector.Vector) {
	s.Bytes *= 2
	s.Known |= bounded | exactMin | exactMax | summed
	values := make([]datum, v.Len)
	for i := range values {
		values[i] = datum{High: v.High[i], Int: v.Ints[i]}
		var ok bool
		if s.Sum, ok = s.Sum.Add(scalar.Join(v.High[i], v.Ints[i])); !ok {
			s.Known &^= summed
		}
	}
	s.Min, s.Max = slices.MinFunc(values, compare), slices.MaxFunc(values, compare)
	s.list(few(values, func(d datum) uint8 { return uint8(d.Int) }))
}

func textSlot(text string) uint8 {
	if text == "" {
		return 0
	}
	return uint8(len(text)) + 7*text[0] + 31*text[len(text)/2] + 101*text[len(text)-1]
}

// measureTexts returns a vector with the same set of values as v, shorter if that comes cheaply.
func (g *gauge) measureTexts(s *stats, v *vector.Vector) *vector.Vector {
	var texts []string
	if s.Bytes = 0; v.Dict != nil && len(v.Dict.Values) <= v.Len {
		texts, s.Bytes = g.usedEntries(v)
	} else {
		texts = v.Strings(&g.texts)
		for _, text := range texts {
			s.Bytes += int64(len(text))
		}
	}
	if different := few(texts, textSlot); different != nil {
		texts = different
		if !slices.ContainsFunc(texts, func(text string) bool { return len(text) > maxText }) {
			values := make([]datum, len(texts))
			for i, text := range texts {
				values[i].Text = strings.Clone(text)
			}
			s.list(values)
		}
	}
	s.boundTexts(textRange(texts))
	return &vector.Vector{Type: v.Type, Len: len(texts), Texts: texts}
}

// usedEntries returns the strings that a coded column's rows have, and the bytes of all its rows.
func (g *gauge) usedEntries(v *vector.Vector) (texts []string, bytes int64) {
	counts := make([]int32, len(v.Dict.Values))
	for _, code := range v.Codes {
		counts[code]++
	}
	g.texts = g.texts[:0]
	for code, count := range counts {
		if text := v.Dict.Values[code]; count > 0 {
			g.texts, bytes = append(g.texts, text), bytes+int64(count)*int64(len(text))
		}
	}
	return g.texts, bytes
}

// textRange compares whole strings only if their first four bytes leave a doubt.
func textRange(texts []string) (low, high string) {
	head := func(text string) uint32 {
		if len(text) >= 4 {
			return uint32(text[0])<<24 | uint32(text[1])<<16 | uint32(text[2])<<8 | uint32(text[3])
		}
		var padded [4]byte
		copy(padded[:], text)
		return binary.BigEndian.Uint32(padded[:])
	}
	low, high = texts[0], texts[0]
	lowHead, highHead := head(low), head(high)
	for _, text := range texts {
		start := head(text)
		if start <= lowHead && text < low {
			low, lowHead = text, start
		} else if start >= highHead && text > high {
			high, highHead = text, start
		}
	}
	return low, high
}

// boundTexts cuts long bounds short, outwards, so that they prune but do not answer.
func (s *stats) boundTexts(low, high string) {
	known := bounded | exactMin | exactMax
	if len(low) > maxText {
		low, known = low[:maxText], known&^exactMin
	}
	if len(high) > maxText {
		var ok bool
		if high, ok = after(high[:maxText]); !ok {
			return
		}
		known &^= exactMax
	}
	s.Min, s.Max = datum{Text: strings.Clone(low)}, datum{Text: strings.Clone(high)}
	s.Known |= known
}

// distinctKeys reports whether the rows' keys have no NULL and strictly ascend, which proves that none repeats.
func distinctKeys(rows *vector.Batch, key []int) bool {
	if len(key) == 0 || slices.ContainsFunc(key, func(field int) bool { return rows.Columns[field].HasNulls() }) {
		return false
	}
	first := rows.Columns[key[0]]
	narrow := first.Narrow()
	for row := 1; row < rows.Len; row++ {
		if narrow && first.Ints[row-1] < first.Ints[row] {
			continue
		}
		order := 0
		for i := 0; i < len(key) && order == 0; i++ {
			column := rows.Columns[key[i]]
			order = vector.Compare(column, row-1, column, row)
		}
		if order >= 0 {
			return false
		}
	}
	return true
}
