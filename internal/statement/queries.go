package statement

import (
	"context"
	"slices"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/activity"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// Queries finds the requests of every node.
type Queries interface {
	List(ctx context.Context, scope activity.Scope) ([]activity.Entry, error)
	Cancel(ctx context.Context, scope activity.Scope, id string) (found bool, err error)
}

func (a *attempt) scope(ctx context.Context) (activity.Scope, error) {
	err := a.catalog.Check(ctx, access.Admin, access.WholeCluster)
	scope := activity.Scope{Caller: access.From(ctx), Everyone: err == nil}
	if failedWith(err, fault.Denied) {
		err = nil
	}
	return scope, err
}

func (a *attempt) showQueries(ctx context.Context) error {
	scope, err := a.scope(ctx)
	if err != nil {
		return err
	}
	entries, err := a.Queries.List(ctx, scope)
	if err != nil {
		return err
	}
	if own := activity.From(ctx); own != nil {
		entries = slices.DeleteFunc(entries, func(e activity.Entry) bool { return e.ID == own.ID() })
	}
	slices.SortFunc(entries, func(a, b activity.Entry) int { return a.Started.Compare(b.Started) })
	rows := make([][]vector.Value, len(entries))
	for i, e := range entries {
		rows[i] = []vector.Value{
			{Text: e.ID}, {Text: string(e.Caller)}, {Text: e.Node}, {Text: e.State},
			{Int: e.Elapsed.Milliseconds()}, {Int: int64(e.Progress * 100), Null: !e.Measured}, {Text: e.Text},
		}
	}
	return a.result.table([]vector.Field{
		textField("id"), textField("user"), textField("node"), textField("state"), countField("elapsed_ms"), countField("percent"), textField("query"),
	}, rows)
}

func (a *attempt) cancelQuery(ctx context.Context, s *sql.CancelQuery) error {
	scope, err := a.scope(ctx)
	if err != nil {
		return err
	}
	found, err := a.Queries.Cancel(ctx, scope, s.ID)
	if err == nil && !found {
		return s.Errorf(fault.NotFound, "no query that you may cancel has the id %.40q; it may have ended", s.ID)
	}
	return err
}
