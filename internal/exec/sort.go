package exec

import (
	"io"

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

// sort has each lane sort its own rows, and merges the runs.
func (x *execution) sort(node *plan.Node, in stream) (stream, error) {
	keys, hold := sortKeys(in.columns, node.Sort.Keys), x.Memory.Hold()
	runs, err := x.sortedRuns(in, keys, &hold)
	return x.mergeRuns(node, in, runs, keys).andFinally(hold.Release), err
}

// sortedRuns returns this node's rows as runs, which it charges to hold. A lane that is short of memory spills a run early.
func (x *execution) sortedRuns(in stream, keys []order.Key, hold *joinstate.Hold) ([]order.Run, error) {
	piles, spilled := x.newPiles(in.columns), &spilledRuns{x: x, columns: in.columns, keys: keys}
	sorted := func(p *pile) order.Run { return runOf(p.rows, order.Sort(p.rows, keys), in.columns) }
	err := in.run(consumer{push: func(lane int, batch *vector.Batch) error {
		err := piles.add(lane, batch)
		p := piles.states[lane]
		if !spilled.due(p.bytes) { // or else it does not matter whether the pile was paid for
			return err
		}
		defer p.hold.Release()
		piles.states[lane] = nil
		return spilled.add(sorted(p))
	}})
	if err != nil {
		return nil, err
	}
	used, rows, kept := piles.used(), 0, x.Memory.Hold()
	for _, p := range used {
		rows += p.rows.Len
		kept.Absorb(&p.hold)
	}
	runs := make([]order.Run, len(used))
	err = x.parallel(len(used), rows, func(_, i int) error {
		runs[i] = sorted(used[i])
		return nil
	})
	if err != nil {
		return nil, err
	}
	return spilled.with(runs, &kept, hold)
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

// top is sort when only the first n rows are wanted: no lane keeps more, and unless those are too many for memory, no node sends more.
func (x *execution) top(node *plan.Node, in stream, n int) (stream, error) {
	type leaders struct {
		*order.Top
		hold joinstate.Hold
	}
	keys := sortKeys(in.columns, node.Sort.Keys)
	lanes := newByLane(x, func() (*leaders, error) {
		return &leaders{Top: order.NewTop(plan.Types(in.columns), keys, n), hold: x.Memory.Hold()}, nil
	})
	sorted := func(l *leaders) order.Run {
		rows := l.Rows()
		return runOf(rows, vector.AllRows(rows.Len), in.columns)
	}
	spilled := &spilledRuns{x: x, columns: in.columns, keys: keys}
	err := in.run(consumer{push: func(lane int, batch *vector.Batch) error {
		l, err := lanes.get(lane)
		if err != nil {
			return err
		}
		if l.Add(batch); !spilled.due(l.Bytes()) {
			return l.hold.Set(l.Bytes())
		}
		defer l.hold.Release()
		lanes.states[lane] = nil
		return spilled.add(sorted(l))
	}})
	if err != nil {
		return stream{}, err
	}
	var runs []order.Run
	kept, hold := x.Memory.Hold(), x.Memory.Hold()
	if used := lanes.used(); len(used) > 0 {
		best := used[0]
		for _, other := range used[1:] {
			for _, part := range other.Rows().Split() {
				best.Add(part)
			}
			other.hold.Release()
		}
		kept.Absorb(&best.hold)
		runs = append(runs, sorted(best))
	}
	runs, err = spilled.with(runs, &kept, &hold)
	return x.mergeRuns(node, in, runs, keys).andFinally(hold.Release), err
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
