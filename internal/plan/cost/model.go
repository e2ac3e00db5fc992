// Package cost estimates the rows of plans from the catalog's statistics, and orders joins by them.
package cost

import (
	"cmp"
	"math"
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
)

// Model estimates for one query. It reads Node.Rows of a node's inputs, so
// callers work from the leaves up, and it remembers what it learns of a scan's
// columns, so a scan's conditions must be final.
type Model struct {
	query   *plan.Query
	nodes   float64
	scanned map[expr.ColumnID]Column
}

// NewModel returns a model of q running on the given number of nodes.
func NewModel(q *plan.Query, nodes int) *Model {
	return &Model{query: q, nodes: float64(max(nodes, 1)), scanned: map[expr.ColumnID]Column{}}
}

// Guesses for what no statistic describes.
const (
	unknownRows     = 1e6
	elementsPerList = 4
	maxRows         = 1e30 // keeps long chains of cross joins finite
)

// Estimate sets node.Rows and returns node.
func (m *Model) Estimate(node *plan.Node) *plan.Node {
	node.Rows = bounded(m.rows(node))
	return node
}

func bounded(rows float64) float64 { return min(max(rows, 1), maxRows) }

func (m *Model) rows(node *plan.Node) float64 {
	var in float64
	for _, input := range node.Inputs {
		in += input.Rows
	}
	switch {
	case node.Scan != nil:
		return tableRows(node.Scan) * m.Selectivity(node.Scan.Conditions, whole(node))
	case node.Values != nil:
		return float64(len(node.Values.Rows))
	case node.Series != nil:
		return float64(node.Series.Count)
	case node.Inbound != nil:
		return unknownRows
	case node.Shared != nil:
		return m.query.Shared[node.Shared.Index].Rows
	case node.Filter != nil:
		return in * m.Selectivity(node.Filter.Conditions, node.Inputs...)
	case node.Join != nil:
		return m.joinRows(node)
	case node.Aggregate != nil:
		return m.Groups(node.Inputs[0], node.Aggregate.Groups)
	case node.Unnest != nil:
		return in * m.unnested(node)
	case node.Limit != nil && node.Limit.Count >= 0:
		return min(in-float64(node.Limit.Offset), float64(node.Limit.Count))
	case node.Limit != nil:
		return in - float64(node.Limit.Offset)
	case node.Write != nil, node.Delete != nil:
		return m.nodes
	default:
		return in
	}
}

func tableRows(scan *plan.Scan) float64 {
	if scan.Table.Meta == nil {
		return unknownRows
	}
	return float64(cmp.Or(scan.Table.WriteRows, scan.Table.Meta.Rows))
}

// whole returns the scan without its conditions, which are estimated against it.
func whole(node *plan.Node) *plan.Node {
	return &plan.Node{Rows: bounded(tableRows(node.Scan)), Scan: &plan.Scan{Table: node.Scan.Table, Reads: node.Scan.Reads}}
}

// Groups estimates how many combinations of values some columns of node have.
func (m *Model) Groups(node *plan.Node, ids []expr.ColumnID) float64 {
	columns := make([]Column, len(ids))
	for i, id := range ids {
		columns[i] = m.Column(id, node)
	}
	slices.SortFunc(columns, func(a, b Column) int { return cmp.Compare(b.Distinct, a.Distinct) })
	groups := 1.0
	for i, column := range columns {
		// Columns of one table have no more combinations than it has rows.
		first := slices.IndexFunc(columns, func(c Column) bool { return c.read != nil && c.read == column.read })
		if first < 0 || first == i {
			groups *= column.Distinct
		} else {
			groups *= min(column.Distinct, max(1, column.sourceRows/columns[first].Domain))
		}
		groups = min(groups, maxRows)
	}
	if len(ids) > 1 {
		groups = max(columns[0].Distinct, -groups*math.Expm1(-node.Rows/groups))
	}
	return min(groups, node.Rows)
}
