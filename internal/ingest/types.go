package ingest

import (
	"slices"

	"github.com/joinbus/joinbus/internal/vector"
)

func isNumber(t vector.Type) bool {
	return t.Kind == vector.Int || t.Kind == vector.Decimal || t.Kind == vector.Float
}

// common returns a type for the values of both; text, if no other will do.
func common(a, b vector.Type) vector.Type {
	switch wider, ok := vector.Wider(a, b); {
	case ok:
		return wider
	case a.Kind == b.Kind && len(a.Fields) > 0:
		return vector.CombineMembers(a, b, common)
	case isNumber(a) && isNumber(b) && (a.Kind == vector.Float || b.Kind == vector.Float):
		return vector.DoubleType
	case isNumber(a) && isNumber(b):
		return wider // of 38 digits, so a value that needs more is an error
	case a.Class() == vector.TextClass && b.Class() == vector.TextClass:
		return vector.BytesType
	default:
		return vector.TextType
	}
}

func indexFields(fields []vector.Field) nameIndex {
	positions := make(nameIndex, len(fields))
	for i, field := range fields {
		positions[field.Name] = i
	}
	return positions
}

// widened returns the type that a table's column needs to take in s as well. Values
// that no wider type holds are errors, which name their row.
func widened(table vector.Type, s *shape) vector.Type {
	needed := s.typeOf(true)
	switch e, spelled := &s.evidence, s.stated.Kind == vector.Null; {
	case spelled && table.Kind == vector.Float:
		return table
	case spelled && table.Kind == vector.Decimal && needed.Kind == vector.Int:
		return widenedTo(table, vector.DecimalOf(uint8(max(e.integers.whole, e.point.whole, e.comma.whole)), 0))
	case table.Kind == vector.List && s.element != nil:
		return vector.ListOf(widened(table.Element(), s.element))
	case table.Kind == vector.Struct && s.isStruct && !s.mixed():
		t := vector.CombineMembers(table, s.typeOf(false), func(kept, _ vector.Type) vector.Type { return kept })
		for i, field := range table.Fields {
			t.Fields[i].Type = widened(field.Type, s.find(field.Name))
		}
		return t
	default:
		return widenedTo(table, needed)
	}
}

func widenedTo(table, needed vector.Type) vector.Type {
	if table.Kind == needed.Kind && len(table.Fields) > 0 {
		return vector.CombineMembers(table, needed, widenedTo)
	}
	if wider, ok := vector.Wider(table, needed); ok {
		return wider
	}
	return table
}

// storable makes text of whatever never had a value.
func storable(t vector.Type) vector.Type {
	if t.Kind == vector.Null {
		return vector.TextType
	}
	t.Fields = slices.Clone(t.Fields)
	for i, field := range t.Fields {
		t.Fields[i].Type = storable(field.Type)
	}
	return t
}

// leaves counts the vectors that one value of t takes a place in.
func leaves(t vector.Type) int {
	n := 1
	for i := 0; t.Kind == vector.Struct && i < len(t.Fields); i++ {
		n += leaves(t.Fields[i].Type)
	}
	return n
}
