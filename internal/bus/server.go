package bus

import (
	"cmp"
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
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/joinbus/joinbus/internal/disk"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/subjects"
)

const loopback = "127.0.0.1"

// ServerConfig describes the embedded servers of one process.
type ServerConfig struct {
	Nodes  []string     // one server is started for each, under the same name
	Dir    string       // a server keeps its streams in Dir/NODE/nats
	Sync   bool         // sync every write before it is acknowledged
	Listen *net.TCPAddr // from ResolveListen: where the first server takes clients; if nil, none does
	Auth   Auth
	// Secret is what the engine's passwords derive from. If it is empty, they are random.
	Secret string
	Logger *slog.Logger
}

// Embedded is NATS inside this process: one server, or several with routes between them.
type Embedded struct {
	config  ServerConfig
	servers []*server.Server
	log     *serverLog
}

// StartEmbedded returns once JetStream can place streams on every server.
func StartEmbedded(ctx context.Context, config ServerConfig) (*Embedded, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	config.Secret = cmp.Or(config.Secret, rand.Text())
	e := &Embedded{config: config, log: &serverLog{logger: config.Logger, fail: fail, starved: make(chan struct{})}}
	if err := e.elect(ctx); err != nil {
		e.Close()
		return nil, err
	}
	e.log.serving.Store(true)
	return e, nil
}

// secret returns the password for one purpose, which says nothing of the others.
func (e *Embedded) secret(purpose string) string {
	mac := hmac.New(sha256.New, []byte(e.config.Secret))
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
	stored := slices.ContainsFunc(e.config.Nodes, func(node string) bool {
		_, err := os.Stat(e.storeDir(node))
		return !errors.Is(err, fs.ErrNotExist)
	})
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
		for _, node := range e.config.Nodes {
			if err := os.RemoveAll(e.storeDir(node)); err != nil {
				return err
			}
		}
	}
}

func (e *Embedded) storeDir(node string) string { return filepath.Join(e.config.Dir, node, "nats") }

func (e *Embedded) start(ctx context.Context) error {
	routes, err := reserveRoutes(len(e.config.Nodes))
	if err != nil {
		return err
	}
	// One at a time: two servers that dial each other at once drop a route and wait to redial.
	for i := range e.config.Nodes {
		options, err := e.options(i, routes)
		if err != nil {
			return err
		}
		s, err := server.NewServer(options)
		if err != nil {
			return fmt.Errorf("configure NATS: %w", err)
		}
		e.servers = append(e.servers, s)
		s.SetLogger(e.log, false, false)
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
func reserveRoutes(servers int) ([]*url.URL, error) {
	if servers == 1 {
		return nil, nil
	}
	user := url.UserPassword("route", rand.Text())
	routes := make([]*url.URL, servers)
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
		DontListen: e.config.Listen == nil && len(routes) == 0, // routes wait for the client listener
		JetStream:  true,
		StoreDir:   e.storeDir(name),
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
	if len(routes) > 0 {
		port, err := strconv.Atoi(routes[i].Port())
		if err != nil {
			return nil, err
		}
		password, _ := routes[i].User.Password()
		options.Routes = routes
		options.Cluster = server.ClusterOpts{
			Name: "joinbus", Host: loopback, Port: port, Username: routes[i].User.Username(), Password: password,
			// Rows get a connection of their own, so that they never delay heartbeats.
			PoolSize: 1, PinnedAccounts: []string{string(ExchangeAccount)},
			// A request goes to the node of the server that it reached. A queue group would pick any
			// member, and its loads and results would cross a route for nothing.
			Permissions: &server.RoutePermissions{Export: &server.SubjectPermission{Deny: []string{subjects.FromAnyone}}},
		}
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
	return Layout{Replicas: min(len(e.servers), maxReplicas), Pinned: len(e.servers) > 1}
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
	var stopping sync.WaitGroup
	for node := range e.servers {
		stopping.Go(func() { e.Stop(node) })
	}
	stopping.Wait()
}

// serverLog adapts slog. While servers start and stop they complain about each other's absence, which is no news.
type serverLog struct {
	logger  *slog.Logger
	fail    context.CancelCauseFunc
	serving atomic.Bool

	starved  chan struct{}
	starving sync.Once
}

func (l *serverLog) log(level slog.Level, format string, args []any) {
	if !l.serving.Load() {
		level = slog.LevelDebug
	}
	if ctx := context.Background(); l.logger.Enabled(ctx, level) {
		l.logger.Log(ctx, level, "nats", "message", fmt.Sprintf(format, args...))
	}
}

func (l *serverLog) Tracef(format string, args ...any)  { l.log(slog.LevelDebug, format, args) }
func (l *serverLog) Debugf(format string, args ...any)  { l.log(slog.LevelDebug, format, args) }
func (l *serverLog) Noticef(format string, args ...any) { l.log(slog.LevelDebug, format, args) }
func (l *serverLog) Warnf(format string, args ...any)   { l.log(slog.LevelWarn, format, args) }

func (l *serverLog) Errorf(format string, args ...any) {
	l.log(slog.LevelError, format, args)
	// The log is the one place where a server tells of every such failure.
	if disk.IsFull(fmt.Errorf(format, args...)) {
		l.starving.Do(func() { close(l.starved) })
	}
}

// Starved is closed once a server has failed to write to a full disk. It does not recover until it is restarted.
func (e *Embedded) Starved() <-chan struct{} { return e.log.starved }

func (l *serverLog) Fatalf(format string, args ...any) {
	l.fail(fault.New(fault.Unavailable, format, args...))
	l.Errorf(format, args...)
}
