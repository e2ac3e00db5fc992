package replica

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/ring"
)

// setbacks are the shards that a node failed to copy or hand over in its last round.
type setbacks struct {
	mu      sync.Mutex
	byShard map[int]setback
}

type setback struct {
	since time.Time // when the first of the rounds in a row failed
	err   error
}

// replace records a round's failures, and returns one of them.
func (s *setbacks) replace(failed map[int]error) (one error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	earlier := s.byShard
	s.byShard = map[int]setback{}
	for shard, err := range failed {
		since := time.Now()
		if before, again := earlier[shard]; again {
			since = before.since
		}
		s.byShard[shard], one = setback{since, err}, err
	}
	return one
}

// lasting returns, by shard, the failures that have gone on for so long.
func (s *setbacks) lasting(span time.Duration) map[int]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	reasons := map[int]string{}
	for shard, failure := range s.byShard {
		if time.Since(failure.since) >= span {
			reasons[shard] = failure.err.Error()
		}
	}
	return reasons
}

// heldUp returns why a drain cannot end by itself, or nil.
func (s *Steward) heldUp(ctx context.Context, a ring.Assignment, drained string) error {
	live, all := s.live(a), s.inventories(ctx, a)
	for shard, holders := range a.Replicas {
		if slices.Contains(holders, drained) && !slices.ContainsFunc(holders, func(holder string) bool { return slices.Contains(live, holder) }) {
			return fault.New(fault.Unavailable, "%s is down, and shard %d has no other live replica; the drain goes on when it is back", drained, shard)
		}
		if len(a.Target[shard]) < a.Least() && all[drained].Blocks > 0 {
			return fault.New(fault.Unavailable, "too few nodes work to take the blocks of %s; the drain goes on when %s is back or a node is added",
				drained, strings.Join(a.Dead, " or "))
		}
		for node, found := range all {
			takes := a.Keeps(drained, shard) && !slices.Contains(holders, node)
			gives := node == drained && !a.Keeps(drained, shard)
			if reason, stuck := found.Stuck[shard]; stuck && (takes || gives) {
				return fault.New(fault.Unavailable, "%s cannot %s; the drain goes on when that is mended, so do not stop %s yet", node, reason, drained)
			}
		}
	}
	return nil
}
