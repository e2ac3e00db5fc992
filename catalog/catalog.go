package catalog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/joinbus/joinbus/internal/access"
)

const (
	cachedTables = 256
	cachedPages  = 1024
	// startAttempts is how often a first head is offered before an error counts, since it may only mean a lost reply.
	startAttempts = 2
)

// Catalog is one node's view of the tables. All that it caches is immutable, so
// one read of the head makes the view current. It is safe for concurrent use.
type Catalog struct {
	store  Store
	id     string
	latest atomic.Pointer[Snapshot]
	tables *lru.Cache[uint64, *Table]
	pages  *lru.Cache[string, *manifest]
	// committing admits one commit at a time, so that only other nodes can make one start over.
	committing chan struct{}
	sweeper    sweeper
}

// head is the one record that changes.
type head struct {
	Catalog   string // tells this catalog from any other
	Directory string // empty before the first commit
	// Sweeps counts the times that unused objects were deleted, which may have hit a commit under way.
	Sweeps uint64
}

// directory lists the tables, and what became of recent writes.
type directory struct {
	Generation uint64 // counts commits
	Tables     []entry
	Committed  []WriteID
	Abandoned  []Write // each with the generation that fenced it, or 0 if its owner gave up
	// Horizon is the generation of the last fence to drop out of Abandoned. An older write may not commit.
	Horizon uint64
	// Grants shares its slices between generations, so a change makes new ones.
	Grants map[access.Caller][]access.Grant `msgpack:",omitempty"`
	Claims []claim                          `msgpack:",omitempty"`
}

type entry struct {
	Name     string
	ID       string
	Revision uint64
	Indexes  string `msgpack:",omitempty"` // for an index, the ID of its table
	Owner    access.Caller
}

// Open reads the catalog in a store, and starts one if the store is empty.
func Open(ctx context.Context, store Store) (*Catalog, error) {
	c := &Catalog{store: store, committing: make(chan struct{}, 1)}
	c.tables, _ = lru.New[uint64, *Table](cachedTables) // fails only for a size below 1
	c.pages, _ = lru.New[string, *manifest](cachedPages)
	if err := start(ctx, store); err != nil {
		return nil, unavailable(ctx, err)
	}
	snapshot, err := c.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	c.id = snapshot.head.Catalog
	return c, nil
}

// start gives an empty store its first head. A swap can lose to one that is not yet readable, or that fails in the end.
func start(ctx context.Context, store Store) error {
	first, err := seal(head{Catalog: fmt.Sprintf("%016x", newID())})
	for attempt := 0; err == nil; attempt++ {
		backOff(attempt)
		var revision uint64
		if _, revision, err = store.Head(ctx); revision != 0 || err != nil {
			break
		}
		if _, failure := store.Swap(ctx, first, 0); attempt >= startAttempts {
			err = failure
		}
	}
	return err
}

// ID tells this catalog from that of any other cluster.
func (c *Catalog) ID() string { return c.id }

// Snapshot is every table as of one moment.
type Snapshot struct {
	catalog   *Catalog
	sealed    []byte
	revision  uint64
	head      head
	directory *directory
}

// Snapshot returns the tables with every commit that has returned on any node.
func (c *Catalog) Snapshot(ctx context.Context) (*Snapshot, error) {
	sealed, revision, err := c.store.Head(ctx)
	if err == nil && revision == 0 {
		err = errEmptied
	}
	if err != nil {
		return nil, unavailable(ctx, err)
	}
	latest := c.latest.Load()
	if latest != nil && latest.revision == revision && bytes.Equal(latest.sealed, sealed) {
		return latest, nil
	}
	h, err := unseal[head](sealed)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{catalog: c, sealed: sealed, revision: revision, head: *h, directory: &directory{}}
	switch {
	case c.id != "" && h.Catalog != c.id:
		return nil, unavailable(ctx, errEmptied)
	case latest != nil && latest.head.Directory == h.Directory:
		s.directory = latest.directory
	case h.Directory != "":
		if s.directory, err = fetch[directory](ctx, c.store, h.Directory); err != nil {
			return nil, err
		}
	}
	c.advance(s)
	return s, nil
}

// advance notes a new snapshot, and drops the revisions that it supersedes from the cache.
func (c *Catalog) advance(s *Snapshot) {
	if previous := c.latest.Swap(s); previous != nil && previous.Generation() < s.Generation() {
		current := setOf(s.directory.Tables)
		for _, table := range previous.directory.Tables {
			if !current[table] {
				c.tables.Remove(table.Revision)
			}
		}
	}
}

var errEmptied = errors.New("its store was emptied or replaced while this node ran")

// Generation counts the commits before the snapshot.
func (s *Snapshot) Generation() uint64 { return s.directory.Generation }

// Names returns the names of the tables, indexes included, in order.
func (s *Snapshot) Names() []string {
	names := make([]string, len(s.directory.Tables))
	for i, table := range s.directory.Tables {
		names[i] = table.Name
	}
	return names
}

// Revision returns the revision of the table at a position of Names.
func (s *Snapshot) Revision(position int) uint64 { return s.directory.Tables[position].Revision }

// Table returns the table at a position of Names.
func (s *Snapshot) Table(ctx context.Context, position int) (*Table, error) {
	return s.catalog.Revision(ctx, s.Revision(position))
}

// Find returns the table of that name or, failing that, the one whose name differs only in letter case.
func (s *Snapshot) Find(ctx context.Context, name string) (*Table, error) {
	names := s.Names()
	position, err := match("table", name, len(names), func(i int) []string { return names[i : i+1] })
	if err != nil {
		return nil, err
	}
	return s.Table(ctx, position)
}

// Revision returns the version of a table that a snapshot on any node gave.
func (c *Catalog) Revision(ctx context.Context, revision uint64) (*Table, error) {
	if t, ok := c.tables.Get(revision); ok {
		return t, nil
	}
	record, err := fetch[tableRecord](ctx, c.store, objectName(tableObject, revision))
	if err != nil {
		return nil, err
	}
	t, err := record.table(c)
	if err == nil {
		c.tables.Add(revision, t)
	}
	return t, err
}

func (c *Catalog) page(ctx context.Context, name string) (*manifest, error) {
	if page, ok := c.pages.Get(name); ok {
		return page, nil
	}
	page, err := fetch[manifest](ctx, c.store, name)
	if err == nil {
		c.pages.Add(name, page)
	}
	return page, err
}
