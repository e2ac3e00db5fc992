// Package window computes window functions over partitions, which are held in memory whole or a few pieces at a time.
package window

import (
	"slices"

	"github.com/joinbus/joinbus/internal/exec/order"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// Compute takes whole partitions in any order, whose columns have the given
// IDs. It returns them sorted, followed by one column for each call.
func Compute(rows *vector.Batch, columns []expr.ColumnID, w *plan.Window) (*vector.Batch, error) {
	keys := Keys(columns, w)
	sorted, permutation := &vector.Batch{Len: rows.Len}, order.Sort(rows, keys)
	for _, column := range rows.Columns {
		sorted.Columns = append(sorted.Columns, gathered(column, permutation))
	}
	t := &table{rows: sorted, columns: columns, order: w.Order}
	t.findBoundaries(keys[:len(w.Partition)], keys[len(w.Partition):])
	for _, call := range w.Calls {
		result, err := t.compute(call)
		if err != nil {
			return nil, err
		}
		result.Type = call.Result.Type
		sorted.Columns = append(sorted.Columns, result)
	}
	return sorted, nil
}

// WorkingBytes returns what Compute takes for each row, beside a sorted copy of the rows.
func WorkingBytes(w *plan.Window) int64 {
	const boundaries, frames, result = 16, 32, 16
	return boundaries + frames + result*int64(len(w.Calls))
}

// table is sorted rows, cut into partitions and those into groups of peers.
type table struct {
	rows       *vector.Batch
	columns    []expr.ColumnID
	order      []plan.SortKey
	groups     []int // each group's first row, and then the number of rows
	partitions []int // each partition's first group, and then the number of groups
	// whole, if the rows are a part of one partition, is how far that and its outermost groups reach past them.
	whole *place
}

// span is a half-open range of rows or groups.
type span struct{ from, to int }

func (s span) size() int { return s.to - s.from }

// place is where one row lies.
type place struct {
	row, group       int
	peers, partition span // in rows
	groups           span // of the partition
}

func (t *table) column(id expr.ColumnID) *vector.Vector {
	return t.rows.Columns[slices.Index(t.columns, id)]
}

func (t *table) findBoundaries(partitionKeys, orderKeys []order.Key) {
	for row := range t.rows.Len {
		starts := row == 0 || order.Compare(t.rows, row-1, t.rows, row, partitionKeys) != 0
		if starts {
			t.partitions = append(t.partitions, len(t.groups))
		}
		if starts || order.Compare(t.rows, row-1, t.rows, row, orderKeys) != 0 {
			t.groups = append(t.groups, row)
		}
	}
	t.partitions = append(t.partitions, len(t.groups))
	t.groups = append(t.groups, t.rows.Len)
}

// places yields every row in order.
func (t *table) places(yield func(*place) bool) {
	var p place
	for i, end := range t.partitions[1:] {
		p.groups = span{t.partitions[i], end}
		p.partition = span{t.groups[p.groups.from], t.groups[end]}
		for p.group = p.groups.from; p.group < end; p.group++ {
			p.peers = span{t.groups[p.group], t.groups[p.group+1]}
			for p.row = p.peers.from; p.row < p.peers.to; p.row++ {
				if !yield(&p) {
					return
				}
			}
		}
	}
}

func (t *table) compute(call plan.WindowCall) (*vector.Vector, error) {
	if framed(call) {
		return t.computeOver(call, t.frames(call.Frame))
	}
	switch call.Func {
	case "ntile":
		return t.ntile(t.column(call.Args[0]))
	case "lag":
		return t.shift(call, -1), nil
	case "lead":
		return t.shift(call, 1), nil
	default:
		return t.rank(call)
	}
}

func framed(call plan.WindowCall) bool {
	return call.Func == "" || call.Func == "first_value" || call.Func == "last_value" || call.Func == "nth_value"
}

// computeOver is compute for a framed call, given each row's frame.
func (t *table) computeOver(call plan.WindowCall, frames []span) (*vector.Vector, error) {
	if call.Func == "" {
		return t.aggregate(call, frames)
	}
	return t.frameValue(call, frames)
}

func gathered(source *vector.Vector, rows []int32) *vector.Vector {
	result := vector.New(source.Type)
	result.Gather(source, rows)
	return result
}

// noRow stands for NULL in a list of rows.
const noRow = -1

// gatheredOrNull is gathered for rows that may be noRow, which it overwrites.
func gatheredOrNull(source *vector.Vector, rows []int32) *vector.Vector {
	padded := vector.New(source.Type)
	padded.Append(source)
	padded.AppendValue(vector.NullValue)
	for i, row := range rows {
		if row == noRow {
			rows[i] = int32(source.Len)
		}
	}
	return gathered(padded, rows)
}

func (t *table) blank(resultType vector.Type) *vector.Vector {
	result := vector.New(resultType)
	result.Reset(t.rows.Len)
	return result
}
