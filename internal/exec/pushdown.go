package exec

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
)

// pushedFilter is a key filter on its way down from the join that made it. The
// join drops every row whose columns fail the filter, so any operator below may
// drop such a row early, provided that no row with a passing key changes.
type pushedFilter struct {
	*keyFilter
	columns []expr.ColumnID
	// guarded means that an expression above can raise an error, so it must
	// never see a doomed row that the filter has left incomplete.
	guarded bool
	// required means that the filter must drop all the rows of a failing key or none.
	required bool
}

// pushDown divides filters into those for each input and those for the node's own output.
func pushDown(node *plan.Node, filters []pushedFilter) (below [][]pushedFilter, here []pushedFilter) {
	below = make([][]pushedFilter, max(len(node.Inputs), 1))
	for _, filter := range filters {
		lowered, placed := filter, false
		lowered.guarded = filter.guarded || canFail(node)
		lowered.required = filter.required || filter.guarded && (node.Aggregate != nil || node.Window != nil)
		for input := range below {
			if columns := lower(node, input, lowered); columns != nil {
				copied := lowered
				copied.columns = columns
				below[input], placed = append(below[input], copied), true
			}
		}
		if !placed {
			here = append(here, filter)
		}
	}
	return below, here
}

func canFail(node *plan.Node) bool {
	switch {
	case node.Filter != nil:
		return slices.ContainsFunc(node.Filter.Conditions, (*expr.Expr).CanFail)
	case node.Project != nil:
		return slices.ContainsFunc(node.Project.Exprs, (*expr.Expr).CanFail)
	default:
		return node.Join != nil && slices.ContainsFunc(node.Join.Conditions, (*expr.Expr).CanFail)
	}
}

// lower returns the columns on which a filter may test one input, or nil if it may not.
func lower(node *plan.Node, input int, filter pushedFilter) []expr.ColumnID {
	among := func(allowed []expr.ColumnID) []expr.ColumnID { return translate(filter.columns, allowed, allowed) }
	switch {
	case node.Scan != nil:
		return filter.columns
	case node.Filter != nil, node.Sort != nil, node.Unnest != nil:
		return among(plan.IDs(node.Inputs[0].Columns))
	case node.Aggregate != nil:
		return among(node.Aggregate.Groups)
	case node.Window != nil:
		return among(node.Window.Partition)
	case node.Project != nil:
		sources := make([]expr.ColumnID, len(node.Columns))
		for i, e := range node.Project.Exprs {
			sources[i] = e.Column
		}
		return translate(filter.columns, plan.IDs(node.Columns), sources)
	case node.Union != nil && !filter.required:
		return translate(filter.columns, plan.IDs(node.Columns), plan.IDs(node.Inputs[input].Columns))
	case node.Join != nil:
		return lowerIntoJoin(node, input, filter)
	default:
		return nil
	}
}

func lowerIntoJoin(node *plan.Node, side int, filter pushedFilter) []expr.ColumnID {
	join, own := node.Join, plan.IDs(node.Inputs[side].Columns)
	keys, otherKeys := strategy.KeyColumns(join, side), strategy.KeyColumns(join, 1-side)
	switch {
	case join.Kind == plan.Inner:
		return translate(filter.columns, slices.Concat(own, otherKeys), slices.Concat(own, keys))
	case join.Kind == plan.Full:
		return nil
	case side == strategy.Left:
		return translate(filter.columns, own, own)
	case filter.guarded || filter.required:
		return nil
	default: // right rows that could match only doomed left rows
		return translate(filter.columns, otherKeys, keys)
	}
}

// translate replaces each column by the entry of to at its position in from, or returns nil if one has none.
func translate(columns, from, to []expr.ColumnID) []expr.ColumnID {
	translated := make([]expr.ColumnID, len(columns))
	for i, column := range columns {
		at := slices.Index(from, column)
		if at < 0 || to[at] == 0 {
			return nil
		}
		translated[i] = to[at]
	}
	return translated
}
