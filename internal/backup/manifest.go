package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/vector"
)

// Manifest is all that a backup holds but rows.
type Manifest struct {
	Tables []Table
	Joins  []Join
}

// Join is the definition of a standing join, and how its result is kept.
type Join struct {
	Name       string
	Owner      access.Caller
	Definition []byte // with a version of its own
	Encoding   string
	Keep       time.Duration
	MaxBytes   int64
}

// Table is the definition of a table.
type Table struct {
	Name        string
	Columns     []Column
	Defaults    []byte // a block of one row
	Key, SortBy []int
	// External is the path of an external table's files, which are not in the backup.
	External string `msgpack:",omitempty"`
	Indexes  []Index
	Owner    access.Caller
	Awards   []catalog.Award
	Rows     int64 // in the backup
	Shards   int   // of the cluster that it came from, each of whose rows come together
}

// Column is the definition of a column.
type Column struct {
	Field   vector.Field
	Aliases []string
	NotNull bool
}

// Index is the definition of an index. The Field of each path counts its table's columns from 1.
type Index struct {
	Name          string
	Keys, Include []catalog.Path
}

// Describe returns the manifest of a snapshot, and the tables that it describes.
func Describe(ctx context.Context, snapshot *catalog.Snapshot) (*Manifest, []*catalog.Table, error) {
	m := &Manifest{}
	var tables []*catalog.Table
	awards := map[string][]catalog.Award{}
	for _, award := range snapshot.Awards() {
		awards[award.Object.ID] = append(awards[award.Object.ID], award)
	}
	for i := range snapshot.Names() {
		t, err := snapshot.Table(ctx, i)
		if err != nil {
			return nil, nil, err
		}
		if t.Index != nil {
			continue
		}
		indexes, err := snapshot.Indexes(ctx, t.ID)
		if err != nil {
			return nil, nil, err
		}
		d := describe(t, indexes)
		d.Owner, d.Awards = snapshot.Object(i).Owner, awards[t.ID]
		m.Tables, tables = append(m.Tables, d), append(tables, t)
	}
	return m, tables, nil
}

func describe(t *catalog.Table, indexes []*catalog.Table) Table {
	d := Table{Name: t.Name, Key: t.Key, SortBy: t.SortBy, Rows: t.Rows, Shards: t.Shards}
	if t.External != nil {
		d.External, d.Rows = t.External.Path, 0
	}
	defaults := &vector.Batch{Len: 1}
	for _, field := range t.Fields {
		d.Columns = append(d.Columns, Column{vector.Field{Name: field.Name, Type: field.Type}, field.Aliases, field.NotNull})
		defaults.Columns = append(defaults.Columns, vector.Of(field.Type, field.DefaultValue()))
	}
	d.Defaults = block.Encode(defaults)
	renumbered := func(paths []catalog.Path) []catalog.Path {
		paths = slices.Clone(paths)
		for i := range paths {
			paths[i].Field = catalog.FieldID(t.Position(paths[i].Field) + 1)
		}
		return paths
	}
	for _, index := range indexes {
		if _, err := index.Index.Schema(&t.Schema); err == nil { // or else it can never be built again
			d.Indexes = append(d.Indexes, Index{index.Name, renumbered(index.Index.Keys), renumbered(index.Index.Include)})
		}
	}
	return d
}

// Fields returns the name and type of each column.
func (t *Table) Fields() []vector.Field {
	fields := make([]vector.Field, len(t.Columns))
	for i, column := range t.Columns {
		fields[i] = column.Field
	}
	return fields
}

// Changes returns the changes that make the table, and then its indexes, all empty.
func (t *Table) Changes(write catalog.Write, shards int) ([]*catalog.Change, error) {
	schema, err := t.schema()
	if err != nil {
		return nil, err
	}
	table := &catalog.Change{Write: write, Action: catalog.Create, Name: t.Name, ID: catalog.NewTableID(), Schema: schema, Shards: shards}
	table.By, table.Awards = t.Owner, t.Awards
	if t.External != "" { // with no fingerprint, so its first reader registers it
		table.External = &catalog.External{Path: t.External}
	}
	changes := []*catalog.Change{table}
	for _, d := range t.Indexes {
		paths := slices.Concat(d.Keys, d.Include)
		astray := func(p catalog.Path) bool {
			_, _, ok := schema.Follow(p)
			return !ok || p.Opened < 0
		}
		if len(d.Keys) == 0 || len(paths) > catalog.MaxIndexPaths || slices.ContainsFunc(paths, astray) {
			return nil, fmt.Errorf("index %q does not fit it", d.Name)
		}
		x := &catalog.Index{Table: table.ID, Keys: d.Keys, Include: d.Include}
		stored, err := x.Schema(&schema)
		if err != nil {
			return nil, err
		}
		changes = append(changes, &catalog.Change{Write: write, Action: catalog.Create, Name: d.Name, Schema: stored, Shards: shards, Index: x})
	}
	return changes, nil
}

func (t *Table) schema() (schema catalog.Schema, err error) {
	fields := t.Fields()
	if err := block.CheckFields(fields); err != nil {
		return schema, err
	}
	defaults, err := block.Decode(t.Defaults, vector.Types(fields))
	if err != nil {
		return schema, err
	}
	if defaults.Len != 1 || t.Rows < 0 || t.External != "" && t.Rows+int64(len(t.Indexes)) != 0 {
		return schema, errors.New("its definition contradicts itself")
	}
	schema.Key, schema.SortBy = t.Key, t.SortBy
	for i, column := range t.Columns {
		field := catalog.Field{Name: column.Field.Name, Type: column.Field.Type, Aliases: column.Aliases, NotNull: column.NotNull}
		if value := defaults.Columns[i].Value(0); !value.Null {
			field.Default = &value
		}
		schema.Add(field)
	}
	return schema, schema.Check()
}

// check refuses a manifest that no cluster could have written.
func (m *Manifest) check() error {
	taken := map[string]bool{}
	for i := range m.Tables {
		changes, err := m.Tables[i].Changes(catalog.Write{}, 1)
		for _, change := range changes {
			if err = cmp.Or(err, catalog.CheckName("table", change.Name)); taken[change.Name] {
				err = fmt.Errorf("the name %q is used twice", change.Name)
			}
			taken[change.Name] = true
		}
		if err != nil {
			return fmt.Errorf("table %.80q: %w", m.Tables[i].Name, err)
		}
	}
	return nil
}
