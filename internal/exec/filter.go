package exec

import (
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

func (x *execution) filter(node *plan.Node, in stream) stream {
	return x.where(in, node.Columns, func() (selector, error) {
		filter, err := expr.CompileFilter(node.Filter.Conditions, plan.IDs(in.columns))
		return filter.Select, err
	})
}

// selector returns the rows of a batch that go on, ascending.
type selector func(*vector.Batch) ([]int32, error)

// where returns the given columns of the selected rows.
func (x *execution) where(in stream, columns []plan.Column, create func() (selector, error)) stream {
	from := positions(in.columns, plan.IDs(columns))
	return x.transform(in, columns, func() (transformer, error) {
		selectRows, err := create()
		all, some := new(vector.Batch), vector.NewBatch(plan.Types(columns))
		return func(batch *vector.Batch) (*vector.Batch, error) {
			rows, err := selectRows(batch)
			all.Len, all.Columns = batch.Len, batch.Pick(from, all.Columns)
			if err != nil || len(rows) == batch.Len {
				return all, err
			}
			some.Gather(all, rows)
			return some, nil
		}, err
	})
}
