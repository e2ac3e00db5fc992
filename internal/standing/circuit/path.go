package circuit

import (
	"context"

	"github.com/joinbus/joinbus/internal/exec"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// Path is stages that keep nothing of the rows that pass through.
type Path []stage

// stage is a plan whose first input is the path's rows. Its second, if it has one, is rows of a lookup.
type stage struct {
	query  *plan.Query
	lookup int
	keys   []int // of the path's rows
}

// Failure is a row that was left out, because an expression failed on it or it came too late.
type Failure struct {
	Side   int // the stream of the origin
	Origin uint64
	Late   bool
	Reason string
}

// Origins returns the last column of rows.
func Origins(rows *vector.Batch) []int64 { return rows.Columns[len(rows.Columns)-1].Ints[:rows.Len] }

// Run passes rows along the path. stores holds the rows of each of the circuit's lookups.
func (p Path) Run(ctx context.Context, budget *joinstate.Budget, rows *vector.Batch, stores []*Store) (_ *vector.Batch, failures []Failure, err error) {
	for _, s := range p {
		var others *vector.Batch
		if s.lookup != none {
			store := stores[s.lookup]
			others = store.gather(store.candidates(rows, s.keys))
		}
		out := vector.NewBatch(plan.Types(s.query.Root.Columns))
		err := Isolate(rows, &failures, func(part *vector.Batch) error { return run(ctx, budget, s.query, out, part, others) })
		if err != nil {
			return nil, nil, err
		}
		rows = out
	}
	return rows, failures, nil
}

// Isolate applies work to all the rows that it does not fail on, finding the others by halving.
func Isolate(rows *vector.Batch, failures *[]Failure, work func(*vector.Batch) error) error {
	if rows.Len == 0 {
		return nil
	}
	err := work(rows)
	if err == nil {
		return nil
	}
	switch code := fault.From(err).Code; {
	case code != fault.Data && code != fault.Invalid && code != fault.TooLarge:
		return err
	case rows.Len == 1:
		*failures = append(*failures, Failure{Origin: uint64(Origins(rows)[0]), Reason: err.Error()})
		return nil
	}
	if err := Isolate(rows.Slice(0, rows.Len/2), failures, work); err != nil {
		return err
	}
	return Isolate(rows.Slice(rows.Len/2, rows.Len), failures, work)
}

// run appends a plan's rows to out: all of them, or none if it fails.
func run(ctx context.Context, budget *joinstate.Budget, query *plan.Query, out *vector.Batch, inputs ...*vector.Batch) error {
	memory := budget.Open()
	defer memory.Close()
	rows := vector.NewBatch(plan.Types(query.Root.Columns))
	_, err := exec.Run(ctx, query, exec.Env{Nodes: 1, Workers: 1, Memory: memory, Given: inputs, Emit: func(batch *vector.Batch) error {
		rows.Append(batch)
		return memory.Reserve(rows.TailBytes(batch.Len))
	}})
	if err != nil {
		return err
	}
	if memory.Spilled() > 0 {
		detach(rows, 0)
	}
	if out.Len == 0 {
		*out = *rows
	} else {
		out.Append(rows)
	}
	return nil
}
