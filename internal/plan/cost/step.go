package cost

import "github.com/joinbus/joinbus/internal/plan"

// step is one way to join two trees.
//
// The build side runs first, and a filter of its keys reaches the scans of the
// whole probe side. So a step may cost less than its inputs did apart: each tree
// knows how much of its work a filter on each class would avoid.
type step struct {
	build, probe *Tree
	rows, cost   float64
	key          int     // the class whose filter saves the most, or -1
	pass         float64 // the share of probe rows that pass that filter
	building     float64 // the step's own work on build rows
	probing      float64 // and on probe rows and pairs
	placed       int
}

// size is what a join of two trees yields, whichever builds.
type size struct {
	rows   float64
	pairs  float64 // that the join must look at
	keyed  bool
	sorted bool
	kind   plan.JoinKind
	right  Set // the dependent relation, if there is one
}

func (s *search) cheaperWay(a, b *Tree) step {
	if a.dependent {
		a, b = b, a
	}
	size := s.size(a, b)
	one, other := s.price(b, a, size), s.price(a, b, size)
	if other.cost < one.cost {
		return other
	}
	return one
}

// size takes a dependent relation as b.
func (s *search) size(a, b *Tree) size {
	var z size
	if b.dependent {
		d := s.dependencies[b.Set.First()]
		z = size{rows: a.Rows * d.match.factor(d.kind), pairs: a.Rows * d.match.pairs, keyed: true, kind: d.kind, right: b.Set}
	} else {
		z.pairs = a.Rows * b.Rows * s.boost(a.Set, b.Set)
		for c := range s.classes {
			if s.joins(c, a.Set, b.Set, 0) {
				z.keyed, z.pairs = true, z.pairs/max(a.flows[c].domain, b.flows[c].domain)
			}
		}
		z.rows = z.pairs
	}
	narrowed := 1.0
	for i := range s.edges {
		e := &s.edges[i]
		if !(a.Set | b.Set).Has(e.Reads) || a.Set.Has(e.Reads) || (b.Set.Has(e.Reads) && !b.dependent) {
			continue
		}
		z.rows *= e.Selectivity
		switch {
		case b.dependent || !e.compares(a.Set, b.Set):
		case IsEquality(e.Condition):
			z.keyed, z.pairs = true, z.pairs*e.Selectivity
		default:
			z.sorted, narrowed = true, narrowed*e.Selectivity
		}
	}
	if z.sorted = z.sorted && !z.keyed; z.sorted {
		z.pairs *= narrowed
	}
	z.rows = min(z.rows, maxRows)
	return z
}

func (e *edge) compares(a, b Set) bool {
	x, y := e.operands[0], e.operands[1]
	return x != 0 && y != 0 && ((a.Has(x) && b.Has(y)) || (a.Has(y) && b.Has(x)))
}

// joins reports whether a class is a key of the join of a and b, of which right is the dependent relation or none.
func (s *search) joins(c int, a, b, right Set) bool {
	class := &s.classes[c]
	if right != 0 {
		return class.keyed&right != 0
	}
	return class.equal&a != 0 && class.equal&b != 0
}

func (s *search) boost(a, b Set) float64 {
	boost := 1.0
	for _, c := range s.composites {
		if c.pair&a != 0 && c.pair&b != 0 {
			boost = max(boost, c.boost)
		}
	}
	return boost
}

func (s *search) price(build, probe *Tree, z size) step {
	t := step{build: build, probe: probe, rows: z.rows, key: -1, pass: 1, placed: probe.placed}
	filters := z.kind == plan.Inner || z.kind == plan.Semi || probe.dependent
	saved, home := 0.0, -1
	for c := range s.classes {
		if !s.joins(c, build.Set, probe.Set, z.right) {
			continue
		}
		if home < 0 || c == probe.placed || (c == build.placed && home != probe.placed) {
			home = c
		}
		pass := min(1, build.flows[c].distinct/s.classes[c].domain)
		if saving := probe.flows[c].avoidable * (1 - pass); filters && (saving > saved || t.key < 0) {
			t.key, t.pass, saved = c, pass, saving
		}
	}
	probed := probe.Rows * t.pass
	t.building = build.Rows * (insertCost + insertColumn*build.width)
	t.probing = probed*lookupCost(build.Rows) + z.pairs*pairCost + z.rows*(build.width+probe.width)*copyCost
	if z.sorted {
		t.building += build.Rows * sortCost
		t.probing += probed * sortCost
	}
	if probe.dependent {
		t.building += build.Rows * markCost
	}
	s.addTraffic(&t, home, probed, z.kind == plan.Inner || build.dependent)
	t.cost = build.cost + probe.cost - saved + t.building + t.probing
	return t
}

// addTraffic adds the cheaper of broadcasting the build side and moving both sides to the home of a key.
func (s *search) addTraffic(t *step, home int, probed float64, mayBroadcast bool) {
	nodes := s.model.nodes
	var built, moved float64
	if t.build.placed != home {
		built = t.build.Rows * (nodes - 1) / nodes
	}
	if t.probe.placed != home {
		moved = probed * (nodes - 1) / nodes
	}
	if broadcast := t.build.Rows * (nodes - 1); home < 0 || (mayBroadcast && broadcast < built+moved) {
		t.building += broadcast * sendCost
		return
	}
	t.building += built * sendCost
	t.probing += moved * sendCost
	t.placed = home
}

// grow makes the tree of a chosen step.
func (s *search) grow(t step) *Tree {
	build, probe := t.build, t.probe
	tree := &Tree{
		Set: build.Set | probe.Set, Build: build, Probe: probe, Rows: t.rows, cost: t.cost,
		width: max(1, build.width+probe.width-1), near: build.near | probe.near, placed: t.placed,
		flows: make([]flow, len(s.classes)),
	}
	filtered := 0.0
	if t.key >= 0 {
		filtered = probe.flows[t.key].avoidable
	}
	for c := range tree.flows {
		b, p := build.flows[c], probe.flows[c]
		if b.domain == 0 && p.domain == 0 {
			continue
		}
		remaining := p.avoidable - min(p.avoidable, filtered)*(1-t.pass)
		f := narrower(s.kept(build, b, t.rows), s.kept(probe, p, t.rows))
		f.avoidable = remaining + t.probing
		if b.domain != 0 {
			// Fewer build rows make a stronger filter, which thins the probe side in turn.
			f.avoidable = b.avoidable + t.building + max(remaining, filtered*t.pass) + t.probing
		}
		tree.flows[c] = f
	}
	return tree
}

// kept returns what one side's values of a class say of a join's. Those of an optional side say nothing.
func (s *search) kept(side *Tree, f flow, rows float64) flow {
	if side.dependent && s.dependencies[side.Set.First()].kind != plan.Semi && f.domain != 0 {
		return flow{domain: maxRows, distinct: rows}
	}
	f.distinct = min(f.distinct, rows)
	return f
}

func narrower(a, b flow) flow {
	if a.domain == 0 {
		return b
	}
	if b.domain == 0 {
		return a
	}
	return flow{domain: min(a.domain, b.domain), distinct: min(a.distinct, b.distinct)}
}
