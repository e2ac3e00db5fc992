package exec

import (
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// indexBytes is the most that a join's table takes for each row.
const indexBytes = 36

// workingBytes returns the memory that it takes to index or group a side's rows, beside the rows.
func (s *side) workingBytes() int64 {
	bytes, _ := s.rows.Bytes()
	return bytes + indexBytes*int64(s.rows.Rows())
}

// fits reports whether a side can be worked on as a whole.
func (x *execution) fits(s *side) bool {
	_, spilled := s.rows.Bytes()
	return s.workingBytes() <= x.Memory.Portion() || spilled+s.workingBytes()+x.Memory.Portion() <= x.Memory.Free()
}

// partsFor returns how many parts make a side small enough.
func (x *execution) partsFor(s *side) int {
	const mostParts = 256
	parts := 2
	for parts < mostParts && int64(parts)*x.Memory.Portion() < s.workingBytes() {
		parts *= 2
	}
	return parts
}

// scatter writes a stream to disk in parts, so that equal keys share one.
func (x *execution) scatter(in stream, keys []int, count int) ([]*side, error) {
	parts := make([]*side, count)
	for i := range parts {
		parts[i] = x.newSide(in.columns, strategy.Placement{})
		parts[i].rows.SpillPast(x.Memory.Portion() / int64(count*x.Workers))
	}
	lanes := make([]dispatcher, x.lanes())
	err := in.run(consumer{push: func(lane int, batch *vector.Batch) error {
		d := &lanes[lane]
		d.byHash(batch, keys, func(hash uint64) int { return int(hash>>8) & (count - 1) })
		d.split.Split(d.destinations, count)
		for i, part := range parts {
			if rows := d.split.Rows(i); len(rows) > 0 {
				if err := part.rows.AddRows(lane, batch, rows); err != nil {
					return err
				}
			}
		}
		return nil
	}})
	for _, part := range parts {
		if err == nil {
			err = part.rows.Spill()
		}
	}
	return parts, err
}

// joinLocally is match for a build side of any size. One that does not fit is
// scattered to disk by key, as is the probe side, and the parts are joined one by one.
func (x *execution) joinLocally(join *plan.Join, output []plan.Column, buildSide int, build *side, probe stream) (stream, error) {
	if x.fits(build) {
		return x.match(join, output, buildSide, build, probe)
	}
	count := 1
	if len(join.Keys) > 0 {
		count = x.partsFor(build)
	}
	var parts [2][]*side
	for _, side := range [...]int{buildSide, 1 - buildSide} {
		in := probe
		if side == buildSide {
			in = x.replay(build).andFinally(build.rows.Release)
		}
		var err error
		if parts[side], err = x.scatter(in, positions(in.columns, strategy.KeyColumns(join, side)), count); err != nil {
			return stream{}, err
		}
	}
	build.release()
	return stream{columns: output, run: func(c consumer) error {
		for i := range count {
			if err := x.joinParts(join, output, [2]*side{parts[0][i], parts[1][i]}, c.push); err != nil {
				return err
			}
		}
		return nil
	}}, nil
}

// joinParts joins two spilled parts. If even the smaller does not fit, as when one
// key outgrows memory, it is built a slice at a time. The side in slices must then
// be the one whose unmatched rows count, since each of its rows meets all of the other at once.
func (x *execution) joinParts(join *plan.Join, output []plan.Column, parts [2]*side, push sink) error {
	build := vector.Bit(parts[strategy.Right].workingBytes() < parts[strategy.Left].workingBytes())
	switch {
	case x.fits(parts[build]): // asked only once, since other queries can change the answer
		return x.joinSlice(join, output, build, parts[build], parts[1-build], push)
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
	anti := &plan.Join{Kind: plan.Anti, Conditions: full.Conditions}
	for _, key := range full.Keys {
		anti.Keys = append(anti.Keys, plan.JoinKey{Left: key.Right, Right: key.Left, NullSafe: key.NullSafe})
	}
	return anti
}

// joinSlices joins each slice of build, of a size that fits, with all of probe.
func (x *execution) joinSlices(join *plan.Join, output []plan.Column, buildSide int, build, probe *side, push sink) error {
	bytes, _ := build.rows.Bytes()
	slices, err := build.rows.Slices(int64(float64(bytes)*float64(x.Memory.Portion())/float64(build.workingBytes()+1)) + 1)
	for _, rows := range slices {
		if err == nil {
			err = x.joinSlice(join, output, buildSide, &side{columns: build.columns, rows: rows, hold: x.Memory.Hold()}, probe, push)
		}
	}
	return err
}

// joinSlice frees build and keeps probe.
func (x *execution) joinSlice(join *plan.Join, output []plan.Column, buildSide int, build, probe *side, push sink) error {
	out, err := x.match(join, output, buildSide, build, x.replay(probe))
	if err != nil {
		return err
	}
	return out.run(consumer{push: push})
}

// eachPartition pushes a side's rows so that equal keys come on one lane before one call of end, and frees them.
func (x *execution) eachPartition(s *side, keys []int, push sink, end func(lane int) error) (err error) {
	parts := []*side{s}
	if len(keys) > 0 && !x.fits(s) {
		parts, err = x.scatter(x.drain(s), keys, x.partsFor(s))
	}
	buffers := make([]*vector.Batch, x.Workers)
	for _, part := range parts {
		var partitions *joinstate.Partitions
		if err == nil {
			partitions, err = part.rows.Partition(keys, &part.hold, x.parallel)
		}
		if err != nil {
			return err
		}
		err = x.parallel(partitions.Count, part.rows.Rows(), func(worker, i int) error {
			if buffers[worker] == nil {
				buffers[worker] = vector.NewBatch(plan.Types(s.columns))
			}
			if err := partitions.Each(i, buffers[worker], func(batch *vector.Batch) error { return push(worker, batch) }); err != nil {
				return err
			}
			return end(worker)
		})
		part.release()
	}
	return err
}
