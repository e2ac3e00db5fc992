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
