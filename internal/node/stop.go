package node

import (
	"context"
	"slices"
	"time"

	"github.com/joinbus/joinbus/internal/activity"
)

const settlePoll = 100 * time.Millisecond

// settle gives the requests that the cluster now has, in all of which this process
// may take part, some time to end. It serves new ones meanwhile, but does not wait for them.
func (c *Cluster) settle() {
	if !c.serving.Swap(false) || c.config.StopTimeout <= 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), c.config.StopTimeout)
	defer cancel()
	list := func() []activity.Entry {
		entries, _ := c.nodes[0].runner.Queries.List(ctx, activity.Scope{Everyone: true}) // a silent node's queries are lost anyway
		return entries
	}
	awaited := map[string]bool{}
	entries := list()
	for _, entry := range entries {
		awaited[entry.ID] = entry.State != activity.Following.String()
	}
	if len(entries) > 0 {
		c.config.Logger.Info("waiting for queries to end", "queries", len(entries))
	}
	for ctx.Err() == nil && slices.ContainsFunc(entries, func(entry activity.Entry) bool { return awaited[entry.ID] }) {
		time.Sleep(settlePoll)
		entries = list()
	}
}
