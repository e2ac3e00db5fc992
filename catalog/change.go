package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/fault"
)

// Action is what a Change does to its table.
type Action uint8

// The actions.
const (
	Create  Action = iota // a table called Name
	Replace               // any table called Name, with a new one
	Append                // to Base or, if that is nil, to a table called Name, which is made if need be
	Modify                // Base, unless its schema has changed or a Retired block is gone
	Merge                 // as Modify, unless rows were added to the shards that it writes
	Rebuild               // Base from the Added blocks alone, unless it has changed at all
	Rename                // Base to Name
	Drop                  // Base
	Compact               // as Modify, where Added holds the same rows as Retired, unless a write has claimed Base
)

// Change is one atomic change of one table.
type Change struct {
	Write  Write
	Action Action
	Name   string
	ID     string        // for a new table that another change of the commit refers to; see NewTableID
	Base   *Table        // the revision that the change was worked out from
	By     access.Caller // set if Base is nil: who owns a table that it makes; by default the administrator
	// Schema is the table's from now on, and the one under which Added and Sketches were measured.
	Schema   Schema
	Shards   int
	External *External
	Index    *Index // set whenever the rows of an index change

	// Awards are grants on a new table. Their objects are ignored.
	Awards []Award

	Added    []Block
	Retired  []BlockID
	Sketches []Sketch
}

// NewTableID returns an ID that no table has.
func NewTableID() string { return fmt.Sprintf("%016x", newID()) }

// applier applies a change to one snapshot after another, and stores the pages of its blocks only once.
type applier struct {
	*Change
	added  *manifest
	sweeps uint64 // when added was stored
}

func (a *applier) apply(ctx context.Context, s *Snapshot, next *directory, b *batch) error {
	current, err := a.current(ctx, s)
	if err != nil {
		return err
	}
	owner, err := a.owner(s, current)
	if err != nil {
		return err
	}
	if current != nil {
		next.Tables = slices.DeleteFunc(next.Tables, func(e entry) bool { return e.ID == current.ID })
	}
	var t *Table
	switch a.Action {
	case Drop:
		return bequeath(ctx, s, next, b, current, nil)
	case Rename:
		renamed := *current
		t, renamed.Name = &renamed, a.Name
		err = CheckName("table", a.Name)
	default:
		t, err = a.revise(ctx, s, current, b)
	}
	if err != nil {
		return err
	}
	at, taken := slices.BinarySearchFunc(next.Tables, t.Name, func(e entry, name string) int { return strings.Compare(e.Name, name) })
	if taken { // by a statement that came between, or the caller would have seen it
		return fault.New(fault.Conflict, "another statement made a table %q meanwhile", t.Name)
	}
	t.Revision = newID()
	t.attach(s.catalog)
	listed := entry{Name: t.Name, ID: t.ID, Revision: t.Revision, Owner: owner}
	if t.Index != nil {
		if listed.Indexes = t.Index.Table; !slices.ContainsFunc(next.Tables, func(e entry) bool { return e.ID == t.Index.Table }) {
			return a.conflict("dropped or replaced its table")
		}
	}
	next.Tables = slices.Insert(next.Tables, at, listed)
	for _, award := range a.Awards {
		next.setRights(next.rights(award.User).Granted(award.Privilege, listed.object()))
	}
	queue(b, objectName(tableObject, t.Revision), &tableRecord{Table: *t, Contents: t.contents})
	s.catalog.tables.Add(t.Revision, t)
	if current != nil && current.ID != t.ID {
		return bequeath(ctx, s, next, b, current, t)
	}
	if a.Action == Compact {
		return a.settleCompaction(ctx, s, next, b)
	}
	return nil
}

// current returns the table that the change is to, or nil if it makes a new one.
func (a *applier) current(ctx context.Context, s *Snapshot) (*Table, error) {
	byName := a.Base == nil || a.Action == Replace
	at := slices.IndexFunc(s.directory.Tables, func(e entry) bool {
		return byName && e.Name == a.Name && e.Indexes == "" || !byName && e.ID == a.Base.ID
	})
	switch {
	case at < 0 && !byName:
		return nil, a.conflict("dropped or replaced it")
	case at < 0 || a.Action == Create:
		return nil, nil
	default:
		return s.Table(ctx, at)
	}
}

func (a *applier) conflict(deed string) error {
	name := a.Name
	if a.Base != nil {
		name = a.Base.Name
	}
	return fault.New(fault.Conflict, "table %q was not changed, because another statement %s meanwhile; try again", name, deed)
}

