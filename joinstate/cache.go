package joinstate

import (
	"io"
	"math"

	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// Cache is the block cache of a join context: it holds the rows that survived a
// scan, so that later rounds never read storage again. When memory is scarce it
// spills them. Each writer has a lane of its own, so writers need no lock.
type Cache struct {
	types  []vector.Type
	memory *Account
	lanes  []lane
	// buffer, if not 0, is the bytes past which a lane spills even if memory is not scarce.
	buffer int64
}

type lane struct {
	chunks  []chunk
	spilled int  // the chunks at the front that are on disk
	open    bool // small batches may still be added to the last chunk
	rows    int
	bytes   int64
	hold    Hold
	dicts   []*vector.Dict // by column: the last one that was charged for
	_       [64]byte       // keeps writers off each other's cache lines
}

// chunk is at most vector.BatchRows rows.
type chunk struct {
	batch *vector.Batch // nil once spilled
	place extent
	rows  int
	bytes int64 // in memory
}

// NewCache returns an empty cache.
func NewCache(types []vector.Type, lanes int, memory *Account) *Cache {
	c := &Cache{types: types, memory: memory, lanes: make([]lane, lanes)}
	for i := range c.lanes {
		c.lanes[i].hold = memory.Hold()
	}
	return c
}

// SpillPast makes each lane go to disk whenever it holds so many bytes, or a full chunk.
func (c *Cache) SpillPast(bytes int64) { c.buffer = max(bytes, 1) }

// Add copies a batch of at most vector.BatchRows rows into a lane.
func (c *Cache) Add(lane int, batch *vector.Batch) error {
	if batch.Len >= vector.BatchRows/8 {
		return c.Keep(lane, batch.Clone())
	}
	return c.AddRows(lane, batch, vector.AllRows(batch.Len))
}

// AddRows is Add for some of a batch's rows.
func (c *Cache) AddRows(lane int, batch *vector.Batch, rows []int32) error {
	l := &c.lanes[lane]
	if !l.open || l.chunks[len(l.chunks)-1].rows+len(rows) > vector.BatchRows {
		if c.buffer > 0 {
			if err := c.spill(l); err != nil {
				return err
			}
		}
		l.chunks, l.open = append(l.chunks, chunk{batch: vector.NewBatch(c.types)}), true
	}
	last := &l.chunks[len(l.chunks)-1]
	last.batch.AppendRows(batch, rows)
	return c.grow(l, last, len(rows), last.batch.TailBytes(len(rows)))
}

// Keep is Add for a batch of any length that the caller will not touch again.
func (c *Cache) Keep(lane int, batch *vector.Batch) error {
	l := &c.lanes[lane]
	for _, part := range batch.Split() {
		l.chunks, l.open = append(l.chunks, chunk{batch: part}), false
		if err := c.grow(l, &l.chunks[len(l.chunks)-1], part.Len, part.Bytes()+l.newDictBytes(part)); err != nil {
			return err
		}
	}
	return nil
}

// newDictBytes returns the size of the dictionaries that a batch does not share with the one before it.
func (l *lane) newDictBytes(batch *vector.Batch) (bytes int64) {
	l.dicts = vector.Sized(l.dicts, len(batch.Columns))
	for i, column := range batch.Columns {
		if column.Dict != nil && column.Dict != l.dicts[i] {
			l.dicts[i] = column.Dict
			bytes += (&vector.Vector{Texts: column.Dict.Values}).Bytes()
		}
	}
	return bytes
}

// grow accounts for the last rows of a lane's last chunk.
func (c *Cache) grow(l *lane, last *chunk, rows int, bytes int64) error {
	last.rows, last.bytes, l.rows, l.bytes = last.rows+rows, last.bytes+bytes, l.rows+rows, l.bytes+bytes
	if l.hold.Add(bytes) != nil || c.buffer > 0 && l.hold.bytes >= c.buffer || c.memory.ShouldSpill(l.hold.bytes) {
		return c.spill(l)
	}
	return nil
}

func (c *Cache) spill(l *lane) (err error) {
	for ; l.spilled < len(l.chunks); l.spilled++ {
		chunk := &l.chunks[l.spilled]
		if chunk.place, err = c.memory.spill.write(chunk.batch); err != nil {
			return err
		}
		// Read back, each chunk has strings of its own, where it may have shared a dictionary.
		unshared := max(chunk.place.size-chunk.bytes, 0)
		chunk.batch, chunk.bytes, l.bytes = nil, chunk.bytes+unshared, l.bytes+unshared
	}
	l.open = false
	l.hold.Release()
	return nil
}

// Spill moves every row to disk.
func (c *Cache) Spill() error {
	for i := range c.lanes {
		if err := c.spill(&c.lanes[i]); err != nil {
			return err
		}
	}
	return nil
}

// Rows returns the number of rows.
func (c *Cache) Rows() int {
	rows := 0
	for i := range c.lanes {
		rows += c.lanes[i].rows
	}
	return rows
}

// Bytes returns the memory that all the rows would take, and the part of that which is on disk.
func (c *Cache) Bytes() (all, spilled int64) {
	for i := range c.lanes {
		all, spilled = all+c.lanes[i].bytes, spilled+c.lanes[i].bytes-c.lanes[i].hold.bytes
	}
	return all, spilled
}

// Release drops the rows and gives their memory back.
func (c *Cache) Release() {
	for i := range c.lanes {
		c.lanes[i].hold.Release()
		c.lanes[i] = lane{hold: c.memory.Hold()}
	}
}

func (c *Cache) chunks() []chunk {
	var chunks []chunk
	for i := range c.lanes {
		chunks = append(chunks, c.lanes[i].chunks...)
	}
	return chunks
}

func (c *Cache) read(chunk chunk, columns []int) (*vector.Batch, error) {
	switch {
	case chunk.batch == nil:
		return c.memory.spill.read(chunk.place, c.types, columns)
	case columns == nil:
		return chunk.batch, nil
	default:
		return &vector.Batch{Len: chunk.rows, Columns: chunk.batch.Pick(columns, nil)}, nil
	}
}

// Reader returns a function that yields the given columns, or all for nil, in
// read-only batches of at most vector.BatchRows, and then io.EOF. A lane's rows keep their order.
func (c *Cache) Reader(columns []int) func() (*vector.Batch, error) {
	chunks := c.chunks()
	return func() (*vector.Batch, error) {
		if len(chunks) == 0 {
			return nil, io.EOF
		}
		next := chunks[0]
		chunks = chunks[1:]
		return c.read(next, columns)
	}
}

// Push passes the batches that Reader would yield to visit, in parallel.
func (c *Cache) Push(columns []int, parallel Parallel, visit func(worker int, batch *vector.Batch) error) error {
	chunks := c.chunks()
	return parallel(len(chunks), c.Rows(), func(worker, task int) error {
		batch, err := c.read(chunks[task], columns)
		if err != nil {
			return err
		}
		return visit(worker, batch)
	})
}

// Slices spills the rows and divides them among caches of at most about so many bytes.
func (c *Cache) Slices(bytes int64) ([]*Cache, error) {
	if err := c.Spill(); err != nil {
		return nil, err
	}
	slices := []*Cache{NewCache(c.types, 1, c.memory)}
	for _, chunk := range c.chunks() {
		if slices[len(slices)-1].lanes[0].bytes >= bytes {
			slices = append(slices, NewCache(c.types, 1, c.memory))
		}
		l := &slices[len(slices)-1].lanes[0]
		l.chunks, l.spilled, l.rows, l.bytes = append(l.chunks, chunk), l.spilled+1, l.rows+chunk.rows, l.bytes+chunk.bytes
	}
	return slices, nil
}

// load returns all the batches at once, charging hold for those that it reads back.
func (c *Cache) load(hold *Hold, parallel Parallel) ([]*vector.Batch, error) {
	chunks := c.chunks()
	batches := make([]*vector.Batch, len(chunks))
	_, spilled := c.Bytes()
	if err := hold.Add(spilled); err != nil {
		return nil, err
	}
	return batches, parallel(len(chunks), int(spilled/8), func(_, task int) (err error) {
		batches[task], err = c.read(chunks[task], nil)
		return err
	})
}

// Flatten empties the cache into one read-only batch, which it charges to hold.
func (c *Cache) Flatten(hold *Hold, parallel Parallel) (*vector.Batch, error) {
	defer c.Release()
	flat := &vector.Batch{Len: c.Rows(), Columns: make([]*vector.Vector, len(c.types))}
	if flat.Len > math.MaxInt32 {
		return nil, fault.New(fault.TooLarge, "one node cannot join more than %d rows at once", math.MaxInt32)
	}
	loading := c.memory.Hold()
	defer loading.Release()
	batches, err := c.load(&loading, parallel)
	if bytes, _ := c.Bytes(); err == nil {
		err = hold.Add(bytes)
	}
	if err != nil {
		return nil, err
	}
	if len(batches) == 1 {
		return batches[0], nil
	}
	return flat, parallel(len(c.types), flat.Len, func(_, column int) error {
		all := vector.New(c.types[column])
		for _, batch := range batches {
			all.Append(batch.Columns[column])
			all.Reserve(flat.Len - all.Len) // only now is it known whether text stays coded
		}
		block.Recode(all)
		flat.Columns[column] = all
		return nil
	})
}
