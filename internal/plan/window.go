package plan

import (
	"github.com/joinbus/joinbus/internal/expr"
)

// Window computes functions over the ordered partitions of its input.
type Window struct {
	Partition []expr.ColumnID
	Order     []SortKey
	Calls     []WindowCall
}

// WindowCall is one function of a Window.
type WindowCall struct {
	Result Column
	// Func is row_number, rank, dense_rank, percent_rank, cume_dist, ntile, lag,
	// lead, first_value, last_value or nth_value; or empty, for Aggregate.
	Func      string
	Aggregate AggregateFunc
	Args      []expr.ColumnID // lag and lead always have value, bigint offset and default
	Frame     Frame
}

// Frame is the part of a partition that a call sees from one row.
type Frame struct {
	Unit       FrameUnit
	Start, End FrameBound
}

// FrameUnit is what the offsets of a frame count.
type FrameUnit uint8

// The units.
const (
	Range FrameUnit = iota
	Rows
	Groups
)

// FrameBound is one end of a frame. The zero value is the current row.
type FrameBound struct {
	Unbounded bool
	// Offset counts Rows or Groups; negative is before the current row.
	Offset int64
	// Value is set for a Range offset: a column, Comparable with the one order
	// key, that holds the key's value at this end of the frame.
	Value expr.ColumnID
}
