package actors

import (
	"context"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/joinbus/joinbus/internal/bus"
	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/exec"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/statement"
	"github.com/joinbus/joinbus/internal/vector"
)

// Invited starts this node's part of a query that another node coordinates. It does not block.
func (n *Node) Invited(session *bus.Session) {
	if err := n.enter(); err != nil {
		session.Close(err)
		return
	}
	go func() {
		t := n.newTree(context.Background())
		defer t.release()
		t.join(session)
		if err := t.run(&joinContext{tree: t}); err != nil {
			n.config.Logger.Debug("join context failed", "context", session.ID(), "error", err)
		}
	}()
}

// joinContext is one node's part of one query, with its own memory account.
type joinContext struct {
	tree       *tree
	invitation invitation // empty at first, except on the coordinator
	ends       statement.Ends
	outcome    *statement.Outcome
	confirmed  bool
}

// planned says that the wait for the invitation has ended.
type planned struct{}

func (j *joinContext) Receive(ctx actor.Context) {
	switch ctx.Message().(type) {
	case *actor.Started:
		if j.invitation.Job == nil {
			work(j.tree, ctx, j.accept, planned{})
		} else {
			j.begin(ctx)
		}
	case planned:
		j.begin(ctx)
	case finished:
		ctx.Stop(ctx.Self())
	}
}

func (j *joinContext) accept() error {
	if err := receive(j.tree, bus.InviteStep, 0, &j.invitation); err != nil {
		return err
	}
	if name := j.tree.node.config.Name; !j.invitation.Valid(name) {
		return fault.New(fault.Corrupt, "%s was invited to a query in which it has no place", name)
	}
	j.tree.session.SetNodes(j.invitation.Nodes)
	return nil
}

func (j *joinContext) begin(ctx actor.Context) {
	if j.tree.ctx.Err() != nil {
		ctx.Stop(ctx.Self())
		return
	}
	if starting := j.tree.node.config.Starting; starting != nil {
		starting(j.invitation.Job.Query)
	}
	work(j.tree, ctx, j.perform, finished{})
}

func (j *joinContext) perform() (err error) {
	t, config, nodes := j.tree, &j.tree.node.config, j.invitation.Nodes
	env := exec.Env{
		Self: slices.Index(nodes, config.Name), Nodes: len(nodes), Owners: j.invitation.Owners, Copies: j.invitation.Copies,
		Workers: config.Workers, BlockRows: config.BlockRows, Memory: config.Budget.OpenQuery(t.ctx, j.invitation.Began),
		Inbound: j.ends.Inbound,
		Given:   j.ends.Given,
	}
	if j.ends.Emit != nil {
		env.Emit = j.emit
	}
	defer env.Memory.Close()
	if t.session != nil {
		env.Exchange = t.session
	}
	if j.outcome, err = config.Perform(t.ctx, j.invitation.Job, env); err != nil || t.session == nil {
		return err
	}
	env.Memory.Close() // before the report, after which the client may send its next query
	t.session.Drain()
	if env.Self == 0 {
		return nil
	}
	data, err := envelope.Marshal(j.report())
	if err != nil {
		return err
	}
	return t.session.Finish(t.ctx, bus.ReportStep, 0, data)
}

// emit keeps a client that has stopped reading from holding a failed query, with its memory and its place.
func (j *joinContext) emit(batch *vector.Batch) error {
	ctx := j.tree.ctx
	if err := j.confirm(); err != nil {
		return err
	}
	returned := make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-returned: // so the statement may still start over
		case <-time.After(time.Second):
			protocol.Interrupt(ctx, context.Cause(ctx))
		}
	})()
	return j.ends.Emit(batch)
}

// confirm holds the first rows back until every node has shown a sign of life. Once
// rows have left the query cannot start over, and a node may have died before it began.
func (j *joinContext) confirm() error {
	t := j.tree
	if j.confirmed || t.session == nil || j.invitation.Job.Target != nil {
		return nil
	}
	j.confirmed = true
	return t.node.config.Placement.Confirm(t.ctx, t.session.Unheard())
}

func (j *joinContext) report() report {
	r := report{Outcome: j.outcome}
	if j.tree.session != nil {
		r.Traffic = j.tree.session.Traffic()
	}
	return r
}
