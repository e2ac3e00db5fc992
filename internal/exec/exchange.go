package exec

import (
	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// channel is one exchange step, used on behalf of a plan node.
type channel struct {
	x    *execution
	node *plan.Node
	step int
}

// channel takes the next step. Every node must call it at the same point of the plan.
func (x *execution) channel(node *plan.Node) channel {
	x.steps++
	return channel{x: x, node: node, step: x.steps}
}

func (c channel) count(payload []byte) {
	c.x.note(c.node, func(p *plan.Profile) { p.BytesSent += int64(len(payload)) })
}

func (c channel) send(to int, payload []byte) error {
	c.count(payload)
	return c.x.Exchange.Send(c.x.ctx, c.step, to, payload)
}

func (c channel) finish(to int, payload []byte) error {
	c.count(payload)
	return c.x.Exchange.Finish(c.x.ctx, c.step, to, payload)
}

// only returns the one payload that a node sends, and waits for the end of its step.
func (c channel) only(from int) (payload []byte, err error) {
	err = each(func() ([]byte, error) { return c.x.Exchange.Receive(c.x.ctx, c.step, from) },
		func(received []byte) error {
			payload = received
			return nil
		})
	return payload, err
}

// batches returns the function that yields a node's batches and then io.EOF.
func (c channel) batches(from int, types []vector.Type) func() (*vector.Batch, error) {
	return func() (*vector.Batch, error) {
		payload, err := c.x.Exchange.Receive(c.x.ctx, c.step, from)
		if err != nil {
			return nil, err
		}
		return block.Decode(payload, types)
	}
}

// withPeers runs own while peer runs for each other node, so that a node that is sending is also receiving.
func (x *execution) withPeers(own func() error, peer func(node int) error) error {
	return x.together(x.Nodes, func(i int) error {
		if i == 0 {
			return own()
		}
		return peer((x.Self + i) % x.Nodes)
	})
}

// toPeers calls send for each other node in turn.
func (x *execution) toPeers(send func(node int) error) error {
	for i := 1; i < x.Nodes; i++ {
		if err := send((x.Self + i) % x.Nodes); err != nil {
			return err
		}
	}
	return nil
}

// trade gives a payload to every node, and returns each node's. None may be changed afterwards.
func (x *execution) trade(node *plan.Node, payload []byte) ([][]byte, error) {
	c, payloads := x.channel(node), make([][]byte, x.Nodes)
	payloads[x.Self] = payload
	return payloads, x.withPeers(
		func() error { return x.toPeers(func(to int) error { return c.finish(to, payload) }) },
		func(from int) (err error) {
			payloads[from], err = c.only(from)
			return err
		})
}

// A batch for the wire is sent once it reaches either size: large enough to
// spread the cost of a message, small enough for two-byte offsets to stay common.
const (
	parcelRows  = 16 * vector.BatchRows
	parcelBytes = 1 << 20
)

// parcel collects the rows that one goroutine has for one node.
type parcel struct {
	channel
	to               int
	rows             *vector.Batch
	bytes, mostBytes int64
}

func (c channel) parcel(to int, columns []plan.Column) *parcel {
	const leastBytes = 16 << 10
	mostBytes := min(parcelBytes, max(c.x.laneBytes()/int64(c.x.Nodes), leastBytes))
	return &parcel{channel: c, to: to, rows: vector.NewBatch(plan.Types(columns)), mostBytes: mostBytes}
}

func (p *parcel) add(batch *vector.Batch, rows []int32) error {
	p.rows.AppendRows(batch, rows)
	if p.bytes += p.rows.TailBytes(len(rows)); p.rows.Len < parcelRows && p.bytes < p.mostBytes {
		return nil
	}
	return p.send(p.to, p.take())
}

// take empties the parcel into a payload, which is nil if it has no rows.
func (p *parcel) take() []byte {
	if p.rows.Len == 0 {
		return nil
	}
	defer p.rows.Reset()
	p.bytes = 0
	return block.EncodeTransient(p.rows)
}
