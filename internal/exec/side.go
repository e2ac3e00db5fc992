package exec

import (
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/joinstate"
)

// side is a stream that has been run into the block cache.
type side struct {
	columns   []plan.Column
	placement strategy.Placement
	keys      []expr.ColumnID // see stream
	rows      *joinstate.Cache
	hold      joinstate.Hold // for the filters and the table made from the rows

	filters []*keyFilter
	// offerRows lets a side of few rows travel with its size, which saves a round of broadcasting.
	offerRows bool

	// These are known once census has run.
	counts []count // by node
	whole  *side   // the rows of all nodes, if all offered theirs
}

func (x *execution) newSide(columns []plan.Column, placement strategy.Placement) *side {
	return &side{
		columns: columns, placement: placement, hold: x.Memory.Hold(),
		rows: joinstate.NewCache(plan.Types(columns), x.lanes(), x.Memory),
	}
}

// newKeyedSide returns a side that must be settled once it is filled.
func (x *execution) newKeyedSide(columns []plan.Column, keys []expr.ColumnID, placement strategy.Placement) *side {
	s := x.newSide(columns, placement)
	if s.keys = keys; len(keys) > 0 {
		s.rows.DivideBy(positions(columns, keys), 0)
	}
	return s
}

// settle completes a side, unless filling it has failed.
func (x *execution) settle(s *side, filling error) error {
	if filling != nil {
		return filling
	}
	return s.rows.Settle(x.parallel)
}

func (x *execution) cache(in stream) (*side, error) {
	s := x.newKeyedSide(in.columns, in.keys, in.placement)
	return s, x.settle(s, in.run(consumer{push: s.rows.Add}))
}

// replay returns a side's rows and keeps them.
func (x *execution) replay(s *side) stream {
	return stream{columns: s.columns, placement: s.placement, keys: s.keys, run: func(c consumer) error {
		return s.rows.Push(nil, x.parallel, c.push)
	}}
}

// drain returns a side's rows and frees them.
func (x *execution) drain(s *side) stream { return x.replay(s).andFinally(s.release) }

func (s *side) release() {
	s.rows.Release()
	s.hold.Release()
	if s.whole != nil {
		s.whole.release()
	}
}
