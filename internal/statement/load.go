package statement

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan/bind"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/vector"
)

// Load stores the batches that next returns, and commits once it has returned io.EOF.
func (r *Runner) Load(ctx context.Context, load *protocol.Load, next func(context.Context) (*vector.Batch, error)) (protocol.Stats, error) {
	a := &attempt{Runner: r, request: &protocol.Query{}, stats: protocol.Stats{Command: "LOAD"}}
	if err := a.permitLoad(ctx, load); err != nil {
		return a.stats, err
	}
	change, err := a.loadChange(ctx, load)
	if err == nil && fragile(change) {
		defer a.abandon(ctx, change.Write) // ends the claim if nothing was committed
		if change, err = a.claimed(ctx, load, change); err == nil {
			err = a.permitLoad(ctx, load) // the name may now be another table's
		}
	}
	if err != nil {
		return a.stats, err
	}
	in, err := newIntake(load, change)
	if err != nil {
		return a.stats, err
	}
	w := &work{change: change, Ends: Ends{Inbound: in.guard(next)}}
	if w.Query, err = bind.Load(draft(change), in.fields(), load.Mode == protocol.Upsert); err == nil {
		err = a.execute(ctx, w)
	}
	return a.stats, err
}

// named returns the table that a name from outside SQL refers to, or nil.
func (a *attempt) named(ctx context.Context, name string) (*catalog.Table, error) {
	snapshot, err := a.tables(ctx)
	if err != nil {
		return nil, err
	}
	t, err := notIndex(snapshot.Find(ctx, name))
	if failedWith(err, fault.NotFound) {
		return nil, catalog.CheckName("table", name)
	}
	return t, err
}

// loadChange works out what a load does to which table, and the schema that it leaves.
func (a *attempt) loadChange(ctx context.Context, load *protocol.Load) (*catalog.Change, error) {
	existing, err := a.named(ctx, load.Table)
	if err != nil {
		return nil, err
	}
	action, known := map[protocol.Mode]catalog.Action{
		protocol.Create: catalog.Create, protocol.Replace: catalog.Replace, protocol.Append: catalog.Append, protocol.Upsert: catalog.Merge,
	}[load.Mode]
	var change *catalog.Change
	switch {
	case !known:
		return nil, fault.New(fault.Invalid, "there is no load mode %q", load.Mode)
	case len(load.Fields) > catalog.MaxFields:
		return nil, fault.New(fault.TooLarge, "the rows have %d columns, and a table has at most %d", len(load.Fields), catalog.MaxFields)
	case existing == nil:
		change = a.creation(action, load.Table)
	case action == catalog.Create:
		return nil, fault.New(fault.Exists, "table %q already exists; use --append, --replace or --upsert", existing.Name)
	case action == catalog.Replace:
		change = a.creation(action, existing.Name)
	default:
		if err := writable(existing); err != nil {
			return nil, err
		}
		change = a.change(action, existing)
	}
	if err := extend(change, load); err != nil {
		return nil, err
	}
	if err := arrange(change, load); err != nil {
		return nil, err
	}
	return change, change.Schema.Check()
}

// extend adds the load's new columns to the schema, and widens those that need it.
func extend(change *catalog.Change, load *protocol.Load) error {
	earlier := change.Schema.Clone()
	for _, column := range load.Fields {
		at, err := earlier.Find(column.Name)
		switch {
		case failedWith(err, fault.NotFound):
			notNull := slices.Contains(load.NotNull, column.Name) && (change.Base == nil || change.Base.Rows == 0)
			change.Schema.Add(catalog.Field{Name: column.Name, Type: column.Type, NotNull: notNull})
		case err != nil:
			return err
		default:
			widen(&change.Schema.Fields[at], column.Type, change.Base, at)
		}
	}
	if n := len(earlier.Fields); n > 0 && len(change.Schema.Fields) == n+len(load.Fields) {
		return fault.New(fault.Invalid, "the rows have no column in common with table %q, whose first column is %q",
			change.Name, earlier.Fields[0].Name)
	}
	return nil
}

// arrange sets the key and the sort order.
func arrange(change *catalog.Change, load *protocol.Load) error {
	schema := &change.Schema
	key, err := positions(load.Key, schema.Find)
	switch {
	case err != nil:
		return fmt.Errorf("--key: %w", err)
	case change.Base == nil:
		schema.Key = key
	case len(key) > 0 && !slices.Equal(key, schema.Key):
		return fault.New(fault.Invalid, "table %q is keyed by (%s), not (%s); only --replace can change that",
			change.Name, strings.Join(fieldNames(schema, schema.Key), ", "), strings.Join(load.Key, ", "))
	}
	if len(load.SortBy) > 0 {
		if schema.SortBy, err = positions(load.SortBy, schema.Find); err != nil {
			return fmt.Errorf("--sort-by: %w", err)
		}
	}
	return nil
}

func fieldNames(schema *catalog.Schema, fields []int) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = schema.Fields[field].Name
	}
	return names
}
