package ingest

import (
	"context"
	"fmt"

	"github.com/joinbus/joinbus/internal/vector"
)

// Sparse JSON fills a place in every vector for each absent member, so batches and records have limits in places.
const (
	batchPlaces     = 4 << 20
	maxRecordPlaces = 64 << 20
)

// textFormat reads one CSV or JSON file twice: to survey its values, and then to convert them.
// Those two methods run on several chunks at once.
type textFormat interface {
	// begin skips what comes before the records.
	begin(c *chunker, f *file) error
	// boundary returns the end of a record at or after from, or -1.
	boundary(text string, from int) int
	survey(o *observer) (*shape, error)
	// columns returns the file's columns, given all its chunks' shapes merged.
	columns(root *shape) []*shape
	convert(c chunk, out *batcher) error
}

// chunks submits a task for each chunk of a text file.
func (f *file) chunks(ctx context.Context, submit submitter, done func(position int64), work func(chunk) (step func() error, err error)) error {
	return f.decompress(func(content stream) error {
		c, err := newChunker(content, f.options)
		if err == nil {
			err = f.text.begin(c, f)
		}
		if err != nil {
			return err
		}
		return c.each(f.text.boundary, func(next chunk) error {
			return submit(func() (func() error, error) {
				defer next.release()
				if err := ctx.Err(); err != nil {
					return nil, err
				}
				step, err := work(next)
				return func() error {
					defer done(next.position)
					return step()
				}, f.named(err)
			})
		})
	})
}

func inColumn(name string, err error) error { return fmt.Errorf("column %q: %w", name, err) }

// batcher collects one file's rows into batches of the input's schema.
type batcher struct {
	in       *Input
	file     *file
	builders []*builder // one for each of the input's columns
	columns  []*builder // those that the file has, in its order
	absent   []*builder
	leaves   int
	rows     int
	places   int
	emit     func(*vector.Batch) error
	failure  error // from emit, and so no fault of a line
}

func (in *Input) newBatcher() *batcher {
	b := &batcher{in: in}
	for i, field := range in.fields {
		column := newBuilder(field.Name, field.Type, in.root.members[i])
		column.notNull = in.notNull[i]
		b.builders, b.leaves = append(b.builders, column), b.leaves+column.leaves
	}
	return b
}

// convert passes a chunk's rows to emit.
func (in *Input) convert(f *file, c chunk, emit func(*vector.Batch) error) error {
	b, ok := in.batchers.Get().(*batcher)
	if !ok {
		b = in.newBatcher()
	}
	b.file, b.emit, b.columns, b.absent = f, emit, b.columns[:0], b.absent[:0]
	for _, target := range f.targets {
		b.columns = append(b.columns, b.builders[target])
	}
	for _, target := range f.absent {
		b.absent = append(b.absent, b.builders[target])
	}
	err := f.text.convert(c, b)
	if b.failure != nil {
		return b.failure
	}
	if err == nil {
		err = b.flush()
	}
	if err == nil {
		in.batchers.Put(b)
	}
	return err
}

// endRow completes a row whose lists filled this many places.
func (b *batcher) endRow(places int) error {
	for _, column := range b.absent {
		if err := column.addNull(); err != nil {
			return inColumn(column.name, err)
		}
	}
	b.rows++
	if b.places += b.leaves + places; b.rows < BatchRows && b.places < batchPlaces {
		return nil
	}
	return b.flush()
}

func (b *batcher) flush() error {
	if b.rows == 0 {
		return nil
	}
	batch := &vector.Batch{Len: b.rows}
	for _, column := range b.builders {
		batch.Columns = append(batch.Columns, column.finish())
	}
	b.failure = b.emit(batch)
	for _, column := range b.builders {
		column.reset()
	}
	b.rows, b.places = 0, 0
	return b.failure
}
