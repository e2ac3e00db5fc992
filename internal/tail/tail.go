// Package tail follows a JetStream stream from a sequence on, in order and with
// no message missed, across the loss of servers. It acknowledges nothing.
package tail

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/election"
	"github.com/joinbus/joinbus/internal/source"
)

const (
	// Reserve is the memory that a tail may take: its queue, and what is on the way there.
	Reserve = 2 * queueBytes

	// stall is how long a consumer may bring nothing of what the stream has before it is replaced.
	// The next gets twice as long, up to maxStalls times, in case the server is only slow.
	stall, maxStalls = 500 * time.Millisecond, 3
	// A server that is not the leader ignores requests, and an election takes up to 9 s.
	attemptTimeout = time.Second
	patience       = 30 * time.Second
)

// Persist repeats an idempotent request while a stream has no leader.
func Persist(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return election.Outlast(ctx, attemptTimeout, request)
}

// Look returns a stream whose cached description comes from its leader.
func Look(ctx context.Context, js jetstream.JetStream, name string) (stream jetstream.Stream, err error) {
	err = Persist(ctx, func(ctx context.Context) error {
		if stream, err = js.Stream(ctx, name); err != nil {
			return err
		}
		if cluster := stream.CachedInfo().Cluster; cluster != nil && cluster.Leader == "" {
			return nats.ErrNoResponders // a replica answered, which may be behind
		}
		return nil
	})
	return stream, err
}

// Tail serves one goroutine.
type Tail struct {
	js     jetstream.JetStream
	tap    *source.Tap
	stream string
	wake   chan<- struct{}

	// Position is the sequence of the last message taken.
	Position uint64
	last     uint64 // that the stream is known to have had
	// settled is a sequence up to which the stream has no message after Position.
	settled uint64
	behind  time.Time // since when the stream is known to have more, while nothing came
	stalls  int       // consumers in a row that brought nothing
	feed    *feed     // nil until the first Check
}

// New returns a tail that starts after a sequence. It signals wake, without blocking, when there are messages to take.
func New(js jetstream.JetStream, tap *source.Tap, stream string, after uint64, wake chan<- struct{}) *Tail {
	return &Tail{js: js, tap: tap, stream: stream, Position: after, wake: wake}
}

// Before returns the sequence after which a stream's messages were stored at a time or later.
func Before(ctx context.Context, js jetstream.JetStream, stream *jetstream.StreamInfo, at time.Time) (uint64, error) {
	consumer, err := newConsumer(ctx, js, stream, jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &at})
	if err != nil {
		return 0, err
	}
	defer dropConsumer(js, consumer)
	return consumer.CachedInfo().Delivered.Stream, nil
}

func (t *Tail) open(ctx context.Context, stream *jetstream.StreamInfo) (err error) {
	t.Close()
	t.feed, err = openFeed(ctx, t.js, t.tap, stream, t.Position, t.wake)
	t.behind = time.Time{}
	return err
}

// Take returns the next messages that have come, which may be none: at most so many, and none after a sequence.
// They are valid until the next call.
func (t *Tail) Take(most int, upTo uint64) []source.Message {
	if t.feed == nil {
		return nil
	}
	taken, past, newest := t.feed.take(most, upTo)
	if past {
		t.settled = max(t.settled, upTo)
	}
	if len(taken) == 0 {
		return nil
	}
	t.Position, t.last, t.behind, t.stalls = taken[len(taken)-1].Seq, max(t.last, newest), time.Time{}, 0
	return taken
}

// Reached returns a sequence up to which every message that the stream still has was taken.
func (t *Tail) Reached() uint64 { return max(t.Position, t.settled) }

// Pending returns how many sequences after that one the stream is known to have used.
func (t *Tail) Pending() uint64 { return t.last - min(t.last, t.Reached()) }

// Check returns the stream as it is now. It starts the consumer, and replaces one that has stopped.
// The owner calls it now and then, and whenever messages are overdue.
func (t *Tail) Check(ctx context.Context) (*jetstream.StreamInfo, error) {
	stream, err := Look(ctx, t.js, t.stream)
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	t.last = info.State.LastSeq
	if t.feed == nil {
		return info, t.open(ctx, info)
	}
	waiting, received, broken := t.feed.state()
	switch {
	case waiting > 0:
	case broken:
		err = t.open(ctx, info)
	case t.Pending() == 0:
	case t.behind.IsZero():
		t.behind = time.Now()
	case time.Since(t.behind) > stall<<t.stalls:
		err = t.unstall(ctx, info, received)
	}
	return info, err
}

// unstall tells a stream whose last messages were removed from a consumer that has stopped.
// Only the leader can, since the consumer may be on a replica that is behind.
func (t *Tail) unstall(ctx context.Context, info *jetstream.StreamInfo, received uint64) error {
	next, err := source.Next(ctx, t.js, t.stream, t.Position)
	if _, now, _ := t.feed.state(); err != nil || now != received {
		return err
	}
	if next == nil || next.Seq > info.State.LastSeq {
		t.settled, t.behind = info.State.LastSeq, time.Time{}
		return nil
	}
	t.stalls = min(t.stalls+1, maxStalls)
	return t.open(ctx, info)
}

// Drain passes on every message up to a sequence, waiting on the tail's wake for those that have not come.
func (t *Tail) Drain(ctx context.Context, upTo uint64, wake <-chan struct{}, visit func([]source.Message) error) error {
	const most = 8192
	for {
		if messages := t.Take(most, upTo); messages != nil {
			if err := visit(messages); err != nil {
				return err
			}
			continue
		}
		if t.Reached() >= upTo {
			return nil
		}
		if err := t.Await(ctx, upTo, wake); err != nil {
			return err
		}
	}
}

// ErrShrunk means that a stream is not the one that was being read.
var ErrShrunk = errors.New("the stream was made anew while it was being read")

// Await returns once there may be more to take, of the messages up to a sequence that the stream has had.
func (t *Tail) Await(ctx context.Context, upTo uint64, wake <-chan struct{}) error {
	if t.feed != nil {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-wake:
			return nil
		case <-time.After(stall / 2):
		}
	}
	info, err := t.Check(ctx)
	switch {
	case err != nil:
		return err
	case info.State.LastSeq < upTo:
		return ErrShrunk
	}
	return nil
}

// Close ends the consumer. Check would start another.
func (t *Tail) Close() {
	if t.feed != nil {
		t.feed.close()
		dropConsumer(t.js, t.feed.consumer)
		t.feed = nil
	}
}
