package plan

import (
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/vector"
)

// Aggregate groups its input. Node.Columns is Groups, which keep their IDs, and
// then one column a call. With no groups it yields exactly one row.
type Aggregate struct {
	Groups []expr.ColumnID
	Calls  []AggregateCall
}

// AggregateCall applies a function to a column, or to whole rows for CountRows.
type AggregateCall struct {
	Func AggregateFunc
	Arg  expr.ColumnID
}

// AggregateFunc is one of the few aggregates from which the binder composes
// SQL's. All skip NULLs and, except for the counts, give NULL for no rows.
type AggregateFunc uint8

// The aggregates.
const (
	CountRows AggregateFunc = iota
	Count
	Sum // of integers or decimals, decimal(38, scale); of doubles, a double; of intervals, an interval
	Min
	Max
	AnyValue
	Concat  // of lists, their elements in one list, in no set order
	Moments // merges values of MomentsType; one number x is {1, x, 0}
	// SumCounts adds bigint counts and gives 0 for no rows: the second stage of a count.
	SumCounts
)

func (f AggregateFunc) String() string {
	return [...]string{"count(*)", "count", "sum", "min", "max", "any_value", "concat", "moments", "sum_counts"}[f]
}

// MomentsType is a count, a mean, and the sum of squared deviations from it.
var MomentsType = vector.StructOf(
	vector.Field{Name: "n", Type: vector.DoubleType},
	vector.Field{Name: "mean", Type: vector.DoubleType},
	vector.Field{Name: "m2", Type: vector.DoubleType},
)

// ResultType returns the type that f gives for an argument of type arg.
func (f AggregateFunc) ResultType(arg vector.Type) vector.Type {
	switch {
	case f == CountRows || f == Count || f == SumCounts:
		return vector.BigIntType
	case f == Sum && arg.Kind == vector.Float:
		return vector.DoubleType
	case f == Sum && arg.Kind != vector.Interval:
		return vector.DecimalOf(vector.MaxPrecision, arg.Scale)
	default:
		return arg
	}
}

// Merge returns the aggregate that combines partial results of f.
func (f AggregateFunc) Merge() AggregateFunc {
	if f == CountRows || f == Count {
		return SumCounts
	}
	return f
}
