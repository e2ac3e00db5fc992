package bus

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/joinbus/joinbus/internal/disk"
	"github.com/joinbus/joinbus/subjects"
)

const loopback = "127.0.0.1"

// ServerConfig describes the embedded servers of one process.
type ServerConfig struct {
	Nodes  []string     // one server is started for each, under the same name
	Dir    string       // a server keeps its streams under NodeDir(Dir, i)
	Sync   bool         // sync every write before it is acknowledged
	Listen *net.TCPAddr // from ResolveListen: where the first server takes clients; if nil, none does
	Auth   Auth
	// Mesh, if set, joins the one server to those of other processes.
	Mesh   *Mesh
	Logger *slog.Logger
}

// Embedded is NATS inside this process: one server, or several with routes between them.
type Embedded struct {
	config  ServerConfig
	servers []*server.Server
	log     *serverLog
	// seed is what the engine's passwords derive from.
	seed string

	roll     *roll // these two only in a mesh
	founders []string
}

// StartEmbedded returns once JetStream can place streams on every server or, in a mesh, once it has started.
func StartEmbedded(ctx context.Context, config ServerConfig) (*Embedded, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	e := &Embedded{config: config, seed: rand.Text(), log: newServerLog(config.Logger, fail)}
	start := e.elect
	if config.Mesh != nil {
		start, e.seed = e.meet, config.Mesh.secret
	}
	if err := start(ctx); err != nil {
		e.Close()
		return nil, err
	}
	e.log.serving.Store(config.Mesh == nil) // in a mesh, the start goes on until Belong
	return e, nil
}

// secret returns the password for one purpose, which says nothing of the others.
func (e *Embedded) secret(purpose string) string {
	mac := hmac.New(sha256.New, []byte(e.seed))
	mac.Write([]byte(purpose))
	return hex.EncodeToString(mac.Sum(nil))
}

// New servers hold their first election within 0.8 s. On a busy machine it often
// fails, and the next is 4 to 9 s later; with nothing stored yet, starting over is quicker.
const (
	firstElection = time.Second
	freshStarts   = 3
)

func (e *Embedded) elect(ctx context.Context) error {
	stored := false // on any server: the first may be the one whose disk was lost
	for node := range e.config.Nodes {
		_, err := os.Stat(e.storeDir(node))
		stored = stored || !errors.Is(err, fs.ErrNotExist)
	}
	for attempt := 1; ; attempt++ {
		if err := e.start(ctx); err != nil || len(e.servers) == 1 {
			return err
		}
		late := time.Now().Add(firstElection)
		if err := until(ctx, func() bool { return e.hasLeader() || time.Now().After(late) }); err != nil {
			return err
		}
		if stored || attempt == freshStarts || e.hasLeader() {
			return until(ctx, func() bool { return slices.ContainsFunc(e.servers, e.leadsAll) })
		}
		e.Close()
		e.servers = nil
		for node := range e.config.Nodes {
			if err := os.RemoveAll(e.storeDir(node)); err != nil {
				return err
			}
		}
	}
}

// NodeDir is where a process's node, counted from 0, keeps its files.
func NodeDir(dir string, node int) string { return filepath.Join(dir, fmt.Sprint("node-", node+1)) }

// StoreDir is where a node's server keeps its streams. A server in a cluster
// deletes those that it had when it ran alone, so it is never shown them.
func StoreDir(dir string, node int, routed bool) string {
	if routed {
		return filepath.Join(NodeDir(dir, node), "cluster")
	}
	return filepath.Join(NodeDir(dir, node), "nats")
}

func (e *Embedded) routed() bool { return len(e.config.Nodes) > 1 || e.config.Mesh != nil }

func (e *Embedded) storeDir(node int) string { return StoreDir(e.config.Dir, node, e.routed()) }

func (e *Embedded) newServer(options *server.Options) (*server.Server, error) {
	s, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("configure NATS: %w", err)
	}
	e.servers = append(e.servers, s)
	s.SetLogger(e.log, false, false)
	return s, nil
}

func (e *Embedded) start(ctx context.Context) error {
	routes, err := e.reserveRoutes()
	if err != nil {
		return err
	}
	// One at a time: two servers that dial each other at once drop a route and wait to redial.
	for i := range e.config.Nodes {
		options, err := e.options(i, routes)
		if err != nil {
			return err
		}
		s, err := e.newServer(options)
		if err != nil {
			return err
		}
		s.Start()
		if err := until(ctx, func() bool { return len(routes) == 0 || s.ClusterAddr() != nil }); err != nil {
			return err
		}
	}
	return nil
}

