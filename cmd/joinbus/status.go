package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/joinbus/joinbus"
)

func newStatus() *cobra.Command {
	var conn connection
	format := "table"
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the cluster's nodes and tables",
		Example: "  joinbus status\n  joinbus status --format json",
		Args:    expectArgs(0, 0),
		RunE: conn.using(func(cmd *cobra.Command, client *joinbus.Client, _ []string) error {
			status, err := client.Status(cmd.Context())
			if err != nil {
				return err
			}
			if format == "json" {
				encoder := json.NewEncoder(cmd.OutOrStdout())
				encoder.SetIndent("", "  ")
				return encoder.Encode(status)
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), describe(status))
			return err
		}),
	}
	cmd.Flags().SortFlags = false
	choiceFlag(cmd, &format, "format", []string{"table", "json"}, "how to show it")
	conn.addFlags(cmd)
	return cmd
}

func describe(status *joinbus.Status) string {
	nodes := [][]string{{"node", "state", "shards", "blocks"}}
	for _, node := range status.Nodes {
		nodes = append(nodes, []string{node.Name, node.State, strconv.Itoa(node.Shards), strconv.Itoa(node.Blocks)})
	}
	text := aligned(nodes) + counted(int64(status.UnderReplicated), "under-replicated shard")
	if status.Moving > 0 {
		text += fmt.Sprintf(", %d moving", status.Moving)
	}
	text += "\n\n"
	if len(status.Tables) == 0 {
		return text + "no tables\n"
	}
	tables := [][]string{{"table", "kind", "rows", "size", "blocks", "key"}}
	for _, table := range status.Tables {
		kind := "stored"
		if table.External {
			kind = "external"
		}
		tables = append(tables, []string{
			table.Name, kind, humanize.Comma(table.Rows), size(table.Bytes), humanize.Comma(table.Blocks), strings.Join(table.Key, ", "),
		})
	}
	return text + aligned(tables)
}
