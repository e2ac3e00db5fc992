package exec

import (
	"slices"

	"github.com/joinbus/joinbus/internal/exec/window"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
)

// window brings each partition to one node and one lane.
func (x *execution) window(node *plan.Node, in stream) (stream, error) {
	keys := positions(in.columns, node.Window.Partition)
	rows, err := x.regroup(node, in, keys, strategy.Of(node, in.placement))
	columns := slices.Clone(in.columns)
	for _, call := range node.Window.Calls {
		columns = append(columns, call.Result)
	}
	return stream{columns: columns, placement: strategy.Of(node, in.placement), run: func(c consumer) error {
		piles := x.newPiles(in.columns)
		return x.eachPartition(rows, keys, piles.add, func(lane int) error {
			p := piles.states[lane]
			if p == nil {
				return nil
			}
			defer p.hold.Release()
			piles.states[lane] = nil
			result, err := window.Compute(p.rows, plan.IDs(in.columns), node.Window)
			if err != nil {
				return err
			}
			return pushAll(c.push, lane, result)
		})
	}}, err
}
