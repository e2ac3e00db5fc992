package joinbus

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/internal/bus"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/protocol"
)

// Client talks to a cluster. It is safe for concurrent use.
type Client struct {
	requests *protocol.Client
	options  Options
	owned    *nats.Conn // nil if the connection is the caller's
}

// Connect dials NATS at a URL, or at several with commas between them.
func Connect(url string, options ...nats.Option) (*Client, error) {
	conn, err := bus.Dial(url, append([]nats.Option{nats.Name("joinbus client")}, options...)...)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", fault.New(fault.Unavailable, "cannot connect"), err)
	}
	client := NewClient(conn)
	client.owned = conn
	return client, nil
}

// NewClient returns a client on a connection that the caller goes on owning.
func NewClient(conn *nats.Conn) *Client { return &Client{requests: protocol.NewClient(conn)} }

// Close closes the connection if [Connect] made it.
func (c *Client) Close() {
	if c.owned != nil {
		c.owned.Close()
	}
}

// Strategy is how a join brings matching rows together. No strategy changes a result.
type Strategy string

// The strategies.
const (
	Auto         = Strategy(plan.Auto)         // the planner chooses for each join
	Broadcast    = Strategy(plan.Broadcast)    // the smaller side goes to every node
	Shuffle      = Strategy(plan.Shuffle)      // both sides are repartitioned by key
	BloomShuffle = Strategy(plan.BloomShuffle) // a filter of one side's keys thins the other before the shuffle
	TwoRound     = Strategy(plan.TwoRound)     // left rows stay, and only matching right rows move
)

// Options steer queries. The zero value leaves everything to the cluster.
type Options struct {
	// Strategy applies to every join for which it is legal.
	Strategy Strategy
	// FalsePositiveRate is what Bloom filters aim for, above 0 and below 1.
	FalsePositiveRate float64
	// NoStatistics reads every block, with no pruning and no answers from the catalog.
	NoStatistics bool
	// Progress gets an estimate from 0 to 99, on the goroutine that waits for the
	// result, about four times a second or with each frame of rows.
	Progress func(percent int)
	// LeftOut hears, on the goroutine that reads the rows of [Client.Follow], of messages
	// that could not be read or came late: how many, and what was wrong with the last.
	LeftOut func(messages int, last string)
}

// With returns a client on the same connection whose queries have these options.
func (c *Client) With(options Options) *Client {
	with := *c
	with.options = options
	return &with
}

// Stats is what a statement or a load did: Rows (in the result, or else
// changed), ElapsedMS, BlocksRead, BlocksPruned, RowsRead, BytesSpilled,
// BytesExchanged and MessagesExchanged (between nodes), MessagesFetched and
// MessagesSkipped (of streams and buckets), and the kind of statement as Command.
type Stats = protocol.Stats

// Query runs one statement, in which $1, $2 and so on stand for the params. The
// caller must read the rows to their end or close them. Ending the context
// cancels the query on the cluster.
//
// A parameter is nil, a boolean, a number, a [Decimal], a string, []byte, a
// [time.Time], a [driver.Valuer], or a pointer to or slice of these. A string
// is read as a quoted literal is, so it also serves for dates and intervals.
func (c *Client) Query(ctx context.Context, sql string, params ...any) (*Rows, error) {
	request, err := c.request(sql, params)
	if err != nil {
		return nil, err
	}
	result, err := c.requests.Query(ctx, request)
	if err != nil {
		return nil, err
	}
	return &Rows{result: result}, nil
}

// Exec is [Client.Query] for a statement whose rows, if it has any, are not wanted.
func (c *Client) Exec(ctx context.Context, sql string, params ...any) (Stats, error) {
	request, err := c.request(sql, params)
	if err != nil {
		return Stats{}, err
	}
	return c.requests.Exec(ctx, request)
}

func (c *Client) request(sql string, params []any) (protocol.Request, error) {
	request := protocol.Request{
		SQL: sql, Params: make([]any, len(params)),
		Strategy: string(c.options.Strategy), FalsePositiveRate: c.options.FalsePositiveRate, NoStatistics: c.options.NoStatistics,
		Progress: c.options.Progress, LeftOut: c.options.LeftOut,
	}
	for i, param := range params {
		var err error
		if request.Params[i], err = wireParam(param, 0); err != nil {
			return request, fault.New(fault.Invalid, "parameter $%d: %v", i+1, err)
		}
	}
	return request, nil
}

// Registration names a Table, and the Path of a Parquet file or a folder of
// them as the nodes see it. Replace lets it take the place of an existing table.
type Registration = protocol.Registration

// Register makes a table of Parquet files where they lie, under the nodes' external root.
func (c *Client) Register(ctx context.Context, registration Registration) (Stats, error) {
	return c.requests.Register(ctx, registration)
}

// The parts of a cluster's status.
type (
	// Status has the cluster's Nodes, its Tables, and a count of UnderReplicated shards.
	Status = protocol.Status
	// NodeStatus has a node's Name, its count of Shards, and whether it is Up.
	NodeStatus = protocol.NodeStatus
	// TableStatus has a table's Name, Rows, Bytes, Blocks, Key and Columns, and whether it is External.
	TableStatus = protocol.TableStatus
	// ColumnStatus has a column's Name, Type and Aliases, and whether it is NotNull.
	ColumnStatus = protocol.ColumnStatus
)

// Status describes the cluster's nodes and tables.
func (c *Client) Status(ctx context.Context) (*Status, error) { return c.requests.Status(ctx) }
