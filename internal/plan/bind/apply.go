package bind

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// ownExprs returns the expressions that a node computes. Every other operator reads only its inputs' columns.
func ownExprs(node *plan.Node) []*expr.Expr {
	switch {
	case node.Filter != nil:
		return node.Filter.Conditions
	case node.Project != nil:
		return node.Project.Exprs
	case node.Join != nil:
		return node.Join.Conditions
	default:
		return nil
	}
}

// freeColumns returns, in order, the columns that a tree reads from enclosing queries.
func (b *binder) freeColumns(node *plan.Node) []expr.ColumnID {
	free, known := b.free[node]
	if known {
		return free
	}
	var supplied []plan.Column
	for _, input := range node.Inputs {
		free, supplied = append(free, b.freeColumns(input)...), append(supplied, input.Columns...)
	}
	isSupplied := idSet(supplied)
	for _, e := range ownExprs(node) {
		free = append(free, slices.DeleteFunc(e.Columns(), func(id expr.ColumnID) bool { return isSupplied[id] })...)
	}
	slices.Sort(free)
	b.free[node] = slices.Clip(slices.Compact(free))
	return b.free[node]
}

// readFrom returns the columns of left that right reads.
func (b *binder) readFrom(left, right *plan.Node) []plan.Column {
	free := b.freeColumns(right)
	outer, _ := plan.Partition(left.Columns, func(c plan.Column) bool { return slices.Contains(free, c.ID) })
	return outer
}

// apply is a join whose right side may read the columns of its left. It tries
// three ways to be rid of that, cheapest first: moving the right side's top
// operators above the join; lifting its conditions into the join's; and
// computing it for every distinct outer value at once.
func (b *binder) apply(kind plan.JoinKind, left, right *plan.Node, conditions ...*expr.Expr) *plan.Node {
	outer := b.readFrom(left, right)
	if len(outer) == 0 {
		return b.join(kind, left, right, conditions...)
	}
	c := &correlation{binder: b, outer: outer, isOuter: idSet(outer), left: left}
	switch {
	case kind == plan.Inner, kind == plan.Left && hasOneRow(right) && expr.AllOf(conditions...).IsTrue():
		if node := c.applyBelow(right); node != nil {
			return b.filter(node, conditions...)
		}
	case kind != plan.Left:
		if node := c.testBelow(kind, right, conditions); node != nil {
			return node
		}
	}
	lifted, ok := c.lift(right)
	if !ok {
		lifted = c.overDomain(c.push(right))
	}
	return b.join(kind, c.left, lifted.node, append(lifted.conditions, conditions...)...)
}

// correlation is the work of freeing one right side from the columns of one left side.
type correlation struct {
	*binder
	left    *plan.Node
	outer   []plan.Column
	isOuter map[expr.ColumnID]bool
	domain  *plan.Node // the distinct values of outer, once they are needed
	pushed  map[*plan.Node]*plan.Node
}

func (c *correlation) anyOuter(ids []expr.ColumnID) bool {
	return slices.ContainsFunc(ids, func(id expr.ColumnID) bool { return c.isOuter[id] })
}

func (c *correlation) readsOuter(e *expr.Expr) bool { return c.anyOuter(e.Columns()) }

func (c *correlation) isCorrelated(node *plan.Node) bool { return c.anyOuter(c.freeColumns(node)) }

// applyBelow does an inner join beneath the right side's top operator, or returns nil.
func (c *correlation) applyBelow(right *plan.Node) *plan.Node {
	if isTotal(right) {
		return c.applyTotal(right)
	}
	if right.Project == nil && right.Filter == nil && right.Unnest == nil && right.Sort == nil {
		return nil
	}
	input := c.apply(plan.Inner, c.left, right.Inputs[0])
	switch {
	case right.Project != nil:
		return c.redefine(input, slices.Concat(c.left.Columns, right.Columns), definitions(right))
	case right.Sort != nil:
		return input
	default:
		return c.node(*right, merged(input.Columns, right.Columns), input)
	}
}

// applyTotal joins an aggregate with no groups, which has a row even for outer rows that match nothing.
func (c *correlation) applyTotal(total *plan.Node) *plan.Node {
	grouped, ok := c.liftAggregate(total)
	if !ok {
		grouped = c.overDomain(c.regroup(total, c.push(total.Inputs[0]), c.outer))
	}
	joined := c.join(plan.Left, c.left, grouped.node, grouped.conditions...)
	return c.zeroCounts(joined, total, slices.Concat(c.left.Columns, total.Columns))
}

// zeroCounts yields the columns, with 0 where an outer join made one of total's counts NULL.
func (b *binder) zeroCounts(joined, total *plan.Node, columns []plan.Column) *plan.Node {
	values := map[expr.ColumnID]*expr.Expr{}
	for i, call := range total.Aggregate.Calls {
		if count := total.Columns[i]; call.Func.Merge() == plan.SumCounts {
			values[count.ID] = b.call(expr.Coalesce, count.Ref(), expr.Literal(vector.BigIntType, vector.Value{}))
		}
	}
	return b.redefine(joined, columns, values)
}

