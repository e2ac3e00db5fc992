package clustertest

import (
	"flag"
	"os"
	"testing"

	"github.com/joinbus/joinbus/internal/proctest"
)

// TestMain runs more tests at once than there are cores, since they mostly wait for elections.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // the flag exists
	os.Exit(m.Run())
}

// small keeps the files that a write syncs few.
var small = []string{"--shards", "8"}

func TestFoundersStartApartAndRestart(t *testing.T) {
	parallel(t)
	c := proctest.New(t, proctest.Options{Nodes: 3, Args: small})
	c.Nodes[2].Start()
	c.Nodes[0].Start()
	awaitLog(t, c.Nodes[0].Process, "1 more of 3 peers")
	c.Nodes[1].Start()
	status := must(client(t, c.Nodes[0].AwaitReady()).Status(t.Context()))
	if len(status.Nodes) != 3 || status.Epoch != 1 {
		t.Errorf("the first ring is %+v", status)
	}
	fill(t, c.Nodes[0].URL)
	for _, n := range c.Nodes {
		n.AwaitReady()
		n.Kill()
	}
	proctest.StartAll(c.Nodes[1:]...) // a majority is enough now
	checkJoin(t, c.Nodes[1].URL, c.Nodes[2].URL)
}

func TestStrangersAreKeptOut(t *testing.T) {
	parallel(t)
	c, other := proctest.New(t, proctest.Options{Nodes: 2, Args: small}), proctest.New(t, proctest.Options{Nodes: 2, Args: small})
	proctest.StartAll(c.Nodes[0], c.Nodes[1], other.Nodes[0], other.Nodes[1])
	fill(t, c.Nodes[0].URL)
	for _, n := range other.Nodes {
		n.Kill()
	}
	lone := t.TempDir()
	alone := proctest.Serve(t, nil, "--data", lone, "--listen", "127.0.0.1:0", "--shards", "8")
	fill(t, alone.AwaitReady())
	alone.Stop()

	for _, stranger := range []struct{ name, dir, refusal string }{
		{"n2", t.TempDir(), "another process of the cluster is named n2"},
		{"n9", lone, "data of its own"},
	} {
		n := c.Plan()
		n.Name, n.Dir = stranger.name, stranger.dir
		n.Start()
		refused(t, n.Process, stranger.refusal)
		c.Retire(n)
	}
	c.Nodes[1].Stop()
	own := c.Nodes[1].Dir
	c.Nodes[1].Dir = other.Nodes[1].Dir
	c.Nodes[1].Start()
	refused(t, c.Nodes[1].Process, "belongs to another cluster")
	c.Nodes[1].Dir = own
	proctest.StartAll(c.Nodes[1])
	checkJoin(t, c.Nodes[1].URL, proctest.Serve(t, nil, "--data", lone, "--listen", "127.0.0.1:0").AwaitReady())
}
