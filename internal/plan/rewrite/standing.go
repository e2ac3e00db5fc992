package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
)

// Standing rewrites a query whose endless trees, those that read a stream, come
// a few rows at a time. The first of them leads each run of inner joins, and the
// joins above them get their keys. Every other tree is left for Optimize.
// Statistics play no part, since the query outlives them.
func Standing(q *plan.Query, endless func(*plan.Node) bool) {
	o := &optimizer{Options: Options{Nodes: 1, NoStatistics: true}, query: q, model: cost.NewModel(q, 1)}
	var lead rule
	lead = func(node *plan.Node) *plan.Node {
		if !endless(node) || !isInnerJoin(node) {
			return rewriteInputs(node, lead)
		}
		var run innerJoins
		run.collect(node, lead)
		return run.ledBy(slices.IndexFunc(run.relations, endless))
	}
	q.Root = keepingColumns(q.Root, lead)
	o.pruneColumns()
	o.apply(o.pushConditions)
	q.Root = keepingColumns(q.Root, bottomUp(func(node *plan.Node) *plan.Node {
		if node.Join == nil || !endless(node) {
			return node
		}
		if at, side := o.findMembership(node, true); at >= 0 && node.Join.Kind == plan.Inner {
			node = o.hashMembership(node, at, side)
		}
		// Two streams with no key keep their conditions as written, which is where their interval is read.
		if endless(node.Inputs[1]) && !equates(node.Join.Conditions, node.Inputs[0], node.Inputs[1]) {
			return node
		}
		return o.keyedJoin(node.Join, node.Inputs[0], node.Inputs[1])
	}))
	o.pruneColumns()
}

// isInnerJoin looks through filters.
func isInnerJoin(node *plan.Node) bool {
	if node.Filter != nil {
		return isInnerJoin(node.Inputs[0])
	}
	return node.Join != nil && node.Join.Kind == plan.Inner
}

// innerJoins is a tree of inner joins and filters, taken apart.
type innerJoins struct {
	relations  []*plan.Node
	conditions []*expr.Expr
}

func (r *innerJoins) collect(node *plan.Node, inside rule) {
	if !isInnerJoin(node) {
		r.relations = append(r.relations, inside(node))
		return
	}
	for _, input := range node.Inputs {
		r.collect(input, inside)
	}
	if node.Filter != nil {
		r.conditions = append(r.conditions, node.Filter.Conditions...)
	} else {
		r.conditions = append(r.conditions, node.Join.Conditions...)
	}
}

// ledBy joins the other relations to one of them, in the order written, except that those with a key go first.
func (r *innerJoins) ledBy(first int) *plan.Node {
	tree := r.relations[first]
	rest := slices.Delete(r.relations, first, first+1)
	for len(rest) > 0 {
		next := max(0, slices.IndexFunc(rest, func(other *plan.Node) bool { return equates(r.conditions, tree, other) }))
		left, right := columnsOf(tree), columnsOf(rest[next])
		tree = joinOf(plan.Inner, tree, rest[next])
		tree.Join.Conditions, r.conditions = plan.Partition(r.conditions, func(e *expr.Expr) bool {
			return readsOnly(e, columnsOf(tree)) && !readsOnly(e, left) && !readsOnly(e, right)
		})
		rest = slices.Delete(rest, next, next+1)
	}
	return filter(tree, r.conditions)
}

// equates reports whether one of the conditions can be a key between two trees.
func equates(conditions []*expr.Expr, left, right *plan.Node) bool {
	return slices.ContainsFunc(conditions, func(e *expr.Expr) bool {
		_, other, ok := cost.Sides(e, columnsOf(left))
		return ok && cost.IsEquality(e) && readsOnly(other, columnsOf(right))
	})
}
