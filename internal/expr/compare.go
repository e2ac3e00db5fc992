package expr

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/joinbus/joinbus/internal/vector"
)

func comparisonFunctions() []function {
	return []function{
		safe("=,<>,<,<=,>,>=", "any any", nil).bound(bindComparison).tested(comparisonTester),
		safe(In, "any any~...", bools(inRow)).bound(bindComparison).tested(inTester),
		safe(NotDistinct, "any~ any~", bools(func(c *call) bool { return c.compare(0, 1) == 0 })).bound(bindComparison),
		safe(IsNull, "any~ -> bool", nil).tested(func(*Expr) tester { return testNull }),
		macro("!=", "any any", alias(NotEqual)),
		macro("is distinct from", "any any", negationOf(NotDistinct)),
		macro("is not null", "any", negationOf(IsNull)),
		macro("is true,is false,is unknown,is not true,is not false,is not unknown", "bool", bindTruthTest),
	}
}

func alias(name string) func(string, []*Expr) (*Expr, error) {
	return func(_ string, args []*Expr) (*Expr, error) { return Call(name, args...) }
}

func negationOf(name string) func(string, []*Expr) (*Expr, error) {
	return func(_ string, args []*Expr) (*Expr, error) {
		e, err := Call(name, args...)
		if err != nil {
			return nil, err
		}
		return negate(e), nil
	}
}

func bindComparison(name string, args []*Expr) (*Expr, error) {
	args, err := MakeComparable(args...)
	if err != nil {
		return nil, err
	}
	return build(name, vector.BoolType, args...), nil
}

func bindTruthTest(name string, args []*Expr) (*Expr, error) {
	wanted := Bool(strings.HasSuffix(name, "true"))
	if strings.HasSuffix(name, "unknown") {
		wanted = Null(vector.BoolType)
	}
	e := build(NotDistinct, vector.BoolType, args[0], wanted)
	if strings.HasPrefix(name, "is not") {
		e = negate(e)
	}
	return e, nil
}

func testNull(args []operand, rows, out []int32) []int32 {
	nulls, mask := args[0].Nulls, args[0].mask
	if nulls == nil {
		return out[:0]
	}
	return keep(rows, out, func(row int32) bool { return nulls[int(row)&mask] })
}

// orders has a bit for each order that passes a comparison: 1 for less, 2 for equal, 4 for greater.
var orders = map[string]int{Less: 1, Equal: 2, LessEqual: 3, Greater: 4, NotEqual: 5, GreaterEqual: 6}

func comparisonTester(e *Expr) tester {
	if bounds, ok := rangeOf(e); ok {
		return bounds.test
	}
	passing := orders[e.Func]
	if right := e.Args[1]; right.isValue() {
		literal := operand{Vector: vector.Of(right.Type, *right.Value)}
		return func(args []operand, rows, out []int32) []int32 { return compare(passing, args[0], literal, rows, out) }
	}
	return func(args []operand, rows, out []int32) []int32 { return compare(passing, args[0], args[1], rows, out) }
}

func compare(passing int, a, b operand, rows, out []int32) []int32 {
	switch class := a.Type.Class(); {
	case a.Narrow() && b.Narrow() && !a.constant() && !b.constant():
		return compareInts(passing, a.Ints, b.Ints, rows, out)
	case class == vector.FloatClass && !a.constant() && b.constant() && allFinite(b.Floats):
		return compareToFloat(passing, a.Floats, b.Floats[0], rows, out)
	case class == vector.FloatClass:
		return compareFloats(passing, a, b, rows, out)
	case class == vector.TextClass && (passing == orders[Equal] || passing == orders[NotEqual]):
		equal := passing == orders[Equal]
		return keep(rows, out, func(row int32) bool { return (a.Text(int(row)&a.mask) == b.Text(int(row)&b.mask)) == equal })
	default:
		return keep(rows, out, func(row int32) bool {
			return passing>>(vector.Compare(a.Vector, int(row)&a.mask, b.Vector, int(row)&b.mask)+1)&1 != 0
		})
	}
}

