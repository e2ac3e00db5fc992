package replica

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/subjects"
)

// answer is the reply to any request of one node to another.
type answer[Result any] struct {
	Error  *fault.Error `msgpack:",omitempty"`
	Result Result
}

type nothing struct{}

// Listen answers the other nodes. From then on they may give this one jobs.
func (s *Steward) Listen() error {
	control, rows := s.config.Control, s.config.Rows
	if rows == nil {
		return nil
	}
	return errors.Join(
		s.subscribe(control, subjects.RingChanged, func(*nats.Msg) {
			notify(s.ringNews)
			notify(s.pingNews) // every node sends this as it starts
		}),
		handle(s, rows, subjects.ReplicaFetch, s.readPiece),
		handle(s, control, subjects.ReplicaTakeOver, s.takeOver),
		handle(s, control, subjects.ReplicaInventory, func(ctx context.Context, _ nothing) (inventory, error) { return s.inventory(ctx) }),
		handle(s, control, subjects.ReplicaPing, func(context.Context, nothing) (nothing, error) { return nothing{}, nil }),
		rows.Flush(), control.Flush(),
	)
}

func (s *Steward) subscribe(conn *nats.Conn, subject string, take nats.MsgHandler) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	subscription, err := conn.Subscribe(subject, take)
	if err == nil {
		s.subscriptions = append(s.subscriptions, subscription)
	}
	return err
}

func handle[Request, Result any](s *Steward, conn *nats.Conn, kind string, work func(context.Context, Request) (Result, error)) error {
	return s.subscribe(conn, subjects.Replica(s.config.Name, kind), func(message *nats.Msg) {
		if !subjects.SafeReply(message.Reply) {
			return
		}
		s.spawn(func() {
			var request Request
			var reply answer[Result]
			err := envelope.Unmarshal(message.Data, &request)
			if err == nil {
				reply.Result, err = work(s.life, request)
			}
			if err != nil {
				reply.Error = fault.From(err)
			}
			if data, err := envelope.Marshal(reply); err == nil {
				_ = message.Respond(data) // the asker takes silence for failure
			}
		})
	})
}

// errSilent and errGone are the ways in which a node fails to answer.
var (
	errSilent = fault.New(fault.Unavailable, "it does not answer")
	errGone   = fault.New(fault.Unavailable, "it is down")
)

// ask makes an idempotent request. It asks twice, since it may be this process that stalled.
func ask[Result, Request any](ctx context.Context, s *Steward, node, kind string, request Request, patience time.Duration) (result Result, err error) {
	data, err := envelope.Marshal(request)
	if err != nil {
		return result, err
	}
	conn := s.config.Control
	if kind == subjects.ReplicaFetch {
		conn = s.config.Rows
	}
	for range 2 {
		attempt, cancel := context.WithTimeout(ctx, patience)
		message, err := conn.RequestWithContext(attempt, subjects.Replica(node, kind), data)
		cancel()
		switch {
		case ctx.Err() != nil:
			return result, context.Cause(ctx)
		case errors.Is(err, nats.ErrNoResponders):
			s.suspects.Store(node, true)
			return result, errGone
		case err == nil:
			var reply answer[Result]
			if err := envelope.Unmarshal(message.Data, &reply); err != nil {
				return result, err
			} else if reply.Error != nil {
				return result, reply.Error
			}
			return reply.Result, nil
		}
	}
	s.suspects.Store(node, true)
	return result, errSilent
}
