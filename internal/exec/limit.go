package exec

import (
	"math"
	"sync/atomic"

	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// mostLeaders is the largest limit for which keeping the leaders beats sorting everything.
const mostLeaders = 1 << 20

func (x *execution) limit(node *plan.Node) (stream, error) {
	limit, input := node.Limit, node.Inputs[0]
	end := limit.Offset + limit.Count
	if limit.Count < 0 || end < 0 {
		end = math.MaxInt64
	}
	if input.Sort != nil && 0 < end && end <= mostLeaders {
		leaders, err := x.measured(input, func() (stream, error) {
			in, err := x.compile(input.Inputs[0], nil)
			if err != nil {
				return stream{}, err
			}
			return x.top(input, in, int(end))
		})
		return slice(leaders, limit.Offset, end), err
	}
	in, err := x.compile(input, nil)
	if !in.serial {
		in = x.gather(node, slice(in, 0, end))
	}
	return slice(in, limit.Offset, end), err
}

// slice keeps the rows from start up to end, counted in the order in which they come, and then stops its input.
func slice(in stream, start, end int64) stream {
	out := in
	out.byShard = false
	out.run = func(c consumer) error {
		var seen atomic.Int64
		return unlessEnough(in.run(consumer{push: func(lane int, batch *vector.Batch) error {
			after := seen.Add(int64(batch.Len))
			before := after - int64(batch.Len)
			if from, to := max(start, before), min(end, after); from < to {
				if err := c.push(lane, batch.Slice(int(from-before), int(to-before))); err != nil {
					return err
				}
			}
			if after >= end {
				return errEnough
			}
			return nil
		}}))
	}
	return out
}
