package joinstate

import (
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/joinbus/joinbus/internal/vector"
)

// Table finds the build rows that have a given key. Rows with equal keys form a chain.
//
// One integer key from a dense range needs no hashing: a bitmap says whether a
// value is present, and its rank among the set bits leads to its first row.
// Any other key goes through slots.
type Table struct {
	keys Keys

	set   *vector.Bitmap
	ranks []int32 // set bits before each word
	heads []int32 // by rank: the first row, plus one

	slots slots

	next []int32 // by row: the next with its key, plus one; nil if no key repeats
}

// NewTable indexes rows by key. The columns must not change afterwards. set may
// be nil, or the key's values if a filter has already collected them.
func NewTable(keys Keys, set *vector.Bitmap, hold *Hold, parallel Parallel) (*Table, error) {
	t := &Table{keys: keys}
	if set != nil && denseWords(uint64(len(set.Words)), keys.Len()) {
		t.set = set
	} else if keys.Integer() {
		if bounds := keys.Bounds(); dense(bounds, keys.Len()) {
			if err := hold.Add(8 * int64(vector.BitmapWords(bounds))); err != nil {
				return nil, err
			}
			t.set = vector.NewBitmap(bounds)
			keys.fill(t.set)
		}
	}
	if t.set != nil {
		if err := hold.Add(int64(4*len(t.set.Words) + 8*keys.Len())); err != nil {
			return nil, err
		}
		return t, t.rankRows(parallel)
	}
	if err := hold.Add(int64(8*slotCount(keys.Len()) + 4*keys.Len())); err != nil {
		return nil, err
	}
	return t, t.hashRows(parallel)
}

// Unique reports whether no two rows share a key.
func (t *Table) Unique() bool { return t.next == nil }

// Next returns the row after the given one in its chain, or a negative number.
func (t *Table) Next(row int32) int32 {
	if t.next == nil {
		return none
	}
	return t.next[row] - 1
}

func (t *Table) rank(at uint64) int32 {
	return t.ranks[at/64] + int32(bits.OnesCount64(t.set.Words[at/64]&(1<<(at%64)-1)))
}

func (t *Table) rankRows(parallel Parallel) error {
	t.ranks = make([]int32, len(t.set.Words))
	distinct := 0
	for i, word := range t.set.Words {
		t.ranks[i] = int32(distinct)
		distinct += bits.OnesCount64(word)
	}
	t.heads = make([]int32, distinct)
	column := t.keys.Columns[0]
	if distinct != column.Len {
		t.next = make([]int32, column.Len)
	}
	// Each part reads every key, so many parts would not pay.
	const mostParts = 8
	parts := max(min(runtime.GOMAXPROCS(0), mostParts, column.Len/taskRows), 1)
	firstWord := func(part int) uint64 {
		if part == parts {
			return uint64(len(t.ranks))
		}
		word, _ := slices.BinarySearch(t.ranks, int32(distinct*part/parts))
		return uint64(word)
	}
	batches := (column.Len + vector.BatchRows - 1) / vector.BatchRows
	return parallel(parts, column.Len, func(_, part int) error {
		low, high := 64*firstWord(part), 64*firstWord(part+1)
		for i := batches - 1; i >= 0; i-- {
			from := (i + batches*part/parts) % batches * vector.BatchRows // apart, so that parts share no line of next
			t.link(column, from, min(from+vector.BatchRows, column.Len), low, high)
		}
		return nil
	})
}

// link chains those of a batch's rows whose keys have a bit in [low, high). Cores
// that each take a range of keys never pass a line of heads back and forth.
func (t *Table) link(column *vector.Vector, from, to int, low, high uint64) {
	var rowBuffer, rankBuffer [vector.BatchRows]int32
	count, base := 0, t.set.Min
	for i, value := range column.Ints[from:to] {
		rowBuffer[count%vector.BatchRows] = int32(from + i)
		count += vector.Bit(uint64(value-base)-low < high-low)
	}
	rows, ranks := rowBuffer[:count], rankBuffer[:count]
	if column.Nulls != nil {
		rows = slices.DeleteFunc(rows, func(row int32) bool { return column.Nulls[row] })
	}
	for i, row := range rows {
		ranks[i] = t.rank(uint64(column.Ints[row] - base))
	}
	heads, next := t.heads, t.next
	for i, row := range slices.Backward(rows) {
		if next != nil {
			next[row] = heads[ranks[i]]
		}
		heads[ranks[i]] = row + 1
	}
}

