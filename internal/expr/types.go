package expr

import (
	"math"
	"slices"
	"strings"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// Within each family a type converts implicitly to those after it.
var (
	numberKinds = []vector.Kind{vector.Int, vector.Decimal, vector.Float}
	momentKinds = []vector.Kind{vector.Date, vector.Timestamp, vector.TimestampTZ}
)

// widening returns the number of implicit steps between two kinds, or at most 0 if there is no way.
func widening(from, to vector.Kind) int {
	for _, family := range [...][]vector.Kind{numberKinds, momentKinds} {
		if i := slices.Index(family, from); i >= 0 {
			return slices.Index(family, to) - i
		}
	}
	return 0
}

func isNumber(t vector.Type) bool { return slices.Contains(numberKinds, t.Kind) }

func isExact(t vector.Type) bool { return t.Kind == vector.Int || t.Kind == vector.Decimal }

func isNested(t vector.Type) bool { return t.Kind == vector.List || t.Kind == vector.Struct }

// decimalType has room for whole digits before the point, as far as 38 in all allow.
func decimalType(whole, scale int) vector.Type {
	return vector.DecimalOf(uint8(min(max(whole+scale, 1), vector.MaxPrecision)), uint8(scale))
}

// wholeDigits returns the most digits that an integer or a decimal has before the point.
func wholeDigits(t vector.Type) int {
	if t.Kind == vector.Int {
		return scalar.Widen(1<<(t.Bits-1) - 1).Digits()
	}
	return int(t.Precision) - int(t.Scale)
}

// asDecimal returns the narrowest decimal type that holds an integer or a decimal.
func (e *Expr) asDecimal() vector.Type {
	if e.Type.Kind == vector.Int && e.isValue() {
		return decimalType(scalar.Widen(e.Value.Int).Digits(), 0)
	}
	return decimalType(wholeDigits(e.Type), int(e.Type.Scale))
}

// CommonType returns the type to which values of all the types convert implicitly.
func CommonType(types ...vector.Type) (vector.Type, error) {
	common := vector.NullType
	for _, t := range types {
		next, ok := commonType(common, t)
		if !ok {
			return common, fault.New(fault.Invalid, "types %s and %s cannot be matched; add a cast", common, t)
		}
		common = next
	}
	return common, nil
}

func commonType(a, b vector.Type) (vector.Type, bool) {
	if b.Kind == vector.Null || widening(b.Kind, a.Kind) > 0 {
		a, b = b, a
	}
	switch {
	case b.Kind == vector.Decimal && isExact(a):
		return decimalType(max(wholeDigits(a), wholeDigits(b)), int(max(a.Scale, b.Scale))), true
	case a.Kind == vector.Null || widening(a.Kind, b.Kind) > 0:
		return b, true
	case a.Kind != b.Kind || len(a.Fields) != len(b.Fields):
		return a, false
	}
	a.Bits, a.Fields = max(a.Bits, b.Bits), slices.Clone(a.Fields)
	for i, field := range a.Fields {
		var ok bool
		if a.Fields[i].Type, ok = commonType(field.Type, b.Fields[i].Type); !ok {
			return a, false
		}
	}
	return a, true
}

// Unify casts expressions to their common type, as the arms of a CASE or the rows of VALUES need.
func Unify(exprs ...*Expr) ([]*Expr, error) {
	exprs, common, err := meet(exprs)
	if err != nil {
		return nil, err
	}
	return mapExprs(exprs, func(e *Expr) (*Expr, error) { return Cast(e, common) })
}

// meet reads the quoted literals among exprs by the type of the others, and finds the type common to all.
func meet(exprs []*Expr) ([]*Expr, vector.Type, error) {
	typed := slices.DeleteFunc(slices.Clone(exprs), func(e *Expr) bool { return e.untyped })
	common, err := CommonType(typesOf(typed)...)
	if err == nil {
		exprs, err = mapExprs(exprs, func(e *Expr) (*Expr, error) { return e.ReadAs(common) })
	}
	if err == nil {
		common, err = CommonType(typesOf(exprs)...)
	}
	return exprs, common, err
}

func typesOf(exprs []*Expr) []vector.Type {
	types := make([]vector.Type, len(exprs))
	for i, e := range exprs {
		types[i] = e.Type
	}
	return types
}

func mapExprs(exprs []*Expr, change func(*Expr) (*Expr, error)) (changed []*Expr, err error) {
	changed = make([]*Expr, len(exprs))
	for i, e := range exprs {
		if changed[i], err = change(e); err != nil {
			return nil, err
		}
	}
	return changed, nil
}

// ReadAs gives a quoted literal a type like t. A number keeps all its digits.
func (e *Expr) ReadAs(t vector.Type) (*Expr, error) {
	switch {
	case !e.untyped:
		return e, nil
	case t.Kind == vector.Null:
		return Text(e.Value.Text), nil
	case t.Kind == vector.Decimal:
		return Number(strings.TrimSpace(e.Value.Text))
	case t.Kind == vector.Int:
		if narrow, err := parseLiteral(e.Value.Text, t); err == nil {
			return narrow, nil
		}
		t = vector.BigIntType
	case t.Kind == vector.List && t.Element().Kind == vector.Decimal:
		items, err := parseLiteral(e.Value.Text, vector.ListOf(vector.TextType))
		if err != nil {
			return nil, err
		}
		for _, item := range items.Value.Items {
			whole, scale, _ := scalar.DecimalShape(item.Text)
			element, _ := commonType(t.Element(), decimalType(whole, min(scale, vector.MaxPrecision)))
			t = vector.ListOf(element)
		}
	}
	return parseLiteral(e.Value.Text, t)
}

// MakeComparable casts expressions as little as gives them Comparable types.
// It converts literals rather than the others where that loses nothing.
func MakeComparable(exprs ...*Expr) ([]*Expr, error) {
	exprs, common, err := meet(exprs)
	if err != nil {
		return nil, err
	}
	if first := slices.IndexFunc(exprs, func(e *Expr) bool { return e.Value == nil }); first >= 0 {
		if converted := convertExactly(exprs, exprs[first].Type); converted != nil {
			return converted, nil
		}
	}
	if common.Kind == vector.Float {
		common = vector.DoubleType
	}
	return mapExprs(exprs, func(e *Expr) (*Expr, error) {
		if e.Type.Comparable(common) {
			return e, nil
		}
		return Cast(e, common)
	})
}

// convertExactly returns exprs made Comparable with t by converting only literals, or nil.
func convertExactly(exprs []*Expr, t vector.Type) []*Expr {
	converted := slices.Clone(exprs)
	for i, e := range exprs {
		if e.Type.Comparable(t) {
			continue
		}
		if e.Value == nil || isNested(t) || e.Type.Kind == vector.Float && !distinctAsDoubles(t, e.Value.Float) {
			return nil
		}
		if e.Type.Kind == vector.Float {
			e = build(CastTo, vector.DoubleType, e)
		}
		there, err := Cast(e, t)
		if err != nil || there.Value == nil || t.Kind == vector.Float && t.Bits == 32 && e.isValue() {
			return nil
		}
		if back, err := Cast(there, e.Type); !e.isNull() && (err != nil || !back.Same(e)) {
			return nil
		}
		converted[i] = there
	}
	return converted
}

// distinctAsDoubles reports whether the values of t near a number stay apart when cast to double.
func distinctAsDoubles(t vector.Type, near float64) bool {
	return math.Abs(near)*math.Pow10(int(t.Scale)) < 1e15
}
