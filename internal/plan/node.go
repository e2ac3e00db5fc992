// Package plan is the tree of operators that the binder makes, the rewrites
// improve, and every node of the cluster runs.
package plan

import (
	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/vector"
)

// Column is one output of a node. A column that passes through a node unchanged
// keeps its ID; every other column has an ID that no other node defines.
type Column struct {
	ID   expr.ColumnID
	Name string
	Type vector.Type
}

// Ref returns an expression that reads the column.
func (c Column) Ref() *expr.Expr { return expr.Ref(c.ID, c.Type) }

// Types returns the type of each column.
func Types(columns []Column) []vector.Type {
	types := make([]vector.Type, len(columns))
	for i, column := range columns {
		types[i] = column.Type
	}
	return types
}

// IDs returns the ID of each column.
func IDs(columns []Column) []expr.ColumnID {
	ids := make([]expr.ColumnID, len(columns))
	for i, column := range columns {
		ids[i] = column.ID
	}
	return ids
}

// Node is one operator. Exactly one of the operator fields is set.
type Node struct {
	Inputs []*Node `msgpack:",omitempty"`
	// Columns is the output, in order. Filter, Join, Sort, Limit, Window and
	// Unnest may list any of their inputs' columns and their own, in any order.
	Columns []Column
	// Rows is the planner's estimate of the output, over all nodes.
	Rows float64

	Scan      *Scan      `msgpack:",omitempty"`
	Values    *Values    `msgpack:",omitempty"`
	Series    *Series    `msgpack:",omitempty"`
	Inbound   *Inbound   `msgpack:",omitempty"`
	Shared    *Shared    `msgpack:",omitempty"`
	Filter    *Filter    `msgpack:",omitempty"`
	Project   *Project   `msgpack:",omitempty"`
	Join      *Join      `msgpack:",omitempty"`
	Aggregate *Aggregate `msgpack:",omitempty"`
	Window    *Window    `msgpack:",omitempty"`
	Unnest    *Unnest    `msgpack:",omitempty"`
	Union     *Union     `msgpack:",omitempty"`
	Sort      *Sort      `msgpack:",omitempty"`
	Limit     *Limit     `msgpack:",omitempty"`
	Write     *Write     `msgpack:",omitempty"`
	Delete    *Delete    `msgpack:",omitempty"`
	Compact   *Compact   `msgpack:",omitempty"`
	Export    *Export    `msgpack:",omitempty"`
}

// Table is the version of a table that a query reads or writes.
type Table struct {
	Name     string
	ID       string
	Revision uint64
	Key      []int // the fields that place rows on shards; none if rows are dealt out
	// Meta is the catalog's record, which only the planner sees.
	Meta    *catalog.Table   `msgpack:"-"`
	Indexes []*catalog.Table `msgpack:"-"`
	// Writes, unless it is empty, limits a scan to the blocks of those writes, in ascending order. They hold WriteRows rows.
	Writes    []catalog.WriteID `msgpack:",omitempty"`
	WriteRows int64             `msgpack:"-"`
	// Source is set for a stream or a bucket, which the catalog does not know. The statistics of its Meta are estimates.
	Source *Source `msgpack:",omitempty"`
}

// Scan reads a table.
type Scan struct {
	Table Table
	// Reads is what the scan decodes. Node.Columns is the part of it that goes on.
	Reads      []Read
	Conditions []*expr.Expr        // all must hold; tested in this order
	Prune      []catalog.Predicate // implied by Conditions
	Notes      []string            `msgpack:"-"` // for EXPLAIN, on the table's indexes
}

// Read binds a column to a table's field. The column's type may leave out struct members that nothing uses.
type Read struct {
	Column
	Field int // position in the table's schema, or RowAddress
}

// RowAddress is the Field of a bigint that tells Delete where a row is stored.
const RowAddress = -1

// Values yields rows of constant expressions, each as wide as Node.Columns. It may have no rows or no columns.
type Values struct{ Rows [][]*expr.Expr }

// Series yields Start, Start+Step and so on, Count values in all, as one bigint column.
type Series struct{ Start, Step, Count int64 }

// Inbound yields rows that arrive at the coordinator: those that a client is
// loading or, for a standing join, one of the batches at hand.
type Inbound struct {
	Given int `msgpack:",omitempty"` // which batch, counted from 1; 0 in a load
}

// Shared reads Query.Shared[Index], which is computed once however often it is read.
type Shared struct {
	Index   int
	Sources []expr.ColumnID // for each of Node.Columns, the shared tree's column
}

// Filter keeps the rows for which every condition is true, tested in order.
type Filter struct{ Conditions []*expr.Expr }

// Project computes one expression for each of Node.Columns.
type Project struct{ Exprs []*expr.Expr }

// Union yields the rows of all its inputs, whose columns match its own by position and type.
type Union struct{}

// Unnest repeats each input row once for each element of its lists, which are
// walked side by side; the shorter ones give NULL.
type Unnest struct {
	Lists      []expr.ColumnID
	Elements   []Column
	Ordinality expr.ColumnID // counts from 1; 0 if unwanted
	Outer      bool          // a row with no elements is kept, with NULLs
}

// SortKey is one term of an ordering.
type SortKey struct {
	Column     expr.ColumnID
	Descending bool
	NullsFirst bool
}

// Sort orders its input. The order lasts through Project, Filter and Limit only.
type Sort struct{ Keys []SortKey }

// Limit skips Offset rows and keeps the next Count, or all if Count is negative.
type Limit struct{ Offset, Count int64 }

// Write stores its input, whose columns are the table's fields in order and
// type, as new blocks. It yields bigint counts whose sum is the rows written.
type Write struct {
	Table  Table
	SortBy []int // fields that order the rows of each shard
	// WholeShards sorts across a shard's blocks even if SortBy is the key.
	WholeShards bool `msgpack:",omitempty"`
}

// Delete rewrites the blocks that hold the rows whose addresses are its input's
// only column, without those rows. It yields counts, as Write does.
type Delete struct {
	Table  Table
	Fields []vector.Type // the table's schema
}
