package rewrite

import (
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
)

// mergeProjects makes one Project of two, unless that would compute something twice.
func mergeProjects(node *plan.Node) *plan.Node {
	below := node.Inputs[0]
	if below.Project == nil {
		return node
	}
	uses := map[expr.ColumnID]int{}
	for _, e := range node.Project.Exprs {
		e.Walk(func(part *expr.Expr) bool { uses[part.Column]++; return true })
	}
	renames := true
	for _, e := range node.Project.Exprs {
		renames = renames && e.Func == ""
	}
	for i, e := range below.Project.Exprs {
		if e.Func != "" && (uses[below.Columns[i].ID] > 1 || (!renames && !copyable(e))) {
			return node
		}
	}
	return project(below.Inputs[0], node.Columns, substituteAll(node.Project.Exprs, below.Columns, below.Project.Exprs))
}

// passesThrough reports whether a Project only hands on columns of its input.
func passesThrough(node *plan.Node) bool {
	for i, e := range node.Project.Exprs {
		if e.Column != node.Columns[i].ID {
			return false
		}
	}
	return true
}
