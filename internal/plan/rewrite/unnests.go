package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
)

// An Unnest above a join would fix the order of the joins on its elements: in
// FROM p, o, unnest(o.items) i WHERE i.sku = p.sku it would meet every pair of p and o.
// Beside the table that has its lists, it leaves all joins free, and an index can serve it.

// lowerUnnest moves an Unnest below the joins that it can.
func (o *optimizer) lowerUnnest(node *plan.Node) *plan.Node {
	if node.Unnest == nil {
		return node
	}
	var lists []*expr.Expr
	for _, id := range node.Unnest.Lists {
		lists = append(lists, columnOf(node.Inputs[0], id).Ref())
	}
	way, input, lists := o.belowJoins(node.Inputs[0], lists)
	if way == nil {
		return node
	}
	own := available(node)[len(node.Inputs[0].Columns):]
	o.expand(way, input, lists, *node.Unnest, own)
	return node.Inputs[0]
}

// belowJoins finds the lowest input of a join in node's tree that can compute the lists, or else node
// itself. It returns the nodes above that, and the lists over its columns.
func (o *optimizer) belowJoins(node *plan.Node, lists []*expr.Expr) (way route, input *plan.Node, there []*expr.Expr) {
	input, there = node, lists
	for passed := (route{}); opens(node, 0); {
		if passed = append(passed, node); node.Project != nil {
			lists = substituteAll(lists, node.Columns, node.Project.Exprs)
		}
		side := slices.IndexFunc(node.Inputs, func(input *plan.Node) bool {
			return !slices.ContainsFunc(lists, func(list *expr.Expr) bool {
				return !readsOnly(list, columnsOf(input)) || len(list.Columns()) == 0 || !o.safe(list) || !copyable(list)
			})
		})
		if side < 0 || side > 0 && node.Join.Kind != plan.Inner {
			break
		}
		if node.Join != nil {
			way, input, there = passed, node.Inputs[side], lists
		}
		node = node.Inputs[side]
	}
	return way, input, there
}

// expand puts an Unnest of the lists in input's place, and hands its own columns up the way.
func (o *optimizer) expand(way route, input *plan.Node, lists []*expr.Expr, operator plan.Unnest, own []plan.Column) {
	var computed extension
	operator.Lists = nil
	for _, list := range lists {
		operator.Lists = append(operator.Lists, computed.plain(o, list).Column)
	}
	wrap(input, func(rows *plan.Node) *plan.Node {
		node := over(computed.over(rows))
		node.Unnest, node.Columns = &operator, slices.Concat(node.Columns, own)
		return node
	})
	for _, column := range own {
		way.handUp(column)
	}
}
