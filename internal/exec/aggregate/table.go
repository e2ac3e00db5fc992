// Package aggregate folds batches into groups. A partial result is an ordinary
// batch, which another table merges with plan.AggregateFunc.Merge.
package aggregate

import (
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// Spec says what to compute from batches of the given types.
type Spec struct {
	Input []vector.Type
	Keys  []int // positions in the input
	Calls []Call
}

// Call is an aggregate of the column at a position. CountRows ignores Arg.
type Call struct {
	Func plan.AggregateFunc
	Arg  int
}

// Merge returns the spec that combines results of s.
func (s Spec) Merge() Spec {
	var merge Spec
	for i, key := range s.Keys {
		merge.Input, merge.Keys = append(merge.Input, s.Input[key]), append(merge.Keys, i)
	}
	for _, call := range s.Calls {
		merge.Calls = append(merge.Calls, Call{Func: call.Func.Merge(), Arg: len(merge.Input)})
		merge.Input = append(merge.Input, call.Func.ResultType(s.argType(call)))
	}
	return merge
}

func (s Spec) argType(call Call) vector.Type {
	if call.Func == plan.CountRows {
		return vector.NullType
	}
	return s.Input[call.Arg]
}

// OfNothing returns the one row that a spec with no keys gives for no input.
func (s Spec) OfNothing() *vector.Batch {
	row := &vector.Batch{Len: 1}
	for _, call := range s.Calls {
		value := vector.Value{Null: call.Func.Merge() != plan.SumCounts}
		row.Columns = append(row.Columns, vector.Of(call.Func.ResultType(s.argType(call)), value))
	}
	return row
}

// rowGroups says which group each row of a batch belongs to.
type rowGroups struct {
	ids   []int32
	fresh []int32 // the first row of each group that this batch started
	count int     // of groups so far
}

// state is one aggregate's value for every group.
type state interface {
	add(arg *vector.Vector, groups rowGroups) error
	result() *vector.Vector
	reset()
	bytes() int64
}

// Table aggregates for one goroutine.
type Table struct {
	spec     Spec
	groups   *joinstate.Groups
	states   []state
	rows     *[]int64 // by group; shared by the counts, and nil if there are none
	keys     []*vector.Vector
	keyBytes int64
}

// New returns an empty table for about the expected number of groups. It
// spends at most spareBytes on finding them faster.
func New(spec Spec, expected float64, spareBytes int64) *Table {
	t := &Table{spec: spec, groups: joinstate.NewGroups(spec.Merge().Input[:len(spec.Keys)], expected, spareBytes)}
	for _, call := range spec.Calls {
		t.states = append(t.states, t.newState(call.Func, call.Func.ResultType(spec.argType(call))))
	}
	return t
}

func (t *Table) newState(f plan.AggregateFunc, result vector.Type) state {
	switch f {
	case plan.CountRows, plan.Count:
		if t.rows == nil {
			t.rows = new([]int64)
		}
		return &count{rows: t.rows}
	case plan.Sum, plan.SumCounts:
		return &sum{total: vector.Vector{Type: result}}
	case plan.Concat:
		return &concat{lists: vector.New(result)}
	case plan.Moments:
		return &moments{}
	default:
		return &extreme{sign: vector.Bit(f == plan.Max) - vector.Bit(f == plan.Min), kept: vector.New(result)}
	}
}

// Add folds in a batch of 1 to vector.BatchRows rows.
func (t *Table) Add(batch *vector.Batch) error {
	t.keys = batch.Pick(t.spec.Keys, t.keys)
	var groups rowGroups
	groups.ids, groups.fresh = t.groups.Assign(t.keys, batch.Len)
	groups.count = t.Len()
	t.keyBytes += t.groups.Keys.TailBytes(len(groups.fresh))
	if t.rows != nil {
		*t.rows = grown(*t.rows, groups.count)
		countRows(*t.rows, groups.ids)
	}
	for i, call := range t.spec.Calls {
		if call.Func != plan.CountRows {
			if err := t.states[i].add(batch.Columns[call.Arg], groups); err != nil {
				return err
			}
		}
	}
	return nil
}

// grown extends values with zeros.
func grown[T any](values []T, n int) []T {
	known := len(values)
	values = vector.Lengthened(values, n-known)
	clear(values[known:])
	return values
}

// Len returns the number of groups.
func (t *Table) Len() int { return t.groups.Keys.Len }

// Hashed reports whether a lookup gets slower as the table grows.
func (t *Table) Hashed() bool { return t.groups.Hashed() }

// Bytes returns the memory held.
func (t *Table) Bytes() int64 {
	size := t.groups.Bytes() + t.keyBytes
	for _, s := range t.states {
		size += s.bytes()
	}
	return size
}

// Result returns the keys and then the aggregates, valid until the table changes.
func (t *Table) Result() *vector.Batch {
	result := t.groups.Keys.Slice(0, t.Len())
	for _, s := range t.states {
		result.Columns = append(result.Columns, s.result())
	}
	return result
}

// Reset empties the table and keeps its memory.
func (t *Table) Reset() {
	t.groups.Reset()
	t.keyBytes = 0
	for _, s := range t.states {
		s.reset()
	}
}
