package vector

import (
	"cmp"
	"math"
	"strings"

	"github.com/joinbus/joinbus/internal/simd"
)

// CompareFloats orders doubles as PostgreSQL does: the zeros are equal, and NaN
// equals itself and follows every number.
func CompareFloats(a, b float64) int {
	if math.IsNaN(a) || math.IsNaN(b) {
		return -cmp.Compare(a, b)
	}
	return cmp.Compare(a, b)
}

// Compare orders row i of a against row j of b, whose types are Comparable.
// NULL equals NULL and follows every value.
func Compare(a *Vector, i int, b *Vector, j int) int {
	if aNull, bNull := a.IsNull(i), b.IsNull(j); aNull || bNull {
		return Bit(aNull) - Bit(bNull)
	}
	switch a.Type.Class() {
	case IntClass:
		return compareInts(a.Type.Kind, a.HighAt(i), a.Ints[i], b.HighAt(j), b.Ints[j])
	case FloatClass:
		return CompareFloats(a.Floats[i], b.Floats[j])
	case TextClass:
		return strings.Compare(a.Text(i), b.Text(j))
	case ListClass:
		aLen, bLen := a.Offsets[i+1]-a.Offsets[i], b.Offsets[j+1]-b.Offsets[j]
		for k := range min(aLen, bLen) {
			if order := Compare(a.Children[0], int(a.Offsets[i]+k), b.Children[0], int(b.Offsets[j]+k)); order != 0 {
				return order
			}
		}
		return cmp.Compare(aLen, bLen)
	default:
		for k, child := range a.Children {
			if order := Compare(child, i, b.Children[k], j); order != 0 {
				return order
			}
		}
		return 0
	}
}

// CompareValues is Compare for two values of type t.
func CompareValues(t Type, a, b Value) int {
	switch class := t.Class(); {
	case a.Null || b.Null:
		return Bit(a.Null) - Bit(b.Null)
	case class == IntClass:
		return compareInts(t.Kind, a.High, a.Int, b.High, b.Int)
	case class == FloatClass:
		return CompareFloats(a.Float, b.Float)
	case class == TextClass:
		return strings.Compare(a.Text, b.Text)
	default:
		both := Of(t, a, b)
		return Compare(both, 0, both, 1)
	}
}

func compareInts(kind Kind, aHigh, a, bHigh, b int64) int {
	if aHigh != bHigh && kind == Decimal {
		return cmp.Compare(aHigh, bHigh)
	}
	return cmp.Compare(a, b)
}

// Narrow reports whether Ints alone decides the order and equality of v's values.
func (v *Vector) Narrow() bool {
	return v.Type.Class() == IntClass && (v.High == nil || v.Type.Kind != Decimal)
}

// Bit returns 1 for true. It compiles to no branch, which selection loops rely on.
func Bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// MinMax returns the least and greatest of values, which must not be empty.
func MinMax(values []int64) Bounds {
	done, low, high := simd.MinMax(values)
	if done == 0 {
		low, high = values[0], values[0]
	}
	for _, value := range values[done:] {
		low, high = min(low, value), max(high, value)
	}
	return Bounds{Known: true, Min: low, Max: high}
}

// Union returns the bounds of two sets together, taking unknown bounds for an empty set.
func (b Bounds) Union(other Bounds) Bounds {
	switch {
	case !b.Known:
		return other
	case !other.Known:
		return b
	default:
		return Bounds{Known: true, Min: min(b.Min, other.Min), Max: max(b.Max, other.Max)}
	}
}
