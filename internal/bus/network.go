// Package bus is the engine's NATS: embedded servers or the operator's own, and
// the exchange that carries a query's bytes between nodes.
package bus

import (
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Account is a NATS account of the embedded servers.
type Account string

// The accounts.
const (
	ClientAccount   Account = "joinbus-clients"  // reaches the engine only through subjects.Public
	ControlAccount  Account = "joinbus-control"  // requests, the catalog and membership
	ExchangeAccount Account = "joinbus-exchange" // what nodes send each other for queries
	systemAccount   Account = "$SYS"             // the servers' own, through which one is removed from the cluster
)

// ReplyWindow is how long an embedded server keeps the way back to a client
// open after the last message on it. The server holds a record of every request
// that long, so it cannot be as long as a query may run.
const ReplyWindow = 10 * time.Minute

// MaxReplicas is how many servers keep a bucket, if there are that many.
const MaxReplicas = 3

// Network is the NATS that the nodes of one process use. Nodes are numbered from 0.
type Network interface {
	Connect(node int, account Account, options ...nats.Option) (*nats.Conn, error)
	// ConnectBulk connects to the clients' account, for reading many small messages.
	ConnectBulk(node int, options ...nats.Option) (*nats.Conn, error)
	// URLs lists where clients connect.
	URLs() []string
	Layout() Layout
	// RouteBytes returns the payload that a node's server has sent over its routes.
	RouteBytes(node int) (all, exchange int64, err error)
	// Stop shuts down a node's server, if it has one of its own.
	Stop(node int)
	Close()
}

// Layout says how streams can be placed.
type Layout struct {
	Domain   string // of JetStream, if it is not that of the connection's server
	Replicas int    // of a new bucket
	Pinned   bool   // each node's server has the node's name as a tag
}

// JetStream opens the API on one of the network's connections.
func (l Layout) JetStream(conn *nats.Conn) (jetstream.JetStream, error) {
	if l.Domain != "" {
		return jetstream.NewWithDomain(conn, l.Domain)
	}
	return jetstream.New(conn)
}
