package vector

import "slices"

// WholeDigits returns the most digits that an integer or a decimal has before the point.
func (t Type) WholeDigits() uint8 {
	if t.Kind == Int {
		return map[uint8]uint8{16: 5, 32: 10, 64: 19}[t.Bits]
	}
	return t.Precision - t.Scale
}

// Wider returns the type that holds the values of both a and b, if one does.
// Text is not wider than a number, nor is a double wider than a decimal.
func Wider(a, b Type) (Type, bool) {
	pair := func(x, y Kind) bool { return a.Kind == x && b.Kind == y || a.Kind == y && b.Kind == x }
	switch {
	case a.Equal(b) || b.Kind == Null:
		return a, true
	case a.Kind == Null:
		return b, true
	case a.Kind == b.Kind && len(a.Fields) > 0:
		all := true
		combined := CombineMembers(a, b, func(a, b Type) Type {
			wider, ok := Wider(a, b)
			all = all && ok
			return wider
		})
		return combined, all
	case pair(Int, Int):
		return Type{Kind: Int, Bits: max(a.Bits, b.Bits)}, true
	case pair(Float, Float), pair(Float, Int):
		return DoubleType, true
	case pair(Date, Timestamp):
		return TimestampType, true
	case pair(Date, TimestampTZ):
		return TimestampTZType, true
	case pair(Decimal, Decimal), pair(Decimal, Int):
		scale := max(a.Scale, b.Scale)
		precision := max(a.WholeDigits(), b.WholeDigits()) + scale
		return DecimalOf(min(precision, MaxPrecision), scale), precision <= MaxPrecision
	default:
		return a, false
	}
}

// CombineMembers pairs the members of two lists or two structs by name, and keeps those that only one has.
func CombineMembers(a, b Type, combine func(a, b Type) Type) Type {
	a.Fields = slices.Clone(a.Fields)
	for _, member := range b.Fields {
		if at := slices.IndexFunc(a.Fields, func(f Field) bool { return f.Name == member.Name }); at >= 0 {
			a.Fields[at].Type = combine(a.Fields[at].Type, member.Type)
		} else {
			a.Fields = append(a.Fields, member)
		}
	}
	return a
}
