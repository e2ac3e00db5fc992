package statement

import (
	"cmp"
	"context"
	"time"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/activity"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/bind"
	"github.com/joinbus/joinbus/internal/plan/explain"
	"github.com/joinbus/joinbus/internal/plan/rewrite"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/store"
	"github.com/joinbus/joinbus/internal/vector"
)

const (
	defaultFalsePositiveRate = 0.01
	abandonTimeout           = 2 * time.Second
)

// work is a planned statement: a job for the nodes, a change to the catalog, or the one and then the other.
type work struct {
	Job
	Ends
	change   *catalog.Change
	profiles []plan.Profile // once it has run
}

// plan returns a statement's work, or nil if IF EXISTS or the like leaves nothing to do.
func (a *attempt) plan(ctx context.Context, statement sql.Statement) (*work, error) {
	var (
		w      work
		target plan.Table
		err    error
	)
	action := catalog.Modify
	switch s := statement.(type) {
	case *sql.Query:
		w.Query, err = bind.Query(a.env(ctx), s)
	case *sql.Insert:
		action = catalog.Append
		w.Query, target, err = bind.Insert(a.env(ctx), s)
	case *sql.Delete:
		w.Query, target, err = bind.Delete(a.env(ctx), s)
	case *sql.Update:
		w.Query, target, err = bind.Update(a.env(ctx), s)
	case *sql.CreateTable:
		return a.createTable(ctx, s)
	case *sql.CreateIndex:
		return a.createIndex(ctx, s)
	case *sql.RefreshIndex:
		return a.refreshIndex(ctx, s.Index)
	case *sql.DropIndex:
		return a.dropIndex(ctx, s)
	case *sql.Analyze:
		return a.analyze(ctx, s.Table)
	default:
		return a.alter(ctx, statement)
	}
	if err == nil && target.Meta != nil {
		w.change, err = a.change(action, target.Meta), writable(target.Meta)
	}
	return &w, err
}

func (a *attempt) env(ctx context.Context) bind.Env {
	env := bind.Env{Now: time.Now(), Table: func(name sql.Name) (plan.Table, error) {
		t, err := a.pin(ctx, name)
		if err != nil {
			return plan.Table{}, err
		}
		table := planned(t)
		table.Indexes, err = a.snapshot.Indexes(ctx, t.ID)
		return table, err
	}}
	if !a.request.NoStatistics {
		env.Survey = func(t *catalog.Table, question catalog.Question) (catalog.Findings, error) {
			return t.Survey(ctx, question)
		}
	}
	for _, param := range a.request.Params {
		env.Params = append(env.Params, expr.Literal(param.Type, param.Value))
	}
	return a.withSources(ctx, env)
}

// change begins a change to a table of the attempt's snapshot.
func (a *attempt) change(action catalog.Action, base *catalog.Table) *catalog.Change {
	return &catalog.Change{
		Write: a.snapshot.BeginWrite(), Action: action, Name: base.Name, Base: base, Schema: base.Clone(), Shards: base.Shards,
	}
}

// creation begins a change that makes a table.
func (a *attempt) creation(action catalog.Action, name string) *catalog.Change {
	_, shards := a.cluster.Size()
	return &catalog.Change{Write: a.snapshot.BeginWrite(), Action: action, Name: name, By: a.caller, Shards: shards}
}

// draft returns the table that a change will leave, for a plan to write to. Its rows are those of the base.
func draft(change *catalog.Change) plan.Table {
	var t catalog.Table
	if change.Base != nil {
		t = *change.Base
	}
	t.Name, t.Schema = change.Name, change.Schema
	return planned(&t)
}

func (a *attempt) optimize(ctx context.Context, q *plan.Query) error {
	nodes, _ := a.cluster.Size()
	q.Strategy = cmp.Or(a.request.Strategy, plan.Auto)
	q.FalsePositiveRate = cmp.Or(a.request.FalsePositiveRate, defaultFalsePositiveRate)
	return rewrite.Optimize(ctx, q, rewrite.Options{Nodes: nodes, NoStatistics: a.request.NoStatistics})
}

