package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
	"github.com/joinbus/joinbus/internal/vector"
)

// A join on array_contains(list, x) alone would test all pairs. Repeating each
// row for each distinct element of its list makes it an equality, which matches
// the same pairs once each. The repeats must vanish unless they match, so a side
// whose rows the join keeps, or yields just once, is not repeated itself: a copy
// of its lists is, and the side is then joined with what the copy matched.

const (
	arrayContains = "array_contains"
	arrayDistinct = "array_distinct"
)

// hashMemberships rewrites every tree. It may add shared trees, each before those that read it.
func (o *optimizer) hashMemberships() {
	q := o.query
	trees, moved := q.Shared, make([]int, len(q.Shared))
	visit := bottomUp(func(node *plan.Node) *plan.Node {
		if node.Shared != nil {
			node.Shared.Index = moved[node.Shared.Index]
		}
		return o.hashArrays(node)
	})
	q.Shared = nil
	for i, tree := range trees {
		tree = visit(tree)
		moved[i], q.Shared = len(q.Shared), append(q.Shared, tree)
	}
	q.Root = keepingColumns(q.Root, visit)
}

// hashArrays hashes a join's best membership, and then every membership or overlap
// between relations that would still meet in all pairs, as those of a FROM list can.
func (o *optimizer) hashArrays(node *plan.Node) *plan.Node {
	for first := true; node.Join != nil; first = false {
		if at, side := o.findMembership(node, first); at >= 0 {
			node = o.hashMembership(node, at, side)
		} else if at, lists := o.findOverlap(node); at >= 0 {
			node = o.hashOverlap(node, at, lists)
		} else {
			break
		}
	}
	return node
}

func (o *optimizer) hashMembership(node *plan.Node, at, side int) *plan.Node {
	join := node.Join
	list, x := join.Conditions[at].Args[0], join.Conditions[at].Args[1]
	switch {
	case join.Kind == plan.Full:
		return o.splitFull(node)
	case join.Kind == plan.Inner || side == 1:
		element := o.newColumn(list.Type.Element())
		node.Inputs[side], join.Conditions[at] = o.repeatRows(node.Inputs[side], list, element), equal(x, element.Ref())
	default:
		join.Conditions = slices.Delete(join.Conditions, at, at+1)
		o.joinMatches(node, list, x)
	}
	return node
}

func equal(a, b *expr.Expr) *expr.Expr { return call(vector.BoolType, expr.Equal, a, b) }

func joinOf(kind plan.JoinKind, left, right *plan.Node, conditions ...*expr.Expr) *plan.Node {
	node := &plan.Node{Join: &plan.Join{Kind: kind, Conditions: conditions}, Inputs: []*plan.Node{left, right}}
	node.Columns = joinColumns(node)
	return node
}

// findMembership returns the position of a join's condition that is worth hashing, or -1, and the side of its list.
// Only the first to be hashed may be one whose relations are already linked.
func (o *optimizer) findMembership(node *plan.Node, first bool) (at, side int) {
	conditions := node.Join.Conditions
	for at, condition := range conditions {
		if condition.Func != arrayContains {
			continue
		}
		list, x := condition.Args[0], condition.Args[1]
		side := slices.IndexFunc(node.Inputs, func(input *plan.Node) bool { return readsOnly(list, columnsOf(input)) })
		switch {
		case side < 0 || list.Type.Kind != vector.List || !list.Type.Element().Comparable(x.Type) || len(list.Columns()) == 0:
		case condition.Volatile() || at > 0 && (needsGuard(x) || !o.safe(list)):
		case readsOnly(x, columnsOf(node.Inputs[side])):
		case node.Join.Kind != plan.Inner && !readsOnly(x, columnsOf(node.Inputs[1-side])):
		case node.Join.Kind == plan.Full && slices.ContainsFunc(conditions, (*expr.Expr).Volatile):
		case !linked(node, list.Columns(), x.Columns()) || first && !o.keyedUniquely(node):
			return at, side
		}
	}
	return -1, 0
}

// linked reports whether the equalities of a join, and of the inner joins that
// it may change places with, lead from the relations that hold some columns to all that hold others.
func linked(node *plan.Node, from, to []expr.ColumnID) bool {
	run := innerJoins{node.Inputs, node.Join.Conditions}
	if isInnerJoin(node) {
		run = innerJoins{}
		run.collect(node, func(relation *plan.Node) *plan.Node { return relation })
	}
	holdsAny := func(ids []expr.ColumnID) func(*plan.Node) bool {
		return func(relation *plan.Node) bool { return slices.ContainsFunc(ids, columnsOf(relation)) }
	}
	met, apart := plan.Partition(run.relations, holdsAny(from))
	for len(met) > 0 {
		var reached []expr.ColumnID
		for _, relation := range met {
			for _, condition := range run.conditions {
				if _, other, ok := cost.Sides(condition, columnsOf(relation)); ok && cost.IsEquality(condition) {
					reached = append(reached, other.Columns()...)
				}
			}
		}
		met, apart = plan.Partition(apart, holdsAny(reached))
	}
	return !slices.ContainsFunc(apart, holdsAny(to))
}

// keyedUniquely reports whether a join's equalities leave each row of one side a single row to test.
func (o *optimizer) keyedUniquely(node *plan.Node) bool {
	var ids []expr.ColumnID
	for _, condition := range node.Join.Conditions {
		if left, right, ok := cost.Sides(condition, columnsOf(node.Inputs[0])); ok && cost.IsEquality(condition) {
			ids = append(ids, left.Column, right.Column)
		}
	}
	return ids != nil && (o.unique(node.Inputs[0], ids) || o.unique(node.Inputs[1], ids))
}

