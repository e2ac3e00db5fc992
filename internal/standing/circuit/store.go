package circuit

import (
	"slices"
	"sort"
	"strings"

	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// Store is rows that come and go, found by the hash of their key. Rows are only
// appended; removed ones are flagged, and swept out once they are half of all.
type Store struct {
	rows     *vector.Batch
	keys     []int
	nullSafe []bool
	hold     joinstate.Hold

	entries []entry
	heads   []int32 // by hash: the newest row, plus one
	removed int
	round   uint32

	hashes []uint64
}

type entry struct {
	hash    uint64
	next    int32  // an older row in the same slot, plus one
	round   uint32 // of the last search that found it
	removed bool
	matched bool
}

// entryBytes covers an entry and its share of the slots.
const entryBytes = 32

// NewStore returns a store for a lookup's rows.
func (l *Lookup) NewStore(memory *joinstate.Account) *Store {
	return newStore(l.types, l.keys, l.nullSafe, memory)
}

// Shares reports whether the two lookups' rows are alike, so that one store can serve either.
func (l *Lookup) Shares(other *Lookup) bool {
	return slices.EqualFunc(l.types, other.types, vector.Type.Equal) && slices.Equal(l.keys, other.keys)
}

func newStore(types []vector.Type, keys []int, nullSafe []bool, memory *joinstate.Account) *Store {
	return &Store{rows: vector.NewBatch(types), keys: keys, nullSafe: nullSafe, hold: memory.Hold(), heads: make([]int32, 1)}
}

// Len returns the number of rows that have not been removed.
func (s *Store) Len() int { return s.rows.Len - s.removed }

// Release gives the store's memory back.
func (s *Store) Release() { s.hold.Release() }

// Add copies rows in, with their text.
func (s *Store) Add(rows *vector.Batch) error {
	from := s.rows.Len
	s.rows.Append(rows)
	detach(s.rows, from)
	if err := s.hold.Add(s.rows.TailBytes(rows.Len) + entryBytes*int64(rows.Len)); err != nil {
		return err
	}
	s.entries = vector.Lengthened(s.entries, rows.Len)
	for i, hash := range s.hash(rows, s.keys) {
		s.entries[from+i] = entry{hash: hash}
	}
	s.link(from)
	return nil
}

func (s *Store) hash(rows *vector.Batch, keys []int) []uint64 {
	s.hashes = hashRows(rows, keys, s.hashes)
	return s.hashes
}

// hashRows gives every row the same hash if there are no keys.
func hashRows(rows *vector.Batch, keys []int, out []uint64) []uint64 {
	if len(keys) > 0 {
		return vector.Hash(rows.Pick(keys, nil), rows.Len, out)
	}
	out = vector.Sized(out, rows.Len)
	clear(out)
	return out
}

// link enters the rows from a given one on in the slots, or all of them in more slots.
func (s *Store) link(from int) {
	if from == 0 || len(s.entries) > len(s.heads) {
		slots := 1
		for slots < len(s.entries) {
			slots *= 2
		}
		s.heads, from = make([]int32, slots), 0
	}
	keys := joinstate.Keys{Columns: s.rows.Pick(s.keys, nil), NullSafe: s.nullSafe}
	for row := from; row < len(s.entries); row++ {
		if e := &s.entries[row]; !keys.Unmatchable(row) {
			head := &s.heads[e.hash&uint64(len(s.heads)-1)]
			e.next, *head = *head, int32(row+1)
		}
	}
}

// candidates returns, once each, the rows whose key may be that of one of the given rows.
func (s *Store) candidates(rows *vector.Batch, keys []int) []int32 {
	if s.round++; s.round == 0 {
		for i := range s.entries {
			s.entries[i].round = 0
		}
		s.round++
	}
	found := make([]int32, 0, min(rows.Len, s.Len()))
	for _, hash := range s.hash(rows, keys) {
		for link := &s.heads[hash&uint64(len(s.heads)-1)]; *link != 0; {
			e := &s.entries[*link-1]
			if e.removed { // so that a key which is often replaced does not leave a long chain
				*link = e.next
				continue
			}
			if e.hash == hash {
				if e.round == s.round {
					break
				}
				e.round, found = s.round, append(found, *link-1)
			}
			link = &e.next
		}
	}
	return found
}

func (s *Store) gather(rows []int32) *vector.Batch {
	out := &vector.Batch{Columns: make([]*vector.Vector, len(s.rows.Columns))}
	for i, column := range s.rows.Columns {
		out.Columns[i] = vector.New(column.Type)
	}
	out.Gather(s.rows, rows)
	return out
}

// Rows returns a copy of the rows that have not been removed.
func (s *Store) Rows() *vector.Batch { return s.gather(s.remaining()) }

func (s *Store) remaining() []int32 {
	rows := make([]int32, 0, s.Len())
	for row, e := range s.entries {
		if !e.removed {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

func (s *Store) remove(row int) {
	s.removed += vector.Bit(!s.entries[row].removed)
	s.entries[row].removed = true
}

// Forget removes the rows whose origins are from one to another, which must have been added in ascending order.
func (s *Store) Forget(from, to uint64) {
	origins := Origins(s.rows)
	row := sort.Search(len(origins), func(i int) bool { return uint64(origins[i]) >= from })
	for ; row < len(origins) && uint64(origins[row]) <= to; row++ {
		s.remove(row)
	}
}

// Sweep frees the removed rows, if they are many.
func (s *Store) Sweep() error {
	if s.removed <= s.Len() {
		return nil
	}
	s.rows = s.Rows()
	s.entries, s.removed = slices.Clone(slices.DeleteFunc(s.entries, func(e entry) bool { return e.removed })), 0
	detach(s.rows, 0)
	s.link(0)
	return s.hold.Set(s.rows.Bytes() + entryBytes*int64(s.rows.Len))
}

// detach copies the text of the rows from a given one on, which may lie in a
// mapped file, or in a message that is many times its size.
func detach(rows *vector.Batch, from int) {
	for _, column := range rows.Columns {
		detachColumn(column, from)
	}
}

func detachColumn(v *vector.Vector, from int) {
	if from == v.Len {
		return
	}
	switch v.Type.Class() {
	case vector.TextClass:
		if v.Dict != nil {
			v.Texts, v.Dict, from = v.Strings(&v.Texts), nil, 0
		}
		texts := v.Texts[from:v.Len]
		all := strings.Clone(strings.Join(texts, ""))
		for i, text := range texts {
			texts[i], all = all[:len(text)], all[len(text):]
		}
	case vector.ListClass:
		detachColumn(v.Children[0], int(v.Offsets[from]))
	case vector.StructClass:
		for _, child := range v.Children {
			detachColumn(child, from)
		}
	default:
	}
}
