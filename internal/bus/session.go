package bus

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/joinstate"
	"github.com/joinbus/joinbus/subjects"
)

// The steps of a context itself. A query's own are not negative.
const (
	InviteStep = -1
	ReportStep = -2
)

var errEnded = errors.New("the join context has ended")

// Session is one node's part of the exchange for one join context. It implements exec.Exchange.
//
// A failure travels with its cause: a node tells the coordinator, which tells
// everyone. A context that lasts probes its peers, so that a lost last message
// shows as a gap and a dead node as silence; an ended one is remembered for a
// while, to drop late messages and to answer probes with its final count.
type Session struct {
	exchange  *Exchange
	id        string
	startedAt int64
	endedAt   int64 // guarded by the exchange's lock
	ended     context.Context
	end       context.CancelCauseFunc

	mu       sync.Mutex
	nodes    []*link // by number in the query; empty until invited
	links    map[string]*link
	memory   *joinstate.Account
	draining bool
}

// link is a session's state towards one other node.
type link struct {
	node, subject string

	publishing sync.Mutex // keeps frames in the order of their numbers
	sent       uint64
	out, in    counter

	// The session's lock guards the rest.
	received uint64
	lanes    map[int]*lane
	gone     bool // its context has ended
	told     bool // that ours has
}

// Traffic counts exchange messages and their payload.
type Traffic struct{ Bytes, Messages int64 }

// Add adds other to t.
func (t *Traffic) Add(other Traffic) {
	t.Bytes += other.Bytes
	t.Messages += other.Messages
}

type counter struct{ bytes, messages atomic.Int64 }

func (c *counter) count(bytes int) {
	c.bytes.Add(int64(bytes))
	c.messages.Add(1)
}

func (c *counter) traffic() Traffic { return Traffic{c.bytes.Load(), c.messages.Load()} }

func newSession(x *Exchange, id string) *Session {
	s := &Session{exchange: x, id: id, startedAt: x.now.Load(), links: map[string]*link{}, memory: x.config.Budget.OpenBuffers()}
	s.ended, s.end = context.WithCancelCause(context.Background())
	return s
}

// ID names the join context.
func (s *Session) ID() string { return s.id }

// Ended is cancelled when the session fails or is closed, with the failure as its cause.
func (s *Session) Ended() context.Context { return s.ended }

// SetNodes numbers the nodes that take part, this one included. The coordinator comes first.
func (s *Session) SetNodes(nodes []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nodes = make([]*link, len(nodes))
	for i, node := range nodes {
		s.nodes[i] = s.link(node)
	}
}

func (s *Session) link(node string) *link {
	l := s.links[node]
	if l == nil {
		self := s.exchange.config.Node
		l = &link{node: node, subject: subjects.Exchange(node, s.id, self), gone: node == self}
		s.links[node] = l
	}
	return l
}

// Traffic returns this node's share of the query's traffic, such that the shares
// add up to the whole: the coordinator counts all that it sent and received, the
// others what they sent each other.
func (s *Session) Traffic() Traffic {
	s.mu.Lock()
	defer s.mu.Unlock()
	var total Traffic
	for _, l := range s.nodes[1:] {
		total.Add(l.out.traffic())
		if s.coordinates() {
			total.Add(l.in.traffic())
		}
	}
	return total
}

// Unheard lists the other nodes from which nothing has come yet.
func (s *Session) Unheard() (nodes []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.nodes {
		if l.received == 0 && !l.gone {
			nodes = append(nodes, l.node)
		}
	}
	return nodes
}

func (s *Session) coordinates() bool {
	return len(s.nodes) > 0 && s.nodes[0].node == s.exchange.config.Node
}

var frameBuffers = sync.Pool{New: func() any { return new([]byte) }}

// publish does not wait for the server. It must be called without the session's lock.
func (s *Session) publish(l *link, f frame) {
	buffer := frameBuffers.Get().(*[]byte)
	*buffer = f.pack(*buffer)
	l.publishing.Lock()
	l.sent++
	f.sequence = l.sent
	*buffer = f.appendTrailer(*buffer)
	l.out.count(len(*buffer))
	err := s.exchange.config.Conn.Publish(l.subject, *buffer)
	l.publishing.Unlock()
	frameBuffers.Put(buffer)
	if err != nil {
		s.Close(fault.New(fault.Unavailable, "%s cannot send to %s: %v", s.exchange.config.Node, l.node, err))
	}
}

