package bus

import (
	"context"
	"crypto/rand"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/internal/fault"
)

const (
	routeUser = "route"
	// A route to another process is dropped after this many pings go unanswered.
	routePings     = 4
	routePingEvery = 3 * time.Second
	// Routes that are learnt from other servers are redialled once a second, this many times.
	routeRedials = 600
	// minSecret is the length at which a cluster secret is beyond guessing.
	minSecret = 16
	// loopbackSecret stands in where routes stay on one machine and no secret is given.
	loopbackSecret = "joinbus on loopback"
)

// Mesh says how the one server of this process meets those of other processes.
type Mesh struct {
	// Cluster identifies the cluster that the server's data belongs to, if any.
	Cluster string
	// Growing says that it has run alone until now, and needs peers without data.
	Growing bool

	listen    *net.TCPAddr
	advertise string
	peers     []string // this server included
	secret    string
}

// NewMesh checks the addresses of routes. It returns nil if the peers are this server alone.
// On loopback the secret may be empty, and routes are then as safe as the clients' password, if any, makes them.
func NewMesh(listen, advertise string, peers []string, secret, password string) (*Mesh, error) {
	address, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil || address.Port == 0 {
		return nil, fault.New(fault.Invalid, "--cluster-listen needs an address of this machine and a port, as in 127.0.0.1:6222, not %q", listen)
	}
	if address.IP == nil {
		address.IP = net.IPv4zero
	}
	m := &Mesh{listen: address, advertise: advertise, secret: secret}
	local, listed := address.IP.IsLoopback(), false
	if advertise != "" {
		peers = append([]string{advertise}, peers...)
	}
	for _, peer := range peers {
		host, port, err := net.SplitHostPort(peer)
		number, portErr := strconv.ParseUint(port, 10, 16)
		if err != nil || portErr != nil || host == "" || number == 0 {
			return nil, fault.New(fault.Invalid, "the address of a peer must be HOST:PORT, not %q", peer)
		}
		// Names are not resolved, since they may not exist yet.
		ip := net.ParseIP(host)
		local = local && (ip.IsLoopback() || host == "localhost")
		listed = listed || peer == advertise || int(number) == address.Port && (ip == nil || address.IP.IsUnspecified() || ip.Equal(address.IP))
		if !slices.Contains(m.peers, peer) {
			m.peers = append(m.peers, peer)
		}
	}
	if !listed {
		m.peers = append(m.peers, address.String())
	}
	switch {
	case secret == "" && local:
		m.secret = loopbackSecret + password
	case secret == "":
		return nil, fault.New(fault.Invalid, "routes beyond loopback would let anyone on the network read and change every table: "+
			"give every node the same --cluster-secret, or $JOINBUS_CLUSTER_SECRET")
	case len(secret) < minSecret:
		return nil, fault.New(fault.Invalid, "the cluster secret must have at least %d characters", minSecret)
	}
	if len(m.peers) == 1 {
		return nil, nil
	}
	return m, nil
}

// route adapts the options of a server among others in this process to one among other processes.
func (m *Mesh) route(options *server.Options) {
	cluster := &options.Cluster
	cluster.Host, cluster.Port, cluster.Advertise = m.listen.IP.String(), m.listen.Port, m.advertise
	cluster.PingInterval, cluster.MaxPingsOut, cluster.ConnectRetries = routePingEvery, routePings, routeRedials
	for _, peer := range m.peers {
		options.Routes = append(options.Routes, &url.URL{Scheme: "nats", User: url.UserPassword(cluster.Username, cluster.Password), Host: peer})
	}
}

// meet starts the server once the roll call allows that.
func (e *Embedded) meet(ctx context.Context) (err error) {
	self := card{Name: e.config.Nodes[0], Cluster: e.config.Mesh.Cluster, Growing: e.config.Mesh.Growing}
	if err := e.enter(ctx, self); err != nil {
		return err
	}
	founders, err := e.roll.call(ctx, len(e.config.Mesh.peers), func(waitFor string) {
		attributes := []any{"for", waitFor}
		if trouble := e.log.routeTrouble.Load(); trouble != nil {
			attributes = append(attributes, "last_error", *trouble)
		}
		e.config.Logger.Info("waiting", attributes...)
	})
	if err != nil {
		return err
	}
	if self.Cluster == "" {
		e.founders = founders
	}
	self.Open, self.Founders = true, e.founders
	e.Close()
	e.servers, e.roll = nil, nil
	return e.enter(ctx, self)
}

// enter starts the scout or, for an open card, the server itself. The scout cannot
// just turn JetStream on: while it recovered its streams, it would answer for them as if it ran alone.
func (e *Embedded) enter(ctx context.Context, self card) error {
	options, err := e.options(0, nil)
	if err != nil {
		return err
	}
	if !self.Open {
		options.ServerName, options.JetStream = self.Name+"."+rand.Text(), false // namesakes would get no route to each other
	}
	s, err := e.newServer(options)
	if err != nil {
		return err
	}
	s.Start()
	if err := until(ctx, func() bool { return s.ClusterAddr() != nil }); err != nil {
		return err
	}
	conn, err := e.Connect(0, ControlAccount, nats.Name("joinbus roll call"), nats.NoReconnect())
	if err != nil {
		return err
	}
	e.roll, err = answerRoll(s, conn, self)
	return err
}

// Founders returns the nodes with which this one is to found a cluster, or nil if it joins one.
func (e *Embedded) Founders() []string { return e.founders }

// Belong tells later peers which cluster this server's data now belongs to.
func (e *Embedded) Belong(cluster string) {
	e.log.serving.Store(true)
	e.roll.amend(func(self *card) { self.Cluster, self.Growing, self.Founders = cluster, false, nil })
}

// Neighbours returns the other nodes to whose servers or scouts the first one has routes.
func (e *Embedded) Neighbours() (nodes []string) {
	for _, name := range routedServers(e.servers[0]) {
		node, _, _ := strings.Cut(name, ".")
		nodes = append(nodes, node)
	}
	return nodes
}
