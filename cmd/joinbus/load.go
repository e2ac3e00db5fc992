package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/ingest"
	"github.com/joinbus/joinbus/internal/output"
)

func newLoad() *cobra.Command {
	var (
		conn    connection
		options joinbus.LoadOptions
		modes   = map[joinbus.Mode]*bool{}
	)
	cmd := &cobra.Command{
		Use:   "load TABLE FILE...",
		Short: "Load Parquet, CSV or JSON files into a table",
		Long: `Load files, which are read here and sent to the cluster. A FILE may be a pattern,
a folder, or - for stdin. A load that fails or is interrupted changes nothing.`,
		Example: `  joinbus load orders orders.parquet --key o_orderkey
  joinbus load events 'logs/*.jsonl' --append
  joinbus load airports airports.dat --no-header --null '\N' --columns 'id integer, name, city'`,
		Args: expectArgs(2, math.MaxInt),
		PreRunE: func(*cobra.Command, []string) error {
			for mode, chosen := range modes {
				if *chosen && options.Mode != joinbus.Create {
					return errors.New("choose one of --append, --replace and --upsert")
				} else if *chosen {
					options.Mode = mode
				}
			}
			return nil
		},
		RunE: conn.using(func(cmd *cobra.Command, client *joinbus.Client, args []string) error {
			started := time.Now()
			stats, err := loadFiles(cmd, client, args[0], args[1:], options, true)
			if err == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "loaded %s into %s in %s\n", counted(stats.Rows, "row"), output.Harmless(args[0]), rounded(time.Since(started)))
			}
			return err
		}),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&options.Key, "key", nil, "the `COLUMNS` that place rows on shards")
	flags.StringSliceVar(&options.SortBy, "sort-by", nil, "the `COLUMNS` that order each shard's rows, so that queries skip more blocks")
	modes[joinbus.Append] = flags.Bool("append", false, "add to the table")
	modes[joinbus.Replace] = flags.Bool("replace", false, "replace the table")
	modes[joinbus.Upsert] = flags.Bool("upsert", false, "replace the rows that have the same key, and add the others")
	addReadingFlags(cmd, &options)
	conn.addFlags(cmd)
	return cmd
}

func addReadingFlags(cmd *cobra.Command, options *joinbus.LoadOptions) {
	flags := cmd.Flags()
	flags.StringVar(&options.Columns, "columns", "", "a `LIST` such as 'id bigint, name' that names columns or gives their types")
	flags.BoolVar(&options.NoHeader, "no-header", false, "the first row of a CSV file is data")
	flags.StringArrayVar(&options.Nulls, "null", nil, "the `TEXT` of a cell that means NULL; may be repeated")
	choiceFlag(cmd, &options.Format, "input-format", []string{"csv", "json", "parquet"}, "what the files are")
	flags.IntVar(&options.Skip, "skip", 0, "skip `N` lines above the header")
	flags.StringVar(&options.Separator, "separator", "", "the `CHARACTER` between cells, or tab")
	choiceFlag(cmd, &options.Quotes, "quotes", ingest.Quotings, "how a CSV file escapes a quote within a cell")
	flags.StringVar(&options.Encoding, "encoding", "", "the `NAME` of the text's encoding, such as windows-1252")
	choiceFlag(cmd, &options.DateOrder, "date-order", []string{"dmy", "mdy"}, "how to read 01/02/2026")
	flags.StringVar(&options.Decimal, "decimal", "", "the decimal `MARK`, a point or a comma")
}

// loadFiles loads with a progress bar on a terminal, and tells how the files were read.
func loadFiles(cmd *cobra.Command, client *joinbus.Client, table string, paths []string, options joinbus.LoadOptions, showSchema bool) (joinbus.Stats, error) {
	stderr, label := cmd.ErrOrStderr(), output.Harmless(table)
	var bar *progressbar.ProgressBar
	clearBar := func() {
		if bar != nil {
			_ = bar.Clear() // a terminal that takes no writes needs no tidying
		}
	}
	defer clearBar()
	if isTerminal(os.Stderr) {
		options.Progress = func(done, total int64) {
			if bar == nil && total > 0 {
				bar = newBar(stderr, label, total)
			}
			if bar != nil {
				_ = bar.Set64(done) // only a bar is at stake
			}
		}
	}
	options.Stdin = cmd.InOrStdin()
	options.Key, options.SortBy = trimmed(options.Key), trimmed(options.SortBy)
	options.Schema = func(columns []joinbus.Column, notes []string) {
		clearBar()
		for _, note := range notes {
			fmt.Fprintf(stderr, "%s: %s\n", label, output.Harmless(note))
		}
		if showSchema {
			rows := [][]string{{"column", "type"}}
			for _, column := range columns {
				rows = append(rows, []string{column.Name, column.Type})
			}
			fmt.Fprint(stderr, aligned(rows))
		}
	}
	return client.LoadFiles(cmd.Context(), table, paths, options)
}

func newBar(w io.Writer, label string, total int64) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(label),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
}

// trimmed lets a list of names be written with spaces after its commas.
func trimmed(names []string) []string {
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
	}
	return names
}
