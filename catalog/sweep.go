package catalog

import (
	"context"
	"slices"
	"sync"
	"time"
)

// How long an object stays after it was first found unused. A statement reads
// its tables' records as it starts, but their pages only when it gets to them.
const (
	recordGrace = time.Minute
	pageGrace   = time.Hour
)

// sweeper is what a catalog remembers between one sweep and the next.
type sweeper struct {
	mu       sync.Mutex
	outlines map[string]outline
	unused   map[string]time.Time // since when
	listed   uint64               // the head's revision when the store was last listed
}

// outline is what a table's record or a page refers to.
type outline struct {
	pages  []string
	blocks []BlockID
}

// reach returns the outline of every table record and page that the snapshot uses.
func (w *sweeper) reach(ctx context.Context, s *Snapshot) (map[string]outline, error) {
	reached := map[string]outline{}
	var visit func(name string, load func() (*manifest, error)) error
	visit = func(name string, load func() (*manifest, error)) error {
		o, known := w.outlines[name]
		if !known {
			m, err := load()
			if err != nil {
				return err
			}
			for i := range m.Pages {
				o.pages = append(o.pages, m.Pages[i].Name)
			}
			for i := range m.Blocks {
				if m.Blocks[i].Source == nil {
					o.blocks = append(o.blocks, m.Blocks[i].ID)
				}
			}
		}
		reached[name] = o
		for _, page := range o.pages {
			// Past the cache, which is for the pages that queries read.
			if err := visit(page, func() (*manifest, error) { return fetch[manifest](ctx, s.catalog.store, page) }); err != nil {
				return err
			}
		}
		return nil
	}
	for i, table := range s.directory.Tables {
		err := visit(objectName(tableObject, table.Revision), func() (*manifest, error) {
			t, err := s.Table(ctx, i)
			if err != nil {
				return nil, err
			}
			return &t.Manifest, nil
		})
		if err != nil {
			return nil, err
		}
	}
	w.outlines = reached
	return reached, nil
}

// Blocks returns the blocks that the nodes store, of every table and index.
func (s *Snapshot) Blocks(ctx context.Context) (map[BlockID]bool, error) {
	w := &s.catalog.sweeper
	w.mu.Lock()
	defer w.mu.Unlock()
	reached, err := w.reach(ctx, s)
	blocks := map[BlockID]bool{}
	for _, o := range reached {
		for _, id := range o.blocks {
			blocks[id] = true
		}
	}
	return blocks, err
}

// Sweep deletes the objects that calls to it have found unused for long enough.
// The recent snapshot only tells it whether there is anything to look at.
func (c *Catalog) Sweep(ctx context.Context, recent *Snapshot, now time.Time) error {
	w := &c.sweeper
	w.mu.Lock()
	defer w.mu.Unlock()
	due := func(name string, since time.Time) bool {
		return now.Sub(since) >= pageGrace || now.Sub(since) >= recordGrace && name[0] != pageObject
	}
	idle := recent.revision == w.listed
	for name, since := range w.unused {
		idle = idle && !due(name, since)
	}
	if idle {
		return nil
	}
	names, err := c.store.List(ctx)
	if err != nil {
		return unavailable(ctx, err)
	}
	s, err := c.Snapshot(ctx)
	if err != nil {
		return err
	}
	reached, err := w.reach(ctx, s)
	if err != nil {
		return err
	}
	unused := map[string]time.Time{}
	for _, name := range names {
		if _, used := reached[name]; !used && name != s.head.Directory {
			since, known := w.unused[name]
			if !known {
				since = now
			}
			unused[name] = since
		}
	}
	w.unused, w.listed = unused, recent.revision
	names = slices.DeleteFunc(names, func(name string) bool {
		since, found := unused[name]
		return !found || !due(name, since)
	})
	return c.discard(ctx, s, names)
}

// discard deletes objects that were listed before the snapshot and that it does not use.
func (c *Catalog) discard(ctx context.Context, s *Snapshot, names []string) error {
	if len(names) == 0 {
		return nil
	}
	// A stalled commit may be about to use them. Moving the head makes it store them anew.
	moved := s.head
	moved.Sweeps++
	if swapped, err := c.swap(ctx, s, moved); !swapped {
		return err
	}
	for _, name := range names {
		if err := c.store.Delete(ctx, name); err != nil {
			return unavailable(ctx, err)
		}
		delete(c.sweeper.unused, name)
	}
	return nil
}
