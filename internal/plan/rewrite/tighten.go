package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
)

// tightenJoin returns a join of a stricter kind if the conditions above it remove the difference, or nil.
func (o *optimizer) tightenJoin(node *plan.Node, d descent) *plan.Node {
	join, left, right := node.Join, node.Inputs[0], node.Inputs[1]
	refusesPadding := func(side *plan.Node) bool {
		return rejectsNull(d.conditions, columnsOf(side)) || rejectsNull(d.above, columnsOf(side))
	}
	switch {
	case join.Kind == plan.Full && refusesPadding(left):
		join.Kind = plan.Left
	case join.Kind == plan.Full && refusesPadding(right):
		join.Kind, node.Inputs = plan.Left, []*plan.Node{right, left}
	case join.Kind == plan.Left && refusesPadding(right):
		join.Kind = plan.Inner
	case join.Kind == plan.Left && wantsOnlyPadding(node, d.conditions):
		var padding extension
		for _, column := range right.Columns {
			padding.define(column, expr.Null(column.Type))
		}
		return narrowed(node, plan.Anti, padding)
	case join.Kind == plan.Mark:
		return o.tightenMark(node, d.conditions)
	default:
		return nil
	}
	return node
}

func rejectsNull(conditions []*expr.Expr, set columnSet) bool {
	return slices.ContainsFunc(conditions, func(e *expr.Expr) bool { return e.RejectsNull(set) })
}

// wantsOnlyPadding finds LEFT JOIN r ON r.k = l.k WHERE r.k IS NULL.
func wantsOnlyPadding(node *plan.Node, conditions []*expr.Expr) bool {
	return slices.ContainsFunc(conditions, func(e *expr.Expr) bool {
		return e.Func == expr.IsNull && columnsOf(node.Inputs[1])(e.Args[0].Column) &&
			rejectsNull(node.Join.Conditions, func(id expr.ColumnID) bool { return id == e.Args[0].Column })
	})
}

// tightenMark makes a semi join of one whose mark must be true, and an anti join of one whose mark must be false.
func (o *optimizer) tightenMark(node *plan.Node, conditions []*expr.Expr) *plan.Node {
	mark := markColumn(node.Join)
	for _, condition := range conditions {
		if !slices.Contains(condition.Columns(), mark.ID) {
			continue
		}
		for _, kind := range []plan.JoinKind{plan.Semi, plan.Anti} {
			otherwise := substitute(condition, []plan.Column{mark}, []*expr.Expr{expr.Bool(kind != plan.Semi)})
			if neverTrue(o.simplify([]*expr.Expr{otherwise})) {
				var known extension
				known.define(mark, expr.Bool(kind == plan.Semi))
				return narrowed(node, kind, known)
			}
		}
	}
	return nil
}

// narrowed makes a semi or anti join of node, with constants for the columns that it no longer yields.
func narrowed(node *plan.Node, kind plan.JoinKind, constants extension) *plan.Node {
	node.Join.Kind, node.Join.Mark = kind, 0
	node.Columns = joinColumns(node)
	return constants.over(node)
}
