package node

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/actors"
	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/activity"
	"github.com/joinbus/joinbus/internal/bus"
	"github.com/joinbus/joinbus/internal/election"
	"github.com/joinbus/joinbus/internal/exec"
	"github.com/joinbus/joinbus/internal/ingest"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/relay"
	"github.com/joinbus/joinbus/internal/replica"
	"github.com/joinbus/joinbus/internal/results"
	"github.com/joinbus/joinbus/internal/source"
	"github.com/joinbus/joinbus/internal/standing"
	"github.com/joinbus/joinbus/internal/statement"
	"github.com/joinbus/joinbus/internal/store"
	"github.com/joinbus/joinbus/joinstate"
	"github.com/joinbus/joinbus/ring/membership"
)

// node is one member of the ring. A part that has not been started is nil.
type node struct {
	cluster     *Cluster
	index       int
	name        string
	incarnation string // new at each start
	logger      *slog.Logger
	budget      *joinstate.Budget
	board       *activity.Board
	// caughtUp is set once the node has had all its blocks.
	caughtUp atomic.Bool
	closed   atomic.Bool

	control, rows *nats.Conn
	member        *membership.Member
	exchange      *bus.Exchange // stays nil if no other node can join
	catalog       *catalog.Catalog
	blocks        *store.Store
	streams       jetstream.JetStream // of the clients' account
	sources       *source.Reader
	replicas      *replica.Steward
	actors        *actors.Node
	runner        *statement.Runner
	server        *protocol.Server
	stopIndexing  func()
	relay         *relay.Relay
	results       *results.Store
	standing      *standing.Service
}

func newNode(c *Cluster, index int) *node {
	name := c.dir.nodeName(index)
	logger := c.config.Logger.With("node", name)
	return &node{cluster: c, index: index, name: name, incarnation: nuid.Next(), logger: logger, board: activity.NewBoard(name, logger), budget: joinstate.NewBudget(c.config.Memory)}
}

// join starts everything but the taking of requests.
func (n *node) join(ctx context.Context) (err error) {
	if n.control, err = n.cluster.connect(n.index, bus.ControlAccount); err != nil {
		return err
	}
	js, err := n.cluster.jetStream(n.control)
	if err != nil {
		return err
	}
	if err := n.claimName(ctx, js); err != nil { // before the exchange stream, which may be a namesake's
		return err
	}
	group, starting := errgroup.WithContext(ctx)
	group.Go(func() error { return n.openTables(starting, js) })
	group.Go(n.openSources)
	if n.cluster.dir.Nodes > 1 || n.cluster.dir.Peers || n.cluster.dir.ExternalNATS {
		group.Go(func() error { return n.openExchange(starting) })
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("start %s: %w", n.name, err)
	}
	if err := n.openReplicas(ctx, js); err != nil {
		return fmt.Errorf("start %s: %w", n.name, err)
	}
	config := &n.cluster.config
	n.actors = actors.Start(actors.Config{
		Name: n.name, Placement: n.replicas, Exchange: n.exchange,
		Budget: n.budget, Files: n.blocks, Perform: n.perform,
		Workers: runtime.GOMAXPROCS(0), BlockRows: config.BlockRows,
		Running: runningQueries, Waiting: waitingQueries, Timeout: config.QueryTimeout,
		Starting: n.starting, Logger: n.logger,
	})
	n.runner = statement.NewRunner(n.catalog, n.blocks, n.actors)
	n.runner.Callers, n.runner.Sources = n.cluster.callers, n.sources
	if err := n.openResults(ctx, js); err != nil {
		return fmt.Errorf("start %s: %w", n.name, err)
	}
	if n.exchange == nil {
		return nil
	}
	if err := n.exchange.Listen(n.actors.Invited); err != nil {
		return err
	}
	return n.replicas.Listen()
}

