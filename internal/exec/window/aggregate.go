package window

import (
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

func (t *table) aggregate(call plan.WindowCall, frames []span) (*vector.Vector, error) {
	result := t.blank(call.Result.Type)
	if call.Aggregate == plan.CountRows {
		for row, frame := range frames {
			result.Ints[row] = int64(frame.size())
		}
		return result, nil
	}
	values := t.column(call.Args[0])
	counts := countValues(frames, values)
	var err error
	switch call.Aggregate {
	case plan.Count:
		result.Ints = counts
		return result, nil
	case plan.Min, plan.Max, plan.AnyValue:
		return extremes(frames, values, call.Aggregate == plan.Max), nil
	case plan.Concat:
		err = concat(frames, values, result)
	case plan.Moments:
		mergeMoments(frames, values, result)
	default:
		err = sum(frames, values, result)
	}
	for row, count := range counts {
		if count == 0 {
			result.NullMask()[row] = true
		}
	}
	return result, err
}

func countValues(frames []span, values *vector.Vector) []int64 {
	before, counts := make([]int64, len(frames)+1), make([]int64, len(frames))
	for row := range frames {
		before[row+1] = before[row] + int64(vector.Bit(!values.IsNull(row)))
	}
	for row, frame := range frames {
		counts[row] = before[frame.to] - before[frame.from]
	}
	return counts
}

// fold is slide over the rows of values that are not NULL.
func fold[T any](frames []span, values *vector.Vector, empty T, leaf func(row int) T, merge func(a, b T) T, emit func(row int, value T)) {
	slide(frames, empty, func(row int) T {
		if values.IsNull(row) {
			return empty
		}
		return leaf(row)
	}, merge, emit)
}

func extremes(frames []span, values *vector.Vector, greatest bool) *vector.Vector {
	rows := make([]int32, len(frames))
	better := func(a, b int) int {
		if a == noRow || (b != noRow && vector.Compare(values, b, values, a) > 0 == greatest) {
			return b
		}
		return a
	}
	fold(frames, values, noRow, func(row int) int { return row }, better, func(row, best int) { rows[row] = int32(best) })
	return gatheredOrNull(values, rows)
}

func sum(frames []span, values, result *vector.Vector) error {
	if values.Type.Kind == vector.Float {
		fold(frames, values, 0, func(row int) float64 { return values.Floats[row] },
			func(a, b float64) float64 { return a + b }, func(row int, total float64) { result.Floats[row] = total })
		return nil
	}
	result.High = make([]int64, result.Len)
	fits := true
	check := func(ok bool) { fits = fits && ok }
	if values.Type.Kind == vector.Interval {
		fold(frames, values, scalar.Interval{},
			func(row int) scalar.Interval { return scalar.UnpackInterval(values.HighAt(row), values.Ints[row]) },
			func(a, b scalar.Interval) scalar.Interval { total, ok := a.Add(b); check(ok); return total },
			func(row int, total scalar.Interval) {
				high, low, ok := total.Pack()
				result.High[row], result.Ints[row] = high, low
				check(ok)
			})
	} else {
		fold(frames, values, scalar.Int128{},
			func(row int) scalar.Int128 { return scalar.Join(values.HighAt(row), values.Ints[row]) },
			func(a, b scalar.Int128) scalar.Int128 { total, ok := a.Add(b); check(ok); return total },
			func(row int, total scalar.Int128) {
				result.High[row], result.Ints[row] = total.Split()
				check(total.Fits(vector.MaxPrecision))
			})
	}
	if !fits {
		return fault.New(fault.Data, "sum is out of range for type %s", result.Type)
	}
	if bounds := vector.MinMax(append(result.High, 0)); bounds.Min == bounds.Max {
		result.High = nil
	}
	return nil
}

type moments struct{ n, mean, squares float64 }

func (a moments) merge(b moments) moments {
	if a.n == 0 {
		return b
	}
	if b.n == 0 {
		return a
	}
	n, gap := a.n+b.n, b.mean-a.mean
	return moments{n, a.mean + gap*b.n/n, a.squares + b.squares + gap*gap*a.n*b.n/n}
}

func mergeMoments(frames []span, values, result *vector.Vector) {
	in, out := values.Children, result.Children
	fold(frames, values, moments{},
		func(row int) moments { return moments{in[0].Floats[row], in[1].Floats[row], in[2].Floats[row]} },
		moments.merge,
		func(row int, m moments) {
			out[0].Floats[row], out[1].Floats[row], out[2].Floats[row] = m.n, m.mean, m.squares
		})
}

// maxElements bounds the lists of one call, whose size can be the square of the input's.
const maxElements = 1 << 25

func concat(frames []span, lists, result *vector.Vector) error {
	var elements []int32
	before := make([]int, len(frames)+1)
	for row := range frames {
		for element := lists.Offsets[row]; element < lists.Offsets[row+1] && !lists.IsNull(row); element++ {
			elements = append(elements, element)
		}
		before[row+1] = len(elements)
	}
	total := 0
	for row, frame := range frames {
		if total += before[frame.to] - before[frame.from]; total > maxElements {
			return fault.New(fault.TooLarge, "a window function would collect more than %d values; narrow its frame or use GROUP BY", maxElements)
		}
		result.Offsets[row+1] = int32(total)
	}
	for _, frame := range frames {
		result.Children[0].AppendRows(lists.Children[0], elements[before[frame.from]:before[frame.to]])
	}
	return nil
}
