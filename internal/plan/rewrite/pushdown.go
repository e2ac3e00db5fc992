package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
)

// descent is what travels down the tree.
type descent struct {
	conditions []*expr.Expr // to apply here or below
	above      []*expr.Expr // applied higher up; they only tell which padded rows cannot last
	gathered   bool         // conditions already has those of the joins and filters just below
}

// pushConditions moves every condition as near to the scans as it may go.
func (o *optimizer) pushConditions(node *plan.Node) *plan.Node { return o.push(node, descent{}) }

func (o *optimizer) push(node *plan.Node, d descent) *plan.Node {
	var moved, stay []*expr.Expr
	switch {
	case neverTrue(d.conditions):
		return noRows(node.Columns)
	case node.Filter != nil:
		d.conditions = append(o.simplify(node.Filter.Conditions), d.conditions...)
		return o.push(node.Inputs[0], d)
	case node.Join != nil:
		return o.pushIntoJoin(node, d)
	case node.Scan != nil:
		moved, stay = o.movable(d.conditions, anyColumn)
		node.Scan.Conditions = append(node.Scan.Conditions, moved...)
		return filter(node, stay)
	case node.Union != nil:
		return o.pushIntoUnion(node, d.conditions)
	case node.Project != nil:
		moved, stay = o.movableIf(d.conditions, func(e *expr.Expr) bool { return inlines(e, node) })
		moved = o.simplify(substituteAll(moved, node.Columns, node.Project.Exprs))
		node.Inputs[0] = o.push(node.Inputs[0], descent{conditions: moved, above: slices.Concat(d.above, stay)})
		return filter(node, stay)
	case node.Sort != nil:
		moved, stay = o.movable(d.conditions, anyColumn)
	case node.Aggregate != nil && len(node.Aggregate.Groups) > 0:
		moved, stay = o.movable(d.conditions, among(node.Aggregate.Groups))
	case node.Window != nil:
		moved, stay = o.movable(d.conditions, among(node.Window.Partition))
	case node.Unnest != nil:
		moved, stay = o.safeOn(d.conditions, columnsOf(node.Inputs[0]))
	default:
		stay = d.conditions
	}
	rewriteInputs(node, func(input *plan.Node) *plan.Node { return o.push(input, descent{conditions: moved}) })
	return filter(node, o.safeFirst(stay))
}

// inlines reports whether a condition stays small, and means the same, with a Project's expressions in place of its columns.
func inlines(condition *expr.Expr, node *plan.Node) bool {
	computed := 0
	return readsOnly(condition, func(id expr.ColumnID) bool {
		e := node.Project.Exprs[cost.Position(node, id)]
		if e.Func != "" {
			computed++
		}
		return computed <= maxCopied && copyable(e)
	})
}

func (o *optimizer) pushIntoUnion(node *plan.Node, conditions []*expr.Expr) *plan.Node {
	moved, stay := o.movable(conditions, anyColumn)
	rewriteInputs(node, func(input *plan.Node) *plan.Node {
		return o.push(input, descent{conditions: o.simplify(substituteAll(moved, node.Columns, refs(input.Columns)))})
	})
	return filter(node, stay)
}

// gather lifts the safe conditions out of the joins and filters at the top of a
// tree, so that what one of them says of a key can reach every table that has it.
func (o *optimizer) gather(node *plan.Node, into *[]*expr.Expr) *plan.Node {
	before := len(*into)
	lift := func(conditions []*expr.Expr) []*expr.Expr {
		lifted, stay := plan.Partition(o.simplify(conditions), o.safe)
		*into = append(*into, lifted...)
		return stay
	}
	switch {
	case node.Filter != nil:
		input := o.gather(node.Inputs[0], into)
		return filter(input, lift(node.Filter.Conditions))
	case node.Join == nil || node.Join.Kind == plan.Full:
		return node
	}
	node.Inputs[0] = o.gather(node.Inputs[0], into)
	if node.Join.Kind == plan.Inner {
		node.Inputs[1] = o.gather(node.Inputs[1], into)
		node.Join.Conditions = lift(node.Join.Conditions)
	}
	if len(*into) > before {
		node.Columns = joinColumns(node)
	}
	return node
}

func (o *optimizer) pushIntoJoin(node *plan.Node, d descent) *plan.Node {
	if node.Join.Kind != plan.Full && !d.gathered {
		var lifted []*expr.Expr
		o.gather(node, &lifted)
		d.conditions = append(lifted, d.conditions...)
		d.conditions = append(d.conditions, o.transitive(d.conditions)...)
		d.gathered = true
	}
	if neverTrue(d.conditions) {
		return noRows(node.Columns)
	}
	if stricter := o.tightenJoin(node, d); stricter != nil {
		d.gathered = false
		return o.push(stricter, d)
	}
	switch node.Join.Kind {
	case plan.Inner:
		return o.pushIntoInner(node, d)
	case plan.Full:
		node.Join.Conditions = o.safeFirst(o.simplify(node.Join.Conditions))
		return filter(rewriteInputs(node, o.pushConditions), o.safeFirst(d.conditions))
	default:
		return o.pushIntoOneSided(node, d)
	}
}

func (o *optimizer) pushIntoInner(node *plan.Node, d descent) *plan.Node {
	left, right := columnsOf(node.Inputs[0]), columnsOf(node.Inputs[1])
	toLeft, stay := o.safeOn(slices.Concat(node.Join.Conditions, d.conditions), left)
	toRight, stay := o.safeOn(stay, right)
	node.Join.Conditions = o.safeFirst(stay)
	above := slices.Concat(d.above, stay)
	node.Inputs[0] = o.push(node.Inputs[0], descent{append(toLeft, o.allImplied(stay, left)...), above, true})
	node.Inputs[1] = o.push(node.Inputs[1], descent{append(toRight, o.allImplied(stay, right)...), above, true})
	return node
}

// pushIntoOneSided handles the joins whose rows are those of the left input. WHERE
// may filter only the left, and ON only the right, except that a semi join's ON is a WHERE too.
func (o *optimizer) pushIntoOneSided(node *plan.Node, d descent) *plan.Node {
	left, right, kind := columnsOf(node.Inputs[0]), columnsOf(node.Inputs[1]), node.Join.Kind
	split := o.safeOn
	if kind == plan.Left || kind == plan.Mark {
		split = o.movable
	}
	toLeft, stay := split(d.conditions, left)
	toRight, on := o.safeOn(o.simplify(node.Join.Conditions), right)
	carried, _ := o.safeOn(o.transitive(slices.Concat(toLeft, on)), right)
	toRight = slices.Concat(toRight, carried, o.allImplied(on, right))
	toLeft = append(toLeft, o.allImplied(stay, left)...)
	above := slices.Concat(d.above, stay)
	if kind == plan.Semi {
		var own []*expr.Expr
		own, on = o.safeOn(on, left)
		toLeft, above = slices.Concat(toLeft, own, o.allImplied(on, left)), append(above, on...)
	}
	node.Join.Conditions = o.safeFirst(on)
	node.Inputs[0] = o.push(node.Inputs[0], descent{toLeft, above, true})
	node.Inputs[1] = o.push(node.Inputs[1], descent{conditions: toRight, above: on})
	return filter(node, o.safeFirst(stay))
}
