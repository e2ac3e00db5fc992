package standing

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/source"
	"github.com/joinbus/joinbus/internal/standing/circuit"
	"github.com/joinbus/joinbus/internal/tail"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

const (
	// A step takes the messages that have come, up to a number that aims at one frame of stepBytes.
	// That starts at one, so a session gets past the step for which the last had too little memory.
	maxStep, stepBytes = 16384, 640 << 10
	// leastBacklog is the fewest waiting messages that are worth a step while the last is being stored.
	leastBacklog = 256

	// A session looks at its streams and buckets this often; with an interval, to advance time, more often.
	tick, intervalTick = time.Second, 200 * time.Millisecond
)

// output takes what a session yields.
type output interface {
	// begin is called when the session has rebuilt its state.
	begin(ctx context.Context, s *session) error
	// publish adds a step's rows, which may be nil, and dead letters to the state. It returns the size of the rows' frames.
	publish(ctx context.Context, s *session, rows *vector.Batch, letters []letter) (bytes int, err error)
	// settle waits until the last step is out.
	settle() error
	// rest is called between steps, at each tick.
	rest(ctx context.Context, s *session) error
}

// session is one run of a join, on one plan, from a checkpoint until something fails.
type session struct {
	*Service
	*planner
	*planned
	out   output
	state checkpoint
	// unsaved means that the state or the schemas have changed in a way that is worth saving.
	unsaved bool
	letters []letter // for the next step to publish

	memory  *joinstate.Account
	closers []func()
	wake    chan struct{}

	inputs   []*stream
	stepSize int
	stepped  *stream // by the last step
	backlog  bool    // the last step left as many messages as it took

	stores           []*circuit.Store // for each lookup, and then each mirror
	versions         [][]uint64       // of what each lookup's query last read
	buckets, mirrors []*bucket        // the mirrors are among the buckets
	hasQueries       bool
	generation       uint64 // grows when the catalog or a mirror changes
	bound            time.Time
	reported         int64 // state.Reported when the session began

	// These are nil without an interval.
	time    *circuit.Timekeeper
	windows *windows
	rebuilt bool // the windows have the rows that they had at the checkpoint
}

// stream is the input of a stream.
type stream struct {
	*input
	side int
	// fresh is a sequence up to which the messages are older than the lookups.
	fresh uint64
	// end is where the stream ended at an earlier look. It is kept until the tail is there, and nil afterwards.
	end *jetstream.StreamInfo
}

// runSession always returns an error, with the state of the last whole step.
func (s *Service) runSession(ctx context.Context, p *planner, state checkpoint, out output) (err error) {
	n := &session{
		Service: s, planner: p, out: out, state: state.clone(), reported: state.Reported,
		memory: s.Budget.Open(), wake: make(chan struct{}, 1), stepSize: 1,
	}
	defer n.close()
	defer guard(&err)
	if n.planned, err = p.resample(ctx); err != nil {
		return err
	}
	if err := n.open(ctx); err != nil {
		return err
	}
	if err := out.begin(ctx, n); err != nil {
		return err
	}
	return n.run(ctx)
}

func (s *session) close() {
	for _, closer := range s.closers {
		closer()
	}
	s.memory.Close()
}

func (s *session) open(ctx context.Context) (err error) {
	var timelines [2]circuit.Timeline
	for side, in := range s.Streams {
		place := s.places[in.Table.Source]
		at, known := s.state.Streams[place]
		if !known {
			if at, err = startOf(ctx, s.clients, in.Table.Source, &s.Start); err != nil {
				return err
			}
		}
		if at, err = s.reconcile(ctx, in.Table.Source, at); err != nil {
			return err
		}
		after := at.Sequence
		if s.Interval != nil {
			if at.Timeline == nil {
				at.Timeline = new(circuit.NewTimeline(at.Sequence))
			}
			timelines[side], after = *at.Timeline, at.Timeline.From.Sequence
		}
		s.state.Streams[place] = at
		opened, err := s.newInput(in, after)
		if err != nil {
			return err
		}
		s.inputs = append(s.inputs, &stream{input: opened, side: side})
	}
	if err := s.openLookups(ctx); err != nil {
		return err
	}
	for _, in := range s.inputs {
		if _, err := in.tail.Check(ctx); err != nil {
			return sourceError(&in.from, err)
		}
	}
	if s.Interval == nil {
		return nil
	}
	s.time = s.Interval.NewTimekeeper([2]circuit.Patience{s.patience(s.Interval.Sides[0]), s.patience(s.Interval.Sides[1])}, timelines)
	s.windows = s.openWindows(ctx, s.Interval)
	s.closers = append(s.closers, s.windows.close)
	return s.replay(ctx, timelines)
}

