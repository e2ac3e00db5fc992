package proctest

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is one run of joinbus serve. It is killed when its test ends.
type Process struct {
	t       testing.TB
	command *exec.Cmd
	log     lockedBuffer
	ready   chan struct{}
	url     string
	exited  chan struct{}
	exit    error
}

// Serve starts joinbus serve with these flags, and does not wait.
func Serve(t testing.TB, env []string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, ready: make(chan struct{}), exited: make(chan struct{})}
	p.command = exec.Command(Binary(t), append([]string{"serve"}, args...)...)
	p.command.Env, p.command.Stderr = append(os.Environ(), env...), &p.log
	DieWithParent(p.command)
	stdout, err := p.command.StdoutPipe()
	if err == nil {
		err = p.command.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		line, _ := bufio.NewReader(stdout).ReadString('\n') // an early end shows in the exit status
		if url, ok := strings.CutPrefix(strings.TrimSpace(line), "ready "); ok {
			p.url = url
			close(p.ready)
		}
		p.exit = p.command.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			log := p.Log()
			t.Logf("joinbus serve %s\n%s", strings.Join(args, " "), log[max(0, len(log)-logTail):])
		}
	})
	return p
}

// logTail is how much of each process's log a failed test shows.
const logTail = 3000

// AwaitReady returns the URL of the ready line.
func (p *Process) AwaitReady() string {
	p.t.Helper()
	select {
	case <-p.ready:
	case <-p.exited:
		p.t.Fatalf("%s ended before it was ready: %v", p.command, p.exit)
	case <-time.After(Patience):
		p.t.Fatalf("%s is not ready after %v", p.command, Patience)
	}
	return p.url
}

// AwaitExit returns nil if the process ends with status 0.
func (p *Process) AwaitExit() error {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s still runs after %v", p.command, Patience)
	}
	return p.exit
}

// Running reports whether the process has not ended.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Log returns what the process has written to stderr.
func (p *Process) Log() string { return p.log.String() }

// PID returns the process's number.
func (p *Process) PID() int { return p.command.Process.Pid }

// Kill ends the process as kill -9 does, and waits.
func (p *Process) Kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

// Stop sends SIGTERM, and fails the test unless the process then ends with status 0.
func (p *Process) Stop() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	if err := p.AwaitExit(); err != nil {
		p.t.Fatalf("%s: %v", p.command, err)
	}
}

// Pause freezes the process until Resume.
func (p *Process) Pause() { p.signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() { p.signal(syscall.SIGCONT) }

func (p *Process) signal(signal syscall.Signal) {
	_ = p.command.Process.Signal(signal) // fails only if it has ended
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// Node is a place in a cluster, which one process after another takes. The methods of Process concern the latest.
type Node struct {
	*Process
	Name, Dir string
	URL       string   // for clients; it stays the same across restarts
	Args      []string // further flags of its next start

	cluster                   *Cluster
	listen, route, advertised string
}

// Start starts the node's next process, and does not wait.
func (n *Node) Start() {
	c := n.cluster
	args := []string{"--data", n.Dir, "--name", n.Name}
	if c.options.NATS != "" {
		args = append(args, "--nats", c.options.NATS)
	} else {
		var peers []string
		for _, peer := range c.Nodes {
			peers = append(peers, peer.advertised)
		}
		args = append(args, "--listen", n.listen, "--cluster-listen", n.route, "--peers", strings.Join(peers, ","))
	}
	if c.options.Proxies {
		args = append(args, "--cluster-advertise", n.advertised)
	}
	n.Process = Serve(c.t, c.options.Env, append(append(args, c.options.Args...), n.Args...)...)
}

// Isolate holds back all that the node's routes carry, as a broken cable does, until Heal.
func (n *Node) Isolate() { n.cut(stalled) }

// Sever closes the node's routes and refuses new ones until Heal.
func (n *Node) Sever() { n.cut(severed) }

// Heal undoes Isolate and Sever.
func (n *Node) Heal() { n.cut(whole) }

func (n *Node) cut(state linkState) {
	if !n.cluster.options.Proxies {
		n.cluster.t.Fatal("cutting routes needs Options.Proxies")
	}
	n.cluster.network.set(n.Name, state)
}
