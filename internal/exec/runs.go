package exec

import (
	"slices"
	"sync"

	"github.com/joinbus/joinbus/internal/exec/order"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// mostRuns is how many spilled runs are merged at once.
const mostRuns = 64

// spilledRuns is the sorted runs of one sort that are on disk. Lanes may add to it at once.
type spilledRuns struct {
	x       *execution
	columns []plan.Column
	keys    []order.Key

	mu   sync.Mutex
	runs []*joinstate.Cache
}

// due reports whether a lane that holds so many bytes for a sort should spill them.
func (s *spilledRuns) due(bytes int64) bool {
	return bytes >= 3*s.x.laneBytes() || bytes >= s.x.laneBytes() && s.x.Memory.Scarce()
}

// batchBytes is such that a merge, which holds a batch of each run and a copy, takes one portion.
func (s *spilledRuns) batchBytes() int64 { return s.x.Memory.Portion() / (2 * mostRuns) }

// add writes out the merger of some runs.
func (s *spilledRuns) add(runs ...order.Run) error {
	stored := joinstate.NewCache(plan.Types(s.columns), 1, s.x.Memory)
	store := func(batch *vector.Batch) error {
		const leastRows = 16
		step := max(int(int64(batch.Len)*s.batchBytes()/(batch.Bytes()+1)), leastRows)
		for from := 0; from < batch.Len; from += step {
			if err := stored.Store(batch.Slice(from, min(from+step, batch.Len))); err != nil {
				return err
			}
		}
		return s.x.ctx.Err()
	}
	var err error
	if len(runs) == 1 {
		err = each(runs[0], store)
	} else {
		err = order.Merge(runs, s.keys, store)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs = append(s.runs, stored)
	return err
}

// with returns all the sort's runs, given those that are still in memory and what they take, and charges them to hold.
func (s *spilledRuns) with(last []order.Run, kept, hold *joinstate.Hold) ([]order.Run, error) {
	if !s.x.Memory.MayKeep(kept.Bytes(), 0) {
		if err := s.add(last...); err != nil {
			return nil, err
		}
		last = nil
		kept.Release()
	}
	hold.Absorb(kept)
	stored, err := s.open(hold)
	return append(last, stored...), err
}

// open merges the runs until few enough are left, and returns those. It charges hold for merging them.
func (s *spilledRuns) open(hold *joinstate.Hold) ([]order.Run, error) {
	if err := hold.Add(2 * s.batchBytes() * int64(min(len(s.runs), mostRuns))); err != nil {
		return nil, err
	}
	for len(s.runs) > mostRuns {
		if err := s.add(s.take(min(mostRuns, len(s.runs)-mostRuns+1))...); err != nil {
			return nil, err
		}
	}
	return s.take(len(s.runs)), nil
}

func (s *spilledRuns) take(count int) (runs []order.Run) {
	for _, stored := range s.runs[:count] {
		runs = append(runs, stored.Reader(nil))
	}
	s.runs = slices.Delete(s.runs, 0, count)
	return runs
}
