package statement

import (
	"context"
	"slices"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/bind"
	"github.com/joinbus/joinbus/internal/sql"
)

func (a *attempt) createTable(ctx context.Context, s *sql.CreateTable) (*work, error) {
	snapshot, err := a.tables(ctx)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(snapshot.Names(), s.Table.Matches) {
		if s.IfNotExists {
			return nil, nil
		}
		return nil, s.Table.Errorf(fault.Exists, "table %q already exists", s.Table.Text)
	}
	w := &work{change: a.creation(catalog.Create, s.Table.Text)}
	schema := &w.change.Schema
	for _, column := range s.Columns {
		if err := declare(schema, column); err != nil {
			return nil, err
		}
	}
	if s.Query != nil {
		if w.Query, err = bind.Query(a.env(ctx), s.Query); err != nil {
			return nil, err
		}
		fields, err := bind.Fields(w.Query, s.Names)
		if err != nil {
			return nil, err
		}
		for _, field := range fields {
			schema.Add(catalog.Field{Name: field.Name, Type: field.Type})
		}
	}
	find := func(name sql.Name) (int, error) { return findField(schema, name) }
	if schema.Key, err = positions(s.Key, find); err != nil {
		return nil, err
	}
	if schema.SortBy, err = positions(s.SortBy, find); err != nil {
		return nil, err
	}
	if err = schema.Check(); err == nil && s.Query != nil {
		err = bind.Store(w.Query, draft(w.change))
	}
	return w, err
}

func positions[Name any](names []Name, find func(Name) (int, error)) ([]int, error) {
	found := make([]int, len(names))
	for i, name := range names {
		var err error
		if found[i], err = find(name); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func findField(schema *catalog.Schema, name sql.Name) (int, error) {
	var names []string
	var owners []int
	for i, field := range schema.Fields {
		for _, spelling := range field.Names() {
			names, owners = append(names, spelling), append(owners, i)
		}
	}
	at, err := name.Find("column", names)
	if err != nil {
		return 0, err
	}
	return owners[at], nil
}

// unused returns an error if the name already refers to a field, other than the one at except.
func unused(schema *catalog.Schema, name sql.Name, except int) error {
	for i, field := range schema.Fields {
		if i != except && slices.ContainsFunc(field.Names(), name.Matches) {
			return name.Errorf(fault.Exists, "column %q already exists", name.Text)
		}
	}
	return nil
}

func declare(schema *catalog.Schema, column sql.ColumnDef) error {
	if len(schema.Fields) == catalog.MaxFields {
		return column.Name.Errorf(fault.TooLarge, "a table has at most %d columns", catalog.MaxFields)
	}
	if err := unused(schema, column.Name, -1); err != nil {
		return err
	}
	value, err := bind.Default(column)
	field := catalog.Field{Name: column.Name.Text, Type: column.Type, NotNull: column.NotNull}
	if !value.Null {
		field.Default = &value
	}
	schema.Add(field)
	return err
}

// alter plans the statements that change only the catalog.
func (a *attempt) alter(ctx context.Context, statement sql.Statement) (*work, error) {
	switch s := statement.(type) {
	case *sql.DropTable:
		w, err := a.edit(ctx, s.Table, catalog.Drop, nil)
		if s.IfExists && failedWith(err, fault.NotFound) {
			return nil, nil
		}
		return w, err
	case *sql.Truncate:
		return a.edit(ctx, s.Table, catalog.Rebuild, nil)
	case *sql.RenameTable:
		return a.edit(ctx, s.Table, catalog.Rename, func(c *catalog.Change) error {
			c.Name = s.To.Text
			if slices.ContainsFunc(a.snapshot.Names(), func(name string) bool { return name != c.Base.Name && s.To.Matches(name) }) {
				return s.To.Errorf(fault.Exists, "table %q already exists", s.To.Text)
			}
			return nil
		})
	case *sql.AddColumn:
		return a.edit(ctx, s.Table, catalog.Modify, func(c *catalog.Change) error {
			err := declare(&c.Schema, s.Column)
			if s.IfNotExists && failedWith(err, fault.Exists) {
				err = nil
			}
			return err
		})
	case *sql.RenameColumn:
		return a.editField(ctx, s.Table, s.Column, s.To, func(field *catalog.Field) {
			field.Name, field.Aliases = s.To.Text, slices.DeleteFunc(slices.Clone(field.Aliases), s.To.Matches)
		})
	case *sql.AddAlias:
		return a.editField(ctx, s.Table, s.Column, s.Alias, func(field *catalog.Field) {
			field.Aliases = append(slices.Clip(field.Aliases), s.Alias.Text)
		})
	default:
		return nil, fault.New(fault.Unsupported, "%s cannot be used here", command(statement))
	}
}

func (a *attempt) edit(ctx context.Context, table sql.Name, action catalog.Action, amend func(*catalog.Change) error) (*work, error) {
	t, err := a.find(ctx, table)
	if err == nil && action != catalog.Drop && action != catalog.Rename {
		err = writable(t)
	}
	if err != nil {
		return nil, err
	}
	w := &work{change: a.change(action, t)}
	if amend != nil {
		err = amend(w.change)
	}
	return w, err
}

func (a *attempt) editField(ctx context.Context, table, column, newName sql.Name, amend func(*catalog.Field)) (*work, error) {
	return a.edit(ctx, table, catalog.Modify, func(c *catalog.Change) error {
		at, err := findField(&c.Schema, column)
		if err != nil {
			return err
		}
		if err := unused(&c.Schema, newName, at); err != nil {
			return err
		}
		amend(&c.Schema.Fields[at])
		return nil
	})
}

func (a *attempt) analyze(ctx context.Context, table sql.Name) (*work, error) {
	t, err := a.find(ctx, table)
	if err != nil {
		return nil, err
	}
	if t.External != nil {
		change, err := a.reregister(ctx, t)
		return &work{change: change}, err
	}
	a.stats.Rows = t.Rows
	scan := &plan.Query{Root: &plan.Node{Scan: &plan.Scan{Table: planned(t)}}}
	return &work{Job: Job{Query: scan, Remeasure: true}, change: a.change(catalog.Rebuild, t)}, nil
}
