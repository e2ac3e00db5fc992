package circuit

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/joinbus/joinbus/internal/vector"
)

// Times here are microseconds since 1970. A message's arrival is when NATS stored it.

// Patience says when a stream's rows count as late.
type Patience struct {
	Lateness time.Duration // how far a row may be behind the clock
	Idle     time.Duration // how long the clock waits for a row before it runs on by itself
	Ahead    time.Duration // how far a row may be ahead of its arrival
}

// Clock is a stream's event time: the latest that a row has had. While no row
// comes it runs on with real time. It is made only of what the stream stores,
// so reading the messages again finds the same ones late.
type Clock struct {
	Time    int64 `json:"t,omitempty"`
	Arrival int64 `json:"a,omitempty"` // of the last row; 0 until there is one
}

// never is before every event time, and far enough from the least integer for sums.
const never = math.MinInt64 / 2

func (c Clock) at(now int64, p Patience) int64 {
	if c.Arrival == 0 {
		return never
	}
	return c.Time + max(0, now-c.Arrival-p.Idle.Microseconds())
}

// Mark is a place in a stream, with the clock as it stood there.
type Mark struct {
	Sequence uint64 `json:"q,omitempty"` // the last message before it
	Clock
}

// Timeline is what must be stored of one side of an interval to rebuild its rows.
type Timeline struct {
	// From is before every message whose rows still matter.
	From Mark `json:"from"`
	// Seed starts the clock of a stream that had no rows when the other's began.
	Seed      Clock `json:"seed,omitzero"`
	Watermark int64 `json:"watermark"`
}

// NewTimeline returns the timeline of a stream that is read from after a sequence.
func NewTimeline(after uint64) Timeline {
	return Timeline{From: Mark{Sequence: after}, Watermark: never}
}

// Timekeeper follows the event time of an interval's two streams.
type Timekeeper struct {
	*Interval
	patience [2]Patience
	sides    [2]timeSide
}

type timeSide struct {
	clock, seed Clock
	first       Clock // the first row since From
	watermark   int64
	marks       []Mark // ascending; never empty
}

// NewTimekeeper starts at each timeline's From, with no watermark.
func (v *Interval) NewTimekeeper(patience [2]Patience, timelines [2]Timeline) *Timekeeper {
	k := &Timekeeper{Interval: v, patience: patience}
	for i, line := range timelines {
		k.sides[i] = timeSide{clock: line.From.Clock, seed: line.Seed, watermark: never, marks: []Mark{line.From}}
		if line.From.Arrival == 0 {
			k.sides[i].clock = line.Seed
		}
	}
	return k
}

// Admit returns the rows that are in time, in the order of their messages. arrival gives the arrival of an origin.
func (k *Timekeeper) Admit(side int, rows *vector.Batch, arrival func(origin uint64) int64) (*vector.Batch, []Failure) {
	s, p, origins := &k.sides[side], k.patience[side], Origins(rows)
	order := vector.Sequence(rows.Len)
	sorted := slices.IsSorted(origins)
	if !sorted {
		slices.SortStableFunc(order, func(a, b int32) int { return int(origins[a] - origins[b]) })
	}
	var failures []Failure
	kept := order[:0]
	for _, row := range order {
		origin, at := uint64(origins[row]), eventTime(rows, int(row))
		if at == math.MinInt64 {
			kept = append(kept, row)
			continue
		}
		arrived := arrival(origin)
		if at > arrived+p.Ahead.Microseconds() {
			failures = append(failures, Failure{Side: side, Origin: origin,
				Reason: fmt.Sprintf("its event time, %s, is more than %v after it was stored", moment(at), p.Ahead)})
			continue
		}
		now := s.clock.at(arrived, p)
		if s.clock = (Clock{max(now, at), max(arrived, s.clock.Arrival)}); s.first.Arrival == 0 {
			s.first = s.clock
		}
		if limit := max(now-p.Lateness.Microseconds(), s.watermark); at < limit {
			failures = append(failures, Failure{Side: side, Origin: origin, Late: true,
				Reason: fmt.Sprintf("it is late: its event time, %s, is before %s", moment(at), moment(limit))})
			continue
		}
		kept = append(kept, row)
	}
	if sorted && failures == nil {
		return rows, nil
	}
	admitted := vector.NewBatch(k.Sides[side].Types)
	admitted.Gather(rows, kept)
	return admitted, failures
}

func moment(at int64) string { return time.UnixMicro(at).UTC().Format(time.RFC3339Nano) }

// Reach notes that a side has been admitted up to a sequence, and that no later message arrived before a time.
func (k *Timekeeper) Reach(side int, sequence uint64, arrival int64) {
	s, p := &k.sides[side], k.patience[side]
	s.watermark = max(s.watermark, s.clock.at(arrival, p)-p.Lateness.Microseconds())
	// Marks are at most a few hundred to an interval, apart from the newest, which moves.
	spacing := (k.High-k.Low+p.Lateness.Microseconds())/256 + 1
	if last := len(s.marks) - 1; last >= 1 && s.marks[last].Time-s.marks[last-1].Time < spacing && s.marks[last-1].Arrival != 0 {
		s.marks = s.marks[:last]
	}
	if mark := (Mark{sequence, s.clock}); mark != s.marks[len(s.marks)-1] {
		s.marks = append(s.marks, mark)
	}
}

// Idle is Reach for a side that has no more messages for now. If it has never had
// a row, its clock starts at the earliest time that could match the other side's first.
func (k *Timekeeper) Idle(side int, sequence uint64, now int64) {
	if s, first := &k.sides[side], k.sides[1-side].first; s.clock.Arrival == 0 && first.Arrival != 0 {
		reach := [2]int64{Left: -k.High, Right: k.Low}[side]
		s.seed = Clock{first.Time + min(reach, 0), first.Arrival}
		if k.Sides[side].ByArrival {
			s.seed = Clock{now - k.patience[side].Idle.Microseconds(), now}
		}
		s.clock = s.seed
	}
	k.Reach(side, sequence, now)
}

// Resume raises the watermarks to the stored ones, once the messages up to those have been admitted again.
func (k *Timekeeper) Resume(timelines [2]Timeline) {
	for i, line := range timelines {
		k.sides[i].watermark = line.Watermark
	}
}

// Watermarks returns, for each side, the time before which rows are late.
func (k *Timekeeper) Watermarks() [2]int64 {
	return [2]int64{k.sides[Left].watermark, k.sides[Right].watermark}
}

// Behind returns the side whose progress would free more of the window.
func (k *Timekeeper) Behind() int {
	return vector.Bit(k.sides[Right].watermark < k.sides[Left].watermark+(k.Low+k.High)/2)
}

// Timelines returns what to store once a window has taken the step with the present watermarks.
func (k *Timekeeper) Timelines() (lines [2]Timeline) {
	oldestLeft := k.sides[Right].watermark - k.High
	// A right row that has left the window still tells that a left one in it has matched.
	needed := [2]int64{oldestLeft, min(oldestLeft, k.sides[Left].watermark) + k.Low}
	for i := range k.sides {
		s := &k.sides[i]
		for len(s.marks) > 1 && (s.marks[1].Arrival == 0 || s.marks[1].Time < needed[i]) {
			s.marks = s.marks[1:]
		}
		lines[i] = Timeline{From: s.marks[0], Seed: s.seed, Watermark: s.watermark}
	}
	return lines
}
