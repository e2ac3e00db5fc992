package cost

import (
	"math"
	"slices"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// Column is what is known of the values of one output of a node.
type Column struct {
	// Domain is the number of values from which the column's are drawn, and Distinct
	// how many of them are left after filters on other columns.
	Domain, Distinct float64
	Nulls            float64 // the share of rows
	Placed           bool    // rows with equal values are on one shard

	table      *catalog.Table // whose field describes the values, if any
	field      int
	members    []string   // that lead from a nested field to the column
	opened     int        // the lists on that way that stand for one element
	read       *plan.Read // the first of the scan that it came from, which tells scans apart
	sourceRows float64    // of the node that made the column, before any filter
	mean       float64    // of a count or a sum; 0 if unknown
}

const unknownNulls = 0.05

// Column describes a column of one of the nodes.
func (m *Model) Column(id expr.ColumnID, nodes ...*plan.Node) Column {
	for _, node := range nodes {
		if at := Position(node, id); at >= 0 || (node.Scan != nil && ReadOf(node.Scan, id) != nil) {
			column := m.describe(node, id, at)
			column.Distinct = max(1, min(column.Distinct, node.Rows))
			column.Domain = max(column.Domain, column.Distinct)
			return column
		}
	}
	return opaque(2) // a join's mark
}

// Position returns where a column is among a node's, or -1.
func Position(node *plan.Node, id expr.ColumnID) int {
	for i := range node.Columns {
		if node.Columns[i].ID == id {
			return i
		}
	}
	return -1
}

// Holder returns the input of node that yields a column, or nil.
func Holder(node *plan.Node, id expr.ColumnID) *plan.Node {
	for _, input := range node.Inputs {
		if Position(input, id) >= 0 {
			return input
		}
	}
	return nil
}

// ReadOf returns the read of a scan that yields a column, or nil.
func ReadOf(scan *plan.Scan, id expr.ColumnID) *plan.Read {
	for i := range scan.Reads {
		if scan.Reads[i].ID == id {
			return &scan.Reads[i]
		}
	}
	return nil
}

func opaque(distinct float64) Column {
	return Column{Domain: distinct, Distinct: distinct, Nulls: unknownNulls, sourceRows: distinct}
}

func (m *Model) describe(node *plan.Node, id expr.ColumnID, at int) Column {
	switch {
	case node.Scan != nil:
		return m.scanColumn(node, id)
	case node.Project != nil:
		return m.computed(node.Project.Exprs[at], node.Inputs)
	case node.Shared != nil:
		return m.Column(node.Shared.Sources[at], m.query.Shared[node.Shared.Index])
	case node.Aggregate != nil:
		return m.aggregateColumn(node, at)
	case node.Union != nil:
		var all Column
		for _, input := range node.Inputs {
			one := m.Column(input.Columns[at].ID, input)
			all.Domain, all.Distinct = max(all.Domain, one.Domain), all.Distinct+one.Distinct
			all.Nulls, all.sourceRows = max(all.Nulls, one.Nulls), all.sourceRows+one.sourceRows
		}
		return all
	}
	input := Holder(node, id)
	if input == nil && node.Unnest != nil {
		return m.unnestColumn(node, id)
	} else if input == nil {
		return opaque(node.Rows)
	}
	column := m.Column(id, input)
	column.Distinct = thinned(column.Distinct, input.Rows, node.Rows)
	if node.Join != nil {
		m.adjustForJoin(&column, node, id)
	}
	return column
}

func (m *Model) adjustForJoin(column *Column, node *plan.Node, id expr.ColumnID) {
	join := node.Join
	var other Column
	if otherID := partner(join, id); otherID != 0 {
		other = m.Column(otherID, node.Inputs...)
		if join.Kind == plan.Inner || join.Kind == plan.Semi {
			column.Distinct, column.Nulls = min(column.Distinct, other.Distinct), 0
		}
	}
	// A join's rows stay on the shards of its probe side.
	if built := (Holder(node, id) == node.Inputs[0]) == join.BuildLeft; built {
		column.Placed = other.Placed
	}
}

// partner returns the column that a join's keys make equal to id, or 0.
func partner(join *plan.Join, id expr.ColumnID) expr.ColumnID {
	for _, key := range join.Keys {
		switch id {
		case key.Left:
			return key.Right
		case key.Right:
			return key.Left
		}
	}
	return 0
}

// thinned returns how many of the values, spread evenly over rows, occur in a random kept of those.
func thinned(values, rows, kept float64) float64 {
	if kept >= rows {
		return values
	}
	return -values * math.Expm1(math.Log1p(-kept/rows)*max(1, rows/values))
}

func (m *Model) scanColumn(node *plan.Node, id expr.ColumnID) Column {
	scan := node.Scan
	table, field := scan.Table.Meta, ReadOf(scan, id).Field
	if table == nil || field == plan.RowAddress {
		return opaque(tableRows(scan))
	}
	rows := bounded(float64(table.Rows))
	if column, ok := m.scanned[id]; ok && len(scan.Conditions) > 0 {
		return column
	}
	column := Column{
		Domain: min(max(1, table.Distinct(field)), rows), Nulls: unknownNulls, Placed: slices.Equal(table.Key, []int{field}),
		table: table, field: field, read: &scan.Reads[0], sourceRows: rows,
	}
	if column.Placed && table.UniqueKey {
		column.Domain = rows
	}
	if missing, known := table.Missing(field); known {
		column.Nulls = float64(missing) / rows
	}
	if predicates := predicatesOn(scan.Conditions, id, field); len(predicates) > 0 {
		share := table.Selectivity(predicates)
		column.Domain, column.Nulls, rows = max(1, column.Domain*share), 0, bounded(rows*share)
		for _, predicate := range predicates {
			if predicate.Test == catalog.In {
				column.Domain = max(1, min(column.Domain, float64(len(predicate.Values))))
			}
		}
	}
	column.Distinct = thinned(column.Domain, rows, node.Rows)
	if len(scan.Conditions) > 0 {
		m.scanned[id] = column
	}
	return column
}

func (m *Model) aggregateColumn(node *plan.Node, at int) Column {
	input, groups := node.Inputs[0], node.Aggregate.Groups
	if at < len(groups) {
		column := m.Column(groups[at], input)
		column.Placed = column.Placed || len(groups) == 1
		return column
	}
	call, size := node.Aggregate.Calls[at-len(groups)], input.Rows/node.Rows
	column := opaque(node.Rows)
	switch call.Func {
	case plan.Min, plan.Max, plan.AnyValue:
		column = m.Column(call.Arg, input)
		column.Placed = false
	case plan.CountRows, plan.Count, plan.SumCounts:
		column = opaque(min(node.Rows, 4*size))
		column.Nulls, column.mean = 0, size
	case plan.Sum:
		column.mean = size * m.Column(call.Arg, input).midpoint()
	default:
	}
	return column
}

// midpoint returns the middle of a numeric field that has no negative values, or 0.
func (c Column) midpoint() float64 {
	if c.table == nil {
		return 0
	}
	low, high, known := c.table.Bounds(c.field)
	t := c.table.Fields[c.field].Type
	if !known || number(t, low) < 0 {
		return 0
	}
	return (number(t, low) + number(t, high)) / 2
}

func number(t vector.Type, value vector.Value) float64 {
	return value.Float + (float64(value.High)*0x1p64+float64(value.Int))/math.Pow10(int(t.Scale))
}

// valuesOfPart is the most values that extract and date_trunc give for a day's worth of input.
var valuesOfPart = map[string]float64{"year": 1.0 / 365, "quarter": 1.0 / 91, "month": 1.0 / 30, "week": 1.0 / 7}

func (m *Model) computed(e *expr.Expr, inputs []*plan.Node) Column {
	switch {
	case e.Column != 0:
		return m.Column(e.Column, inputs...)
	case e.Value != nil:
		return opaque(1)
	case e.Func == expr.Member || e.Func == cardinality:
		return m.computed(e.Args[0], inputs).inner(e)
	case e.Func == "array_distinct":
		return m.computed(e.Args[0], inputs)
	case e.Type.Kind == vector.Bool:
		return opaque(2)
	}
	result := opaque(1)
	for _, id := range e.Columns() {
		column := m.Column(id, inputs...)
		result.Domain, result.Distinct = max(result.Domain, column.Domain), max(result.Distinct, column.Distinct)
		result.sourceRows = max(result.sourceRows, column.sourceRows)
	}
	if (e.Func == "extract" || e.Func == "date_trunc") && e.Args[0].Value != nil {
		const daysInTenYears = 3650
		if share, ok := valuesOfPart[e.Args[0].Value.Text]; ok {
			result.Domain = max(1, min(result.Domain, daysInTenYears)*share)
			result.Distinct = min(result.Distinct, result.Domain)
		}
	}
	return result
}
