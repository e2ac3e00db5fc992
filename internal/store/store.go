// Package store keeps one node's block files, and shows each query the blocks
// of the table revisions that it pinned.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/catalog"
)

// Options configure a Store.
type Options struct {
	Dir    string
	NoSync bool // for throw-away clusters
	// CacheBytes, if not 0, lowers the heap that small files keep between queries.
	CacheBytes int64
	// ExternalRoot is the folder under which external tables may lie. If empty, there can be none.
	ExternalRoot string
	OpenParquet  func(r io.ReaderAt, size int64) (Parquet, error)
}

// Store is one node's block files. It is safe for concurrent use.
type Store struct {
	catalog *catalog.Catalog
	options Options
	dir     string
	root    *os.Root // of external tables
	cache   cache
	fetch   Fetcher

	mu       sync.Mutex
	sessions map[*Session]bool
	// unsettled has the writes that left files here and may yet commit, with how long to wait for that.
	unsettled map[catalog.WriteID]time.Time

	collector collector
}

// Open opens the part of the directory that belongs to the catalog. Each catalog
// has a folder of its own, so none can take another's blocks for garbage.
func Open(tables *catalog.Catalog, options Options) (*Store, error) {
	s := &Store{
		catalog: tables, options: options, dir: filepath.Join(options.Dir, tables.ID()),
		cache:    cache{files: map[catalog.BlockID]*file{}, mostHeap: min(cmp.Or(options.CacheBytes, maxCachedHeap), maxCachedHeap)},
		sessions: map[*Session]bool{}, unsettled: map[catalog.WriteID]time.Time{},
	}
	s.fetch = func(context.Context, catalog.BlockID, error) error { return errors.New("no other node has a copy") }
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	if err := s.sync(options.Dir, filepath.Dir(options.Dir)); err != nil {
		return nil, err
	}
	if err := s.removeParts(); err != nil {
		return nil, err
	}
	found, err := s.list()
	if err != nil {
		return nil, err
	}
	for _, id := range found {
		s.unsettled[id.Write] = time.Time{}
	}
	if options.ExternalRoot != "" {
		if s.options.ExternalRoot, err = filepath.Abs(options.ExternalRoot); err == nil {
			s.root, err = os.OpenRoot(s.options.ExternalRoot)
		}
		if err != nil {
			return nil, fmt.Errorf("the external root: %w", err)
		}
	}
	return s, nil
}

// Close empties the cache. A block that a query still reads stays until the query ends.
func (s *Store) Close() error {
	s.cache.close()
	if s.root != nil {
		return s.root.Close()
	}
	return nil
}

const nameFormat = "%d-%016x-%016x.block"

func fileName(id catalog.BlockID) string {
	return fmt.Sprintf(nameFormat, id.Shard, uint64(id.Write), id.Serial)
}

func parseName(name string) (id catalog.BlockID, ok bool) {
	_, err := fmt.Sscanf(name, nameFormat, &id.Shard, &id.Write, &id.Serial)
	return id, err == nil && fileName(id) == name
}

func (s *Store) path(id catalog.BlockID) string { return filepath.Join(s.dir, fileName(id)) }

func (s *Store) list() ([]catalog.BlockID, error) {
	entries, err := os.ReadDir(s.dir)
	var ids []catalog.BlockID
	for _, entry := range entries {
		if id, ok := parseName(entry.Name()); ok {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// syncers is how many files are synced at once, which lets the file system commit them together.
const syncers = 64

func (s *Store) sync(paths ...string) error {
	if s.options.NoSync {
		return nil
	}
	var group errgroup.Group
	group.SetLimit(syncers)
	for _, path := range paths {
		group.Go(func() error {
			f, err := os.Open(path)
			if err != nil {
				return err
			}
			return errors.Join(f.Sync(), f.Close())
		})
	}
	return group.Wait()
}
