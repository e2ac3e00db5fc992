package statement

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan/bind"
	"github.com/joinbus/joinbus/internal/plan/rewrite"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// An error lists at most this many paths.
const listedPaths = 100

func (a *attempt) createIndex(ctx context.Context, s *sql.CreateIndex) (*work, error) {
	t, err := a.find(ctx, s.Table)
	if err != nil {
		return nil, err
	}
	if t.External != nil {
		return nil, s.Table.Errorf(fault.Unsupported, "table %q is external, so it cannot have an index; load it first", t.Name)
	}
	x, err := defineIndex(t, s)
	if err != nil {
		return nil, err
	}
	name := s.Index
	if name.Text == "" {
		words := []string{t.Name}
		for _, key := range x.Keys {
			words = append(append(words, t.Fields[t.Position(key.Field)].Name), key.Members...)
		}
		name.Text = strings.Join(words, "_") + "_idx"
	}
	if slices.ContainsFunc(a.snapshot.Names(), name.Matches) {
		if s.IfNotExists {
			return nil, nil
		}
		return nil, name.Errorf(fault.Exists, "an index or a table called %q already exists", name.Text)
	}
	return a.fill(ctx, t, &catalog.Table{Name: name.Text, Index: x})
}

func defineIndex(t *catalog.Table, s *sql.CreateIndex) (*catalog.Index, error) {
	if len(s.Keys)+len(s.Include) > catalog.MaxIndexPaths {
		return nil, s.Table.Errorf(fault.TooLarge, "an index has at most %d columns", catalog.MaxIndexPaths)
	}
	x := &catalog.Index{Table: t.ID}
	for _, names := range s.Keys {
		key, err := findPath(t, names, true)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(x.Keys, key.Equal) {
			return nil, names[0].Errorf(fault.Invalid, "the key names %s twice", t.Spell(key))
		}
		x.Keys = append(x.Keys, key)
	}
	for _, names := range s.Include {
		included, err := findPath(t, names, false)
		if err != nil {
			return nil, err
		}
		included.Opened = min(included.Opened, t.SharedArrays(included, x.Keys[x.Element()]))
		x.Include = append(x.Include, included)
	}
	return x, nil
}

// findPath resolves dotted names, and opens the arrays that they go through. A key also opens those at its end.
func findPath(t *catalog.Table, names []sql.Name, key bool) (p catalog.Path, err error) {
	at, err := findField(&t.Schema, names[0])
	p.Field = t.Fields[at].ID
	end, arrays, _ := t.Follow(p)
	for _, name := range names[1:] {
		members := make([]string, len(end.Fields))
		for i, member := range end.Fields {
			members[i] = member.Name
		}
		if err == nil {
			at, err = name.Find("struct member", members)
		}
		if err == nil {
			p.Members, p.Opened = append(p.Members, members[at]), len(arrays)
			end, arrays, _ = t.Follow(p)
		}
	}
	if err == nil && key {
		if p.Opened = len(arrays); end.Kind == vector.Struct {
			err = names[0].Errorf(fault.Invalid, "%s is a struct, which cannot be a key", t.Spell(p))
		}
	}
	if err != nil {
		valid, more := t.Leaves(), ""
		if len(valid) > listedPaths {
			valid, more = valid[:listedPaths], fmt.Sprintf(" and %d more", len(valid)-listedPaths)
		}
		return p, fmt.Errorf("%w; the paths of table %q are %s%s", err, t.Name, t.Spell(valid...), more)
	}
	return p, nil
}

// fill plans the work that brings an index up to date with its table, or returns nil if it is. A new index has no ID.
func (a *attempt) fill(ctx context.Context, t, index *catalog.Table) (*work, error) {
	coverage, err := t.Coverage(ctx, index)
	if err != nil {
		return nil, err
	}
	w, source := &work{}, planned(t)
	switch {
	case index.ID == "":
		w.change = a.creation(catalog.Create, index.Name)
	case coverage.Current():
		return nil, nil
	case coverage.Stale != "":
		w.change = a.change(catalog.Rebuild, index)
	default:
		w.change, source.Writes = a.change(catalog.Append, index), coverage.Pending
	}
	x := *index.Index
	x.Covers, w.change.Index = coverage.Writes, &x
	if w.change.Schema, err = x.Schema(&t.Schema); err != nil {
		return nil, err
	}
	w.Query = rewrite.IndexRows(source, &x)
	if err := bind.Store(w.Query, draft(w.change)); err != nil {
		return nil, err
	}
	w.Query.Root.Write.WholeShards = true
	return w, nil
}

