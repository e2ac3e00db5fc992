package store

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/vector"
)

// Convert returns v's values as another type. It matches the members of structs
// by name, and gives NULL for those that v lacks. The result may share v's memory.
func Convert(v *vector.Vector, to vector.Type) (*vector.Vector, error) {
	from := v.Type
	switch {
	case from.Equal(to):
		return v, nil
	case from.Kind == vector.Null:
		return vector.Repeat(to, vector.NullValue, v.Len), nil
	case from.Kind != to.Kind || len(to.Fields) == 0:
		return cast(v, to)
	}
	out := &vector.Vector{Type: to, Len: v.Len, Nulls: v.Nulls, Offsets: v.Offsets}
	for _, member := range to.Fields {
		child := vector.Repeat(vector.NullType, vector.NullValue, v.Len)
		if at := slices.IndexFunc(from.Fields, func(f vector.Field) bool { return f.Name == member.Name }); at >= 0 {
			child = v.Children[at]
		}
		child, err := Convert(child, member.Type)
		if err != nil {
			return nil, err
		}
		out.Children = append(out.Children, child)
	}
	return out, nil
}

func cast(v *vector.Vector, to vector.Type) (*vector.Vector, error) {
	const input = 1
	e, err := expr.Cast(expr.Ref(input, v.Type), to)
	if err != nil {
		return nil, err
	}
	program, err := expr.Compile([]*expr.Expr{e}, []expr.ColumnID{input})
	if err != nil {
		return nil, err
	}
	out := vector.New(to)
	for from := 0; from < v.Len; from += vector.BatchRows {
		part := v.Slice(from, min(from+vector.BatchRows, v.Len))
		results, err := program.Eval(&vector.Batch{Len: part.Len, Columns: []*vector.Vector{part}})
		if err != nil {
			return nil, err
		}
		out.Append(results[0])
	}
	return out, nil
}

// Wider returns the type that holds the values of both a and b, if one does.
// Text is not wider than a number, nor is a double wider than a decimal.
func Wider(a, b vector.Type) (vector.Type, bool) {
	pair := func(x, y vector.Kind) bool { return a.Kind == x && b.Kind == y || a.Kind == y && b.Kind == x }
	switch {
	case a.Equal(b) || b.Kind == vector.Null:
		return a, true
	case a.Kind == vector.Null:
		return b, true
	case a.Kind == b.Kind && len(a.Fields) > 0:
		return widerMembers(a, b)
	case pair(vector.Int, vector.Int):
		return vector.Type{Kind: vector.Int, Bits: max(a.Bits, b.Bits)}, true
	case pair(vector.Float, vector.Float), pair(vector.Float, vector.Int):
		return vector.DoubleType, true
	case pair(vector.Date, vector.Timestamp):
		return vector.TimestampType, true
	case pair(vector.Date, vector.TimestampTZ):
		return vector.TimestampTZType, true
	case pair(vector.Decimal, vector.Decimal), pair(vector.Decimal, vector.Int):
		scale := max(a.Scale, b.Scale)
		precision := max(wholeDigits(a), wholeDigits(b)) + scale
		return vector.DecimalOf(precision, scale), precision <= vector.MaxPrecision
	default:
		return a, false
	}
}

func wholeDigits(t vector.Type) uint8 {
	if t.Kind == vector.Int {
		return map[uint8]uint8{16: 5, 32: 10, 64: 19}[t.Bits]
	}
	return t.Precision - t.Scale
}

func widerMembers(a, b vector.Type) (vector.Type, bool) {
	a.Fields = slices.Clone(a.Fields)
	for _, member := range b.Fields {
		at := slices.IndexFunc(a.Fields, func(f vector.Field) bool { return f.Name == member.Name })
		if at < 0 {
			a.Fields = append(a.Fields, member)
			continue
		}
		var ok bool
		if a.Fields[at].Type, ok = Wider(a.Fields[at].Type, member.Type); !ok {
			return a, false
		}
	}
	return a, true
}
