package bind

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
)

// A subquery that only looks for a value among the elements of an array is
// array_contains, which the planner can hash and look up in an index.

// search is a subquery over the elements of one array and nothing else.
type search struct {
	list       *expr.Expr
	unnest     *plan.Node
	values     map[expr.ColumnID]*expr.Expr // of the columns above the unnest
	conditions []*expr.Expr
}

// searchOf returns nil for any other subquery.
func (b *binder) searchOf(node *plan.Node) *search {
	if slices.ContainsFunc(ownExprs(node), (*expr.Expr).Volatile) {
		return nil
	}
	if u := node.Unnest; u != nil {
		source := node.Inputs[0]
		if len(u.Lists) > 1 || u.Outer || source.Project == nil || !isBareRow(source.Inputs[0]) {
			return nil
		}
		list := definitions(source)[u.Lists[0]]
		if list.Volatile() || list.CanFail() {
			return nil
		}
		return &search{list: list, unnest: node, values: definitions(source)}
	}
	if node.Project == nil && node.Filter == nil {
		return nil
	}
	found := b.searchOf(node.Inputs[0])
	if found == nil {
		return nil
	}
	exprs := each(ownExprs(node), func(e *expr.Expr) *expr.Expr { return b.substitute(e, found.values) })
	if node.Filter != nil {
		found.conditions = append(found.conditions, exprs...)
		return found
	}
	for i, e := range exprs {
		found.values[node.Columns[i].ID] = e
	}
	return found
}

// listOf returns the array of a value that is the element or a member of it, or else nil.
func (f *search) listOf(value *expr.Expr) *expr.Expr {
	if value.Column == f.unnest.Unnest.Elements[0].ID {
		return f.list
	}
	if value.Func == expr.Member {
		if list := f.listOf(value.Args[0]); list != nil {
			return expr.MemberOf(list, value.Args[1].Value.Text)
		}
	}
	return nil
}

// searchTest returns a membership that EXISTS of the subquery implies, or nil, and whether the two are the same.
func (b *binder) searchTest(node *plan.Node) (test *expr.Expr, same bool) {
	found := b.searchOf(node)
	for i := 0; found != nil && i < len(found.conditions); i++ {
		condition := found.conditions[i]
		for side := 0; side < 2 && condition.Func == expr.Equal; side++ {
			list, x := found.listOf(condition.Args[side]), condition.Args[1-side]
			if list != nil && len(x.Type.Fields) == 0 && !x.CanFail() && len(readColumns(found.unnest, x)) == 0 {
				return b.call(expr.Coalesce, b.call("array_contains", list, x), expr.Bool(false)), len(found.conditions) == 1
			}
		}
	}
	return nil, false
}

// searchFor returns "x IN (the subquery)" as a membership, or nil.
func (b *binder) searchFor(x *expr.Expr, r relation) *expr.Expr {
	found := b.searchOf(r.node)
	if found == nil || len(found.conditions) > 0 || len(x.Type.Fields) > 0 {
		return nil
	}
	list := found.listOf(b.substitute(r.columns[0].Ref(), found.values))
	if list == nil {
		return nil
	}
	// A NULL array has no rows, so nothing is in it.
	return b.call(expr.Coalesce, b.call("array_contains", list, x), b.when(b.call(expr.IsNull, list), expr.Bool(false)))
}
