// Package ring places shards on nodes: clockwise on a ring of virtual nodes,
// with bounded loads. With so few shards a plain ring is far from even, and a
// bound alone makes one change ripple, so each assignment starts from the last.
package ring

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"
)

const virtualNodes = 64

// Assignment says which nodes hold each shard.
type Assignment struct {
	Epoch    uint64     `msgpack:"epoch"`
	Nodes    []string   `msgpack:"nodes"`
	Replicas [][]string `msgpack:"replicas"` // for each shard, distinct nodes; the first is its owner
}

// New places the shards of a new cluster. There must be at least one node, and their names must differ.
func New(nodes []string, shards, replicas int) Assignment {
	return Assignment{Replicas: make([][]string, shards)}.Next(nodes, replicas)
}

// Next returns the assignment for a changed set of nodes. Loads differ by at
// most one shard, and a shard moves only to fill a gap or to even them.
func (a Assignment) Next(nodes []string, replicas int) Assignment {
	next := Assignment{Epoch: a.Epoch + 1, Nodes: slices.Clone(nodes), Replicas: make([][]string, len(a.Replicas))}
	replicas = min(replicas, len(nodes))
	for shard, holders := range a.Replicas {
		for _, node := range holders {
			if len(next.Replicas[shard]) < replicas && slices.Contains(nodes, node) {
				next.Replicas[shard] = append(next.Replicas[shard], node)
			}
		}
	}
	walks := clockwise(nodes, len(a.Replicas))
	next.fill(walks, replicas)
	next.level(walks)
	return next
}

// Valid reports whether there are shards, and each has an owner among the nodes.
func (a Assignment) Valid() bool {
	return len(a.Replicas) > 0 && !slices.ContainsFunc(a.Replicas, func(holders []string) bool {
		return len(holders) == 0 || !slices.Contains(a.Nodes, holders[0])
	})
}

// Loads counts the shards that each node holds.
func (a Assignment) Loads() map[string]int {
	loads := make(map[string]int, len(a.Nodes))
	for _, holders := range a.Replicas {
		for _, node := range holders {
			loads[node]++
		}
	}
	return loads
}

// Owners gives, for each shard, the position of its owner among nodes.
func (a Assignment) Owners(nodes []string) []int {
	owners := make([]int, len(a.Replicas))
	for shard, holders := range a.Replicas {
		owners[shard] = slices.Index(nodes, holders[0])
	}
	return owners
}

// fill gives each vacant place to the first node clockwise that is under the bound.
func (a Assignment) fill(walks [][]string, replicas int) {
	loads := a.Loads()
	bound := (len(a.Replicas)*replicas + len(a.Nodes) - 1) / len(a.Nodes)
	for shard, walk := range walks {
		for _, overBound := range []bool{false, true} { // the nodes with room may all hold this shard already
			for _, node := range walk {
				holders := a.Replicas[shard]
				if len(holders) < replicas && !slices.Contains(holders, node) && (overBound || loads[node] < bound) {
					a.Replicas[shard] = append(holders, node)
					loads[node]++
				}
			}
		}
	}
}

// level has the idlest node take, from the busiest, the shard that lies nearest to it on the ring.
func (a Assignment) level(walks [][]string) {
	loads := a.Loads()
	byLoad := func(x, y string) int { return cmp.Or(loads[x]-loads[y], cmp.Compare(x, y)) }
	for {
		idlest, busiest := slices.MinFunc(a.Nodes, byLoad), slices.MaxFunc(a.Nodes, byLoad)
		if loads[busiest]-loads[idlest] <= 1 {
			return
		}
		var nearest []string
		distance := len(a.Nodes)
		for shard, holders := range a.Replicas {
			d := slices.Index(walks[shard], idlest)
			if d < distance && slices.Contains(holders, busiest) && !slices.Contains(holders, idlest) {
				nearest, distance = holders, d
			}
		}
		nearest[slices.Index(nearest, busiest)] = idlest
		loads[busiest]--
		loads[idlest]++
	}
}

// clockwise lists, for each shard, the nodes in the order that a walk from its point first meets them.
func clockwise(nodes []string, shards int) [][]string {
	walks := make([][]string, shards)
	points := make(map[string][]uint64, len(nodes))
	for _, node := range nodes {
		for i := range virtualNodes {
			points[node] = append(points[node], xxh3.HashString(node+"#"+strconv.Itoa(i)))
		}
	}
	distances := make(map[string]uint64, len(nodes))
	for shard := range walks {
		start := xxh3.HashString(strconv.Itoa(shard))
		for node, own := range points {
			// Unsigned subtraction wraps around the ring.
			distances[node] = slices.MinFunc(own, func(x, y uint64) int { return cmp.Compare(x-start, y-start) }) - start
		}
		walks[shard] = slices.SortedFunc(slices.Values(nodes), func(x, y string) int {
			return cmp.Compare(distances[x], distances[y])
		})
	}
	return walks
}
