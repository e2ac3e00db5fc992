package store

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/exec"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
)

// Access is what one statement may do with a node's blocks.
type Access struct {
	Shards    []bool   // those that the node reads
	Revisions []uint64 // of the tables that it reads
	NoPruning bool
	Target    *Target // nil if it writes nothing
	Stores    bool    // the node may get blocks of Target
}

// Session is one statement's exec.Storage on one node.
type Session struct {
	store  *Store
	access Access
	began  time.Time
	tables map[uint64]*catalog.Table
	// sources has the IDs of the tables that a writing session reads. The store guards it.
	sources []string

	mu   sync.Mutex
	open []*file
	stage
}

// Begin starts a session, which must be closed. No block of its tables is collected until then.
func (s *Store) Begin(ctx context.Context, access Access) (*Session, error) {
	session := &Session{store: s, access: access, began: time.Now(), tables: map[uint64]*catalog.Table{}}
	s.mu.Lock()
	s.sessions[session] = true
	s.mu.Unlock()
	err := session.prepare(access.Target)
	for _, revision := range access.Revisions {
		if err == nil {
			session.tables[revision], err = s.catalog.Revision(ctx, revision)
		}
	}
	if err != nil {
		session.Close()
		return nil, err
	}
	if target := access.Target; target != nil && session.tables[target.Base] != nil {
		draft := *session.tables[target.Base]
		draft.Schema = target.Schema
		session.tables[target.Base] = &draft
	}
	if access.Target != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, t := range session.tables {
			session.sources = append(session.sources, t.ID)
		}
	}
	return session, nil
}

// Close releases what the session opened and, unless Finish succeeded, deletes what it wrote.
func (q *Session) Close() {
	s := q.store
	q.Release()
	if !q.finished {
		for _, id := range q.written {
			_ = s.remove(id) // or else the collector will
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if target := q.access.Target; target != nil {
		// A restore is one write of many sessions.
		if _, earlier := s.unsettled[target.Write]; earlier || len(q.written) > 0 {
			s.unsettled[target.Write] = time.Now().Add(commitPatience)
		}
	}
	delete(s.sessions, q)
}

// Release implements exec.Storage.
func (q *Session) Release() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.store.cache.release(q.open)
	q.open = nil
}

func (q *Session) table(pinned plan.Table) (*catalog.Table, error) {
	if t := q.tables[pinned.Revision]; t != nil {
		return t, nil
	}
	return nil, fault.New(fault.Internal, "the statement did not pin table %q", pinned.Name)
}

// Blocks implements exec.Storage.
func (q *Session) Blocks(ctx context.Context, pinned plan.Table, predicates []catalog.Predicate) ([]exec.BlockRef, int, error) {
	t, err := q.table(pinned)
	if err != nil {
		return nil, 0, err
	}
	if q.access.NoPruning {
		predicates = nil
	}
	found, err := t.Survey(ctx, catalog.Question{Predicates: predicates, Shards: q.access.Shards})
	if len(pinned.Writes) > 0 {
		found.Pruned += len(found.Blocks)
		found.Blocks = slices.DeleteFunc(found.Blocks, func(b catalog.Located) bool {
			_, wanted := slices.BinarySearch(pinned.Writes, b.ID.Write)
			return !wanted
		})
		found.Pruned -= len(found.Blocks)
	}
	refs := make([]exec.BlockRef, len(found.Blocks))
	for i, b := range found.Blocks {
		refs[i] = exec.BlockRef{Shard: b.ID.Shard, Ordinal: b.Ordinal, Rows: b.Rows()}
	}
	return refs, found.Pruned, err
}

func (q *Session) locate(ctx context.Context, pinned plan.Table, ref exec.BlockRef) (*catalog.Table, *catalog.Block, error) {
	t, err := q.table(pinned)
	if err != nil {
		return nil, nil, err
	}
	b, err := t.Block(ctx, ref.Shard, ref.Ordinal)
	return t, b, err
}

// Open implements exec.Storage.
func (q *Session) Open(ctx context.Context, pinned plan.Table, ref exec.BlockRef, fields []int) ([]*block.Column, error) {
	t, b, err := q.locate(ctx, pinned, ref)
	if err != nil {
		return nil, err
	}
	if b.Source != nil {
		return q.store.openExternal(ctx, t, b, fields)
	}
	columns, err := q.columns(t, b, fields)
	// Twice, because another statement may have cached the old file while the new one came.
	for round := 0; round < 2 && mendable(err); round++ {
		q.store.cache.forget(b.ID)
		if failure := q.store.fetch(ctx, b.ID, err); failure != nil {
			return nil, q.store.unreadable(ctx, t, b.ID, err, failure)
		}
		columns, err = q.columns(t, b, fields)
	}
	if err != nil {
		return nil, fmt.Errorf("block %s of table %q: %w", fileName(b.ID), t.Name, err)
	}
	return columns, nil
}

func (q *Session) columns(t *catalog.Table, b *catalog.Block, fields []int) ([]*block.Column, error) {
	f := q.store.cache.use(b.ID, nil)
	if f != nil && f.stale() {
		q.store.cache.forget(b.ID)
		q.store.cache.release([]*file{f})
		f = nil
	}
	if f == nil {
		opened, err := openFile(q.store.path(b.ID), q.store.cache.mapFrom())
		if err != nil {
			return nil, err
		}
		f = q.store.cache.use(b.ID, opened)
	}
	q.mu.Lock()
	q.open = append(q.open, f)
	q.mu.Unlock()
	if f.block.Rows() != b.Rows() {
		return nil, fault.New(fault.Corrupt, "it has %d rows, but the catalog says %d", f.block.Rows(), b.Rows())
	}
	columns := make([]*block.Column, len(fields))
	for i, field := range fields {
		var err error
		if columns[i], err = f.column(&t.Fields[field]); err != nil {
			return nil, err
		}
	}
	return columns, nil
}
