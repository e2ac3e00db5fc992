package exec

import (
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
)

// compile returns a node's output, less any rows that the filters of joins above it reject.
func (x *execution) compile(node *plan.Node, filters []pushedFilter) (stream, error) {
	return x.measured(node, func() (stream, error) {
		below, here := pushDown(node, filters)
		if node.Unnest != nil {
			return x.unnest(node, below[0], here)
		}
		out, err := x.operator(node, below)
		if err != nil {
			return stream{}, err
		}
		return x.applyFilters(x.keep(out, node.Columns), here, node.Rows)
	})
}

// operator takes the filters for each input; a scan's own come as the first.
func (x *execution) operator(node *plan.Node, filters [][]pushedFilter) (stream, error) {
	switch {
	case node.Scan != nil:
		return x.scan(node, filters[0])
	case node.Values != nil:
		return x.values(node)
	case node.Series != nil:
		return x.series(node), nil
	case node.Inbound != nil:
		return x.inbound(node), nil
	case node.Compact != nil:
		return x.compact(node)
	case node.Export != nil:
		return x.export(node), nil
	case node.Shared != nil:
		return x.sharedRows(node)
	case node.Join != nil:
		return x.join(node, filters)
	case node.Union != nil:
		return x.union(node, filters)
	case node.Limit != nil:
		return x.limit(node)
	}
	in, err := x.compile(node.Inputs[0], filters[0])
	switch {
	case err != nil:
		return stream{}, err
	case node.Filter != nil:
		return x.filter(node, in), nil
	case node.Project != nil:
		return x.project(node, in), nil
	case node.Aggregate != nil:
		return x.aggregate(node, in)
	case node.Window != nil:
		return x.window(node, in)
	case node.Sort != nil:
		return x.sort(node, in)
	case node.Write != nil:
		return x.write(node, in)
	case node.Delete != nil:
		return x.delete(node, in)
	default:
		return stream{}, fault.New(fault.Internal, "the plan has an operator that this node does not know")
	}
}

// skippable compiles an input whose stream may never be run, as happens below a LIMIT that is met early.
func (x *execution) skippable(node *plan.Node, filters []pushedFilter) (stream, error) {
	in, err := x.compile(node, filters)
	if err != nil || !in.serial {
		return in, err
	}
	cached, err := x.cache(in)
	if err != nil {
		return stream{}, err
	}
	return x.drain(cached), nil
}
