package tests

import (
	"flag"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/node"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/tests/internal/dataset"
	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/script"
	"github.com/joinbus/joinbus/tests/internal/tpch"
)

var (
	cache = dataset.CacheFlag(flag.CommandLine)
	scale = flag.Float64("scale", 0.1, "the TPC-H scale factor")
)

func tpchData(t *testing.T) *dataset.Data {
	data := must(tpch.Schema.Open(*cache, *scale))(t)
	t.Cleanup(func() { check(t, data.Close()) })
	return data
}

// TestTPCH loads the tables once, keyed, on three nodes.
func TestTPCH(t *testing.T) {
	data, cluster := tpchData(t), shared(t, threeNodes)
	for _, table := range tpch.Schema.Tables {
		must(data.Load(t.Context(), cluster, table.Name, dataset.Parquet, table.Keyed()))(t)
	}
	queries := must(tpch.Schema.Queries(data))(t)
	if len(queries) != 22 {
		t.Fatalf("DuckDB has %d queries", len(queries))
	}
	t.Run("Queries", func(t *testing.T) {
		for _, query := range queries {
			t.Run(query.Name, func(t *testing.T) { ask(t, data.DuckDB, query.SQL).answeredAlways(t, cluster) })
		}
	})
	brand := ask(t, data.DuckDB, tpch.Brand.SQL)
	t.Run("BloomBytes", func(t *testing.T) {
		skipIfShort(t)
		stats := brand.answeredAlways(t, cluster)
		atMost(t, "bytes of bloom-shuffle against shuffle", stats["bloom-shuffle"].BytesExchanged, stats["shuffle"].BytesExchanged, 0.1)
	})
	t.Run("RouteCounters", func(t *testing.T) { routeCounters(t, cluster, brand) })
	t.Run("NoBlockRead", func(t *testing.T) { noBlockRead(t, cluster, data) })
	t.Run("KeyLookup", func(t *testing.T) {
		const shards = 64
		blocks := tableStatus(t, cluster, "orders").Blocks
		stats := ask(t, data.DuckDB, "SELECT * FROM orders WHERE o_orderkey = 4711").answered(t, cluster, "auto")
		atMost(t, "blocks read against the table's", stats.BlocksRead, blocks, 0.1)
		atMost(t, "blocks read against one shard's", stats.BlocksRead, (blocks+shards-1)/shards, 1)
	})
	t.Run("TwentyJoinsAndAPanic", func(t *testing.T) {
		var joins []question
		for _, query := range queries {
			if query.Name != "Q1" && query.Name != "Q6" {
				joins = append(joins, ask(t, data.DuckDB, query.SQL))
			}
		}
		panicAmong(t, cluster, joins, brand)
	})
}

func routeCounters(t *testing.T, cluster *engine.Joinbus, q question) {
	routed := func() (bytes int64) {
		awaitIdle(t, cluster)
		for _, u := range usage(t, cluster) {
			bytes += u.RouteBytes
		}
		return bytes
	}
	// The servers also count headers, and their own heartbeats meanwhile.
	const background = 32 << 10
	for _, strategy := range script.Strategies {
		before := routed()
		reported := q.answered(t, cluster, strategy).BytesExchanged
		counted := routed() - before
		t.Logf("%s: bytes_exchanged is %d, and the routes carried %d", strategy, reported, counted)
		if reported > counted || counted > reported+reported/50+background {
			t.Errorf("%s: the two disagree", strategy)
		}
	}
}

func noBlockRead(t *testing.T, cluster *engine.Joinbus, data *dataset.Data) {
	q := ask(t, data.DuckDB, "SELECT count(*), min(o_orderdate), max(o_totalprice), avg(o_totalprice) FROM orders")
	if stats := q.answered(t, cluster, "auto"); stats.BlocksRead != 0 {
		t.Errorf("it read %d blocks", stats.BlocksRead)
	}
	stats := must(cluster.With(script.Settings{NoStatistics: true}).Exec(t.Context(), q.sql))(t)
	if blocks := tableStatus(t, cluster, "orders").Blocks; stats.BlocksRead != blocks {
		t.Errorf("with statistics off it read %d of %d blocks", stats.BlocksRead, blocks)
	}
}

// panicAmong runs the joins at once, beside a victim that panics: in an actor or a worker, on each node in turn.
func panicAmong(t *testing.T, cluster *engine.Joinbus, joins []question, victim question) {
	const (
		mark  = 0.0123 // the victim's false-positive rate
		words = "an injected panic"
	)
	victim.answered(t, cluster, "shuffle") // starts whatever goroutines the servers start late
	awaitIdle(t, cluster)
	idle := goleak.IgnoreCurrent()
	for i, target := range usage(t, cluster) {
		hook := func(name string, query *plan.Query) {
			if name == target.Name && query.FalsePositiveRate == mark {
				panic(words)
			}
		}
		var bystanders sync.WaitGroup
		for j, q := range joins {
			bystanders.Go(func() {
				if err := q.rightOrError(t, cluster, script.Settings{Strategy: script.Strategies[(i+j)%len(script.Strategies)]}); err != nil {
					t.Errorf("%s\n%v", q.sql, err)
				}
			})
		}
		for _, hooks := range []node.Hooks{{Actor: hook}, {Worker: hook}} {
			cluster.Nodes.SetHooks(hooks)
			err := victim.rightOrError(t, cluster, script.Settings{Strategy: "shuffle", FalsePositiveRate: mark})
			if joinbus.CodeOf(err) != joinbus.CodeInternal || !strings.Contains(err.Error(), words) {
				t.Errorf("a panic on %s gave %v", target.Name, err)
			}
		}
		bystanders.Wait()
	}
	awaitIdle(t, cluster)
	goleak.VerifyNone(t, idle)
}

// TestMonthPruning reads one month of lineitem, sorted by date.
func TestMonthPruning(t *testing.T) {
	skipIfShort(t)
	data := tpchData(t)
	// Pruning needs many rows in a shard, so a smaller scale gets fewer shards than the 64 of scale 10.
	cluster := start(t, node.Config{Shards: min(64, max(1, int(*scale*6.4)))})
	options := joinbus.LoadOptions{Key: []string{"l_orderkey"}, SortBy: []string{"l_shipdate"}}
	must(data.Load(t.Context(), cluster, "lineitem", dataset.Parquet, options))(t)
	check(t, cluster.Mirror(t.Context(), data.DuckDB, "calendar",
		"SELECT DATE '1992-01-01' + CAST(n AS integer) AS day, strftime(day, '%B %Y') AS label FROM range(2557) r(n)"))
	rows := tableStatus(t, cluster, "lineitem").Rows
	for name, rest := range map[string]string{
		"by a range":     "WHERE l_shipdate >= DATE '1995-03-01' AND l_shipdate < DATE '1995-04-01'",
		"through a join": "JOIN calendar ON day = l_shipdate WHERE label = 'March 1995'",
	} {
		stats := ask(t, data.DuckDB, "SELECT count(*), sum(l_quantity) FROM lineitem "+rest).answered(t, cluster, "auto")
		atMost(t, "rows read "+name, stats.RowsRead, rows, 0.1)
	}
}
