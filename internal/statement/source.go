package statement

import (
	"context"
	"slices"
	"strconv"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/bind"
	"github.com/joinbus/joinbus/internal/source"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// maxAbsentColumns is the most columns that a statement may name in sources that have no message.
const maxAbsentColumns = 256

// resolveSource gives a source the name that NATS has for it, if the caller may read it. It is
// the only way from a name in SQL to a stream or a bucket, and reads none of the messages.
func (a *attempt) resolveSource(ctx context.Context, name sql.Name, s *plan.Source) error {
	kind := access.Stream
	if s.Bucket {
		kind = access.Bucket
	}
	objects, err := a.busObjects(ctx, kind)
	if err != nil {
		return source.Named(s, err)
	}
	found, err := a.choose(ctx, access.Read, kind, name, objects)
	if err == nil {
		s.Name = found.Name
	}
	return err
}

// described returns the table, stream or bucket that DESCRIBE names.
func (a *attempt) described(ctx context.Context, statement *sql.Describe) (*catalog.Table, error) {
	if statement.Source == nil {
		return a.pin(ctx, statement.Table)
	}
	s, err := bind.Source(statement.Table, statement.Source)
	if err != nil {
		return nil, err
	}
	t, err := a.sourceTable(ctx, statement.Table, s)
	return t.Meta, err
}

// gathering is what an attempt knows of its sources. It lasts while the statement is bound again.
type gathering struct {
	states map[string]plan.StreamState // by stream, so that all its scans end at one sequence
	shares map[string]*gathered        // by view
	of     map[*plan.Source]*gathered
	// Of the latest binding: its first unknown column, and whether a name in FROM failed.
	missing      sql.Name
	candidates   []*gathered
	lookupFailed bool
}

// gathered is the part of a source that one set of conditions leaves.
type gathered struct {
	*source.Share
	id       int
	narrowed bool
	counted  bool // its skipped messages are in the statistics
	// The columns are those of the selected messages, unless the statement needs more:
	// those of all messages or, if there are no rows, any that it names.
	widened bool
	absent  []vector.Field
}

// withSources lets a statement name streams and buckets.
func (a *attempt) withSources(ctx context.Context, env bind.Env) bind.Env {
	g, lookUp := &a.gathering, env.Table
	env.Table = func(name sql.Name) (plan.Table, error) {
		t, err := lookUp(name)
		g.lookupFailed = err != nil
		return t, err
	}
	env.Source = func(name sql.Name, s *plan.Source) (plan.Table, error) {
		t, err := a.sourceTable(ctx, name, s)
		g.lookupFailed = err != nil
		return t, err
	}
	env.Missing = func(name sql.Name, sources []*plan.Source) {
		g.missing = name
		for _, s := range sources {
			if found := g.of[s]; found != nil {
				g.candidates = append(g.candidates, found)
			}
		}
	}
	return env
}

func (a *attempt) sourceTable(ctx context.Context, name sql.Name, s *plan.Source) (_ plan.Table, err error) {
	defer func() { a.interrupted = failedWith(err, fault.Unavailable) }()
	if err := a.resolveSource(ctx, name, s); err != nil {
		return plan.Table{}, err
	}
	found, err := a.gather(ctx, s)
	if err == nil {
		err = found.Check(s)
	}
	if err == nil && !s.Declared {
		err = a.inferFields(ctx, s, found)
	}
	if err != nil {
		return plan.Table{}, source.Named(s, err)
	}
	if !found.counted {
		a.stats.MessagesSkipped, found.counted = a.stats.MessagesSkipped+found.Unreadable, true
	}
	a.gathering.of[s] = found
	table := found.Table(s)
	table.ID = strconv.Itoa(found.id)
	return table, nil
}

func (a *attempt) inferFields(ctx context.Context, s *plan.Source, found *gathered) error {
	if !found.widened {
		s.Fields = append(found.Shape.Fields(), found.absent...)
		return nil
	}
	whole, err := a.gather(ctx, &plan.Source{Bucket: s.Bucket, Name: s.Name, SkipUnreadable: true})
	if err != nil {
		return err
	}
	both, err := source.Combine(s, []*source.Share{{Shape: whole.Shape}, {Shape: found.Shape}})
	s.Fields = both.Shape.Fields()
	return err
}

// gather sets a source's snapshot, and has the nodes read it unless they already have for this attempt.
func (a *attempt) gather(ctx context.Context, s *plan.Source) (_ *gathered, err error) {
	g := &a.gathering
	if g.states == nil {
		g.states, g.shares, g.of = map[string]plan.StreamState{}, map[string]*gathered{}, map[*plan.Source]*gathered{}
	}
	state, known := g.states[source.StreamName(s)]
	if !known {
		if state, err = a.Sources.State(ctx, s); err != nil {
			return nil, err
		}
		g.states[source.StreamName(s)] = state
	}
	if s.Snapshot, err = a.Sources.Snapshot(ctx, s, state); err != nil {
		return nil, err
	}
	view, err := source.View(s, s.Snapshot.Selection)
	if err != nil || g.shares[view] != nil {
		return g.shares[view], err
	}
	job := &Job{Query: &plan.Query{Root: &plan.Node{Scan: &plan.Scan{Table: s.Table(0)}}}, Gather: true}
	outcomes, exchanged, err := a.cluster.Run(ctx, job, Ends{})
	if err != nil {
		return nil, err
	}
	shares := make([]*source.Share, len(outcomes))
	for i, outcome := range outcomes {
		shares[i] = outcome.Share
	}
	found := &gathered{id: len(g.shares), narrowed: s.Snapshot.Narrowed()}
	if found.Share, err = source.Combine(s, shares); err != nil {
		return nil, err
	}
	g.shares[view] = found
	a.stats.MessagesFetched += found.Fetched
	a.count(exchanged)
	return found, nil
}

func (a *attempt) count(exchanged Traffic) {
	a.stats.BytesExchanged += exchanged.Bytes
	a.stats.MessagesExchanged += exchanged.Messages
}

// planFully plans a statement, and does so again for as long as its sources can offer columns that it lacked.
func (a *attempt) planFully(ctx context.Context, statement sql.Statement) (*work, error) {
	for {
		w, err := a.plan(ctx, statement)
		mayLackColumn := failedWith(err, fault.NotFound) || failedWith(err, fault.Invalid) || failedWith(err, fault.Data)
		if !mayLackColumn || !a.gathering.offerMore() {
			return w, err
		}
	}
}

// offerMore reports whether the next binding will find more columns, or wider types, than the one that has failed.
func (g *gathering) offerMore() (offered bool) {
	if g.lookupFailed {
		return false
	}
	candidates := g.candidates
	g.candidates = nil
	for s, found := range g.of {
		if !s.Declared && found.narrowed && !found.widened && len(found.Ranges) > 0 && (candidates == nil || slices.Contains(candidates, found)) {
			found.widened, offered = true, true
		}
	}
	for _, found := range candidates {
		if !offered && len(found.Ranges) == 0 && len(found.absent) < maxAbsentColumns {
			found.absent, offered = append(found.absent, vector.Field{Name: g.missing.Text, Type: vector.NullType}), true
		}
	}
	return offered
}
