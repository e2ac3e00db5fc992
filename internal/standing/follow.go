package standing

import (
	"context"
	"errors"
	"time"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// followRetries is how many sessions in a row may fail for want of a node or of NATS before the client is told.
const followRetries = 8

// Follow runs a join on this node for one client, until the context ends. Nothing of it is stored.
func (s *Service) Follow(ctx context.Context, follow *sql.Follow, params []protocol.Param, sink protocol.Sink) error {
	live, err := protocol.LiveSink(sink, "the result of FOLLOW")
	if err != nil {
		return err
	}
	options, err := readOptions(follow.Standing, params, false)
	if err != nil {
		return err
	}
	p, err := s.define(ctx, options)
	if err != nil {
		return err
	}
	out := &follower{live: live, committed: p.firstCheckpoint()}
	for wait := time.Duration(0); ; {
		err := s.runSession(ctx, p, out.committed, out)
		switch code := fault.From(err).Code; {
		case ctx.Err() != nil || out.broken:
			return err
		case errors.Is(err, errRestart):
		case errors.Is(err, errUndecided):
			if out.fields == nil { // tells the client that the join is live
				out.fields = []vector.Field{}
				if err := live.Announce(out.fields); err != nil {
					return err
				}
			}
		case code != fault.Unavailable && code != fault.Conflict:
			return err
		case out.failures == followRetries:
			return fault.New(fault.Unavailable, "%v", err)
		default:
			out.failures++
		}
		wait = pause(err, wait)
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(wait):
		}
	}
}

// follower is the output of a join that has no name.
type follower struct {
	live      protocol.Live
	fields    []vector.Field
	committed checkpoint
	failures  int
	broken    bool // the client may have part of a step
}

func (f *follower) begin(_ context.Context, s *session) error {
	f.fields, f.failures = s.Fields, 0
	return f.live.Announce(s.Fields)
}

func (f *follower) publish(_ context.Context, s *session, rows *vector.Batch, letters []letter) (bytes int, err error) {
	if rows != nil && rows.Len > 0 {
		bytes, err = int(rows.Bytes()), errors.Join(f.live.Emit(resultOf(rows)), f.live.Flush())
	}
	if err == nil && len(letters) > 0 {
		err = f.live.Notify(len(letters), letters[len(letters)-1].String())
	}
	f.committed, f.broken = s.state.clone(), err != nil
	return bytes, err
}

func (*follower) settle() error { return nil }

func (*follower) rest(context.Context, *session) error { return nil }
