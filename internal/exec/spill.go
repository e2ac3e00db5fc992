package exec

import (
	"context"

	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

const (
	// indexBytes is the most that a join's table takes for each row.
	indexBytes = 36
	// mostRounds is how often rows are divided. What is still too large then has few keys.
	mostRounds = 3
)

// workingBytes returns the memory that it takes to index or group a side's rows, beside the rows.
func (s *side) workingBytes() int64 {
	bytes, _ := s.rows.Bytes()
	return bytes + indexBytes*int64(s.rows.Rows())
}

// fits reports whether a side can be worked on as a whole.
func (x *execution) fits(s *side) bool { return x.affords(s.workingBytes()) }

// mayKeep is fits for a join's table, which stays in memory while the rest of the plan is prepared.
func (x *execution) mayKeep(s *side) bool { return x.fits(s) && x.Memory.MayKeep(0, s.workingBytes()) }

func (x *execution) affords(bytes int64) bool {
	return bytes <= max(x.Memory.Portion(), x.Memory.Spare()-x.Memory.Portion())
}

// laneBytes is how much one lane of an operator may keep when memory is scarce.
func (x *execution) laneBytes() int64 { return 2 * x.Memory.Portion() / int64(max(x.Workers, 2)) }

// optionalBytes cuts down the memory for something that only saves time, if there is little to spare.
func (x *execution) optionalBytes(wanted int64) int64 {
	return min(wanted, max(x.Memory.Spare(), wanted/16))
}

// scatter writes a stream to disk, divided by key.
func (x *execution) scatter(in stream, keys []int, round int) (*side, error) {
	s := x.newSide(in.columns, strategy.Placement{})
	s.rows.DivideBy(keys, round)
	s.rows.Overflow()
	return s, x.settle(s, in.run(consumer{push: s.rows.Add}))
}

// divide frees a side and returns its rows on disk, in parts such that equal keys share one.
func (x *execution) divide(s *side, keys []int, round int) (parts []*side, err error) {
	defer s.release()
	if !s.rows.DividedBy(keys, round) {
		if s, err = x.scatter(x.replay(s), keys, round); err != nil {
			return nil, err
		}
	}
	caches, err := s.rows.Parts(x.parallel)
	for _, rows := range caches {
		parts = append(parts, &side{columns: s.columns, rows: rows, hold: x.Memory.Hold()})
	}
	return parts, err
}

// joinLocally is match for a build side of any size.
func (x *execution) joinLocally(join *plan.Join, output []plan.Column, buildSide int, build *side, probe stream) (stream, error) {
	if x.mayKeep(build) {
		return x.match(join, output, buildSide, build, probe)
	}
	var parts [2][]*side
	var err error
	filters := build.hold // the probe side is still to be tested against them
	defer filters.Release()
	build.hold = x.Memory.Hold()
	if parts[buildSide], err = x.divide(build, joinKeys(join, buildSide, build.columns), 0); err != nil {
		return stream{}, err
	}
	keys := joinKeys(join, 1-buildSide, probe.columns)
	probed, err := x.scatter(probe, keys, 0)
	if err == nil {
		parts[1-buildSide], err = x.divide(probed, keys, 0)
	}
	return x.joinDivided(join, output, parts, 0), err
}

func joinKeys(join *plan.Join, side int, columns []plan.Column) []int {
	return positions(columns, strategy.KeyColumns(join, side))
}

// joinOnDisk joins two cached sides part by part, and frees them.
func (x *execution) joinOnDisk(join *plan.Join, output []plan.Column, sides [2]*side, round int) (_ stream, err error) {
	var parts [2][]*side
	for i, s := range sides {
		if parts[i], err = x.divide(s, joinKeys(join, i, s.columns), round); err != nil {
			return stream{}, err
		}
	}
	return x.joinDivided(join, output, parts, round), nil
}

func (x *execution) joinDivided(join *plan.Join, output []plan.Column, parts [2][]*side, round int) stream {
	return stream{columns: output, run: func(c consumer) error {
		for i := range parts[0] {
			if err := x.joinParts(join, output, [2]*side{parts[0][i], parts[1][i]}, round, c.push); err != nil {
				return err
			}
		}
		return nil
	}}
}

// joinParts joins two spilled parts. If even the smaller does not fit, they are divided again or, as
// when one key outgrows memory, one is built a slice at a time. The side in slices must then
// be the one whose unmatched rows count, since each of its rows meets all of the other at once.
func (x *execution) joinParts(join *plan.Join, output []plan.Column, parts [2]*side, round int, push sink) error {
	const fewSlices = 3 // are quicker than another round
	build := vector.Bit(parts[strategy.Right].workingBytes() < parts[strategy.Left].workingBytes())
	switch {
	case x.fits(parts[build]): // asked only once, since other queries can change the answer
		return x.joinSlice(join, output, build, parts[build], parts[1-build], push)
	case len(join.Keys) > 0 && round+1 < mostRounds && (join.Kind != plan.Inner || parts[build].workingBytes() > fewSlices*x.Memory.Portion()):
		out, err := x.joinOnDisk(join, output, parts, round+1)
		if err != nil {
			return err
		}
		return out.run(consumer{push: push})
	case join.Kind == plan.Inner:
		return x.joinSlices(join, output, build, parts[build], parts[1-build], push)
	}
	left := *join
	if join.Kind == plan.Full {
		left.Kind = plan.Left
		if err := x.joinSlices(unmatchedRight(join), output, strategy.Left, parts[strategy.Right], parts[strategy.Left], push); err != nil {
			return err
		}
	}
	return x.joinSlices(&left, output, strategy.Left, parts[strategy.Left], parts[strategy.Right], push)
}

// unmatchedRight returns the anti join, with the inputs swapped, that completes a left join to a full one.
func unmatchedRight(full *plan.Join) *plan.Join {
	return &plan.Join{Kind: plan.Anti, Keys: swapped(full.Keys), Conditions: full.Conditions}
}

func swapped(keys []plan.JoinKey) (out []plan.JoinKey) {
	for _, key := range keys {
		out = append(out, plan.JoinKey{Left: key.Right, Right: key.Left, NullSafe: key.NullSafe})
	}
	return out
}

// joinSlices joins each slice of build, of a size that fits, with all of probe.
func (x *execution) joinSlices(join *plan.Join, output []plan.Column, buildSide int, build, probe *side, push sink) error {
	bytes, _ := build.rows.Bytes()
	for _, rows := range build.rows.Slices(int64(float64(bytes)*float64(x.Memory.Portion())/float64(build.workingBytes()+1)) + 1) {
		if err := x.joinSlice(join, output, buildSide, &side{columns: build.columns, rows: rows, hold: x.Memory.Hold()}, probe, push); err != nil {
			return err
		}
	}
	return nil
}

// joinSlice frees build and keeps probe.
func (x *execution) joinSlice(join *plan.Join, output []plan.Column, buildSide int, build, probe *side, push sink) error {
	out, err := x.match(join, output, buildSide, build, x.replay(probe))
	if err != nil {
		return err
	}
	return out.run(consumer{push: push})
}

// partitioning pushes rows so that equal keys come on one lane before one call of end.
type partitioning struct {
	x        *execution
	keys     []int
	parallel joinstate.Parallel // whose workers are the lanes
	push     sink
	end      func(lane int) error

	copies    int64 // of a side that may be in memory at once, if all its rows have one key
	rounds    int   // of dividing, after which what is still too large goes to oversized
	oversized func(*side) error
}

// run frees the side.
func (p *partitioning) run(s *side, round int) error {
	defer s.release()
	switch {
	case p.x.affords(p.copies * s.workingBytes()):
		return p.inMemory(s)
	case len(p.keys) == 0 || round == p.rounds:
		return p.oversized(s)
	}
	parts, err := p.x.divide(s, p.keys, round)
	for _, part := range parts {
		if err == nil {
			err = p.run(part, round+1)
		}
	}
	return err
}

// inOneLane suits a side with few keys, if push does not keep its rows.
func (p *partitioning) inOneLane(s *side) error {
	return p.parallel(1, 0, func(lane, _ int) error {
		if err := each(s.rows.Reader(nil), func(batch *vector.Batch) error { return p.push(lane, batch) }); err != nil {
			return err
		}
		return p.end(lane)
	})
}

func (p *partitioning) inMemory(s *side) error {
	partitions, err := s.rows.Partition(p.keys, &s.hold, p.x.parallel)
	if err != nil {
		return err
	}
	buffers := make([]*vector.Batch, p.x.lanes())
	return p.parallel(partitions.Count, s.rows.Rows(), func(lane, i int) error {
		if buffers[lane] == nil {
			buffers[lane] = vector.NewBatch(plan.Types(s.columns))
		}
		if err := partitions.Each(i, buffers[lane], func(batch *vector.Batch) error { return p.push(lane, batch) }); err != nil {
			return err
		}
		return p.end(lane)
	})
}

// onLane is a joinstate.Parallel that stays on the calling goroutine, as the given worker.
func (x *execution) onLane(lane int) joinstate.Parallel {
	return func(tasks, _ int, work func(worker, task int) error) error {
		for task := 0; task < tasks && x.ctx.Err() == nil; task++ {
			if err := work(lane, task); err != nil {
				return err
			}
		}
		return context.Cause(x.ctx)
	}
}
