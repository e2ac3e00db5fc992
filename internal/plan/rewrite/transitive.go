package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
)

// classes is disjoint sets of columns that are known to be equal.
type classes [][]plan.Column

func equatesColumns(e *expr.Expr) bool {
	return e.Func == expr.Equal && e.Args[0].Column != 0 && e.Args[1].Column != 0 && e.Args[0].Column != e.Args[1].Column
}

func (c classes) find(id expr.ColumnID) int {
	return slices.IndexFunc(c, func(members []plan.Column) bool {
		return slices.ContainsFunc(members, func(member plan.Column) bool { return member.ID == id })
	})
}

// add records an equality of two columns.
func (c *classes) add(equality *expr.Expr) {
	var at [2]int
	for i, arg := range equality.Args {
		if at[i] = c.find(arg.Column); at[i] < 0 {
			at[i], *c = len(*c), append(*c, []plan.Column{{ID: arg.Column, Type: arg.Type}})
		}
	}
	if first, second := min(at[0], at[1]), max(at[0], at[1]); first != second {
		(*c)[first] = append((*c)[first], (*c)[second]...)
		*c = slices.Delete(*c, second, second+1)
	}
}

// transitive returns the new conditions that follow from equalities: a.k = b.k and a.k < 5 give b.k < 5.
func (o *optimizer) transitive(conditions []*expr.Expr) []*expr.Expr {
	var equal classes
	for _, condition := range conditions {
		if equatesColumns(condition) {
			equal.add(condition)
		}
	}
	if len(equal) == 0 {
		return nil
	}
	var derived []*expr.Expr
	for _, condition := range conditions {
		test, ok := cost.TestOf(condition)
		at := equal.find(test.Column)
		if !ok || at < 0 || len(test.Values) == 0 {
			continue
		}
		for _, member := range equal[at] {
			if member.ID == test.Column || len(derived) == maxCompared {
				continue
			}
			copied := substitute(condition, []plan.Column{{ID: test.Column}}, []*expr.Expr{member.Ref()})
			if !holds(conditions, copied) && !holds(derived, copied) {
				derived = append(derived, copied)
			}
		}
	}
	return o.simplify(derived)
}
