// Package skew makes joins of one size whose keys are spread evenly or not.
package skew

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/script"
)

// Join is a named query.
type Join struct{ Name, SQL string }

// Joins each yield about as many rows as the larger table has. The uniform one is first.
var Joins = []Join{
	{"uniform", join("even", "even")},
	{"one key in half of the larger side", join("hot", "even")},
	{"one key in half of the smaller side", join("even", "hot")},
}

func join(larger, smaller string) string {
	return fmt.Sprintf("SELECT count(*), sum((c.n + p.n) %% 7) FROM clicks c JOIN pages p ON c.%s = p.%s", larger, smaller)
}

// Load makes the tables, with no key, in both engines.
func Load(ctx context.Context, into *engine.Joinbus, duck *engine.DuckDB, rows int) error {
	keys := rows / 2
	for table, count := range map[string]int{"clicks": rows, "pages": keys} {
		// The factor is a prime, so that every run of `keys` rows has each key once.
		query := fmt.Sprintf(`SELECT n, n * 2147483647 %% %d AS even, CASE WHEN n %% 2 = 0 THEN 42 ELSE even END AS hot FROM range(%d) r(n)`, keys, count)
		if err := into.Mirror(ctx, duck, table, query); err != nil {
			return err
		}
	}
	return nil
}

var (
	received = regexp.MustCompile(`rows by node: .*`)
	number   = regexp.MustCompile(`[\d,]+`)
)

// Balance returns the rows that each node received in a shuffled join, and the largest count over the mean.
func Balance(ctx context.Context, j *engine.Joinbus, sql string, settings script.Settings) (counts []int, ratio float64, err error) {
	plan, err := j.Explain(ctx, sql, settings)
	if err != nil {
		return nil, 0, err
	}
	total := 0
	for _, text := range number.FindAllString(received.FindString(plan), -1) {
		count, _ := strconv.Atoi(strings.ReplaceAll(text, ",", "")) // it is all digits
		counts, total = append(counts, count), total+count
	}
	if total == 0 {
		return nil, 0, fmt.Errorf("the plan does not say what each node received:\n%s", plan)
	}
	return counts, float64(slices.Max(counts)*len(counts)) / float64(total), nil
}
