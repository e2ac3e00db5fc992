package window

import (
	"slices"

	"github.com/joinbus/joinbus/internal/exec/order"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// partition is one that is kept on disk, in sorted pieces. Each piece is computed with its
// neighbours in memory, for the frames that end near it, and one value for each further piece.
type partition struct {
	*Sorted
	keys              []order.Key
	pieces            []piece
	summaries         []*vector.Vector // by call: a row for each piece; nil if both ends of its frame are bounded
	firstRow, lastRow *vector.Batch

	rows, groups int
	peerStart    int // of the last group
}

// piece says where some rows lie in their partition.
type piece struct {
	stored *joinstate.Cache
	rows   span
	peers  span // from the start of the first row's group to the end of the last row's
	group  int  // of the first row
}

func newPartition(s *Sorted) *partition {
	return &partition{Sorted: s, keys: Keys(plan.IDs(s.Columns), s.Window), summaries: make([]*vector.Vector, len(s.Window.Calls))}
}

func (p *partition) tableOf(rows *vector.Batch) *table {
	t := &table{rows: rows, columns: plan.IDs(p.Columns), order: p.Window.Order}
	t.findBoundaries(nil, p.keys[len(p.Window.Partition):])
	return t
}

func (p *partition) add(rows *vector.Batch) error {
	if rows.Len == 0 {
		return nil
	}
	t := p.tableOf(rows)
	if p.firstRow == nil {
		p.firstRow = rows.Slice(0, 1).Clone()
	}
	if p.lastRow == nil || order.Compare(p.lastRow, 0, rows, 0, p.keys) != 0 {
		p.startGroups(p.rows, p.rows, 1)
	}
	next := piece{
		stored: joinstate.NewCache(plan.Types(p.Columns), 1, p.Memory),
		rows:   span{p.rows, p.rows + rows.Len}, peers: span{from: p.peerStart}, group: p.groups - 1,
	}
	if starts := t.groups[1 : len(t.groups)-1]; len(starts) > 0 {
		p.startGroups(p.rows+starts[0], p.rows+starts[len(starts)-1], len(starts))
	}
	p.pieces, p.rows, p.lastRow = append(p.pieces, next), next.rows.to, rows.Slice(rows.Len-1, rows.Len).Clone()
	for _, part := range rows.Split() {
		if err := next.stored.Store(part); err != nil {
			return err
		}
	}
	return p.summarize(t)
}

// startGroups notes groups of peers that begin at the rows from first to last, which ends the group before them.
func (p *partition) startGroups(first, last, count int) {
	for i := len(p.pieces) - 1; i >= 0 && p.pieces[i].peers.to == 0; i-- {
		p.pieces[i].peers.to = first
	}
	p.peerStart, p.groups = last, p.groups+count
}

// unbounded reports which ends of a call's frame are those of the partition.
func (p *partition) unbounded(call plan.WindowCall) (start, end bool) {
	allPeers := len(p.Window.Order) == 0 && call.Frame.Unit != plan.Rows
	return call.Frame.Start.Unbounded || allPeers, call.Frame.End.Unbounded || allPeers
}

func counts(call plan.WindowCall) bool {
	return call.Func == "" && (call.Aggregate == plan.Count || call.Aggregate == plan.CountRows)
}

func tooFar() error {
	return fault.New(fault.Memory, "a window partition does not fit in memory, and a function needs too many of its rows at once; "+
		"narrow the frame, add to PARTITION BY, or raise --memory")
}

func (p *partition) summarize(t *table) error {
	for i, call := range p.Window.Calls {
		switch start, end := p.unbounded(call); {
		case !framed(call) || !start && !end:
			continue
		case call.Func == "nth_value" || call.Func == "" && call.Aggregate == plan.Concat:
			return tooFar()
		case p.summaries[i] == nil:
			p.summaries[i] = vector.New(call.Result.Type)
		}
		summary, err := foldFrames(call, t.operand(call), []span{{0, t.rows.Len}})
		if err != nil {
			return err
		}
		p.summaries[i].Append(summary)
	}
	return nil
}

// operand returns what a call folds. For a count that is 1 for each row to be counted.
func (t *table) operand(call plan.WindowCall) *vector.Vector {
	if !counts(call) {
		return t.column(call.Args[0])
	}
	ones := t.blank(vector.BigIntType)
	var nulls []bool
	if call.Aggregate == plan.Count {
		nulls = t.column(call.Args[0]).Nulls
	}
	for row := range ones.Ints {
		ones.Ints[row] = int64(vector.Bit(nulls == nil || !nulls[row]))
	}
	return ones
}

// foldFrames computes a call over frames of values, each of which is an operand or the call's result for several.
func foldFrames(call plan.WindowCall, values *vector.Vector, frames []span) (*vector.Vector, error) {
	wanted, isCount := len(frames), counts(call)
	for len(frames) < values.Len {
		frames = append(frames, span{values.Len, values.Len})
	}
	if isCount {
		call.Aggregate = plan.Sum
	}
	call.Args = []expr.ColumnID{call.Result.ID}
	t := &table{rows: &vector.Batch{Len: values.Len, Columns: []*vector.Vector{values}}, columns: call.Args}
	result, err := t.computeOver(call, frames)
	if err != nil {
		return nil, err
	}
	if isCount {
		result.Nulls = nil
	}
	return result.Slice(0, wanted), nil
}

func (p *partition) compute() error {
	p.startGroups(p.rows, p.rows, 0)
	for i, current := range p.pieces {
		near := span{max(i-1, 0), min(i+2, len(p.pieces))}
		rows := vector.NewBatch(plan.Types(p.Columns))
		for _, piece := range p.pieces[near.from:near.to] {
			if err := piece.stored.AppendTo(rows); err != nil {
				return err
			}
		}
		t, first, last := p.tableOf(rows), p.pieces[near.from], p.pieces[near.to-1]
		base := first.rows.from
		t.whole = &place{partition: span{-base, p.rows - base}, peers: span{first.peers.from - base, last.peers.to - base}, groups: span{from: -first.group}}
		own := span{current.rows.from - base, current.rows.to - base}
		out := rows.Slice(own.from, own.to)
		for c, call := range p.Window.Calls {
			result, err := p.computeCall(t, c, own, near)
			if err != nil {
				return err
			}
			result.Type = call.Result.Type
			out.Columns = append(out.Columns, result)
		}
		if err := p.Emit(out); err != nil {
			return err
		}
	}
	return nil
}

// computeCall returns a call's results for some rows of a table that holds the near pieces.
func (p *partition) computeCall(t *table, c int, own, near span) (*vector.Vector, error) {
	call, summaries := p.Window.Calls[c], p.summaries[c]
	var frames []span
	if framed(call) {
		frames = t.frames(call.Frame)[own.from:own.to]
	}
	start, end := p.unbounded(call)
	cut := func(edge int) bool {
		return edge == 0 && near.from > 0 || edge == t.rows.Len && near.to < len(p.pieces)
	}
	if slices.ContainsFunc(frames, func(f span) bool { return !start && cut(f.from) || !end && cut(f.to) }) || t.shiftsOutside(call, own) {
		return nil, tooFar()
	}
	if summaries == nil {
		result, err := p.computeNear(t, call)
		if err != nil {
			return nil, err
		}
		return result.Slice(own.from, own.to), nil
	}
	values := vector.New(call.Result.Type)
	values.Append(summaries.Slice(0, near.from))
	values.Append(t.operand(call))
	values.Append(summaries.Slice(near.to, summaries.Len))
	for i, f := range frames {
		frames[i] = span{near.from + f.from, near.from + f.to}
		if start {
			frames[i].from = 0
		}
		if end {
			frames[i].to = values.Len
		}
	}
	return foldFrames(call, values, frames)
}

func (p *partition) computeNear(t *table, call plan.WindowCall) (*vector.Vector, error) {
	if call.Func == "ntile" {
		return t.ntile(p.firstRow.Columns[slices.Index(t.columns, call.Args[0])])
	}
	return t.compute(call)
}

// shiftsOutside reports whether lag or lead leads from one of some rows to a row of the partition that the table lacks.
func (t *table) shiftsOutside(call plan.WindowCall, rows span) bool {
	direction := vector.Bit(call.Func == "lead") - vector.Bit(call.Func == "lag")
	if direction == 0 {
		return false
	}
	offsets, whole := t.column(call.Args[1]), t.whole.partition
	for row := rows.from; row < rows.to; row++ {
		target := row + direction*int(clamp(offsets.Ints[row], whole.size()))
		if !offsets.IsNull(row) && (whole.from <= target && target < 0 || t.rows.Len <= target && target < whole.to) {
			return true
		}
	}
	return false
}

// wholePlaces is places, but measured against the whole partition if the table is a part of one.
func (t *table) wholePlaces(yield func(*place) bool) {
	var widened place
	for p := range t.places {
		if t.whole != nil {
			widened = *p
			p, widened.partition, widened.groups = &widened, t.whole.partition, t.whole.groups
			if p.peers.from == 0 {
				p.peers.from = t.whole.peers.from
			}
			if p.peers.to == t.rows.Len {
				p.peers.to = t.whole.peers.to
			}
		}
		if !yield(p) {
			return
		}
	}
}
