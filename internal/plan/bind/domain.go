package bind

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
)

// This file is the general way to free a subquery of its outer columns, after
// Neumann and Kemper, "Unnesting Arbitrary Queries": the distinct outer values,
// the domain, are joined in where the subquery first needs them, and each operator
// above then keeps the rows of different values apart. Within the subquery the
// domain's columns have the outer columns' own IDs, so no expression changes.

// overDomain prepares a pushed tree for the join with the left side.
func (c *correlation) overDomain(pushed *plan.Node) probe {
	renamed, _, conditions := c.pairUp(pushed, c.outer)
	return probe{renamed, conditions}
}

// push returns a tree that yields the node's rows for every value of the domain, with that value.
func (c *correlation) push(node *plan.Node) *plan.Node {
	if c.domain == nil {
		c.left = c.share(c.left)
		c.domain, c.pushed = c.share(c.aggregate(c.left, c.outer)), map[*plan.Node]*plan.Node{}
	}
	if c.pushed[node] == nil {
		c.pushed[node] = c.pushOnce(node)
	}
	return c.pushed[node]
}

func (c *correlation) pushOnce(node *plan.Node) *plan.Node {
	columns := slices.Concat(node.Columns, c.outer)
	switch {
	case !c.isCorrelated(node):
		return c.join(plan.Inner, node, c.domain)
	case node.Join != nil:
		return c.pushJoin(node, columns)
	case node.Union != nil:
		return c.node(*node, columns, each(node.Inputs, func(input *plan.Node) *plan.Node {
			return c.keep(c.push(input), slices.Concat(input.Columns, c.outer))
		})...)
	case node.Limit != nil:
		return c.pushLimit(node)
	}
	input := c.push(node.Inputs[0])
	switch {
	case node.Shared != nil:
		return c.share(c.keep(input, columns))
	case node.Sort != nil:
		return input
	case node.Project != nil:
		return c.redefine(input, columns, definitions(node))
	case isTotal(node):
		grouped := c.overDomain(c.regroup(node, input, c.outer))
		return c.zeroCounts(c.join(plan.Left, c.domain, grouped.node, grouped.conditions...), node, columns)
	case node.Aggregate != nil:
		return c.regroup(node, input, c.outer)
	case node.Window != nil:
		window := *node.Window
		window.Partition = slices.Concat(window.Partition, plan.IDs(c.outer))
		return c.node(plan.Node{Window: &window}, columns, input)
	default: // Filter, Unnest
		return c.node(*node, merged(input.Columns, columns), input)
	}
}

// pushLimit numbers the rows of each value.
func (c *correlation) pushLimit(node *plan.Node) *plan.Node {
	numbered, row := c.number(c.push(node.Inputs[0]), "row_number", c.outer, ordering(node))
	var conditions []*expr.Expr
	if offset := node.Limit.Offset; offset > 0 {
		conditions = append(conditions, c.call(expr.Greater, row.Ref(), expr.Int(offset)))
	}
	if node.Limit.Count >= 0 {
		conditions = append(conditions, c.call(expr.LessEqual, row.Ref(), expr.Int(node.Limit.Offset+node.Limit.Count)))
	}
	return c.filter(numbered, conditions...)
}

func (c *correlation) pushJoin(node *plan.Node, columns []plan.Column) *plan.Node {
	join, left, right := *node.Join, node.Inputs[0], node.Inputs[1]
	switch {
	case join.Kind != plan.Full && !c.isCorrelated(right):
		return c.keep(c.joinAs(&join, c.push(left), right), columns)
	case join.Kind == plan.Inner && !c.isCorrelated(left):
		return c.keep(c.joinAs(&join, left, c.push(right)), columns)
	}
	// Keeping only what each side had stops two copies of one subtree from clashing.
	left = c.keep(c.push(left), slices.Concat(left.Columns, c.outer))
	right, copies, same := c.pairUp(c.keep(c.push(right), slices.Concat(right.Columns, c.outer)), c.outer)
	join.Conditions = append(same, join.Conditions...)
	values := map[expr.ColumnID]*expr.Expr{}
	if join.Kind == plan.Full {
		for i, outer := range c.outer {
			values[outer.ID] = c.call(expr.Coalesce, outer.Ref(), copies[i].Ref())
		}
	}
	return c.redefine(c.joinAs(&join, left, right), columns, values)
}
