package joinstate

import (
	"slices"

	"github.com/joinbus/joinbus/internal/vector"
)

// Groups numbers distinct keys from 0 as they first appear. NULL equals NULL.
//
// It uses the cheapest method that the keys so far allow: none at all while one
// integer ascends, an array while it stays in a modest range, and else hashing,
// behind a memo for batches that have few possible keys.
type Groups struct {
	Keys *vector.Batch // each group's key, read-only

	method      method
	directLimit uint64
	direct      []int32 // by value less directMin: the group, plus one
	directMin   int64
	slots       slots
	memo        memo

	ids, fresh, wrong []int32
	hashes            []uint64
	warmth            uint64
}

type method uint8

const (
	ascending method = iota
	addressed
	hashed
)

// NewGroups returns an empty table. expected, a guess at the number of groups,
// bounds the array that it may spend on them, and so does mostBytes.
func NewGroups(types []vector.Type, expected float64, mostBytes int64) *Groups {
	const least, most, perGroup = 1 << 12, 1 << 23, 16
	const entryBytes = 6 // with the slack
	return &Groups{Keys: vector.NewBatch(types), directLimit: uint64(min(least+perGroup*expected, most, float64(mostBytes/entryBytes)))}
}

// Hashed reports whether lookups cost a random access into a table that grows with the groups.
func (g *Groups) Hashed() bool { return g.method == hashed }

// Bytes returns the memory held, apart from Keys.
func (g *Groups) Bytes() int64 {
	return int64(4*len(g.direct) + 8*len(g.slots.entries))
}

// Reset forgets the groups and keeps the memory.
func (g *Groups) Reset() {
	switch g.method {
	case addressed:
		for _, value := range g.Keys.Columns[0].Ints {
			g.direct[value-g.directMin] = 0
		}
	case hashed:
		clear(g.slots.entries)
		g.memo.domains = g.memo.domains[:0]
	case ascending:
	}
	g.Keys.Reset()
	g.method = ascending
}

// Assign returns the group of each of n rows, and the first row of each new group, in the order of their numbers.
func (g *Groups) Assign(keys []*vector.Vector, n int) (ids, fresh []int32) {
	g.ids, g.fresh = vector.Sized(g.ids, n), vector.Sized(g.fresh, n+1)[:0]
	if len(keys) == 0 {
		clear(g.ids)
		if g.Keys.Len == 0 {
			g.Keys.Len, g.fresh = 1, append(g.fresh, 0)
		}
		return g.ids, g.fresh
	}
	integer := len(keys) == 1 && keys[0].Narrow() && keys[0].Nulls == nil
	switch {
	case g.method == ascending && integer && g.assignRuns(keys[0].Ints):
	case g.method != hashed && integer && g.cover(keys[0]):
		g.assignDirect(keys[0].Ints)
	default:
		g.startHashing()
		if !g.memo.assign(g, keys, n) {
			g.fresh = g.assignHashed(keys, g.ids, g.fresh)
		}
		return g.ids, g.fresh
	}
	g.Keys.AppendRows(&vector.Batch{Columns: keys}, g.fresh)
	return g.ids, g.fresh
}

func (g *Groups) assignRuns(values []int64) bool {
	last, previous := g.Keys.Len-1, values[0]
	fresh, count := g.fresh[:len(values)+1], 0
	if last >= 0 {
		previous = g.Keys.Columns[0].Ints[last]
	} else {
		fresh[0], count = 0, 1
	}
	if values[0] < previous || !slices.IsSorted(values) {
		return false
	}
	ids := g.ids[:len(values)]
	for row, value := range values {
		fresh[count] = int32(row)
		count += vector.Bit(value != previous)
		ids[row], previous = int32(last+count), value
	}
	g.fresh = fresh[:count]
	return true
}

