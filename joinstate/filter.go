package joinstate

import (
	"math"
	"math/bits"

	"github.com/bits-and-blooms/bloom/v3"

	"github.com/joinbus/joinbus/internal/vector"
)

// Filter tells which keys may be in a set. It never rejects one that is.
//
// Integers from a dense range get an exact bitmap. Other keys get a Bloom filter
// whose bits for one key all lie in one word, so a test costs one load.
type Filter struct {
	Shape Shape
	Set   *vector.Bitmap // if the filter is exact
	bloom *bloom.BloomFilter
}

// Shape is what decides a filter's form and size. Filters of one shape can be merged.
type Shape struct {
	Keys int `msgpack:"k"` // at most this many
	// Integer says that Keys.Integer holds for every key, and that Bounds is their range.
	Integer bool          `msgpack:"i"`
	Bounds  vector.Bounds `msgpack:"b"`
	// Tests is about how many rows the filter is for. Enough of them repay a bitmap of few keys.
	Tests int `msgpack:"-"`
}

// ShapeOf returns the shape for a filter of these keys.
func ShapeOf(keys Keys) Shape {
	shape := Shape{Keys: keys.Len(), Integer: keys.Integer()}
	if shape.Integer {
		shape.Bounds = keys.Bounds()
	}
	return shape
}

// Union returns the shape for the keys of both.
func (s Shape) Union(other Shape) Shape {
	return Shape{Keys: s.Keys + other.Keys, Integer: s.Integer && other.Integer, Bounds: s.Bounds.Union(other.Bounds)}
}

// Empty reports whether no key can match.
func (s Shape) Empty() bool { return s.Keys == 0 || s.Integer && !s.Bounds.Known }

// Exact reports whether the filter is a bitmap.
func (s Shape) Exact() bool {
	const testsPerWord, mostWords = 16, 1 << 21
	return s.Integer && s.Bounds.Known &&
		(dense(s.Bounds, s.Keys) || vector.BitmapWords(s.Bounds) <= uint64(min(s.Tests/testsPerWord, mostWords)))
}

const (
	bloomBits     = 5 // set for each key
	maxBitsPerKey = 128
)

// bloomWords sizes a filter by summing, over the Poisson number of keys in a word,
// the chance that they cover another key's bits.
func bloomWords(keys int, falsePositiveRate float64) int {
	bitsPerKey := 2.0
	for ; bitsPerKey < maxBitsPerKey; bitsPerKey *= 1.1 {
		load, rate, unset := 64/bitsPerKey, 0.0, 1.0
		chance := math.Exp(-load)
		for n := 1.0; n < 3*load+12; n++ {
			chance *= load / n
			unset *= 0.9243 // (63/64)^bloomBits
			set := 1 - unset
			rate += chance * set * set * set * set * set
		}
		// Repeats among a key's own bits make the true rate about a tenth higher.
		if 1.1*rate <= falsePositiveRate {
			break
		}
	}
	return int(float64(keys)*bitsPerKey/64) + 1
}

// Bytes returns the size of a filter of this shape.
func (s Shape) Bytes(falsePositiveRate float64) int64 {
	if s.Exact() {
		return 8 * int64(vector.BitmapWords(s.Bounds))
	}
	return 8 * int64(bloomWords(s.Keys, falsePositiveRate))
}

// NewFilter returns an empty filter.
func NewFilter(shape Shape, falsePositiveRate float64, hold *Hold) (*Filter, error) {
	bytes := shape.Bytes(falsePositiveRate)
	if err := hold.Add(bytes); err != nil {
		return nil, err
	}
	return blank(shape, bytes), nil
}

// Blank returns an empty filter like f.
func (f *Filter) Blank() *Filter { return blank(f.Shape, f.Bytes()) }

func blank(shape Shape, bytes int64) *Filter {
	if shape.Exact() {
		return &Filter{Shape: shape, Set: vector.NewBitmap(shape.Bounds)}
	}
	return &Filter{Shape: shape, bloom: bloom.New(8*uint(bytes), bloomBits)}
}

func (f *Filter) words() []uint64 {
	if f.Set != nil {
		return f.Set.Words
	}
	return f.bloom.BitSet().Words()
}

// Bytes returns the filter's size in memory.
func (f *Filter) Bytes() int64 { return 8 * int64(len(f.words())) }

func locate(hash uint64, words int) (word, mask uint64) {
	word, _ = bits.Mul64(hash, uint64(words))
	return word, 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63) | 1<<(hash>>24&63)
}

// Add inserts keys that the filter's shape allows for.
func (f *Filter) Add(keys Keys) {
	if f.Set != nil {
		keys.fill(f.Set)
		return
	}
	words := f.words()
	var buffer [vector.BatchRows]uint64
	for from := 0; from < keys.Len(); from += vector.BatchRows {
		n := min(keys.Len()-from, vector.BatchRows)
		for row, hash := range vector.Hash(keys.slice(from, from+n), n, buffer[:]) {
			if !keys.Unmatchable(from + row) {
				word, mask := locate(hash, len(words))
				words[word] |= mask
			}
		}
	}
}

// Absorb adds the keys of a filter of the same shape.
func (f *Filter) Absorb(other *Filter) {
	words := f.words()
	for i, word := range other.words() {
		words[i] |= word
	}
}

// Tester tests batches against filters for one goroutine.
type Tester struct {
	hashes []uint64
	rows   []int32
}

// Select returns the rows whose keys may be in the filter's set.
func (t *Tester) Select(f *Filter, keys []*vector.Vector) []int32 {
	t.rows = vector.Sized(t.rows, keys[0].Len)
	rows, kept := t.rows, 0
	if f.Set != nil {
		key := keys[0]
		rows = vector.SelectWithin(f.Set, key.Ints, vector.Bounds{}, 0, nil, rows)
		if key.Nulls == nil && key.Narrow() {
			return rows
		}
		for _, row := range rows {
			rows[kept] = row
			kept += vector.Bit(!beyondIntegers(key, int(row)))
		}
		return rows[:kept]
	}
	words := f.words()
	t.hashes = vector.Hash(keys, len(rows), t.hashes)
	for row, hash := range t.hashes {
		word, mask := locate(hash, len(words))
		rows[kept] = int32(row)
		kept += vector.Bit(words[word]&mask == mask)
	}
	return rows[:kept]
}
