package catalog

import (
	"sync"

	"github.com/axiomhq/hyperloglog"

	"github.com/joinbus/joinbus/internal/vector"
)

// Figures are the statistics of one column over rows that the catalog does not hold, such as a stream's.
type Figures struct {
	Type     vector.Type
	Stats    stats
	Distinct *hyperloglog.Sketch
}

var gauges = sync.Pool{New: func() any { return new(gauge) }}

// Measure returns the figures of a column, of which it keeps nothing.
func Measure(v *vector.Vector) *Figures {
	g := gauges.Get().(*gauge)
	defer gauges.Put(g)
	f := &Figures{Type: v.Type, Distinct: newDistinct(v.Len <= sparseRows/8)}
	var distinct []*hyperloglog.Sketch
	if ordered(v.Type) {
		distinct = append(distinct, f.Distinct)
	}
	f.Stats = g.measure(&Field{Type: v.Type}, v, distinct)
	f.Stats.Parts = nil // their order would differ from block to block
	return f
}

// Bytes returns about how much memory the figures take.
func (f *Figures) Bytes() int64 { return 512 + min(32*f.Stats.Present, 1<<distinctPrecision) }

// Add makes f, which must not come from Measure, describe other's rows too. Figures of different types add up to no bounds.
func (f *Figures) Add(other *Figures) {
	if f.Distinct == nil {
		*f = Figures{Type: other.Type, Stats: stats{Known: everything}, Distinct: newDistinct(false)}
	}
	if f.Stats.merge(&other.Stats); !f.Type.Equal(other.Type) {
		f.Stats.Known &= counted
	}
	_ = f.Distinct.Merge(other.Distinct) // fails only for another precision
}

// Excludes reports whether no row can pass a predicate on this column.
func (f *Figures) Excludes(predicate Predicate) bool {
	predicate.Field = 0
	column := Schema{Fields: []Field{{Type: f.Type}}}
	return column.conditions([]Predicate{predicate})[0].judge(&f.Stats) == none
}

// Describe gives a table that is outside the catalog the figures of each field, for the planner's estimates.
func (t *Table) Describe(figures []Figures) {
	t.Summary, t.Sketches, t.distinct = summary{Rows: t.Rows}, make([]Sketch, len(figures)), nil
	for i, f := range figures {
		s := f.Stats
		if s.Missing = t.Rows - s.Present; !f.Type.Equal(t.Fields[i].Type) {
			s.Known &= counted
		}
		t.Summary.Fields = append(t.Summary.Fields, s)
		if f.Distinct != nil && ordered(f.Type) {
			t.Sketches[i].Rows = t.Rows
		}
		t.distinct = append(t.distinct, sync.OnceValue(func() float64 { return float64(f.Distinct.Estimate()) }))
	}
}
