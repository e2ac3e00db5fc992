// Package node wires the parts of a node together, and runs one or more nodes in a process.
package node

import (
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
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/monitor"
	"github.com/joinbus/joinbus/ring"
)

// startTimeout leaves room for several elections.
const startTimeout = 2 * time.Minute

// Cluster is the nodes of this process.
type Cluster struct {
	config   Config
	dir      *dataDir
	network  bus.Network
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

	serving  atomic.Bool // from the end of Start to the beginning of Close
	closing  sync.Once
	closeErr error
}

// Start returns once every node answers queries.
func Start(ctx context.Context, config Config) (*Cluster, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	dir, err := openDataDir(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(access.With(ctx, access.Administrator), startTimeout)
	defer cancel()
	c := &Cluster{dir: dir}
	c.SetHooks(Hooks{})
	if c.config, err = config.withDefaults(dir.manifest); err == nil {
		err = c.start(ctx)
	}
	if err != nil {
		_ = c.Close() // the first error says more
		return nil, err
	}
	c.announce()
	return c, nil
}

func (c *Cluster) start(ctx context.Context) (err error) {
	if err := c.openMonitor(); err != nil {
		return err
	}
	if c.config.Catalog != "" {
		if c.postgres, err = pgstore.Open(ctx, c.config.Catalog); err != nil {
			return err
		}
	}
	if err := c.startNetwork(ctx); err != nil {
		return err
	}
	conn, err := c.connect(0, bus.ControlAccount)
	if err != nil {
		return err
	}
	if c.setup, err = jetstream.New(conn); err != nil {
		return err
	}
	assignment, err := c.settleRing(ctx, c.setup)
	if err != nil {
		return err
	}
	c.ring = assignment
	for i := range c.config.Nodes {
		c.nodes = append(c.nodes, newNode(c, i))
	}
	if err := c.each(ctx, (*node).join); err != nil {
		return err
	}
	if err := c.adoptCatalog(ctx); err != nil {
		return err
	}
	return c.each(ctx, (*node).serve)
}

func (c *Cluster) startNetwork(ctx context.Context) error {
	config := &c.config
	if config.NATS != "" {
		external, err := bus.DialExternal(ctx, config.NATS, config.NATSOptions, config.Logger)
		if err != nil {
			return err
		}
		c.network = external
		if err := c.trustAccounts(external); err != nil {
			return err
		}
		return c.dir.claim()
	}
	auth, address, err := c.admit()
	if err != nil {
		return err
	}
	if err := c.dir.claim(); err != nil {
		return err
	}
	embedded, err := bus.StartEmbedded(ctx, bus.ServerConfig{
		Nodes: c.names(), Dir: c.dir.path, Sync: !c.dir.temporary,
		Listen: address, Auth: auth, Logger: config.Logger,
	})
	if err == nil {
		c.network, c.starved = embedded, embedded.Starved()
	}
	return err
}

// adoptCatalog ties a new data directory to an empty catalog, and holds an old one to its own.
func (c *Cluster) adoptCatalog(ctx context.Context) error {
	first := c.nodes[0]
	if id := first.catalog.ID(); !c.dir.fresh() {
		if id != c.dir.Catalog {
			return fault.New(fault.Conflict, "the blocks in %s belong to another catalog than this one", c.dir.path)
		}
		return nil
	}
	tables, err := first.runner.Tables(ctx)
	if err != nil {
		return err
	}
	if len(tables) > 0 {
		return fault.New(fault.Conflict, "the catalog has tables whose blocks are not in %s; use their data directory, or an empty catalog", c.dir.path)
	}
	c.dir.Catalog = first.catalog.ID()
	return c.dir.save()
}

func (c *Cluster) names() []string {
	names := make([]string, c.dir.Nodes)
	for i := range names {
		names[i] = nodeName(i)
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
	name := nodeName(node)
	return c.network.Connect(node, account, nats.Name("joinbus "+name), nats.MaxReconnects(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			c.config.Logger.Warn("NATS connection", "node", name, "error", err)
		}))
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
		c.settle()
		for _, n := range c.nodes {
			n.halt()
		}
		problems := []error{c.each(context.Background(), func(n *node, _ context.Context) error { return n.close() })}
		if c.setup != nil {
			if c.dir.ExternalNATS && c.ring.Valid() {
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
