// Package expr holds typed scalar expressions and the kernels that evaluate them a batch at a time.
package expr

import (
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// ColumnID names a column within one query. IDs start at 1.
type ColumnID int32

// Expr is a column, a literal or a call. It is immutable once built, so trees may share parts.
type Expr struct {
	Type   vector.Type   `msgpack:"t"`
	Column ColumnID      `msgpack:"c,omitempty"`
	Value  *vector.Value `msgpack:"v,omitempty"`
	Func   string        `msgpack:"f,omitempty"`
	Args   []*Expr       `msgpack:"a,omitempty"`

	untyped bool // a quoted literal, which is text only if nothing else suits
}

// The calls that the planner looks into. Every other function goes by its SQL name.
const (
	And          = "and" // any number of arguments, as is Or
	Or           = "or"
	Not          = "not"
	Equal        = "=" // the arguments of every comparison have Comparable types
	NotEqual     = "<>"
	Less         = "<"
	LessEqual    = "<="
	Greater      = ">"
	GreaterEqual = ">="
	NotDistinct  = "is not distinct from"
	IsNull       = "is null"
	In           = "in"   // the value, then the candidates
	Like         = "like" // the text, then the pattern, with backslash as its escape
	Case         = "case" // condition and result pairs, then the ELSE result
	Coalesce     = "coalesce"
	CastTo       = "cast"   // to the call's Type
	Member       = "member" // a struct, or lists of them, then the field's name as a literal
)

// Ref returns a reference to a column.
func Ref(id ColumnID, t vector.Type) *Expr { return &Expr{Type: t, Column: id} }

// Literal returns a constant.
func Literal(t vector.Type, value vector.Value) *Expr { return &Expr{Type: t, Value: &value} }

// Null returns NULL of a type.
func Null(t vector.Type) *Expr { return Literal(t, vector.NullValue) }

// Bool returns TRUE or FALSE.
func Bool(value bool) *Expr { return Literal(vector.BoolType, vector.Value{Int: bit(value)}) }

// Int returns a bigint constant.
func Int(value int64) *Expr { return Literal(vector.BigIntType, vector.Value{Int: value}) }

// Text returns a text constant.
func Text(value string) *Expr { return Literal(vector.TextType, vector.Value{Text: value}) }

// Untyped returns a quoted literal, which is read as whatever type its use calls for.
func Untyped(value string) *Expr {
	e := Text(value)
	e.untyped = true
	return e
}

// Number returns a numeric literal as the first of integer, bigint, decimal and double that holds it.
func Number(text string) (*Expr, error) {
	t := vector.DoubleType
	if value, ok := scalar.ParseInt(text); ok {
		if t = vector.BigIntType; scalar.FitsInt(value, 32) {
			t = vector.IntegerType
		}
	} else if whole, scale, ok := scalar.DecimalShape(text); ok && whole+scale <= vector.MaxPrecision {
		t = decimalType(whole, scale)
	}
	return parseLiteral(text, t)
}

func parseLiteral(text string, t vector.Type) (*Expr, error) {
	value, err := scalar.Parse(t, text)
	if err != nil {
		return nil, err
	}
	return Literal(t, value), nil
}

func bit(value bool) int64 { return int64(vector.Bit(value)) }
