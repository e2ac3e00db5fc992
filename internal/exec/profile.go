package exec

import (
	"slices"
	"time"

	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

func (x *execution) startProfiles() {
	if !x.query.Profile {
		return
	}
	nodes := x.query.Nodes()
	x.profiles, x.report.Profiles = map[*plan.Node]*plan.Profile{}, make([]plan.Profile, len(nodes))
	for i, node := range nodes {
		x.profiles[node] = &x.report.Profiles[i]
	}
}

// note changes a node's profile, if the query has them.
func (x *execution) note(node *plan.Node, change func(*plan.Profile)) {
	if profile := x.profiles[node]; profile != nil {
		x.reportLock.Lock()
		defer x.reportLock.Unlock()
		change(profile)
	}
}

// measured counts a node's rows and its time, which includes that of its inputs but not of what consumes it.
func (x *execution) measured(node *plan.Node, compile func() (stream, error)) (stream, error) {
	if x.profiles == nil {
		return compile()
	}
	start := time.Now()
	out, err := compile()
	compiling, run := time.Since(start), out.run
	out.run = func(c consumer) error {
		start, consuming := time.Now(), make([]time.Duration, x.lanes())
		err := run(consumer{endShard: c.endShard, push: func(lane int, batch *vector.Batch) error {
			x.note(node, func(p *plan.Profile) { p.Rows += int64(batch.Len) })
			defer func(start time.Time) { consuming[lane] += time.Since(start) }(time.Now())
			return c.push(lane, batch)
		}})
		x.note(node, func(p *plan.Profile) { p.Elapsed = compiling + time.Since(start) - slices.Max(consuming) })
		return err
	}
	return out, err
}
