package replica

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/ring"
	"github.com/joinbus/joinbus/subjects"
)

const (
	inventoryPatience = 3 * time.Second
	drainPoll         = 200 * time.Millisecond
	// stuckPatience is how long a drain waits for shards that have stopped moving.
	stuckPatience = 15 * time.Second
)

// inventory is what a node has.
type inventory struct {
	Epoch   uint64
	Blocks  int
	Lacking []int // the shards of which it lacks a block
	Writing bool
	Stuck   map[int]string // the shards that it has long failed to copy or hand over, and why
}

func (s *Steward) inventory(ctx context.Context) (inventory, error) {
	epoch := s.Ring().Epoch
	holding, err := s.config.Blocks.Holding(ctx)
	if err != nil {
		return inventory{}, err
	}
	found := inventory{Epoch: epoch, Writing: holding.Writing, Stuck: s.setbacks.lasting(s.config.stuckPatience)}
	for _, ids := range holding.Present {
		found.Blocks += len(ids)
	}
	for shard := range holding.Absent {
		found.Lacking = append(found.Lacking, shard)
	}
	return found, nil
}

// inventories asks the live nodes. It leaves out those that do not answer.
func (s *Steward) inventories(ctx context.Context, a ring.Assignment) map[string]inventory {
	var mu sync.Mutex
	var asking sync.WaitGroup
	all := map[string]inventory{}
	for _, node := range s.live(a) {
		asking.Go(func() {
			var found inventory
			var err error
			if node == s.config.Name {
				found, err = s.inventory(ctx)
			} else {
				found, err = ask[inventory](ctx, s, node, subjects.ReplicaInventory, nothing{}, inventoryPatience)
			}
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				all[node] = found
			}
		})
	}
	asking.Wait()
	return all
}

// Survey is what the nodes say that they have.
type Survey struct {
	Ring ring.Assignment
	// Blocks counts the block files of each node that answered.
	Blocks map[string]int
	// UnderReplicated counts the shards that are whole on fewer live holders than are wanted.
	UnderReplicated int
}

// Survey asks every live node to compare its files with the catalog.
func (s *Steward) Survey(ctx context.Context) Survey {
	a := s.Ring()
	return newSurvey(a, s.inventories(ctx, a))
}

// Glance is a Survey that asks nobody. It counts no blocks, and takes every live holder to have all of its own.
func (s *Steward) Glance() Survey {
	a, all := s.Ring(), map[string]inventory{}
	for _, node := range s.live(a) {
		all[node] = inventory{}
	}
	return newSurvey(a, all)
}

func newSurvey(a ring.Assignment, all map[string]inventory) Survey {
	survey := Survey{Ring: a, Blocks: map[string]int{}}
	for node, found := range all {
		survey.Blocks[node] = found.Blocks
	}
	for shard, holders := range survey.Ring.Replicas {
		whole := 0
		for _, node := range holders {
			if found, answered := all[node]; answered && !slices.Contains(found.Lacking, shard) {
				whole++
			}
		}
		if whole < survey.Ring.Wanted() {
			survey.UnderReplicated++
		}
	}
	return survey
}

// Drain starts to move a node's shards to the others or, with undo, lets it hold shards again.
func (s *Steward) Drain(ctx context.Context, node string, undo bool) error {
	_, err := s.change(ctx, func(a ring.Assignment) (ring.Assignment, error) {
		edit := a.Drain
		if undo {
			edit = a.Undrain
		}
		next, err := edit(node)
		next.Epoch = a.Epoch + 1 // even if it seems to be so already: only the swap proves that a was not stale
		return next, err
	})
	return err
}

// AwaitDrained returns once stopping the node can cost no copy of any block.
func (s *Steward) AwaitDrained(ctx context.Context, node string) error {
	var epoch, left uint64
	var live []string
	var nextLook time.Time
	// A write that chose the node just before it left shows there a moment later, so it must be empty twice.
	for empty := 0; empty < 2; {
		if err := pause(ctx, drainPoll); err != nil {
			return err
		}
		a := s.Ring()
		if a.Epoch != epoch || !slices.Equal(live, s.live(a)) {
			epoch, live, nextLook = a.Epoch, s.live(a), time.Now().Add(s.config.stuckPatience)
		}
		switch {
		case !slices.Contains(a.Drained, node):
			return fault.New(fault.Conflict, "the drain of %s was undone", node)
		case time.Now().After(nextLook):
			if err := s.heldUp(ctx, a, node); err != nil {
				return err
			}
			nextLook = time.Now().Add(s.config.stuckPatience / 4)
		case a.Left(node):
			if left == 0 {
				left = a.Epoch
			}
			if empty++; !s.emptied(ctx, a, node, left) {
				empty = 0
			}
		}
	}
	return nil
}

// emptied reports whether every live node knows of the epoch, and the drained one has handed over all that it had.
func (s *Steward) emptied(ctx context.Context, a ring.Assignment, node string, epoch uint64) bool {
	all := s.inventories(ctx, a)
	if _, answered := all[node]; !answered && s.config.Up(node) {
		return false
	}
	for _, found := range all {
		if found.Epoch < epoch {
			return false
		}
	}
	return all[node].Blocks == 0 && !all[node].Writing
}
