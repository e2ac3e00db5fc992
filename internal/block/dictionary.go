package block

import (
	"math/bits"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/joinbus/joinbus/internal/vector"
)

// recentDicts lets blocks that hold the same strings share one Dict. Their codes
// then stay codes through caches, joins and groups, and what was computed for
// one block's dictionary serves the next.
var recentDicts [1024]atomic.Pointer[vector.Dict]

// sharedDictBytes keeps recentDicts to a few megabytes.
const sharedDictBytes = 8 << 10

func shareable(values []string) bool {
	size := 0
	for _, text := range values {
		if size += 16 + len(text); size > sharedDictBytes {
			return false
		}
	}
	return true
}

func sharedDict(values []string) *vector.Dict {
	if !shareable(values) {
		return &vector.Dict{Values: values}
	}
	var hash uint64
	for _, text := range values {
		hash += xxh3.HashString(text)
	}
	slot := &recentDicts[hash%uint64(len(recentDicts))]
	if known := slot.Load(); known != nil && slices.Equal(known.Values, values) {
		return known
	}
	for i, text := range values {
		values[i] = strings.Clone(text) // the dictionary outlives the block
	}
	dict := &vector.Dict{Values: values}
	slot.Store(dict)
	return dict
}

// dictionary returns v's distinct strings and leaves each row's code in scratch,
// or returns nil as soon as they repeat too little.
func (w *writer) dictionary(v *vector.Vector) []string {
	w.scratch = vector.Sized(w.scratch, v.Len)
	if w.transient && v.Dict != nil && len(v.Dict.Values) <= v.Len/8 && shareable(v.Dict.Values) {
		for row, code := range v.Codes {
			w.scratch[row] = int64(code)
		}
		return sortEntries(v.Dict.Values, w.scratch)
	}
	if v.Dict != nil && len(v.Dict.Values) <= min(maxDictionary, v.Len/2) {
		return w.usedEntries(v)
	}
	return w.findEntries(v)
}

// findEntries is dictionary for any text.
func (w *writer) findEntries(v *vector.Vector) []string {
	var entries []string
	limit := min(maxDictionary, v.Len/2)
	// Open addressing, at most a quarter full, of codes plus one.
	w.slots = vector.Sized(w.slots, 4<<bits.Len(uint(limit)))
	slots, mask := w.slots, uint64(len(w.slots)-1)
	clear(slots)
	for row := range v.Len {
		text := v.Text(row)
		if v.IsNull(row) {
			text = ""
		}
		at := hashText(text) & mask
		for slots[at] != 0 && entries[slots[at]-1] != text {
			at = (at + 1) & mask
		}
		if slots[at] == 0 {
			if len(entries) >= min(limit, 512+row/2) {
				return nil
			}
			entries = append(entries, text)
			slots[at] = uint16(len(entries))
		}
		w.scratch[row] = int64(slots[at] - 1)
	}
	return sortEntries(entries, w.scratch)
}

// hashText saves a call for the one-letter flags that tables are full of.
func hashText(text string) uint64 {
	if len(text) == 1 {
		return uint64(text[0])
	}
	return xxh3.HashString(text)
}

// usedEntries is dictionary for text that has codes already.
func (w *writer) usedEntries(v *vector.Vector) []string {
	var entries []string
	used, places := make([]bool, len(v.Dict.Values)), make([]int64, len(v.Dict.Values))
	for row, code := range v.Codes {
		if !v.IsNull(row) {
			used[code] = true
		}
	}
	for code, text := range v.Dict.Values {
		if used[code] {
			places[code], entries = int64(len(entries)), append(entries, text)
		}
	}
	if entries == nil {
		entries = []string{""}
	}
	for row, code := range v.Codes {
		w.scratch[row] = places[code]
	}
	return sortEntries(entries, w.scratch)
}

// sortEntries renumbers codes so that blocks with the same strings have the same dictionary.
func sortEntries(entries []string, codes []int64) []string {
	ascending := true
	for i := 1; ascending && i < len(entries); i++ {
		ascending = entries[i-1] < entries[i]
	}
	if ascending {
		return entries
	}
	sorted := slices.Sorted(slices.Values(entries))
	renumbered := make([]int64, len(entries))
	for code, text := range entries {
		at, _ := slices.BinarySearch(sorted, text)
		renumbered[code] = int64(at)
	}
	for row, code := range codes {
		codes[row] = renumbered[code]
	}
	return sorted
}

// Recode turns plain text into codes if its strings repeat enough.
func Recode(v *vector.Vector) {
	if v.Type.Class() != vector.TextClass || v.Dict != nil {
		return
	}
	var w writer
	if entries := w.dictionary(v); entries != nil {
		v.Dict, v.Texts, v.Codes = sharedDict(entries), nil, make([]int32, v.Len)
		for row, code := range w.scratch {
			v.Codes[row] = int32(code)
		}
	}
}
