package standing

import (
	"context"
	"maps"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/source"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/standing/circuit"
	"github.com/joinbus/joinbus/internal/tail"
)

// checkpoint is all that a join needs to go on from a point. Every message that
// it publishes carries the one that the message completes, as JSON in a header.
type checkpoint struct {
	Version int                  `json:"v"`
	Streams map[sql.Pos]position `json:"streams"`
	// Reported is the time of the newest entry of a bucket that went to the dead letters.
	Reported int64 `json:"reported,omitempty"`

	Read    int64 `json:"read"`
	Rows    int64 `json:"rows"`
	Dead    int64 `json:"dead,omitempty"`
	Late    int64 `json:"late,omitempty"`
	Held    int64 `json:"held,omitempty"`
	Frames  int64 `json:"frames"`
	Letters int64 `json:"letters,omitempty"` // frames of dead letters

	// Staged, unless it is zero, has the first and last sequence of staged frames that have yet to be published.
	Staged [2]uint64 `json:"staged,omitzero"`
}

// position is how far a stream has been joined.
type position struct {
	Sequence uint64 `json:"seq"`
	// Time, in nanoseconds, is no earlier than that of any message up to Sequence.
	Time int64 `json:"time"`
	// Gone, if it is past Sequence, says that the messages in between had been deleted.
	Gone     uint64            `json:"gone,omitempty"`
	Timeline *circuit.Timeline `json:"timeline,omitempty"` // for the streams of an interval; never changed in place
}

func (c checkpoint) clone() checkpoint {
	c.Streams = maps.Clone(c.Streams)
	return c
}

func (d *definition) firstCheckpoint() checkpoint {
	first := checkpoint{Version: formatVersion, Streams: map[sql.Pos]position{}}
	maps.Copy(first.Streams, d.Starts)
	return first
}

// startOf returns the position before a stream's first message at or after a time. Now is given as nil.
func startOf(ctx context.Context, js jetstream.JetStream, from *plan.Source, at *time.Time) (position, error) {
	stream, err := tail.Look(ctx, js, source.StreamName(from))
	if err != nil {
		return position{}, sourceError(from, err)
	}
	state := stream.CachedInfo().State
	start := position{Sequence: state.LastSeq, Time: max(serverTime(stream.CachedInfo()).UnixNano(), state.LastTime.UnixNano())}
	switch {
	case at == nil || state.Msgs == 0 || at.After(state.LastTime):
	case !at.After(state.FirstTime):
		start = position{Sequence: state.FirstSeq - 1, Time: state.FirstTime.UnixNano()}
	default:
		start.Time = at.UnixNano()
		start.Sequence, err = tail.Before(ctx, js, stream.CachedInfo(), *at)
	}
	return start, sourceError(from, err)
}

func serverTime(info *jetstream.StreamInfo) time.Time {
	if info.TimeStamp.IsZero() {
		return time.Now()
	}
	return info.TimeStamp
}

// doubtful reports whether a stream shows that it may not be the one in which the position was taken.
func (p position) doubtful(state *jetstream.StreamState) bool {
	return state.LastSeq < p.Sequence || state.Msgs > 0 && p.displacedBy(state.FirstSeq, state.FirstTime.UnixNano())
}

// displacedBy reports whether a message is new, and yet has a sequence that the position has passed.
func (p position) displacedBy(sequence uint64, time int64) bool {
	return sequence <= p.Sequence && time > p.Time
}

// renewed returns where to go on if a stream has given out the position's sequences again, and otherwise nil.
// One does so when it is made anew, is restored, or was in the memory of a server that restarted.
func (p position) renewed(ctx context.Context, js jetstream.JetStream, from *plan.Source) (*position, error) {
	stream, err := tail.Look(ctx, js, source.StreamName(from))
	if err != nil {
		return nil, sourceError(from, err)
	}
	info := stream.CachedInfo()
	state, short := &info.State, info.State.LastSeq < p.Sequence
	nearest, err := source.Next(ctx, js, info.Config.Name, max(min(p.Sequence, state.LastSeq), 1)-1)
	switch {
	case err != nil:
		return nil, sourceError(from, err)
	case nearest != nil && p.displacedBy(nearest.Seq, nearest.Time),
		state.Msgs > 0 && p.displacedBy(state.FirstSeq, state.FirstTime.UnixNano()),
		state.Msgs == 0 && short && info.Created.UnixNano() > p.Time:
		moved, err := startOf(ctx, js, from, new(time.Unix(0, p.Time+1)))
		return &moved, err
	case short: // perhaps only its leader is behind the replica that was read, and to go back would repeat rows
		return nil, fault.New(fault.Unavailable, "%s ends at message %d, but the join has read %d; it goes on with the next new message",
			from, state.LastSeq, p.Sequence)
	default:
		return nil, nil
	}
}
