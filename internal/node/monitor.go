package node

import (
	"context"
	"slices"
	"time"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/monitor"
)

const surveyTimeout = 5 * time.Second

// openMonitor comes first in a start, which may wait long for other processes.
func (c *Cluster) openMonitor() (err error) {
	if c.config.Monitor != "" {
		c.monitor, err = monitor.Listen(c.config.Monitor, c.config.Logger)
	}
	return err
}

// announce says that the nodes answer queries.
func (c *Cluster) announce() {
	c.serving.Store(true)
	for _, n := range c.nodes {
		n.logger.Info("ready", "memory_bytes", n.budget.Limit())
	}
	if c.monitor != nil {
		c.monitor.Watch(c.observe)
	}
}

func (c *Cluster) observe() []monitor.Node {
	nodes := make([]monitor.Node, len(c.nodes))
	for i, n := range c.nodes {
		nodes[i] = monitor.Node{Board: n.board, Unready: n.unready(), Memory: n.budget.Used(), MemoryLimit: n.budget.Limit(), Ring: n.ringStatus()}
		nodes[i].Contexts, _ = n.actors.Live()
	}
	return nodes
}

// MonitorURL is where the HTTP endpoints are, or empty if there are none.
func (c *Cluster) MonitorURL() string {
	if c.monitor == nil {
		return ""
	}
	return c.monitor.URL()
}

func (n *node) unready() string {
	switch {
	case !n.cluster.serving.Load():
		return "is stopping"
	case !n.control.IsConnected():
		return "has no connection to NATS"
	case !n.member.Heard():
		return "cannot record its heartbeat, so NATS has no quorum or is cut off"
	case !n.caughtUp.Load() && n.behind():
		return "is fetching the blocks that it missed"
	}
	n.caughtUp.Store(true)
	return ""
}

// behind keeps a rolling update from stopping the next node while that has the only copy of some block.
func (n *node) behind() bool {
	ctx, cancel := context.WithTimeout(access.With(context.Background(), access.Administrator), surveyTimeout)
	defer cancel()
	return n.replicas.Behind(ctx)
}

// openRoster lets SHOW QUERIES and CANCEL QUERY reach every node.
func (n *node) openRoster() (err error) {
	n.runner.Queries, err = monitor.NewRoster(n.control, n.board, func() []string {
		return slices.DeleteFunc(slices.Clone(n.replicas.Ring().Nodes), func(name string) bool { return name != n.name && !n.member.Up(name) })
	})
	return err
}
