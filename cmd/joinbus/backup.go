package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/joinbus/joinbus"
)

func newBackup() *cobra.Command {
	var conn connection
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write every table to one file",
		Long: `Write every table, as it is at one moment, to FILE, or to stdout if that is -.
Queries and writes go on meanwhile. FILE is replaced only by a whole backup.`,
		Example: "  joinbus backup monday.backup\n  joinbus backup - | zstd > monday.backup.zst",
		Args:    expectArgs(1, 1),
		RunE: conn.using(func(cmd *cobra.Command, client *joinbus.Client, args []string) error {
			if args[0] == "" || args[0] == "-" && isTerminal(os.Stdout) {
				return errors.New("a backup is not text; name a file, or redirect stdout")
			}
			started := time.Now()
			var stats joinbus.Stats
			err := writeDurably(args[0], cmd.OutOrStdout(), func(w io.Writer) (err error) {
				stats, err = client.Backup(cmd.Context(), w)
				return err
			})
			if err == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "backed up %s in %s\n", counted(stats.Rows, "row"), rounded(time.Since(started)))
			}
			return err
		}),
	}
	conn.addFlags(cmd)
	return cmd
}

func newRestore() *cobra.Command {
	var (
		conn    connection
		options joinbus.RestoreOptions
	)
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make the tables of a backup",
		Long: `Make the tables of the backup in FILE, or on stdin if that is -. They appear all
at once or not at all, and its standing joins then start. Other tables stay as they are.`,
		Example: "  joinbus restore monday.backup\n  zstd -dc monday.backup.zst | joinbus restore - --replace",
		Args:    expectArgs(1, 1),
		RunE: conn.using(func(cmd *cobra.Command, client *joinbus.Client, args []string) error {
			started, backup := time.Now(), cmd.InOrStdin()
			if args[0] != "-" {
				file, err := os.Open(args[0])
				if err != nil {
					return err
				}
				defer file.Close()
				backup = interruptibleFile{cmd.Context(), file}
			}
			stats, err := client.Restore(cmd.Context(), backup, options)
			if err == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "restored %s in %s\n", counted(stats.Rows, "row"), rounded(time.Since(started)))
			}
			return err
		}),
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().BoolVar(&options.Replace, "replace", false, "replace the tables and indexes that have the same names")
	conn.addFlags(cmd)
	return cmd
}
