package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
	"github.com/joinbus/joinbus/internal/vector"
)

// route is the nodes that a column passes unchanged, with the rest of its row, from the top down to its source.
type route []*plan.Node

// routeOf returns nil unless a column of node comes from a scan in that way.
func routeOf(node *plan.Node, id expr.ColumnID) route {
	if way := trace(node, id); way != nil && way.source().Scan != nil {
		return way
	}
	return nil
}

// trace is routeOf for a column that may also come from an Unnest.
func trace(node *plan.Node, id expr.ColumnID) (way route) {
	for ; node != nil && node.Aggregate == nil && node.Union == nil; node = cost.Holder(node, id) {
		if way = append(way, node); node.Scan != nil || node.Unnest != nil && cost.Holder(node, id) == nil {
			return way
		}
		if node.Project != nil && node.Project.Exprs[cost.Position(node, id)].Column != id {
			break
		}
	}
	return nil
}

func (r route) source() *plan.Node { return r[len(r)-1] }

// handUp has every node yield a column that the last one does.
func (r route) handUp(column plan.Column) {
	for _, node := range r {
		if cost.Position(node, column.ID) >= 0 {
			continue
		}
		if node.Columns = append(slices.Clip(node.Columns), column); node.Project != nil {
			node.Project.Exprs = append(slices.Clip(node.Project.Exprs), column.Ref())
		}
	}
}

// read has a scan yield a field, and returns its column.
func (o *optimizer) read(node *plan.Node, field int) plan.Column {
	scan := node.Scan
	at := slices.IndexFunc(scan.Reads, func(read plan.Read) bool { return read.Field == field })
	if at < 0 {
		column := plan.Column{ID: o.query.NewID(), Name: "address", Type: vector.BigIntType}
		if field != plan.RowAddress {
			column.Name, column.Type = scan.Table.Meta.Fields[field].Name, scan.Table.Meta.Fields[field].Type
		}
		at, scan.Reads = len(scan.Reads), append(slices.Clip(scan.Reads), plan.Read{Column: column, Field: field})
	}
	route{node}.handUp(scan.Reads[at].Column)
	return scan.Reads[at].Column
}

// wrap puts a tree in node's place, and gives it a copy of node to build on.
func wrap(node *plan.Node, build func(*plan.Node) *plan.Node) { *node = *build(new(*node)) }
