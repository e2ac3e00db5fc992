package joinbus_test

import (
	"slices"
	"testing"
	"time"

	"github.com/joinbus/joinbus"
)

// BenchmarkSmallJoin joins two tables of 1,000 rows through a request.
func BenchmarkSmallJoin(b *testing.B) {
	client, stop := embedded()
	defer stop()
	for _, table := range []string{"a", "b"} {
		_, err := client.Exec(b.Context(), "CREATE TABLE "+table+" AS SELECT i, i % 7 AS n FROM generate_series(1, 1000) AS s(i)")
		check(err)
	}
	var times []time.Duration
	for b.Loop() {
		started := time.Now()
		stats, err := client.Exec(b.Context(), "SELECT i, a.n, b.n FROM a JOIN b USING (i)")
		if err != nil || stats.Rows != 1000 {
			b.Fatalf("got %d rows and %v", stats.Rows, err)
		}
		times = append(times, time.Since(started))
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2].Microseconds()), "median-µs")
}

// BenchmarkRead takes a million rows of three columns in each way that Rows offers.
func BenchmarkRead(b *testing.B) {
	const want = 1_000_000
	client, stop := embedded()
	defer stop()
	_, err := client.Exec(b.Context(), "CREATE TABLE t AS SELECT i, i / 8.0::float8 AS x, 'row ' || i AS name FROM generate_series(1, $1) AS s(i)", want)
	check(err)
	for name, read := range map[string]func(*joinbus.Rows) int{
		"Scan": func(rows *joinbus.Rows) (count int) {
			var i int64
			var x float64
			var name string
			for ; rows.Next(); count++ {
				check(rows.Scan(&i, &x, &name))
			}
			return count
		},
		"Records": func(rows *joinbus.Rows) (count int) {
			for record, err := range rows.Records() {
				check(err)
				count += int(record.NumRows())
			}
			return count
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				rows, err := client.Query(b.Context(), "SELECT * FROM t")
				check(err)
				if got := read(rows); got != want || rows.Err() != nil {
					b.Fatalf("got %d rows and %v", got, rows.Err())
				}
			}
		})
	}
}

func BenchmarkInsertOneRow(b *testing.B) {
	cluster, err := joinbus.Start(b.Context(), joinbus.Config{DataDir: b.TempDir()})
	check(err)
	defer cluster.Close()
	conn, err := cluster.Conn()
	check(err)
	defer conn.Close()
	client := joinbus.NewClient(conn)
	const row = "SELECT i, i * 7 AS a, i * 0.01 AS b, i::float8 / 3 AS c, 'name' || i AS d, i % 1000 AS e, DATE '2020-01-01' + (i % 3000)::int AS f, i * i AS g FROM generate_series($1::bigint, $2::bigint) s(i)"
	_, err = client.Exec(b.Context(), "CREATE TABLE t WITH (key = 'i') AS "+row, 1, 200_000)
	check(err)
	for i := 200_001; b.Loop(); i++ {
		_, err = client.Exec(b.Context(), "INSERT INTO t "+row, i, i)
		check(err)
	}
}
