package expr

import (
	"slices"

	"github.com/joinbus/joinbus/internal/vector"
)

// shortList is the most elements that are quicker to compare in pairs than to sort.
const shortList = 24

// arrayDistinct returns its argument if no list of the batch has a repeat, which is usual and quick to tell.
func arrayDistinct(c *call) *vector.Vector {
	if list := c.args[0]; !list.constant() && kept[repeatFinder](c).none(list.Vector) {
		return list.Vector
	}
	return sublists(distinctElements)(c)
}

type repeatFinder struct {
	hashes []uint64
	last   [1 << 12]int32 // by hash: the latest element's place, plus one
}

// none reports whether it is sure that no list has a repeat. It looks at a list
// only when an element's hash was seen a moment ago, so its branches are predictable.
func (f *repeatFinder) none(list *vector.Vector) bool {
	longest, elements, first := int32(0), list.Elements(), list.Offsets[0]
	for row, end := range list.Offsets[1:] {
		longest = max(longest, end-list.Offsets[row])
	}
	if longest > shortList || elements.Len == 0 {
		return elements.Len == 0
	}
	f.hashes = vector.Hash([]*vector.Vector{elements}, elements.Len, f.hashes)
	clear(f.last[:])
	row := 0
	for place, hash := range f.hashes {
		slot := &f.last[hash>>52]
		if int32(place+1)-*slot < longest {
			for int(list.Offsets[row+1]-first) <= place {
				row++
			}
			if slices.Contains(f.hashes[list.Offsets[row]-first:place], hash) {
				return false
			}
		}
		*slot = int32(place + 1)
	}
	return true
}

// distinctElements picks the elements that equal no earlier one.
func distinctElements(c *call, places []int32) []int32 {
	elements, from, to := c.list(0)
	switch {
	case to-from > shortList || elements.Nulls != nil:
	case elements.Type.Class() == vector.IntClass && elements.High == nil:
		return appendFirstInts(places, elements.Ints, from, to)
	case elements.Type.Class() == vector.TextClass && elements.Dict == nil:
		for place := from; place < to; place++ {
			if !slices.Contains(elements.Texts[from:place], elements.Texts[place]) {
				places = append(places, int32(place))
			}
		}
		return places
	}
	start := len(places)
	order := func(a, b int32) int { return vector.Compare(elements, int(a), elements, int(b)) }
	places = appendRange(places, from, to)
	slices.SortStableFunc(places[start:], order)
	firsts := slices.CompactFunc(places[start:], func(a, b int32) bool { return order(a, b) == 0 })
	slices.Sort(firsts)
	return places[:start+len(firsts)]
}

// appendFirstInts searches only for a value whose low bits it has seen before.
func appendFirstInts(places []int32, values []int64, from, to int) []int32 {
	var seen [4]uint64
	for place := from; place < to; place++ {
		value := values[place]
		word, bit := &seen[value>>6&3], uint64(1)<<(value&63)
		if *word&bit == 0 || !slices.Contains(values[from:place], value) {
			places = append(places, int32(place))
		}
		*word |= bit
	}
	return places
}

// markFirsts says of each element whether distinctElements picks it.
func markFirsts(c *call, marks *vector.Vector) {
	_, from, to := c.list(0)
	marks.Ints = append(marks.Ints, make([]int64, to-from)...)
	marks.Len = len(marks.Ints)
	c.rows = distinctElements(c, c.rows[:0])
	for _, place := range c.rows {
		marks.Ints[marks.Len-to+int(place)] = 1
	}
}
