package ingest

import (
	"slices"

	"github.com/joinbus/joinbus/internal/vector"
)

func isNumber(t vector.Type) bool {
	return t.Kind == vector.Int || t.Kind == vector.Decimal || t.Kind == vector.Float
}

// wholeDigits returns how many digits an exact number may have before the point.
func wholeDigits(t vector.Type) uint8 {
	if t.Kind == vector.Int {
		return map[uint8]uint8{16: 5, 32: 10, 64: 19}[t.Bits]
	}
	return t.Precision - t.Scale
}

// common returns a type that holds the values of both; text, if no other does.
func common(a, b vector.Type) vector.Type {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == vector.Null, a.Equal(b):
		return b
	case a.Kind == b.Kind && a.Bits != b.Bits:
		return vector.Type{Kind: a.Kind, Bits: max(a.Bits, b.Bits)}
	case isNumber(a) && isNumber(b) && (a.Kind == vector.Float || b.Kind == vector.Float):
		return vector.DoubleType
	case isNumber(a) && isNumber(b):
		scale := max(a.Scale, b.Scale)
		return vector.DecimalOf(min(max(wholeDigits(a), wholeDigits(b))+scale, vector.MaxPrecision), scale)
	case a.Kind == vector.Date && (b.Kind == vector.Timestamp || b.Kind == vector.TimestampTZ):
		return b
	case a.Kind == vector.Text && b.Kind == vector.Bytes:
		return b
	case a.Kind == b.Kind:
		return combineMembers(a, b, common)
	default:
		return vector.TextType
	}
}

// combineMembers pairs the members of two lists or structs by name, and keeps those that only one has.
func combineMembers(a, b vector.Type, combine func(a, b vector.Type) vector.Type) vector.Type {
	a.Fields = slices.Clone(a.Fields)
	positions := indexFields(a.Fields)
	for _, field := range b.Fields {
		if i, ok := positions[field.Name]; ok {
			a.Fields[i].Type = combine(a.Fields[i].Type, field.Type)
		} else {
			a.Fields = append(a.Fields, field)
		}
	}
	return a
}

func indexFields(fields []vector.Field) nameIndex {
	positions := make(nameIndex, len(fields))
	for i, field := range fields {
		positions[field.Name] = i
	}
	return positions
}

// widened returns the type that a table's column needs to take in s as well. A
// column changes its width but not its kind: other values are errors that name their row.
func widened(table vector.Type, s *shape) vector.Type {
	needed := s.typeOf(true)
	if table.Kind == vector.Decimal && needed.Kind == vector.Int && s.stated.Kind == vector.Null {
		e := &s.evidence
		needed = vector.DecimalOf(uint8(max(e.integers.whole, e.point.whole, e.comma.whole)), 0)
	}
	switch {
	case table.Kind == vector.List && s.element != nil:
		return vector.ListOf(widened(table.Element(), s.element))
	case table.Kind == vector.Struct && s.isStruct && !s.mixed():
		t := combineMembers(table, s.typeOf(false), func(kept, _ vector.Type) vector.Type { return kept })
		for i, field := range table.Fields {
			t.Fields[i].Type = widened(field.Type, s.find(field.Name))
		}
		return t
	default:
		return widenedTo(table, needed)
	}
}

func widenedTo(table, needed vector.Type) vector.Type {
	switch {
	case table.Kind == vector.Float && needed.Kind == vector.Float, table.Kind == vector.Int && needed.Kind == vector.Int,
		table.Kind == vector.Decimal && (needed.Kind == vector.Decimal || needed.Kind == vector.Int):
		return common(table, needed)
	case table.Kind == needed.Kind:
		return combineMembers(table, needed, widenedTo)
	default:
		return table
	}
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
