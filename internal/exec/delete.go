package exec

import (
	"slices"

	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/exec/order"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
)

// A row's address is its shard, its block's ordinal and its place in the block.
const (
	ordinalShift = 24 // block.MaxRows fits below
	shardShift   = 48
)

func firstAddress(ref BlockRef) int64 {
	return int64(ref.Shard)<<shardShift | int64(ref.Ordinal)<<ordinalShift
}

func addressColumn(ref BlockRef) *block.Column {
	addresses := vector.New(vector.BigIntType)
	addresses.Reset(ref.Rows)
	for row := range addresses.Ints {
		addresses.Ints[row] = firstAddress(ref) + int64(row)
	}
	return block.FromVector(addresses)
}

// delete sends each address to its shard's owner, which rewrites only the blocks that lose rows.
func (x *execution) delete(node *plan.Node, in stream) (stream, error) {
	doomed, err := x.move(node, in, strategy.Placement{}, x.byAddress)
	if err != nil {
		return stream{}, err
	}
	blocks, _, err := x.Storage.Blocks(x.ctx, node.Delete.Table, nil)
	if err != nil {
		return stream{}, err
	}
	var deleted int64
	err = x.eachAddresses(doomed, func(addresses []int64) error {
		deleted += int64(len(addresses))
		return x.deleteFrom(node.Delete, blocks, addresses)
	})
	return x.countOf(node, deleted), err
}

// eachAddresses visits a side's distinct addresses in order, a portion at a time, and never splits those of a block.
func (x *execution) eachAddresses(s *side, visit func([]int64) error) error {
	keys, hold := []order.Key{{Column: 0}}, x.Memory.Hold()
	defer hold.Release()
	most := min(s.rows.Rows(), int(x.Memory.Portion()/8))
	runs, err := x.sortedRuns(x.drain(s), keys, &hold)
	if err == nil {
		err = hold.Add(8 * int64(most))
	}
	if err != nil {
		return err
	}
	var waiting []int64
	err = order.Merge(runs, keys, func(batch *vector.Batch) error {
		if waiting = append(waiting, batch.Columns[0].Ints...); len(waiting) <= most {
			return nil
		}
		lastBlock, _ := slices.BinarySearch(waiting, waiting[len(waiting)-1]>>ordinalShift<<ordinalShift)
		err := visit(slices.Compact(waiting[:lastBlock])) // a join can name a row more than once
		waiting = slices.Compact(slices.Delete(waiting, 0, lastBlock))
		return err
	})
	if err != nil {
		return err
	}
	return visit(slices.Compact(waiting))
}

func (x *execution) deleteFrom(table *plan.Delete, blocks []BlockRef, addresses []int64) error {
	return x.parallel(len(blocks), len(addresses)*x.BlockRows, func(_, i int) error {
		from, _ := slices.BinarySearch(addresses, firstAddress(blocks[i]))
		to, _ := slices.BinarySearch(addresses, firstAddress(blocks[i])+int64(blocks[i].Rows))
		if from == to {
			return nil
		}
		return x.rewrite(table, blocks[i], addresses[from:to])
	})
}

func (x *execution) byAddress() router {
	d := dispatcher{x: x}
	return func(batch *vector.Batch, deliver func(int, []int32) error) error {
		d.destinations = vector.Sized(d.destinations, batch.Len)
		for row, address := range batch.Columns[0].Ints {
			d.destinations[row] = int32(x.Owners[address>>shardShift])
		}
		return d.dispatch(deliver)
	}
}

func (x *execution) rewrite(from *plan.Delete, ref BlockRef, doomed []int64) error {
	x.Storage.Retire(from.Table, ref)
	var kept []int32
	for row := range ref.Rows {
		if len(doomed) > 0 && doomed[0] == firstAddress(ref)+int64(row) {
			doomed = doomed[1:]
		} else {
			kept = append(kept, int32(row))
		}
	}
	if kept == nil {
		return nil
	}
	columns, err := x.openWhole(from.Table, ref, len(from.Fields))
	if err != nil {
		return err
	}
	rows := vector.NewBatch(from.Fields)
	rows.Len = len(kept)
	for i, column := range columns {
		column.Read(rows.Columns[i], block.Rows{List: kept})
	}
	hold := x.Memory.Hold()
	defer hold.Release()
	if err := hold.Set(rows.Bytes()); err != nil {
		return err
	}
	return x.Storage.Write(x.ctx, from.Table, ref.Shard, rows)
}