// indexed is an index with its table.
type indexed struct{ table, index *catalog.Table }

func (a *attempt) everyIndex(ctx context.Context) (all []indexed, err error) {
	snapshot, err := a.tables(ctx)
	if err != nil {
		return nil, err
	}
	tables, err := snapshot.Indexed(ctx)
	for _, t := range tables {
		indexes, err := snapshot.Indexes(ctx, t.ID)
		if err != nil {
			return nil, err
		}
		for _, index := range indexes {
			all = append(all, indexed{t, index})
		}
	}
	return all, err
}

func (a *attempt) findIndex(ctx context.Context, privilege access.Privilege, name sql.Name) (indexed, error) {
	all, err := a.everyIndex(ctx)
	if err != nil {
		return indexed{}, err
	}
	names := make([]string, len(all))
	for i := range all {
		names[i] = all[i].index.Name
	}
	at, err := a.resolve(ctx, privilege, "index", name, names, func(i int) access.Object { return a.snapshot.ObjectOf(all[i].table.ID) })
	if err != nil {
		return indexed{}, err
	}
	return all[at], nil
}

func (a *attempt) refreshIndex(ctx context.Context, name sql.Name) (*work, error) {
	found, err := a.findIndex(ctx, access.Write, name)
	if err != nil {
		return nil, err
	}
	return a.fill(ctx, found.table, found.index)
}

func (a *attempt) dropIndex(ctx context.Context, s *sql.DropIndex) (*work, error) {
	switch found, err := a.findIndex(ctx, access.Admin, s.Index); {
	case s.IfExists && failedWith(err, fault.NotFound):
		return nil, nil
	case err != nil:
		return nil, err
	default:
		return &work{change: a.change(catalog.Drop, found.index)}, nil
	}
}

func (a *attempt) showIndexes(ctx context.Context, table sql.Name) error {
	all, err := a.everyIndex(ctx)
	if err == nil && table.Text != "" {
		var t *catalog.Table
		t, err = a.find(ctx, table)
		all = slices.DeleteFunc(all, func(other indexed) bool { return t == nil || other.table.ID != t.ID })
	}
	if err != nil {
		return err
	}
	rights := a.snapshot.Rights(a.caller)
	all = slices.DeleteFunc(all, func(found indexed) bool { return !rights.Allow(access.Read, a.snapshot.ObjectOf(found.table.ID)) })
	rows := make([][]vector.Value, len(all))
	for i, found := range all {
		t, index := found.table, found.index
		coverage, err := t.Coverage(ctx, index)
		if err != nil {
			return err
		}
		rows[i] = []vector.Value{
			{Text: index.Name}, {Text: t.Name}, {Text: t.Spell(index.Index.Keys...)}, {Text: t.Spell(index.Index.Include...), Null: len(index.Index.Include) == 0},
			{Int: index.Rows}, {Int: coverage.Rows}, {Text: coverage.Stale, Null: coverage.Stale == ""}, {Int: int64(index.Blocks)}, {Int: index.Bytes},
		}
	}
	return a.result.table([]vector.Field{
		textField("name"), textField("table"), textField("key"), textField("include"),
		countField("entries"), countField("pending_rows"), textField("stale"), countField("blocks"), countField("bytes"),
	}, rows)
}

// notIndex refuses an index where a table is wanted.
func notIndex(t *catalog.Table, err error) (*catalog.Table, error) {
	if err == nil && t.Index != nil {
		return nil, fault.New(fault.Invalid, "%q is an index, not a table", t.Name)
	}
	return t, err
}
