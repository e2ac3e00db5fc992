package joinstate

import (
	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/vector"
)

// spill moves a lane's chunks to disk.
func (c *Cache) spill(l *lane) (err error) {
	if c.division != nil {
		c.Overflow()
		return c.startRun(l)
	}
	var encoded []byte
	for ; l.spilled < len(l.chunks); l.spilled++ {
		chunk := &l.chunks[l.spilled]
		encoded = block.AppendTransient(encoded[:0], chunk.batch)
		if chunk.encoded, err = c.memory.spill.write(encoded); err != nil {
			return err
		}
		// Read back, each chunk has strings of its own, where it may have shared a dictionary.
		unshared := max(int64(len(encoded))-chunk.bytes, 0)
		chunk.batch, chunk.bytes, l.bytes = nil, chunk.bytes+unshared, l.bytes+unshared
	}
	l.open = false
	l.hold.Release()
	return nil
}

// Store writes a batch of at most vector.BatchRows rows straight to disk, after the rest of the first lane.
func (c *Cache) Store(batch *vector.Batch) error {
	l, bytes := &c.lanes[0], batch.Bytes()
	l.chunks = append(l.chunks, chunk{batch: batch, rows: batch.Len, bytes: bytes})
	l.rows, l.bytes = l.rows+batch.Len, l.bytes+bytes
	return c.spill(l)
}

// AppendTo appends all the rows to a batch.
func (c *Cache) AppendTo(rows *vector.Batch) error {
	var buffer *vector.Batch
	for _, chunk := range c.chunks() {
		batch, err := c.read(chunk, nil, &buffer)
		if err != nil {
			return err
		}
		rows.Append(batch)
	}
	return nil
}

// adopt adds a spilled chunk to a lane that has no other kind.
func (l *lane) adopt(spilled chunk) {
	l.chunks, l.spilled, l.rows, l.bytes = append(l.chunks, spilled), l.spilled+1, l.rows+spilled.rows, l.bytes+spilled.bytes
}

// Slices divides the rows of one of Parts among caches of at most about so many bytes.
func (c *Cache) Slices(bytes int64) []*Cache {
	slices := []*Cache{NewCache(c.types, 1, c.memory)}
	for _, chunk := range c.chunks() {
		if slices[len(slices)-1].lanes[0].bytes >= bytes {
			slices = append(slices, NewCache(c.types, 1, c.memory))
		}
		slices[len(slices)-1].lanes[0].adopt(chunk)
	}
	return slices
}

// read returns the given columns of a chunk, or all for nil. If it is on disk, they
// are decoded into *buffer, which is made when first needed.
func (c *Cache) read(chunk chunk, columns []int, buffer **vector.Batch) (*vector.Batch, error) {
	switch {
	case chunk.batch != nil && columns == nil:
		return chunk.batch, nil
	case chunk.batch != nil:
		return &vector.Batch{Len: chunk.rows, Columns: chunk.batch.Pick(columns, nil)}, nil
	}
	stored, err := block.Open(chunk.encoded, c.types)
	if err != nil {
		return nil, err
	}
	if *buffer == nil {
		*buffer = vector.NewBatch(c.types)
	}
	all := *buffer
	all.Len = chunk.rows
	if columns == nil {
		for i := 0; i < len(c.types) && err == nil; i++ {
			err = decode(stored, i, all.Columns[i])
		}
		return all, err
	}
	for _, i := range columns {
		if err := decode(stored, i, all.Columns[i]); err != nil {
			return nil, err
		}
	}
	return &vector.Batch{Len: chunk.rows, Columns: all.Pick(columns, nil)}, nil
}

func decode(stored *block.Block, column int, out *vector.Vector) error {
	encoded, err := stored.Column(column)
	if err == nil {
		encoded.Read(out, block.Rows{To: stored.Rows()})
	}
	return err
}

// columnReader returns a function that visits one column of every chunk in order.
// The vector is valid until the visit returns. Several columns may be read at once.
func (c *Cache) columnReader(chunks []chunk) (func(column int, visit func(*vector.Vector)) error, error) {
	var stored []*block.Block
	for _, chunk := range chunks {
		if chunk.batch == nil {
			opened, err := block.Open(chunk.encoded, c.types)
			if err != nil {
				return nil, err
			}
			stored = append(stored, opened)
		}
	}
	return func(column int, visit func(*vector.Vector)) error {
		buffer, unread := vector.New(c.types[column]), stored
		for _, chunk := range chunks {
			if chunk.batch != nil {
				visit(chunk.batch.Columns[column])
				continue
			}
			if err := decode(unread[0], column, buffer); err != nil {
				return err
			}
			visit(buffer)
			unread = unread[1:]
		}
		return nil
	}, nil
}
