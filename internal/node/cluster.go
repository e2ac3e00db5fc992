// Package node wires the parts of a node together, and runs one or more nodes in a process.
package node

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/catalog/pgstore"
	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/bus"
	"github.com/joinbus/joinbus/internal/monitor"
	"github.com/joinbus/joinbus/ring"
)

// startTimeout leaves room for several elections. A named node waits for its peers, and a growing one for its copy, without end.
const startTimeout = 2 * time.Minute

// Cluster is the nodes of this process.
type Cluster struct {
	config   Config
	dir      *dataDir
	network  bus.Network
	embedded *bus.Embedded   // the network, unless that is the operator's
	callers  []access.Caller // whom requests can come from
	postgres *pgstore.Store  // nil if the catalog is in KV
	// setup is the connection that made sure of the buckets.
	setup jetstream.JetStream
	ring  ring.Assignment // empty until the buckets are known to be this cluster's
	nodes []*node
	hooks atomic.Pointer[Hooks]
	// starved is closed once an embedded server has run out of disk.
	starved <-chan struct{}
	monitor *monitor.Server // nil unless it is asked for

	// life ends when the cluster is closed, or cannot go on.
	life   context.Context
	end    context.CancelCauseFunc
	chores sync.WaitGroup

	serving  atomic.Bool // from the end of Start to the beginning of Close
	closing  sync.Once
	closeErr error
}

// Start returns once every node answers queries.
func Start(ctx context.Context, config Config) (*Cluster, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	mesh, err := config.mesh()
	if err != nil {
		return nil, err
	}
	dir, err := openDataDir(config, mesh != nil)
	if err != nil {
		return nil, err
	}
	if dir.Name == "" && !dir.growing {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, startTimeout)
		defer cancel()
	}
	ctx = access.With(ctx, access.Administrator)
	c := &Cluster{dir: dir}
	c.life, c.end = context.WithCancelCause(context.Background())
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	defer context.AfterFunc(c.life, abort)()
	c.SetHooks(Hooks{})
	if c.config, err = config.withDefaults(dir.manifest); err == nil {
		err = c.start(ctx, mesh)
	}
	if err != nil {
		err = cmp.Or(c.failure(), err)
		_ = c.Close() // the first error says more
		return nil, err
	}
	c.announce()
	return c, nil
}

func (c *Cluster) start(ctx context.Context, mesh *bus.Mesh) (err error) {
	if err := c.openMonitor(); err != nil {
		return err
	}
	if c.config.Catalog != "" {
		if c.postgres, err = pgstore.Open(ctx, c.config.Catalog); err != nil {
			return err
		}
	}
	if err := c.startNetwork(ctx, mesh); err != nil {
		return err
	}
	if c.dir.Peers {
		c.repeat(c.watchExpulsion)
	}
	conn, err := c.connect(0, bus.ControlAccount)
	if err != nil {
		return err
	}
	if c.setup, err = c.jetStream(conn); err != nil {
		return err
	}
	slow := time.AfterFunc(15*time.Second, func() {
		c.config.Logger.Info("waiting", "for", "a majority of the NATS servers to elect leaders, and to admit this node's")
	})
	defer slow.Stop()
	if err := c.belong(ctx); err != nil {
		return err
	}
	for i := range c.config.Nodes {
		c.nodes = append(c.nodes, newNode(c, i))
	}
	if err := c.each(ctx, (*node).join); err != nil {
		return err
	}
	if (c.dir.routed() || c.dir.ExternalNATS) && !c.replicateBuckets(ctx) {
		c.repeat(c.replicateBuckets)
	}
	if err := c.each(ctx, (*node).serve); err != nil {
		return err
	}
	if c.dir.Peers {
		c.repeat(c.tendServers)
	}
	return nil
}

