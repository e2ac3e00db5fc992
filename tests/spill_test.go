package tests

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/joinbus/joinbus/internal/node"
	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/script"
)

// TestSpilling runs joins, groups and sorts whose rows take several times a node's memory. Half of the rows of a have one key.
func TestSpilling(t *testing.T) {
	skipIfShort(t)
	const sums = "SELECT count(*), sum(a.n), sum(b.n), sum(length(a.note)), sum(length(b.note)) FROM "
	joins := []string{
		sums + "a JOIN b ON a.k = b.k",
		sums + "a LEFT JOIN b ON a.k = b.k AND a.n < b.n",
		sums + "b LEFT JOIN a ON a.note = b.note",
		"SELECT count(*), max(note) FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.note = a.note AND b.n <> a.k)",
		"SELECT count(*), max(note) FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.note = a.note)",
	}
	others := []string{
		sums + "a FULL JOIN b ON a.note = b.note",
		sums + "a FULL JOIN b ON a.k IS NOT DISTINCT FROM b.n",
		sums + "a FULL JOIN b ON a.n > b.n + 119990",
		sums + "a FULL JOIN (SELECT n, CASE WHEN n % 8 = 0 THEN NULL ELSE -7 END AS k, note FROM b) b ON a.k = b.k",
		"SELECT count(*), max(note) FROM a WHERE repeat(k::text, 40) IN (SELECT repeat(k::text, 40) FROM a WHERE n % 3 > 0)",
		"SELECT note IN (SELECT note FROM b), count(*) FROM a GROUP BY 1",
		"SELECT count(*), max(note), sum(total) FROM (SELECT note, sum(k) AS total FROM a GROUP BY note) g",
		"SELECT count(*), max(note), sum(total) FROM (SELECT k, note, sum(n) AS total FROM a GROUP BY k, note) g",
		"SELECT k = 7, count(DISTINCT note), sum(DISTINCT n), count(*) FROM a GROUP BY 1",
		"SELECT sum(place * n) FROM (SELECT n, rank() OVER (PARTITION BY n % 999 ORDER BY note) AS place FROM a) w",
		`SELECT sum(place * n), sum(running), sum(total), max(before) FROM (SELECT n, rank() OVER w AS place, sum(n) OVER w AS running,
			lag(note, 3) OVER w AS before, count(k) OVER () AS total FROM a WINDOW w AS (PARTITION BY k ORDER BY note)) w`,
		"SELECT n FROM a ORDER BY note DESC OFFSET 119000",
		"SELECT n FROM a ORDER BY note LIMIT 10 OFFSET 100000",
	}
	for nodes, strategies := range map[int][]string{1: {"auto"}, 3: {"shuffle", "broadcast", "bloom-shuffle", "two-round"}} {
		t.Run(fmt.Sprint(nodes), func(t *testing.T) {
			duck, cluster := oracle(t), start(t, node.Config{Nodes: nodes, Shards: 6, Memory: 8 << 20, BlockRows: 4096})
			check(t, cluster.Mirror(t.Context(), duck, "a", `SELECT n, CASE WHEN n % 50 = 0 THEN NULL WHEN n % 2 = 0 THEN 7 ELSE n END AS k,
				repeat(md5(n::text), 4) AS note FROM range(120000) r(n)`, "k"))
			check(t, cluster.Mirror(t.Context(), duck, "b", "SELECT n, n * 7 AS k, repeat(md5((n * 3)::text), 4) AS note FROM range(120000) r(n)"))
			spills := func(q question, strategy string) {
				if stats := q.answered(t, cluster, strategy); stats.BytesSpilled == 0 {
					t.Errorf("%s\nspilled nothing under %s", q.sql, strategy)
				}
			}
			var all []question
			for i, sql := range slices.Concat(joins, others) {
				all = append(all, ask(t, duck, sql))
				for _, strategy := range strategies {
					if spills(all[i], strategy); i >= len(joins) {
						break
					}
				}
			}
			var together sync.WaitGroup // what succeeds alone must succeed in company
			for i, q := range all {
				together.Go(func() {
					if err := q.rightOrError(t, cluster, script.Settings{Strategy: strategies[i%len(strategies)]}); err != nil {
						t.Errorf("%s\namong others: %v", q.sql, err)
					}
				})
			}
			together.Wait()
			awaitIdle(t, cluster)
		})
	}
}

// TestLittleMemory runs work whose buffers would outgrow a node if they were sized by rows alone.
func TestLittleMemory(t *testing.T) {
	cluster := start(t, node.Config{Nodes: 1, Memory: 24 << 20})
	must(cluster.Query(bounded(t), "CREATE TABLE wide (n bigint PRIMARY KEY, body text)", script.Settings{}))(t)
	must(cluster.Query(bounded(t), "INSERT INTO wide SELECT n, repeat(md5(n::text), 30) FROM generate_series(1, 40000) g(n)", script.Settings{}))(t)
	must(cluster.Query(bounded(t), `CREATE TABLE long AS SELECT n FROM generate_series(1, 2000000) g(n);
		DELETE FROM long WHERE n % 100 > 0`, script.Settings{}))(t)
	for sql, want := range map[string]string{
		"SELECT sum(length(body)) FROM wide": "38400000",
		"SELECT sum(n) FROM long":            "20001000000",
		"SELECT count(*) FROM (SELECT DISTINCT n::bigint * 7919 % 500009 * 8 FROM generate_series(1, 500000) g(n)) sparse": "500000",
	} {
		question{sql, answer.Parse([]string{want})}.answered(t, cluster, "auto")
	}
}

// TestManyOperatorsShareTheMemory has branches that would each fit, but that are all prepared before the first runs.
func TestManyOperatorsShareTheMemory(t *testing.T) {
	cluster := start(t, node.Config{Nodes: 1, Shards: 2, Memory: 8 << 20})
	must(cluster.Query(bounded(t), "CREATE TABLE h AS SELECT n, md5(n::text) AS s FROM generate_series(1, 4000) g(n)", script.Settings{}))(t)
	for _, branch := range []string{
		"SELECT a.s || b.s AS s FROM h a JOIN h b ON a.s = b.s",
		"SELECT s || max(n) AS s FROM h GROUP BY h.s",
		"SELECT s || rank() OVER (ORDER BY s) AS s FROM h",
		"SELECT s FROM h ORDER BY s LIMIT 4000",
		"SELECT s FROM h ORDER BY s OFFSET 0",
	} {
		sql := "SELECT count(s) FROM ((" + strings.Join(slices.Repeat([]string{branch}, 80), ") UNION ALL (") + ")) u"
		question{sql, answer.Parse([]string{"320000"})}.answered(t, cluster, "auto")
	}
}
