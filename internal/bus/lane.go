package bus

import (
	"context"
	"io"
	"math"

	"github.com/joinbus/joinbus/internal/fault"
)

const (
	// A sender may be ahead of the reader on one step by a window between these, as its memory allows.
	// Credit comes back half the least window at a time, so a small step needs none.
	leastWindow, mostWindow = 1 << 20, 4 << 20
	// chunkCost is charged for each chunk beside its bytes, which bounds the number of tiny ones.
	chunkCost  = 256
	maxPayload = math.MaxInt32
)

// lane is one step between this node and one other, in both directions. The session's lock guards it.
type lane struct {
	changed chan struct{} // closed by wake; nil while nobody waits

	sending bool // a payload is going out, and its chunks must stay together
	spent   int  // sent and not yet credited

	partial  []byte   // the payload that is arriving
	ready    [][]byte // whole payloads that nobody has read
	unread   int      // their cost
	owed     int      // received and not yet credited
	started  bool
	finished bool
}

func (l *link) lane(step int) *lane {
	found := l.lanes[step]
	if found == nil {
		if l.lanes == nil {
			l.lanes = map[int]*lane{}
		}
		found = new(lane)
		l.lanes[step] = found
	}
	return found
}

// midStep reports whether the other node is in the middle of sending.
func (l *link) midStep() bool {
	for _, lane := range l.lanes {
		if lane.started && !lane.finished {
			return true
		}
	}
	return false
}

func (n *lane) wake() {
	if n.changed != nil {
		close(n.changed)
		n.changed = nil
	}
}

// credit returns what to grant now. Chunks of an unfinished payload count as
// read, since nobody can read them yet; so a payload may exceed the window.
func (n *lane) credit() int {
	grant := n.owed - n.unread
	if n.finished || grant < leastWindow/2 {
		return 0
	}
	n.owed -= grant
	return grant
}

func (s *Session) grant(l *link, step, bytes int) {
	if bytes > 0 {
		s.publish(l, frame{kind: creditFrame, step: int32(step), size: uint32(bytes)})
	}
}

// await returns a lane once it is ready. It is called with the session's lock, and gives that up while it waits.
func (s *Session) await(ctx context.Context, l *link, step int, ready func(*lane) bool) (*lane, error) {
	for {
		if s.ended.Err() != nil {
			return nil, context.Cause(s.ended)
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		n := l.lane(step)
		if ready(n) {
			return n, nil
		}
		if n.changed == nil {
			n.changed = make(chan struct{})
		}
		changed := n.changed
		s.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		case <-s.ended.Done():
		}
		s.mu.Lock()
	}
}

// Send implements exec.Exchange. It only reads the payload, so one slice may go to several nodes.
func (s *Session) Send(ctx context.Context, step, to int, payload []byte) error {
	if len(payload) == 0 {
		return nil
	}
	return s.send(ctx, step, to, payload, startsPayload)
}

// Finish implements exec.Exchange. A step's only payload never waits for its reader, whatever its size.
func (s *Session) Finish(ctx context.Context, step, to int, payload []byte) error {
	return s.send(ctx, step, to, payload, startsPayload|lastPayload)
}

func (s *Session) send(ctx context.Context, step, to int, payload []byte, flags frameFlags) error {
	if len(payload) > maxPayload {
		return fault.New(fault.TooLarge, "one node cannot send another more than 2 GiB at once")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.nodes[to]
	n, err := s.await(ctx, l, step, func(n *lane) bool { return !n.sending })
	if err != nil {
		return err
	}
	n.sending = true
	defer func() {
		n.sending = false
		n.wake()
	}()
	window := s.window()
	f := frame{kind: chunkFrame, flags: flags, step: int32(step), size: uint32(len(payload))}
	for ; len(payload) > 0 || f.flags&startsPayload != 0; f.flags &^= startsPayload {
		_, err := s.await(ctx, l, step, func(n *lane) bool { return n.spent < window || len(payload) == 0 || l.gone })
		if err != nil || l.gone { // a node that has ended without an error needs no more
			return err
		}
		size := min(len(payload), s.exchange.chunk)
		f.body, payload = payload[:size], payload[size:]
		n.spent += size + chunkCost
		s.mu.Unlock()
		s.publish(l, f)
		s.mu.Lock()
	}
	return nil
}

// window keeps what all the other nodes may send on one step to an eighth of a node's memory.
func (s *Session) window() int {
	return int(min(max(2*s.memory.Portion()/int64(max(len(s.nodes)-1, 1)), leastWindow), mostWindow))
}

// store adds a chunk to its payload, and returns the credit to grant.
func (s *Session) store(n *lane, f frame) (grant int, err error) {
	size := int(f.size)
	if f.flags&startsPayload != 0 {
		// A payload is left unfinished only if its sender gave up on it.
		s.memory.Release(int64(cap(n.partial)))
		n.partial = nil
		if err := s.memory.Charge(int64(size)); err != nil {
			return 0, err
		}
		if len(f.body) < size {
			n.partial = make([]byte, 0, size)
		}
	}
	payload := f.body
	if n.partial != nil {
		n.partial = append(n.partial, f.body...)
		payload = n.partial
	}
	if n.finished || cap(payload) != size {
		return 0, fault.New(fault.Corrupt, "a chunk does not belong to step %d", f.step)
	}
	n.started = true
	n.owed += len(f.body) + chunkCost
	if len(payload) == size {
		n.partial = nil
		n.finished = f.flags&lastPayload != 0
		if size == 0 || s.draining && f.step >= 0 {
			s.memory.Release(int64(size))
		} else {
			n.ready = append(n.ready, payload)
			n.unread += size + chunkCost
		}
		n.wake()
	}
	return n.credit(), nil
}

func (s *Session) take(n *lane) []byte {
	payload := n.ready[0]
	n.ready[0] = nil
	n.ready = n.ready[1:]
	n.unread -= len(payload) + chunkCost
	s.memory.Release(int64(len(payload)))
	return payload
}

// Receive implements exec.Exchange.
func (s *Session) Receive(ctx context.Context, step, from int) (payload []byte, err error) {
	grant := 0
	s.mu.Lock()
	l := s.nodes[from]
	n, err := s.await(ctx, l, step, func(n *lane) bool { return len(n.ready) > 0 || n.finished || l.gone })
	switch {
	case err != nil:
	case len(n.ready) > 0:
		payload, grant = s.take(n), n.credit()
	case n.finished:
		err = io.EOF
	default:
		err = fault.New(fault.Internal, "%s ended without finishing step %d", l.node, step)
	}
	s.mu.Unlock()
	s.grant(l, step, grant)
	return payload, err
}

// Drain discards whatever has come or will come on the query's own steps, so
// that no node waits to send to one that has all it needs.
func (s *Session) Drain() {
	var grants []func()
	s.mu.Lock()
	s.draining = true
	for _, l := range s.links {
		for step, n := range l.lanes {
			if step < 0 || len(n.ready) == 0 {
				continue
			}
			for len(n.ready) > 0 {
				s.take(n)
			}
			bytes := n.credit()
			grants = append(grants, func() { s.grant(l, step, bytes) })
		}
	}
	s.mu.Unlock()
	for _, grant := range grants {
		grant()
	}
}
