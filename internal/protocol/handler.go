package protocol

import (
	"context"
	"io"

	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// Handler does the work that requests ask for. Its methods are called
// concurrently, and their context ends when the client cancels or vanishes.
type Handler interface {
	// Query runs one statement. If it has a result, it goes to the sink.
	Query(ctx context.Context, query *Query, sink Sink) (Stats, error)
	// Load stores the batches that next returns, and commits once it has returned
	// io.EOF; any other error must leave the table as it was. Several goroutines
	// may call next at once, and each owns the batch that it gets.
	Load(ctx context.Context, load *Load, next func(context.Context) (*vector.Batch, error)) (Stats, error)
	// Register makes an external table.
	Register(ctx context.Context, registration *Registration) (Stats, error)
	// Backup writes a backup of every table.
	Backup(ctx context.Context, w io.Writer) (Stats, error)
	// Restore makes the tables of a backup, whose bytes next returns, or changes nothing.
	Restore(ctx context.Context, replace bool, next func(context.Context) ([]byte, error)) (Stats, error)
	// Drain moves the shards of a node to the others.
	Drain(ctx context.Context, drain *Drain) error
	// Status describes the cluster.
	Status(ctx context.Context) (*Status, error)
}

// Sink takes a statement's result, one call at a time.
type Sink interface {
	// Columns is called once, as soon as they are known and before any Emit.
	Columns(fields []vector.Field) error
	// Emit keeps nothing of the batch. It blocks while the client is behind.
	Emit(batch *vector.Batch) error
}

// Retractor is a Sink that may hold rows for a while before they leave.
type Retractor interface {
	// Retract drops every row that was emitted, and returns true, unless some have left.
	Retract() bool
}

// Query is a statement whose options have been checked.
type Query struct {
	SQL               string
	Params            []Param
	Strategy          plan.Strategy // never empty
	FalsePositiveRate float64       // 0 for the default
	NoStatistics      bool          // prune nothing and answer nothing from the catalog
	Delivery          *Delivery     // set if the result is to be kept, not sent
	Replay            *Replay       // set in place of SQL
}

// Param is the value of $1, $2 and so on. Text stands for a quoted literal: it
// takes the type that its place in the statement calls for.
type Param struct {
	Type  vector.Type
	Value vector.Value
}

// Mode says what a load does to a table that exists. Each also creates one that does not.
type Mode string

// The modes.
const (
	Create  Mode = "" // an existing table is an error
	Append  Mode = "append"
	Replace Mode = "replace"
	Upsert  Mode = "upsert"
)

// Load is the first message of a load.
type Load struct {
	Table   string         `msgpack:"table"`
	Fields  []vector.Field `msgpack:"fields"`
	NotNull []string       `msgpack:"not_null,omitempty"` // columns declared NOT NULL
	Key     []string       `msgpack:"key,omitempty"`
	SortBy  []string       `msgpack:"sort_by,omitempty"`
	Mode    Mode           `msgpack:"mode,omitempty"`
}

// Registration names Parquet files, as the nodes see them, that become an external table.
type Registration struct {
	Table   string `json:"table"`
	Path    string `json:"path"` // a file or a folder under the external root
	Replace bool   `json:"replace,omitempty"`
}

// Stats is what a statement or a load did.
type Stats struct {
	// Command is the kind of statement, such as "SELECT" or "INSERT".
	Command string `json:"command,omitempty"`
	// Rows counts the result's rows or, if there is no result, the rows changed.
	Rows int64 `json:"rows"`
	// ElapsedMS is the time from request to last frame, at the node. The server half sets it.
	ElapsedMS    float64 `json:"elapsed_ms"`
	BlocksRead   int64   `json:"blocks_read"`
	BlocksPruned int64   `json:"blocks_pruned"`
	RowsRead     int64   `json:"rows_read"`
	BytesSpilled int64   `json:"bytes_spilled"`
	// BytesExchanged counts every payload byte that one node sent another.
	BytesExchanged int64 `json:"bytes_exchanged"`
	// MessagesExchanged counts the messages that carried those bytes.
	MessagesExchanged int64 `json:"messages_exchanged"`
	// MessagesFetched counts those that came from streams and buckets, and not from the cache.
	MessagesFetched int64 `json:"messages_fetched,omitempty"`
	// MessagesSkipped counts those that SKIP UNREADABLE left out.
	MessagesSkipped int64 `json:"messages_skipped,omitempty"`
}

// Status describes a cluster.
type Status struct {
	Nodes  []NodeStatus  `json:"nodes"`
	Tables []TableStatus `json:"tables"`
	// UnderReplicated counts the shards that have fewer live copies than they should.
	UnderReplicated int `json:"under_replicated"`
	// Replicas is how many copies a shard should have, and Moving counts the shards that are being copied.
	Replicas int    `json:"replicas"`
	Moving   int    `json:"moving"`
	Epoch    uint64 `json:"epoch"` // of the ring
	// Servers is how many embedded NATS servers of separate processes vote, of which a majority must be up.
	Servers int `json:"servers,omitempty"`
}

// NodeStatus describes one member of the ring.
type NodeStatus struct {
	Name   string `json:"name"`
	Shards int    `json:"shards"`
	Up     bool   `json:"up"`
	// State is up, down, dead (down for so long that others take its shards), draining or drained.
	State  string `json:"state"`
	Blocks int    `json:"blocks"` // that it stores, if it is up
}

// TableStatus describes one table.
type TableStatus struct {
	Name     string         `json:"name"`
	Rows     int64          `json:"rows"`
	Bytes    int64          `json:"bytes"`
	Blocks   int64          `json:"blocks"`
	Key      []string       `json:"key,omitempty"`
	Columns  []ColumnStatus `json:"columns"`
	External bool           `json:"external,omitempty"`
}

// ColumnStatus describes one column of a table.
type ColumnStatus struct {
	Name    string   `json:"name"`
	Type    string   `json:"type"`
	NotNull bool     `json:"not_null,omitempty"`
	Aliases []string `json:"aliases,omitempty"`
}
