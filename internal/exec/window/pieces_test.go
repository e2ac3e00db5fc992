package window

import (
	"math/rand/v2"
	"testing"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// The columns are the partition, the order, a value, a small number and the order plus 2.
func randomRows(r *rand.Rand) *vector.Batch {
	var data [5][]int64
	partitions, peers := 1+r.Int64N(6), []int64{3, 40, 1000}[r.IntN(3)]
	for range r.IntN(300) {
		at := r.Int64N(peers)
		for c, value := range [5]int64{r.Int64N(partitions) * r.Int64N(2), at, []int64{null, r.Int64N(99)}[r.IntN(2)], 1 + r.Int64N(7), at + 2} {
			data[c] = append(data[c], value)
		}
	}
	rows := &vector.Batch{Len: len(data[0])}
	for _, values := range data {
		rows.Columns = append(rows.Columns, ints(values...))
	}
	return rows
}

func randomWindow(r *rand.Rand) *plan.Window {
	value := []expr.ColumnID{3}
	calls := []plan.WindowCall{
		{Func: "row_number"}, {Func: "rank"}, {Func: "dense_rank"}, {Func: "percent_rank"}, {Func: "cume_dist"},
		{Func: "ntile", Args: []expr.ColumnID{4}}, {Func: "lag", Args: []expr.ColumnID{3, 4, 2}}, {Func: "lead", Args: []expr.ColumnID{3, 3, 2}},
		{Func: "first_value", Args: value}, {Func: "last_value", Args: value}, {Func: "nth_value", Args: []expr.ColumnID{3, 4}},
		{Aggregate: plan.CountRows}, {Aggregate: plan.Count, Args: value}, {Aggregate: plan.Sum, Args: value}, {Aggregate: plan.Max, Args: value},
	}
	call, w := calls[r.IntN(len(calls))], &plan.Window{Partition: []expr.ColumnID{1}}
	call.Result = plan.Column{ID: 6, Type: call.Aggregate.ResultType(vector.BigIntType)}
	if call.Func == "percent_rank" || call.Func == "cume_dist" {
		call.Result.Type = vector.DoubleType
	}
	frame := &call.Frame
	frame.Start.Unbounded, frame.End.Unbounded = r.IntN(2) == 0, r.IntN(3) == 0
	if r.IntN(5) > 0 {
		w.Order, frame.Unit = []plan.SortKey{{Column: 2}}, plan.FrameUnit(r.IntN(3))
	}
	if frame.Unit != plan.Range {
		frame.Start.Offset, frame.End.Offset = r.Int64N(7)-4, r.Int64N(7)-2
	} else if w.Order != nil && r.IntN(2) == 0 {
		frame.End.Value = 5
	}
	w.Calls = []plan.WindowCall{call}
	return w
}

func TestPiecesAgreeWithTheWhole(t *testing.T) {
	const seeds = 1000
	budget := joinstate.NewBudget(1 << 30)
	budget.SpillDir = t.TempDir()
	memory := budget.Open()
	defer memory.Close()
	var columns []plan.Column
	for id := range expr.ColumnID(5) {
		columns = append(columns, plan.Column{ID: id + 1, Type: vector.BigIntType})
	}
	refused := 0
	for seed := range uint64(seeds) {
		r := rand.New(rand.NewPCG(seed, 3))
		w := randomWindow(r)
		want, err := Compute(randomRows(r), plan.IDs(columns), w)
		if err != nil {
			t.Fatal(err)
		}
		got, step := vector.New(w.Calls[0].Result.Type), 1+r.IntN(9)
		sorted := &Sorted{Window: w, Columns: columns, Memory: memory, PieceBytes: 2000, Emit: func(rows *vector.Batch) error {
			got.Append(rows.Columns[len(columns)])
			return nil
		}}
		input := &vector.Batch{Len: want.Len, Columns: want.Columns[:len(columns)]}
		for from := 0; from < input.Len && err == nil; from += step {
			err = sorted.Add(input.Slice(from, min(from+step, input.Len)))
		}
		if err == nil {
			err = sorted.Finish()
		}
		if err != nil && fault.From(err).Code == fault.Memory {
			refused++
		} else if err != nil || got.Len != want.Len {
			t.Fatalf("seed %d: %d rows of %d, and error %v", seed, got.Len, want.Len, err)
		}
		for row := range got.Len {
			if vector.Compare(got, row, want.Columns[len(columns)], row) != 0 {
				t.Fatalf("seed %d, row %d, %+v: got %v, want %v", seed, row, w, got.Value(row), want.Columns[len(columns)].Value(row))
			}
		}
	}
	if refused == 0 || refused > seeds/4 || memory.Spilled() == 0 {
		t.Errorf("%d of %d windows reached too far, and %d bytes were spilled", refused, seeds, memory.Spilled())
	}
}
