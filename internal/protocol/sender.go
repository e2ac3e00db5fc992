package protocol

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/internal/activity"
	"github.com/joinbus/joinbus/internal/fault"
)

// sender is the writing end of a stream. Its owner holds the lock around every
// send, since the heartbeat sends too.
type sender struct {
	sync.Mutex
	link
	ctx    context.Context
	cancel context.CancelCauseFunc
	to     string

	// answers is subscribed with the first frame that needs one, so a result of
	// a single frame costs no subscription.
	answers *nats.Subscription
	inbox   string
	heard   chan struct{}
	acked   atomic.Int64
	sent    int64

	heartbeat *time.Timer
	finished  bool
	// keep, if set, takes the frames in place of a receiver.
	keep func(*nats.Msg) error
}

// newSender returns a stream whose context also ends when the receiver cancels or is gone.
func newSender(ctx context.Context, l link, to string) *sender {
	s := &sender{link: l, to: to, heard: make(chan struct{}, 1)}
	ctx, s.cancel = context.WithCancelCause(ctx)
	s.ctx = context.WithValue(ctx, interruptKey{}, s.cancel)
	return s
}

// keepAlive calls beat at every heartbeat, and ends the stream if that fails. The frames
// that it sends show that the sender lives, and their answers that the receiver does.
func (s *sender) keepAlive(beat func() error) {
	s.Lock()
	defer s.Unlock()
	s.heartbeat = time.AfterFunc(s.timing.heartbeat, func() {
		s.Lock()
		defer s.Unlock()
		if s.finished || s.ctx.Err() != nil {
			return
		}
		if err := beat(); err != nil {
			s.cancel(err)
			return
		}
		s.heartbeat.Reset(s.timing.heartbeat)
	})
}

// send publishes a frame, in parts if one message cannot hold it. It waits for
// room in the window, except for the last message of the stream.
func (s *sender) send(frame *nats.Msg) error {
	if s.keep != nil {
		return s.keep(frame)
	}
	if s.finished { // by a relayed frame
		return nil
	}
	for size := s.maxBody(); len(frame.Data) > size; {
		part := newFrame(rowsFrame, frame.Data[:size])
		part.Header.Set(partHeader, "true")
		if err := s.sendMessage(part); err != nil {
			return err
		}
		frame.Data = frame.Data[size:]
	}
	return s.sendMessage(frame)
}

func (s *sender) sendMessage(msg *nats.Msg) error {
	number := strconv.FormatInt(s.sent+1, 10)
	switch kindOf(msg) {
	case rowsFrame:
		if err := s.awaitRoom(); err != nil {
			return err
		}
		msg.Reply = s.inbox + number
	case endFrame, errorFrame:
		s.finished = true
	}
	msg.Subject = s.to
	msg.Header.Set(sequenceHeader, number)
	s.sent++
	return s.publish(msg)
}

func (s *sender) awaitRoom() error {
	if s.answers == nil {
		s.inbox = s.conn.NewInbox() + "."
		answers, err := s.conn.Subscribe(s.inbox+"*", s.hear)
		if err != nil {
			return connectionError(err)
		}
		s.answers = answers
	}
	request := activity.From(s.ctx)
	defer request.SetBlocked(false)
	for s.sent-s.acked.Load() >= window {
		request.SetBlocked(true)
		select {
		case <-s.heard:
		case <-s.ctx.Done():
			return stopped(s.ctx)
		case <-time.After(s.timing.receiverSilence):
			s.cancel(fault.New(s.lost, "%s answered no frame for %s; reply to each frame to get the next", s.peer, s.timing.receiverSilence))
		}
	}
	return nil
}

// hear takes an answer. An acknowledgement covers every earlier frame too.
func (s *sender) hear(answer *nats.Msg) {
	switch {
	case noResponders(answer):
		s.cancel(s.errGone())
	case string(answer.Data) == cancelAnswer:
		s.cancel(fault.New(fault.Cancelled, "%s cancelled the request", s.peer))
	case string(answer.Data) != waitAnswer:
		if number, err := strconv.ParseInt(answer.Subject[len(s.inbox):], 10, 64); err == nil && number > s.acked.Load() {
			s.acked.Store(number)
		}
	}
	select {
	case s.heard <- struct{}{}:
	default:
	}
}

func (s *sender) close() {
	s.cancel(nil)
	s.Lock()
	defer s.Unlock()
	s.finished = true
	if s.heartbeat != nil {
		s.heartbeat.Stop()
	}
	if s.answers != nil {
		_ = s.answers.Unsubscribe() // fails only if the connection has closed
	}
}
