package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
)

// shareCalls computes equal aggregate calls once. Counting a column that is never NULL is counting rows.
func (o *optimizer) shareCalls(node *plan.Node) *plan.Node {
	if node.Aggregate == nil {
		return node
	}
	input, groups := node.Inputs[0], len(node.Aggregate.Groups)
	columns := slices.Clone(node.Columns[:groups])
	var calls []plan.AggregateCall
	var copies extension
	for i, call := range node.Aggregate.Calls {
		if call.Func == plan.Count && o.neverNull(input, call.Arg) {
			call = plan.AggregateCall{Func: plan.CountRows}
		}
		call.Arg = firstAlike(input, call.Arg)
		if at := slices.Index(calls, call); at >= 0 {
			copies.define(node.Columns[groups+i], columns[groups+at].Ref())
		} else {
			calls, columns = append(calls, call), append(columns, node.Columns[groups+i])
		}
	}
	node.Aggregate.Calls, node.Columns = calls, columns
	return copies.over(node)
}

// firstAlike returns the first column of node that is computed as id is.
func firstAlike(node *plan.Node, id expr.ColumnID) expr.ColumnID {
	if node.Project == nil || id == 0 {
		return id
	}
	e := node.Project.Exprs[cost.Position(node, id)]
	if e.Volatile() {
		return id
	}
	return node.Columns[slices.IndexFunc(node.Project.Exprs, e.Same)].ID
}
