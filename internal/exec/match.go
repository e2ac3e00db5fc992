package exec

import (
	"slices"

	"github.com/joinbus/joinbus/internal/exec/order"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// matching is the part of a join that runs on one node, for every kind of join
// and with either side as the build side.
//
// An index of the build rows proposes pairs: a hash table if there are keys, else
// a range index, which without inequalities proposes every pair. The conditions
// then decide. A NULL key matches nothing unless the key is null-safe. Probe rows
// that stand alone come out with their batch, and build rows at the end.
// It holds the build rows, their index and, if needed, one flag a row for each lane.
type matching struct {
	x                          *execution
	join                       *plan.Join
	output                     []plan.Column
	buildSide                  int
	build                      *vector.Batch
	buildColumns, probeColumns []plan.Column

	table     *joinstate.Table
	ranges    *joinstate.RangeIndex
	probeKeys []int // what the index is asked about
}

func (x *execution) match(join *plan.Join, output []plan.Column, buildSide int, build *side, probe stream) (stream, error) {
	m := &matching{x: x, join: join, output: output, buildSide: buildSide, buildColumns: build.columns, probeColumns: probe.columns}
	rows, err := build.rows.Flatten(&build.hold, x.parallel)
	if err != nil {
		return stream{}, err
	}
	m.build = withCodedText(rows)
	if len(join.Keys) > 0 {
		err = m.indexKeys(build)
	} else {
		err = m.indexRanges(&build.hold)
	}
	out := stream{columns: output, byShard: probe.byShard && !m.yieldsAlone(buildSide)}
	out.run = func(c consumer) error {
		defer build.release()
		return m.run(probe, c)
	}
	return out, err
}

// yieldsPairs reports whether a match is a row of the result.
func (m *matching) yieldsPairs() bool { return m.join.Kind <= plan.Full }

// yieldsAlone reports whether a side's rows come out by themselves, depending on whether they matched.
func (m *matching) yieldsAlone(side int) bool {
	return m.join.Kind == plan.Full || m.join.Kind != plan.Inner && side == strategy.Left
}

func (m *matching) indexKeys(build *side) (err error) {
	m.probeKeys = positions(m.probeColumns, strategy.KeyColumns(m.join, 1-m.buildSide))
	keys := m.build.Pick(positions(m.buildColumns, strategy.KeyColumns(m.join, m.buildSide)), nil)
	var set *vector.Bitmap
	if len(build.filters) == 1 && build.filters[0].local != nil {
		set = build.filters[0].local.Set
	}
	m.table, err = joinstate.NewTable(joinstate.Keys{Columns: keys, NullSafe: nullSafety(m.join)}, set, &build.hold, m.x.parallel)
	return err
}

func (m *matching) indexRanges(hold *joinstate.Hold) error {
	if err := hold.Add(24 * int64(m.build.Len)); err != nil {
		return err
	}
	var bounds []joinstate.Bound
	var sortBy []order.Key
	for _, condition := range m.join.Conditions {
		if !slices.Contains([]string{expr.Less, expr.LessEqual, expr.Greater, expr.GreaterEqual}, condition.Func) {
			continue
		}
		for first, arg := range condition.Args {
			build, probe := position(m.buildColumns, arg.Column), position(m.probeColumns, condition.Args[1-first].Column)
			if build < 0 || probe < 0 {
				continue
			}
			greater := condition.Func == expr.Greater || condition.Func == expr.GreaterEqual
			bounds = append(bounds, joinstate.Bound{
				Build: m.build.Columns[build], Floor: greater == (first == 0),
				Strict: condition.Func == expr.Less || condition.Func == expr.Greater,
			})
			m.probeKeys, sortBy = append(m.probeKeys, probe), append(sortBy, order.Key{Column: build})
		}
	}
	m.ranges = joinstate.NewRangeIndex(bounds, order.Sort(m.build, sortBy[:min(len(sortBy), 1)]))
	return nil
}

func (m *matching) run(probe stream, c consumer) error {
	probers := newByLane(m.x, m.newProber)
	defer func() {
		for _, p := range probers.used() {
			p.hold.Release()
		}
	}()
	err := probe.run(consumer{endShard: c.endShard, push: func(lane int, batch *vector.Batch) error {
		p, err := probers.get(lane)
		if err != nil {
			return err
		}
		p.lane, p.next = lane, c.push
		return p.push(batch)
	}})
	if err != nil || !m.yieldsAlone(m.buildSide) {
		return err
	}
	witnesses := probers.used()
	return m.x.parallel((m.build.Len+vector.BatchRows-1)/vector.BatchRows, m.build.Len, func(worker, task int) error {
		p, err := probers.get(worker)
		if err != nil {
			return err
		}
		from := task * vector.BatchRows
		p.matched = vector.Sized(p.matched, min(vector.BatchRows, m.build.Len-from))
		clear(p.matched)
		for _, witness := range witnesses {
			for i, matched := range witness.buildMatched[from : from+len(p.matched)] {
				p.matched[i] = p.matched[i] || matched
			}
		}
		p.lane, p.next = worker, c.push
		return p.emitAlone(nil, from)
	})
}
