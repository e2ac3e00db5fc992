package expr

import (
	"slices"
	"strconv"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

const (
	arrayOf = "array"
	rowOf   = "row"
)

func nestedFunctions() []function {
	return []function{
		safe(Member, "any text", func(c *call) *vector.Vector { return memberOf(c.args[0].Vector, c.text(1)) }).
			bound(func(string, []*Expr) (*Expr, error) {
				return nil, fault.New(fault.Invalid, "write value.field to read a field")
			}),
		safe(arrayOf, "any~?...", arrayKernel).bound(bindArray),
		safe(rowOf, "any~?...", rowKernel).bound(func(_ string, args []*Expr) (*Expr, error) {
			names := make([]string, len(args))
			for k := range names {
				names[k] = "f" + strconv.Itoa(k+1)
			}
			return Struct(names, args)
		}),
	}
}

// Field returns a struct's field at that position. Through lists, it gives lists of the field.
func Field(e *Expr, index int) (*Expr, error) {
	t := e.Type
	for t.Kind == vector.List {
		t = t.Element()
	}
	if t.Kind != vector.Struct || index < 0 || index >= len(t.Fields) {
		return nil, fault.New(fault.Invalid, "type %s has no such field", e.Type)
	}
	name := t.Fields[index].Name
	if fieldIndex(t, name) != index {
		return nil, fault.New(fault.Invalid, "type %s has two fields named %q", t, name)
	}
	return MemberOf(e, name), nil
}

// MemberOf finds a field that must exist by name, so it still works when the fields that nothing uses are not read.
func MemberOf(e *Expr, name string) *Expr {
	return build(Member, memberType(e.Type, name), e, Text(name))
}

func fieldIndex(t vector.Type, name string) int {
	return slices.IndexFunc(t.Fields, func(field vector.Field) bool { return field.Name == name })
}

func memberType(t vector.Type, name string) vector.Type {
	if t.Kind == vector.List {
		return vector.ListOf(memberType(t.Element(), name))
	}
	return t.Fields[fieldIndex(t, name)].Type
}

func memberOf(v *vector.Vector, name string) *vector.Vector {
	if v.Type.Kind == vector.Struct {
		return maskedBy(v.Children[fieldIndex(v.Type, name)], v.Nulls)
	}
	elements := memberOf(v.Children[0], name)
	return &vector.Vector{Type: vector.ListOf(elements.Type), Len: v.Len, Nulls: v.Nulls, Offsets: v.Offsets, Children: []*vector.Vector{elements}}
}

// maskedBy returns v, with NULL also in the rows that nulls marks.
func maskedBy(v *vector.Vector, nulls []bool) *vector.Vector {
	if nulls == nil {
		return v
	}
	masked := *v
	masked.Nulls = slices.Clone(nulls)
	for row, null := range v.Nulls {
		masked.Nulls[row] = nulls[row] || null
	}
	return &masked
}

func nesting(t vector.Type) (depth int) {
	for _, field := range t.Fields {
		depth = max(depth, 1+nesting(field.Type))
	}
	return depth
}

func construct(name string, t vector.Type, args []*Expr) (*Expr, error) {
	if nesting(t) > vector.MaxNesting {
		return nil, fault.New(fault.TooLarge, "lists and structs nest at most %d deep", vector.MaxNesting)
	}
	return build(name, t, args...), nil
}

// Struct returns a struct with one named field for each argument.
func Struct(names []string, args []*Expr) (*Expr, error) {
	fields := make([]vector.Field, len(args))
	for k, arg := range args {
		fields[k] = vector.Field{Name: names[k], Type: arg.Type}
	}
	return construct(rowOf, vector.StructOf(fields...), args)
}

func bindArray(name string, args []*Expr) (*Expr, error) {
	args, err := Unify(args...)
	if err != nil {
		return nil, err
	}
	element := vector.NullType
	if len(args) > 0 {
		element = args[0].Type
	}
	return construct(name, vector.ListOf(element), args)
}

func rowKernel(c *call) *vector.Vector {
	repeats := kept[[]repeater](c)
	*repeats = vector.Sized(*repeats, len(c.args))
	c.view = vector.Vector{Type: c.expr.Type, Len: c.n, Children: c.view.Children[:0]}
	for k, arg := range c.args {
		child, err := (*repeats)[k].column(arg, c.n)
		c.raise(err)
		c.view.Children = append(c.view.Children, child)
	}
	return &c.view
}

func arrayKernel(c *call) *vector.Vector {
	width := len(c.args)
	if c.n*width > maxElements {
		c.raise(errTooLarge)
		return nil
	}
	for len(c.offsets) <= c.n {
		c.offsets = append(c.offsets, int32(len(c.offsets)*width))
	}
	c.view = vector.Vector{Type: c.expr.Type, Len: c.n, Offsets: c.offsets[:c.n+1], Children: c.view.Children[:0]}
	if width == 1 {
		c.view.Children = append(c.view.Children, c.args[0].Vector)
		return &c.view
	}
	m := kept[merger](c)
	m.reset(c.expr.Type.Element(), c.n*width)
	for k, arg := range c.args {
		first := m.add(arg)
		for row := range c.n {
			m.places[row*width+k] = int32(first + row&arg.mask)
		}
	}
	elements := c.owned().Children[0]
	elements.Gather(m.pool, m.places)
	c.view.Children = append(c.view.Children, elements)
	return &c.view
}

// lists makes a kernel of a function that appends one row's elements.
func lists(compute func(c *call, elements *vector.Vector)) kernel {
	return func(c *call) *vector.Vector {
		out := c.start()
		for c.row = 0; c.row < c.n && c.err == nil; c.row++ {
			if !out.IsNull(c.row) {
				compute(c, out.Children[0])
			}
			out.Offsets[c.row+1] = int32(out.Children[0].Len)
		}
		return out
	}
}

// appendElement reports whether there was room.
func (c *call) appendElement(elements *vector.Vector, value vector.Value) bool {
	if elements.Len >= maxElements {
		c.raise(errTooLarge)
		return false
	}
	elements.AppendValue(value)
	return true
}

// picker appends the places of the elements that make up the current row's result.
type picker func(c *call, places []int32) []int32

// pickElements leaves in c.rows what pick chooses for each row whose first argument is not NULL, and returns the rows' offsets.
func pickElements(c *call, pick picker) []int32 {
	c.rows, c.offsets = c.rows[:0], append(c.offsets[:0], 0)
	for c.row = 0; c.row < c.n && c.err == nil; c.row++ {
		if c.rows = pick(c, c.rows); len(c.rows) > maxElements {
			c.raise(errTooLarge)
		}
		c.offsets = append(c.offsets, int32(len(c.rows)))
	}
	return c.offsets
}

func appendRange(places []int32, from, to int) []int32 {
	for place := from; place < to; place++ {
		places = append(places, int32(place))
	}
	return places
}

func allElements(c *call, places []int32) []int32 {
	_, from, to := c.list(0)
	return appendRange(places, from, to)
}

// sublists makes a kernel whose lists are drawn from those of its first argument.
func sublists(pick picker) kernel {
	return func(c *call) *vector.Vector {
		out := c.start()
		copy(out.Offsets, pickElements(c, pick))
		out.Children[0].AppendRows(c.args[0].Children[0], c.rows)
		return out
	}
}

// element makes a kernel whose result is one element of its first argument, or NULL if choose returns -1.
func element(choose func(c *call, from, to int) int) kernel {
	return func(c *call) *vector.Vector {
		out := c.start()
		c.nulls, c.rows = vector.Sized(c.nulls, c.n), vector.Sized(c.rows, c.n)
		for c.row = range c.n {
			place := -1
			if _, from, to := c.list(0); from < to && !out.IsNull(c.row) {
				place = choose(c, from, to)
			}
			c.rows[c.row], c.nulls[c.row] = int32(max(place, 0)), place < 0
		}
		elements := c.args[0].Children[0]
		if elements.Len == 0 {
			elements = vector.Of(elements.Type, vector.NullValue)
		}
		out.Gather(elements, c.rows)
		return maskedBy(out, c.nulls)
	}
}
