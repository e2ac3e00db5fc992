package bind

import (
	"math/big"
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// The functions that return rows.
const (
	unnest         = "unnest"
	generateSeries = "generate_series"
)

// tableFunc binds a function in FROM. If it is asked to pad, and reports that
// it did, it yields one row of NULLs in place of none.
func (s *scope) tableFunc(function *sql.TableFunc, pad bool) (r relation, padded bool) {
	call := function.Call
	defer s.visit(call.Pos)()
	call.Refuse(call.Name != unnest && call.Name != generateSeries, "the function "+call.Name+" in FROM")
	checkPlainCall(call)
	args := s.exprs(call.Args)
	if series := s.series(call.Name, args, function.Ordinality); series != nil {
		r = relationOf(series)
	} else {
		lists := s.lists(call.Name, args)
		elements := each(lists, func(list *expr.Expr) plan.Column { return s.newColumn(call.Name, list.Type.Element()) })
		operator := plan.Unnest{Elements: elements, Outer: pad}
		if function.Ordinality {
			elements = append(slices.Clip(elements), s.newColumn("ordinality", vector.BigIntType))
			operator.Ordinality = elements[len(lists)].ID
		}
		r, padded = relationOf(s.keep(s.unnest(s.oneRow(), lists, operator), elements)), pad
	}
	first, single := r.columns[0], len(r.columns)-vector.Bit(function.Ordinality) == 1
	if single && function.Alias.Name.Text != "" {
		r.columns[0].Name = function.Alias.Name.Text
	}
	// As in PostgreSQL, a struct's members become columns; but a list of names that suits the whole struct names that.
	names := len(function.Alias.Columns)
	if !single || first.Type.Kind != vector.Struct || names > 0 && names <= len(r.columns) {
		return aliased(r, function.Alias, sql.Name{Pos: call.Pos, Text: call.Name}), padded
	}
	members := make([]*expr.Expr, len(first.Type.Fields))
	for i := range members {
		members[i] = s.field(first.Ref(), i)
	}
	node, computed := s.compute(r.node, members...)
	columns := make([]column, len(computed))
	for i, c := range computed {
		c.Name = first.Type.Fields[i].Name
		columns[i].Column = c
	}
	r = aliased(relation{node: node, columns: append(columns, r.columns[1:]...)}, function.Alias, sql.Name{Pos: call.Pos, Text: call.Name})
	r.tables[0].element = &first
	return r, padded
}

// series returns generate_series of constant integers, which needs no list; otherwise nil.
func (b *binder) series(name string, args []*expr.Expr, ordinality bool) *plan.Node {
	isConstantInt := func(arg *expr.Expr) bool { return arg.Type.Kind == vector.Int && arg.Value != nil && !arg.Value.Null }
	if constants, _ := plan.Partition(args, isConstantInt); name != generateSeries || len(constants) != len(args) || len(args) < 2 || len(args) > 3 {
		return nil
	}
	start, stop, step := args[0].Value.Int, args[1].Value.Int, int64(1)
	if len(args) == 3 {
		step = args[2].Value.Int
	}
	if step == 0 {
		b.at.Fail(fault.Invalid, "the step of generate_series may not be zero")
	}
	count := new(big.Int)
	if start == stop || (start < stop) == (step > 0) {
		count.Sub(big.NewInt(stop), big.NewInt(start)).Quo(count, big.NewInt(step)).Add(count, big.NewInt(1))
	}
	if !count.IsInt64() {
		b.at.Fail(fault.TooLarge, "generate_series would yield %s rows", count)
	}
	raw := b.newColumn(name, vector.BigIntType)
	node := b.node(plan.Node{Series: &plan.Series{Start: start, Step: step, Count: count.Int64()}}, []plan.Column{raw})
	value := b.cast(raw.Ref(), b.unify(args...)[0].Type)
	columns, values := []plan.Column{b.newColumn(name, value.Type)}, []*expr.Expr{value}
	if ordinality {
		steps := b.call("/", b.call("-", raw.Ref(), args[0]), expr.Int(step))
		columns, values = append(columns, b.newColumn("ordinality", vector.BigIntType)), append(values, b.call("+", steps, expr.Int(1)))
	}
	return b.project(node, columns, values)
}

// lists returns the lists whose elements a function yields.
func (b *binder) lists(name string, args []*expr.Expr) []*expr.Expr {
	if name == generateSeries {
		args = []*expr.Expr{b.call(name, args...)}
	}
	if len(args) == 0 {
		b.at.Fail(fault.Invalid, "unnest takes an array")
	}
	return each(args, func(arg *expr.Expr) *expr.Expr {
		if arg.Type.Kind == vector.Null {
			return expr.Null(vector.ListOf(vector.NullType))
		}
		if arg.Type.Kind != vector.List {
			b.at.Fail(fault.Invalid, "unnest takes an array, not %s", arg.Type)
		}
		return arg
	})
}

func (b *binder) unnest(input *plan.Node, lists []*expr.Expr, operator plan.Unnest) *plan.Node {
	input, computed := b.compute(input, lists...)
	operator.Lists = plan.IDs(computed)
	columns := slices.Concat(input.Columns, operator.Elements)
	if operator.Ordinality != 0 {
		columns = append(columns, plan.Column{ID: operator.Ordinality, Name: "ordinality", Type: vector.BigIntType})
	}
	return b.node(plan.Node{Unnest: &operator}, columns, input)
}

// setCall is a function that returns rows from within a select list.
type setCall struct {
	list    *expr.Expr
	element plan.Column
}

func (s *scope) setCall(call *sql.Call) *expr.Expr {
	if !s.clause.sets {
		call.Fail(fault.Invalid, "%s returns rows, which is not allowed in %s", call.Name, s.clause.name)
	}
	lists := s.lists(call.Name, s.exprs(call.Args))
	if len(lists) > 1 {
		call.Fail(fault.Invalid, "unnest of several arrays is allowed only in FROM")
	}
	for _, earlier := range s.sets {
		if s.spelledOut(earlier.list).Same(s.spelledOut(lists[0])) {
			return earlier.element.Ref()
		}
	}
	element := s.newColumn(call.Name, lists[0].Type.Element())
	s.sets = append(s.sets, setCall{lists[0], element})
	s.checkCount(len(s.sets), "functions that return rows")
	return element.Ref()
}

// expandSets runs calls side by side, except that one waits for those in its argument.
func (b *binder) expandSets(input *plan.Node, calls []setCall) *plan.Node {
	for len(calls) > 0 {
		unmade := idSet(each(calls, func(call setCall) plan.Column { return call.element }))
		var ready []setCall
		calls, ready = plan.Partition(calls, func(call setCall) bool {
			return slices.ContainsFunc(b.reads(call.list), func(id expr.ColumnID) bool { return unmade[id] })
		})
		elements := each(ready, func(call setCall) plan.Column { return call.element })
		input = b.unnest(input, each(ready, func(call setCall) *expr.Expr { return call.list }), plan.Unnest{Elements: elements})
	}
	return input
}
