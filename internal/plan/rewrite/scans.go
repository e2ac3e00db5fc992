package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
)

// finishScan orders a scan's conditions, and lists those that can prune blocks.
func (o *optimizer) finishScan(node *plan.Node) *plan.Node {
	scan := node.Scan
	var distinct []*expr.Expr
	for _, condition := range scan.Conditions {
		if !holds(distinct, condition) {
			distinct = append(distinct, condition)
		}
	}
	scan.Conditions = distinct
	o.model.Estimate(node)
	first, last := plan.Partition(distinct, o.safe)
	first = append(first, o.impliedLists(scan)...)
	o.model.RankConditions(node, first)
	scan.Conditions = slices.Concat(first, last)
	if !o.NoStatistics {
		scan.Prune, _ = predicates(scan)
	}
	if o.exactTable(scan) != nil {
		scan.Prune = append(scan.Prune, cost.PartPredicates(scan)...)
	}
	return node
}

// impliedLists returns x IN (1, 2) for (x = 1 AND a) OR (x = 2 AND b): it is quicker to test, and it prunes.
func (o *optimizer) impliedLists(scan *plan.Scan) []*expr.Expr {
	var lists []*expr.Expr
	for _, condition := range scan.Conditions {
		if condition.Func != expr.Or {
			continue
		}
		for _, id := range condition.Columns() {
			for _, e := range o.allImplied([]*expr.Expr{condition}, among([]expr.ColumnID{id})) {
				if _, ok := cost.TestOf(e); ok && !holds(scan.Conditions, e) && !holds(lists, e) {
					lists = append(lists, e)
				}
			}
		}
	}
	return lists
}

// predicates returns what the catalog can test of a scan's conditions, and whether that is all of them.
func predicates(scan *plan.Scan) (list []catalog.Predicate, exact bool) {
	exact = true
	for _, condition := range scan.Conditions {
		test, ok := cost.TestOf(condition)
		if ok {
			test.Field = cost.ReadOf(scan, test.Column).Field
		}
		if ok = ok && test.Field != plan.RowAddress; ok {
			list = append(list, test.Predicate)
		}
		exact = exact && ok && test.Exact
	}
	return list, exact
}
