// Package proctest runs clusters of real joinbus processes for tests, and breaks them.
package proctest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

// Patience bounds every wait. It is generous, since tests share their machine.
const Patience = 90 * time.Second

const module = "github.com/joinbus/joinbus"

// build keeps one program for each checkout, so that go build finds it up to date and test binaries share it.
var build = sync.OnceValues(func() (string, error) {
	listed, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	root := strings.TrimSpace(string(listed))
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "joinbus-test", strings.ReplaceAll(root, string(filepath.Separator), "_"))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	program := filepath.Join(dir, "joinbus")
	if output, err := exec.Command("go", "build", "-C", root, "-o", program, "./cmd/joinbus").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build joinbus: %w\n%s", err, output)
	}
	return program, nil
})

// Binary returns the path of the joinbus program, built from this checkout.
func Binary(t testing.TB) string {
	t.Helper()
	program, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return program
}

var handedOut sync.Map

// FreeAddress returns an address on loopback that nothing listens on. Its port lies below
// those that the system picks by itself, so it stays free while a process restarts.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for range 1000 {
		address := fmt.Sprint("127.0.0.1:", 10000+rand.N(22000))
		if _, taken := handedOut.LoadOrStore(address, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
	t.Fatal("no port is free")
	return ""
}

// Eventually waits until a check passes.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(100 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", Patience, err)
		}
	}
}

// Options describe a cluster.
type Options struct {
	Nodes int      // how many found it
	Args  []string // further flags of joinbus serve
	Env   []string // further variables, as NAME=VALUE
	// NATS is the URL of a server on which the nodes meet instead of embedding their own.
	NATS string
	// Proxies sends the routes through the test, for Isolate and Sever. Routes with TLS cannot be told apart.
	Proxies bool
}

// Cluster is a set of processes that ends with its test. Its methods are for the test's goroutine.
type Cluster struct {
	Nodes []*Node // named n1, n2 and so on

	t       testing.TB
	options Options
	network *network
	planned int
}

// New lays a cluster out, and starts nothing.
func New(t testing.TB, options Options) *Cluster {
	c := &Cluster{t: t, options: options, network: newNetwork()}
	t.Cleanup(c.network.close)
	for range options.Nodes {
		c.Plan()
	}
	return c
}

// Start returns a cluster whose nodes are all ready.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	c := New(t, options)
	StartAll(c.Nodes...)
	return c
}

// StartAll starts nodes at the same moment, and waits until they are ready.
func StartAll(nodes ...*Node) {
	for _, n := range nodes {
		n.Start()
	}
	for _, n := range nodes {
		n.AwaitReady()
	}
}

// Plan adds a node to the peers of every later start, and does not start it.
func (c *Cluster) Plan() *Node {
	c.planned++
	n := &Node{
		Name: fmt.Sprint("n", c.planned), Dir: c.t.TempDir(), URL: c.options.NATS,
		cluster: c, listen: FreeAddress(c.t), route: FreeAddress(c.t),
	}
	if n.URL == "" {
		n.URL = "nats://" + n.listen
	}
	n.advertised = n.route
	if c.options.Proxies {
		n.advertised = FreeAddress(c.t)
		if err := c.network.proxy(n.Name, n.advertised, n.route); err != nil {
			c.t.Fatal(err)
		}
	}
	c.Nodes = append(c.Nodes, n)
	return n
}

// Retire takes a node that has stopped out of Nodes, and out of the peers of every later start.
func (c *Cluster) Retire(n *Node) {
	c.Nodes = slices.DeleteFunc(slices.Clone(c.Nodes), func(other *Node) bool { return other == n })
}

// Add starts one more node, and waits until it is ready.
func (c *Cluster) Add() *Node {
	n := c.Plan()
	StartAll(n)
	return n
}
