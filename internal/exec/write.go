package exec

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/exec/order"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// writing cuts the rows that reach this node into sorted blocks.
type writing struct {
	x     *execution
	table plan.Table
	types []vector.Type
	keys  []order.Key
	// clustered means that each shard is sorted as a whole, as far as memory allows, not block by block.
	clustered bool
	narrow    bool // it is then cut into more blocks than it needs

	owned          []int
	shards         []shardRows
	written, taken atomic.Int64 // rows that have come, and those of them that wait no more
	bytes          atomic.Int64 // of the rows written
	// spare holds batches whose memory can be used again.
	spare chan *vector.Batch
}

// shardRows is the rows of one shard that are not yet in a block.
type shardRows struct {
	sync.Mutex
	rows   *vector.Batch
	parked [][]byte // earlier rows of a clustered write, encoded to take less room
	hold   joinstate.Hold
	unused int64 // the part of hold that is room for rows to come
	// The rows from borrowed on have strings of the input, whose size was borrowedAt when the first of them came.
	borrowed   int
	borrowedAt int64
}

func (x *execution) write(node *plan.Node, in stream) (stream, error) {
	table, sortBy := node.Write.Table, node.Write.SortBy
	w := &writing{
		x: x, table: table, types: plan.Types(in.columns), shards: make([]shardRows, len(x.Owners)), spare: make(chan *vector.Batch, 2*x.lanes()),
		narrow: len(sortBy) > 0 && !slices.Equal(sortBy, table.Key),
	}
	w.clustered = w.narrow || node.Write.WholeShards
	for _, field := range sortBy {
		w.keys = append(w.keys, order.Key{Column: field})
	}
	for shard, owner := range x.Owners {
		if owner == x.Self {
			w.owned = append(w.owned, shard)
			w.shards[shard].rows, w.shards[shard].hold = vector.NewBatch(w.types), x.Memory.Hold()
		}
	}
	lanes := make([]dispatcher, x.lanes())
	add := func(lane int, batch *vector.Batch) error {
		lanes[lane].x = x
		return w.add(&lanes[lane], batch)
	}
	newRouter := x.byKey(table.Key)
	if len(table.Key) == 0 {
		newRouter = x.dealt()
	}
	var err error
	if x.Nodes == 1 {
		err = in.run(consumer{push: add, anyLength: true})
	} else {
		err = x.route(node, in, routing{newRouter: newRouter, stayed: add, arrived: func(from int, batch *vector.Batch) error {
			return pushAll(add, x.Workers+from, batch)
		}})
	}
	if err == nil {
		err = x.parallel(len(w.owned), len(w.owned)*rowsPerWorker, func(_, i int) error { return w.flush(w.owned[i], true) })
	}
	return x.countOf(node, w.written.Load()), err
}

func (x *execution) countOf(node *plan.Node, rows int64) stream {
	count := &vector.Batch{Len: 1, Columns: []*vector.Vector{vector.Of(vector.BigIntType, vector.Value{Int: rows})}}
	return x.ofBatch(node.Columns, strategy.Placement{}, count)
}

// dealt routes the rows of a table with no key to the nodes in turn, in short runs.
func (x *execution) dealt() func() router {
	var turn atomic.Int64
	owners := slices.Compact(slices.Sorted(slices.Values(x.Owners)))
	return func() router {
		return func(batch *vector.Batch, deliver func(int, []int32) error) error {
			for rows := range slices.Chunk(vector.AllRows(batch.Len), x.BlockRows) {
				if err := deliver(owners[(int(turn.Add(1))+x.Self)%len(owners)], rows); err != nil {
					return err
				}
			}
			return nil
		}
	}
}

