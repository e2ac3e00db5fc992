package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
)

// pathsByColumn says where in a table's row each column comes from.
type pathsByColumn map[expr.ColumnID]catalog.Path

func storedPaths(scan *plan.Scan) pathsByColumn {
	known := pathsByColumn{}
	for _, read := range scan.Reads {
		if read.Field != plan.RowAddress && scan.Table.Meta != nil {
			known[read.ID] = catalog.Path{Field: scan.Table.Meta.Fields[read.Field].ID}
		}
	}
	return known
}

// of returns the path that e follows, if it does nothing else.
func (p pathsByColumn) of(e *expr.Expr) (path catalog.Path, ok bool) {
	if e.Func != expr.Member {
		path, ok = p[e.Column]
		return path, ok
	}
	path, ok = p.of(e.Args[0])
	path.Members = append(slices.Clip(path.Members), e.Args[1].Value.Text)
	return path, ok
}

// elementOf returns the path of the elements of a list.
func (p pathsByColumn) elementOf(list *expr.Expr) (path catalog.Path, ok bool) {
	path, ok = p.of(list)
	path.Opened++
	return path, ok
}

// chain is a scan and the filters, projections and unnests above it, restated
// as conditions and values over the table's fields and the elements of its arrays.
type chain struct {
	scan       *plan.Node
	paths      pathsByColumn
	computed   extension
	conditions []*expr.Expr
	element    catalog.Path // of the innermost array that was opened
	distinct   bool         // that array's equal elements count once
}

// follow takes in a tree, and reports whether it is such a chain over a table with indexes.
func (c *chain) follow(node *plan.Node) bool {
	switch {
	case node.Scan != nil && len(node.Scan.Table.Indexes) > 0:
		c.scan, c.paths, c.conditions = node, storedPaths(node.Scan), slices.Clone(node.Scan.Conditions)
		return true
	case node.Filter == nil && node.Project == nil && node.Unnest == nil, !c.follow(node.Inputs[0]):
		return false
	case node.Filter != nil:
		c.conditions = append(c.conditions, c.restated(node.Filter.Conditions)...)
		return !slices.ContainsFunc(c.conditions, (*expr.Expr).Volatile)
	case node.Project != nil:
		for i, e := range c.restated(node.Project.Exprs) {
			if !copyable(e) {
				return false
			}
			c.computed.define(node.Columns[i], e)
		}
		return true
	default:
		return c.open(node)
	}
}

func (c *chain) restated(exprs []*expr.Expr) []*expr.Expr {
	return substituteAll(exprs, c.computed.columns, c.computed.exprs)
}

func (c *chain) open(node *plan.Node) bool {
	u := node.Unnest
	if len(u.Lists) > 1 || u.Ordinality != 0 || u.Outer || c.distinct {
		return false
	}
	list := c.restated([]*expr.Expr{columnOf(node.Inputs[0], u.Lists[0]).Ref()})[0]
	if c.distinct = list.Func == arrayDistinct; c.distinct {
		list = list.Args[0]
	}
	element, ok := c.paths.elementOf(list)
	nested := element.Opened == c.element.Opened+1
	c.element, c.paths[u.Elements[0].ID] = element, element
	return ok && nested
}

// wantedElements returns constants, one of which the array of that element holds wherever the condition is true; or nil.
func (c *chain) wantedElements(condition *expr.Expr, element catalog.Path) (values []*expr.Expr) {
	if condition.Func == expr.Or {
		for _, branch := range condition.Args {
			more := c.wantedElements(branch, element)
			if more == nil {
				return nil
			}
			values = append(values, more...)
		}
		return values
	}
	if condition.Func != arrayContains && condition.Func != "&&" && condition.Func != "@>" {
		return nil
	}
	list, wanted := condition.Args[0], condition.Args[1]
	if condition.Func == "&&" && list.Value != nil {
		list, wanted = wanted, list
	}
	if path, ok := c.paths.elementOf(list); !ok || !path.Equal(element) || wanted.Value == nil {
		return nil
	}
	if condition.Func == arrayContains {
		return []*expr.Expr{wanted}
	}
	for _, item := range wanted.Value.Items {
		values = append(values, expr.Literal(wanted.Type.Element(), item))
	}
	return values
}
