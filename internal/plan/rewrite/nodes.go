package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
	"github.com/joinbus/joinbus/internal/vector"
)

// The rules share slices of columns between nodes, so none is changed in place.

// columnSet tests for a set of columns.
type columnSet = func(expr.ColumnID) bool

func columnsOf(node *plan.Node) columnSet {
	return func(id expr.ColumnID) bool { return cost.Position(node, id) >= 0 }
}

func among(ids []expr.ColumnID) columnSet {
	return func(id expr.ColumnID) bool { return slices.Contains(ids, id) }
}

func anyColumn(expr.ColumnID) bool { return true }

// readsOnly reports whether every column that e reads is in the set.
func readsOnly(e *expr.Expr, set columnSet) bool {
	for _, arg := range e.Args {
		if !readsOnly(arg, set) {
			return false
		}
	}
	return e.Column == 0 || set(e.Column)
}

func columnOf(node *plan.Node, id expr.ColumnID) plan.Column {
	return node.Columns[cost.Position(node, id)]
}

func (o *optimizer) newColumn(t vector.Type) plan.Column {
	return plan.Column{ID: o.query.NewID(), Type: t}
}

// over starts a node that yields its one input's columns and rows.
func over(input *plan.Node) *plan.Node {
	return &plan.Node{Inputs: []*plan.Node{input}, Columns: input.Columns, Rows: input.Rows}
}

func filter(input *plan.Node, conditions []*expr.Expr) *plan.Node {
	if len(conditions) == 0 {
		return input
	}
	node := over(input)
	node.Filter = &plan.Filter{Conditions: conditions}
	return node
}

func project(input *plan.Node, columns []plan.Column, exprs []*expr.Expr) *plan.Node {
	node := over(input)
	node.Columns, node.Project = columns, &plan.Project{Exprs: exprs}
	return node
}

func refs(columns []plan.Column) []*expr.Expr {
	exprs := make([]*expr.Expr, len(columns))
	for i, column := range columns {
		exprs[i] = column.Ref()
	}
	return exprs
}

// extension is columns to compute beside those of an input.
type extension struct {
	columns []plan.Column
	exprs   []*expr.Expr
}

func (x *extension) define(column plan.Column, e *expr.Expr) {
	x.columns, x.exprs = append(x.columns, column), append(x.exprs, e)
}

// plain returns a reference to a column that holds e, defining one unless e is a column.
func (x *extension) plain(o *optimizer, e *expr.Expr) *expr.Expr {
	if e.Column != 0 {
		return e
	}
	column := o.newColumn(e.Type)
	x.define(column, e)
	return column.Ref()
}

func (x *extension) over(input *plan.Node) *plan.Node {
	if len(x.columns) == 0 {
		return input
	}
	return project(input, slices.Concat(input.Columns, x.columns), append(refs(input.Columns), x.exprs...))
}

func noRows(columns []plan.Column) *plan.Node {
	return &plan.Node{Columns: columns, Values: &plan.Values{}}
}

// joinColumns returns every column that a join can yield.
func joinColumns(node *plan.Node) []plan.Column {
	left := node.Inputs[0].Columns
	switch node.Join.Kind {
	case plan.Semi, plan.Anti:
		return left
	case plan.Mark:
		return append(slices.Clip(left), markColumn(node.Join))
	default:
		return slices.Concat(left, node.Inputs[1].Columns)
	}
}

func markColumn(join *plan.Join) plan.Column {
	return plan.Column{ID: join.Mark, Name: "exists", Type: vector.BoolType}
}

// arrange returns node with exactly these of its columns, in this order and with these names.
func arrange(node *plan.Node, columns []plan.Column) *plan.Node {
	picks := node.Scan != nil || node.Filter != nil || node.Join != nil || node.Sort != nil ||
		node.Limit != nil || node.Window != nil || node.Unnest != nil
	if slices.EqualFunc(node.Columns, columns, func(a, b plan.Column) bool { return a.ID == b.ID }) || (picks && !repeats(columns)) {
		node.Columns = columns
		return node
	}
	return mergeProjects(project(node, columns, refs(columns)))
}

func repeats(columns []plan.Column) bool {
	ids := plan.IDs(columns)
	slices.Sort(ids)
	return len(slices.Compact(ids)) < len(columns)
}

// substitute replaces the columns of a list with the expressions beside them.
func substitute(e *expr.Expr, columns []plan.Column, exprs []*expr.Expr) *expr.Expr {
	return e.Replace(func(part *expr.Expr) *expr.Expr {
		if part.Column == 0 {
			return nil
		}
		if at := slices.IndexFunc(columns, func(c plan.Column) bool { return c.ID == part.Column }); at >= 0 && exprs[at].Column != part.Column {
			return exprs[at]
		}
		return part
	})
}

func substituteAll(list []*expr.Expr, columns []plan.Column, exprs []*expr.Expr) []*expr.Expr {
	result := make([]*expr.Expr, len(list))
	for i, e := range list {
		result[i] = substitute(e, columns, exprs)
	}
	return result
}

// maxCopied is the most parts that an expression may have to be copied into
// others. Nested subqueries could otherwise double a plan's size at each level.
const maxCopied = 64

func copyable(e *expr.Expr) bool {
	parts := 0
	e.Walk(func(*expr.Expr) bool { parts++; return parts <= maxCopied })
	return parts <= maxCopied && !e.Volatile()
}

// call builds a call whose arguments already have the types that it takes.
func call(t vector.Type, name string, args ...*expr.Expr) *expr.Expr {
	return &expr.Expr{Type: t, Func: name, Args: args}
}
