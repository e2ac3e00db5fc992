package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/tests/internal/dataset"
	"github.com/joinbus/joinbus/tests/internal/engine"
)

// fill gives both engines the tables, and one of orders with their parts as an array.
func (w *workbench) fill(ctx context.Context) error {
	for _, table := range w.data.Schema.Tables {
		path, err := w.data.File(table.Name, dataset.Parquet)
		if err == nil {
			_, err = w.duck.DB.ExecContext(ctx, dataset.LoadSQL(table.Name, path))
		}
		if err == nil {
			_, err = w.cluster.Client.LoadFiles(ctx, table.Name, []string{path}, joinbus.LoadOptions{Key: []string{table.Key}, Mode: joinbus.Replace})
		}
		if err != nil {
			return err
		}
	}
	const baskets = "CREATE TABLE baskets AS SELECT l_orderkey AS id, array_agg(l_partkey) AS parts FROM lineitem GROUP BY 1"
	if _, err := w.duck.DB.ExecContext(ctx, baskets+"; CHECKPOINT"); err != nil {
		return err
	}
	_, err := w.cluster.Client.Exec(ctx, "DROP TABLE IF EXISTS baskets; "+baskets)
	return err
}

// digest sums up a copy of orders.
const digest = "SELECT count(*), sum(o_custkey), CAST(sum(round(o_totalprice)) AS bigint), sum(length(o_comment)) FROM "

func (w *workbench) loads() (features []feature) {
	for _, format := range []struct{ name, ending, options string }{
		{"Parquet", "parquet", "FORMAT parquet"},
		{"CSV", "csv", "FORMAT csv"},
		{"CSV, gzip", "csv.gz", "FORMAT csv"},
		{"CSV, zstd", "csv.zst", "FORMAT csv"},
		{"JSON Lines", "jsonl", "FORMAT json"},
		{"a JSON array", "json", "FORMAT json, ARRAY true"},
	} {
		path := filepath.Join(w.data.Dir, "orders copy."+format.ending)
		if _, err := os.Stat(path); err != nil {
			// If this fails, so does the load, which says why.
			_, _ = w.duck.DB.Exec(fmt.Sprintf("COPY orders TO %s (%s)", engine.Quote(path), format.options))
		}
		check := func() error { return w.agree(digest+"loaded", digest+"orders") }
		features = append(features, feature{
			name: "Load " + format.name,
			cli: func(ctx context.Context) (func() error, error) {
				_, err := w.command(ctx, "load", "loaded", path, "--replace")
				return check, err
			},
			goAPI: func(ctx context.Context) (func() error, error) {
				_, err := w.cluster.Client.LoadFiles(ctx, "loaded", []string{path}, joinbus.LoadOptions{Mode: joinbus.Replace})
				return check, err
			},
			theirs: w.inDuckDB("DROP TABLE IF EXISTS loaded; " + dataset.LoadSQL("loaded", path) + "; CHECKPOINT"),
		})
	}
	return features
}

func (w *workbench) queries() (features []feature) {
	const (
		totals = "SELECT count(*), count(o_orderkey), sum(c_nationkey) FROM "
		some   = "SELECT count(*), sum(c_nationkey) FROM customer WHERE "
		urgent = "(SELECT * FROM orders WHERE o_orderpriority = '1-URGENT') o"
	)
	for _, query := range []struct{ name, sql, theirs string }{
		{name: "Inner join", sql: totals + "customer JOIN orders ON c_custkey = o_custkey"},
		{name: "Left join", sql: totals + "customer LEFT JOIN orders ON c_custkey = o_custkey"},
		{name: "Right join", sql: totals + urgent + " RIGHT JOIN customer ON c_custkey = o_custkey"},
		{name: "Full join", sql: totals + urgent + " FULL JOIN (SELECT * FROM customer WHERE c_acctbal > 0) c ON c_custkey = o_custkey"},
		{name: "Semi join", sql: some + "EXISTS (SELECT 1 FROM orders WHERE o_custkey = c_custkey)"},
		{name: "Anti join", sql: some + "NOT EXISTS (SELECT 1 FROM orders WHERE o_custkey = c_custkey)"},
		{name: "NOT IN", sql: some + "c_custkey NOT IN (SELECT o_custkey FROM orders)"},
		{name: "Cross join", sql: "SELECT count(*), sum(o_custkey % 7 * n_regionkey) FROM orders, nation"},
		{name: "Join on two columns", sql: "SELECT count(*), sum(ps_availqty) FROM lineitem JOIN partsupp ON l_partkey = ps_partkey AND l_suppkey = ps_suppkey"},
		{name: "Join on text", sql: "SELECT count(*), sum(p_size) FROM orders JOIN part ON o_comment = p_comment"},
		{name: "Join on a range", sql: "SELECT count(*), sum(s_nationkey) FROM customer JOIN supplier ON c_acctbal BETWEEN s_acctbal AND s_acctbal + 10"},
		{
			name: "Join on an array", sql: "SELECT count(*), sum(id) FROM baskets JOIN part ON p_partkey = ANY(parts) WHERE p_size = 7",
			theirs: "SELECT count(*), sum(id) FROM (SELECT DISTINCT id, p FROM (SELECT id, unnest(parts) AS p FROM baskets) JOIN part ON p_partkey = p WHERE p_size = 7)",
		},
		{name: "Lateral join", sql: "SELECT count(*), sum(o_orderkey) FROM customer, LATERAL (SELECT o_orderkey FROM orders WHERE o_custkey = c_custkey ORDER BY o_totalprice, o_orderkey LIMIT 1) o"},
		{name: "Group", sql: "SELECT count(*), max(n) FROM (SELECT l_partkey, l_shipmode, count(*) AS n FROM lineitem GROUP BY 1, 2) g"},
		{name: "Count distinct", sql: "SELECT count(DISTINCT o_comment), count(DISTINCT o_custkey) FROM orders"},
		{name: "Top rows", sql: "SELECT o_orderkey FROM orders ORDER BY o_comment, o_orderkey OFFSET 1000 LIMIT 1"},
		{name: "Window", sql: "SELECT sum(r * o_custkey) FROM (SELECT o_custkey, rank() OVER (PARTITION BY o_clerk ORDER BY o_totalprice) AS r FROM orders) w"},
	} {
		if query.theirs == "" {
			query.theirs = query.sql
		}
		var want string
		f := w.statement(query.name, query.sql, func(got string) error { return same(got, want) })
		f.theirs = func(ctx context.Context) (_ func() error, err error) {
			want, err = firstRow(ctx, w.duck, query.theirs)
			return nil, err
		}
		features = append(features, f)
	}
	return features
}

