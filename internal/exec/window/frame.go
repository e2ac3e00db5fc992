package window

import (
	"sort"

	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// frames returns the rows that each row sees.
func (t *table) frames(frame plan.Frame) []span {
	start, end := t.edge(frame.Unit, frame.Start, 0), t.edge(frame.Unit, frame.End, 1)
	frames := make([]span, t.rows.Len)
	for p := range t.places {
		from := start(p)
		frames[p.row] = span{from, max(from, end(p))}
	}
	return frames
}

// edge returns how to find one end of a frame. past is 1 for the end, which lies after the row that bound names.
func (t *table) edge(unit plan.FrameUnit, bound plan.FrameBound, past int) func(*place) int {
	step := int(clamp(bound.Offset, t.rows.Len)) + past
	switch {
	case bound.Unbounded:
		return func(p *place) int { return p.partition.from + past*p.partition.size() }
	case unit == plan.Rows:
		return func(p *place) int { return min(max(p.row+step, p.partition.from), p.partition.to) }
	case bound.Value != 0:
		return t.valueEdge(t.column(bound.Value), past)
	default:
		return func(p *place) int { return t.groups[min(max(p.group+step, p.groups.from), p.groups.to)] }
	}
}

// clamp keeps an offset small enough to add, and still past every row if it was.
func clamp(offset int64, rows int) int64 {
	return min(max(offset, -int64(rows)-1), int64(rows)+1)
}

// valueEdge searches the partition for the order key's value at one end of the frame.
func (t *table) valueEdge(values *vector.Vector, past int) func(*place) int {
	key := t.order[0]
	column := t.column(key.Column)
	return func(p *place) int {
		if values.IsNull(p.row) {
			return t.groups[p.group+past]
		}
		return t.groups[p.groups.from+sort.Search(p.groups.size(), func(i int) bool {
			row := t.groups[p.groups.from+i]
			if column.IsNull(row) {
				return !key.NullsFirst
			}
			order := vector.Compare(column, row, values, p.row)
			if key.Descending {
				order = -order
			}
			return order >= past
		})]
	}
}

// slide folds each frame with an associative merge, of which empty is the
// identity. It keeps the folds of every suffix of an older part of the frame
// and one fold of the newer rest, so frames that move forward cost a constant
// time each, and nothing is ever subtracted.
func slide[T any](frames []span, empty T, leaf func(row int) T, merge func(a, b T) T, emit func(row int, value T)) {
	var older span
	var suffixes []T
	newer, end := empty, 0
	for row, frame := range frames {
		switch {
		case frame.from >= end:
			older, newer, end = span{frame.from, frame.from}, empty, frame.from
		case frame.from < older.from || frame.from > older.to || frame.to < end:
			older, newer, end = frame, empty, frame.to
			suffixes = vector.Sized(suffixes, frame.size())
			for i, suffix := frame.size()-1, empty; i >= 0; i-- {
				suffix = merge(leaf(frame.from+i), suffix)
				suffixes[i] = suffix
			}
		}
		for ; end < frame.to; end++ {
			newer = merge(newer, leaf(end))
		}
		if frame.from < older.to {
			emit(row, merge(suffixes[frame.from-older.from], newer))
		} else {
			emit(row, newer)
		}
	}
}
