package sql

import (
	"maps"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// PlainNumeric is the type of a column declared numeric or decimal with no precision.
var PlainNumeric = vector.DecimalOf(vector.MaxPrecision, 10)

// typeNames has the types by the names that the parser gives them.
var typeNames = map[string]vector.Type{
	"bool": vector.BoolType,
	"int2": vector.SmallIntType, "int4": vector.IntegerType, "int8": vector.BigIntType,
	"float4": vector.RealType, "float8": vector.DoubleType, "double": vector.DoubleType,
	"numeric": PlainNumeric,
	"text":    vector.TextType, "varchar": vector.TextType, "bpchar": vector.TextType, "string": vector.TextType,
	"bytea": vector.BytesType, "blob": vector.BytesType,
	"date": vector.DateType, "time": vector.TimeType, "interval": vector.IntervalType,
	"timestamp": vector.TimestampType, "timestamptz": vector.TimestampTZType,
}

// ParseType reads the name of a type, such as "decimal(8,2)" or "struct(code int, tags text[])[]".
func ParseType(text string) (t vector.Type, err error) {
	defer Catch(&err)
	tokens := scanWithinLimits(text)
	if len(tokens) == 0 {
		return t, fault.New(fault.Syntax, "the name of a type is missing")
	}
	return typeOf(text, tokens), nil
}

// ParseColumns reads "NAME [TYPE], ...". Names keep their spelling; a column with no type has the Null type.
func ParseColumns(text string) (fields []vector.Field, err error) {
	defer Catch(&err)
	return fieldList(text, scanWithinLimits(text), 1), nil
}

func fieldList(text string, tokens []token, at Pos) []vector.Field {
	var fields []vector.Field
	seen := map[string]bool{}
	for _, part := range split(tokens, comma) {
		if len(part) == 0 {
			at.Fail(fault.Syntax, "a name is missing from the list of columns")
		}
		at = part[0].Pos
		field := vector.Field{Name: part[0].spelling()}
		if seen[field.Name] {
			at.Fail(fault.Invalid, "the name %q is given more than once", field.Name)
		}
		seen[field.Name] = true
		if len(part) > 1 {
			field.Type = typeOf(text, part[1:])
		}
		fields = append(fields, field)
	}
	return fields
}

func typeOf(text string, tokens []token) vector.Type {
	// Within CAST, only an unmatched parenthesis could begin anything but a type.
	depth := 0
	for _, t := range tokens {
		if depth += vector.Bit(t.kind == openParen) - vector.Bit(t.kind == closeParen); depth < 0 || t.kind == semicolon {
			t.unexpected()
		}
	}
	c := newConverter(text, tokens, "SELECT CAST(NULL AS ")
	c.marked += ")"
	cast := c.parse().GetSelectStmt().TargetList[0].GetResTarget().Val.GetTypeCast()
	return c.columnType(cast.TypeName)
}

// structLength counts the tokens of the struct type that begins at tokens[i], if one does.
func structLength(tokens []token, i int) int {
	if !tokens[i].is("struct") || i+3 >= len(tokens) || tokens[i+1].kind != openParen {
		return 0
	}
	namesTable := i > 0 && (tokens[i-1].is("table") || tokens[i-1].is("exists"))
	if namesTable || tokens[i+3].kind == comma || tokens[i+3].kind == closeParen {
		return 0
	}
	if length := groupLength(tokens[i+1:]); length > 0 {
		return length + 1
	}
	return 0
}

func structType(text string, tokens []token) vector.Type {
	fields := fieldList(text, tokens[2:len(tokens)-1], tokens[0].Pos)
	for _, field := range fields {
		if field.Type.Kind == vector.Null {
			tokens[0].Fail(fault.Syntax, "the struct member %q has no type", field.Name)
		}
	}
	return vector.StructOf(fields...)
}

// columnType is dataType for a declaration, where an interval's fields have no meaning.
func (c *converter) columnType(node *ast.TypeName) vector.Type {
	t, modifiers := c.dataType(node)
	c.last.Refuse(t.Kind == vector.Interval && len(modifiers) > 0, "a column of intervals with fields or a precision")
	return t
}

// dataType returns a type and the numbers in parentheses after its name.
func (c *converter) dataType(node *ast.TypeName) (vector.Type, []int) {
	at := c.at(node.Location)
	at.Refuse(node.Setof || node.PctType, "this form of type")
	name := c.builtin(node.Names)
	t, known := c.structs[name.Pos]
	if !known {
		if t, known = typeNames[name.Text]; !known {
			others := []string{"boolean", "smallint", "integer", "bigint", "real", "decimal"}
			at.Refuse(slices.Contains(strings.Fields("json jsonb uuid timetz bit varbit serial bigserial money inet xml"), name.Text), "the type "+name.Text)
			at.Check(name.NotFound("type", append(slices.Sorted(maps.Keys(typeNames)), others...)))
		}
	}
	modifiers := each(node.Typmods, func(modifier *ast.Node) int {
		if modifier.GetAConst().GetIval() == nil || modifier.GetAConst().GetIval().Ival < 0 {
			at.Fail(fault.Invalid, "the length, precision or scale of a type must be a whole number")
		}
		return int(modifier.GetAConst().GetIval().Ival)
	})
	most := map[vector.Kind]int{vector.Decimal: 2, vector.Interval: 2, vector.Text: 1, vector.Time: 1, vector.Timestamp: 1, vector.TimestampTZ: 1}
	if len(modifiers) > most[t.Kind] {
		at.Fail(fault.Invalid, "too many numbers follow the type %s", name.Text)
	}
	if t.Kind == vector.Decimal && len(modifiers) > 0 {
		precision, scale := modifiers[0], append(modifiers, 0)[1]
		if precision < 1 || precision > vector.MaxPrecision || scale > precision {
			at.Fail(fault.Invalid, "a decimal has a precision from 1 to %d and a scale no greater than that", vector.MaxPrecision)
		}
		t = vector.DecimalOf(uint8(precision), uint8(scale))
	}
	if typeDepth(t)+len(node.ArrayBounds) > vector.MaxNesting {
		at.Fail(fault.TooLarge, "the type nests more than %d levels deep", vector.MaxNesting)
	}
	for range node.ArrayBounds {
		t = vector.ListOf(t)
	}
	return t, modifiers
}

func typeDepth(t vector.Type) int {
	depth := 0
	for _, field := range t.Fields {
		depth = max(depth, typeDepth(field.Type)+1)
	}
	return depth
}

// intervalFields names the fields of INTERVAL '1' DAY by the parser's bit for each.
var intervalFields = map[int]string{1 << 1: "month", 1 << 2: "year", 1 << 3: "day", 1 << 10: "hour", 1 << 11: "minute", 1 << 12: "second"}

// cast spells out what the numbers after a type's name do to a value.
func (c *converter) cast(node *ast.TypeCast) Expr {
	arg := c.expr(node.Arg)
	t, modifiers := c.dataType(node.TypeName)
	at := c.at(node.Location)
	cast := &Cast{at, arg, t}
	switch {
	case t.Kind == vector.Decimal && len(modifiers) == 0:
		cast.Type = vector.DecimalOf(0, 0)
	case t.Kind == vector.Decimal, len(modifiers) == 0:
	case t.Kind == vector.List:
		leaf := t
		for leaf.Kind == vector.List {
			leaf = leaf.Element()
		}
		at.Refuse(leaf.Kind != vector.Decimal, "a cast to an array of a type with a length or precision")
	case t.Kind == vector.Text:
		return &Call{Pos: at, Name: "left", Args: []Expr{cast, c.expr(node.TypeName.Typmods[0])}}
	case t.Kind == vector.Interval:
		literal, _ := arg.(*Literal)
		field, digits := intervalFields[modifiers[0]], "+- 0123456789"
		if field == "second" {
			digits += "."
		}
		at.Refuse(literal == nil || field == "" || len(modifiers) > 1 || strings.Trim(literal.Text, digits) != "",
			"an interval with fields, other than a whole number and one field as in INTERVAL '3' DAY,")
		if literal.Kind != Null {
			cast.Arg = &Literal{literal.Pos, String, literal.Text + " " + field}
		}
	case modifiers[0] < 6:
		rounding, known := map[int][2]string{0: {"second", "0.5 seconds"}, 3: {"milliseconds", "0.0005 seconds"}}[modifiers[0]]
		at.Refuse(!known || t.Kind == vector.Time, "a cast to this precision of seconds")
		half := &Cast{at, &Literal{at, String, rounding[1]}, vector.IntervalType}
		return &Call{Pos: at, Name: "date_trunc", Args: []Expr{&Literal{at, String, rounding[0]}, &Operation{at, "+", []Expr{cast, half}}}}
	}
	return cast
}
