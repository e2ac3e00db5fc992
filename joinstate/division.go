package joinstate

import (
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/vector"
)

// division makes a cache spill its rows in parts, such that equal keys share one.
// A side that turns out too large for memory is then written once and read once.
type division struct {
	keys     []int
	round    int
	parts    int // a power of two
	runBytes int64
	begun    atomic.Bool // a lane has spilled, so all do
}

// run is the rows that a lane collects, so that each part's share of them is worth a chunk.
type run struct {
	rows  *vector.Batch
	bytes int64

	hashes  []uint64
	parts   []int32
	split   Splitter
	spares  []*vector.Vector // one of each type
	piece   *vector.Batch    // a view of rows
	encoded []byte
	ends    []int // of each chunk in encoded
}

const (
	leastParts, mostParts = 16, 256
	// pieceBytes is the size of chunk that repays its own header and page faults.
	pieceBytes = 64 << 10
	// writeBytes is how much is written to the file at once.
	writeBytes = 512 << 10
)

// DivideBy makes an empty cache divide by key whatever it spills, which loses the order
// of the rows. Each round divides differently, and alike in all caches with as many lanes.
// Settle must follow the last row.
func (c *Cache) DivideBy(keys []int, round int) {
	d := &division{keys: keys, round: round, parts: 1}
	d.runBytes = min(c.memory.Portion()/int64(max(len(c.lanes)-1, 2)), mostParts*pieceBytes)
	if len(keys) > 0 {
		d.parts = 1 << (bits.Len64(uint64(max(d.runBytes/pieceBytes, leastParts))) - 1)
	}
	c.division = d
}

// DividedBy reports whether DivideBy was called with these arguments.
func (c *Cache) DividedBy(keys []int, round int) bool {
	return c.division != nil && c.division.round == round && slices.Equal(c.division.keys, keys)
}

// Overflow sends all the rows of a divided cache to disk, however much memory there is.
func (c *Cache) Overflow() { c.division.begun.Store(true) }

func (c *Cache) overflowing() bool { return c.division != nil && c.division.begun.Load() }

// Settle writes out what the lanes still hold, if the query has no room to keep that, or some divided rows have spilled.
func (c *Cache) Settle(parallel Parallel) error {
	if all, spilled := c.Bytes(); !c.overflowing() && c.memory.MayKeep(all-spilled, 0) {
		return nil
	}
	return parallel(len(c.lanes), c.Rows(), func(_, i int) error {
		l := &c.lanes[i]
		err := c.spill(l)
		if err == nil {
			err = c.writeRun(l)
		}
		l.run = nil
		l.hold.Release()
		return err
	})
}

// Parts empties a divided cache into one for each part, on disk.
func (c *Cache) Parts(parallel Parallel) ([]*Cache, error) {
	defer c.Release()
	c.Overflow()
	if err := c.Settle(parallel); err != nil {
		return nil, err
	}
	parts := make([]*Cache, c.division.parts)
	for i := range parts {
		parts[i] = NewCache(c.types, 1, c.memory)
	}
	for i := range c.lanes {
		for _, chunk := range c.lanes[i].chunks {
			parts[chunk.part].lanes[0].adopt(chunk)
		}
	}
	return parts, nil
}

// startRun passes the chunks that a lane has in memory through its run, unless it has one.
func (c *Cache) startRun(l *lane) error {
	if l.run != nil || l.spilled > 0 {
		return nil
	}
	held, hold := l.chunks, l.hold
	defer hold.Release()
	*l = lane{hold: c.memory.Hold(), run: &run{rows: vector.NewBatch(c.types), piece: vector.NewBatch(c.types)}}
	for i := range held {
		if err := c.addToRun(l, held[i].batch); err != nil {
			return err
		}
		_ = hold.Set(max(hold.bytes-held[i].bytes, 0)) // releasing cannot fail
		held[i].batch = nil
	}
	return nil
}

func (c *Cache) addToRun(l *lane, batch *vector.Batch) error {
	if err := c.startRun(l); err != nil {
		return err
	}
	const sortingBytes = 16
	r := l.run
	r.rows.Append(batch)
	r.bytes += r.rows.TailBytes(batch.Len) + sortingBytes*int64(batch.Len)
	if r.bytes >= c.division.runBytes || l.hold.Set(max(r.bytes, l.hold.bytes)) != nil {
		return c.writeRun(l)
	}
	return nil
}

func (c *Cache) writeRun(l *lane) error {
	r, d := l.run, c.division
	if r == nil || r.rows.Len == 0 {
		return nil
	}
	r.hashes, r.parts = vector.Hash(r.rows.Pick(d.keys, nil), r.rows.Len, r.hashes), vector.Sized(r.parts, r.rows.Len)
	salt, mask := uint64(d.round+1), int32(d.parts-1)
	for row, hash := range r.hashes {
		r.parts[row] = int32(vector.HashInt(int64(hash+salt))>>40) & mask // hashed again, so that a part's keys still spread in every table
	}
	r.split.Split(r.parts, d.parts)
	r.reorder(r.split.rows)
	from := 0
	for part := range d.parts {
		for rows := range slices.Chunk(r.split.Rows(part), vector.BatchRows) {
			for i, column := range r.rows.Columns {
				r.piece.Columns[i].View(column, from, from+len(rows))
			}
			r.piece.Len, from = len(rows), from+len(rows)
			start := len(r.encoded)
			r.encoded = block.AppendTransient(r.encoded, r.piece)
			r.ends = append(r.ends, len(r.encoded))
			l.adopt(chunk{rows: len(rows), part: part, bytes: max(r.piece.Bytes(), int64(len(r.encoded)-start))})
			if int64(len(r.encoded)) < min(writeBytes, d.runBytes/4) {
				continue
			}
			if err := c.writeEncoded(l); err != nil {
				return err
			}
		}
	}
	r.rows.Reset()
	r.bytes = 0
	return c.writeEncoded(l)
}

// reorder takes a column at a time, since one fits the processor's cache where all of them do not.
func (r *run) reorder(rows []int32) {
	for i, column := range r.rows.Columns {
		at := slices.IndexFunc(r.spares, func(spare *vector.Vector) bool { return spare.Type.Equal(column.Type) })
		if at < 0 {
			at, r.spares = len(r.spares), append(r.spares, vector.New(column.Type))
		}
		r.spares[at].Gather(column, rows)
		r.rows.Columns[i], r.spares[at] = r.spares[at], column
	}
}

// writeEncoded tells the lane's last chunks where they are.
func (c *Cache) writeEncoded(l *lane) error {
	r := l.run
	if len(r.ends) == 0 {
		return nil
	}
	written, err := c.memory.spill.write(r.encoded)
	if err != nil {
		return err
	}
	chunks, start := l.chunks[len(l.chunks)-len(r.ends):], 0
	for i, end := range r.ends {
		chunks[i].encoded, start = written[start:end], end
	}
	r.encoded, r.ends = r.encoded[:0], r.ends[:0]
	return nil
}
