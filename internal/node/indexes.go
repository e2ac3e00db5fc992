package node

import (
	"context"
	"slices"
	"sync"
)

// keepIndexes has the first node that is up refresh the indexes and merge small blocks in the background.
func (n *node) keepIndexes() {
	leads := func() bool {
		nodes := n.replicas.Ring().Nodes
		first := slices.IndexFunc(nodes, n.member.Up)
		return first >= 0 && nodes[first] == n.name
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	config := &n.cluster.config
	running.Go(func() { n.runner.KeepTables(ctx, config.IndexRefresh, config.BlockRows, leads, n.logger) })
	n.stopIndexing = func() {
		cancel()
		running.Wait()
	}
}
