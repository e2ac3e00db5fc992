package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
	"github.com/joinbus/joinbus/internal/vector"
)

// orderJoins chooses the order, build sides and keys of all joins, estimating every node on its way up.
func (o *optimizer) orderJoins(node *plan.Node) *plan.Node {
	switch {
	case node.Scan != nil:
		return o.finishScan(node)
	case node.Project == nil && opens(node, 0):
		r := &region{optimizer: o, room: cost.MaxRelations - 1}
		r.collect(node, 0)
		r.classify()
		tree := o.model.Order(&r.graph)
		return r.computed.over(r.filtered(r.build(tree), r.deferred))
	}
	rewriteInputs(node, o.orderJoins)
	if node.Join != nil {
		left, right := node.Inputs[0], node.Inputs[1]
		node.Join.BuildLeft = left.Rows < right.Rows
		node = o.keyedJoin(node.Join, left, right)
	}
	return o.model.Estimate(node)
}

// region is a tree of joins, taken apart to be put together in another order.
type region struct {
	*optimizer
	graph      cost.Graph
	room       int // for more joins
	conditions []*expr.Expr
	computed   extension    // by Projects that stood between the joins
	deferred   []*expr.Expr // conditions that can fail, which wait until every join has removed its rows
	linked     []cost.Set   // disjoint sets of relations that equalities connect
}

// maxProjects is how many nested Projects a region looks through.
const maxProjects = 2

// opens reports whether a node may be taken apart into a region.
func opens(node *plan.Node, projects int) bool {
	switch {
	case node.Filter != nil:
		return !slices.ContainsFunc(node.Filter.Conditions, (*expr.Expr).Volatile) && opens(node.Inputs[0], projects)
	case node.Project != nil:
		stays := func(e *expr.Expr) bool { return !copyable(e) || needsGuard(e) }
		return projects < maxProjects && !slices.ContainsFunc(node.Project.Exprs, stays) && opens(node.Inputs[0], projects+1)
	case node.Join == nil || node.Join.Kind == plan.Full:
		return false
	default:
		return !slices.ContainsFunc(node.Join.Conditions, func(e *expr.Expr) bool {
			return e.Volatile() || (node.Join.Kind != plan.Inner && needsGuard(e))
		})
	}
}

func (r *region) collect(node *plan.Node, projects int) {
	if r.room == 0 || !opens(node, projects) {
		r.graph.Relations = append(r.graph.Relations, cost.Relation{Node: r.orderJoins(node)})
		return
	}
	switch {
	case node.Filter != nil:
		r.collect(node.Inputs[0], projects)
		r.conditions = append(r.conditions, r.inlined(node.Filter.Conditions)...)
	case node.Project != nil:
		r.collect(node.Inputs[0], projects+1)
		for i, e := range substituteAll(node.Project.Exprs, r.computed.columns, r.computed.exprs) {
			if node.Project.Exprs[i].Column != node.Columns[i].ID {
				r.computed.define(node.Columns[i], e)
			}
		}
	case node.Join.Kind == plan.Inner:
		r.room--
		r.collect(node.Inputs[0], projects)
		r.collect(node.Inputs[1], projects)
		r.conditions = append(r.conditions, r.inlined(node.Join.Conditions)...)
	default:
		r.room--
		r.collect(node.Inputs[0], projects)
		node.Join.Conditions = r.inlined(node.Join.Conditions)
		right := r.orderJoins(node.Inputs[1])
		r.graph.Relations = append(r.graph.Relations, cost.Relation{Node: right, Join: node.Join})
	}
}

func (r *region) inlined(conditions []*expr.Expr) []*expr.Expr {
	if len(r.computed.columns) == 0 {
		return conditions
	}
	return r.simplify(substituteAll(conditions, r.computed.columns, r.computed.exprs))
}

// isInner reports whether set is one relation that is not dependent.
func (r *region) isInner(set cost.Set) bool {
	return set.Size() == 1 && r.graph.Relations[set.First()].Join == nil
}

func (r *region) link(set cost.Set) {
	r.linked = slices.DeleteFunc(r.linked, func(other cost.Set) bool {
		meets := other&set != 0
		if meets {
			set |= other
		}
		return meets
	})
	r.linked = append(r.linked, set)
}

func (r *region) isLinked(set cost.Set) bool {
	return set.Size() < 2 || slices.ContainsFunc(r.linked, func(other cost.Set) bool { return other.Has(set) })
}

// classify sorts the conditions into the graph's classes and edges.
func (r *region) classify() {
	conditions, failing := plan.Partition(r.conditions, r.safe)
	for _, condition := range conditions {
		if cost.IsEquality(condition) {
			r.link(r.graph.Reads(condition))
		}
	}
	var equal classes
	var others []*expr.Expr
	for _, condition := range conditions {
		if equatesColumns(condition) && r.isInner(r.graph.Reads(condition.Args[0])) && r.isInner(r.graph.Reads(condition.Args[1])) {
			equal.add(condition)
		} else {
			others = append(others, condition)
		}
	}
	for _, members := range equal {
		r.addClass(members)
	}
	for _, condition := range append(others, r.promote(failing)...) {
		r.addEdge(condition)
	}
}

