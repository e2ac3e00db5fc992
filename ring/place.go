package ring

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"
)

const virtualNodes = 64

// place returns where the shards go among nodes, given where they are. Loads
// differ by at most one shard, and a shard moves only to fill a gap or to even them.
func place(start [][]string, nodes []string, copies int) [][]string {
	copies = min(copies, len(nodes))
	places := make([][]string, len(start))
	for shard, holders := range start {
		kept := only(holders, nodes)
		places[shard] = kept[:min(len(kept), copies)]
	}
	walks := clockwise(nodes, len(start))
	b := balance{nodes: slices.Sorted(slices.Values(nodes)), places: places, loads: loadsOf(places), choices: walks}
	b.fill(copies)
	// A copy that has yet to be made can go elsewhere for nothing.
	b.spread(func(shard int, node string) bool { return !slices.Contains(start[shard], node) })
	b.level()
	return places
}

// balance evens out the loads of nodes.
type balance struct {
	nodes   []string
	places  [][]string // by shard
	loads   map[string]int
	choices [][]string // for each shard, the nodes that may take it, best first
}

func loadsOf(places [][]string) map[string]int {
	loads := map[string]int{}
	for _, nodes := range places {
		for _, node := range nodes {
			loads[node]++
		}
	}
	return loads
}

func (b balance) byLoad(x, y string) int { return cmp.Or(b.loads[x]-b.loads[y], cmp.Compare(x, y)) }

func (b balance) move(shard int, from, to string) {
	b.places[shard][slices.Index(b.places[shard], from)] = to
	b.loads[from]--
	b.loads[to]++
}

// fill gives each vacant place to the first choice that is under the bound.
func (b balance) fill(copies int) {
	bound := (len(b.places)*copies + len(b.nodes) - 1) / len(b.nodes)
	for shard, choices := range b.choices {
		for _, overBound := range []bool{false, true} { // the nodes with room may all hold this shard already
			for _, node := range choices {
				if taken := b.places[shard]; len(taken) < copies && !slices.Contains(taken, node) && (overBound || b.loads[node] < bound) {
					b.places[shard] = append(taken, node)
					b.loads[node]++
				}
			}
		}
	}
}

// spread makes the loads as even as moving only the loose places can.
func (b balance) spread(loose func(shard int, node string) bool) {
	for moved := true; moved; {
		moved = false
		for _, node := range b.nodes {
			moved = b.relieve(node, loose) || moved
		}
	}
}

// relieve looks for a chain of nodes, each of which can pass a shard to the
// next, from a node to one with at least two shards fewer, and passes them.
func (b balance) relieve(busy string, loose func(shard int, node string) bool) bool {
	if b.loads[busy]-b.loads[slices.MinFunc(b.nodes, b.byLoad)] < 2 {
		return false
	}
	type step struct {
		shard int
		from  string
	}
	reached := map[string]step{busy: {}}
	for queue := []string{busy}; len(queue) > 0; queue = queue[1:] {
		from := queue[0]
		for shard, taken := range b.places {
			if !slices.Contains(taken, from) || !loose(shard, from) {
				continue
			}
			for _, to := range b.choices[shard] {
				if _, seen := reached[to]; seen || slices.Contains(taken, to) {
					continue
				}
				reached[to], queue = step{shard, from}, append(queue, to)
				if b.loads[busy]-b.loads[to] < 2 {
					continue
				}
				for ; to != busy; to = reached[to].from {
					b.move(reached[to].shard, reached[to].from, to)
				}
				return true
			}
		}
	}
	return false
}

// level has the idlest node take, from the busiest, the shard that lies nearest to it on the ring.
func (b balance) level() {
	for {
		idlest, busiest := slices.MinFunc(b.nodes, b.byLoad), slices.MaxFunc(b.nodes, b.byLoad)
		if b.loads[busiest]-b.loads[idlest] <= 1 {
			return
		}
		nearest, distance := 0, len(b.nodes)
		for shard, taken := range b.places {
			if d := slices.Index(b.choices[shard], idlest); d < distance && slices.Contains(taken, busiest) && !slices.Contains(taken, idlest) {
				nearest, distance = shard, d
			}
		}
		b.move(nearest, busiest, idlest)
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
