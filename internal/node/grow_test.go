package node

import (
	"testing"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/subjects"
)

func TestRaisingTheNodes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := start(t, Config{DataDir: dir, Shards: 8})
	fill(t, c)
	check(t, c.Close())
	for _, nodes := range []int{2, 3} {
		c = start(t, Config{DataDir: dir, Nodes: nodes})
		eventually(t, "the new node has its share", func() bool {
			a, err := request(c, 0, subjects.Status, "")
			return err == nil && len(a.Nodes) == nodes && a.Nodes[nodes-1].Blocks > 0 && a.Moving+a.UnderReplicated == 0
		})
		checkJoin(t, c, nodes-1)
		eventually(t, "the catalog is on every server", func() bool {
			stream, err := c.setup.Stream(t.Context(), bucketStream(subjects.CatalogBucket))
			return err == nil && stream.CachedInfo().Config.Replicas == nodes
		})
		check(t, c.Close())
		refused(t, Config{DataDir: dir, Nodes: nodes - 1}, fault.Invalid, "not lowered")
	}
}

func TestWrongFlagsForADirectory(t *testing.T) {
	peers := Config{Name: "a", ClusterListen: "127.0.0.1:1", Peers: []string{"127.0.0.1:1", "127.0.0.1:2"}}
	renamed := peers
	renamed.Name = "b"
	for _, c := range []struct {
		made   manifest
		config Config
		text   string
	}{
		{manifest{Nodes: 1, Name: "a", Peers: true}, Config{}, "--name a, --cluster-listen and --peers"},
		{manifest{Nodes: 1, Name: "a", Peers: true}, Config{Nodes: 3}, "--peers"},
		{manifest{Nodes: 1, Name: "a", Peers: true}, Config{Name: "a", ClusterListen: "127.0.0.1:1", Peers: []string{"127.0.0.1:1"}}, "--peers"},
		{manifest{Nodes: 1, Name: "a", Peers: true}, Config{Name: "a", NATS: "unused"}, "--peers"},
		{manifest{Nodes: 1, Name: "a", Peers: true}, renamed, "--name a"},
		{manifest{Nodes: 3}, peers, "--nodes 3"},
		{manifest{Nodes: 1}, Config{Name: "a"}, "--name node-1"},
		{manifest{Nodes: 1, Name: "a"}, Config{Nodes: 2}, "--name a"},
		{manifest{Nodes: 1, ExternalNATS: true}, peers, "with --nats"},
		{manifest{Nodes: 1, ExternalCatalog: true}, Config{Nodes: 3}, "with --catalog"},
	} {
		c.made.Version, c.made.Shards, c.config.DataDir = manifestVersion, 8, t.TempDir()
		check(t, (&dataDir{manifest: c.made, path: c.config.DataDir}).save())
		refused(t, c.config, fault.Invalid, c.text)
	}
}
