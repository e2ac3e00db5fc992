package block

import (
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

func sharedDict(entries *Column) *vector.Dict {
	values := entries.Vector().Texts
	if len(entries.text)+16*len(values) > sharedDictBytes {
		return &vector.Dict{Values: values}
	}
	slot := &recentDicts[xxh3.HashString(entries.text)%uint64(len(recentDicts))]
	if known := slot.Load(); known != nil && slices.Equal(known.Values, values) {
		return known
	}
	entries.text = strings.Clone(entries.text) // the dictionary outlives this block
	dict := &vector.Dict{Values: entries.Vector().Texts}
	slot.Store(dict)
	return dict
}
