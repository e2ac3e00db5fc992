package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/output"
	"github.com/joinbus/joinbus/internal/protocol"
)

type sqlCommand struct {
	signals *signals
	conn    connection
	options joinbus.Options

	tables  []string
	nodes   int
	reading joinbus.LoadOptions

	format, outputPath, statsPath string
	follow                        bool
}

func newSQL(signals *signals) *cobra.Command {
	c := &sqlCommand{signals: signals}
	cmd := &cobra.Command{
		Use:   "sql ['SQL']",
		Short: "Run SQL on a cluster, or on files with no server",
		Long: `Run statements, and stop at the first that fails. With no SQL, read a script from
stdin, or open a shell on a terminal. Exit status 0 means that every result was
written whole.

With -t, start a throw-away cluster and load the files into it first.`,
		Example: `  joinbus sql 'SELECT region, count(*) FROM orders JOIN customers USING (customer_id) GROUP BY region'
  joinbus sql -t a=a.csv -t b=b.parquet 'SELECT * FROM a JOIN b USING (id)' --output joined.parquet
  joinbus sql --format csv < report.sql`,
		Args:              expectArgs(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              c.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	choiceFlag(cmd, &c.format, "format", output.Formats, "the format of results (default: as --output ends, or table)")
	flags.StringVarP(&c.outputPath, "output", "o", "", "write results to a `FILE`, which appears only when whole")
	flags.StringVar(&c.statsPath, "stats", "", "write the last statement's statistics to a `FILE`, as JSON")
	flags.BoolVarP(&c.follow, "follow", "f", false, "run the last statement as a standing join, and write its new rows until interrupted")
	choiceFlag(cmd, &c.options.Strategy, "strategy", protocol.Strategies, "how to join, wherever that is legal")
	rateFlag(cmd, &c.options.FalsePositiveRate, "what Bloom filters aim for (default: the cluster's)")
	flags.BoolVar(&c.options.NoStatistics, "no-statistics", false, "prune no block and answer nothing from the catalog")
	flags.StringArrayVarP(&c.tables, "table", "t", nil, "load `NAME=FILE` into a throw-away cluster; may be repeated")
	countFlag(cmd, &c.nodes, "nodes", "nodes in the throw-away cluster (default 1)")
	addReadingFlags(cmd, &c.reading)
	c.conn.addFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("server", "table")
	cmd.MarkFlagsMutuallyExclusive("follow", "table")
	cmd.MarkFlagsMutuallyExclusive("follow", "stats")
	return cmd
}

func (c *sqlCommand) run(cmd *cobra.Command, args []string) error {
	if err := c.settleFlags(cmd); err != nil {
		return err
	}
	if len(args) == 0 && slices.ContainsFunc(c.tables, func(table string) bool { return strings.HasSuffix(table, "=-") }) {
		return errors.New("stdin cannot hold both a table and the SQL; give the SQL as an argument")
	}
	if len(args) == 0 && isTerminal(os.Stdin) {
		if c.outputPath != "" || c.statsPath != "" || c.format == "parquet" || c.follow {
			return errors.New("the shell writes to the terminal; give the SQL as an argument to use --output, --stats, --follow or Parquet")
		}
		return c.withClient(cmd, func(client *joinbus.Client) error {
			return runShell(cmd, c.signals, c.session(cmd, client, cmd.OutOrStdout()))
		})
	}
	script, err := readScript(cmd, args)
	if err != nil {
		return err
	}
	// The files are opened first, so that a bad path is found before the work.
	return writeWhole(c.statsPath, cmd.ErrOrStderr(), func(statsFile io.Writer) error {
		return writeWhole(c.outputPath, cmd.OutOrStdout(), func(out io.Writer) error {
			return c.withClient(cmd, func(client *joinbus.Client) error {
				s := c.session(cmd, client, out)
				if err := s.run(cmd.Context(), script); err != nil || c.statsPath == "" {
					return err
				}
				return json.NewEncoder(statsFile).Encode(s.stats)
			})
		})
	})
}

func (c *sqlCommand) settleFlags(cmd *cobra.Command) error {
	if c.format == "" {
		switch extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(c.outputPath), ".")); {
		case slices.Contains(output.Formats, extension):
			c.format = extension
		case extension == "" || extension == "txt":
			c.format = "table"
		default:
			return fmt.Errorf("joinbus writes no .%s files; add --format with one of %s", extension, strings.Join(output.Formats, ", "))
		}
	}
	if c.format == "parquet" && c.outputPath == "" && isTerminal(os.Stdout) {
		return errors.New("a terminal cannot show Parquet; add --output FILE")
	}
	if len(c.tables) == 0 && cmd.Flags().Changed("nodes") {
		return errors.New("--nodes sizes the throw-away cluster of -t NAME=FILE, and there is no -t")
	}
	return nil
}

// readScript also reads a script as Windows saves one, with a byte-order mark.
func readScript(cmd *cobra.Command, args []string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}
	script, err := io.ReadAll(transform.NewReader(cmd.InOrStdin(), unicode.BOMOverride(encoding.Nop.NewDecoder())))
	return string(script), err
}

func (c *sqlCommand) withClient(cmd *cobra.Command, work func(*joinbus.Client) error) error {
	if len(c.tables) == 0 {
		return c.conn.using(func(_ *cobra.Command, client *joinbus.Client, _ []string) error { return work(client) })(cmd, nil)
	}
	var names []string
	paths := map[string][]string{}
	for _, table := range c.tables {
		name, path, _ := strings.Cut(table, "=")
		if name == "" || path == "" {
			return fmt.Errorf("-t takes NAME=FILE, not %q", table)
		}
		if paths[name] == nil {
			names = append(names, name)
		}
		paths[name] = append(paths[name], path)
	}
	return withThrowAway(cmd, c.nodes, func(client *joinbus.Client) error {
		for _, name := range names {
			if _, err := loadFiles(cmd, client, name, paths[name], c.reading, false); err != nil {
				return err
			}
		}
		return work(client)
	})
}

func (c *sqlCommand) session(cmd *cobra.Command, client *joinbus.Client, out io.Writer) *session {
	if (c.format == "csv" || c.format == "spreadsheet") && (c.outputPath == "" || c.outputPath == "-") && isTerminal(os.Stdout) {
		out = harmlessWriter{out}
	}
	s := &session{format: c.format, log: cmd.ErrOrStderr(), bar: queryBar{terminal: cmd.ErrOrStderr()}}
	if isTerminal(os.Stderr) {
		c.options.Progress = s.bar.show
	}
	if c.outputPath == "" || c.outputPath == "-" {
		out = barEndingWriter{out, &s.bar}
	}
	s.client, s.out, s.following = client.With(s.withNotices(c.options)), out, c.follow
	return s
}