// reconcile moves a position to a stream that has been made anew.
func (s *session) reconcile(ctx context.Context, from *plan.Source, at position) (position, error) {
	moved, err := at.renewed(ctx, s.clients, from)
	if moved == nil || err != nil {
		return at, err
	}
	reason := fmt.Sprintf("the stream was made anew, or has lost its end, after message %d; the join goes on after message %d", at.Sequence, moved.Sequence)
	s.letters = append(s.letters, letterOf(from, source.Message{Seq: at.Sequence}, reason))
	if at.Timeline != nil {
		moved.Timeline = &circuit.Timeline{From: circuit.Mark{Sequence: moved.Sequence}, Watermark: at.Timeline.Watermark}
	}
	return *moved, nil
}

// replay rebuilds the windows from the messages that the checkpoint has already joined.
func (s *session) replay(ctx context.Context, timelines [2]circuit.Timeline) error {
	for {
		in := s.inputs[s.time.Behind()]
		if in.tail.Reached() >= s.state.Streams[in.place].Sequence {
			in = s.inputs[1-in.side]
		}
		upTo, previous := s.state.Streams[in.place].Sequence, in.tail.Position
		if in.tail.Reached() >= upTo {
			break
		}
		messages := in.tail.Take(maxStep, upTo)
		if messages == nil && in.tail.Reached() < upTo {
			if err := in.tail.Await(ctx, upTo, s.wake); err != nil {
				return sourceError(&in.from, err)
			}
		} else if messages != nil {
			if err := s.noteMissed(ctx, in, previous, messages); err != nil {
				return err
			}
			if _, _, err := s.join(ctx, in, messages); err != nil {
				return err
			}
		}
	}
	for _, in := range s.inputs {
		if upTo := s.state.Streams[in.place].Sequence; in.tail.Position < upTo {
			if err := s.noteMissed(ctx, in, in.tail.Position, []source.Message{{Seq: upTo + 1}}); err != nil {
				return err
			}
			in.tail.Position = upTo
		}
	}
	s.time.Resume(timelines)
	_, _, err := s.advance(ctx, s.inputs[0], nil, nil)
	s.rebuilt = true
	return err
}

func (s *session) run(ctx context.Context) error {
	period := tick
	if s.Interval != nil {
		period = intervalTick
	}
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		worked, err := s.work(ctx)
		if err != nil {
			return err
		}
		if worked {
			s.rouse()
		}
		// Without a backlog, a step that was computed now would only wait, and so would the messages that it had missed.
		if worked && !s.backlog {
			if err := s.out.settle(); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.wake:
		case <-ticker.C:
			if err := s.look(ctx); err != nil {
				return err
			}
			s.rouse()
		}
	}
}

func (s *session) rouse() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// work takes one step, if there are messages for it.
func (s *session) work(ctx context.Context) (worked bool, err error) {
	for _, b := range s.buckets {
		if err := b.absorb(ctx); err != nil {
			return false, err
		}
	}
	var (
		in       *stream
		previous uint64
		messages []source.Message
	)
	for _, in = range s.turns() {
		previous = in.tail.Position
		if messages = in.tail.Take(s.stepSize, math.MaxUint64); messages != nil {
			break
		}
	}
	if messages == nil {
		return false, nil
	}
	last := messages[len(messages)-1]
	// Whatever was put in a bucket or a table before a message was published is there when the message is joined.
	if last.Seq > in.fresh {
		in.fresh = last.Seq + in.tail.Pending()
		if err := s.freshen(ctx, false); err != nil {
			return false, err
		}
	}
	if err := s.noteMissed(ctx, in, previous, messages); err != nil {
		return false, err
	}
	rows, letters, err := s.join(ctx, in, messages)
	if err != nil {
		return false, err
	}
	at := s.state.Streams[in.place]
	for i := range messages { // a new leader's clock may be behind the old one's
		at.Sequence, at.Time = messages[i].Seq, max(at.Time, messages[i].Time)
	}
	s.state.Streams[in.place], s.state.Read, s.unsaved = at, s.state.Read+int64(len(messages)), true
	bytes, err := s.commit(ctx, rows, letters)
	s.stepped, s.backlog = in, in.tail.Pending() >= uint64(max(len(messages), leastBacklog))
	s.stepSize = max(1, min(maxStep, 4*s.stepSize, len(messages)*stepBytes/max(bytes, 1)))
	return true, err
}

// turns lists the streams that the next step may read, the preferred one first.
func (s *session) turns() []*stream {
	if s.time == nil {
		return s.inputs
	}
	behind, ahead := s.inputs[s.time.Behind()], s.inputs[1-s.time.Behind()]
	switch {
	case behind.tail.Pending() > 0: // to run ahead of a stream that has more would only fill the windows
		return []*stream{behind}
	case behind == s.stepped: // a busy stream has something new after every step
		return []*stream{ahead, behind}
	default:
		return []*stream{behind, ahead}
	}
}

