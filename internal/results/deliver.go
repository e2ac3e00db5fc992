package results

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/tail"
	"github.com/joinbus/joinbus/subjects"
)

const (
	defaultKeep  = time.Hour
	maxDelivered = 1 << 30
	// A node renews the record of a result that it is writing, and counts as lost when it has not for the lease.
	renewal, lease = 5 * time.Second, 30 * time.Second
	// lastWords is the time that a writer which was stopped has to say so.
	lastWords = 2 * time.Second
)

// Deliver keeps what a statement emits. Its frames end in an error frame if it fails.
func (s *Store) Deliver(ctx context.Context, delivery protocol.Delivery, run func(protocol.Sink) (protocol.Stats, error)) (stats protocol.Stats, err error) {
	record, err := s.claim(ctx, delivery)
	if err != nil {
		return stats, err
	}
	log, err := s.OpenLog(ctx, *record, 0)
	if err == nil {
		defer log.Close()
		err = log.clear(ctx)
	}
	if err == nil {
		stopRenewing := s.renew(ctx, record)
		stats, err = log.write(ctx, run)
		stopRenewing()
	}
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWords)
	defer cancel()
	record.Writing = false
	_ = s.save(ending, record) // or else Tidy sees to it
	return stats, err
}

// claim takes a free name, or one whose earlier result the caller may replace. That keeps its grants.
func (s *Store) claim(ctx context.Context, delivery protocol.Delivery) (*Record, error) {
	record, err := s.Find(ctx, delivery.Name)
	if err != nil {
		return nil, err
	}
	snapshot, err := s.Catalog.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	rights, keep := snapshot.Rights(access.From(ctx)), cmp.Or(delivery.Keep, defaultKeep)
	// A privilege on the cluster would let one who took a name for free hand the rows to its owner.
	if record == nil || record.Join != nil || record.Name != delivery.Name || !rights.Hold(access.Write, record.Object()) {
		if err := rights.Check(access.Create, access.WholeCluster); err != nil {
			return nil, err
		} else if record != nil {
			return nil, ErrTaken(delivery.Name)
		}
		record = &Record{Name: delivery.Name, ID: nuid.Next(), Encoding: delivery.Encoding, Keep: keep, Writing: true}
		return record, s.Create(ctx, record)
	}
	if record.Writing {
		return nil, fault.New(fault.Conflict, "a result is still being delivered under the name %q", record.Name)
	}
	record.Encoding, record.Keep, record.Writing = delivery.Encoding, keep, true
	return record, s.save(ctx, record)
}

func (s *Store) renew(ctx context.Context, record *Record) (stop func()) {
	done := make(chan struct{})
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(renewal):
				_ = s.save(ctx, record) // a lease that runs out fences the log
			}
		}
	})
	return func() {
		close(done)
		renewing.Wait()
	}
}

func (l *Log) clear(ctx context.Context) error {
	if l.Last == 0 {
		return nil
	}
	return unavailable(tail.Persist(ctx, func(ctx context.Context) error { return l.stream.Purge(ctx) }))
}

// frames returns a sink that appends to the log, after so many frames.
func (l *Log) frames(ctx context.Context, count *int64) *protocol.Frames {
	bytes := 0
	return protocol.NewFrames(l.store.Clients.Conn(), l.record.Encoding, func(frame *nats.Msg) error {
		if bytes += len(frame.Data); bytes > maxDelivered {
			return fault.New(fault.TooLarge, "a delivered result may take at most %d MiB", maxDelivered>>20)
		}
		frame.Subject = subjects.Results(l.record.Name)
		protocol.Number(frame, *count+1)
		err := l.Append(ctx, frame)
		if err == nil {
			*count++
		}
		return err
	})
}

// Linger returns a context that ends a little after another, for a writer to finish what is on its way.
func Linger(ctx context.Context) (_ context.Context, release func()) {
	ending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(lastWords, cancel) })
	return ending, func() {
		stop()
		cancel()
	}
}

func (l *Log) write(ctx context.Context, run func(protocol.Sink) (protocol.Stats, error)) (protocol.Stats, error) {
	// A frame that is on its way when the request is stopped must be seen through, or the error frame could not follow it.
	ending, release := Linger(ctx)
	defer release()
	var count int64
	frames := l.frames(ending, &count)
	stats, err := run(frames)
	if err == nil {
		err = frames.End(stats)
	}
	if err != nil {
		_ = l.frames(ending, &count).Fail(cmp.Or(context.Cause(ctx), err)) // with no end frame, the result is not whole anyway
	}
	return stats, err
}

// Replay relays the kept frames of a name, and those still to come, up to the result's last.
func (s *Store) Replay(ctx context.Context, replay protocol.Replay, sink protocol.Sink) error {
	live, err := protocol.LiveSink(sink, "a kept result")
	if err != nil {
		return err
	}
	record, err := s.readable(ctx, replay.Name)
	if err != nil {
		return err
	}
	wake := make(chan struct{}, 1)
	frames := tail.New(s.Clients, s.Tap, subjects.ResultStream(record.Name), 0, wake)
	defer frames.Close()
	due := replay.After + 1
	// A standing join's result has no beginning that a reader could miss.
	anywhere := record.Join != nil && replay.After == 0
	for checked := (time.Time{}); ; {
		if time.Since(checked) >= time.Second {
			if now, err := s.readable(ctx, replay.Name); err != nil || now.ID != record.ID {
				return cmp.Or(err, errChanged)
			} else if info, err := frames.Check(ctx); err != nil {
				return unavailable(err)
			} else if now.Join == nil && !now.Writing && frames.Reached() >= info.State.LastSeq {
				return fault.New(fault.NotFound, "the result %q has no frame number %d; it may have expired", record.Name, due)
			}
			checked = time.Now()
		}
		messages := frames.Take(1, math.MaxUint64)
		if messages == nil {
			select {
			case <-ctx.Done():
				return context.Cause(ctx)
			case <-wake:
			case <-time.After(time.Second):
			}
			continue
		}
		frame := messages[0]
		number, last := protocol.NumberOf(frame.Header)
		switch {
		case frame.Subject != subjects.Results(record.Name) || number < due && due == replay.After+1:
			continue
		case number != due && !anywhere:
			return fault.New(fault.NotFound, "frame %d of the result %q has expired, or the result was replaced", due, record.Name)
		}
		if err := live.Relay(&nats.Msg{Header: frame.Header, Data: frame.Data}); err != nil || last {
			return err
		}
		due, anywhere = number+1, false
	}
}

func (s *Store) readable(ctx context.Context, name string) (*Record, error) {
	record, err := s.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	object := access.Object{Kind: access.Result, Name: name}
	if record != nil {
		object.ID, object.Owner = record.ID, record.Owner
	}
	if err := s.Check(ctx, access.Read, object); err != nil || record != nil {
		return record, err
	}
	return nil, fault.New(fault.NotFound, "no result is kept under the name %.80q", name)
}
