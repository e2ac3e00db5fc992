package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/store"
	"github.com/joinbus/joinbus/ring"
	"github.com/joinbus/joinbus/subjects"
)

const (
	// A node compares its files with the catalog this often, but spends at most one part in restRatio on it.
	tendEvery, tendAgain = 5 * time.Second, 500 * time.Millisecond
	restRatio            = 20
	// reportEvery is how often a node that is copying shards tells the ring which have arrived.
	reportEvery = time.Second
	fetchers    = 4

	handOverBlocks   = 32 // in one request
	handOverPatience = 20 * time.Second
	// leavingPatience is how long a node that has given up its shards waits for earlier writes to commit.
	leavingPatience = 30 * time.Second
)

// errLater means that a hand-over must wait, and that nothing is wrong.
var errLater = fault.New(fault.Conflict, "the shard cannot be handed over yet")

// tender returns the round in which a node fetches what it should have, and then gives up what it should not.
func (s *Steward) tender() func(context.Context) time.Duration {
	var failing bool
	var scrub scrubber
	return func(ctx context.Context) time.Duration {
		a, began := s.Ring(), time.Now()
		holding, err := s.config.Blocks.Holding(ctx)
		rest, waiting := min(restRatio*time.Since(began), time.Minute), false
		if err == nil {
			failed := map[int]error{}
			err = s.catchUp(ctx, a, holding, failed)
			waiting = s.handOver(ctx, holding, failed)
			err = errors.Join(err, s.setbacks.replace(failed))
			scrub.advance(ctx, s, holding)
		} else {
			rest = 0 // the time went on waiting for the catalog
		}
		if err != nil && !failing && ctx.Err() == nil {
			s.config.Logger.Warn("cannot bring the replicas in line with the ring yet", "error", err)
		}
		if a.Left(s.config.Name) {
			s.config.Blocks.Expedite(leavingPatience)
			waiting = waiting || holding != nil && holding.Writing
		}
		if failing = err != nil; failing || waiting {
			return max(tendAgain, rest)
		}
		return max(tendEvery, rest)
	}
}

// catchUp fetches the absent blocks of the node's shards, and becomes a holder of those that are moving to it.
func (s *Steward) catchUp(ctx context.Context, a ring.Assignment, holding *store.Holding, failed map[int]error) error {
	self, reported := s.config.Name, time.Now()
	var arrived []int
	for shard, holders := range a.Replicas {
		if a.Keeps(self, shard) {
			if err := s.fetchAll(ctx, holding.Absent[shard]); err != nil {
				failed[shard] = fmt.Errorf("copy shard %d: %w", shard, err)
			} else if !slices.Contains(holders, self) {
				arrived = append(arrived, shard)
			}
		}
		if len(arrived) > 0 && (shard == len(a.Replicas)-1 || time.Since(reported) > reportEvery) {
			next, err := s.change(ctx, func(a ring.Assignment) (ring.Assignment, error) { return a.Arrived(self, arrived), nil })
			if err != nil {
				return err
			}
			s.config.Logger.Info("shards have moved here", "shards", len(arrived), "epoch", next.Epoch)
			arrived, reported = nil, time.Now()
		}
	}
	return nil
}

func (s *Steward) fetchAll(ctx context.Context, ids []catalog.BlockID) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(fetchers)
	for _, id := range ids {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if s.config.Blocks.Check(id) == nil { // a query may have fetched it since
				return nil
			}
			return s.fetch(ctx, id)
		})
	}
	return group.Wait()
}

type takeOverRequest struct {
	Epoch  uint64
	Blocks []catalog.BlockID
}

// handOver deletes the blocks of shards that the node does not keep, and reports whether some must wait.
func (s *Steward) handOver(ctx context.Context, holding *store.Holding, failed map[int]error) (waiting bool) {
	for shard, ids := range holding.Present {
		var err error
		for batch := range slices.Chunk(ids, handOverBlocks) {
			if err == nil {
				err = s.release(ctx, shard, batch)
			}
		}
		if err != nil && fault.From(err).Code == fault.Conflict {
			waiting = true
		} else if err != nil {
			failed[shard] = fmt.Errorf("hand over shard %d: %w", shard, err)
		}
	}
	return waiting
}

// release deletes blocks under one epoch, in which every node that should have them has said that it does.
// Those can delete them only under a later epoch, by the same rule, so the last to be relied on keep theirs.
func (s *Steward) release(ctx context.Context, shard int, ids []catalog.BlockID) error {
	a := s.Ring()
	if shard >= len(a.Target) || a.Keeps(s.config.Name, shard) {
		return nil
	}
	target, live := a.Target[shard], s.live(a)
	if len(target) < a.Least() || s.config.Blocks.Reading(shard) ||
		slices.ContainsFunc(target, func(node string) bool { return !slices.Contains(live, node) }) {
		return errLater
	}
	for _, node := range target {
		if _, err := ask[nothing](ctx, s, node, subjects.ReplicaTakeOver, takeOverRequest{a.Epoch, ids}, handOverPatience); err != nil {
			return fmt.Errorf("%s: %w", node, err)
		}
	}
	s.adopting.Lock()
	defer s.adopting.Unlock()
	if s.Ring().Epoch != a.Epoch {
		return errLater
	}
	return s.config.Blocks.Release(ids)
}

// takeOver makes sure of sound, synced copies. The epoch is tested first, so that no release under an earlier one can follow.
func (s *Steward) takeOver(ctx context.Context, request takeOverRequest) (nothing, error) {
	if s.Ring().Epoch != request.Epoch {
		notify(s.ringNews)
		return nothing{}, errLater
	}
	if err := s.fetchAll(ctx, request.Blocks); err != nil {
		return nothing{}, err
	}
	return nothing{}, s.config.Blocks.Sync()
}
