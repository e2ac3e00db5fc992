package tests

import (
	"testing"

	"github.com/joinbus/joinbus/tests/internal/script"
	"github.com/joinbus/joinbus/tests/internal/skew"
)

// TestTwoRoundBytes joins wide rows to a large table of which 1% matches.
func TestTwoRoundBytes(t *testing.T) {
	skipIfShort(t)
	cluster, duck := shared(t, threeNodes), oracle(t)
	check(t, cluster.Mirror(t.Context(), duck, "reports", `SELECT n % 5000 * 100003 * 100 AS sensor,
		array_to_string([sha256(n || '/' || i) FOR i IN range(12)], '') AS body FROM range(50000) r(n)`))
	check(t, cluster.Mirror(t.Context(), duck, "sensors", "SELECT n * 100003 AS id, sha256(n::text) AS serial FROM range(500000) r(n)"))
	blocks := tableStatus(t, cluster, "reports").Blocks + tableStatus(t, cluster, "sensors").Blocks
	for _, kind := range []string{"JOIN", "LEFT JOIN"} {
		stats := ask(t, duck, "SELECT count(*), count(*) FILTER (WHERE body < serial) FROM reports "+kind+" sensors ON id = sensor").answeredAlways(t, cluster)
		for _, baseline := range []string{"broadcast", "shuffle"} {
			atMost(t, kind+": bytes of two-round against "+baseline, stats["two-round"].BytesExchanged, stats[baseline].BytesExchanged, 0.1)
		}
		atMost(t, kind+": blocks read against blocks stored", stats["two-round"].BlocksRead, blocks, 1)
	}
}

func TestSkewBalance(t *testing.T) {
	skipIfShort(t)
	cluster, duck := shared(t, threeNodes), oracle(t)
	check(t, skew.Load(t.Context(), cluster, duck, 600_000))
	for _, join := range skew.Joins {
		ask(t, duck, join.SQL).answeredAlways(t, cluster)
		for _, strategy := range []string{"shuffle", "bloom-shuffle"} {
			counts, ratio, err := skew.Balance(t.Context(), cluster, join.SQL, script.Settings{Strategy: strategy})
			check(t, err)
			t.Logf("%s, %s: the nodes received %v rows, at most %.3f times the mean", join.Name, strategy, counts, ratio)
			if len(counts) != 3 || ratio > 1.25 {
				t.Error("that is out of balance")
			}
		}
	}
}

// TestHotKeysInEveryKindOfJoin checks that spreading a key neither loses nor repeats its unmatched rows.
func TestHotKeysInEveryKindOfJoin(t *testing.T) {
	cluster, duck := shared(t, threeNodes), oracle(t)
	check(t, cluster.Mirror(t.Context(), duck, "a", "SELECT n, CASE n % 4 WHEN 0 THEN 7 WHEN 1 THEN -1 WHEN 2 THEN NULL ELSE n END AS k FROM range(80000) r(n)"))
	check(t, cluster.Mirror(t.Context(), duck, "b", "SELECT n, CASE WHEN n < 5 THEN 7 WHEN n % 2 = 0 THEN -2 ELSE n END AS k FROM range(60000) r(n)"))
	const on = " a.k = b.k AND (a.n + b.n) % 9 <> 0 AND b.n <> 3"
	for _, sql := range []string{
		"SELECT count(*), sum(a.n), sum(b.n) FROM a JOIN b ON" + on,
		"SELECT count(*), sum(a.n), sum(b.n) FROM a LEFT JOIN b ON" + on,
		"SELECT count(*), sum(a.n), sum(b.n) FROM a RIGHT JOIN b ON" + on,
		"SELECT count(*), sum(a.n), sum(b.n) FROM a FULL JOIN b ON" + on,
		"SELECT count(*), sum(n) FROM a WHERE EXISTS (SELECT 1 FROM b WHERE" + on + ")",
		"SELECT count(*), sum(n) FROM b WHERE EXISTS (SELECT 1 FROM a WHERE" + on + ")",
		"SELECT count(*), sum(n) FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE" + on + ")",
		"SELECT count(*), sum(n) FROM b WHERE NOT EXISTS (SELECT 1 FROM a WHERE" + on + ")",
		"SELECT count(*), sum(a.n), sum(b.n) FROM a LEFT JOIN b USING (k)",
		"SELECT count(*), sum(a.n), sum(b.n) FROM a RIGHT JOIN b USING (k)",
		"SELECT count(*), sum(a.n), sum(b.n) FROM a FULL JOIN b USING (k)",
		// The same key is hot on both sides.
		"SELECT count(*), sum(x.n), sum(y.n) FROM (SELECT * FROM a WHERE n < 4000) x FULL JOIN (SELECT * FROM a WHERE n % 25 = 0) y USING (k)",
		"SELECT k IN (SELECT k FROM b), count(*) FROM a GROUP BY 1",
		// A key that was spread is no longer on one node.
		"SELECT a.k, count(*) FROM a JOIN b ON" + on + " GROUP BY a.k ORDER BY 2 DESC, 1 LIMIT 3",
	} {
		ask(t, duck, sql).answeredAlways(t, cluster)
	}
}

// TestLopsidedFilter puts nearly all of a build side on one node, so that the parts of its filter differ in size and form.
func TestLopsidedFilter(t *testing.T) {
	cluster, duck := shared(t, threeNodes), oracle(t)
	check(t, cluster.Mirror(t.Context(), duck, "probes", "SELECT n * 1000003 AS k FROM range(-10, 200000) r(n)"))
	for _, heap := range []string{"0", "1", "2", "3"} {
		check(t, cluster.Mirror(t.Context(), duck, "lopsided",
			"SELECT CASE WHEN n < 0 THEN n ELSE "+heap+" END AS place, n * 2000006 AS k FROM range(-5, 60000) r(n)", "place"))
		ask(t, duck, "SELECT count(*), sum(place) FROM probes JOIN lopsided USING (k)").answeredAlways(t, cluster)
	}
}

// TestRangeJoinIsNotAllPairs would test 160 billion pairs in a nested loop, which no patience covers.
func TestRangeJoinIsNotAllPairs(t *testing.T) {
	skipIfShort(t)
	cluster, duck := shared(t, threeNodes), oracle(t)
	check(t, cluster.Mirror(t.Context(), duck, "points", "SELECT n * 7919 % 4000000 AS x FROM range(400000) r(n)"))
	check(t, cluster.Mirror(t.Context(), duck, "spans", "SELECT n * 10 AS low, n * 10 + n % 25 AS high FROM range(400000) r(n)"))
	ask(t, duck, "SELECT count(*), sum(x - low) FROM points JOIN spans ON x BETWEEN low AND high").answered(t, cluster, "auto")
}