func compareInts(passing int, a, b []int64, rows, out []int32) []int32 {
	if passing == orders[Greater] || passing == orders[GreaterEqual] {
		a, b = b, a
	}
	b = b[:len(a)]
	switch passing {
	case orders[Less], orders[Greater]:
		return keep(rows, out, func(row int32) bool { return a[row] < b[row] })
	case orders[Equal]:
		return keep(rows, out, func(row int32) bool { return a[row] == b[row] })
	case orders[NotEqual]:
		return keep(rows, out, func(row int32) bool { return a[row] != b[row] })
	default:
		return keep(rows, out, func(row int32) bool { return a[row] <= b[row] })
	}
}

// compareToFloat tests for a range that ends at bound, or for its outside, which is where NaN belongs.
func compareToFloat(passing int, values []float64, bound float64, rows, out []int32) []int32 {
	inside := passing&orders[Greater] == 0
	if !inside {
		passing ^= 7
	}
	low, high := math.Inf(-1), bound
	switch passing {
	case orders[Equal]:
		low = bound
	case orders[Less]:
		high = math.Nextafter(bound, low)
	}
	wanted := vector.Bit(inside)
	return keep(rows, out, func(row int32) bool { return vector.Bit(low <= values[row])&vector.Bit(values[row] <= high) == wanted })
}

func compareFloats(passing int, a, b operand, rows, out []int32) []int32 {
	left, right := a.Floats, b.Floats
	return keep(rows, out, func(row int32) bool {
		x, y := left[int(row)&a.mask], right[int(row)&b.mask]
		order := vector.Bit(x > y) - vector.Bit(x < y) + vector.Bit(math.IsNaN(x)) - vector.Bit(math.IsNaN(y))
		return passing>>(uint(order+1)&3)&1 != 0
	})
}

// intRange is comparisons of one value with literals, as the integers that pass them.
type intRange struct {
	low, high int64
	outside   bool
	terms     []*Expr
}

func rangeOf(e *Expr) (*intRange, bool) {
	passing, isComparison := orders[e.Func]
	if !isComparison || !e.Args[1].isValue() || !isNarrow(e.Args[1]) {
		return nil, false
	}
	value := e.Args[1].Value.Int
	r := &intRange{low: value, high: value, outside: e.Func == NotEqual, terms: []*Expr{e}}
	switch {
	case r.outside || e.Func == Equal:
	case value == math.MinInt64 || value == math.MaxInt64:
		return nil, false
	case passing&orders[Less] != 0:
		r.low, r.high = math.MinInt64, value-bit(e.Func == Less)
	default:
		r.low, r.high = value+bit(e.Func == Greater), math.MaxInt64
	}
	return r, true
}

// isNarrow reports whether a literal's Int alone decides how it compares.
func isNarrow(e *Expr) bool {
	return e.Type.Class() == vector.IntClass && (e.Type.Kind != vector.Decimal || e.Value.High == 0)
}

func (r *intRange) test(args []operand, rows, out []int32) []int32 {
	v, bounds := args[0], args[0].Bounds
	if !v.Narrow() || v.constant() {
		for _, term := range r.terms {
			rows = compare(orders[term.Func], v, operand{Vector: vector.Of(v.Type, *term.Args[1].Value)}, rows, out)
		}
		return rows
	}
	none := r.low > r.high || bounds.Known && (bounds.Max < r.low || bounds.Min > r.high)
	if all := bounds.Known && r.low <= bounds.Min && bounds.Max <= r.high; all || none {
		if none == r.outside {
			return rows
		}
		return out[:0]
	}
	// One unsigned comparison tests both ends. The outside of a range is a range that wraps round.
	low, span := r.low, uint64(r.high-r.low)
	if r.outside {
		low, span = r.high+1, ^span-1
	}
	if len(rows) == v.Len {
		return selectRangeOfAll(v.Ints, low, span, out)
	}
	return selectRange(v.Ints, low, span, rows, out)
}

