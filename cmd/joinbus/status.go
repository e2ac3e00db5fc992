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

// balance draws each node's shards as a bar, beside their ratio to an even share among the nodes that are to hold any.
func balance(nodes []joinbus.NodeStatus) []string {
	const longest = 20
	most, total, working := 1, 0, 0
	for _, node := range nodes {
		most, total = max(most, node.Shards), total+node.Shards
		if node.State == "up" || node.State == "down" {
			working++
		}
	}
	bars := make([]string, len(nodes))
	for i, node := range nodes {
		bar := strings.Repeat("#", (node.Shards*longest+most-1)/most)
		bars[i] = fmt.Sprintf("%-*s %.2f", longest, bar, float64(node.Shards*working)/float64(max(total, 1)))
	}
	return bars
}

func describe(status *joinbus.Status) string {
	nodes := [][]string{{"node", "state", "shards", "blocks", "balance"}}
	for i, bar := range balance(status.Nodes) {
		node := status.Nodes[i]
		nodes = append(nodes, []string{node.Name, node.State, strconv.Itoa(node.Shards), strconv.Itoa(node.Blocks), bar})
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
