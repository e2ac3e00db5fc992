package catalog

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/joinbus/joinbus/internal/fault"
)

const (
	rememberedWrites = 256 // committed ones, and as many abandoned ones
	commitTimeout    = time.Minute
)

// WriteID identifies one attempt to change a table.
type WriteID uint64

// Write is an attempt to change a table. It ends committed or abandoned, never both.
type Write struct {
	ID         WriteID
	Generation uint64
}

// BeginWrite returns a new write.
func (s *Snapshot) BeginWrite() Write {
	return Write{ID: WriteID(newID()), Generation: s.directory.Generation}
}

// Committed reports whether the write is among the recent ones that committed.
func (s *Snapshot) Committed(id WriteID) bool { return slices.Contains(s.directory.Committed, id) }

// Abandoned reports whether the write is among the recent ones that can never commit.
func (s *Snapshot) Abandoned(id WriteID) bool {
	return slices.ContainsFunc(s.directory.Abandoned, func(w Write) bool { return w.ID == id })
}

// Abandon tells the nodes that the caller's own write, unless it has committed, never will.
func (c *Catalog) Abandon(ctx context.Context, id WriteID) error {
	return c.abandon(ctx, []WriteID{id}, false)
}

// Fence makes sure that those of the writes that have not committed never will, however late their owners try.
func (c *Catalog) Fence(ctx context.Context, ids []WriteID) error { return c.abandon(ctx, ids, true) }

func (c *Catalog) abandon(ctx context.Context, ids []WriteID, fenced bool) error {
	return c.update(ctx, func(_ context.Context, s *Snapshot, next *directory, _ *batch) (bool, error) {
		var generation uint64
		if fenced {
			generation = next.Generation
		}
		for _, id := range ids {
			if !s.Committed(id) && !s.Abandoned(id) {
				next.Abandoned = append(next.Abandoned, Write{ID: id, Generation: generation})
				next.release(id)
			}
		}
		changed := len(next.Abandoned) > len(s.directory.Abandoned)
		for len(next.Abandoned) > rememberedWrites {
			next.Horizon, next.Abandoned = max(next.Horizon, next.Abandoned[0].Generation), next.Abandoned[1:]
		}
		return changed, nil
	})
}

// Commit makes a change visible, whole and at once, with any others of the same Write. If
// other commits came first, it applies the changes after them, or fails with fault.Conflict.
func (c *Catalog) Commit(ctx context.Context, change *Change, others ...*Change) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// From here a cancellation would leave the caller unsure of the outcome.
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), commitTimeout,
		fault.New(fault.Unavailable, "the catalog did not take the write within %v", commitTimeout))
	defer cancel()
	appliers := []*applier{{Change: change}}
	for _, other := range others {
		appliers = append(appliers, &applier{Change: other})
	}
	attempted, attemptedAt := false, uint64(0)
	return c.update(ctx, func(ctx context.Context, s *Snapshot, next *directory, b *batch) (bool, error) {
		switch {
		case s.Committed(change.Write.ID): // an earlier swap worked, though its reply was lost
			return false, nil
		case attempted && s.Generation()-attemptedAt > rememberedWrites:
			return false, fault.New(fault.Unavailable, "the catalog was out of reach for too long to tell whether the write took effect")
		case s.Abandoned(change.Write.ID) || change.Write.Generation < next.Horizon:
			return false, fault.New(fault.Unavailable, "the write was given up, because a node restarted or it stalled; nothing was changed")
		}
		attempted, attemptedAt = true, s.Generation()
		next.Committed = append(next.Committed[max(len(next.Committed)+1-rememberedWrites, 0):], change.Write.ID)
		next.release(change.Write.ID)
		for _, a := range appliers {
			if err := a.apply(ctx, s, next, b); err != nil {
				return false, err
			}
		}
		return true, nil
	})
}

// update edits a copy of the directory and swaps it in, and starts over until the swap works.
func (c *Catalog) update(ctx context.Context, edit func(context.Context, *Snapshot, *directory, *batch) (changed bool, err error)) error {
	select {
	case c.committing <- struct{}{}:
		defer func() { <-c.committing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	// A swap without an answer may yet take effect, for as long as the head is at the revision that it expects.
	var doubt error
	var doubtedAt uint64
	unsure := func(err error) error {
		if err != nil && doubt != nil {
			return fault.New(fault.Unavailable, "the write may or may not have taken effect: %v", doubt)
		}
		return err
	}
	for attempt := 1; ; attempt++ {
		s, err := c.Snapshot(ctx)
		if err != nil {
			return unsure(err)
		}
		if s.revision > doubtedAt {
			doubt = nil
		}
		next, b := s.directory.successor(), &batch{catalog: c}
		if changed, err := edit(ctx, s, next, b); err != nil || !changed {
			return unsure(err)
		}
		h := s.head
		h.Directory = objectName(directoryObject, newID())
		queue(b, h.Directory, next)
		if err := b.flush(ctx); err != nil {
			return unsure(err)
		}
		swapped, err := c.swap(ctx, s, h)
		if swapped {
			c.advance(&Snapshot{head: h, directory: next})
			return nil
		} else if err != nil {
			doubt, doubtedAt = err, s.revision
		}
		backOff(attempt)
	}
}

func backOff(failures int) {
	if failures > 0 {
		time.Sleep(rand.N(time.Duration(min(failures, 50)) * time.Millisecond))
	}
}

func (c *Catalog) swap(ctx context.Context, from *Snapshot, to head) (bool, error) {
	sealed, err := seal(to)
	if err != nil {
		return false, err
	}
	swapped, err := c.store.Swap(ctx, sealed, from.revision)
	if err != nil {
		return false, fmt.Errorf("the catalog did not confirm it: %w", err)
	}
	return swapped, nil
}

func (d *directory) successor() *directory {
	return &directory{
		Generation: d.Generation + 1, Horizon: d.Horizon, Grants: maps.Clone(d.Grants),
		Tables: slices.Clone(d.Tables), Committed: slices.Clone(d.Committed), Abandoned: slices.Clone(d.Abandoned),
		Claims: slices.DeleteFunc(slices.Clone(d.Claims), claim.expired),
	}
}
