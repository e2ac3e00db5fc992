package exec

import (
	"slices"

	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
)

// joining is a join whose rows are still being brought together.
//
// The build side runs first, into the cache, and its filters go down the probe
// side. If the join cannot run in place, the nodes then learn the true sizes and
// each picks the same strategy. The probe side is cached too only if the choice depends on it.
type joining struct {
	x            *execution
	node         *plan.Node
	build, probe int
	// cached has the build side, and the probe side unless that is still streaming.
	cached    [2]*side
	streaming stream
	filters   []*keyFilter
}

func (x *execution) join(node *plan.Node, filters [][]pushedFilter) (stream, error) {
	j := &joining{x: x, node: node, build: strategy.BuildSide(node.Join)}
	j.probe = 1 - j.build
	if err := j.start(filters); err != nil {
		return stream{}, err
	}
	decision, err := j.decide()
	if err != nil {
		return stream{}, err
	}
	x.note(node, func(p *plan.Profile) { p.Strategy, p.Reason = decision.Strategy, decision.Reason })
	out, err := j.carryOut(decision)
	return out.andFinally(func() { x.noteFilters(node, j.filters) }), err
}

func (j *joining) start(filters [][]pushedFilter) error {
	x, asked := j.x, j.x.query.Strategy
	in, err := x.compile(j.node.Inputs[j.build], filters[j.build])
	if err != nil {
		return err
	}
	build, err := j.cache(j.build, in)
	if err != nil {
		return err
	}
	j.cached[j.build] = build
	build.offerRows = strategy.Copyable(j.node.Join.Kind, j.build) && (!j.forced() || asked == plan.Broadcast)
	// Two-round trades filters of its own.
	if j.mayFilter(j.probe) && (asked != plan.TwoRound || x.Nodes == 1) {
		filters[j.probe] = append(filters[j.probe], offerFilters(j.node, build, j.build)...)
		j.filters = build.filters
	}
	j.streaming, err = x.skippable(j.node.Inputs[j.probe], filters[j.probe])
	return err
}

func (j *joining) cache(which int, in stream) (*side, error) {
	in.keys = strategy.KeyColumns(j.node.Join, which)
	return j.x.cache(in)
}

func (j *joining) forced() bool { return j.x.query.Strategy != plan.Auto && j.x.query.Strategy != "" }

// mayFilter reports whether the rows of a side may be dropped by the other side's keys.
func (j *joining) mayFilter(side int) bool {
	join := j.node.Join
	return len(join.Keys) > 0 && strategy.UsesFilters(j.x.query.Strategy) && !strategy.Preserved(join.Kind, side)
}

func (j *joining) placement(side int) strategy.Placement {
	if j.cached[side] == nil {
		return j.streaming.placement
	}
	return j.cached[side].placement
}

func (j *joining) cacheProbe() (err error) {
	if j.cached[j.probe] == nil {
		j.cached[j.probe], err = j.cache(j.probe, j.streaming)
	}
	return err
}

// Thresholds, as ratios, for corrections that cost a pass over the rows.
const (
	// A probe side this many times the bytes to be sent is not worth caching to learn its size.
	streamRatio = 8
	// A side this many times as long as the other is filtered by it, or gives up being the build side.
	lopsided = 3
)

func (j *joining) decide() (strategy.Decision, error) {
	x, join, asked, build := j.x, j.node.Join, j.x.query.Strategy, j.cached[j.build]
	estimate := strategy.Estimate(j.node, j.probe, j.streaming.placement, asked)
	if d, ok := strategy.InPlace(join, j.placement(strategy.Left), j.placement(strategy.Right), x.Nodes, asked); ok {
		// Each node may correct the build side by itself, since no step depends on it.
		if rows := float64(build.rows.Rows()); rows > parcelRows && rows > lopsided*estimate.Rows/float64(x.Nodes) &&
			rows > lopsided*j.node.Inputs[j.build].Rows/float64(x.Nodes) {
			return d, j.cacheProbe()
		}
		return d, nil
	}
	if err := x.census(j.node, build); err != nil {
		return strategy.Decision{}, err
	}
	var sizes [2]strategy.Side
	sizes[j.build], sizes[j.probe] = build.size(), estimate
	d := strategy.Choose(join, sizes, x.Nodes, asked)
	if d.Moves[j.build] == strategy.Copy && d.Moves[j.probe] == strategy.Stay &&
		(build.size().Bytes <= strategy.SmallBytes || streamRatio*d.Bytes <= estimate.Bytes) {
		return d, nil
	}
	if err := j.cacheProbe(); err != nil {
		return d, err
	}
	return j.decideByTrueSizes()
}

