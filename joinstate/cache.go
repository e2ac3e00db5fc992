package joinstate

import (
	"io"
	"math"
	"sync"

	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// Cache is the block cache of a join context: it holds the rows that survived a
// scan, so that later rounds never read storage again. When memory is scarce it
// spills them. Each writer has a lane of its own, so writers need no lock.
type Cache struct {
	types    []vector.Type
	memory   *Account
	lanes    []lane
	division *division // nil unless spilled rows are divided by key
}

type lane struct {
	chunks  []chunk
	spilled int  // the chunks at the front that are on disk
	open    bool // small batches may still be added to the last chunk
	rows    int
	bytes   int64
	hold    Hold
	dicts   []*vector.Dict // by column: the last one that was charged for
	run     *run           // while the lane spills divided rows
	_       [64]byte       // keeps writers off each other's cache lines
}

// chunk is at most vector.BatchRows rows.
type chunk struct {
	batch   *vector.Batch // nil once spilled
	encoded []byte        // in the spill file
	part    int           // of a division
	rows    int
	bytes   int64 // in memory
}

// NewCache returns an empty cache.
func NewCache(types []vector.Type, lanes int, memory *Account) *Cache {
	c := &Cache{types: types, memory: memory, lanes: make([]lane, lanes)}
	for i := range c.lanes {
		c.lanes[i].hold = memory.Hold()
	}
	return c
}

// Add copies a batch of at most vector.BatchRows rows into a lane.
func (c *Cache) Add(lane int, batch *vector.Batch) error {
	l := &c.lanes[lane]
	switch {
	case c.overflowing():
		return c.addToRun(l, batch)
	case batch.Len >= vector.BatchRows/8:
		return c.Keep(lane, batch.Clone())
	case !l.open || l.chunks[len(l.chunks)-1].rows+batch.Len > vector.BatchRows:
		l.chunks, l.open = append(l.chunks, chunk{batch: vector.NewBatch(c.types)}), true
	}
	last := &l.chunks[len(l.chunks)-1]
	last.batch.Append(batch)
	return c.grow(l, last, batch.Len, last.batch.TailBytes(batch.Len))
}

// Keep is Add for a batch of any length that the caller will not touch again.
func (c *Cache) Keep(lane int, batch *vector.Batch) error {
	l := &c.lanes[lane]
	for _, part := range batch.Split() {
		var err error
		if c.overflowing() {
			err = c.addToRun(l, part)
		} else {
			l.chunks, l.open = append(l.chunks, chunk{batch: part}), false
			err = c.grow(l, &l.chunks[len(l.chunks)-1], part.Len, part.Bytes()+l.newDictBytes(part))
		}
		if err != nil {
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
	if c.memory.ShouldSpill(l.hold.bytes+bytes) || l.hold.Add(bytes) != nil {
		return c.spill(l)
	}
	return nil
}

// Empty reports whether no row has been added. Unlike Rows, it may be asked before Settle.
func (c *Cache) Empty() bool { return c.Rows() == 0 && !c.overflowing() }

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

// Reader returns a function that yields the given columns, or all for nil, in
// read-only batches of at most vector.BatchRows, and then io.EOF. Each is valid until the next call.
func (c *Cache) Reader(columns []int) func() (*vector.Batch, error) {
	var buffer *vector.Batch
	chunks := c.chunks()
	return func() (*vector.Batch, error) {
		if len(chunks) == 0 {
			return nil, io.EOF
		}
		next := chunks[0]
		chunks = chunks[1:]
		return c.read(next, columns, &buffer)
	}
}

// Push passes the batches that Reader would yield to visit, in parallel.
func (c *Cache) Push(columns []int, parallel Parallel, visit func(worker int, batch *vector.Batch) error) error {
	chunks := c.chunks()
	var buffers sync.Pool
	return parallel(len(chunks), c.Rows(), func(worker, task int) error {
		var buffer *vector.Batch
		if chunks[task].batch == nil {
			buffer, _ = buffers.Get().(*vector.Batch)
			defer func() { buffers.Put(buffer) }()
		}
		batch, err := c.read(chunks[task], columns, &buffer)
		if err != nil {
			return err
		}
		return visit(worker, batch)
	})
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
		batches[task], err = c.read(chunks[task], nil, new(*vector.Batch))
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
	bytes, _ := c.Bytes()
	if err := hold.Add(bytes); err != nil {
		return nil, err
	}
	chunks := c.chunks()
	if len(chunks) == 1 {
		return c.read(chunks[0], nil, new(*vector.Batch))
	}
	eachChunk, err := c.columnReader(chunks)
	if err != nil {
		return nil, err
	}
	return flat, parallel(len(c.types), flat.Len, func(_, column int) error {
		all := vector.New(c.types[column])
		err := eachChunk(column, func(v *vector.Vector) {
			all.Append(v)
			all.Reserve(flat.Len - all.Len) // only now is it known whether text stays coded
		})
		block.Recode(all)
		flat.Columns[column] = all
		return err
	})
}
