package cost

import (
	"cmp"
	"math"
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// The shares of rows that pass conditions of which statistics say nothing.
const (
	unknownShare = 0.3
	rangeShare   = 0.4
	likeShare    = 0.05
	equalShare   = 0.02 // of a computed value with a constant, whose distinct count is a poor guess
)

// Selectivity estimates the share of rows of the inputs' product for which every
// condition is true. Tests of one column are judged together, and the rest as independent.
func (m *Model) Selectivity(conditions []*expr.Expr, inputs ...*plan.Node) float64 {
	share := 1.0
	var judged []expr.ColumnID
	for _, condition := range conditions {
		test, ok := TestOf(condition)
		if ok && slices.Contains(judged, test.Column) {
			continue
		}
		if ok {
			if column := m.Column(test.Column, inputs...); column.table != nil {
				judged = append(judged, test.Column)
				share *= column.table.Selectivity(predicatesOn(conditions, test.Column, column.field))
				continue
			}
		}
		share *= m.guess(condition, inputs)
	}
	return share
}

func (m *Model) guess(e *expr.Expr, inputs []*plan.Node) float64 {
	if share, ok := m.partShare(e, inputs); ok {
		return share
	}
	switch e.Func {
	case "":
		if e.Value != nil {
			return float64(vector.Bit(e.IsTrue()))
		}
		return 0.5
	case expr.And:
		return m.Selectivity(e.Args, inputs...)
	case expr.Or:
		none := 1.0
		for i := range e.Args {
			none *= 1 - m.Selectivity(e.Args[i:i+1], inputs...)
		}
		return 1 - none
	case expr.Not:
		return 1 - m.Selectivity(e.Args, inputs...)
	case expr.IsNull:
		return m.computed(e.Args[0], inputs).Nulls
	case expr.Like:
		return likeShare
	case expr.Equal, expr.NotDistinct, expr.In:
		return min(1, float64(len(e.Args)-1)*m.equality(e.Args[0], e.Args[1], inputs))
	case expr.NotEqual:
		return max(0.5, 1-m.equality(e.Args[0], e.Args[1], inputs))
	case expr.Greater, expr.GreaterEqual:
		return m.tail(e.Args[0], e.Args[1], inputs, rangeShare)
	case expr.Less, expr.LessEqual:
		return 1 - m.tail(e.Args[0], e.Args[1], inputs, 1-rangeShare)
	default:
		return unknownShare
	}
}

func (m *Model) equality(a, b *expr.Expr, inputs []*plan.Node) float64 {
	share := 1 / max(m.computed(a, inputs).Domain, m.computed(b, inputs).Domain)
	if a.Func != "" && b.Value != nil {
		return max(share, equalShare)
	}
	return share
}

// tail estimates the share of a count or a sum that is over a limit. Group sizes are taken to be exponential.
func (m *Model) tail(value, limit *expr.Expr, inputs []*plan.Node, otherwise float64) float64 {
	if value.Column == 0 || limit.Value == nil {
		return otherwise
	}
	mean := m.Column(value.Column, inputs...).mean
	if !(mean > 0) || math.IsInf(mean, 0) || math.IsNaN(limit.Value.Float) {
		return otherwise
	}
	return min(max(math.Exp(-number(limit.Type, *limit.Value)/mean), 0.001), 0.99)
}

// RankConditions sorts a scan's conditions so that those that reject the most rows for their work come first.
func (m *Model) RankConditions(node *plan.Node, conditions []*expr.Expr) {
	if len(conditions) < 2 {
		return
	}
	table := whole(node)
	ranks := make(map[*expr.Expr]float64, len(conditions))
	rank := func(together ...*expr.Expr) {
		rejected := max(0.001, 1-m.Selectivity(together, table))
		for _, condition := range together {
			ranks[condition] = m.effort(condition, table) / rejected
		}
	}
	// The two ends of a range stay together, as the second finds its column at hand.
	tests := map[expr.ColumnID][]*expr.Expr{}
	for _, condition := range conditions {
		if test, ok := TestOf(condition); ok {
			tests[test.Column] = append(tests[test.Column], condition)
		} else {
			rank(condition)
		}
	}
	for _, together := range tests {
		rank(together...)
	}
	slices.SortStableFunc(conditions, func(a, b *expr.Expr) int { return cmp.Compare(ranks[a], ranks[b]) })
}

// dictionaryValues is about the most values that text has when blocks store it as codes.
const dictionaryValues = 4096

// effort is the time to evaluate e for a row, where comparing two numbers takes 1.
func (m *Model) effort(e *expr.Expr, input *plan.Node) float64 {
	if e.Column != 0 && e.Type.Class() >= vector.TextClass && m.Column(e.Column, input).Domain > dictionaryValues {
		return 10
	}
	effort := float64(vector.Bit(e.Value == nil)) / 2
	for _, arg := range e.Args {
		effort += m.effort(arg, input)
	}
	return effort
}
