package store

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/scalar"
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

// rounds reports whether v has, at any depth, an integer that is too long for a double in the wider type.
func rounds(v *vector.Vector, wider vector.Type) bool {
	if v.Type.Kind == vector.Int && wider.Kind == vector.Float {
		for row, n := range v.Ints[:v.Len] {
			if (n < -scalar.MaxExactInt || n > scalar.MaxExactInt) && !v.IsNull(row) {
				return true
			}
		}
	}
	for i, member := range v.Type.Fields {
		at := slices.IndexFunc(wider.Fields, func(f vector.Field) bool { return f.Name == member.Name })
		if at >= 0 && rounds(v.Children[i], wider.Fields[at].Type) {
			return true
		}
	}
	return false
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
