package ring

import (
	"fmt"
	"reflect"
	"slices"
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
	mean := float64(len(a.Replicas)*replicas) / float64(len(a.Nodes))
	for node, load := range a.Loads() {
		if !slices.Contains(a.Nodes, node) || float64(load) > max(1.1*mean, mean+1) {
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

func TestBalanceAndMovement(t *testing.T) {
	for _, c := range []struct{ shards, replicas int }{{64, 1}, {64, 2}, {64, 3}, {7, 2}, {256, 2}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			grown := New(names(3), c.shards, c.replicas)
			checkBalance(t, grown, c.replicas)
			for n := 4; n <= 32; n++ {
				checkBalance(t, New(names(n), c.shards, c.replicas), c.replicas)
				next := grown.Next(names(n), c.replicas)
				checkBalance(t, next, c.replicas)
				if moved, least := moves(grown, next), c.shards*c.replicas/n; float64(moved) > 1.25*float64(least) {
					t.Errorf("adding node %d moved %d shards; its fair share is %d", n, moved, least)
				}
				if next.Epoch != grown.Epoch+1 {
					t.Errorf("epoch %d follows %d", next.Epoch, grown.Epoch)
				}
				checkBalance(t, next.Next(names(n)[1:], c.replicas), c.replicas)
				grown = next
			}
		})
	}
}

func TestALostNodeSpreadsOverTheOthers(t *testing.T) {
	before := New(names(5), 64, 1)
	after := before.Next(names(4), 1)
	if moved, lost := moves(before, after), before.Loads()["node-5"]; moved != lost {
		t.Errorf("%d shards moved, but %d were lost", moved, lost)
	}
	for node, load := range after.Loads() {
		if load != 16 {
			t.Errorf("%s holds %d", node, load)
		}
	}
}

func TestPlacementIgnoresTheOrderOfNodes(t *testing.T) {
	reversed := names(5)
	slices.Reverse(reversed)
	a, b := New(names(5), 64, 2), New(reversed, 64, 2)
	if !reflect.DeepEqual(a.Replicas, b.Replicas) {
		t.Error("the placements differ")
	}
	for shard, owner := range a.Owners(reversed) {
		if reversed[owner] != a.Replicas[shard][0] {
			t.Errorf("shard %d: owner %d", shard, owner)
		}
	}
}
