package exec

import (
	"cmp"
	"slices"

	"github.com/joinbus/joinbus/internal/exec/order"
	"github.com/joinbus/joinbus/internal/exec/window"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
)

// window brings each partition to one node and one lane.
func (x *execution) window(node *plan.Node, in stream) (stream, error) {
	keys := positions(in.columns, node.Window.Partition)
	rows, err := x.regroup(node, in, keys, strategy.Of(node, in.placement))
	columns := slices.Clone(in.columns)
	for _, call := range node.Window.Calls {
		columns = append(columns, call.Result)
	}
	return stream{columns: columns, placement: strategy.Of(node, in.placement), run: func(c consumer) error {
		piles := x.newPiles(in.columns)
		partitions := partitioning{x: x, keys: keys, parallel: x.parallel, push: piles.add, end: func(lane int) error {
			p := piles.states[lane]
			if p == nil {
				return nil
			}
			defer p.hold.Release()
			piles.states[lane] = nil
			if err := p.hold.Add(p.bytes + window.WorkingBytes(node.Window)*int64(p.rows.Len)); err != nil {
				return err
			}
			result, err := window.Compute(p.rows, plan.IDs(in.columns), node.Window)
			if err != nil {
				return err
			}
			return pushAll(c.push, lane, result)
		}}
		// The rows are cached, piled and sorted, and each call adds a column.
		partitions.copies, partitions.rounds = 3+int64(len(node.Window.Calls))/4, 1
		partitions.oversized = func(s *side) error { return x.windowInOrder(node.Window, s, c.push) }
		return partitions.run(rows, 0)
	}}, err
}

// windowInOrder computes a window over any number of rows, by sorting them on disk first.
func (x *execution) windowInOrder(w *plan.Window, s *side, push sink) error {
	keys, hold := window.Keys(plan.IDs(s.columns), w), x.Memory.Hold()
	defer hold.Release()
	runs, err := x.sortedRuns(x.drain(s), keys, &hold)
	if err == nil {
		err = hold.Add(2 * x.Memory.Portion()) // for the three pieces that are computed together, and the next
	}
	if err != nil {
		return err
	}
	sorted := &window.Sorted{
		Window: w, Columns: s.columns, Memory: x.Memory, PieceBytes: x.Memory.Portion() / 2,
		Emit: func(rows *vector.Batch) error { return cmp.Or(x.ctx.Err(), pushAll(push, 0, rows)) },
	}
	if err := order.Merge(runs, keys, func(rows *vector.Batch) error { return cmp.Or(x.ctx.Err(), sorted.Add(rows)) }); err != nil {
		return err
	}
	return sorted.Finish()
}
