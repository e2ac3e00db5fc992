package store

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/joinbus/joinbus/catalog"
)

const (
	// CollectEvery is how often a node should call Garbage.
	CollectEvery = 5 * time.Second
	// dispatchGrace is how long a statement may take from reading the catalog to beginning its session here.
	dispatchGrace = 30 * time.Second
	// commitPatience is how long staged blocks wait for their commit before the node abandons the write.
	commitPatience = 30 * time.Minute
)

// collector is what a store remembers between one collection and the next.
type collector struct {
	mu         sync.Mutex
	generation uint64                        // of the catalog, when last looked at
	unused     map[catalog.BlockID]time.Time // when the last statement that may read each will have begun
	installed  atomic.Bool                   // a file has come from another node since then
}

// Garbage returns, by shard, the blocks that no table, query or write can need again. It also sweeps the catalog.
// It may return blocks with an error: a catalog that a full disk keeps from changing must not keep them too.
func (s *Store) Garbage(ctx context.Context) (map[int][]string, error) {
	return s.garbage(ctx, time.Now())
}

func (s *Store) garbage(ctx context.Context, now time.Time) (map[int][]string, error) {
	c := &s.collector
	c.mu.Lock()
	defer c.mu.Unlock()
	recent, err := s.catalog.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	setback := s.catalog.Sweep(ctx, recent, now)
	if writes, _ := s.activity(); !c.installed.Swap(false) && recent.Generation() == c.generation && len(c.unused)+len(writes) == 0 {
		return nil, setback
	}
	setback = errors.Join(setback, s.settle(ctx, now))
	// In this order: a file that is listed, and whose write is then settled, is in the snapshot if it was committed.
	files, err := s.list()
	if err != nil {
		return nil, err
	}
	writes, oldestReader := s.activity()
	snapshot, used, err := s.census(ctx)
	if err != nil {
		return nil, err
	}
	garbage, unused := map[int][]string{}, map[catalog.BlockID]time.Time{}
	for _, id := range files {
		if used[id] || writes[id.Write] {
			continue
		}
		safe, known := c.unused[id]
		if !known {
			safe = now.Add(dispatchGrace)
		}
		unused[id] = safe
		if snapshot.Abandoned(id.Write) || now.After(safe) && (oldestReader.IsZero() || oldestReader.After(safe)) {
			garbage[id.Shard] = append(garbage[id.Shard], fileName(id))
		}
	}
	c.unused, c.generation = unused, snapshot.Generation()
	return garbage, setback
}

func (s *Store) census(ctx context.Context) (*catalog.Snapshot, map[catalog.BlockID]bool, error) {
	snapshot, err := s.catalog.Snapshot(ctx)
	if err != nil {
		return nil, nil, err
	}
	used, err := snapshot.Blocks(ctx)
	return snapshot, used, err
}

// activity returns the writes that are running or may yet commit, and when the oldest session that reads began.
func (s *Store) activity() (writes map[catalog.WriteID]bool, oldestReader time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	writes = map[catalog.WriteID]bool{}
	for id := range s.unsettled {
		writes[id] = true
	}
	for session := range s.sessions {
		if target := session.access.Target; target != nil {
			writes[target.Write] = true
		}
		if len(session.access.Revisions) > 0 && (oldestReader.IsZero() || session.began.Before(oldestReader)) {
			oldestReader = session.began
		}
	}
	return writes, oldestReader
}

// settle forgets the writes that have ended, and ends those that are overdue.
// It goes through the catalog, so that a coordinator that was only slow cannot commit deleted blocks.
func (s *Store) settle(ctx context.Context, now time.Time) error {
	s.mu.Lock()
	waiting := maps.Clone(s.unsettled)
	for session := range s.sessions {
		if target := session.access.Target; target != nil {
			delete(waiting, target.Write)
		}
	}
	s.mu.Unlock()
	if len(waiting) == 0 {
		return nil
	}
	snapshot, used, err := s.census(ctx)
	if err != nil {
		return err
	}
	inUse := map[catalog.WriteID]bool{}
	for id := range used {
		inUse[id.Write] = true
	}
	var overdue []catalog.WriteID
	for id, deadline := range waiting {
		switch {
		case inUse[id] || snapshot.Committed(id) || snapshot.Abandoned(id):
		case now.After(deadline):
			overdue = append(overdue, id)
		default:
			delete(waiting, id)
		}
	}
	if len(overdue) > 0 {
		if err := s.catalog.Fence(ctx, overdue); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range waiting {
		delete(s.unsettled, id)
	}
	return nil
}

// Remove deletes blocks that Garbage returned.
func (s *Store) Remove(blocks []string) error {
	var errs []error
	for _, name := range blocks {
		if id, ok := parseName(name); ok {
			errs = append(errs, s.remove(id))
		}
	}
	return errors.Join(errs...)
}

func (s *Store) remove(id catalog.BlockID) error {
	s.cache.forget(id)
	if err := os.Remove(s.path(id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Rewriting reports whether a statement that is running here reads the table with that ID in order to write.
func (s *Store) Rewriting(table string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for session := range s.sessions {
		if slices.Contains(session.sources, table) {
			return true
		}
	}
	return false
}
