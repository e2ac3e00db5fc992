package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
)

// A condition that can fail, such as 10 / x > 1, must not meet a row that an
// earlier condition or a join would have removed. Safe conditions may overtake it.

// safe reports whether e may be evaluated on any rows, any number of times.
func (o *optimizer) safe(e *expr.Expr) bool { return !o.canFail(e) && !e.Volatile() }

// needsGuard reports whether e can fail other than by overflow. People guard
// casts and divisions with conditions and joins; ON a.day = b.day + 1 they expect to be hashed.
func needsGuard(e *expr.Expr) bool {
	if e.Func == "+" || e.Func == "-" || e.Func == "*" || cost.IsEquality(e) || cost.IsRange(e) {
		return slices.ContainsFunc(e.Args, needsGuard)
	}
	return e.CanFail()
}

// safeOn picks the safe conditions that read only the given columns.
func (o *optimizer) safeOn(conditions []*expr.Expr, set columnSet) (moved, stay []*expr.Expr) {
	return plan.Partition(conditions, func(e *expr.Expr) bool { return readsOnly(e, set) && o.safe(e) })
}

// movable picks the conditions on the given columns that may go below an operator which removes no rows.
func (o *optimizer) movable(conditions []*expr.Expr, set columnSet) (moved, stay []*expr.Expr) {
	return o.movableIf(conditions, func(e *expr.Expr) bool { return readsOnly(e, set) })
}

func (o *optimizer) movableIf(conditions []*expr.Expr, fits func(*expr.Expr) bool) (moved, stay []*expr.Expr) {
	stayed := false
	return plan.Partition(o.safeFirst(conditions), func(e *expr.Expr) bool {
		moves := fits(e) && !e.Volatile() && (!stayed || !o.canFail(e))
		stayed = stayed || !moves
		return moves
	})
}

func (o *optimizer) safeFirst(conditions []*expr.Expr) []*expr.Expr {
	first, last := plan.Partition(conditions, o.safe)
	return append(first, last...)
}
