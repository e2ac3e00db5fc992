package exec

import (
	"errors"
	"io"
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
)

// stream is rows that have not been produced yet. Compiling a plan node does the
// work that must come first, such as building a join's table, and leaves the
// rest to run, which is called once, on every node.
type stream struct {
	columns   []plan.Column
	placement strategy.Placement
	// byShard means that run can deliver whole shards, each on one lane.
	byShard bool
	// serial means that run pushes one batch at a time, in order, and may take
	// exchange steps, so it must not be skipped.
	serial bool
	// keys, if set, are what a cache of the rows will be joined or grouped by, so that it spills them in parts.
	keys []expr.ColumnID
	run  func(consumer) error
}

// sink takes batches of 1 to vector.BatchRows rows, valid until it returns.
// Calls on one lane never overlap, so operators keep their state by lane.
type sink func(lane int, batch *vector.Batch) error

type consumer struct {
	push sink
	// endShard, if set, is called when no more rows will come from the shards that a lane has seen.
	endShard func(lane int) error
	// anyLength means that push also takes longer batches, from a source that has them.
	anyLength bool
}

// lanes returns how many lanes there are: one for each worker, then one for what each node sends.
func (x *execution) lanes() int { return x.Workers + x.Nodes }

// byLane is an operator's state, made for each lane when that first needs it.
type byLane[T any] struct {
	states []*T
	create func() (*T, error)
}

func newByLane[T any](x *execution, create func() (*T, error)) *byLane[T] {
	return &byLane[T]{states: make([]*T, x.lanes()), create: create}
}

func (b *byLane[T]) get(lane int) (*T, error) {
	var err error
	if b.states[lane] == nil {
		b.states[lane], err = b.create()
	}
	return b.states[lane], err
}

// used returns the states that were made.
func (b *byLane[T]) used() []*T {
	return slices.DeleteFunc(slices.Clone(b.states), func(state *T) bool { return state == nil })
}

// then returns the stream that puts each batch of in through a stage.
func (in stream) then(columns []plan.Column, stage func(next sink) sink) stream {
	out := in
	out.columns, out.keys = columns, nil
	out.run = func(c consumer) error { return in.run(consumer{push: stage(c.push), endShard: c.endShard}) }
	return out
}

// transform is then for a stage that makes at most one batch from each, with a function of its own on each lane.
func (x *execution) transform(in stream, columns []plan.Column, create func() (transformer, error)) stream {
	return in.then(columns, func(next sink) sink {
		transformers := make([]transformer, x.lanes())
		return func(lane int, batch *vector.Batch) (err error) {
			if transformers[lane] == nil {
				if transformers[lane], err = create(); err != nil {
					return err
				}
			}
			if batch, err = transformers[lane](batch); err != nil || batch.Len == 0 {
				return err
			}
			return next(lane, batch)
		}
	})
}

type transformer func(*vector.Batch) (*vector.Batch, error)

// keep returns a stream of the given columns of in.
func (x *execution) keep(in stream, columns []plan.Column) stream {
	if slices.Equal(plan.IDs(in.columns), plan.IDs(columns)) {
		return in
	}
	return x.rearrange(in, columns, positions(in.columns, plan.IDs(columns)))
}

func (x *execution) rearrange(in stream, columns []plan.Column, from []int) stream {
	return x.transform(in, columns, func() (transformer, error) {
		var out vector.Batch
		return func(batch *vector.Batch) (*vector.Batch, error) {
			out.Len, out.Columns = batch.Len, batch.Pick(from, out.Columns)
			return &out, nil
		}, nil
	})
}

// position returns where a column is, or -1.
func position(columns []plan.Column, id expr.ColumnID) int {
	return slices.IndexFunc(columns, func(column plan.Column) bool { return column.ID == id })
}

func positions(columns []plan.Column, ids []expr.ColumnID) []int {
	found := make([]int, len(ids))
	for i, id := range ids {
		found[i] = position(columns, id)
	}
	return found
}

// pushAll pushes a batch of any length.
func pushAll(push sink, lane int, batch *vector.Batch) error {
	for _, part := range batch.Split() {
		if err := push(lane, part); err != nil {
			return err
		}
	}
	return nil
}

// ofBatch returns a stream of rows that are at hand.
func (x *execution) ofBatch(columns []plan.Column, placement strategy.Placement, rows *vector.Batch) stream {
	return stream{columns: columns, placement: placement, run: func(c consumer) error {
		parts := rows.Split()
		return x.parallel(len(parts), rows.Len, func(worker, task int) error { return c.push(worker, parts[task]) })
	}}
}

func (in stream) andFinally(cleanUp func()) stream {
	out := in
	out.run = func(c consumer) error {
		defer cleanUp()
		return in.run(c)
	}
	return out
}

// each visits what next returns, up to io.EOF.
func each[T any](next func() (T, error), visit func(T) error) error {
	for {
		item, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(item)
		}
		if err != nil {
			return err
		}
	}
}
