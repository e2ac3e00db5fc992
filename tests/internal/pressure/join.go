package pressure

import (
	"context"
	"fmt"
	"strings"

	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/script"
)

// valueColumns are beside the key in each row of a large join. All are bigints.
const valueColumns = 7

// LargeJoin makes two tables, unless they exist, and returns their join. Whichever is
// built on takes so many bytes as columns in memory, before any hash table: the query
// reads every column of both, and each row has one partner, so no filter drops any.
func LargeJoin(ctx context.Context, server *engine.Joinbus, duck *engine.DuckDB, bytes int64) (Question, error) {
	rows := bytes / (8 * (1 + valueColumns))
	// The factor is a prime, so this puts the partners in another order.
	partner := fmt.Sprintf("(n * 1000000007 %% %d)", rows)
	value := func(row string, column int) string {
		return fmt.Sprintf("%s * %d %% 2147483647", row, 48271+1000003*column)
	}
	var names [2]string
	for side, row := range [...]string{"n", partner} {
		names[side] = fmt.Sprintf("side%d_%d", side, rows)
		columns := []string{row + " * 100000000003 AS k"}
		for i := range valueColumns {
			columns = append(columns, fmt.Sprintf("%s AS v%d", value("n", side*valueColumns+i), i))
		}
		create := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s AS SELECT %s FROM generate_series(0::bigint, %d) g(n)", names[side], strings.Join(columns, ", "), rows-1)
		if _, err := server.Query(ctx, create, script.Settings{}); err != nil {
			return Question{}, err
		}
	}
	sums, expected := "count(*)", "count(*)"
	for i := range valueColumns {
		sums += fmt.Sprintf(", count(*) FILTER (WHERE a.v%d < b.v%[1]d)", i)
		expected += fmt.Sprintf(", count(*) FILTER (WHERE %s < %s)", value(partner, i), value("n", valueColumns+i))
	}
	want, err := duck.Query(ctx, fmt.Sprintf("SELECT %s FROM range(%d) r(n)", expected, rows), script.Settings{})
	return Question{
		Name: fmt.Sprintf("%d rows with %[1]d", rows), Want: want,
		SQL: fmt.Sprintf("SELECT %s FROM %s a JOIN %s b ON a.k = b.k", sums, names[0], names[1]),
	}, err
}
