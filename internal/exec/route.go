package exec

import (
	"errors"
	"sync"

	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// routing is one movement of rows between all the nodes.
type routing struct {
	newRouter func() router // called once for each lane
	// stayed takes the rows that a node addresses to itself, which skip the network.
	stayed sink
	// arrived takes, and may keep, a batch of any length from another node.
	arrived func(from int, batch *vector.Batch) error
	// toCoordinator promises that no row goes anywhere else, which saves the other nodes a round.
	toCoordinator bool
}

// sender is one lane's end of a routing.
type sender struct {
	route   router
	parcels []*parcel
	own     *vector.Batch
	hold    joinstate.Hold
}

func (x *execution) route(node *plan.Node, in stream, r routing) error {
	c, types := x.channel(node), plan.Types(in.columns)
	senders := newByLane(x, func() (*sender, error) {
		s := &sender{route: r.newRouter(), own: vector.NewBatch(types), hold: x.Memory.Hold()}
		for to := range x.Nodes {
			s.parcels = append(s.parcels, c.parcel(to, in.columns))
		}
		return s, nil
	})
	send := func() error {
		err := in.run(consumer{push: func(lane int, batch *vector.Batch) error {
			s, err := senders.get(lane)
			if err != nil {
				return err
			}
			return s.push(x.Self, lane, batch, r.stayed)
		}})
		if err != nil {
			return err
		}
		return x.toPeers(func(to int) error {
			if r.toCoordinator && to != 0 {
				return nil
			}
			return c.finishParcels(to, senders.used())
		})
	}
	defer func() {
		for _, s := range senders.used() {
			s.hold.Release()
		}
	}()
	if r.toCoordinator && x.Self != 0 {
		return send()
	}
	return x.withPeers(send, func(from int) error {
		return each(c.batches(from, types), func(batch *vector.Batch) error { return r.arrived(from, batch) })
	})
}

func (s *sender) push(self, lane int, batch *vector.Batch, stayed sink) error {
	err := s.route(batch, func(to int, rows []int32) error {
		switch {
		case len(rows) == 0:
			return nil
		case to != self:
			return s.parcels[to].add(batch, rows)
		case len(rows) == batch.Len:
			return stayed(lane, batch)
		default:
			s.own.Gather(batch, rows)
			return stayed(lane, s.own)
		}
	})
	if err != nil {
		return err
	}
	var waiting int64
	for _, p := range s.parcels {
		waiting += p.bytes
	}
	return s.hold.Set(waiting)
}

// finishParcels sends what every lane has left for a node, together where it is little.
func (c channel) finishParcels(to int, senders []*sender) error {
	if len(senders) == 0 {
		return c.finish(to, nil)
	}
	last := senders[0].parcels[to]
	for _, s := range senders[1:] {
		if rest := s.parcels[to].rows; rest.Len > 0 {
			if err := last.add(rest, vector.AllRows(rest.Len)); err != nil {
				return err
			}
		}
	}
	return c.finish(to, last.take())
}

// move routes a stream, and caches the rows that come to this node.
func (x *execution) move(node *plan.Node, in stream, placement strategy.Placement, newRouter func() router) (*side, error) {
	moved := x.newKeyedSide(in.columns, in.keys, placement)
	return moved, x.settle(moved, x.route(node, in, routing{
		newRouter: newRouter, stayed: moved.rows.Add, toCoordinator: placement.Single,
		arrived: func(from int, batch *vector.Batch) error { return moved.rows.Keep(x.Workers+from, batch) },
	}))
}

// regroup caches a stream so that rows that agree on the keys are on one node, which placement names.
func (x *execution) regroup(node *plan.Node, in stream, keys []int, placement strategy.Placement) (*side, error) {
	switch in.keys = plan.IDs(strategy.Pick(in.columns, keys)); {
	case x.Nodes == 1 || in.placement.Together(in.keys):
		in.placement = placement
		return x.cache(in)
	case placement.Single:
		return x.move(node, in, placement, toNode(0))
	default:
		return x.move(node, in, placement, x.byKey(keys))
	}
}

// gather brings a stream's rows to the coordinator as they are made.
func (x *execution) gather(node *plan.Node, in stream) stream {
	if in.serial {
		return in
	}
	return stream{columns: in.columns, placement: strategy.Placement{Single: true}, serial: true, run: func(c consumer) error {
		var turn sync.Mutex
		var outcome error
		// After enough rows the rest are discarded, since their senders must be let finish.
		push := func(_ int, batch *vector.Batch) error {
			turn.Lock()
			defer turn.Unlock()
			if outcome == nil {
				outcome = c.push(0, batch)
			}
			return unlessEnough(outcome)
		}
		if x.Nodes == 1 || in.placement.Single {
			return in.run(consumer{push: push})
		}
		return x.route(node, in, routing{
			newRouter: toNode(0), stayed: push, toCoordinator: true,
			arrived: func(_ int, batch *vector.Batch) error { return pushAll(push, 0, batch) },
		})
	}}
}

func unlessEnough(err error) error {
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}
