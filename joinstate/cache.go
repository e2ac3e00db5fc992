package joinstate

import (
	"math"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// Cache is the block cache of a join context: it holds the rows that survived a
// scan, so that later rounds never read storage again. Each writer has a lane
// of its own, so writers need no lock.
type Cache struct {
	types []vector.Type
	lanes []lane
}

type lane struct {
	chunks []*vector.Batch
	open   *vector.Batch // the last chunk, if small batches are still being added to it
	rows   int
	hold   Hold
	_      [64]byte // keeps writers off each other's cache lines
}

// NewCache returns an empty cache.
func NewCache(types []vector.Type, lanes int, memory *Account) *Cache {
	c := &Cache{types: types, lanes: make([]lane, lanes)}
	for i := range c.lanes {
		c.lanes[i].hold = memory.Hold()
	}
	return c
}

// Add copies a batch of at most vector.BatchRows rows into a lane.
func (c *Cache) Add(laneIndex int, batch *vector.Batch) error {
	l := &c.lanes[laneIndex]
	if batch.Len >= vector.BatchRows/8 {
		return c.Keep(laneIndex, batch.Clone())
	}
	if l.open == nil || l.open.Len+batch.Len > vector.BatchRows {
		l.open = vector.NewBatch(c.types)
		l.chunks = append(l.chunks, l.open)
	}
	l.open.Append(batch)
	l.rows += batch.Len
	return l.hold.Add(l.open.TailBytes(batch.Len))
}

// Keep is Add for a batch of any length that the caller will not touch again.
func (c *Cache) Keep(laneIndex int, batch *vector.Batch) error {
	l := &c.lanes[laneIndex]
	l.chunks, l.open = append(l.chunks, batch.Split()...), nil
	l.rows += batch.Len
	return l.hold.Add(batch.Bytes())
}

// Rows returns the number of rows held.
func (c *Cache) Rows() int {
	rows := 0
	for i := range c.lanes {
		rows += c.lanes[i].rows
	}
	return rows
}

// Chunks returns the rows, read-only, in batches of at most vector.BatchRows.
func (c *Cache) Chunks() []*vector.Batch {
	var chunks []*vector.Batch
	for i := range c.lanes {
		chunks = append(chunks, c.lanes[i].chunks...)
	}
	return chunks
}

// Release drops the rows and gives their memory back.
func (c *Cache) Release() {
	for i := range c.lanes {
		l := &c.lanes[i]
		l.chunks, l.open, l.rows = nil, nil, 0
		l.hold.Release()
	}
}

// Flatten joins the chunks into one read-only batch, which the cache then holds in their place.
func (c *Cache) Flatten(parallel Parallel) (*vector.Batch, error) {
	chunks, flat := c.Chunks(), &vector.Batch{Len: c.Rows(), Columns: make([]*vector.Vector, len(c.types))}
	if len(chunks) == 1 {
		return chunks[0], nil
	}
	if flat.Len > math.MaxInt32 {
		return nil, fault.New(fault.TooLarge, "one node cannot join or sort more than %d rows at once", math.MaxInt32)
	}
	copying := c.lanes[0].hold.account.Hold()
	defer copying.Release()
	if err := copying.Set(8 * int64(flat.Len*len(c.types))); err != nil {
		return nil, err
	}
	err := parallel(len(c.types), flat.Len, func(_, column int) error {
		flat.Columns[column] = concat(c.types[column], chunks, column, flat.Len)
		return nil
	})
	if err != nil {
		return nil, err
	}
	c.Release()
	copying.Release()
	return flat, c.Keep(0, flat)
}

func concat(t vector.Type, chunks []*vector.Batch, column, rows int) *vector.Vector {
	all := vector.New(t)
	for _, chunk := range chunks {
		all.Append(chunk.Columns[column])
		all.Reserve(rows - all.Len) // only now is it known whether text stays coded
	}
	return all
}
