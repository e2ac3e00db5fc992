package exec

import (
	"math"
	"slices"

	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// twoRound brings each node the right rows that match its left rows, which never move.
//
// In the first round every node sends the others a filter of its right keys, and
// gets back the distinct left keys that pass it. In the second it returns the
// right rows that truly have those keys. Both rounds read the cache, not storage.
//
// Here "right" is the fetched side, which for an inner join may be either input.
func (j *joining) twoRound(fetched int) error {
	x, right := j.x, j.cached[fetched]
	filters, err := j.tradeRightFilters(fetched)
	if err != nil {
		return err
	}
	suspects, err := j.tradeSuspects(fetched, filters)
	if err != nil {
		return err
	}
	var working int64
	for _, s := range suspects {
		defer s.release()
		working += s.workingBytes()
	}
	if !x.affords(working) {
		return j.answerInTurn(fetched, suspects)
	}
	tables := make([]*joinstate.Table, x.Nodes)
	for from, s := range suspects {
		keys, err := s.rows.Flatten(&s.hold, x.parallel)
		if err != nil {
			return err
		}
		tables[from], err = joinstate.NewTable(joinstate.Keys{Columns: keys.Columns, NullSafe: nullSafety(j.node.Join)}, nil, &s.hold, x.parallel)
		if err != nil {
			return err
		}
	}
	j.cached[fetched], err = x.move(j.node, x.drain(right), strategy.Placement{}, toAskers(tables, joinKeys(j.node.Join, fetched, right.columns)))
	return err
}

// answerInTurn is the second round for keys that do not fit in memory: a semi join with each node's, which can spill.
func (j *joining) answerInTurn(fetched int, suspects []*side) (err error) {
	x, right := j.x, j.cached[fetched]
	semi := &plan.Join{Kind: plan.Semi, Keys: j.node.Join.Keys}
	if fetched == strategy.Right {
		semi.Keys = swapped(semi.Keys)
	}
	var asker int
	answers := stream{columns: right.columns, keys: right.keys, run: func(c consumer) error {
		defer right.release()
		for turn := range x.Nodes {
			asker = (x.Self + turn) % x.Nodes
			wanted, err := x.joinLocally(semi, right.columns, strategy.Right, suspects[asker], x.replay(right))
			if err == nil {
				err = wanted.run(c)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}}
	j.cached[fetched], err = x.move(j.node, answers, strategy.Placement{}, func() router {
		return func(batch *vector.Batch, deliver func(int, []int32) error) error {
			return deliver(asker, vector.AllRows(batch.Len))
		}
	})
	return err
}

// tradeRightFilters returns each node's filter, or nil where the filters would
// be larger than all the left keys that they could hold back, or too large for a node.
func (j *joining) tradeRightFilters(fetched int) ([]*joinstate.Filter, error) {
	x, join, right := j.x, j.node.Join, j.cached[fetched]
	const filterBytesPerKey = 1.5
	if right.size().Rows*filterBytesPerKey > j.cached[1-fetched].size().Rows*strategy.KeyBytes*float64(len(join.Keys)) {
		return nil, nil
	}
	right.filters, right.counts, right.offerRows = nil, nil, false
	offered := offerFilters(j.node, right, fetched)
	f := offered[len(offered)-1].keyFilter
	right.filters, j.filters = []*keyFilter{f}, append(j.filters, f)
	if err := x.census(j.node, right); err != nil {
		return nil, err
	}
	bytes, mostBytes := int64(0), int64(math.MaxInt64)
	for _, c := range right.counts {
		bytes, mostBytes = bytes+c.Shapes[0].Bytes(x.falsePositiveRate()), min(mostBytes, c.Portion)
	}
	if bytes > mostBytes {
		return nil, nil
	}
	own, err := x.newFilter(f, right.counts[x.Self].Shapes[0], right.rows, math.MaxInt64)
	f.local = own
	if err != nil {
		return nil, err
	}
	payloads, err := x.trade(j.node, own.Marshal())
	if err != nil {
		return nil, err
	}
	filters := make([]*joinstate.Filter, x.Nodes)
	for from, payload := range payloads {
		if filters[from], err = joinstate.NewFilter(right.counts[from].Shapes[0], x.falsePositiveRate(), &right.hold); err != nil {
			return nil, err
		}
		if err := filters[from].Merge(payload); err != nil {
			return nil, err
		}
	}
	return filters, nil
}

// tradeSuspects returns the keys that each node asks this one for.
func (j *joining) tradeSuspects(fetched int, filters []*joinstate.Filter) ([]*side, error) {
	x, join, left := j.x, j.node.Join, j.cached[1-fetched]
	keys := positions(left.columns, strategy.KeyColumns(join, 1-fetched))
	columns := strategy.Pick(left.columns, keys)
	suspects := make([]*side, x.Nodes)
	for from := range suspects {
		suspects[from] = x.newSide(columns, strategy.Placement{})
	}
	placedBy := j.cached[fetched].placement.Within(strategy.KeyColumns(join, fetched))
	return suspects, x.route(j.node, x.distinctKeys(left, keys), routing{
		newRouter: x.toHolders(filters, placedBy), stayed: suspects[x.Self].rows.Add,
		arrived: func(from int, batch *vector.Batch) error { return suspects[from].rows.Keep(0, batch) },
	})
}

// distinctKeys yields each key of a side once or, if they do not all fit in memory, a few times.
func (x *execution) distinctKeys(s *side, keys []int) stream {
	columns := strategy.Pick(s.columns, keys)
	return stream{columns: columns, run: func(c consumer) error {
		distinct, hold := joinstate.NewGroups(plan.Types(columns), float64(s.rows.Rows()), x.spareForGroups()), x.Memory.Hold()
		defer hold.Release()
		var keyBytes int64
		flush := func() error {
			defer distinct.Reset()
			keyBytes = 0
			return x.ofBatch(columns, strategy.Placement{}, distinct.Keys).run(c)
		}
		err := each(s.rows.Reader(keys), func(chunk *vector.Batch) error {
			_, fresh := distinct.Assign(chunk.Columns, chunk.Len)
			keyBytes += distinct.Keys.TailBytes(len(fresh))
			if err := hold.Set(distinct.Bytes() + keyBytes); err != nil || keyBytes+indexBytes*int64(distinct.Keys.Len) < 2*x.Memory.Portion() {
				return err
			}
			return flush()
		})
		if err != nil {
			return err
		}
		return flush()
	}}
}

// toHolders sends a key to each node that may hold it: any whose filter passes
// it and, if the right side is placed by some of the key's columns, that owns it.
func (x *execution) toHolders(filters []*joinstate.Filter, placedBy []int) func() router {
	return func() router {
		d := dispatcher{x: x}
		var tester joinstate.Tester
		return func(keys *vector.Batch, deliver func(int, []int32) error) error {
			if placedBy != nil {
				d.toOwners(keys, placedBy)
			}
			for to := range x.Nodes {
				rows := vector.AllRows(keys.Len)
				if filters != nil {
					rows = tester.Select(filters[to], keys.Columns)
				}
				if placedBy != nil {
					rows = slices.DeleteFunc(slices.Clone(rows), func(row int32) bool { return int(d.destinations[row]) != to })
				}
				if err := deliver(to, rows); err != nil {
					return err
				}
			}
			return nil
		}
	}
}

// toAskers sends a row to each node whose table has its key.
func toAskers(tables []*joinstate.Table, keys []int) func() router {
	return func() router {
		probers := make([]*joinstate.Prober, len(tables))
		for to, table := range tables {
			probers[to] = table.Prober()
		}
		var rows []int32
		return func(batch *vector.Batch, deliver func(int, []int32) error) error {
			for to, prober := range probers {
				rows = rows[:0]
				for row, first := range prober.First(batch.Pick(keys, nil)) {
					if first >= 0 {
						rows = append(rows, int32(row))
					}
				}
				if err := deliver(to, rows); err != nil {
					return err
				}
			}
			return nil
		}
	}
}
