package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
)

// keyedJoin makes a join's node. Equalities between its sides become keys; if there
// are none, the operands of its range conditions become columns, so that it can sort.
func (o *optimizer) keyedJoin(join *plan.Join, left, right *plan.Node) *plan.Node {
	inputs := []*plan.Node{left, right}
	var computed [2]extension
	var kept []*expr.Expr
	operand := func(e *expr.Expr, side int) *expr.Expr {
		return computed[side].plain(o, guarded(e, kept, columnsOf(inputs[side])))
	}
	for _, condition := range join.Conditions {
		l, r, ok := cost.Sides(condition, columnsOf(left))
		if ok && cost.IsEquality(condition) && !condition.Volatile() && (len(join.Keys) == 0 || !needsGuard(condition)) {
			join.Keys = append(join.Keys, plan.JoinKey{Left: operand(l, 0).Column, Right: operand(r, 1).Column, NullSafe: condition.Func == expr.NotDistinct})
		} else {
			kept = append(kept, condition)
		}
	}
	if len(join.Keys) == 0 {
		kept = nil
		for _, condition := range join.Conditions {
			if l, _, ok := cost.Sides(condition, columnsOf(left)); ok && !condition.Volatile() && !needsGuard(condition) {
				side := slices.Index(condition.Args, l)
				condition = call(condition.Type, condition.Func, operand(condition.Args[0], side), operand(condition.Args[1], 1-side))
			}
			kept = append(kept, condition)
		}
	}
	join.Conditions = kept
	node := &plan.Node{Join: join, Inputs: []*plan.Node{computed[0].over(left), computed[1].over(right)}}
	node.Columns = joinColumns(node)
	return node
}

// guarded returns e, or NULL for the rows that fail an earlier condition on e's own side, if e could fail on those.
func guarded(e *expr.Expr, earlier []*expr.Expr, side columnSet) *expr.Expr {
	guards, _ := plan.Partition(earlier, func(guard *expr.Expr) bool { return readsOnly(guard, side) && !guard.Volatile() })
	if len(guards) == 0 || !e.CanFail() {
		return e
	}
	return call(e.Type, expr.Case, expr.AllOf(guards...), e, expr.Null(e.Type))
}
