package exec

import (
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/joinstate"
)

// side is a stream that has been run into the block cache.
type side struct {
	columns   []plan.Column
	placement strategy.Placement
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

func (x *execution) cache(in stream) (*side, error) {
	s := x.newSide(in.columns, in.placement)
	return s, in.run(consumer{push: s.rows.Add})
}

// replay returns a side's rows and keeps them.
func (x *execution) replay(s *side) stream {
	return stream{columns: s.columns, placement: s.placement, run: func(c consumer) error { return s.rows.Push(nil, x.parallel, c.push) }}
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
