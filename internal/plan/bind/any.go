package bind

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// anyRow stands for "left op ANY (rows)", which IN is too.
func (s *scope) anyRow(left []*expr.Expr, t anyTest, r relation) *expr.Expr {
	if len(left) != len(r.columns) {
		s.at.Fail(fault.Invalid, "the subquery has %d columns, but is compared with %d values", len(r.columns), len(left))
	}
	left, right := each(left, s.once), refs(r.columns)
	s.test(t, left, right) // for its errors, in the order of the text
	if len(left) == 1 && t == (anyTest{op: expr.Equal}) {
		if membership := s.searchFor(left[0], r); membership != nil {
			return membership
		}
	}
	probes := func(rows *plan.Node, certain bool) (*plan.Node, []probe) {
		rows, left := s.joinSubqueries(rows, left...)
		var nullable []int
		for i := range left {
			if !certain && (!neverNull(rows, left[i]) || !neverNull(r.node, right[i])) {
				nullable = append(nullable, i)
			}
		}
		node := r.node
		if len(nullable) > 0 && len(s.freeColumns(node)) == 0 {
			node = s.share(node)
		}
		probes := []probe{s.matchProbe(left, t, node, right)}
		switch {
		case len(nullable) == 0:
		case len(left) == 1 || t.op == expr.Equal:
			probes = append(probes, s.nullProbes(rows, left, node, right, nullable)...)
		default:
			probes = append(probes, probe{node, []*expr.Expr{s.call(expr.IsNull, s.test(t, left, right))}})
		}
		return rows, probes
	}
	return s.standIn(&subquery{reads: slices.Concat(s.freeColumns(r.node), s.reads(left...)), probes: probes}, r.node, vector.BoolType)
}

// matchProbe finds a row for which the test is true. An inequality needs only the least or greatest row.
func (b *binder) matchProbe(left []*expr.Expr, t anyTest, node *plan.Node, right []*expr.Expr) probe {
	extremes := map[string][]plan.AggregateFunc{
		expr.Less: {plan.Max}, expr.LessEqual: {plan.Max}, expr.Greater: {plan.Min}, expr.GreaterEqual: {plan.Min}, expr.NotEqual: {plan.Min, plan.Max},
	}[t.op]
	if len(extremes) == 0 || len(left) > 1 {
		return probe{node, b.test(t, left, right).Conjuncts()}
	}
	measures := each(extremes, func(f plan.AggregateFunc) measure { return b.measure(f, readColumns(node, right[0])[0]) })
	tests := each(measures, func(m measure) *expr.Expr { return b.call(t.op, left[0], m.result.Ref()) })
	return probe{b.aggregate(node, nil, measures...), []*expr.Expr{expr.AnyOf(tests...)}}
}

// maxNullPatternColumns bounds nullProbes, which makes a join for each subset of the columns.
const maxNullPatternColumns = 4

// nullProbes find a row whose comparison with left is unknown: some columns have
// a NULL on either side, and the others are equal. Each choice of those columns
// is a hash join on the others, against rows grouped so that few share a key.
func (b *binder) nullProbes(rows *plan.Node, left []*expr.Expr, node *plan.Node, right []*expr.Expr, nullable []int) []probe {
	patterned := nullable[:min(len(nullable), maxNullPatternColumns)]
	var probes []probe
	for pattern := vector.Bit(len(patterned) == len(nullable)); pattern < 1<<len(patterned); pattern++ {
		unknown := func(i int) bool {
			bit := slices.Index(patterned, i)
			return bit >= 0 && pattern>>bit&1 == 1
		}
		keys, candidates := slices.Clone(right), node
		for i := range right {
			if unknown(i) {
				keys[i] = b.call(expr.IsNull, right[i])
				if neverNull(rows, left[i]) {
					candidates = b.filter(candidates, keys[i])
				}
			}
		}
		candidates, groups := b.compute(candidates, keys...)
		conditions := make([]*expr.Expr, len(left))
		for i, group := range groups {
			switch {
			case unknown(i):
				conditions[i] = b.call(expr.Or, group.Ref(), b.call(expr.IsNull, left[i]))
			case slices.Contains(nullable[len(patterned):], i):
				conditions[i] = b.call(expr.Coalesce, b.call(expr.Equal, left[i], group.Ref()), expr.Bool(true))
			default:
				conditions[i] = b.call(expr.Equal, left[i], group.Ref())
			}
		}
		probes = append(probes, probe{b.aggregate(candidates, groups), conditions})
	}
	return probes
}
