// Package bus is the engine's NATS: embedded servers or the operator's own, and
// the exchange that carries a query's bytes between nodes.
package bus

import (
	"context"
	"errors"
	"fmt"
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
)

// ReplyWindow is how long an embedded server keeps the way back to a client
// open after the last message on it. The server holds a record of every request
// that long, so it cannot be as long as a query may run.
const ReplyWindow = 10 * time.Minute

const maxReplicas = 3

// Network is the NATS that the nodes of one process use. Nodes are numbered from 0.
type Network interface {
	Connect(node int, account Account, options ...nats.Option) (*nats.Conn, error)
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
	Replicas int  // of a bucket
	Pinned   bool // each node's server has the node's name as a tag
}

// Persist repeats a JetStream call while the servers elect leaders and learn of
// each other's subscriptions, when requests are refused or go unanswered.
func Persist(ctx context.Context, call func(context.Context) error) error {
	for patience := 250 * time.Millisecond; ; {
		attempt, cancel := context.WithTimeout(ctx, patience)
		err := call(attempt)
		cancel()
		if err == nil || !passing(err) {
			return err
		}
		if errors.Is(err, context.DeadlineExceeded) {
			patience += patience / 2
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("JetStream did not become ready: %w", err)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// The server's codes for a cluster that has no leader, no suitable peers, or a stream or consumer whose server is not yet back.
const (
	clusterNoPeers     jetstream.ErrorCode = 10005
	clusterUnavailable jetstream.ErrorCode = 10008
	streamOffline      jetstream.ErrorCode = 10118
	consumerOffline    jetstream.ErrorCode = 10119
)

func passing(err error) bool {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		code := refusal.ErrorCode
		return code == clusterNoPeers || code == clusterUnavailable || code == streamOffline || code == consumerOffline
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrNoStreamResponse)
}