// receive runs on the exchange's one delivery goroutine.
func (s *Session) receive(from string, f frame) {
	s.mu.Lock()
	l := s.link(from)
	if s.ended.Err() != nil {
		// Only a sender that may go on to wait for this node needs to know.
		more := f.flags&lastPayload == 0 || len(f.body) < int(f.size)
		answer := f.kind == probeFrame || f.kind == chunkFrame && more && !l.told
		l.told = l.told || answer
		s.mu.Unlock()
		if answer {
			s.publish(l, s.farewell())
		}
		return
	}
	grant, err := s.accept(l, f)
	invited := err == nil && len(s.nodes) == 0 && f.kind == chunkFrame && f.step == InviteStep
	if invited {
		s.nodes = []*link{l}
	}
	s.mu.Unlock()
	if err != nil {
		s.Close(err)
		return
	}
	s.grant(l, int(f.step), grant)
	if invited {
		s.exchange.invited(s)
	}
}

// accept applies a frame, and returns the credit that it earns its sender.
func (s *Session) accept(l *link, f frame) (grant int, err error) {
	if f.sequence <= l.received {
		return 0, nil
	}
	l.in.count(f.wireSize)
	if f.kind == endFrame && len(f.body) > 0 {
		l.gone = true
		cause := new(fault.Error)
		if err := envelope.Unmarshal(f.body, cause); err != nil {
			return 0, err
		}
		return 0, cause
	}
	if l.received++; f.sequence != l.received {
		return 0, fault.New(fault.Unavailable, "a message from %s to %s was lost", l.node, s.exchange.config.Node)
	}
	switch f.kind {
	case chunkFrame:
		return s.store(l.lane(int(f.step)), f)
	case creditFrame:
		lane := l.lane(int(f.step))
		lane.spent -= int(f.size)
		lane.wake()
	case endFrame:
		l.gone = true
		for _, lane := range l.lanes {
			lane.wake()
		}
	case probeFrame:
	}
	return 0, nil
}

func (s *Session) tick(now int64, heard map[string]int64) {
	age := now - s.startedAt
	if age < 2 { // most queries end before a whole tick has passed
		return
	}
	s.mu.Lock()
	invited := len(s.nodes) > 0
	var peers []*link
	for _, l := range s.nodes {
		if !l.gone {
			peers = append(peers, l)
		}
	}
	s.mu.Unlock()
	if !invited && age > lingerTicks {
		s.Close(fault.New(fault.Unavailable, "the plan never reached %s", s.exchange.config.Node))
	}
	for _, l := range peers {
		if min(age, now-heard[l.node]) > silenceTicks {
			s.Close(fault.New(fault.Unavailable, "%s has stopped answering", l.node))
			return
		}
		s.publish(l, frame{kind: probeFrame})
	}
}

// Close ends the session, with nil if this node's part succeeded, and frees what it holds. The first call counts.
func (s *Session) Close(cause error) {
	s.mu.Lock()
	if s.ended.Err() != nil {
		s.mu.Unlock()
		return
	}
	failed := cause != nil
	if !failed {
		cause = errEnded
	}
	s.end(cause)
	var tell []*link
	for _, l := range s.links {
		if !l.gone && (failed && (s.coordinates() || len(s.nodes) == 0 || l == s.nodes[0]) || l.midStep()) {
			l.told = true
			tell = append(tell, l)
		}
		l.lanes = nil
	}
	s.memory.Close()
	s.mu.Unlock()
	s.exchange.retire(s)
	for _, l := range tell {
		s.publish(l, s.farewell())
	}
}

func (s *Session) farewell() frame {
	f := frame{kind: endFrame}
	if cause := context.Cause(s.ended); !errors.Is(cause, errEnded) {
		coded := fault.From(cause)
		// A message may quote a value of any length, and must fit one frame with its code.
		coded.Message = coded.Message[:min(len(coded.Message), s.exchange.chunk/2)]
		f.body, _ = envelope.Marshal(coded) // strings and a number always encode
	}
	return f
}
