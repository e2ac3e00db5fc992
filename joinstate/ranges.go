package joinstate

import (
	"slices"
	"sort"

	"github.com/joinbus/joinbus/internal/vector"
)

// Bound is a condition of a range join: a probe column against a build column.
type Bound struct {
	Build *vector.Vector
	// Floor says that the build value must be at least the probe value; otherwise, at most.
	Floor bool
	// Strict rules out equality.
	Strict bool
}

func (b Bound) admits(buildRow int32, probe *vector.Vector, probeRow int) bool {
	order := vector.Compare(b.Build, int(buildRow), probe, probeRow)
	return order == 0 && !b.Strict || order != 0 && order > 0 == b.Floor
}

const fanOut = 8

// RangeIndex finds the build rows that satisfy inequalities without testing them all.
//
// The rows are sorted by the first bound's column, so bounds on that column give
// a run by binary search. A bound on another column, as when intervals must
// contain a point, is answered by a tree of that column's best values, which
// skips every stretch of the run where none qualifies. With no bounds, every row is a candidate.
type RangeIndex struct {
	bounds []Bound
	sorted []int32
	second int       // the bound that the tree serves, or none
	best   [][]int32 // level 0 is sorted; each entry above is the best of fanOut below
}

// NewRangeIndex indexes rows, given in ascending order of the first bound's column.
func NewRangeIndex(bounds []Bound, sorted []int32) *RangeIndex {
	sorted = slices.DeleteFunc(sorted, func(row int32) bool {
		return slices.ContainsFunc(bounds, func(b Bound) bool { return b.Build.IsNull(int(row)) })
	})
	index := &RangeIndex{bounds: bounds, sorted: sorted}
	index.second = slices.IndexFunc(bounds, func(b Bound) bool { return b.Build != bounds[0].Build })
	if index.second == none {
		return index
	}
	bound := bounds[index.second]
	for level := sorted; ; {
		if index.best = append(index.best, level); len(level) <= 1 {
			return index
		}
		var above []int32
		for rows := range slices.Chunk(level, fanOut) {
			best := rows[0]
			for _, row := range rows[1:] {
				if bound.admits(row, bound.Build, int(best)) {
					best = row
				}
			}
			above = append(above, best)
		}
		level = above
	}
}

// Each passes runs of candidate rows for one probe row to visit, until that
// returns false. probe has one column for each bound. Bounds past the two
// indexed columns are not tested.
func (x *RangeIndex) Each(probe []*vector.Vector, row int, visit func(buildRows []int32) bool) {
	run, start := x.sorted, 0
	for i, bound := range x.bounds {
		switch {
		case probe[i].IsNull(row):
			return
		case bound.Build != x.bounds[0].Build:
		case bound.Floor:
			skipped := sort.Search(len(run), func(at int) bool { return bound.admits(run[at], probe[i], row) })
			run, start = run[skipped:], start+skipped
		default:
			run = run[:sort.Search(len(run), func(at int) bool { return !bound.admits(run[at], probe[i], row) })]
		}
	}
	if x.second == none {
		visit(run)
		return
	}
	bound, values, end := x.bounds[x.second], probe[x.second], start+len(run)
	var descend func(level, at, width int) bool
	descend = func(level, at, width int) bool {
		if at*width >= end || (at+1)*width <= start || !bound.admits(x.best[level][at], values, row) {
			return true
		}
		if level == 0 {
			return visit(x.sorted[at : at+1])
		}
		for child := at * fanOut; child < (at+1)*fanOut; child++ {
			if !descend(level-1, child, width/fanOut) {
				return false
			}
		}
		return true
	}
	width := 1
	for range x.best[1:] {
		width *= fanOut
	}
	descend(len(x.best)-1, 0, width)
}
