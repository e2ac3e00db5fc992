package expr

import (
	"math"
	"slices"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

func listFunctions() []function {
	return []function{
		safe("cardinality", "list", ints(func(c *call) int64 {
			_, from, to := c.list(0)
			return int64(to - from)
		})).bound(onList(vector.IntegerType)),
		safe("array_length,array_upper", "list int?", ints(arrayLength)).bound(onList(vector.IntegerType)),
		safe("subscript", "list int", element(func(c *call, from, to int) int {
			if index := c.int(1); index >= 1 && index <= int64(to-from) {
				return from + int(index) - 1
			}
			return -1
		})).bound(bindElement),
		safe("slice", "list int int", sublists(func(c *call, places []int32) []int32 {
			_, from, to := c.list(0)
			return appendRange(places, from+int(max(c.position(1, 0), 1))-1, min(from+int(c.position(2, 0)), to))
		})).bound(bindSameList),

		safe("array_contains", "list any~", arrayContains).bound(bindContains),
		safe("array_position", "list any~", ints(arrayPosition)).bound(withElement(vector.IntegerType)),
		safe("&&", "list list", bools(func(c *call) bool { return countShared(c) > 0 })).bound(bindTwoLists),
		safe("@>", "list list", bools(func(c *call) bool {
			_, from, to := c.list(1)
			return countShared(c) == to-from
		})).bound(bindTwoLists),
		macro("<@", "list list", func(_ string, args []*Expr) (*Expr, error) { return Call("@>", args[1], args[0]) }),

		safe("array_cat", "list~ list~", concatenateLists).bound(bindTwoLists),
		macro("array_append", "list any", bindAppend), macro("array_prepend", "any list", bindAppend),
		macro("||", "list list", bindConcatenation), macro("||", "list any", bindConcatenation), macro("||", "any list", bindConcatenation),
		safe("array_to_string", "list text text~?", texts(arrayToString)).bound(onList(vector.TextType)),

		safe("array_remove", "list any~", filtered(func(c *call, elements *vector.Vector, place int) bool {
			return vector.Compare(elements, place, c.args[1].Vector, c.at(1)) != 0
		})).bound(withElement(vector.NullType)),
		safe("array_compact", "list", filtered(func(_ *call, elements *vector.Vector, place int) bool {
			return !elements.IsNull(place)
		})).bound(bindSameList),
		safe("array_distinct", "list", arrayDistinct).bound(bindSameList),
		safe("array_firsts", "list", lists(markFirsts)).bound(onList(vector.ListOf(vector.BoolType))),
		safe("array_sort,sort_rows", "list bool?...", sublists(sortElements)).bound(bindSort),
		safe("array_mode", "list", element(mode)).bound(bindElement),
		checked("array_percentile_disc", "list double", element(func(c *call, from, to int) int {
			return from + max(int(math.Ceil(fraction(c)*float64(to-from)))-1, 0)
		})).bound(bindElement),
		checked("array_percentile_cont", "list double", values(interpolate)).bound(bindInterpolation),

		checked("generate_series", "int int int? -> int[]", lists(intSeries)),
		checked("generate_series", "moment moment interval -> moment[]", lists(timeSeries)),
	}
}

// onList binds a function of a list whose result has type t. A quoted literal is a list of text.
func onList(t vector.Type) func(string, []*Expr) (*Expr, error) {
	return bindList(func(vector.Type) vector.Type { return t })
}

func bindSameList(name string, args []*Expr) (*Expr, error) {
	return bindList(func(list vector.Type) vector.Type { return list })(name, args)
}

func bindElement(name string, args []*Expr) (*Expr, error) {
	return bindList(vector.Type.Element)(name, args)
}

func bindList(result func(list vector.Type) vector.Type) func(string, []*Expr) (*Expr, error) {
	return func(name string, args []*Expr) (_ *Expr, err error) {
		if args[0], err = args[0].ReadAs(vector.ListOf(vector.TextType)); err != nil {
			return nil, err
		}
		return build(name, result(args[0].Type), args...), nil
	}
}

// withElement binds a function of a list and a value like its elements. A result of kind Null stands for the list's type.
func withElement(result vector.Type) func(string, []*Expr) (*Expr, error) {
	return func(name string, args []*Expr) (*Expr, error) {
		list, err := args[0].ReadAs(vector.ListOf(args[1].Type))
		if err != nil {
			return nil, err
		}
		pair, err := MakeComparable(Ref(1, list.Type.Element()), args[1])
		if err != nil {
			return nil, err
		}
		list = build(CastTo, vector.ListOf(pair[0].Type), list)
		if result.Kind == vector.Null {
			return build(name, list.Type, list, pair[1]), nil
		}
		return build(name, result, list, pair[1]), nil
	}
}

// bindContains turns a search of a constant list into IN, which the planner understands.
func bindContains(name string, args []*Expr) (*Expr, error) {
	list, err := args[0].ReadAs(vector.ListOf(args[1].Type))
	if err != nil {
		return nil, err
	}
	if !list.isValue() || len(list.Value.Items) == 0 {
		return withElement(vector.BoolType)(name, args)
	}
	in := []*Expr{args[1]}
	for _, item := range list.Value.Items {
		in = append(in, Literal(list.Type.Element(), item))
	}
	return Call(In, in...)
}

func bindTwoLists(name string, args []*Expr) (*Expr, error) {
	if every(args, func(e *Expr) bool { return e.untyped }) {
		return nil, fault.New(fault.Invalid, "%s needs a list whose type is known; add a cast", name)
	}
	if name == "array_cat" {
		return bindUnified(name, args)
	}
	return bindComparison(name, args)
}

func bindAppend(name string, args []*Expr) (*Expr, error) {
	k := vector.Bit(name == "array_append")
	value, err := args[k], error(nil)
	if list := args[1-k].Type; list.Kind == vector.List {
		value, err = value.ReadAs(list.Element())
	}
	if err == nil {
		args[k], err = Call(arrayOf, value)
	}
	if err != nil {
		return nil, err
	}
	return Call("array_cat", args...)
}

func bindConcatenation(name string, args []*Expr) (*Expr, error) {
	a, b := args[0], args[1]
	switch {
	case a.Type.Kind != vector.List && b.Type.Kind != vector.List:
		return bindAsText(name, args)
	case nesting(a.Type) == nesting(b.Type) || a.untyped || b.untyped:
		if e, err := Call("array_cat", a, b); err == nil {
			return e, nil
		}
	}
	if a.Type.Kind == vector.List && nesting(a.Type) >= nesting(b.Type) {
		return bindAppend("array_append", args)
	}
	return bindAppend("array_prepend", args)
}

func bindSort(name string, args []*Expr) (*Expr, error) {
	keys := len(args) / 2
	if t := args[0].Type; name == "sort_rows" && (t.Kind != vector.List || t.Element().Kind != vector.Struct || keys > len(t.Element().Fields)) ||
		name == "array_sort" && keys > 1 {
		return nil, fault.New(fault.Invalid, "%s has more directions than values to sort by", name)
	}
	return bindSameList(name, args)
}

func bindInterpolation(name string, args []*Expr) (*Expr, error) {
	t := vector.DoubleType
	if args[0].Type.Equal(vector.ListOf(vector.IntervalType)) {
		t = vector.IntervalType
	}
	list, err := Cast(args[0], vector.ListOf(t))
	if err != nil {
		return nil, err
	}
	return build(name, t, list, args[1]), nil
}

func arrayLength(c *call) int64 {
	_, from, to := c.list(0)
	if from == to || c.intOr(1, 1) != 1 {
		c.setNull()
	}
	return int64(to - from)
}

// find returns the place in list k of the first element like a row of v, or -1. NULL is like NULL.
func (c *call) find(k int, v *vector.Vector, row int) int {
	elements, from, to := c.list(k)
	switch {
	case elements.Nulls != nil || v.IsNull(row):
	case elements.Narrow() && v.Narrow():
		return slices.Index(elements.Ints[from:to], v.Ints[row])
	case elements.Type.Class() == vector.TextClass && elements.Dict == nil:
		return slices.Index(elements.Texts[from:to], v.Text(row))
	}
	for place := from; place < to; place++ {
		if vector.Compare(elements, place, v, row) == 0 {
			return place - from
		}
	}
	return -1
}

// arrayContains looks for a constant integer in all the batch's elements at once, and for any other value list by list.
func arrayContains(c *call) *vector.Vector {
	list, wanted := c.args[0], c.args[1]
	elements := list.Children[0]
	if list.constant() || !wanted.constant() || wanted.IsNull(0) || !wanted.Narrow() || !elements.Narrow() || elements.Nulls != nil {
		return bools(listContains)(c)
	}
	out, ends, value := c.start(), list.Offsets[1:c.n+1], wanted.Ints[0]
	clear(out.Ints)
	row, first := 0, list.Offsets[0]
	for i, element := range elements.Ints[first:list.Offsets[c.n]] {
		if element == value {
			for ends[row] <= first+int32(i) {
				row++
			}
			out.Ints[row] = 1
		}
	}
	return out
}

func listContains(c *call) bool {
	if !c.isNull(1) && c.find(0, c.args[1].Vector, c.at(1)) >= 0 {
		return true
	}
	if elements, from, to := c.list(0); from < to && (c.isNull(1) || elements.Nulls != nil && slices.Contains(elements.Nulls[from:to], true)) {
		c.setNull()
	}
	return false
}

func arrayPosition(c *call) int64 {
	place := c.find(0, c.args[1].Vector, c.at(1))
	if place < 0 {
		c.setNull()
	}
	return int64(place + 1)
}

// countShared counts the elements of the second list that equal one of the first.
func countShared(c *call) (count int) {
	first, from, to := c.list(0)
	c.rows = appendRange(c.rows[:0], from, to)
	slices.SortFunc(c.rows, func(a, b int32) int { return vector.Compare(first, int(a), first, int(b)) })
	second, from, to := c.list(1)
	for place := from; place < to; place++ {
		_, found := slices.BinarySearchFunc(c.rows, place, func(a int32, b int) int { return vector.Compare(first, int(a), second, b) })
		count += vector.Bit(found && !second.IsNull(place))
	}
	return count
}

func concatenateLists(c *call) *vector.Vector {
	out, m := c.start(), kept[merger](c)
	m.reset(c.expr.Type.Element(), 0)
	var shifts [2]int
	for k, arg := range c.args {
		shifts[k] = m.add(operand{Vector: arg.Elements()}) - int(arg.Offsets[0])
	}
	copy(out.Offsets, pickElements(c, func(c *call, places []int32) []int32 {
		if c.isNull(0) && c.isNull(1) {
			c.setNull()
		}
		for k, shift := range shifts {
			_, from, to := c.list(k)
			places = appendRange(places, from+shift, to+shift)
		}
		return places
	}))
	out.Children[0].AppendRows(m.pool, c.rows)
	return out
}

func arrayToString(c *call, out []byte) []byte {
	elements, from, to := c.list(0)
	start, before := len(out), ""
	for place := from; place < to && c.fits(out[start:], 0); place++ {
		if !elements.IsNull(place) {
			out, before = appendOutput(append(out, before...), elements, place), c.text(1)
		} else if c.has(2) && !c.isNull(2) {
			out, before = append(append(out, before...), c.text(2)...), c.text(1)
		}
	}
	return out
}

func filtered(wanted func(c *call, elements *vector.Vector, place int) bool) kernel {
	return sublists(func(c *call, places []int32) []int32 {
		elements, from, to := c.list(0)
		for place := from; place < to; place++ {
			if wanted(c, elements, place) {
				places = append(places, int32(place))
			}
		}
		return places
	})
}

// sortElements orders a list by its elements or, for sort_rows, by their leading
// fields. Each key has two arguments: descending, and NULLs first.
func sortElements(c *call, places []int32) []int32 {
	keys := c.args[0].Children
	if c.expr.Func == "sort_rows" {
		keys = keys[0].Children[:len(c.args)/2]
	}
	start := len(places)
	places = allElements(c, places)
	slices.SortFunc(places[start:], func(a, b int32) int {
		for k, key := range keys {
			order := vector.Compare(key, int(a), key, int(b))
			if order == 0 {
				continue
			}
			reversed := c.intOr(2*k+1, 0)
			if key.IsNull(int(a)) || key.IsNull(int(b)) {
				reversed = c.intOr(2*k+2, reversed)
			}
			return order * int(1-2*reversed)
		}
		return int(a - b)
	})
	return places
}

// mode returns the start of the first longest run of equal elements.
func mode(c *call, from, to int) int {
	elements := c.args[0].Children[0]
	best, longest, run := from, 0, from
	for place := from; place < to; place++ {
		if vector.Compare(elements, run, elements, place) != 0 {
			run = place
		}
		if place-run > longest {
			best, longest = run, place-run
		}
	}
	return best
}

func fraction(c *call) float64 {
	if share := c.float(1); share >= 0 && share <= 1 {
		return share
	}
	c.fail("the percentile %v is not between 0 and 1", c.float(1))
	return 0
}

func interpolate(c *call) vector.Value {
	elements, from, to := c.list(0)
	if from == to {
		return vector.NullValue
	}
	whole, part := math.Modf(fraction(c) * float64(to-from-1))
	value := elements.Value(from + int(whole))
	if part == 0 {
		return value
	}
	next := elements.Value(from + int(whole) + 1)
	if c.expr.Type.Kind == vector.Float {
		return vector.Value{Float: value.Float + float64(part*(next.Float-value.Float)), Null: value.Null || next.Null}
	}
	low := scalar.UnpackInterval(value.High, value.Int)
	step, _ := scalar.UnpackInterval(next.High, next.Int).Add(low.Neg())
	step, _ = scaleInterval(step, part, 1)
	sum, _ := low.Add(step)
	high, total, ok := sum.Pack()
	c.check(ok)
	return vector.Value{High: high, Int: total, Null: value.Null || next.Null}
}

var errZeroStep = fault.New(fault.Data, "a series cannot have a step of zero")

func intSeries(c *call, elements *vector.Vector) {
	first, last, step := c.int(0), c.int(1), c.intOr(2, 1)
	distance, stride := uint64(last-first), uint64(step)
	if step < 0 {
		distance, stride = -distance, -stride
	}
	switch {
	case step == 0:
		c.raise(errZeroStep)
	case first != last && (first < last) != (step > 0):
	case distance/stride >= uint64(maxElements-elements.Len):
		c.raise(errTooLarge)
	default:
		for i := range int64(distance/stride) + 1 {
			elements.Ints = append(elements.Ints, first+i*step)
		}
		elements.Len = len(elements.Ints)
	}
}

func timeSeries(c *call, elements *vector.Vector) {
	last, forward := c.int(1), c.int(2) > 0
	if c.int(2) == 0 {
		c.raise(errZeroStep)
		return
	}
	for moment, ok := c.int(0), true; ok && (moment == last || (moment < last) == forward); moment, ok = c.interval(2).AddTo(moment) {
		if !c.appendElement(elements, vector.Value{Int: moment}) {
			return
		}
	}
}
