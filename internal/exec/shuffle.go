package exec

import (
	"slices"

	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// shuffle sends rows to the owners of their keys. The rows of a hot key are dealt
// over all the nodes instead, and their partners are copied to each; it reports whether that happened.
func (j *joining) shuffle(d strategy.Decision) (spread bool, err error) {
	x, join := j.x, j.node.Join
	var keys [2][]int
	for side, s := range j.cached {
		keys[side] = positions(s.columns, strategy.Pick(strategy.KeyColumns(join, side), d.By))
	}
	// The larger side comes last, so that it is the one dealt out if a key is hot in both.
	larger := vector.Bit(j.cached[strategy.Right].size().Rows > j.cached[strategy.Left].size().Rows)
	var hot []*hotKeys
	for _, heavy := range [...]int{1 - larger, larger} {
		if !j.maySpread(heavy, d) {
			continue
		}
		found, err := x.findHotKeys(j.node, j.cached[heavy], keys[heavy])
		if err != nil {
			return false, err
		}
		if found != nil {
			found.heavy, hot = heavy, append(hot, found)
		}
	}
	received := 0
	for side, s := range j.cached {
		if d.Moves[side] == strategy.Route || hot != nil {
			how := shuffling{
				keys: keys[side], nullSafe: strategy.Pick(nullSafety(join), d.By),
				preserved: strategy.Preserved(join.Kind, side), hot: hot, side: side,
			}
			if j.cached[side], err = x.move(j.node, x.drain(s), strategy.Placement{}, how.router(x)); err != nil {
				return false, err
			}
		}
		received += j.cached[side].rows.Rows()
	}
	x.note(j.node, func(p *plan.Profile) {
		p.RowsReceived = make([]int64, x.Nodes)
		p.RowsReceived[x.Self] = int64(received)
	})
	return hot != nil, nil
}

// maySpread reports whether the heavy side is large enough to unbalance the nodes,
// and its partners can be copied. A copy of a preserved row must find a match on every node, which is
// certain only if the hot key alone decides.
func (j *joining) maySpread(heavy int, d strategy.Decision) bool {
	join := j.node.Join
	keyDecides := len(join.Conditions) == 0 && len(d.By) == len(join.Keys)
	rows := j.cached[heavy].size().Rows
	return d.Moves[heavy] == strategy.Route && rows >= sampleRows && rows*float64(hotShare*j.x.Nodes) >= j.cached[1-heavy].size().Rows &&
		(strategy.Copyable(join.Kind, 1-heavy) || keyDecides && (join.Kind == plan.Left || join.Kind == plan.Full))
}

// shuffling is how the rows of one side are routed.
type shuffling struct {
	keys      []int
	nullSafe  []bool
	preserved bool
	hot       []*hotKeys
	side      int
}

func (s shuffling) router(x *execution) func() router {
	return func() router {
		d := dispatcher{x: x}
		probers := make([]*joinstate.Prober, len(s.hot))
		for i, hot := range s.hot {
			probers[i] = hot.table.Prober()
		}
		return func(batch *vector.Batch, deliver func(int, []int32) error) error {
			d.toOwners(batch, s.keys)
			keys := joinstate.Keys{Columns: d.keys, NullSafe: s.nullSafe}
			for i, hot := range s.hot {
				hot.spread(&d, s.side, keys, probers[i].First(d.keys))
			}
			if !s.preserved && slices.ContainsFunc(d.keys, (*vector.Vector).HasNulls) {
				for row := range batch.Len {
					if keys.Unmatchable(row) {
						d.destinations[row] = int32(x.Nodes + nowhere)
					}
				}
			}
			return d.dispatch(deliver)
		}
	}
}
