package aggregate

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/internal/vector/vectortest"
)

// inTwoStages aggregates a few short batches at a time, and merges the results.
func inTwoStages(t *testing.T, spec Spec, rows *vector.Batch) *vector.Batch {
	t.Helper()
	partial, merged := New(spec, 10, 1<<20), New(spec.Merge(), 10, 1<<20)
	const step = 50
	for from := 0; from < rows.Len; from += step {
		err := partial.Add(rows.Slice(from, min(from+step, rows.Len)))
		if err == nil && (from%(3*step) == 2*step || from+step >= rows.Len) {
			err = merged.Add(partial.Result())
			partial.Reset()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return merged.Result()
}

func exact(value vector.Value) *big.Int {
	n := new(big.Int).Lsh(big.NewInt(value.High), 64)
	return n.Add(n, big.NewInt(value.Int))
}

// agrees reports whether got is what f gives for a group of so many rows with these values, none NULL.
func agrees(f plan.AggregateFunc, t vector.Type, got vector.Value, rows int, values []vector.Value) bool {
	compare := func(a, b vector.Value) int { return vector.CompareValues(t, a, b) }
	switch {
	case f == plan.CountRows:
		return got.Int == int64(rows)
	case f == plan.Count:
		return got.Int == int64(len(values))
	case got.Null || values == nil:
		return got.Null && values == nil
	case f == plan.Min:
		return compare(got, slices.MinFunc(values, compare)) == 0
	case f == plan.Max:
		return compare(got, slices.MaxFunc(values, compare)) == 0
	case f == plan.AnyValue:
		return slices.ContainsFunc(values, func(value vector.Value) bool { return compare(got, value) == 0 })
	}
	var want vector.Value
	total := new(big.Int)
	for _, value := range values {
		total.Add(total, exact(value))
		want.Float, want.Items = want.Float+value.Float, append(want.Items, value.Items...)
	}
	if f == plan.Concat { // the order holds, since the partial results are merged in turn
		return compare(got, want) == 0
	}
	return exact(got).Cmp(total) == 0 && got.Float == want.Float
}

func TestGroupsAgreeWithAPlainLoop(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 150 {
		argType, rows := vectortest.Types[round%len(vectortest.Types)], 1+random.IntN(400)
		key := vectortest.Random(random, vectortest.Types[random.IntN(len(vectortest.Types))], rows, []int{1, 5, 60}[random.IntN(3)])
		arg := vectortest.Random(random, argType, rows, 1000)
		spec := Spec{Input: []vector.Type{key.Type, argType}, Keys: []int{0}}
		funcs := []plan.AggregateFunc{plan.CountRows, plan.Count, plan.Min, plan.Max, plan.AnyValue}
		if argType.Kind == vector.List {
			funcs = append(funcs, plan.Concat)
		} else if argType.Kind != vector.Text {
			funcs = append(funcs, plan.Sum)
		}
		for _, f := range funcs {
			spec.Calls = append(spec.Calls, Call{Func: f, Arg: 1})
		}
		result, seen := inTwoStages(t, spec, &vector.Batch{Len: rows, Columns: []*vector.Vector{key, arg}}), 0
		for group := range result.Len {
			members := slices.DeleteFunc(vector.Sequence(rows), func(row int32) bool { return vector.Compare(key, int(row), result.Columns[0], group) != 0 })
			var values []vector.Value
			for _, row := range members {
				if value := arg.Value(int(row)); !value.Null {
					values = append(values, value)
				}
			}
			for i, f := range funcs {
				if got := result.Columns[1+i].Value(group); !agrees(f, argType, got, len(members), values) {
					t.Fatalf("round %d: %s of %v is %v", round, f, values, got)
				}
			}
			seen += len(members)
		}
		if seen != rows {
			t.Fatalf("round %d: the groups have %d rows, not %d", round, seen, rows)
		}
	}
}

func TestMomentsStayAccurateFarFromZero(t *testing.T) {
	column := vector.New(plan.MomentsType)
	for i := range 400 {
		column.AppendValue(vector.Value{Items: []vector.Value{{Float: 1}, {Float: 1e9 + float64(i%2)}, {}}})
		column.AppendValue(vector.NullValue)
	}
	spec := Spec{Input: []vector.Type{plan.MomentsType}, Calls: []Call{{Func: plan.Moments}}}
	got := inTwoStages(t, spec, &vector.Batch{Len: column.Len, Columns: []*vector.Vector{column}}).Columns[0].Value(0)
	for i, want := range []float64{400, 1e9 + 0.5, 100} {
		if math.Abs(got.Items[i].Float-want) > 1e-3 {
			t.Errorf("%s is %v, want %v", plan.MomentsType.Fields[i].Name, got.Items[i].Float, want)
		}
	}
}

func TestSumsOutOfRange(t *testing.T) {
	for _, column := range []*vector.Vector{
		vector.Repeat(vector.DecimalOf(vector.MaxPrecision, 0), vector.Value{High: maxHigh - 1}, 2),
		vector.Repeat(vector.DecimalOf(vector.MaxPrecision, 0), vector.Value{High: 1 - maxHigh}, 2),
		vector.Repeat(vector.IntervalType, vector.Value{Int: math.MaxInt64}, 2),
	} {
		table := New(Spec{Input: []vector.Type{column.Type}, Calls: []Call{{Func: plan.Sum}}}, 1, 0)
		if err := table.Add(&vector.Batch{Len: 2, Columns: []*vector.Vector{column}}); err == nil || fault.From(err).Code != fault.Data {
			t.Errorf("twice the %s %v: error %v", column.Type, column.Value(0), err)
		}
	}
}