func (c *Cluster) startNetwork(ctx context.Context, mesh *bus.Mesh) error {
	config := &c.config
	if config.NATS != "" {
		external, err := bus.DialExternal(ctx, config.NATS, config.JetStreamDomain, config.NATSOptions, config.Logger)
		if err != nil {
			return err
		}
		c.network = external
		if err := c.trustAccounts(external); err != nil {
			return err
		}
		return c.dir.prepare()
	}
	auth, address, err := c.admit()
	if err != nil {
		return err
	}
	if err := c.dir.prepare(); err != nil {
		return err
	}
	if mesh != nil && !c.dir.New {
		mesh.Cluster, mesh.Growing = c.dir.Cluster, c.dir.growing
	}
	embedded, err := bus.StartEmbedded(ctx, bus.ServerConfig{
		Mesh:  mesh,
		Nodes: c.names(), Dir: c.dir.path, Sync: !c.dir.temporary,
		Listen: address, Auth: auth, Logger: config.Logger,
	})
	if err == nil {
		c.network, c.embedded, c.starved = embedded, embedded, embedded.Starved()
	}
	return err
}

func (c *Cluster) names() []string {
	names := make([]string, c.dir.Nodes)
	for i := range names {
		names[i] = c.dir.nodeName(i)
	}
	return names
}

func (c *Cluster) each(ctx context.Context, step func(*node, context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, n := range c.nodes {
		group.Go(func() error { return step(n, ctx) })
	}
	return group.Wait()
}

// connect opens one of the engine's own connections.
func (c *Cluster) connect(node int, account bus.Account) (*nats.Conn, error) {
	return c.network.Connect(node, account, c.connectOptions(node)...)
}

func (c *Cluster) connectOptions(node int) []nats.Option {
	name := c.dir.nodeName(node)
	return []nats.Option{nats.Name("joinbus " + name), nats.MaxReconnects(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			c.config.Logger.Warn("NATS connection", "node", name, "error", err)
		})}
}

// jetStream opens the API in the domain that has the engine's streams.
func (c *Cluster) jetStream(conn *nats.Conn) (jetstream.JetStream, error) {
	return c.network.Layout().JetStream(conn)
}

// URLs lists where clients connect.
func (c *Cluster) URLs() []string { return c.network.URLs() }

// Conn opens a client's connection to a node, counted from 0.
func (c *Cluster) Conn(node int, options ...nats.Option) (*nats.Conn, error) {
	return c.network.Connect(node, bus.ClientAccount, options...)
}

// Usage mirrors joinbus.Usage, which documents it.
type Usage struct {
	Name                           string
	Contexts                       int
	Actors                         int
	Bytes                          int64
	Messages                       int64
	RouteBytes, ExchangeRouteBytes int64
}

// Usage takes a snapshot of every node.
func (c *Cluster) Usage(ctx context.Context) ([]Usage, error) {
	usage := make([]Usage, len(c.nodes))
	return usage, c.each(ctx, func(n *node, ctx context.Context) (err error) {
		usage[n.index], err = n.usage(ctx)
		return err
	})
}

// Close stops everything. It may be called more than once.
func (c *Cluster) Close() error {
	c.closing.Do(func() {
		failure := c.failure()
		if failure == nil {
			c.settle()
		}
		c.end(nil)
		c.chores.Wait()
		for _, n := range c.nodes {
			n.halt()
		}
		problems := []error{failure, c.each(context.Background(), func(n *node, _ context.Context) error { return n.close() })}
		if failure == nil {
			c.leave()
		}
		if c.setup != nil {
			if c.dir.ExternalNATS && c.ring.Valid() && failure == nil {
				problems = append(problems, c.vacate(c.setup))
			}
			c.setup.Conn().Close()
		}
		if c.network != nil {
			c.network.Close()
		}
		if c.postgres != nil {
			c.postgres.Close()
		}
		if c.monitor != nil {
			c.monitor.Close()
		}
		c.closeErr = errors.Join(append(problems, c.dir.close())...)
	})
	return c.closeErr
}
