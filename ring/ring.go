// Package ring places shards on nodes: clockwise on a ring of virtual nodes,
// with bounded loads. With so few shards a plain ring is far from even, and a
// bound alone makes one change ripple, so each assignment starts from the last.
//
// A change of nodes alters only the Target. A node becomes a holder once it has
// copied a shard, and a holder lets go once all of the shard's Target hold it.
package ring

import (
	"slices"

	"github.com/joinbus/joinbus/internal/fault"
)

// MaxNodes is the most nodes in a ring.
const MaxNodes = 32

// Assignment says which nodes hold each shard, and which should. Its methods never change it.
type Assignment struct {
	Epoch  uint64   `msgpack:"epoch"`
	Copies int      `msgpack:"copies"` // wanted of each shard, even if there are fewer nodes
	Nodes  []string `msgpack:"nodes"`
	// Drained nodes were told to give up their shards, and Dead ones have been down for too long.
	Drained []string `msgpack:"drained"`
	Dead    []string `msgpack:"dead"`
	// Replicas lists the holders of each shard, and Target the nodes that it is moving to, or is on.
	Replicas [][]string `msgpack:"replicas"`
	Target   [][]string `msgpack:"target"`
}

// New places the shards of a new cluster. There must be at least one node, and their names must differ.
func New(nodes []string, shards, copies int) Assignment {
	places := place(make([][]string, shards), nodes, copies)
	return Assignment{Epoch: 1, Copies: copies, Nodes: slices.Sorted(slices.Values(nodes)), Replicas: places, Target: places}
}

// Valid reports whether there are shards, and each lies on, and is bound for, distinct nodes of the ring.
func (a Assignment) Valid() bool {
	bad := func(nodes []string) bool {
		return len(nodes) == 0 || len(nodes) > len(a.Nodes) || !includes(a.Nodes, nodes) || len(union(nil, nodes)) < len(nodes)
	}
	return a.Copies > 0 && len(a.Nodes) <= MaxNodes && len(a.Replicas) > 0 && len(a.Target) == len(a.Replicas) &&
		!slices.ContainsFunc(a.Replicas, bad) && !slices.ContainsFunc(a.Target, bad)
}

// Loads counts the shards that each node holds.
func (a Assignment) Loads() map[string]int { return loadsOf(a.Replicas) }

// Wanted is how many copies of each shard there should be, given the nodes that are not drained.
func (a Assignment) Wanted() int { return min(a.Copies, len(without(a.Nodes, a.Drained...))) }

// Keeps reports whether a node holds a shard or is to.
func (a Assignment) Keeps(node string, shard int) bool {
	return slices.Contains(a.Replicas[shard], node) || slices.Contains(a.Target[shard], node)
}

// Moving counts the shards that are not yet where they should be.
func (a Assignment) Moving() (shards int) {
	for shard, target := range a.Target {
		if !includes(a.Replicas[shard], target) {
			shards++
		}
	}
	return shards
}

// Left reports whether a node is drained and has given up its last shard.
func (a Assignment) Left(node string) bool {
	for shard := range a.Replicas {
		if a.Keeps(node, shard) {
			return false
		}
	}
	return slices.Contains(a.Drained, node)
}

// Join adds a node, or takes back one that was dead. One that was drained stays so.
func (a Assignment) Join(node string) (Assignment, error) {
	if slices.Contains(a.Nodes, node) && !slices.Contains(a.Dead, node) {
		return a, nil
	}
	a.Nodes, a.Dead = union(a.Nodes, []string{node}), without(a.Dead, node)
	if slices.Sort(a.Nodes); len(a.Nodes) > MaxNodes {
		return a, fault.New(fault.TooLarge, "the cluster has %d nodes, which is the most; drain and stop one before adding %s", MaxNodes, node)
	}
	return a.retarget(), nil
}

// Drain moves a node's shards to the others.
func (a Assignment) Drain(node string) (Assignment, error) {
	if slices.Contains(a.Drained, node) {
		return a, nil
	}
	if err := a.knows(node); err != nil {
		return a, err
	}
	a.Drained = union(a.Drained, []string{node})
	if left := len(a.active()); left < a.Copies {
		return a, fault.New(fault.Invalid, "draining %s would leave %d of the %d working nodes that the replicas need; add a node first, or lower --replicas", node, left, a.Copies)
	}
	return a.retarget(), nil
}

// Undrain lets a drained node hold shards again.
func (a Assignment) Undrain(node string) (Assignment, error) {
	if !slices.Contains(a.Drained, node) {
		return a, a.knows(node)
	}
	a.Drained = without(a.Drained, node)
	return a.retarget(), nil
}

func (a Assignment) knows(node string) error {
	if !slices.Contains(a.Nodes, node) {
		return fault.New(fault.NotFound, "the cluster has no node %q; it has %v", node, a.Nodes)
	}
	return nil
}

// Bury moves the shards of a node that is not expected back, or drops it from the ring if it has Left.
func (a Assignment) Bury(node string) Assignment {
	switch {
	case !slices.Contains(a.Nodes, node):
		return a
	case a.Left(node):
		a.Nodes, a.Dead = without(a.Nodes, node), without(a.Dead, node)
	case slices.Contains(a.Dead, node):
		return a
	default:
		a.Dead = union(a.Dead, []string{node})
	}
	return a.retarget()
}

// WithCopies changes the number of copies.
func (a Assignment) WithCopies(copies int) Assignment {
	if copies == a.Copies {
		return a
	}
	a.Copies = copies
	return a.retarget()
}

// Arrived makes a node a holder of those of the shards that are moving to it.
func (a Assignment) Arrived(node string, shards []int) Assignment {
	next := a
	next.Replicas = slices.Clone(a.Replicas)
	for _, shard := range shards {
		if slices.Contains(a.Target[shard], node) && !slices.Contains(a.Replicas[shard], node) {
			next.Epoch, next.Replicas[shard] = a.Epoch+1, settled(union(a.Replicas[shard], []string{node}), a.Target[shard])
		}
	}
	return next
}

func settled(holders, target []string) []string {
	if includes(holders, target) {
		return target
	}
	return holders
}

func (a Assignment) active() []string { return without(without(a.Nodes, a.Drained...), a.Dead...) }

// retarget starts from where the shards are, so a change that is undone at once moves nothing.
func (a Assignment) retarget() Assignment {
	a.Epoch++
	active := a.active()
	if len(active) == 0 {
		return a
	}
	start := make([][]string, len(a.Replicas))
	for shard, holders := range a.Replicas {
		leaving := without(holders, a.Target[shard]...)
		start[shard] = union(without(holders, leaving...), leaving)
	}
	a.Target, a.Replicas = place(start, active, a.Copies), slices.Clone(a.Replicas)
	for shard, target := range a.Target {
		a.Replicas[shard] = settled(a.Replicas[shard], target)
	}
	return a
}

func includes(all, some []string) bool {
	return !slices.ContainsFunc(some, func(node string) bool { return !slices.Contains(all, node) })
}

func without(nodes []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return slices.Contains(unwanted, node) })
}

func only(nodes, wanted []string) []string { return without(nodes, without(nodes, wanted...)...) }

func union(nodes, more []string) []string {
	all := slices.Clone(nodes)
	for _, node := range more {
		if !slices.Contains(all, node) {
			all = append(all, node)
		}
	}
	return all
}
