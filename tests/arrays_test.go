package tests

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/node"
	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/script"
)

func TestCountries(t *testing.T) {
	path := filepath.Join(publicData(t, "countries"), "countries.json")
	cluster := shared(t, threeNodes)
	must(cluster.Client.LoadFiles(t.Context(), "countries", []string{path}, joinbus.LoadOptions{Key: []string{"cca3"}}))(t)
	q := question{"SELECT count(*) FROM countries a JOIN countries b ON array_contains(a.borders, b.cca3)", answer.Parse([]string{"649"})}
	q.answeredAlways(t, cluster)
	must(cluster.Client.Exec(t.Context(), "CREATE INDEX neighbours ON countries (borders)"))(t)
	q.answeredAlways(t, cluster)
	planHas(t, cluster, q.sql, "Scan index neighbours", "co-located")
}

func planHas(t *testing.T, cluster *engine.Joinbus, sql string, parts ...string) {
	t.Helper()
	plan := must(cluster.Explain(bounded(t), sql, script.Settings{}))(t)
	for _, part := range parts {
		if absent, negated := strings.CutPrefix(part, "no "); strings.Contains(plan, absent) == negated {
			t.Errorf("%s\nwant a plan with %q, got\n%s", sql, part, plan)
		}
	}
}

// loadCrates makes 20,000 crates, each with three of 2,000 goods.
func loadCrates(t *testing.T, cluster *engine.Joinbus) *engine.DuckDB {
	duck := oracle(t)
	check(t, cluster.Mirror(t.Context(), duck, "goods", "SELECT n AS good, n % 50 AS shelf FROM range(2000) r(n)", "good"))
	check(t, cluster.Mirror(t.Context(), duck, "crates", `SELECT n AS id, n % 7 AS dock, {'port': n % 900, 'ship': 'a'} AS sent,
		[{'good': (n * k) % 2000, 'units': k} FOR k IN [1, 3, 11]] AS packed FROM range(20000) r(n)`, "id"))
	must(cluster.Client.Exec(t.Context(), `CREATE INDEX by_good ON crates (packed.good) INCLUDE (packed.units);
		CREATE INDEX by_port ON crates (sent.port)`))(t)
	return duck
}

func TestIndexPlans(t *testing.T) {
	cluster := start(t, node.Config{Nodes: 3, IndexRefresh: time.Hour})
	duck := loadCrates(t, cluster)
	const (
		holds  = "EXISTS (SELECT 1 FROM unnest(packed) u(p) WHERE p.good = "
		lookup = "SELECT id FROM crates WHERE " + holds + "33)"
		join   = "SELECT id, shelf FROM crates JOIN goods ON array_contains(packed.good, good) WHERE shelf = 4"
	)
	expect := func(sql string) question {
		if sql != join {
			return ask(t, duck, sql)
		}
		return question{sql, ask(t, duck, "SELECT DISTINCT id, shelf FROM (SELECT id, unnest(packed).good AS good FROM crates) JOIN goods USING (good) WHERE shelf = 4").want}
	}
	for sql, parts := range map[string][]string{
		lookup: {"Scan index by_good of crates", "no Scan crates", "index by_port is not used: nothing tests or joins on sent.port"},
		join:   {"Scan index by_good", "co-located", "no Unnest"},
		"SELECT id, p.units FROM crates, unnest(packed) u(p) WHERE p.good = 33":                                 {"Scan index by_good", "no Unnest"},
		"SELECT id, sent.port FROM crates JOIN goods ON sent.port = good":                                       {"Scan index by_port", "co-located"},
		"SELECT shelf, p.units FROM goods, crates, unnest(packed) u(p) WHERE p.good = goods.good AND shelf = 4": {"Scan index by_good", "co-located", "no Unnest"},
		"SELECT id FROM crates, unnest(packed) WITH ORDINALITY u(p, n) WHERE p.good = 33 AND n = 1":             {"a form of unnest that no index serves"},
		"SELECT dock FROM crates WHERE " + holds + "33)":                                                        {"index by_good picks the rows by key, as it lacks dock"},
		"SELECT dock FROM crates WHERE sent.port > 5":                                                           {"index by_port is not used: it lacks dock, and too many rows match"},
		"SELECT id FROM crates WHERE id = 5 AND sent.port = 5":                                                  {"the table's own key serves better"},
	} {
		expect(sql).answered(t, cluster, "auto")
		planHas(t, cluster, sql, parts...)
	}
	for _, kind := range []string{"LEFT", "RIGHT", "FULL"} {
		planHas(t, cluster, "SELECT dock, shelf FROM crates "+kind+" JOIN goods ON array_contains(packed.good, good)", "no array_contains")
		planHas(t, cluster, "SELECT dock, shelf FROM crates "+kind+" JOIN goods ON array_contains(packed.good::smallint[], good)", "no array_contains")
	}
	// Only the plan and the partial sums travel.
	pairs := question{"SELECT count(*), sum(shelf) FROM crates JOIN goods ON array_contains(packed.good, good)", ask(t, duck,
		"SELECT count(*), sum(shelf) FROM (SELECT DISTINCT id, unnest(packed).good AS good FROM crates) JOIN goods USING (good)").want}
	_, unindexed, err := cluster.QueryStats(bounded(t), pairs.sql, script.Settings{NoStatistics: true, Strategy: "shuffle"})
	check(t, err)
	atMost(t, "bytes sent by a join in place", pairs.answered(t, cluster, "auto").BytesExchanged, unindexed.BytesExchanged, 0.05)
	stats := ask(t, duck, lookup).answered(t, cluster, "auto")
	atMost(t, "blocks read by a lookup", stats.BlocksRead, tableStatus(t, cluster, "crates").Blocks, 1.0/32)

	for _, step := range []struct{ change, plan string }{
		{"INSERT INTO crates SELECT id + 20000, dock, sent, packed FROM crates WHERE id < 100", "Scan crates beyond index by_good"},
		{"DELETE FROM crates WHERE id = 33", "index by_good is not used: rows have been changed or deleted"},
	} {
		must(duck.DB.Exec(step.change))(t)
		must(cluster.Client.Exec(t.Context(), step.change))(t)
		for _, sql := range []string{lookup, join} {
			expect(sql).answeredAlways(t, cluster)
			planHas(t, cluster, sql, step.plan)
		}
	}
}

func TestIndexCatchesUpByItself(t *testing.T) {
	cluster := start(t, node.Config{Nodes: 2, Shards: 4, IndexRefresh: 10 * time.Millisecond})
	loadCrates(t, cluster)
	for _, step := range []struct{ change, entries string }{
		{"INSERT INTO crates SELECT * FROM crates WHERE id < 100", "60300"},
		{"DELETE FROM crates WHERE id >= 50", "300"},
	} {
		must(cluster.Client.Exec(t.Context(), step.change))(t)
		want := "by_good | crates | packed.good | packed.units | " + step.entries + " | 0 | NULL"
		for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
			got := must(cluster.Query(t.Context(), "SHOW INDEXES", script.Settings{}))(t).Rows[0].String()
			if strings.HasPrefix(got, want) {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("after %s: got %s, want %s", step.change, got, want)
			}
		}
	}
}
