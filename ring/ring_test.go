package ring

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func names(n int) []string {
	nodes := make([]string, n)
	for i := range nodes {
		nodes[i] = fmt.Sprint("node-", i+1)
	}
	return nodes
}

func checkBalance(t *testing.T, a Assignment, replicas int) {
	t.Helper()
	for shard, holders := range a.Replicas {
		if len(holders) != replicas || len(slices.Compact(slices.Sorted(slices.Values(holders)))) != replicas {
			t.Fatalf("%d nodes: shard %d is on %v", len(a.Nodes), shard, holders)
		}
	}
	mean := float64(len(a.Replicas)*replicas) / float64(len(a.active()))
	for node, load := range a.Loads() {
		if !slices.Contains(a.active(), node) || float64(load) > max(1.1*mean, mean+1) {
			t.Errorf("%d nodes: %s holds %d shards, and the mean is %.1f", len(a.Nodes), node, load, mean)
		}
	}
}

func moves(before, after Assignment) (moved int) {
	for shard, holders := range after.Replicas {
		for _, node := range holders {
			if !slices.Contains(before.Replicas[shard], node) {
				moved++
			}
		}
	}
	return moved
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// settle has every node copy what is moving to it.
func settle(t *testing.T, a Assignment) Assignment {
	t.Helper()
	every := make([]int, len(a.Replicas))
	for shard := range every {
		every[shard] = shard
	}
	for _, node := range a.Nodes {
		if a = a.Arrived(node, every); !a.Valid() {
			t.Fatalf("not valid: %+v", a)
		}
	}
	if a.Moving() > 0 {
		t.Fatalf("%d shards are still moving", a.Moving())
	}
	return a
}

func TestBalanceAndMovement(t *testing.T) {
	for _, c := range []struct{ shards, replicas int }{{64, 1}, {64, 2}, {64, 3}, {7, 2}, {256, 2}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			grown := New(names(3), c.shards, c.replicas)
			checkBalance(t, grown, c.replicas)
			var worstJoin, worstDrain float64
			for n := 4; n <= MaxNodes; n++ {
				checkBalance(t, New(names(n), c.shards, c.replicas), c.replicas)
				next := settle(t, must(grown.Join(names(n)[n-1])))
				checkBalance(t, next, c.replicas)
				if least := c.shards * c.replicas / n; least > 0 {
					worstJoin = max(worstJoin, float64(moves(grown, next))/float64(least))
				}
				drained := settle(t, must(next.Drain("node-1")))
				checkBalance(t, drained, c.replicas)
				if least := next.Loads()["node-1"]; least > 0 {
					worstDrain = max(worstDrain, float64(moves(next, drained))/float64(least))
				}
				grown = next
			}
			if t.Logf("moves over the least possible: %.2f to add, %.2f to drain", worstJoin, worstDrain); max(worstJoin, worstDrain) > 1.25 {
				t.Fail()
			}
			if _, err := grown.Join("one too many"); err == nil {
				t.Error("the ring grew past its limit")
			}
		})
	}
}

func TestALostNodeSpreadsOverTheOthers(t *testing.T) {
	for n := 3; n <= MaxNodes; n++ {
		a := New(names(n), 64, 2)
		for _, live := range [][]string{names(n), names(n - 1)} {
			readers := a.Readers(live)
			for shard, reader := range readers {
				if !slices.Contains(live, reader) || !slices.Contains(a.Replicas[shard], reader) {
					t.Fatalf("%s reads shard %d", reader, shard)
				}
			}
			if busiest := slices.Max(slices.Collect(maps.Values(loadsOf([][]string{readers})))); busiest > (64+len(live)-1)/len(live) {
				t.Errorf("%d of %d nodes: one reads %d shards", len(live), n, busiest)
			}
		}
		checkBalance(t, settle(t, a.Bury(names(n)[n-1])), 2)
	}
}

func TestPlacementIgnoresTheOrderOfNodes(t *testing.T) {
	reversed := names(5)
	slices.Reverse(reversed)
	a, b := New(names(5), 64, 2), New(reversed, 64, 2)
	if !reflect.DeepEqual(a, b) || !slices.Equal(a.Readers(reversed), a.Readers(names(5))) {
		t.Error("the placements differ")
	}
}

func TestChanges(t *testing.T) {
	a := New(names(3), 64, 2)
	draining := must(a.Drain("node-3"))
	if draining.Epoch != a.Epoch+1 || draining.Left("node-3") || !reflect.DeepEqual(draining.Replicas, a.Replicas) {
		t.Error("a holder let go before the others had its shards")
	}
	if undone := must(draining.Undrain("node-3")); undone.Moving() > 0 || moves(a, undone) > 0 {
		t.Error("a drain that was undone at once moves shards")
	}
	if back := must(a.Bury("node-3").Join("node-3")); back.Moving() > 0 {
		t.Error("a node that came back at once moves shards")
	}
	gone := settle(t, draining).Bury("node-3")
	if len(gone.Nodes) != 2 || !must(gone.Join("node-3")).Left("node-3") {
		t.Errorf("a drained node was not dropped, or came back undrained: %v", gone.Nodes)
	}
	checkBalance(t, settle(t, must(New(names(1), 64, 2).Join("node-2"))), 2)
	for _, copies := range []int{1, 3} {
		checkBalance(t, settle(t, a.WithCopies(copies)), copies)
	}
	for node, text := range map[string]string{"node-2": "add a node first", "node-9": "no node"} {
		if _, err := draining.Drain(node); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("draining %s: %v", node, err)
		}
	}
	if !reflect.DeepEqual(a, New(names(3), 64, 2)) {
		t.Error("a change altered the assignment that it began from")
	}
}

func TestWritesGetTheirCopies(t *testing.T) {
	a := New(names(3), 64, 2)
	for _, c := range []struct {
		ring        Assignment
		live        []string
		least, most int
	}{
		{a, names(3), 2, 2}, {a, names(2), 2, 2}, {must(a.Join("node-4")), names(4), 2, 3},
		{New(names(3), 64, 1), names(2), 1, 1}, {a.WithCopies(3), names(2), 2, 2}, {New(names(1), 4, 2), names(1), 1, 1},
	} {
		crew := must(c.ring.Writing("node-1", c.live))
		if !crew.Valid("node-1") || crew.Nodes[0] != "node-1" || !includes(c.live, crew.Nodes) {
			t.Fatalf("the crew is %+v", crew)
		}
		for shard, copies := range crew.Copies {
			if n := len(slices.Compact(slices.Sorted(slices.Values(append(copies, crew.Owners[shard]))))); n != len(copies)+1 || n < c.least || n > c.most {
				t.Errorf("shard %d goes to %d and %v", shard, crew.Owners[shard], copies)
			}
		}
	}
	if _, err := a.Writing("node-1", names(1)); err == nil || !strings.Contains(err.Error(), "node-2, node-3") {
		t.Errorf("a write with one node up: %v", err)
	}
}