// changes each start by making the table that they change.
func (w *workbench) changes() (features []feature) {
	const copied = "DROP TABLE IF EXISTS changed; CREATE TABLE changed AS SELECT * FROM orders"
	for _, change := range []struct{ name, sql string }{
		{"CREATE TABLE AS", copied},
		{"The same, then UPDATE a tenth", copied + "; UPDATE changed SET o_totalprice = o_totalprice + 1 WHERE o_custkey % 10 = 1"},
		{"The same, then DELETE a tenth", copied + "; DELETE FROM changed WHERE o_custkey % 10 = 1"},
	} {
		f := w.statement(change.name, change.sql, func(string) error { return w.agree(digest+"changed", digest+"changed") })
		f.theirs = w.inDuckDB(change.sql + "; CHECKPOINT")
		features = append(features, f)
	}
	return features
}

const everyOrder = "SELECT * FROM orders"

// outputs compares a format that DuckDB does not write with its nearest.
func (w *workbench) outputs() (features []feature) {
	path := filepath.Join(w.scratch, "result")
	copyAs := func(format string) way {
		return w.inDuckDB(fmt.Sprintf("COPY (%s) TO %s (FORMAT %s)", everyOrder, engine.Quote(path), format))
	}
	file := engine.Quote(path)
	for _, format := range []struct{ name, theirs, readBack string }{
		{"csv", "csv", digest + "read_csv(" + file + ")"},
		{"jsonl", "json", digest + "read_json(" + file + ")"},
		{"parquet", "parquet", digest + "read_parquet(" + file + ")"},
		{"table", "csv", "SELECT count(*), sum(CAST(column1 AS bigint)) FROM read_csv(" + file + ", sep = '|', skip = 2, header = false, quote = '')"},
	} {
		check := func() error {
			got, err := firstRow(context.Background(), w.duck, format.readBack)
			if err != nil {
				return err
			}
			want, err := firstRow(context.Background(), w.duck, digest+"orders")
			if err == nil && !strings.HasPrefix(want+",", got+",") {
				err = same(got, want)
			}
			return err
		}
		features = append(features, feature{
			name: "Write " + format.name, theirs: copyAs(format.theirs),
			cli: func(ctx context.Context) (func() error, error) {
				_, err := w.command(ctx, "sql", everyOrder, "--format", format.name, "--output", path)
				return check, err
			},
			goAPI: func(ctx context.Context) (func() error, error) { return check, w.writeFile(ctx, path, format.name) },
		})
	}
	for _, encoding := range []struct{ name, theirs string }{{"json", "json"}, {"msgpack", "csv"}, {"arrow", "parquet"}} {
		features = append(features, feature{
			name: "Frames of " + encoding.name, theirs: copyAs(encoding.theirs),
			nats: func(ctx context.Context) (func() error, error) { return nil, w.receiveFrames(ctx, encoding.name) },
		})
	}
	return append(features, w.scanning())
}

func (w *workbench) scanning() feature {
	const sql = "SELECT o_custkey, o_orderdate, o_comment FROM orders"
	var want string
	return feature{
		name: "Scan rows in Go",
		theirs: func(ctx context.Context) (func() error, error) {
			rows, err := w.duck.DB.QueryContext(ctx, sql)
			if err != nil {
				return nil, err
			}
			defer rows.Close()
			want, err = scanAll(rows)
			return nil, err
		},
		goAPI: func(ctx context.Context) (func() error, error) {
			rows, err := w.cluster.Client.Query(ctx, sql)
			if err != nil {
				return nil, err
			}
			defer rows.Close()
			got, err := scanAll(rows)
			return func() error { return same(got, want) }, err
		},
	}
}

type scannable interface {
	Next() bool
	Scan(destinations ...any) error
	Err() error
}

func scanAll(rows scannable) (sums string, err error) {
	var key, keys, days, bytes int64
	var date time.Time
	var comment string
	for rows.Next() {
		if err := rows.Scan(&key, &date, &comment); err != nil {
			return "", err
		}
		keys, days, bytes = keys+key, days+date.Unix(), bytes+int64(len(comment))
	}
	return fmt.Sprint(keys, days, bytes), rows.Err()
}
