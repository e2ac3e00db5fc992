package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/script"
	"github.com/joinbus/joinbus/tests/internal/tpch"
)

// nestedOrders is TPC-H's orders, each with its line items as an array.
const nestedOrders = `SELECT o_orderkey AS id, any_value(o_totalprice) AS total,
	list({'sku': l_partkey, 'quantity': l_quantity, 'price': l_extendedprice}) AS items
	FROM tpch.orders JOIN tpch.lineitem ON l_orderkey = o_orderkey GROUP BY 1 ORDER BY 1`

// arrayQueries has each query for joinbus, and the ways to write it for DuckDB, of which the fastest counts.
var arrayQueries = []struct {
	name, sql string
	duck      []string
}{
	{"Filter", "SELECT id, total FROM orders WHERE array_contains(items.sku, 1234)", []string{
		"SELECT id, total FROM orders WHERE list_contains([i.sku FOR i IN items], 1234)",
		"SELECT DISTINCT id, total FROM (SELECT id, total, unnest(items).sku AS sku FROM orders) WHERE sku = 1234",
	}},
	{"Join with 2% of the parts", "SELECT count(*), sum(total) FROM orders JOIN part ON array_contains(items.sku, p_partkey) WHERE p_size = 7", []string{
		`SELECT count(*), sum(total) FROM (SELECT DISTINCT id, total, sku FROM (SELECT id, total, unnest(items).sku AS sku FROM orders)
			JOIN part ON sku = p_partkey WHERE p_size = 7)`,
		`SELECT count(*), sum(total) FROM (SELECT DISTINCT id, total, sku FROM (SELECT id, total, unnest([i.sku FOR i IN items]) AS sku FROM orders)
			JOIN part ON sku = p_partkey WHERE p_size = 7)`,
		`SELECT count(*), sum(total) FROM (SELECT total, unnest(list_distinct([i.sku FOR i IN items])) AS sku FROM orders)
			JOIN part ON sku = p_partkey WHERE p_size = 7`,
	}},
}

func benchArrays(ctx context.Context) error {
	data, err := tpch.Schema.Open(*cache, *scale)
	if err != nil {
		return err
	}
	if err := data.Close(); err != nil {
		return err
	}
	duck, err := engine.OpenDuckDB("")
	if err != nil {
		return err
	}
	defer duck.Close()
	if _, err := duck.DB.ExecContext(ctx, "ATTACH "+engine.Quote(data.Path)+" AS tpch (READ_ONLY)"); err != nil {
		return err
	}
	return withCluster(ctx, 1, func(cluster *engine.Joinbus) error {
		if err := cluster.Mirror(ctx, duck, "orders", nestedOrders, "id"); err != nil {
			return err
		}
		if err := cluster.Mirror(ctx, duck, "part", "SELECT p_partkey, p_size FROM tpch.part", "p_partkey"); err != nil {
			return err
		}
		fmt.Printf("TPC-H orders at scale %g with their items as an array, nodes: %d, best of %d. Times are in ms.\n\n", *scale, *nodes, *runs)
		header("Query", "Index", "joinbus", "DuckDB", "Times faster", "Blocks read")
		return profiled(func() error { return arraysTable(ctx, cluster, duck) })
	})
}

func arraysTable(ctx context.Context, cluster *engine.Joinbus, duck *engine.DuckDB) error {
	for _, setup := range []struct{ indexed, sql string }{
		{"no", "DROP INDEX IF EXISTS by_sku"},
		{"yes", "CREATE INDEX by_sku ON orders (items.sku) INCLUDE (id, total)"},
	} {
		if _, err := cluster.Client.Exec(ctx, setup.sql); err != nil {
			return err
		}
		for _, query := range arrayQueries {
			want, stats, err := cluster.QueryStats(ctx, query.sql, script.Settings{})
			if err != nil {
				return err
			}
			variants := []variant{{engine: cluster, sql: query.sql}}
			for _, sql := range query.duck {
				variants = append(variants, variant{engine: duck, sql: sql})
			}
			times, err := best(ctx, want, variants...)
			if err != nil {
				return err
			}
			theirs := slices.Min(times[1:])
			row(query.name, setup.indexed, ms(times[0]), ms(theirs), ratio(theirs, times[0]), fmt.Sprint(stats.BlocksRead))
		}
	}
	return nil
}
