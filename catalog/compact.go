package catalog

import (
	"context"
	"maps"
	"math/bits"
	"slices"
	"time"
)

const (
	// mergeFanIn blocks of one size class make one of a higher class, so a row is rewritten once a class.
	mergeFanIn = 4
	// The limits of a merged block. One within a mergeFanIn-th of both is small.
	mergedRows  = 1 << 16
	mergedBytes = 8 << 20
	// NarrowRows is the fewest rows into which a sort order other than the key cuts a shard, to prune by.
	NarrowRows = 4096
	// claimLife bounds how long the claim of a node that has died keeps a table from being merged.
	claimLife = time.Hour
)

// Mergeable returns groups of small blocks, each of one shard and of like sizes, that
// are worth replacing with one of at most blockRows rows. It stops once it has that many bytes.
// Blocks that an index has yet to take in must wait for it; settled means that none did.
func (s *Snapshot) Mergeable(ctx context.Context, t *Table, blockRows int, bytes int64) (groups [][]Located, settled bool, err error) {
	if t.External != nil || t.Blocks < mergeFanIn {
		return nil, true, nil
	}
	indexes, err := s.Indexes(ctx, t.ID)
	if err != nil {
		return nil, false, err
	}
	rowLimit := int64(min(blockRows, mergedRows))
	if !slices.Equal(t.Order(), t.Key) {
		rowLimit = min(rowLimit, mergeFanIn*(NarrowRows-1))
	}
	type class struct{ shard, size int }
	type pile struct {
		blocks      []Located
		rows, bytes int64
	}
	piles := map[class]*pile{}
	var all []*pile
	found, err := t.Survey(ctx, Question{})
	settled = true
	for _, b := range found.Blocks {
		size := &b.Summary
		if size.Rows > rowLimit/mergeFanIn || size.Bytes > mergedBytes/mergeFanIn {
			continue
		}
		if slices.ContainsFunc(indexes, func(index *Table) bool { return index.Index.Covers[b.ID.Write] == 0 }) {
			settled = false
			continue
		}
		c := class{b.ID.Shard, (bits.Len64(uint64(size.Rows)) - 1) / 2}
		p := piles[c]
		if p == nil || p.rows+size.Rows > rowLimit || p.bytes+size.Bytes > mergedBytes {
			p = &pile{}
			piles[c], all = p, append(all, p)
		}
		p.blocks, p.rows, p.bytes = append(p.blocks, b), p.rows+size.Rows, p.bytes+size.Bytes
	}
	for _, p := range all {
		if len(p.blocks) >= mergeFanIn && bytes > 0 {
			groups, bytes = append(groups, p.blocks), bytes-p.bytes
		}
	}
	return groups, settled, err
}

// claim keeps a table's blocks from being merged while a write that cannot start over relies on them.
type claim struct {
	Write WriteID
	Table string
	Until int64 // in seconds since 1970
}

func (c claim) expired() bool { return time.Now().Unix() > c.Until }

func (d *directory) release(write WriteID) {
	d.Claims = slices.DeleteFunc(d.Claims, func(c claim) bool { return c.Write == write })
}

// Claim refuses every Compact of the table with that ID until the write commits or is abandoned.
func (c *Catalog) Claim(ctx context.Context, write WriteID, table string) error {
	return c.update(ctx, func(_ context.Context, _ *Snapshot, next *directory, _ *batch) (bool, error) {
		next.Claims = append(next.Claims, claim{Write: write, Table: table, Until: time.Now().Add(claimLife).Unix()})
		return true, nil
	})
}

// Claimed reports whether a write has claimed the table with that ID.
func (s *Snapshot) Claimed(table string) bool {
	return slices.ContainsFunc(s.directory.Claims, func(c claim) bool { return c.Table == table && !c.expired() })
}

// settleCompaction respects claims, and leaves each index covering the rows that it covered.
func (a *applier) settleCompaction(ctx context.Context, s *Snapshot, next *directory, b *batch) error {
	if s.Claimed(a.Base.ID) {
		return a.conflict("claimed it")
	}
	indexes, err := s.Indexes(ctx, a.Base.ID)
	if err != nil {
		return err
	}
	for _, index := range indexes {
		x, covered := *index.Index, 0
		x.Covers = maps.Clone(x.Covers)
		for _, id := range a.Retired {
			if x.Covers[id.Write] > 0 {
				covered, x.Covers[id.Write] = covered+1, x.Covers[id.Write]-1
			}
		}
		if covered == 0 {
			continue
		} else if covered < len(a.Retired) { // a block would mix rows that the index has with rows that it lacks
			return a.conflict("left an index behind")
		}
		maps.DeleteFunc(x.Covers, func(_ WriteID, blocks int) bool { return blocks == 0 })
		x.Covers[a.Write.ID] = len(a.Added)
		revision := applier{Change: &Change{Action: Modify, Base: index, Schema: index.Schema, Index: &x}}
		if err := revision.apply(ctx, s, next, b); err != nil {
			return err
		}
	}
	return nil
}
