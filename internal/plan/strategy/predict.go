package strategy

import (
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// Predict returns the decision that each join would get if the planner's estimates were true.
func Predict(q *plan.Query, nodes int) map[*plan.Node]Decision {
	decisions := map[*plan.Node]Decision{}
	shared := make([]Placement, len(q.Shared))
	var visit func(*plan.Node) Placement
	visit = func(node *plan.Node) Placement {
		inputs := make([]Placement, max(len(node.Inputs), 1))
		for i, input := range node.Inputs {
			inputs[i] = visit(input)
		}
		if node.Shared != nil {
			inputs[0] = shared[node.Shared.Index]
		}
		if node.Join == nil {
			return Of(node, inputs[0])
		}
		var sides [2]Side
		for side := range sides {
			sides[side] = Estimate(node, side, inputs[side], q.Strategy)
		}
		decisions[node] = Choose(node.Join, sides, nodes, q.Strategy)
		return decisions[node].Output(node.Join, inputs[Left], inputs[Right])
	}
	for i, tree := range q.Shared {
		shared[i] = visit(tree)
	}
	visit(q.Root)
	return decisions
}

// Estimate guesses the size of one input of a join, after the join's own filter.
func Estimate(node *plan.Node, side int, placement Placement, asked plan.Strategy) Side {
	input, join := node.Inputs[side], node.Join
	rows := input.Rows
	if side != BuildSide(join) && UsesFilters(asked) && join.Kind == plan.Inner && len(join.Keys) > 0 {
		rows = min(rows, node.Rows)
	}
	width := 1.0
	for _, column := range input.Columns {
		width += [...]float64{vector.IntClass: 3, vector.FloatClass: 8, vector.TextClass: 16, vector.ListClass: 64, vector.StructClass: 32}[column.Type.Class()]
	}
	return Side{Placement: placement, Rows: rows, Bytes: rows * width}
}
