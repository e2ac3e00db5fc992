package exec

import (
	"slices"
	"sync/atomic"

	"github.com/joinbus/joinbus/internal/block"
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

const (
	sampleRows = 1024
	// hotShare makes a key hot when it is one part in so many of a node's fair load.
	hotShare = 10
)

// hotKeys is the keys that would overload their owners.
type hotKeys struct {
	heavy int // the side in which they are frequent
	table *joinstate.Table
	dealt []atomic.Int64 // by row of the table: how many of the key's rows this node has sent
}

// findHotKeys has each node name the frequent keys in a sample of its rows. It returns nil if none does.
func (x *execution) findHotKeys(node *plan.Node, s *side, keys []int) (*hotKeys, error) {
	types := plan.Types(strategy.Pick(s.columns, keys))
	frequent, err := x.frequentKeys(s, keys, types)
	if err != nil {
		return nil, err
	}
	payloads, err := x.trade(node, block.Encode(frequent))
	if err != nil {
		return nil, err
	}
	all := vector.NewBatch(types)
	for _, payload := range payloads {
		named, err := block.Decode(payload, types)
		if err != nil {
			return nil, err
		}
		all.Append(named)
	}
	if all.Len == 0 {
		return nil, nil
	}
	hold := x.Memory.Hold()
	defer hold.Release() // the table has a few rows
	table, err := joinstate.NewTable(joinstate.Keys{Columns: all.Columns, NullSafe: slices.Repeat([]bool{true}, len(keys))}, nil, &hold, x.parallel)
	return &hotKeys{table: table, dealt: make([]atomic.Int64, all.Len)}, err
}

func (x *execution) frequentKeys(s *side, keys []int, types []vector.Type) (*vector.Batch, error) {
	sample, frequent := vector.NewBatch(types), vector.NewBatch(types)
	stride, skip := max(s.rows.Rows()/sampleRows, 1), 0
	err := each(s.rows.Reader(keys), func(chunk *vector.Batch) error {
		var rows []int32
		// Uneven steps keep the sample from falling in with a pattern in the rows.
		for ; skip < chunk.Len; skip += 1 + int(vector.HashInt(int64(sample.Len+len(rows)))>>33)%(2*stride-1) {
			rows = append(rows, int32(skip))
		}
		skip -= chunk.Len
		sample.AppendRows(chunk, rows)
		return nil
	})
	if err != nil || sample.Len == 0 {
		return frequent, err
	}
	ids, firstRows := joinstate.NewGroups(types, 0, 0).Assign(sample.Columns, sample.Len)
	counts := make([]int, len(firstRows))
	for _, id := range ids {
		counts[id]++
	}
	// A key's rows here stand for as many on each other node. There must be enough to reach every node.
	least := max(s.size().Rows/float64(hotShare*x.Nodes*x.Nodes*stride), float64(x.Nodes), 16)
	for id, count := range counts {
		if float64(count) >= least {
			frequent.AppendRows(sample, firstRows[id:id+1])
		}
	}
	return frequent, nil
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

// spread redirects the rows that have a hot key.
func (h *hotKeys) spread(d *dispatcher, side int, keys joinstate.Keys, hot []int32) {
	nodes := int32(d.x.Nodes)
	if side != h.heavy {
		for row, key := range hot {
			if key >= 0 && !keys.Unmatchable(row) {
				d.destinations[row] = nodes + everywhere
			}
		}
		return
	}
	turns := make([]int32, len(h.dealt))
	for _, key := range hot {
		if key >= 0 {
			turns[key]++
		}
	}
	for key, rows := range turns {
		turns[key] = int32((h.dealt[key].Add(int64(rows)) - int64(rows) + int64(d.x.Self)) % int64(nodes))
	}
	for row, key := range hot {
		if key >= 0 {
			d.destinations[row] = turns[key]
			if turns[key]++; turns[key] == nodes {
				turns[key] = 0
			}
		}
	}
}
