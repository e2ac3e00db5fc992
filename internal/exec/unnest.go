package exec

import (
	"slices"

	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

func (x *execution) unnest(node *plan.Node, in stream) stream {
	return in.then(node.Columns, func(next sink) sink {
		lanes := newByLane(x, func() (*unnester, error) {
			return &unnester{
				node: node, input: in.columns, lists: positions(in.columns, node.Unnest.Lists),
				out: vector.NewBatch(plan.Types(node.Columns)),
			}, nil
		})
		return func(lane int, batch *vector.Batch) error {
			u, err := lanes.get(lane)
			if err != nil {
				return err
			}
			return u.expand(batch, func(out *vector.Batch) error { return next(lane, out) })
		}
	})
}

type unnester struct {
	node  *plan.Node
	input []plan.Column
	lists []int
	out   *vector.Batch

	// Each pending output row is an input row and an index into its lists, or -1 if they are empty.
	rows, indexes, elements []int32
}

func listLength(list *vector.Vector, row int32) int32 {
	if list.IsNull(int(row)) {
		return 0
	}
	return list.Offsets[row+1] - list.Offsets[row]
}

func (u *unnester) expand(batch *vector.Batch, emit func(*vector.Batch) error) error {
	for row := range int32(batch.Len) {
		index, length := int32(0), int32(0)
		for _, list := range u.lists {
			length = max(length, listLength(batch.Columns[list], row))
		}
		if length == 0 && u.node.Unnest.Outer {
			index = -1
		}
		for ; index < length; index++ {
			if u.rows, u.indexes = append(u.rows, row), append(u.indexes, index); len(u.rows) == vector.BatchRows {
				if err := emit(u.assemble(batch)); err != nil {
					return err
				}
			}
		}
	}
	if len(u.rows) == 0 {
		return nil
	}
	return emit(u.assemble(batch))
}

func (u *unnester) assemble(batch *vector.Batch) *vector.Batch {
	for i, column := range u.node.Columns {
		out := u.out.Columns[i]
		if list := position(u.node.Unnest.Elements, column.ID); list >= 0 {
			u.gatherElements(out, batch.Columns[u.lists[list]])
		} else if column.ID == u.node.Unnest.Ordinality {
			out.Reset(len(u.rows))
			for row, index := range u.indexes {
				if out.Ints[row] = int64(index + 1); index < 0 {
					out.NullMask()[row] = true
				}
			}
		} else {
			out.Gather(batch.Columns[position(u.input, column.ID)], u.rows)
		}
	}
	u.out.Len, u.rows, u.indexes = len(u.rows), u.rows[:0], u.indexes[:0]
	return u.out
}

func (u *unnester) gatherElements(out, list *vector.Vector) {
	if len(u.lists) == 1 && !u.node.Unnest.Outer { // every index is then in range
		u.elements = vector.Sized(u.elements, len(u.rows))
		for i, row := range u.rows {
			u.elements[i] = list.Offsets[row] + u.indexes[i]
		}
		out.Gather(list.Children[0], u.elements)
		return
	}
	u.elements = u.elements[:0]
	for i, row := range u.rows {
		element := int32(-1)
		if index := u.indexes[i]; index >= 0 && index < listLength(list, row) {
			element = list.Offsets[row] + index
		}
		u.elements = append(u.elements, element)
	}
	if !slices.Contains(u.elements, -1) {
		out.Gather(list.Children[0], u.elements)
		return
	}
	out.Reset(0)
	for i, element := range u.elements {
		if element < 0 {
			out.AppendValue(vector.NullValue)
		} else {
			out.AppendRows(list.Children[0], u.elements[i:i+1])
		}
	}
}
