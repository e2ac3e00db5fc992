package store

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/joinbus/joinbus/catalog"
)

// What the cache keeps for later queries. Linux allows a process about 65,000 mappings.
const (
	maxCachedFiles = 16384
	maxCachedHeap  = 64 << 20
)

// Files below the first size are read into the heap, and always those below the second.
const smallFile, pageFile = 64 << 10, 4 << 10

// cache shares opened files among queries, and closes none that is in use.
type cache struct {
	mu             sync.Mutex
	files          map[catalog.BlockID]*file
	heap, mostHeap int64
	clock          uint64
	closed         bool
}

// use returns a cached file, which the caller must release. If there is none, it caches opened, unless that is nil.
func (c *cache) use(id catalog.BlockID, opened *file) *file {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.files[id]
	switch {
	case f == nil && opened == nil:
		return nil
	case f == nil:
		f, c.files[id] = opened, opened
		c.heap += f.heap
	case opened != nil:
		opened.close()
	}
	c.clock++
	f.users, f.lastUsed = f.users+1, c.clock
	return f
}

// mapFrom returns the size from which a file is mapped, not read. Small files are mapped too
// while running queries keep more of them open than the heap is to hold.
func (c *cache) mapFrom() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.heap > c.mostHeap && len(c.files) < maxCachedFiles {
		return pageFile
	}
	return smallFile
}

func (c *cache) release(files []*file) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range files {
		if f.users--; f.users == 0 && f.evicted {
			f.close()
		}
	}
	if c.closed || len(c.files) > maxCachedFiles || c.heap > c.mostHeap {
		c.shrink()
	}
}

// shrink evicts the files that were used longest ago, and enough of them that it is seldom needed.
func (c *cache) shrink() {
	byAge := func(a, b catalog.BlockID) int { return cmp.Compare(c.files[a].lastUsed, c.files[b].lastUsed) }
	for _, id := range slices.SortedFunc(maps.Keys(c.files), byAge) {
		if !c.closed && len(c.files) <= maxCachedFiles*3/4 && c.heap <= c.mostHeap*3/4 {
			return
		}
		c.evict(id)
	}
}

func (c *cache) evict(id catalog.BlockID) {
	f := c.files[id]
	if f == nil {
		return
	}
	delete(c.files, id)
	c.heap -= f.heap
	if f.evicted = true; f.users == 0 {
		f.close()
	}
}

func (c *cache) forget(id catalog.BlockID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evict(id)
}

func (c *cache) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.shrink()
}
