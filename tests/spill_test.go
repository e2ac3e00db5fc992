package tests

import (
	"testing"

	"github.com/joinbus/joinbus/internal/node"
	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/script"
)

// TestSpilling runs joins, groups and sorts whose rows take several times a node's memory.
func TestSpilling(t *testing.T) {
	skipIfShort(t)
	const sums = "SELECT count(*), sum(a.n), sum(b.n), sum(length(a.note)), sum(length(b.note)) FROM "
	queries := []string{
		sums + "a JOIN b ON a.k = b.k",
		sums + "a LEFT JOIN b ON a.k = b.k AND a.n < b.n",
		sums + "a FULL JOIN b ON a.note = b.note",
		sums + "a FULL JOIN b ON a.k IS NOT DISTINCT FROM b.n",
		sums + "a FULL JOIN b ON a.n > b.n + 299990",
		"SELECT count(*), max(note) FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.note = a.note AND b.n <> a.k)",
		"SELECT count(*), max(note) FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.note = a.note)",
		"SELECT note IN (SELECT note FROM b), count(*) FROM a GROUP BY 1",
		"SELECT count(*), max(note), sum(total) FROM (SELECT note, sum(k) AS total FROM a GROUP BY note) g",
		"SELECT sum(place * n) FROM (SELECT n, rank() OVER (PARTITION BY n % 999 ORDER BY note) AS place FROM a) w",
		"SELECT n FROM a ORDER BY note DESC OFFSET 299000",
	}
	duck := oracle(t)
	for _, nodes := range []int{1, 2} {
		cluster := start(t, node.Config{Nodes: nodes, Shards: 4, Memory: 24 << 20, BlockRows: 4096})
		check(t, cluster.Mirror(t.Context(), duck, "a", `SELECT n, CASE WHEN n % 50 = 0 THEN NULL WHEN n % 2 = 0 THEN 7 ELSE n END AS k,
			repeat(md5(n::text), 4) AS note FROM range(300000) r(n)`))
		check(t, cluster.Mirror(t.Context(), duck, "b", "SELECT n, n * 7 AS k, repeat(md5((n * 3)::text), 4) AS note FROM range(300000) r(n)"))
		for _, sql := range queries {
			strategy := []string{"auto", "shuffle"}[nodes-1]
			if stats := ask(t, duck, sql).answered(t, cluster, strategy); stats.BytesSpilled == 0 {
				t.Errorf("%s\nspilled nothing on %d nodes", sql, nodes)
			}
		}
		awaitIdle(t, cluster)
		check(t, duck.Reset(t.Context()))
	}
}

// TestLittleMemory runs work whose buffers would outgrow a node if they were sized by rows alone.
func TestLittleMemory(t *testing.T) {
	cluster := start(t, node.Config{Nodes: 1, Memory: 24 << 20})
	must(cluster.Query(bounded(t), "CREATE TABLE wide (n bigint PRIMARY KEY, body text)", script.Settings{}))(t)
	must(cluster.Query(bounded(t), "INSERT INTO wide SELECT n, repeat(md5(n::text), 30) FROM generate_series(1, 40000) g(n)", script.Settings{}))(t)
	for sql, want := range map[string]string{
		"SELECT sum(length(body)) FROM wide": "38400000",
		"SELECT count(*) FROM (SELECT DISTINCT n::bigint * 7919 % 500009 * 8 FROM generate_series(1, 500000) g(n)) sparse": "500000",
	} {
		question{sql, answer.Parse([]string{want})}.answered(t, cluster, "auto")
	}
}
