package exec

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// unnest tests its own filters before it repeats a row's other columns, which may hold the whole list.
func (x *execution) unnest(node *plan.Node, below, own []pushedFilter) (stream, error) {
	in, err := x.compile(node.Inputs[0], below)
	if err != nil {
		return stream{}, err
	}
	sieves, err := x.resolve(own, node.Columns, in.placement, node.Rows)
	if err != nil {
		return stream{}, err
	}
	part := func(ids []expr.ColumnID) unnestPart {
		repeated := slices.DeleteFunc(positions(in.columns, ids), func(at int) bool { return at < 0 })
		return unnestPart{positions(node.Columns, ids), repeated}
	}
	return in.then(node.Columns, func(next sink) sink {
		lanes := newByLane(x, func() (*unnester, error) {
			u := &unnester{
				node: node, input: in.columns, lists: positions(in.columns, node.Unnest.Lists), whole: part(plan.IDs(node.Columns)),
				out: vector.NewBatch(plan.Types(node.Columns)),
			}
			for _, s := range sieves {
				u.tests = append(u.tests, unnestTest{part(s.columns), s.selector()})
			}
			return u, nil
		})
		return func(lane int, batch *vector.Batch) error {
			u, err := lanes.get(lane)
			if err != nil {
				return err
			}
			return u.expand(batch, func(out *vector.Batch) error { return next(lane, out) })
		}
	}), nil
}

// unnestPart is some of the output's columns, and the input's columns that they repeat.
type unnestPart struct{ columns, repeated []int }

type unnestTest struct {
	keys   unnestPart
	passes selector
}

type unnester struct {
	node  *plan.Node
	input []plan.Column
	lists []int
	whole unnestPart
	tests []unnestTest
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
	const mostAtOnce = 64 * vector.BatchRows
	if len(u.lists) == 1 && !u.node.Unnest.Outer {
		if list := batch.Columns[u.lists[0]]; list.Nulls == nil && list.Offsets[batch.Len]-list.Offsets[0] <= mostAtOnce {
			u.takeAll(list.Offsets[:batch.Len+1])
			return u.flush(batch, emit)
		}
	}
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
				if err := u.flush(batch, emit); err != nil {
					return err
				}
			}
		}
	}
	return u.flush(batch, emit)
}

// takeAll makes every element pending, with no loop whose length is a list's, which would mispredict at each row.
func (u *unnester) takeAll(offsets []int32) {
	first, count := offsets[0], int(offsets[len(offsets)-1]-offsets[0])
	rows, indexes := vector.Sized(u.rows, count+1), vector.Sized(u.indexes, count)
	clear(rows)
	for row, start := range offsets[:len(offsets)-1] {
		rows[start-first] = int32(row) // the last of those that start here is the one that is not empty
	}
	row := int32(0)
	for i := range indexes {
		row = max(row, rows[i])
		rows[i], indexes[i] = row, first+int32(i)-offsets[row]
	}
	u.rows, u.indexes = rows[:count], indexes
}

func (u *unnester) flush(batch *vector.Batch, emit func(*vector.Batch) error) error {
	for _, test := range u.tests {
		if err := u.sift(batch, test); err != nil {
			return err
		}
	}
	err := u.inBatches(batch, u.whole, func(int) error { return emit(u.out) })
	u.rows, u.indexes = u.rows[:0], u.indexes[:0]
	return err
}

// sift drops the pending rows that fail a test.
func (u *unnester) sift(batch *vector.Batch, test unnestTest) error {
	kept := 0
	err := u.inBatches(batch, test.keys, func(from int) error {
		passed, err := test.passes(u.out)
		for _, i := range passed {
			u.rows[kept], u.indexes[kept] = u.rows[from+int(i)], u.indexes[from+int(i)]
			kept++
		}
		return err
	})
	u.rows, u.indexes = u.rows[:kept], u.indexes[:kept]
	return err
}

// inBatches puts a part of the pending rows in out, a batch at a time, and tells use where each starts.
func (u *unnester) inBatches(batch *vector.Batch, part unnestPart, use func(from int) error) error {
	repeated := batch.Pick(part.repeated, nil)
	for from := 0; from < len(u.rows); {
		to := from + fitting(repeated, u.rows[from:min(len(u.rows), from+vector.BatchRows)])
		u.assemble(batch, part.columns, u.rows[from:to], u.indexes[from:to])
		if err := use(from); err != nil {
			return err
		}
		from = to
	}
	return nil
}

func (u *unnester) assemble(batch *vector.Batch, columns []int, rows, indexes []int32) {
	for _, i := range columns {
		column, out := u.node.Columns[i], u.out.Columns[i]
		switch list := position(u.node.Unnest.Elements, column.ID); {
		case list >= 0:
			u.gatherElements(out, batch.Columns[u.lists[list]], rows, indexes)
		case column.ID == u.node.Unnest.Ordinality:
			out.Reset(len(rows))
			for row, index := range indexes {
				if out.Ints[row] = int64(index + 1); index < 0 {
					out.NullMask()[row] = true
				}
			}
		default:
			out.Gather(batch.Columns[position(u.input, column.ID)], rows)
		}
	}
	u.out.Len = len(rows)
}

func (u *unnester) gatherElements(out, list *vector.Vector, rows, indexes []int32) {
	if len(u.lists) == 1 && !u.node.Unnest.Outer { // every index is then in range
		u.elements = vector.Sized(u.elements, len(rows))
		for i, row := range rows {
			u.elements[i] = list.Offsets[row] + indexes[i]
		}
		out.Gather(list.Children[0], u.elements)
		return
	}
	u.elements = u.elements[:0]
	for i, row := range rows {
		element := int32(-1)
		if index := indexes[i]; index >= 0 && index < listLength(list, row) {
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
