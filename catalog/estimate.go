package catalog

import (
	"math"
	"slices"

	"github.com/joinbus/joinbus/internal/vector"
)

// blindShare is the selectivity of a condition about which statistics say nothing.
const blindShare = 0.25

// Missing returns the exact number of NULLs in a field, if it is known.
func (t *Table) Missing(field int) (count int64, known bool) {
	s, _ := t.stats(field)
	return s.Missing, s.has(counted)
}

// stats returns a field's figures over the whole table; a Table that was built by hand has none.
func (t *Table) stats(field int) (*stats, *Sketch) {
	if field >= len(t.Sketches) {
		return &stats{}, &Sketch{}
	}
	return &t.Summary.Fields[field], &t.Sketches[field]
}

// Bounds returns values that enclose a field's values other than NULL. They need not occur in it.
func (t *Table) Bounds(field int) (low, high vector.Value, known bool) {
	s, _ := t.stats(field)
	if !s.has(bounded) || s.empty() {
		return low, high, false
	}
	return s.Min.value(t.Fields[field].Type), s.Max.value(t.Fields[field].Type), true
}

// Distinct estimates the number of different values in a field, NULL aside.
func (t *Table) Distinct(field int) float64 {
	s, sketch := t.stats(field)
	present := float64(t.Rows - s.Missing)
	switch {
	case s.has(listed):
		return float64(len(s.Values))
	case sketch.Rows == 0 || t.UniqueKey && slices.Equal(t.Key, []int{field}):
		return present
	case s.has(bounded) && t.Fields[field].Type.Class() == vector.IntClass && s.Min.High == s.Max.High:
		present = min(present, float64(uint64(s.Max.Int-s.Min.Int))+1)
	}
	return min(max(t.distinct[field](), 1), present)
}

// Width returns the average bytes that a value of the field takes.
func (t *Table) Width(field int) float64 {
	if s, _ := t.stats(field); s.Present > 0 {
		return float64(s.Bytes) / float64(s.Present)
	}
	return 8
}

// Selectivity estimates the share of rows for which every predicate is true.
// It combines the predicates on one field, and takes fields to be independent.
func (t *Table) Selectivity(predicates []Predicate) float64 {
	share := 1.0
	for _, c := range t.conditions(predicates) {
		share *= t.share(&c)
	}
	return share
}

func (t *Table) share(c *condition) float64 {
	s, sketch := t.stats(c.position)
	rows := float64(max(t.Rows, 1))
	present := 1 - float64(s.Missing)/rows
	switch verdict := c.judge(s); {
	case verdict == none:
		return 0
	case verdict == all:
		return 1
	case c.null && s.has(counted):
		return 1 - present
	case c.null:
		return blindShare
	}
	// Frequent values count for themselves; the others share what is left evenly.
	var frequent, accepted, frequentAccepted float64
	for _, entry := range sketch.Frequent {
		share := float64(entry.Rows) / float64(sketch.Rows)
		frequent += share
		if c.accepts(entry.Value) {
			accepted += share
			frequentAccepted++
		}
	}
	rest, others := max(present-frequent, 0), t.Distinct(c.position)-float64(len(sketch.Frequent))
	each := rest / max(others, 1)
	var share float64
	switch {
	case others < 1 && sketch.Rows > 0:
		share = accepted
	case c.finite:
		share = accepted + min(rest, each*(float64(len(c.values))-frequentAccepted))
	case !c.low.set && !c.high.set:
		share = accepted + rest - each*float64(len(c.excluded))
	default:
		share = max(present*t.rangeShare(c, s, sketch), accepted, each)
	}
	return min(max(share, 1/rows), present)
}