func (j *joining) decideByTrueSizes() (strategy.Decision, error) {
	x, probe := j.x, j.cached[j.probe]
	var back []pushedFilter
	if j.mayFilter(j.build) {
		back = offerFilters(j.node, probe, j.probe)
	}
	d, err := j.choose()
	if err != nil || back == nil || d.Moves[j.build] == strategy.Stay || d.Strategy == plan.TwoRound {
		return d, err
	}
	// The build side is about to move, so the probe side's keys may thin it first.
	size := j.cached[j.build].size()
	onlyFilter := x.query.Strategy == plan.BloomShuffle && j.filters == nil
	if !onlyFilter && (size.Bytes <= strategy.SmallBytes || size.Rows < lopsided*probe.size().Rows) {
		return d, nil
	}
	j.filters = append(j.filters, probe.filters...)
	thinned, err := x.applyFilters(x.drain(j.cached[j.build]), back[len(back)-1:], max(size.Rows, probe.size().Rows))
	if err != nil {
		return d, err
	}
	if j.cached[j.build], err = j.cache(j.build, thinned); err != nil {
		return d, err
	}
	return j.choose()
}

func (j *joining) choose() (strategy.Decision, error) {
	var sizes [2]strategy.Side
	for i, s := range j.cached {
		if err := j.x.census(j.node, s); err != nil {
			return strategy.Decision{}, err
		}
		sizes[i] = s.size()
	}
	return strategy.Choose(j.node.Join, sizes, j.x.Nodes, j.x.query.Strategy), nil
}

func (j *joining) carryOut(d strategy.Decision) (out stream, err error) {
	if d.Moves == [2]strategy.Move{strategy.Copy, strategy.Copy} {
		return j.bothWays()
	}
	located := d
	if j.x.Nodes == 1 { // what matters then is the probe side's shards, as after a broadcast
		located.Moves[j.build] = strategy.Copy
	}
	placement := located.Output(j.node.Join, j.placement(strategy.Left), j.placement(strategy.Right))
	switch d.Strategy {
	case plan.Broadcast:
		side := strategy.Left
		if d.Moves[side] != strategy.Copy {
			side = strategy.Right
		}
		j.cached[side], err = j.x.broadcast(j.node, j.cached[side], j.x.drain)
	case plan.Shuffle, plan.BloomShuffle:
		var spread bool
		if spread, err = j.shuffle(d); spread {
			placement = strategy.Placement{}
		}
	case plan.TwoRound:
		err = j.twoRound(slices.Index(d.Moves[:], strategy.Fetch))
	default:
	}
	if err != nil {
		return stream{}, err
	}
	out, err = j.local()
	out.placement = placement
	return out, err
}

// broadcast returns every node's rows of a side, which it reads through replay or drain.
func (x *execution) broadcast(node *plan.Node, s *side, read func(*side) stream) (*side, error) {
	if whole := s.whole; whole != nil {
		s.rows.Release()
		s.whole, s.hold, whole.hold = nil, whole.hold, s.hold // its filters are still in use
		return whole, nil
	}
	return x.move(node, read(s), strategy.Placement{}, x.toEveryNode)
}

// local joins the rows that are now on this node, building on the smaller side if both are cached.
func (j *joining) local() (stream, error) {
	build, probe := j.build, j.streaming
	if other := j.cached[j.probe]; other != nil {
		if other.rows.Rows() < j.cached[build].rows.Rows() {
			build = j.probe
		}
		if !j.x.mayKeep(j.cached[build]) {
			return j.x.joinOnDisk(j.node.Join, j.node.Columns, j.cached, 0)
		}
		probe = j.x.drain(j.cached[1-build])
	}
	return j.x.joinLocally(j.node.Join, j.node.Columns, build, j.cached[build], probe)
}

// bothWays runs a full join with no key as a left join, plus the right rows that match nothing.
func (j *joining) bothWays() (stream, error) {
	x, left := j.x, *j.node.Join
	left.Kind = plan.Left
	var halves [2]stream
	for kept, join := range [...]*plan.Join{&left, unmatchedRight(&left)} {
		whole, err := x.broadcast(j.node, j.cached[1-kept], x.replay)
		if err != nil {
			return stream{}, err
		}
		if halves[kept], err = x.joinLocally(join, j.node.Columns, strategy.Right, whole, x.replay(j.cached[kept])); err != nil {
			return stream{}, err
		}
	}
	return chain(j.node.Columns, halves[:]...).andFinally(j.cached[0].release).andFinally(j.cached[1].release), nil
}
