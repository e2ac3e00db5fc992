package vector

import (
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// The hash places stored rows on shards, so it is part of the storage format:
// changing any of this needs a migration.
const (
	nullHash = 0x6a09e667f3bcc909
	hashSeed = 0x2545f4914f6cdd1d
	golden   = 0x9e3779b97f4a7c15
	scramble = 0xd6e8feb86659fd93
)

// HashInt hashes one value of a Narrow vector.
func HashInt(value int64) uint64 {
	high, low := bits.Mul64(uint64(value)^hashSeed, golden)
	return (high ^ low) * scramble
}

func combine(hash, next uint64) uint64 { return HashInt(int64(hash)) ^ next }

// combineAfter adds a column's hash to that of so many earlier columns.
func combineAfter(earlier int, hash, next uint64) uint64 {
	if earlier == 0 {
		return next
	}
	return combine(hash, next)
}

// touchRows is how many strings are fetched ahead.
const touchRows = 128

// Touch loads both ends of each string, so that their cache misses overlap.
//
//go:noinline
func Touch(texts []string) (sum byte) {
	for _, text := range texts {
		if text != "" {
			sum += text[0] + text[len(text)-1]
		}
	}
	return sum
}

func (d *Dict) entryHashes() []uint64 {
	d.hashing.Do(func() {
		d.hashes = make([]uint64, len(d.Values))
		for i, text := range d.Values {
			d.hashes[i] = xxh3.HashString(text)
		}
	})
	return d.hashes
}

// Hash returns one hash for each of the n rows of the key columns, reusing out.
// Rows that Compare as equal hash alike.
func Hash(keys []*Vector, n int, out []uint64) []uint64 {
	out = Sized(out, n)
	if len(keys) == 0 {
		clear(out)
	}
	for k, key := range keys {
		switch {
		case key.Narrow() && key.Nulls == nil:
			for i, value := range key.Ints[:n] {
				out[i] = combineAfter(k, out[i], HashInt(value))
			}
		case key.Dict != nil && key.Nulls == nil && len(key.Dict.Values) <= 2*BatchRows:
			hashes := key.Dict.entryHashes()
			for i, code := range key.Codes[:n] {
				out[i] = combineAfter(k, out[i], hashes[code])
			}
		case key.Type.Class() == TextClass && key.Dict == nil:
			for i, text := range key.Texts[:n] {
				if i%touchRows == 0 {
					Touch(key.Texts[i:min(i+touchRows, n)])
				}
				hash := uint64(nullHash)
				if !key.IsNull(i) {
					hash = xxh3.HashString(text)
				}
				out[i] = combineAfter(k, out[i], hash)
			}
		default:
			for i := range out {
				out[i] = combineAfter(k, out[i], key.hashRow(i))
			}
		}
	}
	return out
}

func (v *Vector) hashRow(row int) uint64 {
	if v.IsNull(row) {
		return nullHash
	}
	hash := uint64(hashSeed)
	switch v.Type.Class() {
	case TextClass:
		return xxh3.HashString(v.Text(row))
	case IntClass:
		if v.Narrow() || v.High[row] == 0 {
			return HashInt(v.Ints[row])
		}
		return combine(uint64(v.High[row]), HashInt(v.Ints[row]))
	case FloatClass:
		return HashInt(FloatKey(v.Floats[row]))
	case ListClass:
		for element := v.Offsets[row]; element < v.Offsets[row+1]; element++ {
			hash = combine(hash, v.Children[0].hashRow(int(element)))
		}
	case StructClass:
		for _, child := range v.Children {
			hash = combine(hash, child.hashRow(row))
		}
	}
	return hash
}

// FloatKey maps doubles to integers that order and match as CompareFloats does.
func FloatKey(value float64) int64 {
	if math.IsNaN(value) {
		return math.MaxInt64
	}
	key := int64(math.Float64bits(value))
	if key < 0 {
		return math.MinInt64 - key
	}
	return key
}

// Shard maps a key's hash to one of shards. It reads bits that hash tables and
// filters do not, so the keys of one shard still spread evenly in those.
func Shard(hash uint64, shards int) int {
	return int(uint64(uint32(hash*golden>>32)) * uint64(shards) >> 32)
}
