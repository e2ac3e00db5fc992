package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/joinbus/joinbus"
)

const (
	demoNodes     = 3
	demoCustomers = 200_000
	demoOrders    = 3_000_000
)

// The orders are placed by their own id, so the join on the customer must cross nodes.
var demoTables = []string{
	fmt.Sprintf(`CREATE TABLE customers WITH (key = 'id') AS
SELECT i AS id, i * 31 %% 97 AS branch,
       CASE i %% 4 WHEN 0 THEN 'north' WHEN 1 THEN 'east' WHEN 2 THEN 'south' ELSE 'west' END AS region
FROM generate_series(1, %d) AS s(i)`, demoCustomers),
	fmt.Sprintf(`CREATE TABLE orders WITH (key = 'id') AS
SELECT i::bigint AS id, i::bigint * 7919 %% %d + 1 AS customer_id, (i::bigint * 613 %% 49999 * 0.01)::decimal(9,2) AS amount
FROM generate_series(1, %d) AS s(i)`, demoCustomers, demoOrders),
}

const demoQuery = `SELECT c.region, count(*) AS orders, sum(o.amount) AS revenue
FROM orders o JOIN customers c ON o.customer_id = c.id
WHERE c.branch = 17
GROUP BY c.region ORDER BY c.region`

func newDemo() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Run a join on three throw-away nodes, with and without filters",
		Example: "  joinbus demo",
		Args:    expectArgs(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			fmt.Fprintf(cmd.ErrOrStderr(), "Starting %d nodes, each with its own NATS server...\n", demoNodes)
			return withThrowAway(cmd, demoNodes, func(client *joinbus.Client) error {
				fmt.Fprintf(cmd.ErrOrStderr(), "Generating %s customers and %s orders...\n", humanize.Comma(demoCustomers), humanize.Comma(demoOrders))
				return demo(cmd.Context(), client, cmd.OutOrStdout())
			})
		},
	}
}

// demoRun is one run of the demo's query.
type demoRun struct {
	rows    string
	elapsed time.Duration
	sent    int64
}

func runDemoQuery(ctx context.Context, client *joinbus.Client, strategy joinbus.Strategy) (demoRun, error) {
	var rows strings.Builder
	s := session{client: client.With(joinbus.Options{Strategy: strategy}), format: "table", out: &rows, log: io.Discard}
	started := time.Now()
	err := s.statement(ctx, demoQuery)
	return demoRun{rows.String(), time.Since(started), s.stats.BytesExchanged}, err
}

func demo(ctx context.Context, client *joinbus.Client, out io.Writer) error {
	for _, statement := range demoTables {
		if _, err := client.Exec(ctx, statement); err != nil {
			return err
		}
	}
	// The first run brings the blocks into memory, so that neither timed run pays for that.
	var runs [3]demoRun
	for i, strategy := range []joinbus.Strategy{joinbus.Auto, joinbus.Shuffle, joinbus.BloomShuffle} {
		var err error
		if runs[i], err = runDemoQuery(ctx, client, strategy); err != nil {
			return err
		}
		if runs[i].rows != runs[0].rows {
			return errors.New("the strategies gave different rows")
		}
	}
	plain, filtered := runs[1], runs[2]
	saved := plain.sent - filtered.sent
	_, err := fmt.Fprintf(out, "\n%s\n\n%s\n%s\nThe same rows both times. Filters saved %s, or %.1f%% of the bytes.\n",
		demoQuery, filtered.rows,
		aligned([][]string{
			{"strategy", "filters", "time", "sent between nodes"},
			{string(joinbus.Shuffle), "no", rounded(plain.elapsed).String(), size(plain.sent)},
			{string(joinbus.BloomShuffle), "yes", rounded(filtered.elapsed).String(), size(filtered.sent)},
		}),
		size(max(saved, 0)), 100*float64(saved)/float64(plain.sent))
	return err
}