func (e *Embedded) hasLeader() bool {
	return slices.ContainsFunc(e.servers, (*server.Server).JetStreamIsLeader)
}

func (e *Embedded) leadsAll(s *server.Server) bool {
	return len(s.JetStreamClusterPeers()) == len(e.servers)
}

func until(ctx context.Context, done func() bool) error {
	for ctx.Err() == nil {
		if done() {
			return nil
		}
		time.Sleep(time.Millisecond)
	}
	return fmt.Errorf("start NATS: %w", context.Cause(ctx))
}

// reserveRoutes picks the route addresses in advance, because a server takes
// the size of its first quorum from the number of routes that it is given.
func (e *Embedded) reserveRoutes() ([]*url.URL, error) {
	if !e.routed() {
		return nil, nil
	}
	user := url.UserPassword(routeUser, e.secret(routeUser))
	routes := make([]*url.URL, len(e.config.Nodes))
	for i := range routes {
		listener, err := net.Listen("tcp", loopback+":0")
		if err != nil {
			return nil, fmt.Errorf("find a port for routes: %w", err)
		}
		defer listener.Close()
		routes[i] = &url.URL{Scheme: "nats", User: user, Host: listener.Addr().String()}
	}
	return routes, nil
}

func (e *Embedded) options(i int, routes []*url.URL) (*server.Options, error) {
	name := e.config.Nodes[i]
	options := &server.Options{
		ServerName: name,
		Tags:       []string{name},
		NoSigs:     true,
		Host:       loopback,
		Port:       server.RANDOM_PORT,
		DontListen: e.config.Listen == nil && !e.routed(), // routes wait for the client listener
		JetStream:  true,
		StoreDir:   e.storeDir(i),
		SyncAlways: e.config.Sync,
		// Credits bound what is in flight; past this limit a stream would drop it.
		StreamMaxBufferedSize: 1 << 30,
	}
	// By default the limit follows from what is free at the start, and would outlast a full disk.
	_, size := disk.Space(e.config.Dir)
	options.JetStreamMaxStore = int64(size / 4 * 3)
	if listen := e.config.Listen; listen != nil {
		options.Host = listen.IP.String()
		if i == 0 && listen.Port != 0 {
			options.Port = listen.Port
		}
	}
	if e.routed() {
		options.Routes = routes
		options.Cluster = server.ClusterOpts{
			Name: "joinbus", Host: loopback, Username: routeUser, Password: e.secret(routeUser),
			// Rows get a connection of their own, so that they never delay heartbeats.
			PoolSize: 1, PinnedAccounts: []string{string(ExchangeAccount)},
			// A request goes to the node of the server that it reached. A queue group would pick any
			// member, and its loads and results would cross a route for nothing.
			Permissions: &server.RoutePermissions{Export: &server.SubjectPermission{Deny: []string{subjects.FromAnyone}}},
		}
	}
	if e.config.Mesh != nil {
		e.config.Mesh.route(options)
	} else if len(routes) > 0 {
		port, err := strconv.Atoi(routes[i].Port())
		if err != nil {
			return nil, err
		}
		options.Cluster.Port = port
	}
	return options, e.secure(options)
}

// URLs implements Network.
func (e *Embedded) URLs() []string {
	if e.config.Listen == nil {
		return nil
	}
	urls := make([]string, len(e.servers))
	for i, s := range e.servers {
		urls[i] = s.ClientURL()
	}
	return urls
}

// Layout implements Network.
func (e *Embedded) Layout() Layout {
	servers := len(e.servers)
	if e.config.Mesh != nil {
		servers = len(e.config.Mesh.peers)
	}
	return Layout{Replicas: min(servers, MaxReplicas), Pinned: e.routed()}
}

// RouteBytes implements Network.
func (e *Embedded) RouteBytes(node int) (all, exchange int64, err error) {
	routes, err := e.servers[node].Routez(nil)
	if err != nil {
		return 0, 0, err
	}
	for _, route := range routes.Routes {
		all += route.OutBytes
		if Account(route.Account) == ExchangeAccount {
			exchange += route.OutBytes
		}
	}
	return all, exchange, nil
}

// Stop implements Network.
func (e *Embedded) Stop(node int) {
	e.servers[node].Shutdown()
	e.servers[node].WaitForShutdown()
}

// Close implements Network.
func (e *Embedded) Close() {
	e.log.serving.Store(false)
	if e.roll != nil {
		e.roll.conn.Close()
	}
	var stopping sync.WaitGroup
	for node := range e.servers {
		stopping.Go(func() { e.Stop(node) })
	}
	stopping.Wait()
}