// cover makes the array reach every value of key and every known group, if the limit allows.
func (g *Groups) cover(key *vector.Vector) bool {
	covers := func(b vector.Bounds) bool {
		return b.Known && b.Min >= g.directMin && uint64(b.Max-g.directMin) < uint64(len(g.direct))
	}
	if g.method == addressed && covers(key.Bounds) {
		return true
	}
	bounds, known := vector.MinMax(key.Ints), g.Keys.Columns[0].Ints
	if g.method == addressed && covers(bounds) {
		return true
	}
	if len(known) > 0 {
		bounds = bounds.Union(vector.MinMax(known))
	}
	if !covers(bounds) {
		span := uint64(bounds.Max - bounds.Min)
		// Slack on both sides makes a range that creeps outward cost few rebuilds.
		slack := int64(span/4 + 64)
		if span >= g.directLimit || bounds.Min-slack > bounds.Min {
			return false
		}
		g.directMin, g.direct = bounds.Min-slack, make([]int32, int64(span)+2*slack)
	}
	for id, value := range known {
		g.direct[value-g.directMin] = int32(id + 1)
	}
	g.method = addressed
	return true
}

func (g *Groups) assignDirect(values []int64) {
	direct, base, ids := g.direct, g.directMin, g.ids[:len(values)]
	unknown := g.wrong[:0]
	for row, value := range values {
		ids[row] = direct[value-base] - 1
	}
	for row, id := range ids {
		if id == none {
			unknown = append(unknown, int32(row))
		}
	}
	for _, row := range unknown {
		slot := &direct[values[row]-base]
		if *slot == 0 {
			g.fresh = append(g.fresh, row)
			*slot = int32(g.Keys.Len + len(g.fresh))
		}
		ids[row] = *slot - 1
	}
	g.wrong = unknown
}

func (g *Groups) startHashing() {
	if g.method == hashed {
		return
	}
	g.method, g.direct = hashed, nil
	g.reserve(g.Keys.Len)
	for id, hash := range vector.Hash(g.Keys.Columns, g.Keys.Len, nil) {
		g.place(slotFor(hash, int32(id)))
	}
}

func (g *Groups) reserve(groups int) {
	if slotCount(groups) <= len(g.slots.entries) {
		return
	}
	old := g.slots.entries
	g.slots = newSlots(groups)
	for _, slot := range old {
		if slot != 0 {
			g.place(slot)
		}
	}
}

func (g *Groups) place(slot uint64) {
	at := g.slots.home(slot)
	for g.slots.entries[at] != 0 {
		at = g.slots.after(at)
	}
	g.slots.entries[at] = slot
}

// assignHashed trusts the hashes first and then checks the keys column by
// column, which leaves only true collisions to be settled row by row.
func (g *Groups) assignHashed(keys []*vector.Vector, ids, fresh []int32) []int32 {
	g.reserve(g.Keys.Len + len(ids))
	s, batch := &g.slots, &vector.Batch{Columns: keys}
	g.hashes = vector.Hash(keys, len(ids), g.hashes)
	g.warmth = s.warm(g.hashes)
	for row, hash := range g.hashes {
		at := s.home(hash)
		for s.entries[at] != 0 && !sameTag(s.entries[at], hash) {
			at = s.after(at)
		}
		if s.entries[at] == 0 {
			s.entries[at] = slotFor(hash, int32(g.Keys.Len+len(fresh)))
			fresh = append(fresh, int32(row))
		}
		ids[row] = slotRow(s.entries[at])
	}
	g.Keys.AppendRows(batch, fresh)
	g.wrong = mismatches(keys, g.Keys.Columns, ids, g.wrong[:0])
	for i, row := range g.wrong {
		at := s.seek(g.hashes[row], keys, int(row), g.Keys.Columns)
		if s.entries[at] == 0 {
			s.entries[at] = slotFor(g.hashes[row], int32(g.Keys.Len))
			fresh = append(fresh, row)
			g.Keys.AppendRows(batch, g.wrong[i:i+1])
		}
		ids[row] = slotRow(s.entries[at])
	}
	return fresh
}
