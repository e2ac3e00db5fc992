package exec

import (
	"github.com/joinbus/joinbus/internal/exec/aggregate"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// aggregate groups a shard at a time if the groups include the shard key.
// Otherwise each lane aggregates what it sees, and the partial results are merged
// on this node and then, if a group can span nodes, on the group's owner.
func (x *execution) aggregate(node *plan.Node, in stream) (stream, error) {
	groups := node.Aggregate.Groups
	spec := aggregate.Spec{Input: plan.Types(in.columns), Keys: positions(in.columns, groups)}
	for _, call := range node.Aggregate.Calls {
		spec.Calls = append(spec.Calls, aggregate.Call{Func: call.Func, Arg: position(in.columns, call.Arg)})
	}
	shardBytes := node.Rows / float64(len(x.Owners)) * float64(indexBytes+16*len(node.Columns))
	if in.byShard && in.placement.Within(groups) != nil && shardBytes < float64(x.Memory.Portion()) {
		return x.aggregateShards(node, spec, in), nil
	}
	placement, merge := strategy.Of(node, in.placement), spec.Merge()
	out, rows, err := x.aggregateHere(node, spec, in)
	if err != nil {
		return stream{}, err
	}
	if x.Nodes > 1 && !in.placement.Together(groups) {
		partials, err := x.regroup(node, out, merge.Keys, placement)
		if err != nil {
			return stream{}, err
		}
		out, rows = x.mergeGroups(merge, partials, x.parallel), partials.rows.Rows()
	}
	if len(groups) == 0 && rows == 0 && x.Self == 0 {
		return x.ofBatch(node.Columns, placement, spec.OfNothing()), nil
	}
	out.placement = placement
	return out, nil
}

// grouping is one lane's table.
type grouping struct {
	*aggregate.Table
	hold joinstate.Hold
}

type groupings struct{ *byLane[grouping] }

func (x *execution) newGroupings(spec aggregate.Spec, expected float64) groupings {
	return groupings{newByLane(x, func() (*grouping, error) {
		return &grouping{Table: aggregate.New(spec, expected, x.spareForGroups()), hold: x.Memory.Hold()}, nil
	})}
}

// spareForGroups is what a table may spend on finding groups faster: too little to be the reason that it is emptied.
func (x *execution) spareForGroups() int64 {
	if x.Memory.Scarce() {
		return x.laneBytes() / 16
	}
	return x.laneBytes()
}

func (g groupings) add(lane int, batch *vector.Batch) error {
	table, err := g.get(lane)
	if err == nil {
		err = table.Add(batch)
	}
	if err != nil {
		return err
	}
	return table.hold.Set(table.Bytes())
}

// flush pushes a lane's groups, if it has at least so many, and forgets them.
func (g groupings) flush(lane, least int, push sink) (flushed bool, err error) {
	table := g.states[lane]
	if table == nil || table.Len() < least {
		return false, nil
	}
	defer table.Reset()
	return true, pushAll(push, lane, table.Result())
}

// evict moves a lane's groups to a side of partial results, and frees its table.
func (g groupings) evict(lane int, partials *side) error {
	table := g.states[lane]
	if table == nil {
		return nil
	}
	g.states[lane] = nil
	defer table.hold.Release()
	return pushAll(partials.rows.Add, lane, table.Result())
}

func (x *execution) newPartials(node *plan.Node) *side {
	return x.newKeyedSide(node.Columns, plan.IDs(node.Columns[:len(node.Aggregate.Groups)]), strategy.Placement{})
}

func (g groupings) count() (groups int) {
	for _, table := range g.used() {
		groups += table.Len()
	}
	return groups
}

func (g groupings) release() {
	for _, table := range g.used() {
		table.hold.Release()
	}
}

func (x *execution) aggregateShards(node *plan.Node, spec aggregate.Spec, in stream) stream {
	return stream{columns: node.Columns, placement: in.placement, byShard: true, run: func(c consumer) error {
		tables := x.newGroupings(spec, node.Rows/float64(len(x.Owners)))
		defer tables.release()
		overflows := make([]*side, x.lanes()) // for shards with more groups than expected
		add := func(lane int, batch *vector.Batch) error {
			if err := tables.add(lane, batch); err != nil || tables.states[lane].Bytes() <= 2*x.laneBytes() {
				return err
			}
			if overflows[lane] == nil {
				overflows[lane] = x.newPartials(node)
			}
			return tables.evict(lane, overflows[lane])
		}
		flush := func(lane, least int) (err error) {
			flushed := true
			if partials := overflows[lane]; partials == nil {
				flushed, err = tables.flush(lane, least, c.push)
			} else if err = x.settle(partials, tables.evict(lane, partials)); err == nil {
				overflows[lane], err = nil, x.mergeGroups(spec.Merge(), partials, x.onLane(lane)).run(c)
			}
			if err != nil || !flushed || c.endShard == nil {
				return err
			}
			return c.endShard(lane)
		}
		// Small shards share a table, so that they make full batches.
		err := in.run(consumer{push: add, endShard: func(lane int) error { return flush(lane, vector.BatchRows/8) }})
		if err != nil {
			return err
		}
		return x.parallel(x.lanes(), tables.count(), func(_, lane int) error { return flush(lane, 1) })
	}}
}

// cachedGroups is about how many hashed groups fit the processor's cache.
const cachedGroups = 1 << 15

// aggregateHere returns the groups of this node's rows, and a bound on their number.
func (x *execution) aggregateHere(node *plan.Node, spec aggregate.Spec, in stream) (stream, int, error) {
	tables, partials := x.newGroupings(spec, node.Rows), x.newPartials(node)
	// Where most rows are their own group, a large table only adds cache misses before the merge.
	fewRepeats := 4*node.Rows > node.Inputs[0].Rows
	err := in.run(consumer{push: func(lane int, batch *vector.Batch) error {
		err := tables.add(lane, batch)
		switch table := tables.states[lane]; {
		case err != nil:
		case table.Bytes() > 2*x.laneBytes() || table.Bytes() > x.laneBytes()/4 && x.Memory.Scarce():
			err = tables.evict(lane, partials)
		case fewRepeats && table.Hashed():
			_, err = tables.flush(lane, cachedGroups, partials.rows.Add)
		}
		return err
	}})
	if err != nil {
		return stream{}, 0, err
	}
	used := tables.used()
	if len(used) == 1 && partials.rows.Empty() && x.Memory.MayKeep(used[0].hold.Bytes(), 0) {
		return x.ofBatch(node.Columns, strategy.Placement{}, used[0].Result()).andFinally(tables.release), used[0].Len(), nil
	}
	tables.release()
	for lane, table := range used {
		if err := partials.rows.Keep(lane, table.Result()); err != nil {
			return stream{}, 0, err
		}
	}
	err = x.settle(partials, nil)
	return x.mergeGroups(spec.Merge(), partials, x.parallel), partials.rows.Rows(), err
}

// mergeGroups combines partial results, one cache-sized partition at a time.
func (x *execution) mergeGroups(merge aggregate.Spec, partials *side, parallel joinstate.Parallel) stream {
	return stream{columns: partials.columns, run: func(c consumer) error {
		tables := x.newGroupings(merge, 0)
		defer tables.release()
		p := partitioning{x: x, keys: merge.Keys, parallel: parallel, push: tables.add, end: func(lane int) error {
			_, err := tables.flush(lane, 1, c.push)
			return err
		}}
		p.copies, p.rounds, p.oversized = 1, mostRounds, p.inOneLane
		return p.run(partials, 0)
	}}
}
