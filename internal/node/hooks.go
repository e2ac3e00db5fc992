package node

import (
	"github.com/joinbus/joinbus/internal/bus"
	"github.com/joinbus/joinbus/internal/plan"
)

// Hooks let tests break a running cluster. The public API has no way to set them.
type Hooks struct {
	// Actor runs inside each join-context actor once it has its plan.
	Actor func(node string, query *plan.Query)
	// Worker runs on the goroutine that is about to execute a node's part of a query.
	Worker func(node string, query *plan.Query)
	// Deliver returns how many copies of an exchange message arrive: 0 loses it, 2 repeats it.
	Deliver func(Message) int
}

// Message describes an exchange message.
type Message = bus.Message

// SetHooks replaces the hooks of every node.
func (c *Cluster) SetHooks(hooks Hooks) { c.hooks.Store(&hooks) }

// Kill stops a node, counted from 0, without a word to the others: its server and connections go first.
func (c *Cluster) Kill(node int) {
	n := c.nodes[node]
	n.disconnect()
	c.network.Stop(node)
	n.halt()
	if err := n.close(); err != nil {
		n.logger.Debug("closed after a kill", "error", err)
	}
}

func (n *node) starting(query *plan.Query) {
	if hook := n.cluster.hooks.Load().Actor; hook != nil {
		hook(n.name, query)
	}
}

func (n *node) working(query *plan.Query) {
	if hook := n.cluster.hooks.Load().Worker; hook != nil {
		hook(n.name, query)
	}
}

func (n *node) copies(message Message) int {
	if hook := n.cluster.hooks.Load().Deliver; hook != nil {
		return hook(message)
	}
	return 1
}
