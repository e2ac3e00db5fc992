package actors

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/nats-io/nuid"

	"github.com/joinbus/joinbus/internal/bus"
	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/statement"
	"github.com/joinbus/joinbus/ring"
)

// invitation is what a coordinator sends every other node on bus.InviteStep.
type invitation struct {
	ring.Crew `msgpack:",inline"`
	Job       *statement.Job `msgpack:"j"`
	Began     int64          `msgpack:"b"` // in Unix nanoseconds: of queries that are short of memory, the oldest goes first
}

// report is a node's answer, on bus.ReportStep.
type report struct {
	Outcome *statement.Outcome `msgpack:"o"`
	Traffic bus.Traffic        `msgpack:"t"`
}

// Run implements statement.Cluster.
func (n *Node) Run(ctx context.Context, job *statement.Job, ends statement.Ends) ([]*statement.Outcome, statement.Traffic, error) {
	if err := n.enter(); err != nil {
		return nil, statement.Traffic{}, err
	}
	if ends.Inbound == nil && !ends.Untimed { // a load lasts as long as its client has rows
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, n.config.Timeout,
			fault.New(fault.Timeout, "the query ran for longer than the limit of %v", n.config.Timeout))
		defer cancel()
	}
	t := n.newTree(ctx)
	defer t.release()
	if err := n.admission.admit(t.ctx); err != nil {
		return nil, statement.Traffic{}, err
	}
	defer n.admission.leave()
	crew, err := n.enlist(t.ctx, job, ends)
	if err != nil {
		return nil, statement.Traffic{}, err
	}
	nodes := crew.Nodes
	c := &coordinator{
		local:   &joinContext{tree: t, ends: ends, invitation: invitation{Crew: crew, Job: job, Began: time.Now().UnixNano()}},
		reports: make([]report, len(nodes)),
	}
	if len(nodes) > 1 {
		t.join(n.config.Exchange.Start(nuid.Next(), nodes))
		defer n.config.Placement.Watch(t.ctx, c.awaited, t.fail)()
	}
	if err := t.run(c); err != nil {
		if fault.From(err).Code == fault.Unavailable {
			n.config.Placement.Probe(ctx) // for the next attempt
		}
		return nil, statement.Traffic{}, err
	}
	outcomes, traffic := c.total()
	return outcomes, statement.Traffic(traffic), nil
}

func (n *Node) enlist(ctx context.Context, job *statement.Job, ends statement.Ends) (ring.Crew, error) {
	if ends.Inbound != nil { // a load cannot start over, so it must not count on a node that has just died
		n.config.Placement.Probe(ctx)
	}
	if job.Target != nil && !job.Remeasure {
		return n.config.Placement.Writing(ctx)
	}
	return n.config.Placement.Reading(), nil
}

// coordinator starts every node's part of a query, and stops when all have ended.
type coordinator struct {
	local   *joinContext
	reports []report // by node
	pending int
	// reported has a bit for each node whose part is done, and whose death would no longer matter.
	reported atomic.Uint64
}

func (c *coordinator) Receive(ctx actor.Context) {
	t := c.local.tree
	switch ctx.Message().(type) {
	case *actor.Started:
		c.pending = len(c.reports)
		ctx.Spawn(t.props(c.local))
		encoded := sync.OnceValues(func() ([]byte, error) { return envelope.Marshal(c.local.invitation) })
		for node := 1; node < len(c.reports); node++ {
			work(t, ctx, func() error { return c.delegate(node, encoded) }, finished{})
		}
	case finished, *actor.Terminated:
		if c.pending--; c.pending == 0 {
			ctx.Stop(ctx.Self())
		}
	}
}

func (c *coordinator) delegate(node int, encoded func() ([]byte, error)) error {
	t := c.local.tree
	data, err := encoded()
	if err != nil {
		return err
	}
	if err := t.session.Finish(t.ctx, bus.InviteStep, node, data); err != nil {
		return err
	}
	defer c.reported.Or(1 << node)
	return receive(t, bus.ReportStep, node, &c.reports[node])
}

func (c *coordinator) awaited() (nodes []string) {
	for i, node := range c.local.invitation.Nodes {
		if c.reported.Load()&(1<<i) == 0 {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func receive[Record any](t *tree, step, from int, record *Record) error {
	data, err := t.session.Receive(t.ctx, step, from)
	if err != nil {
		return err
	}
	return envelope.Unmarshal(data, record)
}

func (c *coordinator) total() (outcomes []*statement.Outcome, traffic bus.Traffic) {
	c.reports[0] = c.local.report()
	for _, r := range c.reports {
		outcomes = append(outcomes, r.Outcome)
		traffic.Add(r.Traffic)
	}
	return outcomes, traffic
}
