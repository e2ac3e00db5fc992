package explain

import (
	"strings"
	"testing"
	"time"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

func scan(table string, id expr.ColumnID, rows float64) *plan.Node {
	column := plan.Column{ID: id, Name: "id", Type: vector.BigIntType}
	return &plan.Node{
		Columns: []plan.Column{column}, Rows: rows,
		Scan: &plan.Scan{Table: plan.Table{Name: table, Key: []int{0}}, Reads: []plan.Read{{Column: column}}},
	}
}

func semiJoin() *plan.Query {
	left, right := scan("vans", 1, 1), scan("trips", 2, 1234567.8)
	return &plan.Query{Root: &plan.Node{
		Inputs: []*plan.Node{left, right}, Columns: left.Columns, Rows: 1,
		Join: &plan.Join{Kind: plan.Semi, BuildLeft: true, Keys: []plan.JoinKey{{Left: 1, Right: 2}}},
	}}
}

func TestEstimatesAndTheReasonForAStrategy(t *testing.T) {
	got := strings.Join(Render(semiJoin(), 3, nil), "\n")
	for _, want := range []string{
		"Semi join on id = id#2  (about 1 row)\n│ co-located: ",
		"\n├─ build left: Scan vans: id  (about 1 row)\n└─ probe right: Scan trips: id#2  (about 1,234,568 rows)",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}

func TestMeasurements(t *testing.T) {
	got := strings.Join(Render(semiJoin(), 2, []plan.Profile{
		{
			Rows: 1, Elapsed: 2500 * time.Microsecond, Strategy: plan.BloomShuffle, Reason: "it was asked for",
			BytesSent: 3 << 20, RowsReceived: []int64{1200, 900},
			Filters: []plan.FilterProfile{{Form: "bitmap of id", Bytes: 2048, Tested: 8000, Rejected: 200, Dropped: true}, {Form: "unused filter"}},
		},
		{Rows: 1, BlocksRead: 1, RowsRead: 9},
		{Rows: 7800, Elapsed: time.Millisecond, BlocksRead: 2, BlocksPruned: 62, RowsRead: 8000},
	}), "\n")
	want := `Semi join on id = id#2  (1 row, estimated 1, 2.5ms)
│ bloom-shuffle: it was asked for
│ bitmap of id: 2.0 KiB, rejected 2.5% of 8,000 rows, then dropped
│ sent: 3.0 MiB
│ rows by node: 1,200 / 900
├─ build left: Scan vans: id  (1 row, estimated 1, 0s)
│    blocks: 1 read (9 rows), 0 pruned
└─ probe right: Scan trips: id#2  (7,800 rows, estimated 1,234,568, 1ms)
     blocks: 2 read (8,000 rows), 62 pruned`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
