package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan/cost"
)

// simplify splits conditions at AND, drops those that are true, and takes out of
// each OR what all its branches share. A literal that is left is never true.
func (o *optimizer) simplify(conditions []*expr.Expr) []*expr.Expr {
	var result []*expr.Expr
	for _, condition := range conditions {
		switch {
		case condition.Func == expr.And:
			result = append(result, o.simplify(condition.Args)...)
		case condition.Func == expr.Or:
			result = append(result, o.factor(condition)...)
		case condition.Func == expr.Coalesce && len(condition.Args) == 2 && untrue(condition.Args[1]):
			result = append(result, o.simplify(condition.Args[:1])...)
		case condition.Func == "@>" && condition.Args[1].Func == "array" && len(condition.Args[1].Args) == 1:
			result = append(result, call(condition.Type, arrayContains, condition.Args[0], condition.Args[1].Args[0]))
		case !condition.IsTrue():
			result = append(result, condition)
		}
	}
	return result
}

// untrue reports whether e can only be false or NULL.
func untrue(e *expr.Expr) bool {
	if e.Func == expr.Case && len(e.Args) == 3 {
		return untrue(e.Args[1]) && untrue(e.Args[2])
	}
	return e.Value != nil && !e.IsTrue()
}

func neverTrue(conditions []*expr.Expr) bool {
	return slices.ContainsFunc(conditions, func(e *expr.Expr) bool { return e.Value != nil })
}

// factor turns (a AND b) OR (a AND c) into a, and b OR c.
func (o *optimizer) factor(or *expr.Expr) []*expr.Expr {
	var common []*expr.Expr
	for _, part := range or.Args[0].Conjuncts() {
		lacks := func(branch *expr.Expr) bool { return !holds(branch.Conjuncts(), part) }
		if !slices.ContainsFunc(or.Args[1:], lacks) && o.safe(part) {
			common = append(common, part)
		}
	}
	if len(common) == 0 {
		if list := listOf(or); list != nil {
			return []*expr.Expr{list}
		}
		return []*expr.Expr{or}
	}
	branches := make([]*expr.Expr, len(or.Args))
	for i, branch := range or.Args {
		branches[i] = expr.AllOf(slices.DeleteFunc(slices.Clone(branch.Conjuncts()), func(e *expr.Expr) bool { return holds(common, e) })...)
	}
	return o.simplify(append(common, expr.AnyOf(branches...)))
}

// maxCompared bounds the searches for equal conditions, which would otherwise take
// the square of their number. Missing one only means that it is tested twice, or later.
const maxCompared = 256

// holds reports whether a list has a condition, perhaps as an equality written the other way round.
func holds(list []*expr.Expr, e *expr.Expr) bool {
	return slices.ContainsFunc(list[:min(len(list), maxCompared)], func(other *expr.Expr) bool {
		return other.Same(e) || (e.Func == expr.Equal && other.Func == expr.Equal && e.Args[0].Same(other.Args[1]) && e.Args[1].Same(other.Args[0]))
	})
}

// listOf returns x IN (1, 2) for x = 1 OR x = 2, and nil for any other kind of OR.
func listOf(or *expr.Expr) *expr.Expr {
	var args []*expr.Expr
	for _, branch := range or.Args {
		if _, ok := cost.TestOf(branch); !ok || (branch.Func != expr.Equal && branch.Func != expr.In) {
			return nil
		}
		if args == nil {
			args = append(args, branch.Args[0])
		}
		if branch.Args[0].Column != args[0].Column {
			return nil
		}
		args = append(args, branch.Args[1:]...)
	}
	list, err := expr.Call(expr.In, args...)
	if err != nil {
		return nil
	}
	return list
}

// implied returns what an OR says of a set of columns alone, or nil. For
// (a.x = 1 AND b.y = 2) OR (a.x = 3 AND b.y = 4) and the columns of a, that is a.x IN (1, 3).
func (o *optimizer) implied(or *expr.Expr, set columnSet) *expr.Expr {
	if or.Func != expr.Or || readsOnly(or, set) {
		return nil
	}
	branches := make([]*expr.Expr, len(or.Args))
	for i, branch := range or.Args {
		var parts []*expr.Expr
		for _, part := range branch.Conjuncts() {
			if readsOnly(part, set) && o.safe(part) {
				parts = append(parts, part)
			} else if inner := o.implied(part, set); inner != nil {
				parts = append(parts, inner)
			}
		}
		if len(parts) == 0 {
			return nil
		}
		branches[i] = expr.AllOf(parts...)
	}
	return expr.AnyOf(branches...)
}

func (o *optimizer) allImplied(conditions []*expr.Expr, set columnSet) []*expr.Expr {
	var result []*expr.Expr
	for _, condition := range conditions {
		if e := o.implied(condition, set); e != nil {
			result = append(result, e)
		}
	}
	return o.simplify(result)
}
