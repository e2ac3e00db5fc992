package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// paths is the parts of a value that are read, each as the names that lead to
// it through structs and any lists between them. An empty path is the whole value.
type paths [][]string

var wholeValue = paths{nil}

// The functions that pass on elements without looking into them.
const (
	subscript = "subscript"
	slice     = "slice"
)

// pruneMembers narrows the types that scans read to the struct members that the query uses.
func pruneMembers(q *plan.Query) {
	nodes := q.Nodes()
	if !slices.ContainsFunc(nodes, func(node *plan.Node) bool {
		return node.Scan != nil && slices.ContainsFunc(node.Scan.Reads, func(read plan.Read) bool { return len(read.Type.Fields) > 0 })
	}) {
		return
	}
	used := usage{}
	for _, tree := range append([]*plan.Node{q.Root}, q.Shared...) {
		used.whole(plan.IDs(tree.Columns))
	}
	for _, node := range nodes {
		used.visit(node)
	}
	types := narrowTypes{}
	for _, node := range slices.Backward(nodes) {
		types.visit(node, used)
	}
}

type usage map[expr.ColumnID]paths

func (u usage) whole(ids []expr.ColumnID) {
	for _, id := range ids {
		u[id] = wholeValue
	}
}

func (u usage) read(e *expr.Expr, parts paths) {
	switch {
	case e.Column != 0 && len(e.Type.Fields) > 0:
		u[e.Column] = append(slices.Clip(u[e.Column]), parts...)
	case e.Func == expr.Member:
		if len(parts) == 0 {
			parts = paths{{""}} // nothing in the member is read, but it must be there
		}
		inner := make(paths, len(parts))
		for i, path := range parts {
			inner[i] = append([]string{e.Args[1].Value.Text}, path...)
		}
		u.read(e.Args[0], inner)
	case len(e.Args) > 0:
		switch e.Func {
		case subscript, slice:
		case "cardinality", "array_length", expr.IsNull:
			parts = nil
		default:
			parts = wholeValue
		}
		u.read(e.Args[0], parts)
		for _, arg := range e.Args[1:] {
			u.read(arg, wholeValue)
		}
	}
}

// visit notes what a node reads of its inputs, once all that is read of its own columns is known.
func (u usage) visit(node *plan.Node) {
	switch {
	case node.Project != nil:
		for i, e := range node.Project.Exprs {
			if column := node.Columns[i]; len(column.Type.Fields) == 0 {
				u.read(e, wholeValue)
			} else if e.Column != column.ID {
				u.read(e, u[column.ID])
			}
		}
	case node.Unnest != nil:
		for i, list := range node.Unnest.Lists {
			u[list] = append(slices.Clip(u[list]), u[node.Unnest.Elements[i].ID]...)
		}
	case node.Union != nil, node.Write != nil:
		for _, input := range node.Inputs {
			u.whole(plan.IDs(input.Columns))
		}
	case node.Join != nil:
		for _, key := range node.Join.Keys {
			u.whole([]expr.ColumnID{key.Left, key.Right})
		}
	case node.Filter == nil:
		u.whole(columnsRead(node))
	}
	for _, condition := range conditionsOf(node) {
		u.read(condition, wholeValue)
	}
}

func conditionsOf(node *plan.Node) []*expr.Expr {
	switch {
	case node.Scan != nil:
		return node.Scan.Conditions
	case node.Filter != nil:
		return node.Filter.Conditions
	case node.Join != nil:
		return node.Join.Conditions
	default:
		return nil
	}
}

// narrow returns the part of t that paths lead to. A struct keeps at least one member.
func narrow(t vector.Type, parts paths) vector.Type {
	switch {
	case len(t.Fields) == 0 || slices.ContainsFunc(parts, func(path []string) bool { return len(path) == 0 }):
		return t
	case t.Kind == vector.List:
		return vector.ListOf(narrow(t.Element(), parts))
	}
	var kept []vector.Field
	for _, field := range t.Fields {
		var inner paths
		for _, path := range parts {
			if path[0] == field.Name {
				inner = append(inner, path[1:])
			}
		}
		if inner != nil {
			kept = append(kept, vector.Field{Name: field.Name, Type: narrow(field.Type, inner)})
		}
	}
	if kept == nil {
		kept = t.Fields[:1]
	}
	return vector.StructOf(kept...)
}

// narrowTypes holds the new type of each column that has lost members.
type narrowTypes map[expr.ColumnID]vector.Type

func (n narrowTypes) set(column plan.Column, t vector.Type) {
	if len(t.Fields) > 0 && !t.Equal(column.Type) {
		n[column.ID] = t
	}
}

func (n narrowTypes) retyped(e *expr.Expr) *expr.Expr {
	return e.Replace(func(part *expr.Expr) *expr.Expr {
		if t, ok := n[part.Column]; ok {
			return expr.Ref(part.Column, t)
		}
		if part.Func != subscript && part.Func != slice {
			return nil
		}
		picked := call(part.Type, part.Func)
		for _, arg := range part.Args {
			picked.Args = append(picked.Args, n.retyped(arg))
		}
		if picked.Type = picked.Args[0].Type; part.Func == subscript {
			picked.Type = picked.Type.Element()
		}
		return picked
	})
}

func (n narrowTypes) columns(columns []plan.Column) []plan.Column {
	columns = slices.Clone(columns)
	for i, column := range columns {
		if t, ok := n[column.ID]; ok {
			columns[i].Type = t
		}
	}
	return columns
}

// visit retypes a node whose inputs are done.
func (n narrowTypes) visit(node *plan.Node, used usage) {
	switch {
	case node.Scan != nil:
		for i, read := range node.Scan.Reads {
			node.Scan.Reads[i].Type = narrow(read.Type, used[read.ID])
			n.set(read.Column, node.Scan.Reads[i].Type)
		}
	case node.Project != nil:
		for i, e := range node.Project.Exprs {
			if e.Value != nil {
				delete(n, node.Columns[i].ID) // the ID may be that of a column below an anti join
			}
			node.Project.Exprs[i] = n.retyped(e)
			n.set(node.Columns[i], node.Project.Exprs[i].Type)
		}
	case node.Unnest != nil:
		for i, list := range node.Unnest.Lists {
			n.set(node.Unnest.Elements[i], columnOf(node.Inputs[0], list).Type.Element())
		}
		node.Unnest.Elements = n.columns(node.Unnest.Elements)
	}
	conditions := conditionsOf(node)
	for i, condition := range conditions {
		conditions[i] = n.retyped(condition)
	}
	node.Columns = n.columns(node.Columns)
}
