package joinbus

import (
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/internal/node"
)

// Config describes the nodes that Start runs. The zero value is one throw-away
// node that only this program can reach.
type Config struct {
	// DataDir holds the tables. If it is empty, they go to a temporary directory,
	// writes are not synced, and Close removes everything.
	DataDir string
	// Listen is the HOST:PORT on which the first node takes clients; port 0 picks
	// a free one. The other nodes take free ports on the same host. If it is
	// empty, clients come only through Conn.
	Listen string
	// User and Password are those of an administrator. An address beyond loopback requires them, or AuthFile.
	User, Password string
	// AuthFile names a file in nats-server's syntax with the users and the TLS settings of the embedded servers.
	AuthFile string
	// Admins are the users of AuthFile who may do anything, beside one called "admin". Accounts
	// are those of the server at NATS that import joinbus under their names, each as one user.
	Admins, Accounts []string
	// Nodes is how many nodes run in this process, each with a NATS server of its own.
	// It may be raised for a DataDir that is in use, but not lowered. The default is as before, or 1.
	Nodes int
	// Name makes this process one node of a cluster of processes, which meet through Peers or on NATS.
	Name string
	// ClusterListen is the HOST:PORT on which the node takes routes from its peers.
	// ClusterAdvertise is where they reach it, if something in between changes the address.
	ClusterListen, ClusterAdvertise string
	// Peers is the route address of every member. Start waits for all of them the first time, and later for a majority.
	Peers []string
	// ClusterSecret is shared by the peers, and required with AuthFile or with routes beyond loopback.
	ClusterSecret string
	// Memory is the bytes that the queries of each node may hold. By default the
	// nodes share 70% of the machine's or the cgroup's memory.
	Memory int64
	// Shards is the number of shards, fixed when DataDir is first used. The default is 64.
	Shards int
	// Replicas is how many nodes hold each shard, if there are that many. The cluster
	// remembers it, and a start with another number changes it. The default is 2.
	Replicas int
	// ReplaceAfter is how long a node may be down before its shards are copied to the others. The default is one minute.
	ReplaceAfter time.Duration
	// BlockRows is the most rows in a stored block; the default is 65,536.
	BlockRows int
	// FalsePositiveRate is the rate that Bloom filters aim for, unless a query sets its own. The default is 0.01.
	FalsePositiveRate float64
	// QueryTimeout bounds a query from the moment that it asks to run. Loads have no bound. The default is one hour.
	QueryTimeout time.Duration
	// IndexRefresh is how often indexes take in the changes to their tables, and small blocks are merged. The default is two seconds.
	IndexRefresh time.Duration
	// NATS is the URL of a NATS server with JetStream to use instead of embedded ones.
	NATS string
	// JetStreamDomain is the domain that keeps the buckets, if it is not that of the server at NATS.
	JetStreamDomain string
	// NATSOptions apply to every connection to NATS, such as credentials and TLS.
	NATSOptions []nats.Option
	// Catalog is the URL of a PostgreSQL database that keeps the catalog instead of NATS KV. It requires DataDir.
	Catalog string
	// ExternalRoot is the directory under which Parquet files may be registered as tables. By default none may.
	ExternalRoot string
	// StopTimeout is how long Close waits for the queries that are running. By default it does not wait.
	StopTimeout time.Duration
	// StreamCache is the bytes of decoded streams and buckets that each node keeps. By default it is an eighth of Memory.
	StreamCache int64
	// Monitor is the HOST:PORT of the HTTP endpoints /healthz, /readyz and /metrics. By default there are none.
	Monitor string
	// Logger takes the nodes' logs. By default they are discarded.
	Logger *slog.Logger
}

// Cluster is one or more nodes running inside this program.
type Cluster struct{ nodes *node.Cluster }

// Start runs nodes and returns once they answer queries. The context bounds only the start.
func Start(ctx context.Context, config Config) (*Cluster, error) {
	nodes, err := node.Start(ctx, node.Config(config))
	if err != nil {
		return nil, err
	}
	return &Cluster{nodes: nodes}, nil
}

// URLs returns the address at which each node takes clients, or nothing if the nodes do not listen.
func (c *Cluster) URLs() []string { return c.nodes.URLs() }

// MonitorURL returns where [Config.Monitor] listens, or nothing if it is not set.
func (c *Cluster) MonitorURL() string { return c.nodes.MonitorURL() }

// Memory returns the bytes that the nodes of this program may hold together. Start
// leaves the Go runtime's settings alone; use this to choose a memory limit for it.
func (c *Cluster) Memory() int64 { return c.nodes.Memory() }

// Conn opens a client's NATS connection to the first node, in process unless
// Config.NATS is set. It is an administrator's. The caller closes it.
func (c *Cluster) Conn(options ...nats.Option) (*nats.Conn, error) {
	return c.nodes.Conn(0, options...)
}

// Usage is what one node holds at one moment. On an idle node, all but the route counters are zero.
type Usage struct {
	Name     string
	Contexts int   // join contexts that are open
	Actors   int   // actors that belong to queries
	Bytes    int64 // memory accounted to queries
	Messages int64 // messages held in the node's exchange stream
	// RouteBytes is the payload that the node's server has sent to other servers,
	// and ExchangeRouteBytes the part of it that the exchange sent. Both are zero with Config.NATS.
	RouteBytes, ExchangeRouteBytes int64
}

// Usage takes a snapshot of every node.
func (c *Cluster) Usage(ctx context.Context) ([]Usage, error) {
	nodes, err := c.nodes.Usage(ctx)
	usage := make([]Usage, len(nodes))
	for i := range nodes {
		usage[i] = Usage(nodes[i])
	}
	return usage, err
}

// AwaitRestart returns true when the nodes must be closed and started again: a full disk has
// stopped an embedded NATS server, and has room once more. It returns false when the context ends,
// or when the nodes cannot go on, as when another process has taken a name; Close then says why.
func (c *Cluster) AwaitRestart(ctx context.Context) bool { return c.nodes.AwaitRestart(ctx) }

// Close cancels the queries that outlast [Config.StopTimeout], and stops the nodes. It may be called more than once.
func (c *Cluster) Close() error { return c.nodes.Close() }
