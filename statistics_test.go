package joinbus_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/joinbus/joinbus"
)

func TestNestedStatistics(t *testing.T) {
	t.Parallel()
	client := startedClient(t, joinbus.Config{Shards: 1, IndexRefresh: time.Hour})
	for _, rows := range []string{
		`{"at": {"city": "a", "open": true}, "items": [{"sku": 1}, {"sku": 2}, null]} {"at": null, "items": []}`,
		`{"at": {"city": "b", "open": false}, "items": [{"sku": 30}]} {"at": {"city": "b", "open": false}, "items": [{"sku": 2}]}`,
		`{"at": null, "items": null}`,
	} {
		_, err := client.Load(t.Context(), "t", strings.NewReader(rows), joinbus.LoadOptions{Mode: joinbus.Append})
		succeed(t, err)
	}
	const want = "at 5 2 <nil> <nil> 2 at.city 5 2 a b 2 at.open 5 2 false true 2 items 5 1 <nil> <nil> 4 cardinality(items) 5 1 0 3 3 items[].sku 5 1 1 30 3 "
	if got := strings.ReplaceAll(listed(t, client, "SHOW STATISTICS FOR t", 0, 2, 3, 4, 5, 8), "\n", " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	check := func(condition string, rows, blocks int64) {
		t.Helper()
		stats, err := client.Exec(t.Context(), "SELECT 1 FROM t WHERE "+condition)
		if err != nil || stats.Rows != rows || stats.BlocksRead != blocks {
			t.Errorf("%s: %d rows from %d blocks, %v; want %d from %d", condition, stats.Rows, stats.BlocksRead, err, rows, blocks)
		}
	}
	for condition, want := range map[string][2]int64{
		"t.at.city = 'b'": {2, 1}, "t.at.city IS NULL": {2, 2}, "t.at.open": {1, 1}, "NOT t.at.open": {2, 1}, "t.at.city <> 'a'": {2, 1},
		"30 = ANY (items.sku)": {1, 1}, "7 = ANY (items.sku)": {0, 0}, "NOT 30 = ANY (items.sku)": {2, 3}, "ARRAY[1, 9] && items.sku": {1, 1},
		"1 = ANY (items.sku) AND 2 = ANY (items.sku)": {1, 1}, "items.sku IS NULL": {1, 3},
		"cardinality(items) = 0": {1, 1}, "cardinality(items.sku) IS NULL": {1, 1},
	} {
		check(condition, want[0], want[1])
	}
	// A new member moves the others, so what older blocks know of them no longer applies.
	_, err := client.Load(t.Context(), "t", strings.NewReader(`{"at": {"zip": 5, "city": "c"}}`), joinbus.LoadOptions{Mode: joinbus.Append})
	succeed(t, err)
	check("t.at.city = 'b'", 2, 3)
	written(t, client, "csv", "ANALYZE t", "ALTER TABLE t ADD COLUMN tags integer[] DEFAULT ARRAY[4]")
	check("t.at.city = 'b'", 2, 1)
	check("4 = ANY (tags)", 6, 4)
	check("5 = ANY (tags)", 0, 0)
}

func TestNestedEstimatesAndOverlapPlan(t *testing.T) {
	t.Parallel()
	client := startedClient(t, joinbus.Config{})
	written(t, client, "csv", "CREATE TABLE t AS SELECT i / 10 AS id, array_agg(i % 500) AS xs FROM generate_series(0, 19999) g(i) GROUP BY 1")
	for query, want := range map[string]int{
		"SELECT x FROM t, unnest(xs) u(x)":               20000,
		"SELECT x FROM t, unnest(xs) u(x) WHERE x < 100": 4000,
		"SELECT DISTINCT x FROM t, unnest(xs) u(x)":      500,
		"SELECT id FROM t WHERE 7 = ANY (xs)":            40,
	} {
		top := firstRow(t, client, "EXPLAIN "+query).Values()[0].(string)
		_, figure, _ := strings.Cut(strings.ReplaceAll(top, ",", ""), "(about ")
		var got int
		if _, err := fmt.Sscanf(figure, "%d", &got); err != nil || got < want*9/10 || got > want*11/10 {
			t.Errorf("%s: want about %d rows, got %s", query, want, top)
		}
	}
	const overlap = "SELECT count(*) FROM t a JOIN t b ON a.xs && b.xs"
	if plan := written(t, client, "csv", "EXPLAIN "+overlap); strings.Contains(plan, "&&") || firstRow(t, client, overlap).Values()[0] != int64(80000) {
		t.Errorf("the overlap is not hashed, or its count is wrong:\n%s", plan)
	}
}