func (t *Table) hashRows(parallel Parallel) error {
	t.slots = newSlots(t.keys.Len())
	var repeats sync.Once
	chain := func() { t.next = make([]int32, t.keys.Len()) }
	return parallel.overRows(t.keys.Len(), func(from, to int) {
		var buffer [vector.BatchRows]uint64
		for ; from < to; from += vector.BatchRows {
			n := min(to-from, vector.BatchRows)
			hashes := vector.Hash(t.keys.slice(from, from+n), n, buffer[:])
			if len(t.slots.entries) > cachedSlots {
				for _, hash := range hashes {
					atomic.LoadUint64(&t.slots.entries[t.slots.home(hash)]) // lets the cache misses overlap
				}
			}
			for i, hash := range hashes {
				if !t.keys.Unmatchable(from + i) {
					t.insert(hash, int32(from+i), &repeats, chain)
				}
			}
		}
	})
}

// insert puts a row at the head of its key's chain, racing other goroutines for the slot.
func (t *Table) insert(hash uint64, row int32, repeats *sync.Once, chain func()) {
	for at := t.slots.home(hash); ; {
		slot := atomic.LoadUint64(&t.slots.entries[at])
		if slot != 0 {
			if !sameTag(slot, hash) || !sameKey(t.keys.Columns, int(row), t.keys.Columns, int(slotRow(slot))) {
				at = t.slots.after(at)
				continue
			}
			repeats.Do(chain)
			t.next[row] = slotRow(slot) + 1
		}
		if atomic.CompareAndSwapUint64(&t.slots.entries[at], slot, slotFor(hash, row)) {
			return
		}
	}
}

// Prober looks up batches of keys in a table for one goroutine.
type Prober struct {
	table  *Table
	hashes []uint64
	first  []int32
	wrong  []int32
	warmth uint64
}

// Prober returns a new prober.
func (t *Table) Prober() *Prober { return &Prober{table: t} }

// First returns, for each row of keys, the head of its chain or a negative number.
func (p *Prober) First(keys []*vector.Vector) []int32 {
	p.first = vector.Sized(p.first, keys[0].Len)
	if p.table.set != nil {
		p.byRank(keys[0])
	} else {
		p.byHash(keys)
	}
	return p.first
}

func (p *Prober) byRank(key *vector.Vector) {
	words, ranks, heads, base := p.table.set.Words, p.table.ranks, p.table.heads, p.table.set.Min
	first := p.first[:len(key.Ints)]
	for row, value := range key.Ints {
		first[row] = none
		at := uint64(value - base)
		if i := at / 64; i < uint64(len(words)) {
			if upTo := words[i] << (63 - at%64); int64(upTo) < 0 {
				first[row] = heads[int(ranks[i])+bits.OnesCount64(upTo)-1] - 1
			}
		}
	}
	if key.Nulls != nil || !key.Narrow() {
		for row := range first {
			if beyondIntegers(key, row) {
				first[row] = none
			}
		}
	}
}

// byHash needs no test for NULL: unmatchable build rows are not in the table.
func (p *Prober) byHash(keys []*vector.Vector) {
	s, stored := &p.table.slots, p.table.keys.Columns
	p.hashes = vector.Hash(keys, len(p.first), p.hashes)
	p.warmth = s.warm(p.hashes)
	for row, hash := range p.hashes {
		at := s.home(hash)
		for s.entries[at] != 0 && !sameTag(s.entries[at], hash) {
			at = s.after(at)
		}
		p.first[row] = slotRow(s.entries[at])
	}
	p.wrong = mismatches(keys, stored, p.first, p.wrong[:0])
	for _, row := range p.wrong {
		p.first[row] = slotRow(s.entries[s.seek(p.hashes[row], keys, int(row), stored)])
	}
}