//go:noinline
func selectRangeOfAll(values []int64, low int64, span uint64, out []int32) []int32 {
	n := 0
	for row, value := range values {
		out[n] = int32(row)
		n += vector.Bit(uint64(value-low) <= span)
	}
	return out[:n]
}

func selectRange(values []int64, low int64, span uint64, rows, out []int32) []int32 {
	return keep(rows, out, func(row int32) bool { return uint64(values[row]-low) <= span })
}

func inRow(c *call) bool {
	unknown := false
	for k := 1; k < len(c.args); k++ {
		if c.isNull(k) {
			unknown = true
		} else if c.compare(0, k) == 0 {
			return true
		}
	}
	if unknown {
		c.setNull()
	}
	return false
}

// Integers within a span of maxBitmapSpan become a bitmap.
const maxBitmapSpan = 1 << 20

func inTester(e *Expr) tester {
	candidates := e.Args[1:]
	if !every(candidates, (*Expr).isValue) {
		return nil
	}
	t := candidates[0].Type
	list := make([]vector.Value, len(candidates))
	for i, candidate := range candidates {
		list[i] = *candidate.Value
	}
	slices.SortFunc(list, func(a, b vector.Value) int { return vector.CompareValues(t, a, b) })
	sorted := vector.Of(t, list...)
	if t.Class() == vector.TextClass {
		return textSetTester(sorted.Texts)
	}
	places := vector.Sequence(sorted.Len)
	search := func(args []operand, rows, out []int32) []int32 {
		v := args[0]
		return keep(rows, out, func(row int32) bool {
			_, found := slices.BinarySearchFunc(places, int(row)&v.mask, func(place int32, at int) int {
				return vector.Compare(sorted, int(place), v.Vector, at)
			})
			return found
		})
	}
	if !sorted.Narrow() {
		return search
	}
	inSet := intSetSelector(sorted.Ints)
	return func(args []operand, rows, out []int32) []int32 {
		if !args[0].Narrow() || args[0].constant() {
			return search(args, rows, out)
		}
		return inSet(args[0].Ints, rows, out)
	}
}

func setOf[T cmp.Ordered](members []T) map[T]bool {
	set := make(map[T]bool, len(members))
	for _, member := range members {
		set[member] = true
	}
	return set
}

func textSetTester(members []string) tester {
	set := setOf(members)
	// A mark for each member's length and end bytes turns most other strings away without comparing them.
	var marked [1024]bool
	mark := func(text string) int {
		if text == "" {
			return 0
		}
		return (len(text)*331 + int(text[0])*37 + int(text[len(text)-1])) % len(marked)
	}
	for _, member := range members {
		marked[mark(member)] = true
	}
	return func(args []operand, rows, out []int32) []int32 {
		v := args[0]
		rows = keep(rows, out, func(row int32) bool { return marked[mark(v.Text(int(row)&v.mask))] })
		return keep(rows, out, func(row int32) bool { return set[v.Text(int(row)&v.mask)] })
	}
}

func intSetSelector(sorted []int64) func(values []int64, rows, out []int32) []int32 {
	low, span := sorted[0], uint64(sorted[len(sorted)-1]-sorted[0])
	if span >= maxBitmapSpan {
		set := setOf(sorted)
		return func(values []int64, rows, out []int32) []int32 {
			return keep(rows, out, func(row int32) bool { return set[values[row]] })
		}
	}
	// The bit after the last member stands for every value outside the span.
	words := make([]uint64, (span+1)/64+1)
	for _, member := range sorted {
		words[(member-low)/64] |= 1 << ((member - low) % 64)
	}
	return func(values []int64, rows, out []int32) []int32 {
		return keep(rows, out, func(row int32) bool {
			place := uint64(values[row] - low)
			place -= (place - span - 1) & -uint64(vector.Bit(place > span))
			return words[place/64]>>(place%64)&1 != 0
		})
	}
}
