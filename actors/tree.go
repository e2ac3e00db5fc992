package actors

import (
	"context"
	"runtime/debug"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/joinbus/joinbus/internal/bus"
	"github.com/joinbus/joinbus/internal/fault"
)

// tree is one query's actors and goroutines on one node. The first failure of
// any of them becomes the cause of ctx, which ends the rest; what they report
// after that is only its echo.
type tree struct {
	node    *Node
	session *bus.Session // nil if the query has one node
	ctx     context.Context
	fail    context.CancelCauseFunc
	alive   sync.WaitGroup
	ties    []func() bool
}

// newTree must follow a successful n.enter, and be followed by release.
func (n *Node) newTree(ctx context.Context) *tree {
	t := &tree{node: n}
	t.ctx, t.fail = context.WithCancelCause(ctx)
	t.failWith(n.life)
	return t
}

func (t *tree) failWith(other context.Context) {
	t.ties = append(t.ties, context.AfterFunc(other, func() { t.fail(context.Cause(other)) }))
}

// join passes failures both ways between the tree and the other nodes, without waiting for the work to wind down.
func (t *tree) join(session *bus.Session) {
	t.session = session
	t.failWith(session.Ended())
	t.ties = append(t.ties, context.AfterFunc(t.ctx, func() { session.Close(context.Cause(t.ctx)) }))
}

// run has the node actor spawn top, waits until nothing of the tree is left, and returns its first failure.
func (t *tree) run(top actor.Actor) error {
	t.node.system.Root.Send(t.node.root, t.props(top))
	t.alive.Wait()
	return context.Cause(t.ctx)
}

func (t *tree) release() {
	for _, untie := range t.ties {
		untie()
	}
	if t.session != nil {
		t.session.Close(context.Cause(t.ctx))
	}
	t.fail(nil)
	t.node.busy.Done()
}

// props makes an actor a member of the tree. The caller must spawn it.
func (t *tree) props(member actor.Actor) *actor.Props {
	t.alive.Add(1)
	t.count(member, 1)
	return actor.PropsFromFunc(func(ctx actor.Context) {
		if _, stopped := ctx.Message().(*actor.Stopped); stopped {
			t.count(member, -1)
			t.alive.Done()
			return
		}
		if err := t.node.guard(func() error { member.Receive(ctx); return nil }); err != nil {
			t.fail(err)
			panic(err) // for the supervisor, which stops the actor and its children
		}
	}, stopOnPanic)
}

func (t *tree) count(member actor.Actor, change int64) {
	t.node.actors.Add(change)
	if _, isContext := member.(*joinContext); isContext {
		t.node.contexts.Add(change)
	}
}

// work runs outside Receive, and sends the actor a message when it has ended, well or badly.
func work[Message any](t *tree, ctx actor.Context, job func() error, then Message) {
	self := ctx.Self()
	t.alive.Go(func() {
		if err := t.node.guard(job); err != nil {
			t.fail(err)
		}
		t.node.system.Root.Send(self, then)
	})
}

// finished says that one piece of an actor's work has ended.
type finished struct{}

// guard turns a panic into an error.
func (n *Node) guard(job func() error) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			n.config.Logger.Error("panic", "reason", reason, "stack", string(debug.Stack()))
			err = fault.New(fault.Internal, "panic on %s: %v", n.config.Name, reason)
		}
	}()
	return job()
}
