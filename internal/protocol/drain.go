package protocol

import (
	"context"

	"github.com/joinbus/joinbus/subjects"
)

// Drain asks that a node's shards move to the others.
type Drain struct {
	Node   string
	Undo   bool // let it hold shards again
	NoWait bool // answer once the move has begun, not once the node is empty
}

// Drain drains a node, or undoes that.
func (c *Client) Drain(ctx context.Context, d Drain) error {
	result, err := c.startNative(ctx, subjects.Drain, map[string]any{"node": d.Node, "undo": d.Undo, "wait": !d.NoWait})
	if err == nil {
		_, err = result.wait()
	}
	return err
}

func (s *Server) drain(body []byte, r *reply) error {
	o := parseOptions(body, "")
	drain := &Drain{Node: o.required("node"), Undo: o.flag("undo", false), NoWait: !o.flag("wait", true)}
	encoding, stream := o.choice("encoding", jsonEncoding, msgpackEncoding, nativeEncoding), o.flag("stream", false)
	if err := o.finish(); err != nil {
		return err
	}
	return r.run(encoding, stream, func() (Stats, error) { return Stats{Command: "DRAIN"}, s.handler.Drain(r.ctx, drain) })
}
