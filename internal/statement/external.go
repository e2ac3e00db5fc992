package statement

import (
	"context"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/protocol"
)

// Register makes an external table.
func (r *Runner) Register(ctx context.Context, registration *protocol.Registration) (protocol.Stats, error) {
	return r.repeat(ctx, &protocol.Query{}, &result{}, func(a *attempt) error {
		a.stats.Command = "REGISTER"
		existing, err := a.named(ctx, registration.Table)
		if err != nil {
			return err
		}
		change := a.creation(catalog.Create, registration.Table)
		if existing != nil {
			if !registration.Replace {
				return fault.New(fault.Exists, "table %q already exists; use --replace", existing.Name)
			}
			change.Action, change.Name = catalog.Replace, existing.Name
		}
		if err := a.blocks.Register(ctx, registration.Path, change); err != nil {
			return err
		}
		for i := range change.Added {
			a.stats.Rows += int64(change.Added[i].Rows())
		}
		return a.catalog.Commit(ctx, change)
	})
}

func (a *attempt) reregister(ctx context.Context, t *catalog.Table) (*catalog.Change, error) {
	change := a.change(catalog.Rebuild, t)
	change.Schema = catalog.Schema{}
	return change, a.blocks.Register(ctx, t.External.Path, change)
}

// refresh returns an external table that describes its files as they now are.
func (a *attempt) refresh(ctx context.Context, t *catalog.Table) (*catalog.Table, error) {
	if changed, err := a.blocks.Changed(t.External); err != nil || !changed {
		return t, err
	}
	change, err := a.reregister(ctx, t)
	if err != nil {
		return nil, err
	}
	if err := a.catalog.Commit(ctx, change); err != nil {
		return nil, err
	}
	snapshot, err := a.catalog.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	fresh, err := snapshot.Find(ctx, t.Name)
	if failedWith(err, fault.NotFound) || err == nil && fresh.ID != t.ID { // the caller may have no grant on another
		return nil, fault.New(fault.Conflict, "another statement dropped or replaced it meanwhile")
	}
	return fresh, err
}
