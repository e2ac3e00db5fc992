package statement

import (
	"context"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/activity"
	"github.com/joinbus/joinbus/internal/backup"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/bind"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// Standing runs the joins that never end. It checks the caller's privileges itself.
type Standing interface {
	Create(context.Context, *sql.CreateJoin, []protocol.Param) error
	Drop(context.Context, *sql.DropJoin) error
	Show(context.Context) ([]vector.Field, [][]vector.Value, error)
	// Follow never fails with a conflict, after which the statement would start over and miss rows.
	Follow(context.Context, *sql.Follow, []protocol.Param, protocol.Sink) error
	// Definitions describes every standing join for a backup.
	Definitions(context.Context) ([]backup.Join, error)
	// Restore makes one anew as its owner, unless a join has its name.
	Restore(context.Context, backup.Join) error
	// Objects lists the named results.
	Objects(context.Context) ([]access.Object, error)
}

func (a *attempt) standing(ctx context.Context, statement sql.Statement) error {
	switch s := statement.(type) {
	case *sql.CreateJoin:
		return a.Standing.Create(ctx, s, a.request.Params)
	case *sql.DropJoin:
		return a.Standing.Drop(ctx, s)
	case *sql.Follow:
		activity.From(ctx).Enter(activity.Following)
		return a.Standing.Follow(activity.Without(ctx), s, a.request.Params, a.result.sink)
	default:
		fields, rows, err := a.Standing.Show(ctx)
		if err != nil {
			return err
		}
		return a.result.table(fields, rows)
	}
}

// Binder binds a standing join's query, as often as it takes, on one snapshot of the catalog.
type Binder struct {
	// Failed means that a table or a source could not be had, which no other fields would change.
	Failed bool

	attempt *attempt
	names   map[sql.Pos]string // of the sources that have been resolved
}

// NewBinder returns a binder for a query with these parameters.
func (r *Runner) NewBinder(params []protocol.Param) *Binder {
	return &Binder{attempt: r.newAttempt(&protocol.Query{Params: params, NoStatistics: true}, nil), names: map[sql.Pos]string{}}
}

// Bind binds a query as the context's caller, and reads no message: describe gives each source its fields.
func (b *Binder) Bind(ctx context.Context, query *sql.Query, describe func(sql.Name, *plan.Source) error, missing func(sql.Name, []*plan.Source)) (*plan.Query, error) {
	env := b.attempt.env(ctx)
	env.Endless, env.Missing = true, missing
	table := env.Table
	env.Table = func(name sql.Name) (plan.Table, error) {
		t, err := table(name)
		b.Failed = err != nil
		return t, err
	}
	env.Source = func(name sql.Name, s *plan.Source) (_ plan.Table, err error) {
		defer func() { b.Failed = err != nil }()
		if s.Name = b.names[name.Pos]; s.Name == "" {
			s.Name = name.Text
			if err := b.attempt.resolveSource(ctx, name, s); err != nil {
				return plan.Table{}, err
			}
			b.names[name.Pos] = s.Name
		}
		if err := describe(name, s); err != nil {
			return plan.Table{}, err
		}
		return s.Table(vector.BatchRows), nil
	}
	return bind.Query(env, query)
}

// Rows optimizes a query that reads only tables and the given batches, and runs it on the cluster.
func (r *Runner) Rows(ctx context.Context, query *plan.Query, given []*vector.Batch, emit func(*vector.Batch) error) error {
	return r.newAttempt(&protocol.Query{}, nil).execute(ctx, &work{Job: Job{Query: query}, Ends: Ends{Given: given, Emit: emit}})
}

// Generation counts the catalog's commits.
func (r *Runner) Generation(ctx context.Context) (uint64, error) {
	snapshot, err := r.catalog.Snapshot(ctx)
	if err != nil {
		return 0, err
	}
	return snapshot.Generation(), nil
}