// addClass keeps one column of each relation in the class, and equates the others with it at once.
func (r *region) addClass(members []plan.Column) {
	var class []plan.Column
	for _, member := range members {
		owner := r.graph.Owner(member.ID)
		if at := slices.IndexFunc(class, func(c plan.Column) bool { return r.graph.Owner(c.ID) == owner }); at >= 0 {
			r.addEdge(call(vector.BoolType, expr.Equal, class[at].Ref(), member.Ref()))
		} else {
			class = append(class, member)
		}
	}
	r.graph.Classes = append(r.graph.Classes, class)
}

// promote returns the conditions that can fail and yet cannot wait, because the
// joins would test all pairs without them, together with those that may guard them.
func (r *region) promote(failing []*expr.Expr) (promoted []*expr.Expr) {
	for _, condition := range failing {
		reads := r.graph.Reads(condition)
		if reads.Size() < 2 || (r.isLinked(reads) && (!cost.IsEquality(condition) || needsGuard(condition))) {
			r.deferred = append(r.deferred, condition)
			continue
		}
		var guards []*expr.Expr
		guards, r.deferred = plan.Partition(r.deferred, func(e *expr.Expr) bool { return reads.Has(r.graph.Reads(e)) })
		promoted = append(append(promoted, guards...), condition)
		if cost.IsEquality(condition) {
			r.link(reads)
		}
	}
	return promoted
}

func (r *region) addEdge(condition *expr.Expr) {
	reads := r.graph.Reads(condition)
	if reads == 0 {
		reads = cost.Only(0)
	}
	if r.isInner(reads) {
		relation := &r.graph.Relations[reads.First()]
		relation.Node = r.filtered(relation.Node, []*expr.Expr{condition})
		return
	}
	nodes := r.graph.Nodes()
	share := r.model.Selectivity([]*expr.Expr{condition}, nodes...)
	for i, node := range nodes {
		// What an OR implies of each table has been applied to it already.
		if e := r.implied(condition, columnsOf(node)); e != nil && r.isInner(cost.Only(i)) {
			share /= max(r.model.Selectivity([]*expr.Expr{e}, node), 1e-9)
		}
	}
	r.graph.Edges = append(r.graph.Edges, cost.Edge{Condition: condition, Reads: reads, Selectivity: min(max(share, 1e-12), 1)})
}

func (r *region) filtered(node *plan.Node, conditions []*expr.Expr) *plan.Node {
	if len(conditions) == 0 {
		return node
	}
	return r.model.Estimate(filter(node, conditions))
}

// dependentJoin returns the join whose right side a tree is, or nil.
func (r *region) dependentJoin(tree *cost.Tree) *plan.Join {
	if tree.Build != nil {
		return nil
	}
	return r.graph.Relations[tree.Set.First()].Join
}

func (r *region) build(tree *cost.Tree) *plan.Node {
	if tree.Build == nil {
		return r.graph.Relations[tree.Set.First()].Node
	}
	left, right := tree.Probe, tree.Build
	if r.dependentJoin(left) != nil {
		left, right = right, left
	}
	leftNode, rightNode := r.build(left), r.build(right)
	var conditions []*expr.Expr
	share := 1.0
	r.graph.Edges = slices.DeleteFunc(r.graph.Edges, func(edge cost.Edge) bool {
		due := tree.Set.Has(edge.Reads)
		if due {
			conditions, share = append(conditions, edge.Condition), share*edge.Selectivity
		}
		return due
	})
	var node *plan.Node
	if join := r.dependentJoin(right); join != nil {
		join.BuildLeft = left == tree.Build
		node = r.keyedJoin(join, leftNode, rightNode)
		node.Rows = max(1, tree.Rows/max(share, 1e-12))
		node = filter(node, conditions)
	} else {
		node = r.keyedJoin(&plan.Join{Keys: r.classKeys(left, right), Conditions: conditions}, leftNode, rightNode)
	}
	node.Rows = max(1, tree.Rows)
	return node
}

func (r *region) classKeys(left, right *cost.Tree) (keys []plan.JoinKey) {
	for _, class := range r.graph.Classes {
		if key := (plan.JoinKey{Left: r.member(class, left), Right: r.member(class, right)}); key.Left != 0 && key.Right != 0 {
			keys = append(keys, key)
		}
	}
	return keys
}

// member returns a tree's column of a class, or 0. One on the probe side need not be kept in a hash table.
func (r *region) member(class []plan.Column, tree *cost.Tree) expr.ColumnID {
	if tree.Build != nil {
		if id := r.member(class, tree.Probe); id != 0 {
			return id
		}
		return r.member(class, tree.Build)
	}
	for _, column := range class {
		if cost.Position(r.graph.Relations[tree.Set.First()].Node, column.ID) >= 0 {
			return column.ID
		}
	}
	return 0
}
