// Package statement runs one SQL statement or load: it plans on the
// coordinator, has every node perform the plan, and commits what they wrote.
package statement

import (
	"context"
	"fmt"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/source"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/store"
)

// Runner coordinates statements. It is safe for concurrent use.
type Runner struct {
	// Callers are those to whom privileges can be granted. Set it before the first statement.
	Callers []access.Caller
	// Standing runs standing joins. Set it before the first statement about them.
	Standing Standing

	catalog *catalog.Catalog
	blocks  *store.Store
	cluster Cluster
	// Queries must be set before SHOW QUERIES or CANCEL QUERY is run.
	Queries Queries
	// Sources must be set before a statement names a stream or a bucket.
	Sources *source.Reader
}

// NewRunner returns the runner of one node.
func NewRunner(tables *catalog.Catalog, blocks *store.Store, cluster Cluster) *Runner {
	return &Runner{catalog: tables, blocks: blocks, cluster: cluster}
}

// Query runs a statement, or a script of them in which only the last has a
// result. Each commits by itself. The statistics are those of the last.
func (r *Runner) Query(ctx context.Context, query *protocol.Query, sink protocol.Sink) (stats protocol.Stats, err error) {
	statements, err := sql.Parse(query.SQL)
	if err != nil {
		return stats, err
	}
	if len(statements) == 0 {
		return stats, fault.New(fault.Syntax, "the request holds no statement")
	}
	for i, statement := range statements[:len(statements)-1] {
		if hasResult(statement) {
			return stats, fault.New(fault.Invalid, "statement %d returns rows, which only the last statement of a request may do", i+1)
		}
	}
	out := &result{sink: sink}
	for i, statement := range statements {
		stats, err = r.repeat(ctx, query, out, func(a *attempt) error { return a.run(ctx, statement) })
		if err != nil && i > 0 {
			return stats, fmt.Errorf("statement %d failed after the earlier ones took effect: %w", i+1, err)
		} else if err != nil {
			break
		}
	}
	return stats, err
}

func hasResult(statement sql.Statement) bool {
	switch statement.(type) {
	case *sql.Query, *sql.Follow, *sql.ShowJoins, *sql.Explain, *sql.ShowQueries, *sql.ShowTables, *sql.ShowStatistics, *sql.Describe, *sql.ShowIndexes, *sql.ShowGrants:
		return true
	default:
		return false
	}
}

// attempt is one try at a statement, on one snapshot of the catalog.
type attempt struct {
	*Runner
	request *protocol.Query
	result  *result
	stats   protocol.Stats
	// interrupted means that its job lost a node or a message, so it never came to commit.
	interrupted bool

	snapshot *catalog.Snapshot // nil until a table is needed
	caller   access.Caller     // set with it
	needs    access.Rights     // what an ordinary user's statement has been allowed so far
	pinned   map[string]*catalog.Table

	gathering gathering
}

func (r *Runner) newAttempt(request *protocol.Query, out *result) *attempt {
	return &attempt{Runner: r, request: request, result: out, pinned: map[string]*catalog.Table{}}
}

func (a *attempt) run(ctx context.Context, statement sql.Statement) error {
	a.stats.Command = command(statement)
	err := a.permit(ctx, statement)
	if err != nil {
		return err
	}
	switch s := statement.(type) {
	case *sql.Grant:
		err = a.grant(ctx, s)
	case *sql.ShowGrants:
		err = a.showGrants(ctx, s.User)
	case *sql.CreateJoin, *sql.DropJoin, *sql.ShowJoins, *sql.Follow:
		err = a.standing(ctx, s)
	case *sql.Explain:
		err = a.explain(ctx, s)
	case *sql.ShowQueries:
		err = a.showQueries(ctx)
	case *sql.CancelQuery:
		err = a.cancelQuery(ctx, s)
	case *sql.ShowTables:
		err = a.showTables(ctx)
	case *sql.ShowIndexes:
		err = a.showIndexes(ctx, s.Table)
	case *sql.ShowStatistics:
		err = a.showStatistics(ctx, s.Table)
	case *sql.Describe:
		err = a.describe(ctx, s)
	default:
		var w *work
		if w, err = a.planFully(ctx, statement); err == nil && w != nil {
			err = a.execute(ctx, w)
		}
	}
	if hasResult(statement) {
		a.stats.Rows = a.result.rows
	}
	return err
}

func command(statement sql.Statement) string {
	switch s := statement.(type) {
	case *sql.Grant:
		if s.Revoke {
			return "REVOKE"
		}
		return "GRANT"
	case *sql.Query:
		return "SELECT"
	case *sql.Explain:
		return "EXPLAIN"
	case *sql.Insert:
		return "INSERT"
	case *sql.Update:
		return "UPDATE"
	case *sql.Delete:
		return "DELETE"
	case *sql.Truncate:
		return "TRUNCATE"
	case *sql.CreateTable:
		return "CREATE TABLE"
	case *sql.DropTable:
		return "DROP TABLE"
	case *sql.Analyze:
		return "ANALYZE"
	case *sql.CreateIndex:
		return "CREATE INDEX"
	case *sql.DropIndex:
		return "DROP INDEX"
	case *sql.CreateJoin:
		return "CREATE JOIN"
	case *sql.DropJoin:
		return "DROP JOIN"
	case *sql.Follow:
		return "FOLLOW"
	case *sql.RefreshIndex:
		return "REFRESH INDEX"
	case *sql.CancelQuery:
		return "CANCEL QUERY"
	case *sql.ShowQueries, *sql.ShowJoins, *sql.ShowTables, *sql.ShowStatistics, *sql.Describe, *sql.ShowIndexes, *sql.ShowGrants:
		return "SHOW"
	default:
		return "ALTER TABLE"
	}
}

func (a *attempt) tables(ctx context.Context) (_ *catalog.Snapshot, err error) {
	if a.snapshot == nil {
		a.caller = access.From(ctx)
		a.snapshot, err = a.catalog.Snapshot(ctx)
	}
	return a.snapshot, err
}

// find returns a table that the caller may read, as the catalog has it.
func (a *attempt) find(ctx context.Context, name sql.Name) (*catalog.Table, error) {
	position, err := a.locate(ctx, access.Read, name)
	if err != nil {
		return nil, err
	}
	return notIndex(a.snapshot.Table(ctx, position))
}

// pin returns a table to read, the same one each time. An external one is first brought up to date with its files.
func (a *attempt) pin(ctx context.Context, name sql.Name) (*catalog.Table, error) {
	t, err := a.find(ctx, name)
	if err != nil || t.External == nil {
		return t, err
	}
	if a.pinned[t.ID] == nil {
		fresh, err := a.refresh(ctx, t)
		if err != nil {
			return nil, fmt.Errorf("external table %q: %w", t.Name, err)
		}
		a.pinned[t.ID] = fresh
	}
	return a.pinned[t.ID], nil
}

func planned(t *catalog.Table) plan.Table {
	return plan.Table{Name: t.Name, ID: t.ID, Revision: t.Revision, Key: t.Key, Meta: t}
}

func writable(t *catalog.Table) error {
	if t.External != nil {
		return fault.New(fault.Invalid, "table %q is external, so it changes only with its files", t.Name)
	}
	return nil
}

func failedWith(err error, code fault.Code) bool { return err != nil && fault.From(err).Code == code }
