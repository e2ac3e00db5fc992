package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/output"
)

func newRegister() *cobra.Command {
	var (
		conn    connection
		replace bool
	)
	cmd := &cobra.Command{
		Use:   "register TABLE PATH",
		Short: "Make a table of Parquet files where they lie",
		Long: `Make an external table of a Parquet file or a folder of them. The nodes read the
files, so PATH must lie under their --external-root; a relative PATH starts there.
Folders such as day=2026-01-31 become columns.`,
		Example: "  joinbus register events events/\n  joinbus register events events/ --replace",
		Args:    expectArgs(2, 2),
		RunE: conn.using(func(cmd *cobra.Command, client *joinbus.Client, args []string) error {
			stats, err := client.Register(cmd.Context(), joinbus.Registration{Table: args[0], Path: args[1], Replace: replace})
			if err == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "registered %s as %s\n", counted(stats.Rows, "row"), output.Harmless(args[0]))
			}
			return err
		}),
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().BoolVar(&replace, "replace", false, "replace the table, as is needed after its files change")
	conn.addFlags(cmd)
	return cmd
}
