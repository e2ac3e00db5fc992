package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/output"
)

func newDrain() *cobra.Command {
	var (
		conn         connection
		undo, noWait bool
	)
	cmd := &cobra.Command{
		Use:   "drain NODE",
		Short: "Move a node's shards to the other nodes",
		Long: `Move a node's shards to the other nodes, and wait until it can be stopped.
Queries and loads go on meanwhile. Interrupting ends only the wait. The node
stays drained, across restarts too, until --undo.`,
		Example: "  joinbus drain node-3\n  joinbus drain node-3 --undo",
		Args:    expectArgs(1, 1),
		RunE: conn.using(func(cmd *cobra.Command, client *joinbus.Client, args []string) error {
			request, outcome := client.Drain, "is drained, and can be stopped"
			if undo {
				request, outcome = client.Undrain, "takes shards again"
			} else if noWait {
				request, outcome = client.StartDrain, "is draining"
			}
			err := request(cmd.Context(), args[0])
			if err == nil {
				fmt.Fprintln(cmd.ErrOrStderr(), output.Harmless(args[0]), outcome)
			}
			return err
		}),
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().BoolVar(&undo, "undo", false, "let the node hold shards again")
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "return once the shards have begun to move")
	conn.addFlags(cmd)
	return cmd
}
