// Package actors gives a node's work its lifetimes. Actors only start things
// and stop them; the work itself runs on goroutines that they own.
//
//	node
//	├── shard            one for each shard: removes the files that nothing needs
//	├── coordinator      one for each query that a client brought to this node
//	│   └── join context this node's part of that query
//	└── join context     one for each query that another node coordinates
//
// An actor that panics is stopped and fails its query. None is restarted.
package actors

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/joinbus/joinbus/internal/bus"
	"github.com/joinbus/joinbus/internal/exec"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/statement"
	"github.com/joinbus/joinbus/joinstate"
	"github.com/joinbus/joinbus/ring"
)

// Placement is the part of a replica.Steward that chooses the nodes of a job, and watches over them.
type Placement interface {
	Reading() ring.Crew
	Writing(ctx context.Context) (ring.Crew, error)
	Probe(ctx context.Context)
	Confirm(ctx context.Context, nodes []string) error
	Watch(ctx context.Context, nodes func() []string, fail func(error)) (stop func() bool)
}

// Config is what a node's actors work with.
type Config struct {
	Name      string
	Placement Placement
	// Exchange is nil if the ring has one node. Its sessions go to Node.Invited.
	Exchange *bus.Exchange
	Budget   *joinstate.Budget
	Files    Files
	// Perform does this node's part of a job.
	Perform            func(context.Context, *statement.Job, exec.Env) (*statement.Outcome, error)
	Workers, BlockRows int
	// Running and Waiting bound the queries that this node coordinates and those that queue for it.
	Running, Waiting int
	Timeout          time.Duration
	// Starting, if set, runs inside each join-context actor once it has its plan. Tests panic in it.
	Starting func(*plan.Query)
	Logger   *slog.Logger
}

// Node is the actor system of one node. It implements statement.Cluster.
type Node struct {
	config    Config
	system    *actor.ActorSystem
	root      *actor.PID
	admission *admission
	life      context.Context
	end       context.CancelCauseFunc

	starting sync.RWMutex // lets Close wait for every query that has begun
	busy     sync.WaitGroup

	contexts, actors atomic.Int64
}

func always(directive actor.Directive) actor.SupervisorStrategy {
	return actor.NewOneForOneStrategy(0, 0, func(any) actor.Directive { return directive })
}

var stopOnPanic = actor.WithSupervisor(always(actor.StopDirective))

// Start spawns the node actor and its shards.
func Start(config Config) *Node {
	n := &Node{config: config, admission: newAdmission(config.Running, config.Waiting, config.Budget)}
	n.life, n.end = context.WithCancelCause(context.Background())
	// The library would log the contents of dead letters, and panics are logged here with their stacks.
	n.system = actor.NewActorSystem(
		actor.WithDeadLetterThrottleInterval(time.Millisecond), // a dead letter leaves a goroutine this long
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }),
	)
	root := &nodeActor{node: n, shards: map[int]*actor.PID{}}
	// The node actor holds nothing of a query, and stopping it would stop them all.
	n.root = n.system.Root.WithGuardian(always(actor.ResumeDirective)).Spawn(actor.PropsFromFunc(root.Receive, stopOnPanic))
	n.busy.Go(n.collect)
	return n
}

// Size implements statement.Cluster.
func (n *Node) Size() (nodes, shards int) {
	crew := n.config.Placement.Reading()
	return len(crew.Nodes), len(crew.Owners)
}

// Live counts the join contexts, and all the actors that belong to queries.
func (n *Node) Live() (contexts, actors int) { return int(n.contexts.Load()), int(n.actors.Load()) }

// enter registers a query, which must call n.busy.Done, unless the node is closing.
func (n *Node) enter() error {
	n.starting.RLock()
	defer n.starting.RUnlock()
	if n.life.Err() == nil {
		n.busy.Add(1)
	}
	return context.Cause(n.life)
}

// Halt fails every query, running or still to come, and does not wait.
func (n *Node) Halt() {
	n.starting.Lock()
	defer n.starting.Unlock()
	n.end(fault.New(fault.Unavailable, "%s is shutting down", n.config.Name))
}

// Close halts the node, and returns when its queries and actors have ended.
func (n *Node) Close() {
	n.Halt()
	n.busy.Wait()
	if err := n.system.Root.StopFuture(n.root).Wait(); err != nil {
		n.config.Logger.Warn("the actors did not stop", "error", err)
	}
}

type nodeActor struct {
	node   *Node
	shards map[int]*actor.PID
}

func (a *nodeActor) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started:
		for shard, owner := range a.node.config.Placement.Reading().Owners {
			if owner == 0 {
				a.shard(ctx, shard)
			}
		}
	case *actor.Props: // the top of a query's tree
		ctx.Spawn(message)
	case garbage:
		ctx.Send(a.shard(ctx, message.shard), message)
	}
}

func (a *nodeActor) shard(ctx actor.Context, shard int) *actor.PID {
	if a.shards[shard] == nil {
		a.shards[shard] = ctx.Spawn(actor.PropsFromFunc(shardActor{a.node}.Receive))
	}
	return a.shards[shard]
}
