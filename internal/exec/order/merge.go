package order

import (
	"errors"
	"io"
	"slices"
	"sort"

	"github.com/joinbus/joinbus/internal/vector"
)

// Run yields sorted batches and then io.EOF. A batch need last only until the next call.
type Run = func() (*vector.Batch, error)

type cursor struct {
	next  Run
	batch *vector.Batch
	at    int
}

// Merge emits the rows of all runs in order, ties by run, in batches of at most
// vector.BatchRows that are valid until emit returns.
//
// Instead of comparing row by row, each round takes from every run the rows up
// to the earliest end of a batch, and sorts those together.
func Merge(runs []Run, keys []Key, emit func(*vector.Batch) error) error {
	cursors := make([]*cursor, len(runs))
	for i, run := range runs {
		cursors[i] = &cursor{next: run, batch: &vector.Batch{}}
	}
	var round, out *vector.Batch
	for {
		for _, c := range cursors {
			if err := c.refill(); err != nil {
				return err
			}
		}
		cursors = slices.DeleteFunc(cursors, func(c *cursor) bool { return c.batch == nil })
		if len(cursors) == 0 {
			return nil
		}
		if round == nil {
			round, out = emptyLike(cursors[0].batch), emptyLike(cursors[0].batch)
		}
		takeRound(cursors, keys, round)
		for rows := range slices.Chunk(Sort(round, keys), vector.BatchRows) {
			out.Gather(round, rows)
			if err := emit(out); err != nil {
				return err
			}
		}
	}
}

// refill leaves c at an unread row, or with no batch at the end of its run.
func (c *cursor) refill() error {
	for c.at == c.batch.Len {
		batch, err := c.next()
		if errors.Is(err, io.EOF) {
			c.batch = nil
			return nil
		}
		if err != nil {
			return err
		}
		c.batch, c.at = batch, 0
	}
	return nil
}

func takeRound(cursors []*cursor, keys []Key, round *vector.Batch) {
	earliest := slices.MinFunc(cursors, func(a, b *cursor) int {
		return Compare(a.batch, a.batch.Len-1, b.batch, b.batch.Len-1, keys)
	})
	round.Reset()
	least := 1 // runs after the earliest hold back their ties, of which it may have more
	for _, c := range cursors {
		end := c.at + sort.Search(c.batch.Len-c.at, func(i int) bool {
			return Compare(c.batch, c.at+i, earliest.batch, earliest.batch.Len-1, keys) >= least
		})
		round.Append(c.batch.Slice(c.at, end))
		c.at = end
		if c == earliest {
			least = 0
		}
	}
}

func emptyLike(batch *vector.Batch) *vector.Batch {
	empty := &vector.Batch{}
	for _, column := range batch.Columns {
		empty.Columns = append(empty.Columns, vector.New(column.Type))
	}
	return empty
}
