package exec

import "github.com/joinbus/joinbus/internal/vector"

// A semi, anti or mark join needs one match for each left row, so it need not
// test every pair. A left row that probes stops at its first match. Left rows
// that are built on are passed over once matched, by leaps that grow each time they are used.

// firstTries is how many candidates a left row gets before it is asked whether it needs more.
const firstTries = 32

// stopsEarly reports whether one match is enough for a probe row.
func (p *prober) stopsEarly() bool { return !p.yieldsPairs() && p.buildMatched == nil }

// decided reports whether more matches for a probe row would change nothing.
func (p *prober) decided(row int) bool { return p.stopsEarly() && p.matched[row] }

// due reports whether to settle the waiting pairs, now that a probe row has tried so many.
func (p *prober) due(tried int) bool {
	return len(p.buildRows) == vector.BatchRows || tried == firstTries && p.stopsEarly()
}

func (p *prober) prepareLeaps() error {
	keyDecides := p.table != nil && (p.inOrder || len(p.join.Conditions) == 0)
	if p.yieldsPairs() || p.buildMatched == nil || keyDecides {
		return nil
	}
	if err := p.hold.Add(4 * int64(p.build.Len)); err != nil {
		return err
	}
	p.leaps = make([]int32, p.build.Len)
	for row := 0; p.table != nil && row < len(p.leaps); row++ {
		p.leaps[row] = p.table.Next(int32(row))
	}
	return nil
}

// tryChains is pairChains for the pairs that can still change the result.
func (p *prober) tryChains(first []int32) error {
	for row, build := range first {
		for tried := 0; build >= 0; {
			if p.leaps != nil && p.buildMatched[build] {
				build = p.leapInChain(build)
				continue
			}
			p.probeRows, p.buildRows = append(p.probeRows, int32(row)), append(p.buildRows, build)
			build = p.table.Next(build)
			if tried++; !p.due(tried) {
				continue
			}
			if err := p.settle(); err != nil {
				return err
			}
			if p.decided(row) {
				break
			}
		}
	}
	return nil
}

func (p *prober) leapInChain(matched int32) int32 {
	if next := p.leaps[matched]; next >= 0 && p.buildMatched[next] {
		p.leaps[matched] = p.leaps[next]
	}
	return p.leaps[matched]
}

// takeRun returns the candidates to pair next with a probe row that has tried so many, and those after them.
func (p *prober) takeRun(candidates []int32, tried int) (taken, rest []int32) {
	count := min(len(candidates), vector.BatchRows-len(p.buildRows))
	if tried < firstTries && p.stopsEarly() {
		count = min(count, firstTries-tried)
	}
	for at := 0; p.leaps != nil && at < count; at++ {
		if p.buildMatched[candidates[at]] {
			return candidates[:at], p.leapInRun(candidates[at:])
		}
	}
	return candidates[:count], candidates[count:]
}

// leapInRun leaves out the first row, which is matched, and some that follow it.
func (p *prober) leapInRun(run []int32) []int32 {
	leap := &p.leaps[run[0]]
	if next := int(*leap) + 1; next < len(run) && p.buildMatched[run[next]] {
		*leap += p.leaps[run[next]] + 1
	}
	return run[min(int(*leap)+1, len(run)):]
}
