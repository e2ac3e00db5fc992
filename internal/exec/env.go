// Package exec runs a plan. Every node of the cluster walks the same plan over
// its own shards. Where rows must move, the nodes trade sizes and filters, and
// each draws the same conclusion from the same figures, so none has to direct the others.
package exec

import (
	"context"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// Env is what one node brings to a query.
type Env struct {
	// Self is this node's number among the Nodes that take part. Node 0 coordinates.
	Self, Nodes int
	Owners      []int   // for each shard, the node that reads and writes it
	Copies      [][]int // for each shard, the other nodes that store the blocks written to it; nil if none are
	Workers     int     // goroutines that a pipeline may use
	BlockRows   int     // the most rows in a block that is written
	Exchange    Exchange
	Storage     Storage
	Memory      *joinstate.Account

	// Inbound, on the coordinator, returns the next batch of a load, of any
	// length, or io.EOF. Several goroutines call it at once; each owns what it gets.
	Inbound func(context.Context) (*vector.Batch, error)
	// Given, on the coordinator, holds the batches that a standing join has for Inbound nodes.
	Given []*vector.Batch
	// Emit, on the coordinator, takes the result, one call at a time. The batch is
	// valid until it returns. While it blocks, the query waits.
	Emit func(*vector.Batch) error
}

// Exchange carries a query's bytes between its nodes, on numbered steps. What
// one node sends another on one step arrives whole and in order, or Receive
// fails. A step that nobody reads yet must not hold up the others. All methods
// are safe for concurrent use, and a node never addresses itself.
type Exchange interface {
	// Send takes ownership of a payload of any size. It blocks while the receiver is behind.
	Send(ctx context.Context, step, to int, payload []byte) error
	// Finish sends the step's last payload, which may be empty, and ends the step.
	Finish(ctx context.Context, step, to int, payload []byte) error
	// Receive returns the next non-empty payload, which the caller owns, or io.EOF after the last.
	Receive(ctx context.Context, step, from int) ([]byte, error)
}

// Storage is one node's blocks, as the query pinned them. It is safe for concurrent use.
type Storage interface {
	// Blocks lists the blocks on this node's shards that may hold a row for which
	// every predicate is true, by shard and then by ordinal, and counts the others.
	Blocks(ctx context.Context, table plan.Table, predicates []catalog.Predicate) (blocks []BlockRef, pruned int, err error)
	// Open returns fields of a block in the types that the table now has. They
	// stay readable until the query ends.
	Open(ctx context.Context, table plan.Table, ref BlockRef, fields []int) ([]*block.Column, error)
	// Write stages rows, which it must not keep, as one new block of a shard.
	Write(ctx context.Context, table plan.Table, shard int, rows *vector.Batch) error
	// Retire stages the removal of a block.
	Retire(table plan.Table, ref BlockRef)
	// Release ends the life of all that Open has returned so far.
	Release()
}

// BlockRef names a block of a pinned table.
type BlockRef struct {
	Shard   int
	Ordinal int // among all the table's blocks on the shard
	Rows    int
}