// testBelow does a semi, anti or mark join without the right side's top operator, or returns nil.
func (c *correlation) testBelow(kind plan.JoinKind, right *plan.Node, conditions []*expr.Expr) *plan.Node {
	switch {
	case right.Project != nil && !slices.ContainsFunc(right.Project.Exprs, (*expr.Expr).Volatile):
		values := definitions(right)
		conditions = each(conditions, func(e *expr.Expr) *expr.Expr { return c.substitute(e, values) })
	case right.Filter != nil:
		correlated, local := plan.Partition(right.Filter.Conditions, c.readsOuter)
		if len(correlated) == 0 {
			return nil
		}
		return c.apply(kind, c.left, c.filter(right.Inputs[0], local...), append(correlated, conditions...)...)
	case right.Sort != nil:
	case right.Limit != nil && right.Limit.Offset == 0 && right.Limit.Count != 0 && len(conditions) == 0:
	case hasOneRow(right):
		joined, holds := c.apply(plan.Inner, c.left, right), c.call(expr.Coalesce, expr.AllOf(conditions...), expr.Bool(false))
		switch kind {
		case plan.Semi:
			return c.keep(c.filter(joined, conditions...), c.left.Columns)
		case plan.Anti:
			return c.keep(c.filter(joined, c.call(expr.Not, holds)), c.left.Columns)
		default:
			mark := c.newColumn("matched", vector.BoolType)
			return c.redefine(joined, append(c.left.Columns, mark), map[expr.ColumnID]*expr.Expr{mark.ID: holds})
		}
	default:
		return nil
	}
	return c.apply(kind, c.left, right.Inputs[0], conditions...)
}

// lift returns a tree that reads no outer column and conditions that, put over
// it, give the node's rows. The tree may yield more columns than the node.
func (c *correlation) lift(node *plan.Node) (lifted probe, ok bool) {
	if !c.isCorrelated(node) {
		return probe{node: node}, true
	}
	switch {
	case node.Join != nil:
		return c.liftJoin(node)
	case node.Aggregate != nil && !isTotal(node):
		return c.liftAggregate(node)
	case node.Project != nil:
		// Lifting would compute the values for rows that no outer row asks for, so they must not be able to fail.
		if slices.ContainsFunc(node.Project.Exprs, func(e *expr.Expr) bool { return c.readsOuter(e) || e.CanFail() }) {
			return probe{}, false
		}
	case node.Filter == nil && node.Sort == nil && node.Unnest == nil:
		return probe{}, false
	}
	if lifted, ok = c.lift(node.Inputs[0]); !ok {
		return probe{}, false
	}
	switch input := lifted.node; {
	case node.Filter != nil:
		correlated, local := plan.Partition(node.Filter.Conditions, c.readsOuter)
		lifted = probe{c.filter(input, local...), append(lifted.conditions, correlated...)}
	case node.Project != nil:
		// A column that the Project redefines has two meanings, of which the conditions need the earlier.
		values, needed := definitions(node), readColumns(input, lifted.conditions...)
		if slices.ContainsFunc(needed, func(n plan.Column) bool { return values[n.ID] != nil && values[n.ID].Column != n.ID }) {
			return probe{}, false
		}
		lifted.node = c.redefine(input, merged(node.Columns, needed), values)
	case node.Unnest != nil:
		lifted.node = c.node(*node, merged(input.Columns, node.Columns), input)
	}
	return lifted, true
}

func (c *correlation) liftJoin(node *plan.Node) (probe, bool) {
	join := *node.Join
	correlated, local := plan.Partition(join.Conditions, c.readsOuter)
	if join.Kind == plan.Full || join.Kind != plan.Inner && (len(correlated) > 0 || c.isCorrelated(node.Inputs[1])) {
		return probe{}, false
	}
	left, leftOK := c.lift(node.Inputs[0])
	right, rightOK := c.lift(node.Inputs[1])
	// Two copies of one subtree may each bring up the same column.
	if !leftOK || !rightOK || len(merged(left.node.Columns, right.node.Columns)) < len(left.node.Columns)+len(right.node.Columns) {
		return probe{}, false
	}
	join.Conditions = local
	return probe{c.joinAs(&join, left.node, right.node), slices.Concat(left.conditions, right.conditions, correlated)}, true
}

// liftAggregate groups by the inner side of each lifted equality as well.
func (c *correlation) liftAggregate(node *plan.Node) (probe, bool) {
	lifted, ok := c.lift(node.Inputs[0])
	if !ok {
		return probe{}, false
	}
	input := lifted.node
	readsInput := func(e *expr.Expr) bool { return len(readColumns(input, e)) > 0 }
	equalities, conditions := plan.Partition(lifted.conditions, readsInput)
	var keys []plan.Column
	for _, equality := range equalities {
		if equality.Func != expr.Equal && equality.Func != expr.NotDistinct || equality.Volatile() {
			return probe{}, false
		}
		inner, outer := equality.Args[0], equality.Args[1]
		if !readsInput(inner) {
			inner, outer = outer, inner
		}
		if readsInput(outer) || c.readsOuter(inner) {
			return probe{}, false
		}
		var key []plan.Column
		input, key = c.compute(input, inner)
		keys, conditions = append(keys, key[0]), append(conditions, c.call(equality.Func, outer, key[0].Ref()))
	}
	return probe{c.regroup(node, input, keys), conditions}, true
}
