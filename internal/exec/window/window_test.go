package window

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

const null = math.MinInt64

func ints(values ...int64) *vector.Vector {
	v := vector.New(vector.BigIntType)
	for _, value := range values {
		v.AppendValue(vector.Value{Int: value, Null: value == null})
	}
	return v
}

// run partitions by the first column and orders by the second. IDs are positions plus one.
func run(key plan.SortKey, call plan.WindowCall, columns ...*vector.Vector) (*vector.Batch, error) {
	key.Column = 2
	ids := []expr.ColumnID{1, 2, 3, 4, 5, 6, 7, 8}[:len(columns)]
	w := &plan.Window{Partition: ids[:1], Order: []plan.SortKey{key}, Calls: []plan.WindowCall{call}}
	return Compute(&vector.Batch{Len: columns[0].Len, Columns: columns}, ids, w)
}

func TestFunctions(t *testing.T) {
	one := func(x float64) vector.Value { return vector.Value{Items: []vector.Value{{Float: 1}, {Float: x}, {}}} }
	list := func(x int64) vector.Value { return vector.Value{Items: []vector.Value{{Int: x}}} }
	lists, huge := vector.ListOf(vector.BigIntType), scalar.Pow10(37).Value()
	huge.Int, huge.High = 0, huge.High*6
	columns := []*vector.Vector{
		ints(1, 1, 1, 1, 2), ints(5, 7, 7, 9, 5), ints(10, null, 30, 40, 50), ints(3, 3, 3, 3, 3), ints(1, 1, 0, null, -1),
		vector.Of(plan.MomentsType, one(1), one(3), vector.NullValue, one(5), one(9)),
		vector.Of(lists, list(1), vector.NullValue, list(2), list(3), vector.NullValue),
		vector.Repeat(vector.DecimalOf(38, 0), huge, 5),
	}
	for _, test := range []struct {
		name      string
		aggregate plan.AggregateFunc
		args      []expr.ColumnID
		result    vector.Type
		want      string
	}{
		{name: "row_number", want: "1 2 3 4 1"},
		{name: "rank", want: "1 2 2 4 1"},
		{name: "dense_rank", want: "1 2 2 3 1"},
		{name: "percent_rank", result: vector.DoubleType, want: "0 0.3333333333333333 0.3333333333333333 1 0"},
		{name: "cume_dist", result: vector.DoubleType, want: "0.25 0.75 0.75 1 1"},
		{name: "ntile", args: []expr.ColumnID{4}, want: "1 1 2 3 1"},
		{name: "lag", args: []expr.ColumnID{3, 5, 4}, want: "3 10 30 NULL 3"},
		{name: "lead", args: []expr.ColumnID{3, 4, 2}, want: "40 7 7 9 5"},
		{name: "first_value", args: []expr.ColumnID{3}, want: "10 10 10 10 50"},
		{name: "last_value", args: []expr.ColumnID{3}, want: "10 30 30 40 50"},
		{name: "nth_value", args: []expr.ColumnID{3, 4}, want: "NULL 30 30 30 NULL"},
		{name: "nth_value", args: []expr.ColumnID{3, 5}, want: "argument of nth_value must be greater than zero"},
		{aggregate: plan.Count, args: []expr.ColumnID{3}, want: "1 2 2 3 1"},
		{aggregate: plan.Moments, args: []expr.ColumnID{6}, result: plan.MomentsType, want: "(1,1,0) (2,2,2) (2,2,2) (3,3,8) (1,9,0)"},
		{aggregate: plan.Concat, args: []expr.ColumnID{7}, result: lists, want: "{1} {1,2} {1,2} {1,2,3} NULL"},
		{aggregate: plan.Sum, args: []expr.ColumnID{8}, result: vector.DecimalOf(38, 0), want: "sum is out of range for type decimal(38,0)"},
	} {
		if test.result.Kind == vector.Null {
			test.result = vector.BigIntType
		}
		out, err := run(plan.SortKey{}, plan.WindowCall{
			Result: plan.Column{Type: test.result}, Func: test.name, Aggregate: test.aggregate, Args: test.args,
			Frame: plan.Frame{Start: plan.FrameBound{Unbounded: true}},
		}, columns...)
		var got []string
		if err != nil {
			got = append(got, err.Error())
		}
		for row := 0; err == nil && row < out.Len; row++ {
			got = append(got, scalar.Format(test.result, out.Columns[len(columns)].Value(row)))
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %q, want %q", cmp.Or(test.name, test.aggregate.String()), got, test.want)
		}
	}
}