// noteMissed reports the messages that retention removed before they could be read.
func (s *session) noteMissed(ctx context.Context, in *stream, previous uint64, messages []source.Message) error {
	if messages[len(messages)-1].Seq-previous == uint64(len(messages)) {
		return nil
	}
	current, err := tail.Look(ctx, s.clients, source.StreamName(&in.from))
	if err != nil {
		return sourceError(&in.from, err)
	}
	// A gap after the stream's first message is one that deletion or a limit for each subject has left.
	for first, i := current.CachedInfo().State.FirstSeq, 0; i < len(messages) && previous+1 < first; previous, i = messages[i].Seq, i+1 {
		if next := min(messages[i].Seq, first); next > previous+1 {
			reason := fmt.Sprintf("messages %d to %d were removed from the stream while the join still needed them", previous+1, next-1)
			s.letters = append(s.letters, letterOf(&in.from, source.Message{Seq: previous + 1}, reason))
		}
	}
	return nil
}

// join returns the rows of the result that a stream's next messages give.
func (s *session) join(ctx context.Context, in *stream, messages []source.Message) (*vector.Batch, []letter, error) {
	rows, letters, err := in.rows(ctx, messages, s.stores)
	if err != nil || s.time == nil {
		return rows, letters, err
	}
	at := 0
	rows, late := s.time.Admit(in.side, rows, func(origin uint64) int64 {
		for messages[at].Seq < origin {
			at++
		}
		return messages[at].Time / 1000
	})
	last := messages[len(messages)-1]
	s.time.Reach(in.side, last.Seq, last.Time/1000)
	rows, more, err := s.advance(ctx, in, rows, messages)
	return rows, append(append(letters, in.lettersOf(late, messages)...), more...), err
}

// advance gives the windows a stream's rows, if there are any, and the present watermarks.
func (s *session) advance(ctx context.Context, in *stream, rows *vector.Batch, messages []source.Message) (*vector.Batch, []letter, error) {
	if rows == nil {
		rows = vector.NewBatch(s.Interval.Sides[in.side].Types)
	}
	outcome, err := s.windows.step(ctx, circuit.Step{Side: in.side, Rows: rows, Watermarks: s.time.Watermarks(), Again: !s.rebuilt})
	if err != nil {
		return nil, nil, err
	}
	s.unsaved = s.unsaved || s.state.Held != int64(outcome.Held)
	s.state.Held = int64(outcome.Held)
	rows, failures, err := s.After.Run(ctx, s.Budget, outcome.Rows, s.stores)
	return rows, append(in.lettersOf(outcome.Failures, messages), s.inputs[circuit.Left].lettersOf(failures, nil)...), err
}

func (s *session) commit(ctx context.Context, rows *vector.Batch, letters []letter) (int, error) {
	if s.time != nil {
		for side, line := range s.time.Timelines() {
			at := s.state.Streams[s.inputs[side].place]
			s.unsaved = s.unsaved || line.From != at.Timeline.From
			at.Timeline = &line
			s.state.Streams[s.inputs[side].place] = at
		}
	}
	letters, s.letters = append(s.letters, letters...), nil
	return s.out.publish(ctx, s, rows, letters)
}

// look checks on the sources, and lets time pass for the streams that have nothing more.
func (s *session) look(ctx context.Context) error {
	if err := s.freshen(ctx, true); err != nil {
		return err
	}
	for _, in := range s.inputs {
		info, err := in.tail.Check(ctx)
		if err != nil {
			return sourceError(&in.from, err)
		}
		at := s.state.Streams[in.place]
		if at.doubtful(&info.State) {
			return errRestart
		}
		if reached := in.tail.Reached(); reached > max(at.Sequence, at.Gone) {
			at.Gone = reached
			s.state.Streams[in.place], s.unsaved = at, true
		}
		if s.time != nil {
			s.passTime(in, info)
		}
	}
	var rows *vector.Batch
	var letters []letter
	var err error
	if s.time != nil {
		rows, letters, err = s.advance(ctx, s.inputs[0], nil, nil)
	}
	if err == nil {
		_, err = s.commit(ctx, rows, letters)
	}
	if err == nil {
		err = s.out.rest(ctx, s)
	}
	return err
}

// passTime moves a stream's clock to the latest look up to which all has been read. A stream can be
// too busy ever to be found read to its end, and yet have no row for the join.
func (s *session) passTime(in *stream, now *jetstream.StreamInfo) {
	if in.end == nil {
		in.end = now
	}
	for _, info := range []*jetstream.StreamInfo{in.end, now} {
		if in.tail.Reached() < info.State.LastSeq {
			in.end = info
			return
		}
		s.time.Idle(in.side, in.tail.Position, serverTime(info).UnixMicro())
	}
	in.end = nil
}

// pause returns how long to wait before another session, given the last pause.
func pause(err error, last time.Duration) time.Duration {
	switch {
	case errors.Is(err, errRestart):
		return 0
	case errors.Is(err, errUndecided):
		return intervalTick
	default:
		return min(max(2*last, 100*time.Millisecond), 5*time.Second)
	}
}
