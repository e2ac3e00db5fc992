package protocol

import (
	"context"
	"encoding/json"
	"log/slog"
	"runtime/debug"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/activity"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/subjects"
)

// maxRequests is how many requests one node holds at once, running or waiting.
const maxRequests = 1024

// Server answers the requests that reach one node.
type Server struct {
	link
	handler Handler
	gate    Gate
	board   *activity.Board
	logger  *slog.Logger

	ctx           context.Context
	stop          context.CancelCauseFunc
	subscriptions []*nats.Subscription

	mu      sync.Mutex // orders the start of a request against Close
	running sync.WaitGroup
	slots   chan struct{}
}

// Serve joins the queue group on every request subject.
func Serve(conn *nats.Conn, handler Handler, gate Gate, board *activity.Board, logger *slog.Logger) (*Server, error) {
	return serve(conn, handler, gate, board, logger, defaultTiming)
}

func serve(conn *nats.Conn, handler Handler, gate Gate, board *activity.Board, logger *slog.Logger, timing timing) (*Server, error) {
	s := &Server{
		link:    link{conn: conn, timing: timing, peer: "the client", lost: fault.Cancelled, inboxesOnly: conn.AuthRequired()},
		handler: handler, gate: gate, board: board, logger: logger, slots: make(chan struct{}, maxRequests),
	}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	for subject, answer := range map[string]func([]byte, *reply) error{
		subjects.Query: s.query, subjects.Load: s.load, subjects.Register: s.register, subjects.Status: s.status,
		subjects.Backup: s.backup, subjects.Restore: s.restore, subjects.Drain: s.drain,
	} {
		answer := gate.guard(subject, answer)
		for _, pattern := range []string{subject, subjects.FromEach(subject)} {
			subscription, err := conn.QueueSubscribe(pattern, subjects.QueueGroup, func(msg *nats.Msg) { s.accept(subject, msg, answer) })
			if err != nil {
				s.Close()
				return nil, connectionError(err)
			}
			s.subscriptions = append(s.subscriptions, subscription)
		}
	}
	for _, subject := range subjects.Discovery() {
		subscription, err := conn.Subscribe(subject, s.discover)
		if err != nil {
			s.Close()
			return nil, connectionError(err)
		}
		s.subscriptions = append(s.subscriptions, subscription)
	}
	if err := conn.Flush(); err != nil {
		s.Close()
		return nil, connectionError(err)
	}
	return s, nil
}

// Close takes no more requests, cancels those that are running, and waits for them.
func (s *Server) Close() {
	for _, subscription := range s.subscriptions {
		_ = subscription.Unsubscribe() // fails only if the connection has closed
	}
	s.mu.Lock()
	s.stop(fault.New(fault.Unavailable, "the node is shutting down"))
	s.mu.Unlock()
	s.running.Wait()
	// The clients learn sooner from these last frames than from silence.
	_ = s.conn.FlushTimeout(s.timing.cancelGrace)
}

func (s *Server) accept(subject string, msg *nats.Msg, answer func([]byte, *reply) error) {
	// A frame arrives here only if a client named a request subject as its reply subject.
	if !s.mayAnswer(msg.Reply) || kindOf(msg) != "" {
		return
	}
	caller, err := s.gate.identify(msg)
	r := newReply(access.With(s.ctx, caller), s.link, msg.Reply)
	if s.gate.Departed != nil {
		header := msg.Header
		r.departed = func() bool { return s.gate.Departed(header) }
	}
	s.track(subject, r)
	if err == nil {
		err = s.start(msg.Data, r, answer)
	}
	if err != nil {
		s.conclude(r, err)
	}
}

func (s *Server) start(body []byte, r *reply, answer func([]byte, *reply) error) error {
	if len(body) > maxRequest {
		return fault.New(fault.TooLarge, "the request is larger than the limit of %d MiB", maxRequest>>20)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return stopped(s.ctx)
	}
	select {
	case s.slots <- struct{}{}:
	default:
		return fault.New(fault.Busy, "the node already holds %d requests; try again later", maxRequests)
	}
	s.running.Go(func() {
		var err error
		defer func() {
			if cause := recover(); cause != nil {
				s.logger.Error("a request panicked", "panic", cause, "stack", string(debug.Stack()))
				err = fault.New(fault.Internal, "the request panicked: %v", cause)
			}
			s.conclude(r, err)
			<-s.slots
		}()
		err = answer(body, r)
	})
	return nil
}

func (s *Server) conclude(r *reply, err error) {
	defer r.close()
	r.untrack(Stats{}, r.reason(err))
	if err == nil {
		return
	}
	if err := r.fail(err); err != nil {
		s.logger.Warn("an error frame could not be sent", "error", err)
	}
}

func (s *Server) query(body []byte, r *reply) error {
	query, encoding, stream, err := parseQuery(body)
	if err != nil {
		r.encoding = encoding
		return err
	}
	activity.From(r.ctx).Describe(query.SQL)
	return r.run(encoding, stream, func() (Stats, error) { return s.handler.Query(r.ctx, query, r) })
}

func (s *Server) register(body []byte, r *reply) error {
	o := parseOptions(body, "")
	registration := &Registration{Table: o.required("table"), Path: o.required("path"), Replace: o.flag("replace", false)}
	encoding, stream := o.choice("encoding", jsonEncoding, msgpackEncoding, nativeEncoding), o.flag("stream", false)
	if err := o.finish(); err != nil {
		return err
	}
	return r.run(encoding, stream, func() (Stats, error) { return s.handler.Register(r.ctx, registration) })
}

func (s *Server) status(body []byte, r *reply) error {
	o := parseOptions(body, "")
	stream := o.flag("stream", false)
	if err := o.finish(); err != nil {
		return err
	}
	if err := r.begin(jsonEncoding, stream); err != nil {
		return err
	}
	status, err := s.handler.Status(r.ctx)
	if err != nil {
		return err
	}
	if status.Tables == nil {
		status.Tables = []TableStatus{}
	}
	if body, err = json.Marshal(status); err != nil {
		return err
	}
	return r.endWith(body)
}
