package bind

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
)

// A subquery is joined to all outer rows, also those for which a CASE around it
// takes another branch. In CASE WHEN n > 0 THEN (SELECT sum(x / n) ...) END that
// would divide by zero, so such a subquery sees NULL for the values of those rows.

// branch is a place within CASE, reached when the conditions before it fail and its own holds.
type branch struct {
	around *branch
	failed []*expr.Expr
	held   *expr.Expr
}

// inBranch binds a part of CASE.
func (s *scope) inBranch(failed []*expr.Expr, held *expr.Expr, bind func() *expr.Expr) *expr.Expr {
	c := s.clause
	c.branch = &branch{c.branch, failed, held}
	defer s.enter(c)()
	return bind()
}

// guard returns whether a row reaches the current branch, if the subquery needs to know; otherwise nil.
func (s *scope) guard(node *plan.Node) *expr.Expr {
	if s.clause.branch == nil || !s.failsOnOuterValues(node, map[*plan.Node]bool{}) {
		return nil
	}
	reached := expr.Bool(true)
	for place := s.clause.branch; place != nil; place = place.around {
		var args []*expr.Expr
		for _, condition := range place.failed {
			args = append(args, condition, expr.Bool(false))
		}
		reached = s.call(expr.Case, append(args, place.held, reached, expr.Bool(false))...)
	}
	if reached.Volatile() || s.hasSubquery(reached) {
		return nil
	}
	return reached
}

func (b *binder) failsOnOuterValues(node *plan.Node, seen map[*plan.Node]bool) bool {
	free := b.freeColumns(node)
	if seen[node] || len(free) == 0 {
		return false
	}
	seen[node] = true
	isFree := func(id expr.ColumnID) bool { return slices.Contains(free, id) }
	return slices.ContainsFunc(ownExprs(node), func(e *expr.Expr) bool { return e.CanFail() && slices.ContainsFunc(e.Columns(), isFree) }) ||
		slices.ContainsFunc(node.Inputs, func(input *plan.Node) bool { return b.failsOnOuterValues(input, seen) })
}

// joinGuarded is joinSubquery with the outer values hidden during the join, where the guard fails.
func (b *binder) joinGuarded(rows *plan.Node, query *subquery) (*plan.Node, *expr.Expr) {
	rows, guard := b.compute(rows, query.guard)
	columns, hidden, restored := rows.Columns, map[expr.ColumnID]*expr.Expr{}, map[expr.ColumnID]*expr.Expr{}
	for _, c := range rows.Columns {
		if slices.Contains(query.reads, c.ID) {
			saved := b.newColumn(c.Name, c.Type)
			columns = append(columns, saved)
			hidden[saved.ID], hidden[c.ID], restored[c.ID] = c.Ref(), b.when(guard[0].Ref(), c.Ref()), saved.Ref()
		}
	}
	unguarded := *query
	unguarded.guard = nil
	rows, value := b.joinSubquery(b.redefine(rows, columns, hidden), &unguarded)
	return b.redefine(rows, rows.Columns, restored), value
}
