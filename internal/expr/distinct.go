package expr

import (
	"slices"

	"github.com/joinbus/joinbus/internal/vector"
)

// shortList is the most elements that are quicker to compare in pairs than to sort.
const shortList = 24

// distinctElements picks the elements that equal no earlier one.
func distinctElements(c *call, places []int32) []int32 {
	elements, from, to := c.list(0)
	switch {
	case to-from > shortList || elements.Nulls != nil:
	case elements.Type.Class() == vector.IntClass && elements.High == nil:
		return appendFirsts(places, elements.Ints, from, to)
	case elements.Type.Class() == vector.TextClass && elements.Dict == nil:
		return appendFirsts(places, elements.Texts, from, to)
	}
	start := len(places)
	order := func(a, b int32) int { return vector.Compare(elements, int(a), elements, int(b)) }
	places = appendRange(places, from, to)
	slices.SortStableFunc(places[start:], order)
	firsts := slices.CompactFunc(places[start:], func(a, b int32) bool { return order(a, b) == 0 })
	slices.Sort(firsts)
	return places[:start+len(firsts)]
}

func appendFirsts[T comparable](places []int32, values []T, from, to int) []int32 {
	for place := from; place < to; place++ {
		if !slices.Contains(values[from:place], values[place]) {
			places = append(places, int32(place))
		}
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