func (n *node) openTables(ctx context.Context, js jetstream.JetStream) (err error) {
	if n.catalog, err = n.cluster.openCatalog(ctx, js); err != nil {
		return err
	}
	dir := n.cluster.dir
	n.budget.SpillDir = bus.NodeDir(dir.path, n.index)
	removeSpills(n.budget.SpillDir)
	n.blocks, err = store.Open(n.catalog, store.Options{
		Dir: filepath.Join(bus.NodeDir(dir.path, n.index), "blocks"), NoSync: dir.temporary, CacheBytes: n.budget.Limit() / 16,
		ExternalRoot: n.cluster.config.ExternalRoot,
		OpenParquet:  func(r io.ReaderAt, size int64) (store.Parquet, error) { return ingest.OpenParquet(r, size) },
	})
	return err
}

func (n *node) openExchange(ctx context.Context) (err error) {
	if n.rows, err = n.cluster.connect(n.index, bus.ExchangeAccount); err != nil {
		return err
	}
	n.exchange, err = bus.OpenExchange(ctx, bus.ExchangeConfig{
		Conn: n.rows, Node: n.name, Incarnation: n.incarnation, Layout: n.cluster.network.Layout(), Budget: n.budget, Deliver: n.copies, Logger: n.logger,
	})
	return err
}

// serve takes requests, once every node has joined.
func (n *node) serve(ctx context.Context) (err error) {
	n.member.Announce()
	n.awaitPeers(ctx)
	if err := election.Outlast(ctx, time.Minute, n.replicas.Serve); err != nil {
		return fmt.Errorf("put %s on the ring: %w", n.name, err)
	}
	if err := n.openRoster(); err != nil {
		return err
	}
	if err := n.startStanding(); err != nil {
		return err
	}
	n.keepIndexes()
	gate := protocol.Gate{Callers: n.cluster.callers, Check: n.catalog.Check}
	if embedded := n.cluster.embedded; embedded != nil {
		gate.Departed = func(query nats.Header) bool { return embedded.Departed(n.index, query) }
	}
	n.server, err = protocol.Serve(n.control, handler{n.runner, n}, gate, n.board, n.logger)
	return err
}

func (n *node) perform(ctx context.Context, job *statement.Job, env exec.Env) (*statement.Outcome, error) {
	n.working(job.Query)
	return statement.Perform(ctx, job, env, n.blocks, n.sources)
}

func (n *node) usage(ctx context.Context) (usage Usage, err error) {
	usage = Usage{Name: n.name, Bytes: n.budget.Used()}
	usage.Contexts, usage.Actors = n.actors.Live()
	if n.exchange == nil || n.closed.Load() {
		return usage, nil
	}
	usage.Contexts = max(usage.Contexts, n.exchange.Sessions())
	if usage.Messages, err = n.exchange.Held(ctx); err != nil {
		return usage, err
	}
	usage.RouteBytes, usage.ExchangeRouteBytes, err = n.cluster.network.RouteBytes(n.index)
	return usage, err
}

// halt fails the node's queries while it can still tell their clients why.
func (n *node) halt() {
	if n.standing != nil {
		n.standing.Close()
	}
	if n.member != nil && n.cluster.failure() == nil {
		n.member.Withdraw()
	}
	if n.replicas != nil { // first, so that a query which starts over leaves this node out
		n.replicas.Close()
	}
	if n.actors != nil {
		n.actors.Halt()
	}
}

func (n *node) close() (err error) {
	if n.closed.Swap(true) {
		return nil
	}
	if n.stopIndexing != nil {
		n.stopIndexing()
	}
	if n.server != nil {
		n.server.Close()
	}
	if n.relay != nil {
		n.relay.Close()
	}
	if n.actors != nil {
		n.actors.Close()
	}
	if n.exchange != nil {
		n.exchange.Close()
	}
	if n.member != nil {
		n.member.Stop()
	}
	if n.blocks != nil {
		err = n.blocks.Close()
	}
	n.disconnect()
	return err
}

func (n *node) disconnect() {
	n.control.Close()
	n.rows.Close()
	if n.streams != nil {
		n.streams.Conn().Close()
	}
}

// handler answers clients.
type handler struct {
	*statement.Runner
	node *node
}

func (h handler) Query(ctx context.Context, query *protocol.Query, sink protocol.Sink) (protocol.Stats, error) {
	query.FalsePositiveRate = cmp.Or(query.FalsePositiveRate, h.node.cluster.config.FalsePositiveRate)
	return h.node.answer(ctx, query, sink)
}
