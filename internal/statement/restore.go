package statement

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/backup"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan/bind"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/vector"
)

// restoration is one restore. Each table is an ordinary load, but all share one write and one commit.
type restoration struct {
	*attempt
	replace bool
	source  *pulled
	file    *backup.Reader
	write   catalog.Write
	changes []*catalog.Change
}

// Restore makes the tables of a backup, whose bytes next returns, all at once or not at all.
func (r *Runner) Restore(ctx context.Context, replace bool, next func(context.Context) ([]byte, error)) (_ protocol.Stats, err error) {
	if err := r.catalog.Check(ctx, access.Admin, access.WholeCluster); err != nil {
		return protocol.Stats{}, err
	}
	s := &restoration{
		attempt: &attempt{Runner: r, request: &protocol.Query{}, stats: protocol.Stats{Command: "RESTORE"}},
		replace: replace, source: &pulled{ctx: ctx, next: next},
	}
	if s.file, err = backup.NewReader(s.source); err != nil {
		return s.stats, err
	}
	snapshot, err := s.tables(ctx)
	if err != nil {
		return s.stats, err
	}
	if err := s.checkJoinNames(ctx); err != nil {
		return s.stats, err
	}
	s.write = snapshot.BeginWrite()
	if err := s.restore(ctx); err != nil {
		s.abandon(ctx, s.write)
		return s.stats, err
	}
	for _, change := range s.changes {
		if change.Index != nil {
			_ = r.refreshNamed(ctx, change.Name) // or else the background refresh builds it, and logs why it cannot
		}
	}
	return s.stats, s.startJoins(ctx)
}

func (s *restoration) checkJoinNames(ctx context.Context) error {
	taken, err := s.Standing.Objects(ctx)
	for _, join := range s.file.Joins {
		if !s.replace && slices.ContainsFunc(taken, func(other access.Object) bool { return strings.EqualFold(other.Name, join.Name) }) {
			return errTaken(join.Name)
		}
	}
	return err
}

func errTaken(name string) error {
	return fault.New(fault.Exists, "%q already exists, so nothing was restored; use --replace", name)
}

// startJoins comes after the commit, since the joins read the tables.
func (s *restoration) startJoins(ctx context.Context) error {
	var failures []error
	for _, join := range s.file.Joins {
		if err := s.Standing.Restore(ctx, join); err != nil {
			failures = append(failures, fmt.Errorf("standing join %q was not: %w", join.Name, err))
		}
	}
	if failures != nil {
		return fmt.Errorf("the tables were restored, but %w", errors.Join(failures...))
	}
	return nil
}

func (s *restoration) restore(ctx context.Context) error {
	_, shards := s.cluster.Size()
	var creations []*catalog.Change // one for each of the file's tables
	for i := range s.file.Tables {
		changes, err := s.file.Tables[i].Changes(s.write, shards)
		if err != nil {
			return err
		}
		s.changes, creations = append(s.changes, changes...), append(creations, changes[0])
	}
	if _, err := s.clearance(ctx, s.snapshot); err != nil { // before any rows travel
		return err
	}
	for i, creation := range creations {
		if err := s.fillFrom(ctx, &s.file.Tables[i], creation); err != nil {
			return err
		}
	}
	s.source.ctx = ctx
	if err := s.file.Close(); err != nil || len(s.changes) == 0 {
		return err
	}
	_, err := s.repeat(ctx, s.request, &result{}, func(a *attempt) error {
		snapshot, err := a.tables(ctx)
		if err != nil {
			return err
		}
		drops, err := s.clearance(ctx, snapshot)
		if err != nil {
			return err
		}
		all := slices.Concat(drops, s.changes)
		return s.catalog.Commit(ctx, all[0], all[1:]...)
	})
	return err
}

// clearance returns the changes that drop whatever has a name that the backup needs.
func (s *restoration) clearance(ctx context.Context, snapshot *catalog.Snapshot) (drops []*catalog.Change, err error) {
	for _, change := range s.changes {
		switch existing, err := snapshot.Find(ctx, change.Name); {
		case failedWith(err, fault.NotFound):
		case err != nil:
			return nil, err
		case !s.replace:
			return nil, errTaken(existing.Name)
		default:
			drops = append(drops, &catalog.Change{Write: s.write, Action: catalog.Drop, Base: existing})
		}
	}
	return drops, nil
}

// fillFrom stages the rows of one table.
func (s *restoration) fillFrom(ctx context.Context, t *backup.Table, creation *catalog.Change) (err error) {
	if t.Rows == 0 {
		return nil
	}
	var turn sync.Mutex
	var failure error
	w := &work{change: creation, Ends: Ends{Inbound: func(ctx context.Context) (rows *vector.Batch, _ error) {
		turn.Lock()
		defer turn.Unlock()
		if s.source.ctx = ctx; failure == nil {
			rows, failure = s.file.Next(t)
		}
		return rows, failure
	}}}
	if w.Query, err = bind.Load(draft(creation), t.Fields(), false); err != nil {
		return fmt.Errorf("table %q: %w", t.Name, err)
	}
	// Other shards get runs of several, whose blocks would overlap.
	w.Query.Root.Write.WholeShards = t.Shards != creation.Shards && len(t.Key) > 0
	if err := s.connect(w); err != nil {
		return err
	}
	if err := s.optimize(ctx, w.Query); err != nil {
		return err
	}
	return s.dispatch(ctx, w)
}

// pulled is an io.Reader of what next returns, under the context of its current reader.
type pulled struct {
	ctx  context.Context
	next func(context.Context) ([]byte, error)
	rest []byte
}

func (p *pulled) Read(into []byte) (n int, err error) {
	for len(p.rest) == 0 && err == nil {
		p.rest, err = p.next(p.ctx)
	}
	n = copy(into, p.rest)
	p.rest = p.rest[n:]
	return n, err
}
