package exec

import (
	"io"
	"slices"

	"github.com/joinbus/joinbus/internal/exec/order"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

func sortKeys(columns []plan.Column, keys []plan.SortKey) []order.Key {
	placed := make([]order.Key, len(keys))
	for i, key := range keys {
		placed[i] = order.Key{Column: position(columns, key.Column), Descending: key.Descending, NullsFirst: key.NullsFirst}
	}
	return placed
}

// sort has each lane sort its own rows, and merges the runs. A lane that is short of memory spills a run early.
func (x *execution) sort(node *plan.Node, in stream) (stream, error) {
	piles, keys := x.newPiles(in.columns), sortKeys(in.columns, node.Sort.Keys)
	sorted := func(p *pile) order.Run { return runOf(p.rows, order.Sort(p.rows, keys), in.columns) }
	spilled := make([][]order.Run, x.lanes())
	err := in.run(consumer{push: func(lane int, batch *vector.Batch) error {
		err := piles.add(lane, batch)
		p := piles.states[lane]
		if err != nil || p.bytes < x.Memory.Portion() || !x.Memory.Scarce() && p.bytes < 3*x.Memory.Portion() {
			return err
		}
		defer p.hold.Release()
		run := joinstate.NewCache(plan.Types(in.columns), 1, x.Memory)
		run.SpillPast(0)
		err = each(sorted(p), func(batch *vector.Batch) error { return run.Keep(0, batch) })
		piles.states[lane], spilled[lane] = nil, append(spilled[lane], run.Reader(nil))
		return err
	}})
	if err != nil {
		return stream{}, err
	}
	used, rows := piles.used(), 0
	for _, p := range used {
		rows += p.rows.Len
	}
	runs := make([]order.Run, len(used))
	err = x.parallel(len(used), rows, func(_, i int) error {
		runs[i] = sorted(used[i])
		return nil
	})
	return x.mergeRuns(node, in, append(runs, slices.Concat(spilled...)...), keys).andFinally(func() {
		for _, p := range used {
			p.hold.Release()
		}
	}), err
}

// runOf yields the given rows in batches.
func runOf(rows *vector.Batch, sorted []int32, columns []plan.Column) order.Run {
	out := vector.NewBatch(plan.Types(columns))
	return func() (*vector.Batch, error) {
		n := min(len(sorted), vector.BatchRows)
		if n == 0 {
			return nil, io.EOF
		}
		out.Gather(rows, sorted[:n])
		sorted = sorted[n:]
		return out, nil
	}
}

// top is sort when only the first n rows are wanted: no lane keeps more, and no node sends more.
func (x *execution) top(node *plan.Node, in stream, n int) (stream, error) {
	type leaders struct {
		*order.Top
		hold joinstate.Hold
	}
	keys := sortKeys(in.columns, node.Sort.Keys)
	lanes := newByLane(x, func() (*leaders, error) {
		return &leaders{Top: order.NewTop(plan.Types(in.columns), keys, n), hold: x.Memory.Hold()}, nil
	})
	add := func(lane int, batch *vector.Batch) error {
		l, err := lanes.get(lane)
		if err != nil {
			return err
		}
		l.Add(batch)
		return l.hold.Set(l.Bytes())
	}
	if err := in.run(consumer{push: add}); err != nil || len(lanes.used()) == 0 {
		return x.mergeRuns(node, in, nil, keys), err
	}
	best := lanes.used()[0]
	for _, other := range lanes.used()[1:] {
		for _, part := range other.Rows().Split() {
			best.Add(part)
		}
		other.hold.Release()
	}
	rows := best.Rows()
	return x.mergeRuns(node, in, []order.Run{runOf(rows, vector.AllRows(rows.Len), in.columns)}, keys).andFinally(best.hold.Release), nil
}

// mergeRuns merges every node's sorted runs of a stream on the coordinator, as fast as it is consumed.
func (x *execution) mergeRuns(node *plan.Node, in stream, runs []order.Run, keys []order.Key) stream {
	link := x.channel(node)
	return stream{columns: in.columns, placement: strategy.Placement{Single: true}, serial: true, run: func(c consumer) error {
		switch {
		case x.Self != 0 && in.placement.Single:
			return nil
		case x.Self != 0:
			p := link.parcel(0, in.columns)
			if err := order.Merge(runs, keys, func(batch *vector.Batch) error { return p.add(batch, vector.AllRows(batch.Len)) }); err != nil {
				return err
			}
			return link.finish(0, p.take())
		}
		local := len(runs)
		for from := 1; from < x.Nodes && !in.placement.Single; from++ {
			runs = append(runs, link.batches(from, plan.Types(in.columns)))
		}
		err := unlessEnough(order.Merge(runs, keys, func(batch *vector.Batch) error {
			if err := x.ctx.Err(); err != nil || batch.Len == 0 {
				return err
			}
			return c.push(0, batch)
		}))
		for _, remote := range runs[local:] { // a node that is still sending must be let finish
			if err == nil {
				err = each(remote, func(*vector.Batch) error { return nil })
			}
		}
		return err
	}}
}
