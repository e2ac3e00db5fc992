package source

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/joinbus/joinbus/internal/plan"
)

// maxLineages is how many streams a node remembers. The blocks of others are never found again.
const maxLineages = 4096

// cache keeps pieces of streams and whole buckets, up to a size.
type cache struct {
	limit int64

	mu       sync.Mutex
	used     int64
	clock    uint64
	entries  *simplelru.LRU[cacheKey, *cacheEntry]
	lineages *simplelru.LRU[string, *lineage]
}

// lineage stands for one history of a stream, in which a sequence always means the same message.
type lineage struct {
	state plan.StreamState // the latest seen; guarded by cache.mu
}

type cacheKey struct {
	lineage *lineage
	view    string // the subjects that were selected, and the columns that were declared
	// from is the first sequence, and limit the one to which the entry may grow.
	from, limit uint64
}

type cacheEntry struct {
	piece  *piece
	bucket *bucket
	size   int64
	usedAt uint64
}

func newCache(limit int64) *cache {
	c := &cache{limit: limit}
	// These fail only for a size that is not positive.
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ cacheKey, e *cacheEntry) { c.used -= e.size })
	c.lineages, _ = simplelru.NewLRU[string, *lineage](maxLineages, nil)
	return c
}

// now returns a time that is before every later use of an entry.
func (c *cache) now() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clock++
	return c.clock
}

func (c *cache) get(key cacheKey) cacheEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, found := c.entries.Get(key)
	if !found {
		return cacheEntry{}
	}
	e.usedAt = c.clock
	return *e
}

// put keeps an entry, unless that would evict one that was used since a time. So a
// stream that is larger than the cache keeps its first blocks, and does not chase its own tail.
func (c *cache) put(key cacheKey, e cacheEntry, since uint64) (kept bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
	e.size += int64(len(key.view))
	for c.used+e.size > c.limit {
		if _, oldest, found := c.entries.GetOldest(); !found || oldest.usedAt >= since || e.size > c.limit {
			return false
		}
		c.entries.RemoveOldest()
	}
	e.usedAt, c.used = c.clock, c.used+e.size
	c.entries.Add(key, &e)
	return true
}

func (c *cache) remove(key cacheKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
}

// lastSeen returns a stream's lineage with its latest state, or nil.
func (c *cache) lastSeen(stream string) (*lineage, plan.StreamState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l, found := c.lineages.Get(stream); found {
		return l, l.state
	}
	return nil, plan.StreamState{}
}

// advance records a stream's state, which continues the lineage or else starts one, and drops what that makes useless.
func (c *cache) advance(stream string, l *lineage, continues bool, state plan.StreamState) *lineage {
	c.mu.Lock()
	defer c.mu.Unlock()
	if current, _ := c.lineages.Get(stream); l == nil && current != nil && current.state == state {
		return current // another statement has just started it
	}
	if l != nil && (!continues || state.First > l.state.First) {
		for _, key := range c.entries.Keys() {
			if e, _ := c.entries.Peek(key); key.lineage == l && (!continues || e.piece != nil && e.piece.to < state.First) {
				c.entries.Remove(key)
			}
		}
	}
	if !continues {
		l = &lineage{}
		c.lineages.Add(stream, l)
	}
	if state.Last >= l.state.Last {
		l.state = state
	}
	return l
}
