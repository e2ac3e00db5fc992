package joinbus

import (
	"context"

	"github.com/joinbus/joinbus/internal/protocol"
)

// Drain moves a node's shards to the others, and returns once the node can be
// stopped. Queries and loads go on meanwhile. Ending the context ends only the wait.
func (c *Client) Drain(ctx context.Context, node string) error {
	return c.requests.Drain(ctx, protocol.Drain{Node: node})
}

// StartDrain is [Client.Drain] without the wait. [Client.Status] shows the node's state.
func (c *Client) StartDrain(ctx context.Context, node string) error {
	return c.requests.Drain(ctx, protocol.Drain{Node: node, NoWait: true})
}

// Undrain lets a drained node hold shards again. They move to it in the background.
func (c *Client) Undrain(ctx context.Context, node string) error {
	return c.requests.Drain(ctx, protocol.Drain{Node: node, Undo: true})
}
