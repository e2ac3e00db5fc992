package exec

import (
	"context"

	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/exec/order"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
)

// openWhole returns every field of a block of a table that has so many.
func (x *execution) openWhole(table plan.Table, ref BlockRef, count int) ([]*block.Column, error) {
	fields := make([]int, count)
	for i := range fields {
		fields[i] = i
	}
	return x.Storage.Open(x.ctx, table, ref, fields)
}

// readWhole passes on every field of a block, in runs of rows that stay valid until use returns.
func (x *execution) readWhole(from plan.Whole, ref BlockRef, use func(*vector.Batch) error) error {
	const runRows = 8 * block.ZoneRows
	if x.ctx.Err() != nil {
		return context.Cause(x.ctx)
	}
	columns, err := x.openWhole(from.Table, ref, len(from.Fields))
	if err != nil {
		return err
	}
	hold, rows := x.Memory.Hold(), vector.NewBatch(from.Fields)
	defer hold.Release()
	for first := 0; first < ref.Rows && err == nil; first += runRows {
		rows.Len = min(ref.Rows-first, runRows)
		for i, column := range columns {
			column.Read(rows.Columns[i], block.Rows{From: first, To: first + rows.Len})
		}
		if err = hold.Set(rows.Bytes()); err == nil {
			err = use(rows)
		}
	}
	return err
}

func (x *execution) export(node *plan.Node) stream {
	return stream{columns: node.Columns, placement: strategy.Placement{Single: true}, serial: true, run: func(c consumer) error {
		for _, table := range node.Export.Tables {
			own := stream{columns: node.Columns, run: func(c consumer) error { return x.exportTable(table, c) }}
			if err := x.gather(node, own).run(c); err != nil {
				return err
			}
		}
		return nil
	}}
}

func (x *execution) exportTable(table plan.Whole, c consumer) error {
	refs, _, err := x.Storage.Blocks(x.ctx, table.Table, nil)
	for i := 0; i < len(refs) && err == nil; i++ {
		err = x.readWhole(table, refs[i], func(rows *vector.Batch) error {
			for piece := range block.Pieces(rows) {
				encoded := vector.Of(vector.BytesType, vector.Value{Text: string(block.Encode(piece))})
				if err := c.push(0, &vector.Batch{Len: 1, Columns: []*vector.Vector{encoded}}); err != nil {
					return err
				}
			}
			return nil
		})
		x.Storage.Release()
	}
	return err
}

// compact merges one group at a time, which leaves the other cores to queries.
func (x *execution) compact(node *plan.Node) (stream, error) {
	c := node.Compact
	refs, _, err := x.Storage.Blocks(x.ctx, c.Table, nil)
	if err != nil {
		return stream{}, err
	}
	onShard := map[int][]BlockRef{} // by ordinal, since none was pruned
	for _, ref := range refs {
		onShard[ref.Shard] = append(onShard[ref.Shard], ref)
	}
	var merged int64
	for _, group := range c.Groups {
		var chosen []BlockRef
		if own := onShard[group.Shard]; own != nil {
			for _, ordinal := range group.Ordinals {
				chosen, merged = append(chosen, own[ordinal]), merged+int64(own[ordinal].Rows)
			}
			if err := x.mergeBlocks(c, chosen); err != nil {
				return stream{}, err
			}
		}
	}
	return x.countOf(node, merged), nil
}

func (x *execution) mergeBlocks(c *plan.Compact, refs []BlockRef) error {
	defer x.Storage.Release()
	hold, rows := x.Memory.Hold(), vector.NewBatch(c.Fields)
	defer hold.Release()
	for _, ref := range refs {
		x.Storage.Retire(c.Table, ref)
		err := x.readWhole(c.Whole, ref, func(run *vector.Batch) error {
			rows.Append(run)
			return hold.Add(2 * run.Bytes()) // with its sorted copy
		})
		if err != nil {
			return err
		}
	}
	keys := make([]order.Key, len(c.SortBy))
	for i, field := range c.SortBy {
		keys[i].Column = field
	}
	sorted := vector.NewBatch(c.Fields)
	sorted.Gather(rows, order.Sort(rows, keys))
	return x.Storage.Write(x.ctx, c.Table, refs[0].Shard, sorted)
}
