// Package vector holds the engine's types, its in-memory columns, and the one
// hash and order that placement, filters, joins and sorting all share.
package vector

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is a family of SQL types. The numbers are stored, so only append.
type Kind uint8

// The kinds, with where a Vector keeps their values.
const (
	Null        Kind = iota // the type of a bare NULL; Ints
	Bool                    // Ints: 0 or 1
	Int                     // Ints
	Float                   // Floats
	Decimal                 // High×2⁶⁴ + Ints (both signed), in units of 10^-Scale
	Text                    // Texts, or Codes into Dict
	Bytes                   // as Text
	Date                    // Ints: days since 1970-01-01
	Timestamp               // Ints: microseconds since 1970-01-01
	TimestampTZ             // as Timestamp, in UTC
	Time                    // Ints: microseconds since midnight
	Interval                // Ints: total microseconds at 30 days a month; High: months<<32 | uint32(days) of that total
	List                    // Offsets into Children[0]
	Struct                  // Children, one a field
)

// MaxPrecision is the most digits that a decimal holds.
const MaxPrecision = 38

// MaxNesting is how deep lists and structs may nest.
const MaxNesting = 64

// Type is a SQL type.
type Type struct {
	Kind      Kind    `msgpack:"k"`
	Bits      uint8   `msgpack:"b,omitempty"` // Int: 16, 32 or 64; Float: 32 or 64. Limits values, not their storage
	Precision uint8   `msgpack:"p,omitempty"`
	Scale     uint8   `msgpack:"s,omitempty"`
	Fields    []Field `msgpack:"f,omitempty"` // a struct's fields, or a list's one unnamed element
}

// Field is a named type: a column or a member of a struct.
type Field struct {
	Name string `msgpack:"n"`
	Type Type   `msgpack:"t"`
}

// The types that take no arguments.
var (
	NullType        = Type{Kind: Null}
	BoolType        = Type{Kind: Bool}
	SmallIntType    = Type{Kind: Int, Bits: 16}
	IntegerType     = Type{Kind: Int, Bits: 32}
	BigIntType      = Type{Kind: Int, Bits: 64}
	RealType        = Type{Kind: Float, Bits: 32}
	DoubleType      = Type{Kind: Float, Bits: 64}
	TextType        = Type{Kind: Text}
	BytesType       = Type{Kind: Bytes}
	DateType        = Type{Kind: Date}
	TimestampType   = Type{Kind: Timestamp}
	TimestampTZType = Type{Kind: TimestampTZ}
	TimeType        = Type{Kind: Time}
	IntervalType    = Type{Kind: Interval}
)

// DecimalOf returns decimal(precision, scale).
func DecimalOf(precision, scale uint8) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// ListOf returns the type of lists of element.
func ListOf(element Type) Type { return Type{Kind: List, Fields: []Field{{Type: element}}} }

// StructOf returns the struct type with these fields.
func StructOf(fields ...Field) Type { return Type{Kind: Struct, Fields: fields} }

// Element returns a list's element type.
func (t Type) Element() Type { return t.Fields[0].Type }

// Class says which of a Vector's slices hold a type's values.
type Class uint8

// The classes.
const (
	IntClass Class = iota
	FloatClass
	TextClass
	ListClass
	StructClass
)

// Class returns where values of the type are kept.
func (t Type) Class() Class {
	switch t.Kind {
	case Float:
		return FloatClass
	case Text, Bytes:
		return TextClass
	case List:
		return ListClass
	case Struct:
		return StructClass
	default:
		return IntClass
	}
}

// Equal reports whether two types are the same in every detail.
func (t Type) Equal(other Type) bool {
	return t.Kind == other.Kind && t.Bits == other.Bits && t.Precision == other.Precision && t.Scale == other.Scale &&
		slices.EqualFunc(t.Fields, other.Fields, func(a, b Field) bool { return a.Name == b.Name && a.Type.Equal(b.Type) })
}

// Comparable reports whether values of the two types compare and hash alike
// with no conversion, as integer and bigint do.
func (t Type) Comparable(other Type) bool {
	return t.Kind == other.Kind && t.Scale == other.Scale &&
		slices.EqualFunc(t.Fields, other.Fields, func(a, b Field) bool { return a.Type.Comparable(b.Type) })
}

var kindNames = map[Kind]string{
	Null: "null", Bool: "boolean", Text: "text", Bytes: "bytea", Date: "date",
	Timestamp: "timestamp", TimestampTZ: "timestamptz", Time: "time", Interval: "interval",
}

// String spells the type as SQL does.
func (t Type) String() string {
	switch t.Kind {
	case Int:
		return map[uint8]string{16: "smallint", 32: "integer", 64: "bigint"}[t.Bits]
	case Float:
		return map[uint8]string{32: "real", 64: "double precision"}[t.Bits]
	case Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case List:
		return t.Element().String() + "[]"
	case Struct:
		members := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			members[i] = field.Name + " " + field.Type.String()
		}
		return "struct(" + strings.Join(members, ", ") + ")"
	default:
		return kindNames[t.Kind]
	}
}

// Types returns the type of each field.
func Types(fields []Field) []Type {
	types := make([]Type, len(fields))
	for i, field := range fields {
		types[i] = field.Type
	}
	return types
}
