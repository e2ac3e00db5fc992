package ring

import (
	"slices"
	"strings"

	"github.com/joinbus/joinbus/internal/fault"
)

// Crew is the nodes that run one job, and what each does. Owners and Copies count among Nodes.
type Crew struct {
	Nodes  []string `msgpack:"n"` // the coordinator first
	Owners []int    `msgpack:"o"` // for each shard, the node that reads it and encodes its new blocks
	// Copies, for a job that writes, lists the other nodes that store each shard's new blocks.
	Copies [][]int `msgpack:"c,omitempty"`
}

// Readers picks one live node for each shard, as evenly as the holders allow. A shard with no
// live holder goes to another node, which may have its blocks or find them. live must not be empty.
func (a Assignment) Readers(live []string) []string {
	b := balance{nodes: slices.Sorted(slices.Values(live)), places: make([][]string, len(a.Replicas)), loads: map[string]int{}}
	for shard, holders := range a.Replicas {
		for _, nodes := range [][]string{holders, a.Target[shard], without(b.nodes, a.Drained...), b.nodes} {
			if choices := only(nodes, live); len(choices) > 0 {
				b.choices = append(b.choices, choices)
				break
			}
		}
	}
	b.fill(1)
	b.spread(func(int, string) bool { return true })
	return slices.Concat(b.places...)
}

// Reading returns the crew of a job that only reads. The coordinator must be among the live nodes.
func (a Assignment) Reading(coordinator string, live []string) Crew {
	crew := Crew{Nodes: []string{coordinator}}
	for _, reader := range a.Readers(live) {
		crew.Owners = append(crew.Owners, crew.enlist(reader))
	}
	return crew
}

// Least is the fewest copies of a block that a write, or a node that gives the block up, may leave.
func (a Assignment) Least() int { return min(a.Wanted(), 2) }

// Writing returns the crew of a job that writes. New blocks go to every live
// node that keeps their shard, and to stand-ins for those that are down.
func (a Assignment) Writing(coordinator string, live []string) (Crew, error) {
	crew, willing := a.Reading(coordinator, live), without(live, a.Drained...)
	if len(willing) < a.Least() {
		return crew, fault.New(fault.Unavailable, "a write needs %d nodes to store it, and there are %d; down: %s",
			a.Least(), len(willing), strings.Join(without(a.Nodes, live...), ", "))
	}
	b := balance{loads: map[string]int{}}
	crew.Copies = make([][]int, len(crew.Owners))
	for shard, owner := range crew.Owners {
		stores := union([]string{crew.Nodes[owner]}, only(union(a.Replicas[shard], a.Target[shard]), live))
		for len(stores) < min(a.Wanted(), len(willing)) {
			standIn := slices.MinFunc(without(willing, stores...), b.byLoad)
			b.loads[standIn]++
			stores = append(stores, standIn)
		}
		for _, node := range stores[1:] {
			crew.Copies[shard] = append(crew.Copies[shard], crew.enlist(node))
		}
	}
	return crew, nil
}

func (c *Crew) enlist(node string) int {
	if !slices.Contains(c.Nodes, node) {
		c.Nodes = append(c.Nodes, node)
	}
	return slices.Index(c.Nodes, node)
}

// Valid reports whether a node is in the crew, and every position is that of a member.
func (c *Crew) Valid(node string) bool {
	bad := func(position int) bool { return position < 0 || position >= len(c.Nodes) }
	return slices.Contains(c.Nodes, node) && len(c.Nodes) <= MaxNodes+1 && len(c.Owners) > 0 && !slices.ContainsFunc(c.Owners, bad) &&
		(c.Copies == nil || len(c.Copies) == len(c.Owners) && !slices.ContainsFunc(slices.Concat(c.Copies...), bad))
}
