package node

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/replica"
	"github.com/joinbus/joinbus/ring"
	"github.com/joinbus/joinbus/subjects"
)

func (n *node) openReplicas(ctx context.Context, js jetstream.JetStream) error {
	return n.cluster.awaitRecord(ctx, false, func(ctx context.Context) error {
		bucket, err := js.KeyValue(ctx, subjects.RingBucket)
		if err != nil {
			return err
		}
		config := &n.cluster.config
		n.replicas = replica.New(replica.Config{
			Name: n.name, Control: n.control, Rows: n.rows, Bucket: bucket, Ring: n.cluster.ring,
			Copies: config.Replicas, ReplaceAfter: config.ReplaceAfter, Up: n.member.Up, Blocks: n.blocks, Logger: n.logger,
		})
		return nil
	})
}

func (h handler) Status(ctx context.Context) (*protocol.Status, error) {
	tables, err := h.Tables(ctx)
	if err != nil {
		return nil, err
	}
	status := statusOf(h.node.replicas.Survey(ctx))
	status.Tables = tables
	if c := h.node.cluster; c.dir.Peers {
		status.Servers = c.embedded.Voters()
	}
	return &status, nil
}

// ringStatus needs no catalog, so it also serves while NATS has no quorum.
func (n *node) ringStatus() protocol.Status { return statusOf(n.replicas.Glance()) }

func statusOf(survey replica.Survey) protocol.Status {
	a, loads := survey.Ring, survey.Ring.Loads()
	status := protocol.Status{UnderReplicated: survey.UnderReplicated, Replicas: a.Wanted(), Moving: a.Moving(), Epoch: a.Epoch}
	for _, name := range a.Nodes {
		blocks, up := survey.Blocks[name]
		status.Nodes = append(status.Nodes, protocol.NodeStatus{Name: name, Shards: loads[name], Up: up, Blocks: blocks, State: state(a, name, up, blocks)})
	}
	return status
}

func state(a ring.Assignment, node string, up bool, blocks int) string {
	switch {
	case a.Left(node) && blocks == 0:
		return "drained"
	case slices.Contains(a.Drained, node):
		return "draining"
	case up:
		return "up"
	case slices.Contains(a.Dead, node):
		return "dead"
	default:
		return "down"
	}
}

func (h handler) Drain(ctx context.Context, drain *protocol.Drain) error {
	if err := h.node.replicas.Drain(ctx, drain.Node, drain.Undo); err != nil || drain.Undo || drain.NoWait {
		return err
	}
	if err := h.node.replicas.AwaitDrained(ctx, drain.Node); err != nil {
		return err
	}
	return h.node.awaitEvacuation(ctx, drain.Node)
}
