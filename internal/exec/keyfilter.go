package exec

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// defaultFalsePositiveRate applies when a query sets none.
const defaultFalsePositiveRate = 0.01

// keyFilter is a filter of one side's keys. It is built only when something can
// use it, and crosses the network only for rows that are placed differently from the keys.
type keyFilter struct {
	join     *plan.Node
	source   *side
	keys     []int // positions in the source
	nullSafe []bool

	shape         *joinstate.Shape
	local, global *joinstate.Filter

	tested, rejected atomic.Int64
	dropped          atomic.Bool
}

// offerFilters returns the filters that a cached side offers the other side of its join.
// A composite key also offers its integer parts, which are cheaper to test and may lead to different tables.
func offerFilters(node *plan.Node, source *side, side int) []pushedFilter {
	own, other := strategy.KeyColumns(node.Join, side), strategy.KeyColumns(node.Join, 1-side)
	keys, nullSafe := positions(source.columns, own), nullSafety(node.Join)
	var offered []pushedFilter
	offer := func(from, to int) {
		filter := &keyFilter{join: node, source: source, keys: keys[from:to], nullSafe: nullSafe[from:to]}
		source.filters = append(source.filters, filter)
		offered = append(offered, pushedFilter{keyFilter: filter, columns: other[from:to]})
	}
	for i, key := range keys {
		if len(keys) > 1 && source.columns[key].Type.Class() == vector.IntClass {
			offer(i, i+1)
		}
	}
	offer(0, len(keys))
	return offered
}

func nullSafety(join *plan.Join) []bool {
	nullSafe := make([]bool, len(join.Keys))
	for i, key := range join.Keys {
		nullSafe[i] = key.NullSafe
	}
	return nullSafe
}

// eachKeys visits the filter's keys in a cache.
func (f *keyFilter) eachKeys(rows *joinstate.Cache, visit func(joinstate.Keys)) error {
	return each(rows.Reader(f.keys), func(keys *vector.Batch) error {
		visit(joinstate.Keys{Columns: keys.Columns, NullSafe: f.nullSafe})
		return nil
	})
}

func (f *keyFilter) localShape() (_ joinstate.Shape, err error) {
	if f.shape == nil {
		f.shape = &joinstate.Shape{Keys: f.source.rows.Rows()}
		if len(f.keys) == 1 && f.source.columns[f.keys[0]].Type.Class() == vector.IntClass {
			*f.shape = joinstate.Shape{Integer: true}
			err = f.eachKeys(f.source.rows, func(keys joinstate.Keys) { *f.shape = f.shape.Union(joinstate.ShapeOf(keys)) })
		}
	}
	return *f.shape, err
}

func (x *execution) falsePositiveRate() float64 {
	return cmp.Or(x.query.FalsePositiveRate, defaultFalsePositiveRate)
}

// newFilter returns a filter of the keys in rows, or nil if it would take more than so many bytes.
func (x *execution) newFilter(f *keyFilter, shape joinstate.Shape, rows *joinstate.Cache, mostBytes int64) (*joinstate.Filter, error) {
	if shape.Bytes(x.falsePositiveRate()) > mostBytes {
		return nil, nil
	}
	filter, err := joinstate.NewFilter(shape, x.falsePositiveRate(), &f.source.hold)
	if err != nil {
		return nil, err
	}
	// With enough keys, each worker fills a copy of its own.
	const leastKeys, bytesPerKey = 1 << 16, 16
	copies := filter.Bytes() * int64(x.Workers)
	if x.Workers == 1 || rows.Rows() < leastKeys || filter.Bytes() > bytesPerKey*int64(rows.Rows()) || copies > x.optionalBytes(x.Memory.Portion()) {
		return filter, f.eachKeys(rows, filter.Add)
	}
	parts := newByLane(x, func() (*joinstate.Filter, error) { return filter.Blank(), nil })
	parts.states[0] = filter
	hold := x.Memory.Hold()
	defer hold.Release()
	if err := hold.Set(copies); err != nil {
		return nil, err
	}
	err = rows.Push(f.keys, x.parallel, func(worker int, keys *vector.Batch) error {
		part, err := parts.get(worker)
		part.Add(joinstate.Keys{Columns: keys.Columns, NullSafe: f.nullSafe})
		return err
	})
	for _, part := range parts.used()[1:] {
		filter.Absorb(part)
	}
	return filter, err
}

func worthFiltering(keys, tests float64) bool { return keys <= 2*tests+vector.BatchRows }

func (x *execution) localFilter(f *keyFilter, tests float64) (*joinstate.Filter, error) {
	if f.local != nil || !worthFiltering(float64(f.source.rows.Rows()), tests) {
		return f.local, nil
	}
	shape, err := f.localShape()
	if err == nil {
		shape.Tests = int(min(tests, math.MaxInt32))
		f.local, err = x.newFilter(f, shape, f.source.rows, x.optionalBytes(x.Memory.Portion()))
	}
	return f.local, err
}

func (x *execution) globalFilter(f *keyFilter, tests float64) (_ *joinstate.Filter, err error) {
	source := f.source
	if err := x.census(f.join, source); err != nil || f.global != nil || !worthFiltering(source.size().Rows, tests) {
		return f.global, err
	}
	shape, mostBytes := joinstate.Shape{Integer: true}, int64(math.MaxInt64)
	for _, c := range source.counts {
		shape, mostBytes = shape.Union(c.Shapes[slices.Index(source.filters, f)]), min(mostBytes, c.Portion)
	}
	if source.whole != nil {
		shape.Tests = int(min(tests/float64(x.Nodes), math.MaxInt32))
		f.global, err = x.newFilter(f, shape, source.whole.rows, mostBytes)
		return f.global, err
	}
	if f.global, err = x.newFilter(f, shape, source.rows, mostBytes); err != nil || f.global == nil {
		return nil, err
	}
	return f.global, x.unite(f.join, f.global)
}

// unite has the coordinator OR every node's filter and send the union back. A
// part that is lost fails the query, so a filter is never used incomplete.
func (x *execution) unite(node *plan.Node, filter *joinstate.Filter) error {
	up, down := x.channel(node), x.channel(node)
	merge := func(c channel, from int) error {
		part, err := c.only(from)
		if err != nil {
			return err
		}
		return filter.Merge(part)
	}
	if x.Self != 0 {
		if err := up.finish(0, filter.Marshal()); err != nil {
			return err
		}
		return merge(down, 0)
	}
	if err := x.toPeers(func(from int) error { return merge(up, from) }); err != nil {
		return err
	}
	union := filter.Marshal()
	return x.toPeers(func(to int) error { return down.finish(to, union) })
}

// noteFilters adds a side's filters to its join's profile.
func (x *execution) noteFilters(node *plan.Node, filters []*keyFilter) {
	x.note(node, func(p *plan.Profile) {
		for _, f := range filters {
			p.Filters = append(p.Filters, f.profile())
		}
	})
}

func (f *keyFilter) profile() plan.FilterProfile {
	var names []string
	for _, column := range strategy.Pick(f.source.columns, f.keys) {
		names = append(names, column.Name)
	}
	profile := plan.FilterProfile{Tested: f.tested.Load(), Rejected: f.rejected.Load(), Dropped: f.dropped.Load()}
	form := "unused filter"
	for _, built := range []*joinstate.Filter{f.local, f.global} {
		if built != nil {
			form, profile.Bytes = map[bool]string{true: "bitmap", false: "Bloom filter"}[built.Set != nil], built.Bytes()
		}
	}
	profile.Form = fmt.Sprintf("%s of %s", form, strings.Join(names, ", "))
	return profile
}
