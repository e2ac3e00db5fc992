package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
	"github.com/joinbus/joinbus/internal/vector"
)

// A join on array_contains(list, x) alone would test all pairs. Repeating each
// row for each distinct element of its list makes it an equality, which matches
// the same pairs once each. The repeats must vanish unless they match, so the
// list cannot be on a side whose rows the join keeps or yields just once.

func (o *optimizer) membership(condition *expr.Expr) (list, x *expr.Expr, ok bool) {
	if condition.Func != "array_contains" || !o.safe(condition) {
		return nil, nil, false
	}
	list, x = condition.Args[0], condition.Args[1]
	return list, x, list.Type.Kind == vector.List && list.Type.Element().Comparable(x.Type) && len(list.Columns()) > 0 && len(x.Columns()) > 0
}

// unnest repeats the rows of input, and returns the equality that stands for the membership.
func (o *optimizer) unnest(input *plan.Node, list, x *expr.Expr) (*plan.Node, *expr.Expr) {
	var computed extension
	distinct, element := computed.plain(o, call(list.Type, "array_distinct", list)), o.newColumn(list.Type.Element())
	element.Name = "element"
	node := over(computed.over(input))
	node.Unnest = &plan.Unnest{Lists: []expr.ColumnID{distinct.Column}, Elements: []plan.Column{element}}
	node.Columns = available(node)
	return o.model.Estimate(node), call(vector.BoolType, expr.Equal, x, element.Ref())
}

// unnestForJoin serves a left, semi, anti or mark join whose list is on the right, and returns the new right side.
func (o *optimizer) unnestForJoin(join *plan.Join, right *plan.Node) *plan.Node {
	isLeft := func(id expr.ColumnID) bool { return cost.Position(right, id) < 0 }
	if slices.ContainsFunc(join.Conditions, func(e *expr.Expr) bool { _, _, ok := cost.Sides(e, isLeft); return ok && cost.IsEquality(e) }) {
		return right
	}
	for i, condition := range join.Conditions {
		if list, x, ok := o.membership(condition); ok && readsOnly(list, columnsOf(right)) && readsOnly(x, isLeft) {
			right, join.Conditions[i] = o.unnest(right, list, x)
			break
		}
	}
	return right
}

// unnestForRegion serves an inner join, and returns the condition to use.
func (r *region) unnestForRegion(condition *expr.Expr) *expr.Expr {
	list, x, ok := r.membership(condition)
	if !ok {
		return condition
	}
	owner, others := r.graph.Reads(list), r.graph.Reads(x)
	if !r.isInner(owner) || others.Has(owner) || r.isLinked(owner|others) {
		return condition
	}
	r.link(owner | others)
	relation := &r.graph.Relations[owner.First()]
	relation.Node, condition = r.unnest(relation.Node, list, x)
	return condition
}
