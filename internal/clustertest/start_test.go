package clustertest

import (
	"testing"

	"github.com/joinbus/joinbus/internal/proctest"
)

func TestFoundersStartApartAndRestart(t *testing.T) {
	parallel(t)
	c := proctest.New(t, proctest.Options{Nodes: 3})
	c.Nodes[2].Start()
	c.Nodes[0].Start()
	awaitLog(t, c.Nodes[0].Process, "1 more of 3 peers")
	c.Nodes[1].Start()
	c.Nodes[0].AwaitReady()
	for _, node := range must(client(t, c.Nodes[0].URL).Status(t.Context())).Nodes {
		if !node.Up || node.Shards < 21 {
			t.Errorf("the first ring has %+v", node)
		}
	}
	fill(t, c.Nodes[0].URL)
	for _, n := range c.Nodes {
		checkJoin(t, n.AwaitReady())
	}
	for _, n := range c.Nodes {
		n.Kill()
	}
	proctest.StartAll(c.Nodes...)
	checkJoin(t, c.Nodes[1].URL)
}
