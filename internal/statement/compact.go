package statement

import (
	"context"
	"log/slog"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/vector"
)

// mergeBytes bounds what one round merges of one table, and so the work that a conflict wastes.
const mergeBytes = 64 << 20

// compactor merges small blocks. It gives way to every other write, and tries again in a later round.
type compactor struct {
	*Runner
	blockRows int
	logger    *slog.Logger

	tidy     map[uint64]bool   // the revisions that had nothing to merge
	failures map[string]string // by table, so that each is logged once
}

func (c *compactor) round(ctx context.Context) {
	snapshot, err := c.catalog.Snapshot(ctx)
	if err != nil {
		return // a catalog that is out of reach is tried again
	}
	tidy, failures := map[uint64]bool{}, map[string]string{}
	for i, name := range snapshot.Names() {
		if revision := snapshot.Revision(i); c.tidy[revision] {
			tidy[revision] = true
		} else if err := c.merge(ctx, name, tidy); err != nil && !failedWith(err, fault.Conflict) && !failedWith(err, fault.NotFound) && ctx.Err() == nil {
			if failures[name] = err.Error(); c.failures[name] != failures[name] {
				c.logger.Warn("small blocks were not merged", "table", name, "error", err)
			}
		}
	}
	c.tidy, c.failures = tidy, failures
}

// merge merges what it can of a table or an index, or else notes its revision as tidy.
func (c *compactor) merge(ctx context.Context, name string, tidy map[uint64]bool) error {
	a := &attempt{Runner: c.Runner, request: &protocol.Query{}}
	snapshot, err := a.tables(ctx)
	if err != nil {
		return err
	}
	t, err := snapshot.Find(ctx, name)
	if err != nil || snapshot.Claimed(t.ID) || c.blocks.Rewriting(t.ID) {
		return err
	}
	groups, settled, err := snapshot.Mergeable(ctx, t, c.blockRows, mergeBytes)
	if err != nil || len(groups) == 0 {
		tidy[t.Revision] = err == nil && settled
		return err
	}
	w := a.compaction(t, groups)
	if err = a.dispatch(ctx, w); err == nil && c.blocks.Rewriting(t.ID) {
		err = fault.New(fault.Conflict, "a statement has begun to rewrite the table")
	}
	if err == nil {
		err = c.catalog.Commit(ctx, w.change)
	}
	if err != nil {
		c.abandon(ctx, w.change.Write)
	}
	return err
}

func (a *attempt) compaction(t *catalog.Table, groups [][]catalog.Located) *work {
	compact := &plan.Compact{Whole: whole(t), SortBy: t.Order()}
	for _, blocks := range groups {
		group := plan.BlockGroup{Shard: blocks[0].ID.Shard}
		for _, b := range blocks {
			group.Ordinals = append(group.Ordinals, b.Ordinal)
		}
		compact.Groups = append(compact.Groups, group)
	}
	w := &work{Job: soleJob(plan.Node{Compact: compact}, vector.BigIntType), change: a.change(catalog.Compact, t)}
	w.change.Index, w.Emit = t.Index, func(*vector.Batch) error { return nil }
	return w
}

func whole(t *catalog.Table) plan.Whole { return plan.Whole{Table: planned(t), Fields: t.Types()} }

// soleJob returns the job of one operator, which yields one column.
func soleJob(node plan.Node, yields vector.Type) Job {
	q := &plan.Query{Root: &node}
	node.Columns = []plan.Column{{ID: q.NewID(), Type: yields}}
	return Job{Query: q}
}

// fragile reports whether a merge would make a load's change conflict. A load cannot start over, since its rows are gone.
func fragile(change *catalog.Change) bool {
	return change.Base != nil && (change.Action == catalog.Merge || !change.Schema.Equal(&change.Base.Schema))
}

// claimed stops merges of a load's table, and works out its change again, since one may have come first.
func (a *attempt) claimed(ctx context.Context, load *protocol.Load, first *catalog.Change) (*catalog.Change, error) {
	if err := a.catalog.Claim(ctx, first.Write.ID, first.Base.ID); err != nil {
		return nil, err
	}
	a.snapshot = nil
	change, err := a.loadChange(ctx, load)
	if err == nil {
		change.Write = first.Write
	}
	return change, err
}
