package node

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/election"
	"github.com/joinbus/joinbus/ring/membership"
	"github.com/joinbus/joinbus/subjects"
)

func (n *node) claimName(ctx context.Context, js jetstream.JetStream) error {
	var bucket jetstream.KeyValue
	err := n.cluster.awaitRecord(ctx, false, func(ctx context.Context) (err error) {
		bucket, err = js.KeyValue(ctx, subjects.MembersBucket)
		return err
	})
	if err != nil {
		return err
	}
	n.member, err = membership.Join(ctx, membership.Config{
		Conn: n.control, Bucket: bucket, Name: n.name, Incarnation: n.incarnation,
		Interval: membership.Interval, Superseded: n.cluster.end, Logger: n.logger,
	})
	return err
}

// peerPatience bounds the wait for nodes that are starting too, and strangerPatience that for nodes which show no sign of it.
const peerPatience, strangerPatience = 20 * time.Second, time.Second

// awaitPeers lets the nodes that start together with this one take part in its first query.
func (n *node) awaitPeers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, peerPatience)
	defer cancel()
	c, began := n.cluster, time.Now()
	expected := func(peer string) bool {
		return slices.Contains(c.names(), peer) || !slices.Contains(c.ring.Dead, peer) && !c.ring.Left(peer) &&
			(n.member.Starting(peer) || time.Since(began) < strangerPatience || c.reaches(peer))
	}
	for _, peer := range c.ring.Nodes {
		if peer == n.name {
			continue
		}
		err := election.Await(ctx, func(ctx context.Context) error {
			if n.member.Up(peer) {
				return n.exchange.Reach(ctx, peer)
			} else if expected(peer) {
				return election.ErrNotYet
			}
			return nil
		})
		if err != nil {
			n.logger.Warn("a peer is not ready", "peer", peer, "error", err)
		}
	}
}
