package circuit

import (
	"context"
	"math"
	"slices"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// Window is one shard of an interval's state: the rows of both streams that can still find a match.
type Window struct {
	*Interval
	budget *joinstate.Budget
	memory *joinstate.Account
	sides  [2]timedStore
}

// timedStore knows the earliest time in each zone of its rows, so that expiry looks at few of them.
type timedStore struct {
	*Store
	earliest []int64
}

const zoneRows = 256

// Step is news for a window. Rows may be empty.
type Step struct {
	Side int
	Rows *vector.Batch `msgpack:"-"`
	// Watermarks promise, for each side, that no row after these has an earlier event time.
	Watermarks [2]int64
	// Again means that the rows were joined before, and only rebuild the window. The step then yields none.
	Again bool
}

// Outcome is what a step yields.
type Outcome struct {
	Rows     *vector.Batch `msgpack:"-"`
	Failures []Failure
	Held     int // the rows that the window keeps
}

// NewWindow returns an empty window, which must be closed.
func (v *Interval) NewWindow(budget *joinstate.Budget) *Window {
	w := &Window{Interval: v, budget: budget, memory: budget.Open()}
	for i, side := range v.Sides {
		w.sides[i].Store = newStore(side.Types, side.Keys, v.NullSafe, w.memory)
	}
	return w
}

// Close gives the window's memory back.
func (w *Window) Close() { w.memory.Close() }

// Split divides a side's rows by key among so many windows.
func (v *Interval) Split(side int, rows *vector.Batch, windows int) []*vector.Batch {
	if windows == 1 {
		return []*vector.Batch{rows}
	}
	picks := make([][]int32, windows)
	for row, hash := range hashRows(rows, v.Sides[side].Keys, nil) {
		to := vector.Shard(hash, windows)
		picks[to] = append(picks[to], int32(row))
	}
	parts := make([]*vector.Batch, windows)
	for i := range parts {
		parts[i] = vector.NewBatch(v.Sides[side].Types)
		parts[i].Gather(rows, picks[i])
	}
	return parts
}

// Step pairs new rows with the other side's, keeps them, and lets go of the rows whose time is up.
// After an error, the window is of no more use.
func (w *Window) Step(ctx context.Context, step Step) (Outcome, error) {
	out := Outcome{Rows: vector.NewBatch(w.Result())}
	err := Isolate(step.Rows, &out.Failures, func(rows *vector.Batch) error { return w.admit(ctx, &step, rows, out.Rows) })
	if err != nil {
		return out, err
	}
	for i := range out.Failures {
		out.Failures[i].Side = step.Side
	}
	w.sides[Right].expire(step.Watermarks[Left] + w.Low)
	alone := w.sides[Left].expire(step.Watermarks[Right] - w.High)
	if len(alone) > 0 && !step.Again && (w.Kind == plan.Left || w.Kind == plan.Anti) {
		if err := w.emitAlone(ctx, alone, out.Rows); err != nil {
			return out, err
		}
	}
	for i := range w.sides {
		if err := w.sides[i].sweep(); err != nil {
			return out, err
		}
		out.Held += w.sides[i].Len()
	}
	return out, nil
}

func (w *Window) emitAlone(ctx context.Context, left []int32, out *vector.Batch) error {
	return run(ctx, w.budget, w.Alone, out, w.sides[Left].gather(left), vector.NewBatch(w.Sides[Right].Types))
}

var errManyPairs = fault.New(fault.TooLarge, "the rows have too many matches to be paired at once")

// admit changes nothing if the pairing fails.
func (w *Window) admit(ctx context.Context, step *Step, rows, out *vector.Batch) error {
	side, yieldsPairs := step.Side, !step.Again && (w.Kind == plan.Inner || w.Kind == plan.Left)
	own, other := &w.sides[side], w.sides[1-side]
	pairs := vector.NewBatch(plan.Types(w.Pairs.Root.Columns))
	if found := other.candidates(rows, w.Sides[side].Keys); len(found) > 0 {
		var inputs [2]*vector.Batch
		inputs[side] = numbered(rows, func(i int) int { return own.rows.Len + i })
		inputs[1-side] = numbered(other.gather(found), func(i int) int { return int(found[i]) })
		if err := run(ctx, w.budget, w.Pairs, pairs, inputs[:]...); err != nil {
			// Pairs that are only looked at can be made for fewer rows at a time.
			if !yieldsPairs && rows.Len > 1 && fault.From(err).Code == fault.Memory {
				return errManyPairs
			}
			return err
		}
	}
	if err := own.add(rows); err != nil {
		return err
	}
	width, left := len(out.Columns), w.sides[Left]
	var first []int32 // the pairs in which a left row first matches
	for pair, row := range pairs.Columns[width].Ints[:pairs.Len] {
		if !left.entries[row].matched {
			left.entries[row].matched, first = true, append(first, int32(pair))
		}
		if w.Kind == plan.Semi || w.Kind == plan.Anti {
			left.remove(int(row))
		}
	}
	pairs.Columns = pairs.Columns[:width]
	if yieldsPairs {
		out.Append(pairs)
	} else if w.Kind == plan.Semi && !step.Again {
		out.AppendRows(pairs, first)
	}
	return nil
}

func numbered(rows *vector.Batch, number func(row int) int) *vector.Batch {
	numbers := vector.New(vector.BigIntType)
	numbers.Reset(rows.Len)
	for row := range numbers.Ints {
		numbers.Ints[row] = int64(number(row))
	}
	return &vector.Batch{Len: rows.Len, Columns: append(slices.Clip(rows.Columns), numbers)}
}

// eventTime puts a row that has none before all others, since it can match nothing.
func eventTime(rows *vector.Batch, row int) int64 {
	times := rows.Columns[len(rows.Columns)-2]
	if times.IsNull(row) {
		return math.MinInt64
	}
	return times.Ints[row]
}

func (s *timedStore) add(rows *vector.Batch) error {
	from := s.rows.Len
	err := s.Add(rows)
	s.measure(from)
	return err
}

func (s *timedStore) measure(from int) {
	for row := from; row < s.rows.Len; row++ {
		zone := row / zoneRows
		if zone == len(s.earliest) {
			s.earliest = append(s.earliest, math.MaxInt64)
		}
		s.earliest[zone] = min(s.earliest[zone], eventTime(s.rows, row))
	}
}

// expire removes the rows before a time, and returns those of them that never matched.
func (s *timedStore) expire(before int64) (alone []int32) {
	for zone, earliest := range s.earliest {
		if earliest >= before {
			continue
		}
		s.earliest[zone] = math.MaxInt64
		for row := zone * zoneRows; row < min((zone+1)*zoneRows, s.rows.Len); row++ {
			switch e, at := &s.entries[row], eventTime(s.rows, row); {
			case e.removed:
			case at >= before:
				s.earliest[zone] = min(s.earliest[zone], at)
			default:
				if s.remove(row); !e.matched {
					alone = append(alone, int32(row))
				}
			}
		}
	}
	return alone
}

func (s *timedStore) sweep() error {
	before := s.rows.Len
	err := s.Sweep()
	if s.rows.Len != before {
		s.earliest = s.earliest[:0]
		s.measure(0)
	}
	return err
}