// repeatRows yields each row once for each distinct element of its list.
func (o *optimizer) repeatRows(node *plan.Node, list *expr.Expr, element plan.Column) *plan.Node {
	element.Name = "element"
	way, input, lists := o.belowJoins(node, []*expr.Expr{list})
	own := []plan.Column{element}
	o.expand(way, input, []*expr.Expr{call(list.Type, arrayDistinct, lists[0])}, plan.Unnest{Elements: own}, own)
	return node
}

// joinMatches serves a left, semi, anti or mark join whose list is on the left.
func (o *optimizer) joinMatches(node *plan.Node, list, x *expr.Expr) {
	join, kind := node.Join, plan.Semi
	if join.Kind == plan.Left || slices.ContainsFunc(join.Conditions, func(e *expr.Expr) bool { return !readsOnly(e, columnsOf(node.Inputs[0])) }) {
		kind = plan.Inner
	}
	lists, copied, same := o.copyLists(node.Inputs[0], list)
	element := o.newColumn(list.Type.Element())
	node.Inputs[1] = joinOf(kind, o.repeatRows(lists, copied, element), node.Inputs[1], equal(x, element.Ref()))
	join.Conditions = append(same, join.Conditions...)
}

// copyLists is scanAgain for any input, of which it may have to make a part the reader of a shared tree.
func (o *optimizer) copyLists(input *plan.Node, list *expr.Expr) (lists *plan.Node, copied *expr.Expr, same []*expr.Expr) {
	if lists, copied, same = o.scanAgain(input, list); lists != nil {
		return lists, copied, same
	}
	there := []*expr.Expr{list}
	if input.Join != nil && !linked(input, list.Columns(), plan.IDs(input.Columns)) { // or else all its pairs would be cached
		_, input, there = o.belowJoins(input, there)
	}
	wrap(input, o.share)
	lists, copied = o.distinctLists(input, there[0])
	return lists, copied, []*expr.Expr{equal(list, copied)}
}

// scanAgain copies lists that come straight from a table. It returns a second scan,
// the list there, and conditions that pair each row of node with its copy; or nil.
func (o *optimizer) scanAgain(node *plan.Node, list *expr.Expr) (again *plan.Node, copied *expr.Expr, same []*expr.Expr) {
	ids := list.Columns()
	way := routeOf(node, ids[0])
	if len(ids) > 1 || way == nil || !o.safe(list) || !list.NullWhen(anyColumn) { // a padded row has no copy, so it must have no list
		return nil, nil, nil
	}
	scan, identity := way.source(), []int{plan.RowAddress}
	if scan.Scan.Table.Source != nil { // a message that goes between the scans would shift the addresses
		return nil, nil, nil
	}
	if table := o.exactTable(scan.Scan); table != nil && table.UniqueKey {
		identity = table.Key
	}
	again = &plan.Node{Scan: &plan.Scan{Table: scan.Scan.Table}}
	for _, field := range identity {
		own := o.read(scan, field)
		way.handUp(own)
		same = append(same, equal(own.Ref(), o.read(again, field).Ref()))
	}
	source := cost.ReadOf(scan.Scan, ids[0])
	return again, substitute(list, []plan.Column{source.Column}, []*expr.Expr{o.read(again, source.Field).Ref()}), same
}

// distinctLists copies each different list of a shared tree once.
func (o *optimizer) distinctLists(reader *plan.Node, list *expr.Expr) (lists *plan.Node, copied *expr.Expr) {
	again, column := o.readAgain(reader), o.newColumn(list.Type)
	lists = over(project(again, []plan.Column{column}, []*expr.Expr{substitute(list, reader.Columns, refs(again.Columns))}))
	lists.Aggregate = &plan.Aggregate{Groups: []expr.ColumnID{column.ID}}
	return lists, column.Ref()
}

// share returns a reader of node's rows, which are computed once.
func (o *optimizer) share(node *plan.Node) *plan.Node {
	if node.Shared != nil {
		return node
	}
	o.query.Shared = append(o.query.Shared, node)
	return &plan.Node{Columns: node.Columns, Shared: &plan.Shared{Index: len(o.query.Shared) - 1, Sources: plan.IDs(node.Columns)}}
}

func (o *optimizer) readAgain(reader *plan.Node) *plan.Node {
	return &plan.Node{Columns: o.renamed(reader.Columns), Shared: new(*reader.Shared)}
}

// renamed returns columns like the given ones, with new IDs.
func (o *optimizer) renamed(columns []plan.Column) []plan.Column {
	columns = slices.Clone(columns)
	for i := range columns {
		columns[i].ID = o.query.NewID()
	}
	return columns
}

// splitFull makes a full join a left join, plus the right rows that match nothing.
func (o *optimizer) splitFull(node *plan.Node) *plan.Node {
	left, right := o.share(node.Inputs[0]), o.share(node.Inputs[1])
	both := slices.Concat(left.Columns, right.Columns)
	half := func(kind plan.JoinKind) *plan.Node {
		l, r := o.readAgain(left), o.readAgain(right)
		values := refs(slices.Concat(l.Columns, r.Columns))
		conditions := substituteAll(node.Join.Conditions, both, values)
		if kind == plan.Anti {
			for i, column := range l.Columns {
				values[i] = expr.Null(column.Type)
			}
			l, r = r, l
		}
		return project(o.hashArrays(joinOf(kind, l, r, conditions...)), o.renamed(both), values)
	}
	return &plan.Node{Union: &plan.Union{}, Columns: both, Inputs: []*plan.Node{half(plan.Left), half(plan.Anti)}}
}
