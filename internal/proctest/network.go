package proctest

import (
	"io"
	"net"
	"regexp"
	"sync"
)

type linkState int

const (
	whole linkState = iota
	stalled
	severed
)

// network is a TCP proxy in front of each node's route port.
type network struct {
	running sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	states  map[string]linkState // by node
	links   map[*link]bool
	open    []net.Listener
	closed  bool
}

// link is one connection through a proxy.
type link struct {
	dialer, target net.Conn
	from, to       string // from is empty until the dialer has said its name
}

func (l *link) close() {
	l.dialer.Close()
	l.target.Close()
}

func newNetwork() *network {
	w := &network{states: map[string]linkState{}, links: map[*link]bool{}}
	w.changed = sync.NewCond(&w.mu)
	return w
}

func (w *network) proxy(node, address, target string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	w.open = append(w.open, listener)
	w.running.Go(func() {
		for {
			dialer, err := listener.Accept()
			if err != nil {
				return
			}
			w.running.Go(func() { w.carry(&link{dialer: dialer, to: node}, target) })
		}
	})
	return nil
}

func (w *network) carry(l *link, target string) {
	var err error
	if l.target, err = net.Dial("tcp", target); err != nil {
		l.dialer.Close()
		return
	}
	w.mu.Lock()
	w.links[l] = true
	if w.closed {
		l.close()
	}
	w.mu.Unlock()
	w.running.Go(func() { w.pump(l, l.dialer, l.target) })
	w.pump(l, l.target, l.dialer)
	w.mu.Lock()
	delete(w.links, l)
	w.mu.Unlock()
}

// serverName finds the name in the INFO with which a NATS server opens a route.
var serverName = regexp.MustCompile(`"server_name":"([^"]+)"`)

func (w *network) pump(l *link, to io.Writer, from net.Conn) {
	defer l.close()
	buffer := make([]byte, 64<<10)
	for named := from != l.dialer; ; {
		n, err := from.Read(buffer)
		if !named {
			if match := serverName.FindSubmatch(buffer[:n]); match != nil {
				w.mu.Lock()
				l.from, named = string(match[1]), true
				w.mu.Unlock()
			}
		}
		if !w.passes(l) || err != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (w *network) state(l *link) linkState { return max(w.states[l.from], w.states[l.to]) }

// passes waits while the link is stalled, and reports whether it is then whole.
func (w *network) passes(l *link) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.state(l) == stalled && !w.closed {
		w.changed.Wait()
	}
	return w.state(l) == whole
}

func (w *network) set(node string, state linkState) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.states[node] = state
	for l := range w.links {
		if w.state(l) == severed {
			l.close()
		}
	}
	w.changed.Broadcast()
}

func (w *network) close() {
	w.mu.Lock()
	w.closed = true
	for _, listener := range w.open {
		listener.Close()
	}
	for l := range w.links {
		l.close()
	}
	w.changed.Broadcast()
	w.mu.Unlock()
	w.running.Wait()
}
