package exec

import (
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
)

func (x *execution) project(node *plan.Node, in stream) stream {
	out := x.transform(in, node.Columns, func() (transformer, error) {
		program, err := expr.Compile(node.Project.Exprs, plan.IDs(in.columns))
		var result vector.Batch
		return func(batch *vector.Batch) (_ *vector.Batch, err error) {
			result.Len = batch.Len
			result.Columns, err = program.Eval(batch)
			return &result, err
		}, err
	})
	out.placement = strategy.Of(node, in.placement)
	return out
}
