package exec

import (
	"slices"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
)

// scan reads the blocks that statistics cannot rule out. Conditions and key
// filters narrow a list of rows, on the stored narrow values where they can, and
// only the rows that pass them all are decoded.
func (x *execution) scan(node *plan.Node, filters []pushedFilter) (stream, error) {
	scan, placement := node.Scan, strategy.Of(node, strategy.Placement{})
	reads := make([]plan.Column, len(scan.Reads))
	for i, read := range scan.Reads {
		reads[i] = read.Column
	}
	sieves, err := x.resolve(filters, reads, placement, node.Rows)
	if err != nil {
		return stream{}, err
	}
	blocks, err := x.blocksToRead(node, sieves)
	if err != nil {
		return stream{}, err
	}
	return stream{columns: node.Columns, placement: placement, byShard: true, run: func(c consumer) error {
		scanners := newByLane(x, func() (*scanner, error) { return newScanner(node, reads, sieves) })
		defer func() { x.noteReading(node, scanners.used()) }()
		tasks, rows := scanTasks(blocks, c.endShard != nil)
		if rows == 0 {
			x.progress.read(node, 1, 1)
		}
		return x.parallel(len(tasks), rows, func(worker, task int) error {
			s, err := scanners.get(worker)
			if err != nil {
				return err
			}
			s.emit = func(batch *vector.Batch) error { return c.push(worker, batch) }
			for _, ref := range tasks[task] {
				if err := x.scanBlock(s, ref); err != nil {
					return err
				}
				x.progress.read(node, ref.Rows, rows)
			}
			if c.endShard != nil {
				return c.endShard(worker)
			}
			return nil
		})
	}}, nil
}

func (x *execution) blocksToRead(node *plan.Node, sieves []sieve) ([]BlockRef, error) {
	predicates, hopeless := slices.Clone(node.Scan.Prune), false
	for _, s := range sieves {
		field, shape := node.Scan.Reads[s.positions[0]].Field, s.filter.Shape
		values, few := s.values()
		switch {
		case shape.Empty():
			hopeless = true
		case !s.mayPrune() || field == plan.RowAddress || len(node.Scan.Reads[s.positions[0]].Type.Fields) > 0:
		case few:
			predicates = append(predicates, catalog.Predicate{Field: field, Test: catalog.In, Values: values})
		case shape.Integer:
			predicates = append(predicates,
				catalog.Predicate{Field: field, Test: catalog.GreaterEqual, Values: []vector.Value{{Int: shape.Bounds.Min}}},
				catalog.Predicate{Field: field, Test: catalog.LessEqual, Values: []vector.Value{{Int: shape.Bounds.Max}}})
		}
	}
	blocks, pruned, err := x.Storage.Blocks(x.ctx, node.Scan.Table, predicates)
	if hopeless {
		blocks, pruned = nil, pruned+len(blocks)
	}
	x.report.BlocksPruned += int64(pruned)
	x.note(node, func(p *plan.Profile) { p.BlocksPruned += int64(pruned) })
	return blocks, err
}

// scanTasks makes a task of each block, or of each shard.
func scanTasks(blocks []BlockRef, wholeShards bool) (tasks [][]BlockRef, rows int) {
	start := 0
	for i, ref := range blocks {
		rows += ref.Rows
		if !wholeShards || i+1 == len(blocks) || blocks[i+1].Shard != ref.Shard {
			tasks, start = append(tasks, blocks[start:i+1]), i+1
		}
	}
	return tasks, rows
}

func (x *execution) noteReading(node *plan.Node, scanners []*scanner) {
	for _, s := range scanners {
		x.report.BlocksRead += s.blocksRead
		x.report.RowsRead += s.rowsRead
		x.note(node, func(p *plan.Profile) {
			p.BlocksRead += s.blocksRead
			p.RowsRead += s.rowsRead
		})
	}
}

// scanner reads blocks on one lane.
type scanner struct {
	scan    *plan.Scan
	fields  []int
	checks  []*check
	outputs []int // positions in the reads
	out     *vector.Batch
	emit    func(*vector.Batch) error

	columns []*block.Column // of the current block, one for each read
	// waiting holds, after each check, survivors too few to be worth a batch yet.
	waiting [][]int32

	blocksRead, rowsRead int64
}

func newScanner(node *plan.Node, reads []plan.Column, sieves []sieve) (*scanner, error) {
	checks, err := newChecks(node.Scan.Conditions, sieves, reads)
	s := &scanner{
		scan: node.Scan, checks: checks, waiting: make([][]int32, len(checks)),
		outputs: positions(reads, plan.IDs(node.Columns)), out: vector.NewBatch(plan.Types(node.Columns)),
	}
	for _, read := range node.Scan.Reads {
		if read.Field != plan.RowAddress {
			s.fields = append(s.fields, read.Field)
		}
	}
	return s, err
}

func (x *execution) scanBlock(s *scanner, ref BlockRef) error {
	stored, err := x.Storage.Open(x.ctx, s.scan.Table, ref, s.fields)
	if err != nil {
		return err
	}
	if len(stored) > 0 { // a stream's block may have lost messages since it was listed
		ref.Rows = stored[0].Len()
	}
	if s.blocksRead++; ref.Rows == 0 {
		return nil
	}
	s.columns = s.columns[:0]
	for _, read := range s.scan.Reads {
		if read.Field == plan.RowAddress {
			s.columns = append(s.columns, addressColumn(ref))
		} else {
			s.columns, stored = append(s.columns, stored[0]), stored[1:]
		}
	}
	if err := prepareChecks(s.checks, s.columns, ref.Rows); err != nil {
		return err
	}
	for from := 0; from < ref.Rows; from += block.ZoneRows {
		if slices.ContainsFunc(s.checks, func(c *check) bool { return c.rulesOut(from) }) {
			continue
		}
		zone := block.Rows{From: from, To: min(from+block.ZoneRows, ref.Rows)}
		s.rowsRead += int64(zone.Len())
		if err := s.feed(0, zone); err != nil {
			return err
		}
	}
	for stage := range s.checks {
		if err := s.release(stage); err != nil {
			return err
		}
	}
	return x.ctx.Err()
}

// feed passes rows through the checks from stage on, and emits the survivors.
func (s *scanner) feed(stage int, rows block.Rows) error {
	if stage == len(s.checks) {
		s.out.Len = rows.Len()
		for i, read := range s.outputs {
			s.columns[read].Read(s.out.Columns[i], rows)
		}
		return s.emit(s.out)
	}
	kept, err := s.checks[stage].apply(rows)
	if err != nil || kept.Len() == 0 {
		return err
	}
	plenty := kept.List == nil || kept.Len() > vector.BatchRows/2
	if plenty || len(s.waiting[stage])+kept.Len() > vector.BatchRows {
		if err := s.release(stage); err != nil {
			return err
		}
	}
	if plenty {
		return s.feed(stage+1, kept)
	}
	s.waiting[stage] = append(s.waiting[stage], kept.List...)
	return nil
}

func (s *scanner) release(stage int) error {
	rows := s.waiting[stage]
	if len(rows) == 0 {
		return nil
	}
	s.waiting[stage] = rows[:0]
	return s.feed(stage+1, block.Rows{List: rows})
}
