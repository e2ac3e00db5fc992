package node

import (
	"cmp"
	"fmt"
	"log/slog"
	"regexp"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/bus"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/ring"
)

// Config mirrors joinbus.Config, which documents it.
type Config struct {
	DataDir           string
	Listen            string
	User, Password    string
	AuthFile          string
	Admins, Accounts  []string
	Nodes             int
	Name              string
	ClusterListen     string
	ClusterAdvertise  string
	Peers             []string
	ClusterSecret     string
	Memory            int64
	Shards            int
	Replicas          int
	ReplaceAfter      time.Duration
	BlockRows         int
	FalsePositiveRate float64
	QueryTimeout      time.Duration
	IndexRefresh      time.Duration
	NATS              string
	JetStreamDomain   string
	NATSOptions       []nats.Option
	Catalog           string
	ExternalRoot      string
	StopTimeout       time.Duration
	StreamCache       int64
	Monitor           string
	Logger            *slog.Logger
}

const (
	maxNodes         = ring.MaxNodes
	maxShards        = catalog.MaxShards
	defaultShards    = 64
	defaultReplicas  = 2
	defaultBlockRows = 1 << 16
	// A node coordinates this many queries at once, and queues this many more.
	runningQueries, waitingQueries = 32, 512
	// memoryShare leaves room for the garbage collector, NATS and the page cache.
	memoryShare = 0.7
)

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`) // it is part of subjects and of stream names

// withDefaults fills in the settings left out. The data directory has the last word on the nodes.
func (c Config) withDefaults(dir manifest) (Config, error) {
	c.Nodes, c.Name = dir.Nodes, dir.Name
	c.ReplaceAfter = cmp.Or(c.ReplaceAfter, time.Minute)
	c.BlockRows = cmp.Or(c.BlockRows, defaultBlockRows)
	c.FalsePositiveRate = cmp.Or(c.FalsePositiveRate, 0.01)
	c.QueryTimeout = cmp.Or(c.QueryTimeout, time.Hour)
	c.IndexRefresh = cmp.Or(c.IndexRefresh, 2*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Memory == 0 {
		available, err := machineMemory()
		if err != nil {
			return c, fmt.Errorf("cannot tell how much memory this machine has, so set --memory: %w", err)
		}
		c.Memory = int64(float64(available)*memoryShare) / int64(c.Nodes)
	}
	return c, nil
}

// check allows zero, which stands for the default.
func (c Config) check() error {
	switch {
	case c.Nodes < 0 || c.Nodes > maxNodes:
		return fault.New(fault.Invalid, "the number of nodes must be from 1 to %d, not %d", maxNodes, c.Nodes)
	case c.Shards < 0 || c.Shards > maxShards:
		return fault.New(fault.Invalid, "the number of shards must be from 1 to %d, not %d", maxShards, c.Shards)
	case c.Replicas < 0 || c.Replicas > maxNodes:
		return fault.New(fault.Invalid, "the number of replicas must be from 1 to %d, not %d", maxNodes, c.Replicas)
	case c.ReplaceAfter < 0:
		return fault.New(fault.Invalid, "the time after which a node is replaced must be positive, not %v", c.ReplaceAfter)
	case c.BlockRows < 0 || c.BlockRows > block.MaxRows:
		return fault.New(fault.Invalid, "the rows in a block must be from 1 to %d, not %d", block.MaxRows, c.BlockRows)
	case !(c.FalsePositiveRate >= 0 && c.FalsePositiveRate < 1):
		return fault.New(fault.Invalid, "the false-positive rate must be between 0 and 1, not %v", c.FalsePositiveRate)
	case c.Memory < 0:
		return fault.New(fault.Invalid, "the memory limit must be positive, not %d", c.Memory)
	case c.StreamCache < 0:
		return fault.New(fault.Invalid, "the size of the stream cache must be positive, not %d", c.StreamCache)
	case c.IndexRefresh < 0:
		return fault.New(fault.Invalid, "the time between refreshes of indexes must be positive, not %v", c.IndexRefresh)
	case c.QueryTimeout < 0:
		return fault.New(fault.Invalid, "the query timeout must be positive, not %v", c.QueryTimeout)
	case c.NATS != "" && (c.Listen != "" || c.User != "" || c.Password != ""):
		return fault.New(fault.Invalid, "with --nats, clients connect to that server, so the node takes no listen address or client credentials")
	case c.Name != "" && !validName.MatchString(c.Name):
		return fault.New(fault.Invalid, "a node's name has 1 to 64 letters, digits, hyphens and underscores, unlike %q", c.Name)
	case c.Name != "" && c.Nodes > 1:
		return fault.New(fault.Invalid, "--name is for a process that runs one node, and --nodes for one that runs them all")
	case c.NATS != "" && (c.ClusterListen != "" || c.ClusterAdvertise != "" || len(c.Peers) > 0):
		return fault.New(fault.Invalid, "with --nats, nodes meet on that server, so they take no --cluster-listen or --peers")
	case (c.ClusterListen != "" || c.ClusterAdvertise != "" || len(c.Peers) > 0) && (c.Name == "" || c.ClusterListen == "" || len(c.Peers) == 0):
		return fault.New(fault.Invalid, "--name, --cluster-listen and --peers go together")
	case c.Name != "" && c.DataDir == "":
		return fault.New(fault.Invalid, "a cluster would outlive the throw-away data of a named node; give --data too")
	case c.JetStreamDomain != "" && c.NATS == "":
		return fault.New(fault.Invalid, "a JetStream domain is part of your own NATS; give --nats too")
	case c.Catalog != "" && c.DataDir == "":
		return fault.New(fault.Invalid, "a catalog in PostgreSQL would outlive throw-away data; give --data too")
	case (c.User == "") != (c.Password == ""):
		return fault.New(fault.Invalid, "give clients both a user and a password, or neither")
	}
	return c.checkSecurity()
}

// Memory returns the sum of the limits of the nodes in this process.
func (c *Cluster) Memory() int64 { return c.config.Memory * int64(c.config.Nodes) }

// mesh returns nil unless the node has routes to other processes.
func (c Config) mesh() (*bus.Mesh, error) {
	if len(c.Peers) == 0 {
		return nil, nil
	}
	if c.ClusterSecret == "" && c.AuthFile != "" {
		return nil, fault.New(fault.Invalid, "without a --cluster-secret, any user of this machine could join as a node and pass over the users of --auth")
	}
	return bus.NewMesh(c.ClusterListen, c.ClusterAdvertise, c.Peers, c.ClusterSecret, c.Password)
}

func machineMemory() (uint64, error) {
	total, err := memlimit.FromSystem()
	if limit, cgroupErr := memlimit.FromCgroup(); cgroupErr == nil {
		total = min(total, limit)
	}
	return total, err
}