func TestFramesAgreeWithTheirDefinition(t *testing.T) {
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 2))
		key := plan.SortKey{Descending: r.IntN(2) == 0, NullsFirst: r.IntN(2) == 0}
		frame := plan.Frame{Unit: plan.FrameUnit(r.IntN(3))}
		frame.Start = plan.FrameBound{Unbounded: r.IntN(4) == 0, Offset: r.Int64N(7) - 4}
		frame.End = plan.FrameBound{Unbounded: r.IntN(4) == 0, Offset: r.Int64N(7) - 2}
		sign := int64(1 - 2*vector.Bit(key.Descending))
		var data [5][]int64
		for range r.IntN(30) {
			at := r.Int64N(9)
			row := [5]int64{r.Int64N(2), at, []int64{null, r.Int64N(99), -7}[r.IntN(3)], at + sign*frame.Start.Offset, at + sign*frame.End.Offset}
			if at == 0 {
				row[1], row[3], row[4] = null, null, null
			}
			for c, value := range row {
				data[c] = append(data[c], value)
			}
		}
		call := plan.WindowCall{Aggregate: []plan.AggregateFunc{plan.Sum, plan.Min, plan.Max}[r.IntN(3)], Args: []expr.ColumnID{3}, Frame: frame}
		call.Result.Type = call.Aggregate.ResultType(vector.BigIntType)
		if frame.Unit == plan.Range {
			call.Frame.Start = plan.FrameBound{Unbounded: frame.Start.Unbounded, Value: 4}
			call.Frame.End = plan.FrameBound{Unbounded: frame.End.Unbounded, Value: 5}
		}
		out, err := run(key, call, ints(data[0]...), ints(data[1]...), ints(data[2]...), ints(data[3]...), ints(data[4]...))
		if err != nil {
			t.Fatal(err)
		}
		at := coordinates(out.Columns[1], frame.Unit, key)
		for row := range out.Len {
			var seen []int64
			for other, value := range out.Columns[2].Ints {
				start, end := frame.Start.Offset, frame.End.Offset
				if frame.Unit == plan.Range && out.Columns[1].IsNull(row) {
					start, end = 0, 0
				}
				if out.Columns[0].Ints[other] == out.Columns[0].Ints[row] && value != null &&
					(frame.Start.Unbounded || at[other] >= at[row]+start) && (frame.End.Unbounded || at[other] <= at[row]+end) {
					seen = append(seen, value)
				}
			}
			if got, want := out.Columns[5].Value(row), naive(call.Aggregate, seen); vector.CompareValues(vector.BigIntType, got, want) != 0 {
				t.Fatalf("seed %d, row %d, %+v: got %v, want %v", seed, row, frame, got, want)
			}
		}
	}
}

// coordinates places each sorted row on the line along which the unit's offsets count.
func coordinates(keys *vector.Vector, unit plan.FrameUnit, key plan.SortKey) []int64 {
	at := make([]int64, keys.Len)
	for row, value := range keys.Ints {
		switch {
		case unit == plan.Rows:
			at[row] = int64(row)
		case unit == plan.Groups && row > 0:
			at[row] = at[row-1] + int64(vector.Bit(value != keys.Ints[row-1]))
		case unit == plan.Range && value == null:
			at[row] = int64(1000 - 2000*vector.Bit(key.NullsFirst))
		case unit == plan.Range:
			at[row] = value * int64(1-2*vector.Bit(key.Descending))
		}
	}
	return at
}

func naive(f plan.AggregateFunc, values []int64) (result vector.Value) {
	switch {
	case len(values) == 0:
		return vector.NullValue
	case f == plan.Min:
		return vector.Value{Int: slices.Min(values)}
	case f == plan.Max:
		return vector.Value{Int: slices.Max(values)}
	}
	for _, value := range values {
		result.Int += value
	}
	return result
}
