package cost

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// What the executor spends on one row, in nanoseconds.
const (
	copyCost       = 1 // for each column that is decoded or gathered
	insertCost     = 10
	insertColumn   = 3
	pairCost       = 2 // to test two rows against a condition
	sortCost       = 30
	sendCost       = 50
	markCost       = 3 // to note that a build row has found a match
	hashGroupCost  = 8
	cachedLookup   = 2
	uncachedLookup = 18
)

// fewGroups is about the most possible groups for which the executor addresses each directly.
const fewGroups = 1024

// lookupCost is the time to find a key in a hash table, which grows as the table leaves the caches.
func lookupCost(entries float64) float64 {
	const uncachedEntries = 2e6
	return cachedLookup + (uncachedLookup-cachedLookup)*min(1, entries/uncachedEntries)
}

// width counts columns, text and nested ones twice.
func width(node *plan.Node) float64 {
	total := 0
	for _, column := range node.Columns {
		total += 1 + vector.Bit(column.Type.Class() >= vector.TextClass)
	}
	return float64(total)
}

// groupCost is the time to group rows of input that fall into the given number of groups.
func (m *Model) groupCost(input *plan.Node, ids []expr.ColumnID, rows, groups float64) float64 {
	if slices.ContainsFunc(ids, func(id expr.ColumnID) bool { return m.Column(id, input).Placed }) {
		return rows*(cachedLookup+1) + groups*insertColumn
	}
	sent := min(rows, groups*m.nodes) * (m.nodes - 1) / m.nodes
	perRow := cachedLookup + 1.0
	if m.Groups(input, ids) > fewGroups {
		perRow = hashGroupCost + lookupCost(4*groups)
	}
	return rows*perRow + groups*insertCost + sent*sendCost
}

// avoidable returns the work in node that a key filter on one of its columns would save if it rejected every row.
func (m *Model) avoidable(node *plan.Node, id expr.ColumnID) float64 {
	at := Position(node, id)
	switch {
	case at < 0 || node.Limit != nil:
		return 0
	case node.Scan != nil:
		return (node.Rows*width(node) + tableRows(node.Scan)*float64(len(node.Scan.Conditions))/2) * copyCost
	case node.Project != nil:
		return node.Rows*copyCost + m.avoidable(node.Inputs[0], node.Project.Exprs[at].Column)
	case node.Aggregate != nil && at < len(node.Aggregate.Groups):
		input := node.Inputs[0]
		return m.groupCost(input, node.Aggregate.Groups, input.Rows, node.Rows) + m.avoidable(input, id)
	case node.Aggregate != nil:
		return 0
	case node.Union != nil:
		total := 0.0
		for _, input := range node.Inputs {
			total += m.avoidable(input, input.Columns[at].ID)
		}
		return total
	}
	input := Holder(node, id)
	if input == nil {
		return 0
	}
	total := node.Rows*cachedLookup + m.avoidable(input, id)
	if node.Join != nil {
		if other := partner(node.Join, id); other != 0 {
			total += m.avoidable(Holder(node, other), other)
		}
	}
	return total
}

// PaysToGroupFirst reports whether the work falls clearly if one input of a join
// is grouped by some of its columns, ahead of the aggregate above the join.
// With finishes set, that aggregate would have nothing left to do.
func (m *Model) PaysToGroupFirst(aggregate, join *plan.Node, side int, ids []expr.ColumnID, finishes bool) bool {
	input, builds := join.Inputs[side], (side == 0) == join.Join.BuildLeft
	rows, groups := input.Rows, m.Groups(input, ids)
	shrink := groups / rows
	perRow := lookupCost(join.Inputs[1-side].Rows)
	if builds {
		perRow = insertCost + insertColumn*width(input)
	} else if join.Join.Kind == plan.Inner || side == 1 {
		rows = min(rows, join.Rows) // the build side's filter comes first
	}
	joining := rows*perRow + join.Rows*width(join)*copyCost
	above := func(rows float64) float64 {
		return rows*width(aggregate)*copyCost + m.groupCost(aggregate.Inputs[0], aggregate.Aggregate.Groups, rows, min(rows, aggregate.Rows))
	}
	late := joining + above(join.Rows)
	early := m.groupCost(input, ids, rows, rows*shrink) + rows*float64(len(aggregate.Aggregate.Calls))*copyCost + joining*shrink
	if finishes {
		return early < late
	}
	return shrink < 0.5 && early+above(join.Rows*shrink) < 0.8*late
}
