package clustertest

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/joinbus/joinbus/internal/proctest"
)

var kills = flag.Int("kills", 0, "how many times TestFailover kills a node")

// TestFailover kills each of three nodes in turn, and times the queries and writes that go through the other two.
func TestFailover(t *testing.T) {
	if *kills == 0 {
		t.Skip("it is timed; give -kills")
	}
	c := proctest.Start(t, proctest.Options{Nodes: 3})
	fill(t, c.Nodes[0].URL)
	var longest []time.Duration
	for round := range *kills {
		victim := c.Nodes[round%3]
		survivors := []string{c.Nodes[(round+1)%3].URL, c.Nodes[(round+2)%3].URL}
		reader, writer := client(t, survivors[0]), client(t, survivors[1])
		var dead atomic.Bool
		var loops sync.WaitGroup
		waits := make([]time.Duration, 2)
		for i, step := range []func(n int) error{
			func(int) error { return join(t.Context(), reader) },
			func(n int) error {
				_, err := writer.Exec(t.Context(), fmt.Sprintf("CREATE TABLE w%d_%d AS SELECT * FROM t WHERE i < 4", round, n))
				return err
			},
		} {
			loops.Go(func() {
				for n, after := 0, 0; after < 5; n++ {
					if dead.Load() {
						after++
					}
					began := time.Now()
					if err := step(n); err != nil {
						t.Errorf("round %d, after %v: %v", round, time.Since(began), err)
					}
					waits[i] = max(waits[i], time.Since(began))
					time.Sleep(20 * time.Millisecond)
				}
			})
		}
		time.Sleep(300 * time.Millisecond)
		victim.Kill()
		dead.Store(true)
		loops.Wait()
		t.Logf("without %s, a query waited %.1f s and a write %.1f s", victim.Name, waits[0].Seconds(), waits[1].Seconds())
		longest = append(longest, waits[0])
		proctest.StartAll(victim)
		proctest.Eventually(t, func() error {
			status, err := reader.Status(t.Context())
			if err == nil && status.UnderReplicated > 0 {
				err = fmt.Errorf("%d shards are under-replicated", status.UnderReplicated)
			}
			return err
		})
	}
	if t.Logf("the longest wait of a query was %.1f s", slices.Max(longest).Seconds()); slices.Max(longest) > 20*time.Second {
		t.Fail()
	}
}
