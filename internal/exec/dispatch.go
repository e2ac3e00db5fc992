package exec

import (
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// router says where the rows of a batch go, by calling deliver. A row may go to several nodes, or to none.
type router func(batch *vector.Batch, deliver func(to int, rows []int32) error) error

func toNode(to int) func() router {
	return func() router {
		return func(batch *vector.Batch, deliver func(int, []int32) error) error {
			return deliver(to, vector.AllRows(batch.Len))
		}
	}
}

func (x *execution) toEveryNode() router {
	return func(batch *vector.Batch, deliver func(int, []int32) error) error {
		for to := range x.Nodes {
			if err := deliver(to, vector.AllRows(batch.Len)); err != nil {
				return err
			}
		}
		return nil
	}
}

// dispatcher routes by a destination for each row.
type dispatcher struct {
	x            *execution
	destinations []int32
	keys         []*vector.Vector
	hashes       []uint64
	split        joinstate.Splitter
}

// Destinations past the last node, as offsets from the number of nodes.
const (
	everywhere = iota
	nowhere
)

// byHash sets each row's destination from the hash of its key.
func (d *dispatcher) byHash(batch *vector.Batch, keys []int, destination func(hash uint64) int) {
	d.keys = batch.Pick(keys, d.keys)
	d.hashes, d.destinations = vector.Hash(d.keys, batch.Len, d.hashes), vector.Sized(d.destinations, batch.Len)
	for row, hash := range d.hashes {
		d.destinations[row] = int32(destination(hash))
	}
}

// toShards sets each row's destination to its key's shard.
func (d *dispatcher) toShards(batch *vector.Batch, keys []int) {
	d.byHash(batch, keys, func(hash uint64) int { return vector.Shard(hash, len(d.x.Owners)) })
}

// toOwners sets each row's destination to the node that owns its key's shard.
func (d *dispatcher) toOwners(batch *vector.Batch, keys []int) {
	d.toShards(batch, keys)
	for row, shard := range d.destinations {
		d.destinations[row] = int32(d.x.Owners[shard])
	}
}

func (d *dispatcher) dispatch(deliver func(to int, rows []int32) error) error {
	d.split.Split(d.destinations, d.x.Nodes+nowhere+1)
	for to := range d.x.Nodes {
		for _, destination := range [...]int{to, d.x.Nodes + everywhere} {
			if err := deliver(to, d.split.Rows(destination)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *execution) byKey(keys []int) func() router {
	return func() router {
		d := dispatcher{x: x}
		return func(batch *vector.Batch, deliver func(int, []int32) error) error {
			d.toOwners(batch, keys)
			return d.dispatch(deliver)
		}
	}
}
