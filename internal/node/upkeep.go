package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/joinbus/joinbus/internal/bus"
	"github.com/joinbus/joinbus/internal/fault"
)

const (
	// choreEvery is how often a process looks after the cluster's NATS.
	choreEvery    = 2 * time.Second
	chorePatience = 5 * time.Second
)

// repeat runs a chore in the background until it is done.
func (c *Cluster) repeat(chore func(context.Context) (done bool)) {
	c.chores.Go(func() {
		for done := false; !done; {
			select {
			case <-c.life.Done():
				return
			case <-time.After(choreEvery):
			}
			ctx, cancel := context.WithTimeout(c.life, chorePatience)
			done = chore(ctx)
			cancel()
		}
	})
}

// tendServers has the process of the leading server keep NATS in step with the ring.
func (c *Cluster) tendServers(ctx context.Context) (done bool) {
	if !c.embedded.Leads() {
		return false
	}
	n := c.nodes[0]
	a := n.replicas.Ring()
	var problems []error
	roster := bus.Roster{Grace: c.config.ReplaceAfter}
	for _, name := range a.Nodes {
		if !a.Left(name) {
			roster.Members = append(roster.Members, name)
			continue
		}
		if roster.Drained = append(roster.Drained, name); c.reaches(name) {
			_, err := c.embedded.Evacuate(ctx, name)
			problems = append(problems, err)
		}
	}
	if len(a.Dead) > 0 {
		for _, bucket := range c.buckets() {
			problems = append(problems, bus.Replace(ctx, c.setup, bucketStream(bucket.Bucket), a.Dead))
		}
	}
	removed, err := c.embedded.Prune(ctx, roster)
	if removed != "" && err == nil {
		n.logger.Info("removed a server from the NATS cluster", "peer", removed)
	}
	if err := errors.Join(append(problems, err)...); err != nil && c.life.Err() == nil {
		n.logger.Warn("cannot bring NATS in line with the ring yet", "error", err)
	}
	return false
}

// reaches reports whether a node's embedded server is this one or has a route to it.
func (c *Cluster) reaches(node string) bool {
	return c.dir.Peers && (node == c.dir.Name || slices.Contains(c.embedded.Neighbours(), node))
}

// leave takes a drained node's server out of the cluster as it stops, so that the others never miss its vote.
func (c *Cluster) leave() {
	if !c.dir.Peers || len(c.nodes) == 0 || c.nodes[0].replicas == nil || !c.nodes[0].replicas.Ring().Left(c.dir.Name) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), chorePatience)
	defer cancel()
	done, err := c.embedded.Evacuate(ctx, c.dir.Name)
	if done {
		err = c.embedded.Leave(ctx)
	}
	if err != nil {
		c.config.Logger.Warn("the others will have to remove this node's server", "error", err)
	} else if done {
		c.config.Logger.Info("left the NATS cluster")
	}
}

// awaitEvacuation returns once a drained node's server may be stopped.
func (n *node) awaitEvacuation(ctx context.Context, name string) error {
	for n.cluster.reaches(name) && slices.Contains(n.replicas.Ring().Drained, name) {
		attempt, cancel := context.WithTimeout(ctx, chorePatience)
		done, err := n.cluster.embedded.Evacuate(attempt, name)
		cancel()
		if done || err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(choreEvery / 10):
		}
	}
	return nil
}

// watchExpulsion stops a node that has come back after its server was removed.
func (c *Cluster) watchExpulsion(context.Context) (done bool) {
	select {
	case <-c.starved: // a full disk stops JetStream too
		return true
	default:
	}
	if done = c.embedded.Expelled(); done {
		c.end(fault.New(fault.Conflict, "%s was drained and removed from its cluster; started again, it is admitted five minutes after its removal", c.dir.Name))
	}
	return done
}

// failure returns why the nodes cannot go on, or nil.
func (c *Cluster) failure() error {
	if cause := context.Cause(c.life); cause != nil && !errors.Is(cause, context.Canceled) {
		return fmt.Errorf("the node has stopped: %w", cause)
	}
	return nil
}
