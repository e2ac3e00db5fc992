package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
	"github.com/joinbus/joinbus/internal/vector"
)

// groupFirst aggregates one input of a join before the join, where that pays.
//
// If every call reads only that input, its rows can be grouped by the columns
// that the join and the group keys read. The join repeats a partial result as
// often as it would have repeated each of its rows, and the aggregate above merges them.
func (o *optimizer) groupFirst(node *plan.Node) *plan.Node {
	if node.Aggregate == nil {
		return node
	}
	join := node.Inputs[0]
	if join.Project != nil {
		join = join.Inputs[0]
	}
	if join.Join == nil || (join.Join.Kind != plan.Inner && join.Join.Kind != plan.Left) ||
		slices.ContainsFunc(join.Join.Conditions, (*expr.Expr).Volatile) {
		return node
	}
	read := columnsRead(join)
	for _, id := range node.Aggregate.Groups {
		key := sourceOf(node, id)
		if key.Volatile() {
			return node
		}
		read = appendRead(read, key)
	}
	for side, input := range join.Inputs {
		keys := slices.DeleteFunc(slices.Clone(input.Columns), func(c plan.Column) bool { return !slices.Contains(read, c.ID) })
		// Equal floats and intervals can differ to other functions, as 0 and -0 do.
		inexact := func(c plan.Column) bool {
			return c.Type.Kind == vector.Float || c.Type.Kind == vector.Interval || len(c.Type.Fields) > 0
		}
		if len(keys) == 0 || slices.ContainsFunc(keys, inexact) || !o.splits(node, join, side) {
			continue
		}
		if ids := plan.IDs(keys); o.model.PaysToGroupFirst(node, join, side, ids, o.finishes(node, join, side, ids)) {
			o.splitAggregate(node, join, side, keys)
			break
		}
	}
	return node
}

// sourceOf returns a column of an aggregate's input as an expression over what is below any Project.
func sourceOf(aggregate *plan.Node, id expr.ColumnID) *expr.Expr {
	input := aggregate.Inputs[0]
	if input.Project == nil {
		return columnOf(input, id).Ref()
	}
	return input.Project.Exprs[cost.Position(input, id)]
}

func pads(join *plan.Node, side int) bool { return join.Join.Kind == plan.Left && side == 1 }

// splits reports whether every call can start on one side of the join, which has rows that will not match.
func (o *optimizer) splits(node, join *plan.Node, side int) bool {
	own := columnsOf(join.Inputs[side])
	return !slices.ContainsFunc(node.Aggregate.Calls, func(c plan.AggregateCall) bool {
		if c.Func == plan.CountRows {
			return false
		}
		arg := sourceOf(node, c.Arg)
		overflows := c.Func == plan.Sum && (arg.Type.Kind == vector.Interval || arg.Type.Precision == vector.MaxPrecision)
		return !readsOnly(arg, own) || !o.safe(arg) || overflows || (pads(join, side) && !arg.NullWhen(own))
	})
}

// finishes reports whether grouping a side by the given columns would leave one row a group after the join.
func (o *optimizer) finishes(node, join *plan.Node, side int, ids []expr.ColumnID) bool {
	var groups []expr.ColumnID
	for _, id := range node.Aggregate.Groups {
		groups = append(groups, sourceOf(node, id).Column)
	}
	grouped := *join
	grouped.Inputs = slices.Clone(join.Inputs)
	grouped.Inputs[side] = &plan.Node{Columns: join.Inputs[side].Columns, Aggregate: &plan.Aggregate{Groups: ids}}
	return o.unique(&grouped, groups)
}

func (o *optimizer) splitAggregate(node, join *plan.Node, side int, keys []plan.Column) {
	input := join.Inputs[side]
	partial := &plan.Node{Columns: keys, Aggregate: &plan.Aggregate{Groups: plan.IDs(keys)}}
	var before, after extension
	for _, key := range node.Columns[:len(node.Aggregate.Groups)] {
		if e := sourceOf(node, key.ID); e.Column != key.ID {
			after.define(key, e)
		}
	}
	for i, c := range node.Aggregate.Calls {
		result := node.Columns[len(node.Aggregate.Groups)+i]
		result.ID = o.query.NewID()
		merged := result.Ref()
		if c.Func != plan.CountRows {
			c.Arg = before.plain(o, sourceOf(node, c.Arg)).Column
		}
		if pads(join, side) && c.Func.Merge() == plan.SumCounts {
			// A padded row is one row, and holds no value.
			merged = call(result.Type, expr.Coalesce, merged, count(int64(vector.Bit(c.Func == plan.CountRows))))
		}
		partial.Columns, partial.Aggregate.Calls = append(partial.Columns, result), append(partial.Aggregate.Calls, c)
		node.Aggregate.Calls[i] = plan.AggregateCall{Func: c.Func.Merge(), Arg: after.plain(o, merged).Column}
	}
	partial.Inputs = []*plan.Node{before.over(input)}
	o.model.Estimate(partial)
	join.Inputs[side] = o.groupFirst(partial)
	join.Columns, join.Rows = joinColumns(join), max(node.Rows, join.Rows*partial.Rows/input.Rows)
	if pads(join, side) {
		join.Rows = max(join.Rows, join.Inputs[0].Rows)
	}
	node.Inputs[0] = after.over(join)
}