// rangeShare estimates the share of a field's values that lie within the condition's range.
func (t *Table) rangeShare(c *condition, s *stats, sketch *Sketch) float64 {
	if c.prefix != "" && len(sketch.Prefixes[0]) > 0 {
		return sketch.prefixShare(c.prefix)
	}
	if len(sketch.Histogram) == 0 && (!numeric(c.field.Type) || !s.has(bounded)) {
		return blindShare
	}
	kind := c.field.Type
	from, to := math.Inf(-1), math.Inf(1)
	if c.low.set {
		from = c.low.value.position(kind)
	}
	if c.high.set {
		to = c.high.value.position(kind)
	}
	before, total := sketch.Histogram.weights(from, c.low.open)
	upTo, _ := sketch.Histogram.weights(to, !c.high.open)
	// A range that holds a few centroids at most is judged by its width.
	step := 2 / float64(max(len(sketch.Histogram), 2))
	if share := (upTo - before) / max(total, 1); share > step || !s.has(bounded) {
		return share
	}
	least, greatest := s.Min.position(kind), s.Max.position(kind)
	if width := (min(to, greatest) - max(from, least)) / (greatest - least); finite(width) {
		return min(width, step)
	}
	return step
}

func (s *Sketch) prefixShare(prefix string) float64 {
	level := 0
	for level+1 < len(prefixLengths) && prefixLengths[level+1] <= len(prefix) {
		level++
	}
	counts, length := s.Prefixes[level], prefixLengths[level]
	if len(counts) == 0 {
		return 0
	}
	rows := float64(counts[len(counts)-1].Rows) / 2 // rarer than any that is counted
	if i := slices.IndexFunc(counts, func(c count) bool { return c.Value.Text == prefix[:length] }); i >= 0 {
		rows = float64(counts[i].Rows)
	}
	return rows / float64(s.Rows) / float64(1+len(prefix)-length)
}

// percentile estimates the value below which the fraction of a field's values lie.
func (t *Table) percentile(field int, fraction float64) Answer {
	s, sketch := t.stats(field)
	kind := t.Fields[field].Type
	switch {
	case s.empty():
		return Answer{Known: true, Value: vector.NullValue}
	case !t.sketched(field) || len(sketch.Histogram) == 0 || !s.has(exactMin|exactMax) || !(fraction >= 0 && fraction <= 1),
		!finite(s.Min.position(kind)) || !finite(s.Max.position(kind)):
		return Answer{}
	}
	d := datumAt(kind, sketch.Histogram.quantile(fraction))
	switch {
	case fraction == 0 || compare(d, s.Min) < 0:
		d = s.Min
	case fraction == 1 || compare(d, s.Max) > 0:
		d = s.Max
	}
	return Answer{Known: true, Value: d.value(kind)}
}

// sketched reports whether a field's sketch has seen the table's rows and no others.
func (t *Table) sketched(field int) bool {
	_, sketch := t.stats(field)
	return !t.Stale && sketch.Rows == t.Rows
}

// Profile is what statistics say about one field, for people to read.
type Profile struct {
	Missing, Min, Max, Sum Answer // as for the Aggregate of that name
	Median                 Answer
	Deciles                [9]Answer
	Distinct               int64
	Bytes                  int64
	Frequent, Prefixes     []Frequency
	// Current is false if the estimates date from before a delete or a change of the schema.
	Current bool
}

// Frequency is about how many rows have a value, or start with it.
type Frequency struct {
	Value vector.Value
	Rows  int64
}

// Profile describes a field.
func (t *Table) Profile(field int) Profile {
	s, sketch := t.stats(field)
	kind := t.Fields[field].Type
	frequencies := func(counts []count) []Frequency {
		out := make([]Frequency, len(counts))
		for i, entry := range counts {
			out[i] = Frequency{entry.Value.value(kind), entry.Rows}
		}
		return out
	}
	var deciles [9]Answer
	for i := range deciles {
		deciles[i] = t.percentile(field, float64(i+1)/10)
	}
	return Profile{
		Missing: Answer{Known: s.has(counted), Value: vector.Value{Int: s.Missing}},
		Min:     s.answer(Min, kind), Max: s.answer(Max, kind), Sum: s.answer(Sum, kind),
		Median: deciles[4], Deciles: deciles, Distinct: int64(t.Distinct(field)), Bytes: s.Bytes,
		Frequent: frequencies(sketch.Frequent), Prefixes: frequencies(sketch.Prefixes[1]), Current: t.sketched(field),
	}
}
