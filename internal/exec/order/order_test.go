package order

import (
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/joinbus/joinbus/internal/vector"
)

func pick[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

func randomValue(r *rand.Rand, t vector.Type, spread int) vector.Value {
	n := int64(r.IntN(spread) - spread/2)
	switch t.Kind {
	case vector.Float:
		return vector.Value{Float: pick(r, float64(n)/3, float64(n), math.NaN(), math.Copysign(0, -1), math.Inf(-1))}
	case vector.Decimal:
		return vector.Value{Int: n, High: pick[int64](r, -1, 0, 0, 2)}
	case vector.Text:
		return vector.Value{Text: strings.Repeat("a", pick(r, 0, 6, 7, 8, 30)) + pick(r, "", "\x00", "é", string(rune(200+n%100)))}
	case vector.List:
		return vector.Value{Items: []vector.Value{{Int: n}, {Int: 1}}[:r.IntN(3)]}
	default:
		return vector.Value{Int: pick(r, n, n, n<<40, math.MinInt64, math.MaxInt64)}
	}
}

// randomRows returns rows whose last column is their position, and keys over the others.
func randomRows(r *rand.Rand) (*vector.Batch, []vector.Type, []Key) {
	batch := &vector.Batch{Len: pick(r, 0, 1, 9, 300, 3000)}
	var types []vector.Type
	var keys []Key
	for c := range 1 + r.IntN(3) {
		t := pick(r, vector.BigIntType, vector.DoubleType, vector.TextType, vector.DecimalOf(38, 0), vector.ListOf(vector.BigIntType))
		column, spread, nulls := vector.New(t), pick(r, 2, 50, 100000), r.IntN(2)
		for range batch.Len {
			value := randomValue(r, t, spread)
			value.Null = r.IntN(8) < nulls
			column.AppendValue(value)
		}
		if t.Kind == vector.Text && r.IntN(2) == 0 {
			column.Dict, column.Codes, column.Texts = &vector.Dict{Values: column.Texts}, vector.Sequence(batch.Len), nil
		}
		batch.Columns, types = append(batch.Columns, column), append(types, t)
		keys = append(keys, Key{Column: c, Descending: r.IntN(2) == 0, NullsFirst: r.IntN(2) == 0})
	}
	position := vector.New(vector.BigIntType)
	for row := range batch.Len {
		position.AppendValue(vector.Value{Int: int64(row)})
	}
	batch.Columns = append(batch.Columns, position)
	return batch, append(types, position.Type), keys
}

func positions(batch *vector.Batch) (rows []int32) {
	for _, row := range batch.Columns[len(batch.Columns)-1].Ints {
		rows = append(rows, int32(row))
	}
	return rows
}

func runOf(batch *vector.Batch, size int) Run {
	at := 0
	return func() (*vector.Batch, error) {
		if at >= batch.Len {
			return nil, io.EOF
		}
		at += size
		return batch.Slice(at-size, min(at, batch.Len)), nil
	}
}

func TestAgreesWithStableComparisonSort(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 1))
		batch, types, keys := randomRows(r)
		want := vector.Sequence(batch.Len)
		slices.SortStableFunc(want, func(a, b int32) int { return Compare(batch, int(a), batch, int(b), keys) })
		if !slices.Equal(Sort(batch, keys), want) {
			t.Fatalf("seed %d: Sort differs", seed)
		}

		n, size := pick(r, 0, 1, 10, 400, math.MaxInt), pick(r, 70, 700)
		top := NewTop(types, keys, n)
		var runs []Run
		for from := 0; from < batch.Len; from += size {
			part, sorted := batch.Slice(from, min(from+size, batch.Len)), vector.NewBatch(types)
			top.Add(part)
			sorted.Gather(part, Sort(part, keys))
			runs = append(runs, runOf(sorted, pick(r, 30, 900)))
		}
		if !slices.Equal(positions(top.Rows()), want[:min(n, len(want))]) {
			t.Fatalf("seed %d: Top %d differs", seed, n)
		}

		var merged []int32
		err := Merge(runs, keys, func(out *vector.Batch) error {
			if out.Len > vector.BatchRows {
				t.Errorf("seed %d: a batch of %d rows", seed, out.Len)
			}
			merged = append(merged, positions(out)...)
			return nil
		})
		if err != nil || !slices.Equal(merged, want) {
			t.Fatalf("seed %d: Merge differs, error %v", seed, err)
		}
	}
}

func TestNullsGoWhereTheKeySays(t *testing.T) {
	column := vector.Of(vector.BigIntType, vector.Value{Int: 2}, vector.NullValue, vector.Value{Int: 1})
	for key, want := range map[Key][]int32{
		{}:                                   {2, 0, 1},
		{NullsFirst: true}:                   {1, 2, 0},
		{Descending: true}:                   {0, 2, 1},
		{Descending: true, NullsFirst: true}: {1, 0, 2},
	} {
		if got := Sort(&vector.Batch{Len: 3, Columns: []*vector.Vector{column}}, []Key{key}); !slices.Equal(got, want) {
			t.Errorf("%+v: got %v, want %v", key, got, want)
		}
	}
}

func TestMergeReportsAFailedRun(t *testing.T) {
	failed := func() (*vector.Batch, error) { return nil, io.ErrUnexpectedEOF }
	if err := Merge([]Run{failed}, nil, nil); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("got %v", err)
	}
}

func BenchmarkSortIntegers(b *testing.B) {
	r, column := rand.New(rand.NewPCG(1, 1)), vector.New(vector.BigIntType)
	for range 1 << 17 {
		column.AppendValue(vector.Value{Int: r.Int64N(6e6)})
	}
	for b.Loop() {
		Sort(&vector.Batch{Len: column.Len, Columns: []*vector.Vector{column}}, []Key{{}})
	}
}
