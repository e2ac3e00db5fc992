package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
	"github.com/joinbus/joinbus/internal/vector"
)

// A join on left.xs && right.ys alone would test all pairs. Instead, copies of both sides' lists
// are joined on their elements, and the distinct pairs of rows that this finds are joined
// back. So a pair that shares many elements matches once, and no list is copied for each of them.

func (o *optimizer) hashOverlap(node *plan.Node, at int, lists [2]*expr.Expr) *plan.Node {
	if node.Join.Kind == plan.Full {
		return o.splitFull(node)
	}
	var repeats [2]*plan.Node
	var elements [2]plan.Column
	var same [2][]*expr.Expr
	for side, list := range lists {
		var copies *plan.Node
		var copied *expr.Expr
		if copies, copied, same[side] = o.copyLists(node.Inputs[side], list); copies.Scan != nil {
			o.copyConditions(routeOf(node.Inputs[side], list.Columns()[0]).source(), copies)
		}
		elements[side] = o.newColumn(list.Type.Element())
		repeats[side] = o.repeatRows(copies, copied, elements[side])
	}
	matches := joinOf(plan.Inner, repeats[0], repeats[1], equal(elements[0].Ref(), elements[1].Ref()))
	pairs := &plan.Node{Inputs: []*plan.Node{matches}, Aggregate: &plan.Aggregate{}}
	for _, condition := range slices.Concat(same[0], same[1]) {
		pairs.Columns = append(pairs.Columns, columnOf(matches, condition.Args[1].Column))
	}
	pairs.Aggregate.Groups = plan.IDs(pairs.Columns)
	node.Inputs[1] = joinOf(plan.Inner, node.Inputs[1], pairs, same[1]...)
	node.Join.Conditions = slices.Concat(same[0], slices.Delete(node.Join.Conditions, at, at+1))
	return node
}

// findOverlap returns the position of a join's overlap that is worth hashing, or -1, and its list on each side.
func (o *optimizer) findOverlap(node *plan.Node) (at int, lists [2]*expr.Expr) {
	if node.Join.Kind == plan.Full && slices.ContainsFunc(node.Join.Conditions, (*expr.Expr).Volatile) {
		return -1, lists
	}
	for at, condition := range node.Join.Conditions {
		if condition.Func != "&&" {
			continue
		}
		left, right, split := cost.Sides(equal(condition.Args[0], condition.Args[1]), columnsOf(node.Inputs[0]))
		if split && left.Type.Kind == vector.List && left.Type.Comparable(right.Type) && o.safe(left) && o.safe(right) &&
			!linked(node, left.Columns(), right.Columns()) {
			return at, [2]*expr.Expr{left, right}
		}
	}
	return -1, lists
}

// copyConditions has the second scan of a table skip rows that the first does.
func (o *optimizer) copyConditions(first, second *plan.Node) {
	for _, condition := range first.Scan.Conditions {
		if !o.safe(condition) {
			continue
		}
		var from []plan.Column
		var to []*expr.Expr
		for _, id := range condition.Columns() {
			read := cost.ReadOf(first.Scan, id)
			from, to = append(from, read.Column), append(to, o.read(second, read.Field).Ref())
		}
		second.Scan.Conditions = append(second.Scan.Conditions, substitute(condition, from, to))
	}
}
