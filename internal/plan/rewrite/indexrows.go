package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
	"github.com/joinbus/joinbus/internal/vector"
)

// IndexRows returns a query, still to be optimised, that yields the rows of an index of the table.
func IndexRows(table plan.Table, index *catalog.Index) *plan.Query {
	o := &optimizer{query: &plan.Query{}}
	o.query.Root = o.indexRows(table, index)
	return o.query
}

func (o *optimizer) indexRows(table plan.Table, index *catalog.Index) *plan.Node {
	table.Indexes = nil
	node, paths := &plan.Node{Scan: &plan.Scan{Table: table}}, index.Columns(&table.Meta.Schema)
	values := make([]*expr.Expr, len(paths))
	for i, path := range paths {
		values[i] = o.read(node, table.Meta.Position(path.Field)).Ref()
		for _, name := range path.Members {
			values[i] = expr.MemberOf(values[i], name)
		}
	}
	element := index.Element()
	for level := 1; level <= paths[element].Opened; level++ {
		if level == paths[element].Opened {
			paths, values = append(paths, paths[element]), append(values, call(vector.ListOf(vector.BoolType), "array_firsts", values[element]))
		}
		var lists []*expr.Expr
		var elements []plan.Column
		for i, path := range paths {
			if path.Opened >= level {
				column := o.newColumn(values[i].Type.Element())
				lists, elements, values[i] = append(lists, values[i]), append(elements, column), column.Ref()
			}
		}
		o.expand(nil, node, lists, plan.Unnest{Elements: elements}, elements)
	}
	columns := make([]plan.Column, len(values))
	for i, value := range values {
		columns[i] = o.newColumn(value.Type)
	}
	return project(node, columns, values)
}

// indexSource returns the rows that an index would hold if it were up to date: its own, and those of the blocks that it lacks.
func (o *optimizer) indexSource(table plan.Table, index *catalog.Table, columns []plan.Column, coverage catalog.Coverage) *plan.Node {
	scan := &plan.Node{Columns: columns, Scan: &plan.Scan{Table: plan.Table{
		Name: "index " + index.Name + " of " + table.Name, ID: index.ID, Revision: index.Revision, Key: index.Key, Meta: index,
	}}}
	source := scan
	if len(coverage.Pending) > 0 {
		table.Name, table.Writes, table.WriteRows = table.Name+" beyond index "+index.Name, coverage.Pending, coverage.Rows
		source = &plan.Node{Union: &plan.Union{}, Columns: columns, Inputs: []*plan.Node{scan, o.indexRows(table, index.Index)}}
		scan.Columns = o.renamed(columns)
	}
	for field, column := range scan.Columns {
		scan.Scan.Reads = append(scan.Scan.Reads, plan.Read{Column: column, Field: field})
	}
	return source
}

// exposePaths computes each struct member that an index holds just above its
// table's scan or its array's Unnest, so that nothing higher up needs the struct for it.
func (o *optimizer) exposePaths(node *plan.Node) *plan.Node {
	exprs := conditionsOf(node)
	if node.Project != nil {
		exprs = node.Project.Exprs
	}
	for i := 0; i < len(exprs) && node.Scan == nil; i++ {
		exprs[i] = exprs[i].Replace(func(part *expr.Expr) *expr.Expr { return o.exposed(node, part) })
	}
	return node
}

// exposed returns a column of node's inputs that holds e, or nil if no index does.
func (o *optimizer) exposed(node *plan.Node, e *expr.Expr) *expr.Expr {
	if e.Func != expr.Member || len(e.Columns()) != 1 {
		return nil
	}
	id := e.Columns()[0]
	way := trace(cost.Holder(node, id), id)
	var c chain
	if way == nil || !c.follow(way.source()) {
		return nil
	}
	table := c.scan.Scan.Table
	path, ok := c.paths.of(e)
	if !ok || !slices.ContainsFunc(table.Indexes, func(index *catalog.Table) bool {
		return slices.ContainsFunc(index.Index.Columns(&table.Meta.Schema), path.Equal)
	}) {
		return nil
	}
	var computed extension
	column := plan.Column{ID: o.query.NewID(), Name: table.Meta.Spell(path), Type: e.Type}
	computed.define(column, e)
	wrap(way.source(), computed.over)
	way.handUp(column)
	return column.Ref()
}
