package aggregate

import (
	"math"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/simd"
	"github.com/joinbus/joinbus/internal/vector"
)

// maxHigh is the upper half of 10³⁸.
const maxHigh = 5421010862427522170

// sum keeps its totals in the result vector itself. Nulls appears with the first
// NULL argument, and High with the first total that outgrows 64 bits.
type sum struct {
	total vector.Vector
	// worst bounds the size of any total, so that most batches need no overflow test.
	worst float64
}

func (s *sum) add(arg *vector.Vector, groups rowGroups) error {
	s.grow(arg, groups)
	total, ids := &s.total, groups.ids
	switch {
	case arg.Type.Kind == vector.Float:
		for row, id := range ids {
			if !arg.IsNull(row) {
				total.Floats[id] += arg.Floats[row]
			}
		}
	case !s.fits(arg):
		return s.addCarrying(arg, ids)
	case arg.Nulls != nil:
		for row, id := range ids {
			total.Ints[id] += arg.Ints[row] & int64(vector.Bit(arg.Nulls[row])-1)
		}
	default:
		addByGroup(total.Ints, arg.Ints, ids)
	}
	return nil
}

func addByGroup(totals, values []int64, ids []int32) {
	done := simd.SumByGroup(totals, values, ids)
	values = values[done:len(ids)]
	for row, id := range ids[done:] {
		totals[id] += values[row]
	}
}

func (s *sum) grow(arg *vector.Vector, groups rowGroups) {
	total := &s.total
	if arg.Nulls != nil || total.Nulls != nil {
		total.NullMask()
		for range groups.fresh {
			total.Nulls = append(total.Nulls, true)
		}
		for row, id := range groups.ids {
			total.Nulls[id] = total.Nulls[id] && arg.IsNull(row)
		}
	}
	total.Len = groups.count
	if arg.Type.Kind == vector.Float {
		total.Floats = grown(total.Floats, groups.count)
	} else {
		total.Ints = grown(total.Ints, groups.count)
	}
	if total.High != nil {
		total.High = grown(total.High, groups.count)
	}
}

func (s *sum) fits(arg *vector.Vector) bool {
	bounds := arg.Bounds
	if !bounds.Known {
		bounds = vector.MinMax(arg.Ints)
	}
	s.worst += float64(arg.Len) * max(-float64(bounds.Min), float64(bounds.Max))
	if arg.High != nil {
		s.worst = math.Inf(1)
	}
	return s.worst < 1<<62
}

func (s *sum) addCarrying(arg *vector.Vector, ids []int32) error {
	total := &s.total
	for row, id := range ids {
		if arg.IsNull(row) {
			continue
		}
		before, value := total.Ints[id], arg.Ints[row]
		after, carry := before+value, int64(0)
		total.Ints[id] = after
		if (before^after)&(value^after) < 0 {
			carry = value>>63 | 1
		} else if arg.High == nil {
			continue
		}
		if total.High == nil {
			total.High = make([]int64, total.Len)
		}
		high, ok := addHigh(arg.Type.Kind, total.High[id], arg.HighAt(row), carry)
		if !ok {
			return fault.New(fault.Data, "sum is out of range for type %s", total.Type)
		}
		total.High[id] = high
	}
	return nil
}

func addHigh(kind vector.Kind, a, b, carry int64) (high int64, ok bool) {
	if kind == vector.Interval {
		months, days := a>>32+b>>32, int64(int32(a))+int64(int32(b))
		return months<<32 | int64(uint32(days)), carry == 0 && months == int64(int32(months)) && days == int64(int32(days))
	}
	high = a + b + carry
	wrapped := (a^high)&(b^high) < 0 && max(a, -a) > 1
	return high, !wrapped && -maxHigh <= high && high <= maxHigh
}

func (s *sum) result() *vector.Vector { return &s.total }

func (s *sum) reset() {
	s.total.Reset(0)
	s.worst = 0
}

func (s *sum) bytes() int64 { return s.total.Bytes() }