func (w *writing) add(d *dispatcher, batch *vector.Batch) error {
	before := int(w.written.Add(int64(batch.Len))) - batch.Len
	if before < block.ZoneRows && before+batch.Len >= block.ZoneRows { // a write of some size keeps samples until it ends
		if err := w.x.Memory.Reserve(min(catalog.SampleBytes*int64(len(w.types)*w.x.Workers), 2*w.x.Memory.Portion())); err != nil {
			return err
		}
	}
	if len(w.table.Key) > 0 {
		d.toShards(batch, w.table.Key)
	} else { // one shard at a time gets a block's worth, so a small table has few blocks
		d.destinations = vector.Sized(d.destinations, batch.Len)
		for row := range d.destinations {
			d.destinations[row] = int32(w.owned[(before+row)/w.x.BlockRows%len(w.owned)])
		}
	}
	d.split.Split(d.destinations, len(w.shards))
	for _, shard := range w.owned {
		for rows := range slices.Chunk(d.split.Rows(shard), vector.BatchRows) {
			if err := w.addToShard(shard, batch, rows); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writing) addToShard(shard int, batch *vector.Batch, rows []int32) error {
	s := &w.shards[shard]
	s.Lock()
	s.rows.AppendRows(batch, rows)
	w.makeRoom(s.rows, len(rows))
	err := w.account(s, len(rows))
	full, short := s.rows.Len >= w.x.BlockRows+w.slack(), w.cannotWait(s)
	s.Unlock()
	if err != nil || !full && !short {
		return err
	}
	return w.flush(shard, short)
}

// account charges for a shard's last rows, and keeps the shard from holding on to input that is long past.
func (w *writing) account(s *shardRows, added int) error {
	bytes := s.rows.TailBytes(added)
	if now := w.bytes.Add(bytes); s.borrowed == s.rows.Len-added {
		s.borrowedAt = now
	} else if now-s.borrowedAt > w.x.Memory.Portion() {
		for _, column := range s.rows.Columns {
			ownText(column, s.borrowed)
		}
		s.borrowed = s.rows.Len
	}
	before := s.unused
	s.unused = unusedBytes(s.rows.Columns)
	return s.hold.Add(bytes + s.unused - before)
}

// cannotWait reports whether memory calls for a shard's rows to be written before they fill a block.
func (w *writing) cannotWait(s *shardRows) bool {
	bytes, portion := s.hold.Bytes()-s.unused, w.x.Memory.Portion()
	if s.parked == nil && bytes > 2*portion { // encoding takes as much again
		return true
	}
	if !w.x.Memory.Scarce() {
		return false
	}
	if s.rows.Len >= block.ZoneRows && s.parked == nil { // the fuller shards go first, for longer blocks
		return int64(s.rows.Len*len(w.owned)) >= w.written.Load()-w.taken.Load()
	}
	return s.parked != nil || s.hold.Bytes()*int64(len(w.owned)) > 4*portion
}

// makeRoom gives a batch its full size once it is an eighth of the way there, which saves copying it again and again.
func (w *writing) makeRoom(rows *vector.Batch, added int) {
	const part = 8
	if mark := w.x.BlockRows / part; rows.Len >= mark && rows.Len-added < mark && 2*part*rows.Bytes()*int64(len(w.owned)) < w.x.Memory.Spare() {
		for _, column := range rows.Columns {
			column.Reserve(w.x.BlockRows + w.slack() + vector.BatchRows - rows.Len)
		}
	}
}

func (w *writing) newBatch() *vector.Batch {
	select {
	case batch := <-w.spare:
		batch.Reset()
		return batch
	default:
		return vector.NewBatch(w.types)
	}
}

func (w *writing) recycle(batch *vector.Batch) {
	if batch.Len >= w.x.BlockRows && batch.Len <= 2*w.x.BlockRows && !w.x.Memory.Scarce() {
		select {
		case w.spare <- batch:
		default:
		}
	}
}

// slack is the rows that a keyed shard holds back from a full block. Input in key
// order arrives slightly out of it, and this keeps the blocks' ranges from overlapping.
func (w *writing) slack() int {
	if len(w.table.Key) == 0 {
		return 0
	}
	return w.x.BlockRows / 8
}

// flush writes a shard's full blocks, or all its rows.
func (w *writing) flush(shard int, all bool) error {
	rows, sorted, hold, err := w.take(&w.shards[shard], all)
	defer hold.Release()
	if err != nil || len(sorted) == 0 {
		return err
	}
	blockRows := w.x.BlockRows
	if w.narrow { // more blocks give narrower ranges to prune by
		const blocksPerRun = 16
		blockRows = min(blockRows, max(len(sorted)/blocksPerRun+1, catalog.NarrowRows))
	}
	buffer := w.newBatch()
	defer w.recycle(rows)
	defer w.recycle(buffer)
	for part := range slices.Chunk(sorted, blockRows) {
		out := buffer
		if first := int(part[0]); int(part[len(part)-1]) == first+len(part)-1 && slices.IsSorted(part) {
			out = rows.Slice(first, first+len(part))
		} else {
			out.Gather(rows, part)
		}
		if err := w.x.Storage.Write(w.x.ctx, w.table, shard, out); err != nil {
			return err
		}
	}
	return nil
}

// take removes the rows that are ready to be written, and returns them with their order and their memory.
func (w *writing) take(s *shardRows, all bool) (rows *vector.Batch, sorted []int32, hold joinstate.Hold, err error) {
	s.Lock()
	defer s.Unlock()
	if !all && s.rows.Len < w.x.BlockRows+w.slack() {
		return nil, nil, hold, nil
	}
	if rows, s.rows = s.rows, vector.NewBatch(w.types); !all {
		s.rows = w.newBatch()
	}
	w.taken.Add(int64(rows.Len))
	unused := s.unused
	s.unused, s.borrowed = 0, 0
	if w.clustered && !all {
		defer w.recycle(rows)
		s.parked = append(s.parked, block.Encode(rows))
		return nil, nil, hold, s.hold.Add(int64(len(s.parked[len(s.parked)-1])) - rows.Bytes() - unused)
	}
	hold, s.hold = s.hold, w.x.Memory.Hold()
	for _, encoded := range s.parked {
		parked, err := block.Decode(encoded, w.types)
		if err == nil {
			err = hold.Add(parked.Bytes())
		}
		if err != nil {
			return nil, nil, hold, err
		}
		rows.Append(parked)
	}
	s.parked, sorted = nil, order.Sort(rows, w.keys)
	if all {
		return rows, sorted, hold, nil
	}
	ready := (rows.Len - w.slack()) / w.x.BlockRows * w.x.BlockRows
	s.rows.AppendRows(rows, sorted[ready:])
	w.taken.Add(-int64(s.rows.Len))
	return rows, sorted[:ready], hold, s.hold.Add(s.rows.Bytes())
}