func (a *attempt) execute(ctx context.Context, w *work) error {
	if w.Query == nil {
		return a.catalog.Commit(ctx, w.change)
	}
	if err := a.connect(w); err != nil {
		return err
	}
	if !w.Remeasure {
		if err := a.optimize(ctx, w.Query); err != nil {
			return err
		}
	}
	if w.change == nil {
		return a.dispatch(ctx, w)
	}
	err := a.dispatch(ctx, w)
	if err == nil {
		err = a.stillPermitted(ctx)
	}
	if err == nil && !idle(w.change) {
		activity.From(ctx).Enter(activity.Committing)
		err = a.catalog.Commit(ctx, w.change)
	}
	if err != nil {
		a.abandon(ctx, w.change.Write)
	}
	return err
}

// abandon lets the nodes delete the blocks of a write, unless it has committed.
func (r *Runner) abandon(ctx context.Context, write catalog.Write) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonTimeout)
	defer cancel()
	_ = r.catalog.Abandon(ctx, write.ID) // or else the nodes tire of waiting and fence it
}

// idle reports whether a change would leave its table as it is.
func idle(c *catalog.Change) bool {
	return c.Base != nil && c.Action != catalog.Rebuild && c.Index == nil && len(c.Added)+len(c.Retired) == 0 && c.Schema.Equal(&c.Base.Schema)
}

// connect sends a query's rows to the client, and adds up the counts that a change yields.
func (a *attempt) connect(w *work) error {
	switch {
	case w.Emit != nil:
	case w.change != nil:
		w.Emit = func(counts *vector.Batch) error {
			for _, count := range counts.Columns[0].Ints[:counts.Len] {
				a.stats.Rows += count
			}
			return nil
		}
	default:
		fields := make([]vector.Field, len(w.Query.Root.Columns))
		for i, column := range w.Query.Root.Columns {
			fields[i] = vector.Field{Name: column.Name, Type: column.Type}
		}
		w.Emit = a.result.emit
		return a.result.columns(fields)
	}
	return nil
}

// dispatch runs the job, and gathers what the nodes did into the statistics and the change.
func (a *attempt) dispatch(ctx context.Context, w *work) error {
	w.NoPruning = a.request.NoStatistics
	if c := w.change; c != nil {
		w.Target = &store.Target{Write: c.Write.ID, Name: c.Name, Schema: c.Schema, Base: draft(c).Revision}
	}
	if len(a.needs.Grants) > 0 {
		defer protocol.WhilePermitted(ctx, a.stillPermitted)()
	}
	activity.From(ctx).Enter(activity.Waiting)
	outcomes, exchanged, err := a.cluster.Run(ctx, &w.Job, w.Ends)
	if err != nil {
		a.interrupted = failedWith(err, fault.Unavailable)
		return err
	}
	report := &outcomes[0].Report
	for _, outcome := range outcomes[1:] {
		report.Merge(&outcome.Report)
	}
	for _, outcome := range outcomes {
		a.stats.MessagesFetched += outcome.Fetched
	}
	w.profiles = report.Profiles
	a.stats.BlocksRead, a.stats.BlocksPruned, a.stats.RowsRead = report.BlocksRead, report.BlocksPruned, report.RowsRead
	a.stats.BytesSpilled = report.BytesSpilled
	a.count(exchanged)
	for i := 0; w.change != nil && i < len(outcomes) && err == nil; i++ {
		c, staged := w.change, outcomes[i].Staged
		c.Added, c.Retired = append(c.Added, staged.Added...), append(c.Retired, staged.Retired...)
		c.Sketches, err = catalog.MergeSketches(&c.Schema, c.Sketches, staged.Sketches)
	}
	return err
}

func (a *attempt) explain(ctx context.Context, s *sql.Explain) error {
	w, err := a.planFully(ctx, s.Statement)
	if err != nil {
		return err
	}
	if w == nil || w.Query == nil || w.Remeasure {
		return fault.New(fault.Invalid, "the statement runs no query, so it has no plan to explain")
	}
	if s.Analyze {
		w.Query.Profile, w.Emit = true, func(*vector.Batch) error { return nil }
		err = a.execute(ctx, w)
	} else {
		err = a.optimize(ctx, w.Query)
	}
	if err != nil {
		return err
	}
	nodes, _ := a.cluster.Size()
	var rows [][]vector.Value
	for _, line := range explain.Render(w.Query, nodes, w.profiles) {
		rows = append(rows, []vector.Value{{Text: line}})
	}
	return a.result.table([]vector.Field{{Name: "QUERY PLAN", Type: vector.TextType}}, rows)
}
