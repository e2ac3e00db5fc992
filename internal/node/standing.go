package node

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/relay"
	"github.com/joinbus/joinbus/internal/results"
	"github.com/joinbus/joinbus/internal/standing"
)

func (n *node) openResults(ctx context.Context, control jetstream.JetStream) (err error) {
	n.relay, err = relay.Start(relay.Config{Callers: n.cluster.callers, Catalog: n.catalog, Control: n.control, Shared: n.streams, Logger: n.logger})
	if err != nil {
		return err
	}
	config := results.Config{Control: control, Clients: n.streams, Tap: n.sources.Tap(), Catalog: n.catalog, Copy: n.relay.Copy}
	return n.cluster.awaitRecord(ctx, false, func(ctx context.Context) (err error) {
		n.results, err = results.Open(ctx, config)
		return err
	})
}

func (n *node) startStanding() (err error) {
	conn := n.rows // so that rows never delay heartbeats
	if conn == nil {
		conn = n.control
	}
	n.standing, err = standing.Start(standing.Config{
		Node: n.name, Nodes: n.workingNodes, Conn: conn, Results: n.results, Runner: n.runner, Budget: n.budget, Logger: n.logger,
	})
	if err == nil {
		n.runner.Standing = n.standing
	}
	return err
}

// workingNodes goes by heartbeats, of which all nodes have the same view.
func (n *node) workingNodes() []string {
	ring := n.replicas.Ring()
	return slices.DeleteFunc(slices.Clone(ring.Nodes), func(name string) bool {
		return slices.Contains(ring.Drained, name) || name != n.name && !n.member.Up(name)
	})
}

// answer sends a query's result where the request wants it.
func (n *node) answer(ctx context.Context, query *protocol.Query, sink protocol.Sink) (protocol.Stats, error) {
	switch {
	case query.Replay != nil:
		return protocol.Stats{}, n.results.Replay(ctx, *query.Replay, sink)
	case query.Delivery != nil:
		return n.results.Deliver(ctx, *query.Delivery, func(kept protocol.Sink) (protocol.Stats, error) { return n.runner.Query(ctx, query, kept) })
	default:
		return n.runner.Query(ctx, query, sink)
	}
}
