package exec

import (
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
)

func (x *execution) values(node *plan.Node) (stream, error) {
	rows := vector.NewBatch(plan.Types(node.Columns))
	if x.Self == 0 {
		rows.Len = len(node.Values.Rows)
	}
	for _, row := range node.Values.Rows[:rows.Len] {
		for i, e := range row {
			value, err := constant(e)
			if err != nil {
				return stream{}, err
			}
			rows.Columns[i].AppendValue(value)
		}
	}
	return x.ofBatch(node.Columns, strategy.Of(node, strategy.Placement{}), rows), nil
}

func constant(e *expr.Expr) (vector.Value, error) {
	if e.Value != nil {
		return *e.Value, nil
	}
	program, err := expr.Compile([]*expr.Expr{e}, nil)
	if err != nil {
		return vector.Value{}, err
	}
	result, err := program.Eval(&vector.Batch{Len: 1})
	if err != nil {
		return vector.Value{}, err
	}
	return result[0].Value(0), nil
}

func (x *execution) series(node *plan.Node) stream {
	const taskRows = 8 * vector.BatchRows
	series, placement := node.Series, strategy.Of(node, strategy.Placement{})
	share := series.Count
	if !placement.Single {
		share = series.Count/int64(x.Nodes) + 1
	}
	first := min(share*int64(x.Self), series.Count)
	count := int(min(share, series.Count-first))
	return stream{columns: node.Columns, placement: placement, run: func(c consumer) error {
		return x.parallel(count/taskRows+1, count, func(worker, task int) error {
			batch := vector.NewBatch(plan.Types(node.Columns))
			for from, end := task*taskRows, min((task+1)*taskRows, count); from < end; from += batch.Len {
				batch.Len = min(end-from, vector.BatchRows)
				for _, column := range batch.Columns {
					column.Reset(batch.Len)
					for i := range column.Ints {
						column.Ints[i] = series.Start + (first+int64(from+i))*series.Step
					}
				}
				if err := c.push(worker, batch); err != nil {
					return err
				}
			}
			x.progress.read(node, min(taskRows, count-task*taskRows), count)
			return nil
		})
	}}
}

func (x *execution) inbound(node *plan.Node) stream {
	if given := node.Inbound.Given; given > 0 && x.Self == 0 {
		return x.ofBatch(node.Columns, strategy.Of(node, strategy.Placement{}), x.Given[given-1])
	}
	return stream{columns: node.Columns, placement: strategy.Of(node, strategy.Placement{}), run: func(c consumer) error {
		if x.Self != 0 {
			return nil
		}
		return x.together(x.Workers, func(worker int) error {
			return each(func() (*vector.Batch, error) { return x.Inbound(x.ctx) },
				func(batch *vector.Batch) error {
					if c.anyLength && batch.Len > 0 {
						return c.push(worker, batch)
					}
					return pushAll(c.push, worker, batch)
				})
		})
	}}
}

// sharedRows computes a shared tree when it is first read, and keeps it until the query ends.
func (x *execution) sharedRows(node *plan.Node) (stream, error) {
	index := node.Shared.Index
	if x.shared[index] == nil {
		in, err := x.compile(x.query.Shared[index], nil)
		if err != nil {
			return stream{}, err
		}
		if x.shared[index], err = x.cache(in); err != nil {
			return stream{}, err
		}
	}
	shared := x.shared[index]
	out := x.rearrange(x.replay(shared), node.Columns, positions(shared.columns, node.Shared.Sources))
	out.placement = strategy.Of(node, shared.placement)
	return out, nil
}
