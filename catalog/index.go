package catalog

import (
	"context"
	"slices"
	"strconv"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// MaxIndexPaths is the most paths that an index names.
const MaxIndexPaths = 256

// Index makes a Table the index of another. It has a row for each of the other's
// rows or, if a key lies in an array, for each element. Its fields are Columns
// and then, in the second case, whether no earlier element of that array equals this one at Element.
type Index struct {
	Table         string // the ID of the table that it describes
	Keys, Include []Path
	// Covers counts, by write, the blocks that the rows were made from. A table only
	// ever loses the blocks of a write, so an equal count means the same blocks.
	Covers map[WriteID]int
}

// Element returns the position of the first key that lies in the innermost of the arrays.
func (x *Index) Element() int {
	at := 0
	for i, key := range x.Keys {
		if key.Opened > x.Keys[at].Opened {
			at = i
		}
	}
	return at
}

// Columns returns what the index stores: its keys, what it includes, and the key of its table.
func (x *Index) Columns(of *Schema) (columns []Path) {
	wanted := slices.Concat(x.Keys, x.Include)
	for _, field := range of.Key {
		wanted = append(wanted, Path{Field: of.Fields[field].ID})
	}
	for _, p := range wanted {
		if !slices.ContainsFunc(columns, p.Equal) {
			columns = append(columns, p)
		}
	}
	return columns
}

// Schema returns the index's own schema, given that of its table.
func (x *Index) Schema(of *Schema) (schema Schema, err error) {
	element := x.Keys[x.Element()]
	for i, p := range x.Columns(of) {
		t, arrays, ok := of.Follow(p)
		if !ok {
			return schema, fault.New(fault.Invalid, "the table no longer has the path %s", of.Spell(p))
		}
		if of.SharedArrays(p, element) < p.Opened {
			return schema, fault.New(fault.Invalid, "%s and %s lie in different arrays; an index can open only one", of.Spell(element), of.Spell(p))
		}
		for range arrays[p.Opened:] {
			t = vector.ListOf(t)
		}
		schema.Add(Field{Name: strconv.Itoa(i), Type: t, Era: of.Fields[of.Position(p.Field)].Era})
		if i < len(x.Keys) {
			schema.Key = append(schema.Key, i)
		}
	}
	if element.Opened > 0 {
		schema.Add(Field{Name: "first", Type: vector.BoolType})
	}
	return schema, nil
}

// Coverage is how an index stands to a revision of its table.
type Coverage struct {
	// Stale says why the index cannot be used until it is rebuilt, or is empty.
	Stale   string
	Pending []WriteID // those whose blocks it lacks
	Rows    int64     // in those blocks
	// Writes is what an index that is up to date Covers.
	Writes map[WriteID]int
}

// Current reports whether the index describes exactly the table's rows.
func (c *Coverage) Current() bool { return c.Stale == "" && len(c.Pending) == 0 }

// contribution is what one write has left in a table.
type contribution struct {
	blocks int
	rows   int64
}

// Coverage compares the table with one of its indexes.
func (t *Table) Coverage(ctx context.Context, index *Table) (Coverage, error) {
	writes, err := t.contributions(ctx)
	c := Coverage{Writes: make(map[WriteID]int, len(writes))}
	for id, write := range writes {
		if c.Writes[id] = write.blocks; index.Index.Covers[id] == 0 {
			c.Pending, c.Rows = append(c.Pending, id), c.Rows+write.rows
		}
	}
	slices.Sort(c.Pending)
	for id, blocks := range index.Index.Covers {
		if writes[id].blocks != blocks {
			c.Stale = "rows have been changed or deleted"
		}
	}
	if schema, err := index.Index.Schema(&t.Schema); err != nil {
		c.Stale = err.Error()
	} else if !schema.Equal(&index.Schema) {
		c.Stale = "a column has changed its type"
	}
	return c, err
}

func (t *Table) contributions(ctx context.Context) (map[WriteID]contribution, error) {
	if known := t.writes.Load(); known != nil {
		return *known, nil
	}
	found, err := t.Survey(ctx, Question{})
	if err != nil {
		return nil, err
	}
	writes := map[WriteID]contribution{}
	for _, b := range found.Blocks {
		sum := writes[b.ID.Write]
		writes[b.ID.Write] = contribution{sum.blocks + 1, sum.rows + b.Summary.Rows}
	}
	t.writes.Store(&writes)
	return writes, nil
}

// Indexes returns the indexes of the table with that ID, by name.
func (s *Snapshot) Indexes(ctx context.Context, table string) (indexes []*Table, err error) {
	for i, e := range s.directory.Tables {
		if e.Indexes == table {
			index, err := s.Table(ctx, i)
			if err != nil {
				return nil, err
			}
			indexes = append(indexes, index)
		}
	}
	return indexes, nil
}

// Indexed returns the tables that have an index, by name.
func (s *Snapshot) Indexed(ctx context.Context) (tables []*Table, err error) {
	indexed := map[string]bool{}
	for _, e := range s.directory.Tables {
		indexed[e.Indexes] = true
	}
	for i, e := range s.directory.Tables {
		if indexed[e.ID] {
			t, err := s.Table(ctx, i)
			if err != nil {
				return nil, err
			}
			tables = append(tables, t)
		}
	}
	return tables, nil
}

// bequeath drops the indexes of a table that is gone. If another replaces it, that gets an empty copy of each whose paths it has.
func bequeath(ctx context.Context, s *Snapshot, next *directory, b *batch, gone, heir *Table) error {
	next.Tables = slices.DeleteFunc(next.Tables, func(e entry) bool { return e.Indexes == gone.ID })
	next.bequeathGrants(gone, heir)
	if heir == nil || heir.External != nil {
		return nil
	}
	indexes, err := s.Indexes(ctx, gone.ID)
	for _, old := range indexes {
		x := &Index{Table: heir.ID, Keys: slices.Clone(old.Index.Keys), Include: slices.Clone(old.Index.Include)}
		if !translate(x.Keys, gone, heir) || !translate(x.Include, gone, heir) {
			continue
		}
		if schema, invalid := x.Schema(&heir.Schema); invalid == nil && err == nil {
			creation := applier{Change: &Change{Action: Create, Name: old.Name, Schema: schema, Shards: heir.Shards, Index: x}}
			err = creation.apply(ctx, s, next, b)
		}
	}
	return err
}

// translate makes paths start at the fields of the same names in another table, and reports whether it has them all.
func translate(paths []Path, from, to *Table) bool {
	for i, p := range paths {
		at, err := to.Find(from.Fields[from.Position(p.Field)].Name)
		if err != nil || slices.ContainsFunc(paths[:i], Path{to.Fields[at].ID, p.Members, p.Opened}.Equal) {
			return false
		}
		paths[i].Field = to.Fields[at].ID
	}
	return true
}
