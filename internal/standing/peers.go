package standing

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/standing/circuit"
	"github.com/joinbus/joinbus/subjects"
)

// A node calls another with NATS requests. A body that one message cannot hold goes
// in parts, each of which is answered before the next, so none needs a number.
const (
	operationHeader = "Joinbus-Operation"
	shardHeader     = "Joinbus-Shard"
	moreHeader      = "Joinbus-Continues"

	assignOperation = "assign" // look at the records now
	sendOperation   = "send"   // a part of a request; the answer to the last is the first part of the response
	nextOperation   = "next"   // asks for the response's next part
	closeOperation  = "close"

	briefTimeout, callTimeout = 3 * time.Second, time.Minute
	// A shard that has had no request for this long has lost its join, which would step it at every tick.
	shardLease = 2 * time.Minute
	// maxCall bounds a request.
	maxCall = 1 << 30
)

// request has either Open, or Step and Rows.
type request struct {
	Open *circuit.Interval `msgpack:",omitempty"`
	Step *circuit.Step     `msgpack:",omitempty"`
	Rows [][]byte          `msgpack:",omitempty"`
}

type response struct {
	Failure *fault.Error     `msgpack:",omitempty"`
	Outcome *circuit.Outcome `msgpack:",omitempty"`
	Rows    [][]byte         `msgpack:",omitempty"`
}

func message(node, id, operation string) *nats.Msg {
	return &nats.Msg{Subject: subjects.Standing(node), Header: nats.Header{operationHeader: {operation}, shardHeader: {id}}}
}

// nudge has a node start and stop its joins without waiting for its next look.
func (s *Service) nudge(ctx context.Context, node string) {
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	_, _ = s.Conn.RequestMsgWithContext(ctx, message(node, "", assignOperation)) // it looks every tick anyway
}

func (s *Service) tell(node, id, operation string) {
	_ = s.Conn.PublishMsg(message(node, id, operation)) // a shard's lease runs out anyway
}

// cutPart moves the first part of a body into a message.
func (s *Service) cutPart(msg *nats.Msg, body []byte) (rest []byte) {
	size := min(len(body), int(s.Conn.MaxPayload())/2)
	if msg.Data, rest = body[:size], body[size:]; len(rest) > 0 {
		msg.Header.Set(moreHeader, "true")
	}
	return rest
}

func (s *Service) call(ctx context.Context, node, id string, r *request) (*response, error) {
	body, err := envelope.Marshal(r)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer s.whileUp(node, cancel)()
	var received []byte
	for more := true; more; {
		msg := message(node, id, nextOperation)
		if len(body) > 0 {
			msg = message(node, id, sendOperation)
			body = s.cutPart(msg, body)
		}
		part, err := s.Conn.RequestMsgWithContext(ctx, msg)
		if err != nil {
			return nil, fault.New(fault.Unavailable, "%s, which holds part of the join's state, does not answer: %v", node, err)
		}
		received, more = append(received, part.Data...), len(body) > 0 || part.Header.Get(moreHeader) != ""
	}
	var answer response
	if err := envelope.Unmarshal(received, &answer); err != nil {
		return nil, fault.New(fault.Unavailable, "%s has lost its part of the join's state", node)
	} else if answer.Failure != nil {
		return nil, answer.Failure
	}
	return &answer, nil
}

// whileUp calls lost if a node goes down before the function that it returns is called.
func (s *Service) whileUp(node string, lost func()) (stop func()) {
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(intervalTick):
				if !slices.Contains(s.Nodes(), node) {
					lost()
				}
			}
		}
	}()
	return func() { close(done) }
}

// shard is a window that this node holds for a join on another.
type shard struct {
	used time.Time // guarded by the service's shardsLock

	sync.Mutex
	window            *circuit.Window
	closed            bool
	request, response []byte
}

func (h *shard) close() {
	h.Lock()
	defer h.Unlock()
	if h.closed = true; h.window != nil {
		h.window.Close()
		h.window = nil
	}
}

func (s *Service) dropForgottenShards() {
	s.shardsLock.Lock()
	defer s.shardsLock.Unlock()
	for id, held := range s.shards {
		if time.Since(held.used) > shardLease {
			delete(s.shards, id)
			s.running.Go(held.close)
		}
	}
}

func (s *Service) accept(msg *nats.Msg) {
	operation, id := msg.Header.Get(operationHeader), msg.Header.Get(shardHeader)
	s.shardsLock.Lock()
	defer s.shardsLock.Unlock()
	held := s.shards[id]
	switch {
	case s.shards == nil:
	case operation == assignOperation:
		s.running.Go(func() {
			_, _ = s.assign(s.life) // watch reports the error
			_ = msg.Respond(nil)    // nor does the caller rely on an answer
		})
	case operation == closeOperation:
		if delete(s.shards, id); held != nil {
			s.running.Go(held.close)
		}
	default:
		if held == nil {
			held = &shard{}
			s.shards[id] = held
		}
		held.used = time.Now()
		s.running.Go(func() { _ = msg.RespondMsg(s.converse(held, msg)) }) // the caller's wait runs out
	}
}

func (s *Service) converse(h *shard, msg *nats.Msg) *nats.Msg {
	h.Lock()
	defer h.Unlock()
	reply := &nats.Msg{Header: nats.Header{}}
	if msg.Header.Get(operationHeader) == sendOperation && len(h.request) < maxCall {
		if h.request = append(h.request, msg.Data...); msg.Header.Get(moreHeader) != "" {
			return reply
		}
		answer, err := s.perform(h)
		if err != nil {
			answer = response{Failure: fault.From(err)}
		}
		h.request = nil
		h.response, _ = envelope.Marshal(answer) // the caller takes an empty response for a failure
	}
	if h.response = s.cutPart(reply, h.response); len(h.response) == 0 {
		h.response = nil
	}
	return reply
}

func (s *Service) perform(h *shard) (answer response, err error) {
	defer guard(&err)
	var r request
	if err := envelope.Unmarshal(h.request, &r); err != nil {
		return answer, err
	}
	switch {
	case r.Open != nil && h.window == nil && !h.closed:
		h.window = r.Open.NewWindow(s.Budget)
		return answer, nil
	case r.Step == nil || h.window == nil:
		return answer, fault.New(fault.Unavailable, "%s has lost its part of the join's state", s.Node)
	}
	if r.Step.Rows, err = decodeRows(r.Rows, h.window.Sides[r.Step.Side].Types); err != nil {
		return answer, err
	}
	outcome, err := h.window.Step(s.life, *r.Step)
	if err != nil {
		return answer, err
	}
	return response{Outcome: &outcome, Rows: encodeRows(outcome.Rows)}, nil
}
