package exec

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// prober is one lane of a matching. It never holds more than a batch of pairs,
// however many rows one key matches.
type prober struct {
	*matching
	lane int
	next sink
	hold joinstate.Hold

	lookup     *joinstate.Prober
	conditions *expr.Filter
	operands   *assembler // the columns that the conditions read
	result     *assembler

	batch                *vector.Batch
	keys                 []*vector.Vector
	probeRows, buildRows []int32 // pairs that wait for the conditions
	inOrder              bool    // no probe row is paired twice
	matched              []bool  // of the batch
	buildMatched         []bool
	// leaps, if set, leads from a matched build row past others that are matched too: in a
	// chain it is the row to go on from, and in a sorted run the number of rows to leave out.
	leaps []int32
}

func (m *matching) newProber() (_ *prober, err error) {
	p := &prober{matching: m, hold: m.x.Memory.Hold(), result: m.newAssembler(m.output)}
	if m.table != nil {
		p.lookup, p.inOrder = m.table.Prober(), m.table.Unique()
	}
	if m.yieldsAlone(m.buildSide) {
		if err := p.hold.Set(int64(m.build.Len)); err != nil {
			return nil, err
		}
		p.buildMatched = make([]bool, m.build.Len)
	}
	if err := p.prepareLeaps(); err != nil {
		return nil, err
	}
	if len(m.join.Conditions) > 0 {
		operands := slices.DeleteFunc(slices.Concat(m.probeColumns, m.buildColumns), func(column plan.Column) bool {
			return !slices.ContainsFunc(m.join.Conditions, func(e *expr.Expr) bool { return slices.Contains(e.Columns(), column.ID) })
		})
		p.operands = m.newAssembler(operands)
		p.conditions, err = expr.CompileFilter(m.join.Conditions, plan.IDs(operands))
	}
	return p, err
}

func (p *prober) push(batch *vector.Batch) (err error) {
	p.batch, p.keys = batch, batch.Pick(p.probeKeys, p.keys)
	p.matched = vector.Sized(p.matched, batch.Len)
	clear(p.matched)
	switch {
	case p.table == nil:
		err = p.pairRanges()
	case !p.yieldsPairs() && p.conditions == nil:
		p.flagKeys(p.lookup.First(p.keys))
	case p.inOrder:
		p.pairUnique(p.lookup.First(p.keys))
	case p.yieldsPairs():
		err = p.pairChains(p.lookup.First(p.keys))
	default:
		err = p.tryChains(p.lookup.First(p.keys))
	}
	if err == nil {
		err = p.settle()
	}
	if err != nil || !p.yieldsAlone(1-p.buildSide) {
		return err
	}
	return p.emitAlone(batch, 0)
}

// flagKeys decides a join that asks only whether a key exists.
func (p *prober) flagKeys(first []int32) {
	for row, build := range first {
		p.matched[row] = build >= 0
	}
	if p.buildMatched == nil {
		return
	}
	for _, build := range first {
		for ; build >= 0 && !p.buildMatched[build]; build = p.table.Next(build) {
			p.buildMatched[build] = true
		}
	}
}

func (p *prober) pairUnique(first []int32) {
	probeRows, buildRows, pairs := vector.Sized(p.probeRows, len(first)), vector.Sized(p.buildRows, len(first)), 0
	for row, build := range first {
		probeRows[pairs], buildRows[pairs] = int32(row), build
		pairs += vector.Bit(build >= 0)
	}
	p.probeRows, p.buildRows = probeRows[:pairs], buildRows[:pairs]
}

func (p *prober) pairChains(first []int32) error {
	for row, build := range first {
		for ; build >= 0; build = p.table.Next(build) {
			p.probeRows, p.buildRows = append(p.probeRows, int32(row)), append(p.buildRows, build)
			if len(p.buildRows) < vector.BatchRows {
				continue
			}
			if err := p.settle(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *prober) pairRanges() (err error) {
	var row, tried int
	pair := func(candidates []int32) bool {
		for len(candidates) > 0 && err == nil && !p.decided(row) {
			var taken []int32
			taken, candidates = p.takeRun(candidates, tried)
			p.buildRows = append(p.buildRows, taken...)
			for range taken {
				p.probeRows = append(p.probeRows, int32(row))
			}
			if tried += len(taken); p.due(tried) {
				err = p.settle()
			}
		}
		return err == nil && !p.decided(row)
	}
	for ; row < p.batch.Len && err == nil; row, tried = row+1, 0 {
		p.ranges.Each(p.keys, row, pair)
	}
	return err
}

// settle tests the waiting pairs, and records and emits those that match.
func (p *prober) settle() error {
	probeRows, buildRows := p.probeRows, p.buildRows
	p.probeRows, p.buildRows = probeRows[:0], buildRows[:0]
	for len(probeRows) > 0 {
		n := min(fitting(p.batch.Columns, probeRows), fitting(p.build.Columns, buildRows))
		if err := p.settlePairs(probeRows[:n], buildRows[:n]); err != nil {
			return err
		}
		probeRows, buildRows = probeRows[n:], buildRows[n:]
	}
	return p.x.ctx.Err()
}

func (p *prober) settlePairs(probeRows, buildRows []int32) error {
	if p.conditions != nil {
		passed, err := p.conditions.Select(p.operands.pairs(p.batch, probeRows, buildRows, p.inOrder))
		if err != nil {
			return err
		}
		for i, pair := range passed {
			probeRows[i], buildRows[i] = probeRows[pair], buildRows[pair]
		}
		probeRows, buildRows = probeRows[:len(passed)], buildRows[:len(passed)]
	}
	if p.yieldsAlone(1 - p.buildSide) {
		for _, row := range probeRows {
			p.matched[row] = true
		}
	}
	if p.buildMatched != nil {
		for _, row := range buildRows {
			p.buildMatched[row] = true
		}
	}
	if !p.yieldsPairs() || len(probeRows) == 0 {
		return nil
	}
	return p.next(p.lane, p.result.pairs(p.batch, probeRows, buildRows, p.inOrder))
}

// emitAlone emits the rows that p.matched and the kind of join call for: those
// of a probe batch or, if that is nil, the build rows that start at from.
func (p *prober) emitAlone(probe *vector.Batch, from int) error {
	rows, count := vector.Sized(p.probeRows, len(p.matched)), 0
	p.probeRows = rows[:0]
	wanted, all := p.join.Kind == plan.Semi, p.join.Kind == plan.Mark
	for i, matched := range p.matched {
		rows[count] = int32(from + i)
		count += vector.Bit(all || matched == wanted)
	}
	if count == 0 {
		return nil
	}
	return p.next(p.lane, p.result.alone(probe, rows[:count], p.matched))
}
