package vector_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/internal/vector/vectortest"
)

func TestCopiesKeepValues(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, typ := range vectortest.Types {
		source := vectortest.Random(random, typ, 60, 20).Slice(7, 57)
		rows := []int32{49, 0, 3, 3, 21}
		gathered, joined := vector.New(typ), source.Clone()
		gathered.Gather(vectortest.Random(random, typ, 60, 5), rows) // leaves stale state behind
		gathered.Gather(source, rows)
		joined.Append(gathered)
		joined.AppendValue(source.Value(9))
		for i, row := range append(append(vector.Sequence(50), rows...), 9) {
			if vector.Compare(joined, i, source, int(row)) != 0 {
				t.Errorf("%s: row %d is %v, want %v", typ, i, joined.Value(i), source.Value(int(row)))
			}
		}
	}
}

func TestHashAgreesWithCompare(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, typ := range vectortest.Types {
		a, b := vectortest.Random(random, typ, 40, 6), vectortest.Random(random, typ, 40, 6)
		aHashes, bHashes := vector.Hash([]*vector.Vector{a, a}, 40, nil), vector.Hash([]*vector.Vector{b, b}, 40, nil)
		for i := range a.Len {
			for j := range b.Len {
				if (vector.Compare(a, i, b, j) == 0) != (aHashes[i] == bHashes[j]) {
					t.Fatalf("%s: %v and %v hash to %x and %x", typ, a.Value(i), b.Value(j), aHashes[i], bHashes[j])
				}
			}
		}
	}
}

func TestFloatKeysOrderAsPostgreSQL(t *testing.T) {
	values := []float64{math.Inf(-1), -1, math.Copysign(0, -1), 0, math.SmallestNonzeroFloat64, math.Inf(1), math.NaN(), -math.NaN()}
	ranks := []int{0, 1, 2, 2, 3, 4, 5, 5}
	for i, a := range values {
		for j, b := range values {
			if want := ranks[i] < ranks[j]; vector.CompareFloats(a, b) < 0 != want || vector.FloatKey(a) < vector.FloatKey(b) != want {
				t.Errorf("%v < %v should be %v", a, b, want)
			}
		}
	}
}

// Stored rows were placed by these values, so they can change only with a migration.
func TestPlacementIsStable(t *testing.T) {
	number, text := vector.Of(vector.BigIntType, vector.Value{Int: 42}), vector.Of(vector.TextType, vector.Value{Text: "north"})
	null := vector.Of(vector.DateType, vector.NullValue)
	var got [4]int
	for i, key := range [][]*vector.Vector{{number}, {text}, {null}, {number, text}} {
		got[i] = vector.Shard(vector.Hash(key, 1, nil)[0], 1<<15)
	}
	if want := [4]int{19830, 10334, 25569, 21001}; got != want {
		t.Errorf("shards are %v, want %v", got, want)
	}
}
