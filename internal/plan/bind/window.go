package bind

import (
	"cmp"
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// window is the calls that share a partitioning and an order.
type window struct {
	partition []*expr.Expr
	order     []sortValue
	calls     []windowCall
}

// windowCall is a plan.WindowCall whose inputs are not yet columns.
type windowCall struct {
	plan.WindowCall
	args   []*expr.Expr
	bounds [2]*expr.Expr // for the ends of a RANGE frame that have offsets
}

func (c windowCall) inputs() []*expr.Expr {
	inputs := slices.Concat(c.args, c.bounds[:])
	return slices.DeleteFunc(inputs, func(e *expr.Expr) bool { return e == nil })
}

func (w *window) inputs() []*expr.Expr {
	inputs := slices.Concat(w.partition, valuesOf(w.order))
	for _, call := range w.calls {
		inputs = append(inputs, call.inputs()...)
	}
	return inputs
}

func (s *scope) windowInputs() []*expr.Expr {
	return slices.Concat(each(s.windows, (*window).inputs)...)
}

// windowArity has the least and most arguments of the functions that need OVER.
var windowArity = map[string][2]int{
	"row_number": {}, "rank": {}, "dense_rank": {}, "percent_rank": {}, "cume_dist": {},
	"ntile": {1, 1}, "lag": {1, 3}, "lead": {1, 3}, "first_value": {1, 1}, "last_value": {1, 1}, "nth_value": {2, 2},
}

func (s *scope) declareWindows(windows []*sql.Window) {
	s.checkCount(len(windows), "named windows")
	for _, w := range windows {
		if slices.ContainsFunc(s.namedWindows, func(other *sql.Window) bool { return other.Name.Text == w.Name.Text }) {
			w.Name.Fail(fault.Invalid, "the window %q is defined more than once", w.Name.Text)
		}
		s.namedWindows = append(s.namedWindows, s.inherit(w))
	}
}

// inherit completes a window from the named one that it extends.
func (s *scope) inherit(w *sql.Window) *sql.Window {
	if w.Base.Text == "" {
		return w
	}
	i, err := w.Base.Find("window", each(s.namedWindows, func(named *sql.Window) string { return named.Name.Text }))
	w.Base.Check(err)
	base := s.namedWindows[i]
	if len(w.Partition) > 0 || len(w.Order) > 0 && len(base.Order) > 0 || base.Frame != nil && (w.Frame != nil || len(w.Order) > 0) {
		w.Fail(fault.Invalid, "a window may only add an order or a frame to %q, not replace any part of it", w.Base.Text)
	}
	return &sql.Window{Pos: w.Pos, Name: w.Name, Partition: base.Partition, Order: slices.Concat(base.Order, w.Order), Frame: cmp.Or(w.Frame, base.Frame)}
}

func (s *scope) windowCall(call *sql.Call) *expr.Expr {
	if !s.clause.windows {
		call.Fail(fault.Invalid, "a window function is not allowed in %s", s.clause.name)
	}
	defer s.enter(clause{name: "a window function", aggregates: true})()
	syntax := s.inherit(call.Over)
	w := &window{partition: s.exprs(syntax.Partition), order: s.sortValues(syntax.Order)}
	framed := s.frame(syntax, w)
	add := func(function string, aggregate plan.AggregateFunc, result vector.Type, args ...*expr.Expr) *expr.Expr {
		c := framed
		c.Func, c.Aggregate, c.args, c.Result = function, aggregate, args, s.newColumn(call.Name, result)
		return s.addWindowCall(w, c)
	}
	if _, isAggregate := recipes[call.Name]; isAggregate {
		call.Refuse(call.Distinct || call.Name == "approx_count_distinct", "a window function over DISTINCT values")
		a := s.aggregation(call)
		a.add = func(function plan.AggregateFunc, arg *expr.Expr, _ bool) *expr.Expr {
			if arg == nil {
				return add("", function, vector.BigIntType)
			}
			return add("", function, function.ResultType(arg.Type), arg)
		}
		return recipes[call.Name].compose(a)
	}
	arity, known := windowArity[call.Name]
	if !known {
		call.Fail(fault.Invalid, "%s is not a window function or an aggregate, so it takes no OVER", call.Name)
	}
	checkPlainCall(call)
	if len(call.Args) < arity[0] || len(call.Args) > arity[1] {
		call.Fail(fault.Invalid, "%s does not take %d arguments", call.Name, len(call.Args))
	}
	result, args := s.windowSignature(call.Name, s.exprs(call.Args))
	return add(call.Name, 0, result, args...)
}

func (b *binder) windowSignature(name string, args []*expr.Expr) (vector.Type, []*expr.Expr) {
	switch name {
	case "row_number", "rank", "dense_rank":
		return vector.BigIntType, nil
	case "percent_rank", "cume_dist":
		return vector.DoubleType, nil
	case "ntile":
		return vector.IntegerType, []*expr.Expr{b.cast(args[0], vector.BigIntType)}
	case "lag", "lead":
		args = append(args, []*expr.Expr{expr.Int(1), expr.Null(vector.NullType)}[len(args)-1:]...)
		values := b.unify(args[0], args[2])
		args = []*expr.Expr{values[0], b.cast(args[1], vector.BigIntType), values[1]}
	case "nth_value":
		args[1] = b.cast(args[1], vector.BigIntType)
	}
	return args[0].Type, args
}

// frame returns a call with nothing set but its frame. It may widen the window's order key to suit an offset.
func (s *scope) frame(syntax *sql.Window, w *window) windowCall {
	var call windowCall
	frame := cmp.Or(syntax.Frame, &sql.Frame{Start: sql.FrameBound{Unbounded: true}})
	call.Frame.Unit = map[sql.FrameUnit]plan.FrameUnit{sql.Range: plan.Range, sql.Rows: plan.Rows, sql.Groups: plan.Groups}[frame.Unit]
	if frame.Unit == sql.Groups && len(w.order) == 0 {
		syntax.Fail(fault.Invalid, "a GROUPS frame needs ORDER BY")
	}
	ends := []*plan.FrameBound{&call.Frame.Start, &call.Frame.End}
	for i, bound := range []sql.FrameBound{frame.Start, frame.End} {
		ends[i].Unbounded = bound.Unbounded
		switch {
		case bound.Offset == nil:
		case frame.Unit == sql.Range:
			call.bounds[i] = s.rangeBound(bound, w.order)
		default:
			if ends[i].Offset = s.rowCount(bound.Offset, "a frame offset"); ends[i].Offset < 0 {
				bound.Offset.Position().Fail(fault.Invalid, "a frame offset may not be NULL")
			}
			if bound.Preceding {
				ends[i].Offset *= -1
			}
		}
	}
	if bounds := call.inputs(); len(bounds) > 0 {
		t := s.unify(append(bounds, w.order[0].value)...)[0].Type
		if !t.Comparable(w.order[0].value.Type) {
			w.order[0].value = s.cast(w.order[0].value, t)
		}
		for i, bound := range call.bounds {
			if bound != nil {
				call.bounds[i] = s.cast(bound, t)
			}
		}
	}
	return call
}

// rangeBound returns the order key's value at one end of a RANGE frame.
func (s *scope) rangeBound(bound sql.FrameBound, order []sortValue) *expr.Expr {
	defer s.visit(bound.Offset.Position())()
	if len(order) != 1 {
		s.at.Fail(fault.Invalid, "a RANGE frame with an offset needs exactly one ORDER BY value")
	}
	key, offset := order[0].value, s.child(relation{}, "a frame offset").expr(bound.Offset)
	switch key.Type.Kind {
	case vector.Int:
		key = s.cast(key, vector.BigIntType)
	case vector.Decimal, vector.Float:
	case vector.Date, vector.Timestamp, vector.TimestampTZ, vector.Interval:
		offset = s.cast(offset, vector.IntervalType)
	default:
		s.at.Refuse(true, "a RANGE frame with an offset over values of type "+key.Type.String())
	}
	if offset.Type.Kind == vector.Text {
		offset = s.cast(offset, key.Type)
	}
	value := s.constant(offset, "a frame offset")
	if value.Null || vector.CompareValues(offset.Type, value, vector.Value{}) < 0 {
		s.at.Fail(fault.Invalid, "a frame offset may not be NULL or negative")
	}
	if bound.Preceding != order[0].descending {
		return s.call("-", key, offset)
	}
	return s.call("+", key, offset)
}

func (s *scope) addWindowCall(w *window, call windowCall) *expr.Expr {
	i := slices.IndexFunc(s.windows, func(other *window) bool {
		return sameExprs(w.partition, other.partition) && slices.EqualFunc(w.order, other.order, func(a, b sortValue) bool {
			return a.value.Same(b.value) && a.descending == b.descending && a.nullsFirst == b.nullsFirst
		})
	})
	if i < 0 {
		i, s.windows = len(s.windows), append(s.windows, w)
	}
	w = s.windows[i]
	for _, other := range w.calls {
		if other.Func == call.Func && other.Aggregate == call.Aggregate && other.Frame == call.Frame &&
			(other.bounds[0] == nil) == (call.bounds[0] == nil) && sameExprs(other.inputs(), call.inputs()) {
			return other.Result.Ref()
		}
	}
	w.calls = append(w.calls, call)
	s.checkCount(len(w.calls)+len(s.windows), "window functions")
	return call.Result.Ref()
}

func (s *scope) computeWindows(node *plan.Node) *plan.Node {
	for _, w := range s.windows {
		input, computed := s.compute(node, w.inputs()...)
		take := func(n int) (ids []expr.ColumnID) {
			ids, computed = plan.IDs(computed[:n]), computed[n:]
			return ids
		}
		operator, columns := &plan.Window{Partition: take(len(w.partition))}, input.Columns
		for _, key := range w.order {
			operator.Order = addKey(operator.Order, plan.SortKey{Column: take(1)[0], Descending: key.descending, NullsFirst: key.nullsFirst})
		}
		for _, call := range w.calls {
			call.Args = take(len(call.args))
			for i, end := range []*plan.FrameBound{&call.Frame.Start, &call.Frame.End} {
				if call.bounds[i] != nil {
					end.Value = take(1)[0]
				}
			}
			operator.Calls, columns = append(operator.Calls, call.WindowCall), append(columns, call.Result)
		}
		node = s.node(plan.Node{Window: operator}, columns, input)
	}
	return node
}
