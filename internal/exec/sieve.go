package exec

import (
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// sieve is a built filter and where its columns are in the rows that it tests.
type sieve struct {
	pushedFilter
	filter    *joinstate.Filter
	positions []int
	from      *side // holds exactly the filter's keys, or is nil
	// counted is set only for a profile: the counters are shared, and so slow the cores.
	counted bool
}

// mayPrune reports whether blocks and zones may be skipped by the keys' values or range. Beside
// a Bloom filter, that can drop only some of the rows of a key that passes by chance.
func (s sieve) mayPrune() bool { return !s.required || s.filter.Set != nil }

// resolve builds the filters for about so many rows of the given placement. It
// leaves out those with far more keys than there are rows to reject, and may take exchange steps.
func (x *execution) resolve(filters []pushedFilter, columns []plan.Column, placement strategy.Placement, rows float64) ([]sieve, error) {
	var sieves []sieve
	for _, f := range filters {
		s := sieve{pushedFilter: f, positions: positions(columns, f.columns), counted: x.query.Profile}
		var err error
		if keys := plan.IDs(strategy.Pick(f.source.columns, f.keys)); x.Nodes == 1 || f.source.placement.Aligned(keys, placement, f.columns) {
			s.filter, err = x.localFilter(f.keyFilter, rows/float64(x.Nodes))
			s.from = f.source
		} else {
			s.filter, err = x.globalFilter(f.keyFilter, rows)
			s.from = f.source.whole
		}
		if err != nil {
			return nil, err
		}
		if s.filter != nil {
			sieves = append(sieves, s)
		}
	}
	return sieves, nil
}

// applyFilters tests the rows of a stream against the filters that could go no lower.
func (x *execution) applyFilters(in stream, filters []pushedFilter, rows float64) (stream, error) {
	sieves, err := x.resolve(filters, in.columns, in.placement, rows)
	for _, s := range sieves {
		in = x.where(in, in.columns, func() (selector, error) { return s.selector(), nil })
	}
	return in, err
}

// selector returns the test for one lane. It reads only the sieve's own columns.
func (s sieve) selector() selector {
	var tester joinstate.Tester
	var keys []*vector.Vector
	var record passRecord
	return func(batch *vector.Batch) ([]int32, error) {
		if record.resting() {
			return vector.AllRows(batch.Len), nil
		}
		keys = batch.Pick(s.positions, keys)
		kept := tester.Select(s.filter, keys)
		record.add(batch.Len, len(kept), &s)
		return kept, nil
	}
}

// passRecord is one lane's recent experience of a test.
type passRecord struct {
	tested, passed int
	rest           int // batches to let through untested
}

// add records an outcome. A filter that rejects under a tenth of the rows is
// rested and then tried again, since other parts of a table may differ.
func (r *passRecord) add(tested, passed int, s *sieve) {
	const window, restBatches = 4 * vector.BatchRows, 128
	r.tested, r.passed = r.tested+tested, r.passed+passed
	if s != nil && s.counted {
		s.tested.Add(int64(tested))
		s.rejected.Add(int64(tested - passed))
	}
	if r.tested < window {
		return
	}
	if s != nil && !s.required && 10*r.passed > 9*r.tested {
		r.rest = restBatches
		s.dropped.Store(true)
	}
	r.tested, r.passed = r.tested/2, r.passed/2
}

func (r *passRecord) resting() bool {
	r.rest = max(r.rest-1, 0)
	return r.rest > 0
}

// passRate guesses a half until it knows better.
func (r *passRecord) passRate() float64 { return float64(r.passed+1) / float64(r.tested+2) }

// fewKeys is the most keys that prune blocks by value, not just by range.
const fewKeys = 64

// values returns the keys of a one-column filter that has few, none of them NULL.
func (s sieve) values() (values []vector.Value, known bool) {
	if s.from == nil || len(s.keys) > 1 || s.nullSafe[0] || s.from.rows.Rows() > fewKeys {
		return nil, false
	}
	err := s.eachKeys(s.from.rows, func(keys joinstate.Keys) {
		for row := range keys.Len() {
			if value := keys.Columns[0].Value(row); !value.Null {
				values = append(values, value)
			}
		}
	})
	return values, err == nil // the join reads them again, and then reports the error
}