// start returns what the change builds on: the current table, or an empty one.
func (a *applier) start(ctx context.Context, current *Table) (*Table, error) {
	empty := &Table{Name: a.Name, ID: cmp.Or(a.ID, NewTableID()), Schema: a.Schema, Shards: a.Shards, External: a.External}
	switch {
	case current == nil || a.Action == Replace:
		return empty, CheckName("table", a.Name)
	case a.Base != nil && a.Base.Revision == current.Revision:
	case a.Action == Rebuild, a.Index != nil, current.converts(&a.Schema): // a conversion is safe only for the rows that the converting statement saw
		return nil, a.conflict("changed it")
	case a.Action == Append && a.Base != nil && a.Schema.Equal(&a.Base.Schema):
		return current, nil
	case !current.Equal(&a.Schema) && (a.Base == nil || !current.Equal(&a.Base.Schema)), current.External != nil:
		return nil, a.conflict("changed its columns")
	case a.Action == Merge:
		if err := a.checkShardsUnchanged(ctx, current); err != nil {
			return nil, err
		}
	}
	if a.Action == Rebuild {
		empty.Name, empty.ID = current.Name, current.ID
		return empty, nil
	}
	start := *current
	start.Schema = a.Schema
	return &start, nil
}

func (a *applier) checkShardsUnchanged(ctx context.Context, current *Table) error {
	question := Question{Shards: make([]bool, current.Shards)}
	for i := range a.Added {
		question.Shards[a.Added[i].ID.Shard] = true
	}
	before, err := a.Base.Survey(ctx, question)
	now, nowErr := current.Survey(ctx, question)
	if err = cmp.Or(err, nowErr); err == nil && !slices.EqualFunc(before.Blocks, now.Blocks, func(a, b Located) bool { return a.ID == b.ID }) {
		return a.conflict("changed the same shards")
	}
	return err
}

func (a *applier) revise(ctx context.Context, s *Snapshot, current *Table, b *batch) (*Table, error) {
	start, err := a.start(ctx, current)
	if err != nil {
		return nil, err
	}
	t := *start
	t.Index = a.Index
	if err := t.Check(); err != nil {
		return nil, err
	}
	e := editor{batch: b, schema: &t.Schema, shards: t.Shards}
	retired, shards := setOf(a.Retired), map[int]bool{}
	for id := range retired {
		shards[id.Shard] = true
	}
	kept, err := e.without(ctx, &start.Manifest, retired, shards)
	if err != nil {
		return nil, err
	}
	if len(retired) > 0 {
		return nil, a.conflict("changed the same rows")
	}
	if len(kept.Pages)+len(kept.Blocks) == 0 {
		start = &Table{Shards: t.Shards}
	}
	if a.added == nil || a.sweeps != s.head.Sweeps {
		added := e.paginate(byShard(a.Added))
		a.added, a.sweeps = &added, s.head.Sweeps
	}
	t.Manifest = e.join(kept, a.added)
	whole := t.Manifest.describe(&t.Schema, t.Shards)
	t.Summary, t.Rows, t.Bytes, t.Blocks = whole.Summary, whole.Summary.Rows, whole.Summary.Bytes, 0
	for _, blocks := range whole.Blocks {
		t.Blocks += blocks
	}
	if a.Action == Compact { // what is known of the rows still holds
		if t.Rows != current.Rows {
			return nil, fault.New(fault.Internal, "merging blocks would leave table %q with %d rows, not %d", t.Name, t.Rows, current.Rows)
		}
		return &t, nil
	}
	t.Stale = start.Stale || start.Rows > 0 && len(a.Retired) > 0
	if t.Sketches, err = MergeSketches(&t.Schema, start.Sketches, a.Sketches); err != nil {
		return nil, err
	}
	if t.UniqueKey, err = start.staysUnique(ctx, &t.Schema, a.Added, a.Retired); err != nil {
		return nil, err
	}
	return &t, t.checkNotNull()
}

// checkNotNull refuses a NOT NULL column for which some blocks have no values.
func (t *Table) checkNotNull() error {
	for i, field := range t.Fields {
		if missing, _ := t.Missing(i); field.NotNull && missing > 0 {
			return fault.New(fault.Data, "column %q of table %q cannot be NOT NULL: %d rows have no value for it; give it a default", field.Name, t.Name, missing)
		}
	}
	return nil
}
