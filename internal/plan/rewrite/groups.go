package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// reduceGroups stops grouping by columns that the other group keys decide, and
// stops grouping at all where every group is one row.
func (o *optimizer) reduceGroups(node *plan.Node) *plan.Node {
	if node.Aggregate == nil || len(node.Aggregate.Groups) == 0 {
		return node
	}
	aggregate, input := node.Aggregate, node.Inputs[0]
	if o.unique(input, aggregate.Groups) {
		if exprs := ofOneRow(node); exprs != nil {
			return project(input, node.Columns, exprs)
		}
	}
	count := len(aggregate.Groups)
	if count == 1 {
		return node
	}
	dependencies := o.dependencies(nil, input)
	keys, results := slices.Clone(node.Columns[:count]), slices.Clone(node.Columns[count:])
	ids := plan.IDs(keys)
	for i := count - 1; i >= 0; i-- {
		key, others := keys[i], slices.Concat(ids[:i], ids[i+1:])
		if determines(dependencies, others, key.ID) {
			// The value passes through unchanged, so it keeps its ID.
			ids, keys, results = others, slices.Delete(keys, i, i+1), append(results, key)
			aggregate.Calls = append(aggregate.Calls, plan.AggregateCall{Func: plan.AnyValue, Arg: key.ID})
		}
	}
	aggregate.Groups, node.Columns = ids, slices.Concat(keys, results)
	return node
}

// ofOneRow returns an aggregate's columns as expressions of a group's only row, or nil.
func ofOneRow(node *plan.Node) []*expr.Expr {
	exprs := refs(node.Columns[:len(node.Aggregate.Groups)])
	for _, c := range node.Aggregate.Calls {
		if c.Func == plan.CountRows {
			exprs = append(exprs, count(1))
			continue
		}
		e := columnOf(node.Inputs[0], c.Arg).Ref()
		switch c.Func {
		case plan.Count:
			e = call(vector.BigIntType, expr.Case, call(vector.BoolType, expr.IsNull, e), count(0), count(1))
		case plan.SumCounts:
			e = call(vector.BigIntType, expr.Coalesce, e, count(0))
		case plan.Sum:
			var err error
			if e, err = expr.Cast(e, c.Func.ResultType(e.Type)); err != nil {
				return nil
			}
		default:
		}
		exprs = append(exprs, e)
	}
	return exprs
}

func count(n int64) *expr.Expr { return expr.Literal(vector.BigIntType, vector.Value{Int: n}) }
