package rewrite

import "github.com/joinbus/joinbus/internal/plan"

// dropSorts removes each Sort whose order is lost before anything could see it.
func dropSorts(node *plan.Node) *plan.Node {
	if node.Project != nil || node.Filter != nil || node.Limit != nil || node.Write != nil {
		return rewriteInputs(node, dropSorts)
	}
	return rewriteInputs(node, unordered)
}

func unordered(node *plan.Node) *plan.Node {
	switch {
	case node.Sort != nil:
		return unordered(node.Inputs[0])
	case node.Limit != nil, node.Write != nil:
		return dropSorts(node)
	default:
		return rewriteInputs(node, unordered)
	}
}

// lowerLimit moves a Limit under a Project, which then computes fewer rows. Directly over a Sort, it runs as a top-N.
func lowerLimit(node *plan.Node) *plan.Node {
	if node.Limit == nil || node.Inputs[0].Project == nil {
		return node
	}
	above := node.Inputs[0]
	node.Inputs[0], node.Columns = above.Inputs[0], above.Inputs[0].Columns
	return project(lowerLimit(node), above.Columns, above.Project.Exprs)
}
