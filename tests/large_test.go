package tests

import (
	"strconv"
	"testing"

	"github.com/joinbus/joinbus/tests/internal/answer"
)

// TestExistenceAmongManyPairs asks about rows that have tens of thousands of candidates
// each, from either side. There are billions of pairs, too many to test.
func TestExistenceAmongManyPairs(t *testing.T) {
	cluster := shared(t, oneNode)
	const few, many = "(SELECT n % 2 AS k, n FROM generate_series(1, 50000) g(n))", "(SELECT n % 2 AS k, n FROM generate_series(1, 200000) g(n))"
	for _, c := range []struct {
		left, right, condition string
		want                   int
	}{
		{few, many, "b.k = a.k AND b.n <> a.n", 50000},
		{many, few, "b.k = a.k AND b.n <> a.n", 200000},
		{few, many, "b.n > a.n", 50000},
		{few, many, "b.n < a.n", 49999},
		{many, few, "b.n > a.n", 49999},
		{many, few, "b.n < a.n", 199999},
	} {
		sql := "SELECT count(*) FROM " + c.left + " a WHERE EXISTS (SELECT 1 FROM " + c.right + " b WHERE " + c.condition + ")"
		question{sql, answer.Parse([]string{strconv.Itoa(c.want)})}.answered(t, cluster, "auto")
	}
}

// TestExistenceInLongRuns has matches scattered through long chains and runs, so that leaps must stop at the rows between.
func TestExistenceInLongRuns(t *testing.T) {
	cluster, duck := shared(t, shape{2, 8, 300, 2}), oracle(t)
	for table, rows := range map[string]string{"few": "900", "many": "5000"} {
		check(t, cluster.Mirror(t.Context(), duck, table, "SELECT n, n % 3 AS k, n * 7919 % 1009 AS v FROM range("+rows+") r(n)"))
	}
	for _, condition := range []string{"b.k = a.k AND b.n - a.v BETWEEN 700 AND 701", "b.n > a.n AND b.v + a.v = 1400", "b.n < a.n AND b.v + a.v < 9"} {
		for _, sides := range [][2]string{{"few", "many"}, {"many", "few"}} {
			sql := "SELECT EXISTS (SELECT 1 FROM " + sides[1] + " b WHERE " + condition + "), count(*), sum(n) FROM " + sides[0] + " a GROUP BY 1"
			ask(t, duck, sql).answered(t, cluster, "auto")
		}
	}
}

// TestLongListsAreRepeated has lists so long that a batch holds only some of the rows that repeat them.
func TestLongListsAreRepeated(t *testing.T) {
	cluster := shared(t, oneNode)
	const lists = "(SELECT n % 2 AS k, array_agg(n) AS items FROM generate_series(1, 2001) g(n) GROUP BY 1) l"
	for sql, want := range map[string]string{
		"SELECT count(*), sum(cardinality(items)) FROM generate_series(1, 3000) g(n) JOIN " + lists + " ON k = n % 2":                  "3000 | 3001500",
		"SELECT count(*), count(k) FROM generate_series(1, 3000) g(n) LEFT JOIN " + lists + " ON k = n % 2 AND cardinality(items) > n": "3000 | 999",
		"SELECT count(*), sum(item + cardinality(items)) FROM " + lists + ", unnest(items) u(item)":                                    "2001 | 4005002",
	} {
		question{sql, answer.Parse([]string{want})}.answered(t, cluster, "auto")
	}
}
