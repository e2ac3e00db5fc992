package cost

import (
	"math"
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
)

// keyPair is the two columns of an equality between the sides of a join.
type keyPair struct{ left, right Column }

// combinations estimates the number of values from which both sides draw their keys.
//
// The columns of a composite key are seldom independent: one side usually refers
// to the rows of the other, so there are no more combinations than the smaller
// table has rows.
func combinations(keys []keyPair) float64 {
	product, largest, leftRows, rightRows := 1.0, 1.0, 1.0, 1.0
	for _, key := range keys {
		domain := max(key.left.Domain, key.right.Domain)
		product, largest = bounded(product*domain), max(largest, domain)
		leftRows, rightRows = max(leftRows, key.left.sourceRows), max(rightRows, key.right.sourceRows)
	}
	return max(largest, min(product, leftRows, rightRows))
}

// match describes a join as one left row sees it.
type match struct {
	pairs float64 // right rows that have its key
	rows  float64 // those that pass the other conditions, too
	share float64 // the chance that there is one
}

func newMatch(keys []keyPair, rightRows, residual float64) match {
	domain, present, notNull := combinations(keys), 1.0, 1.0
	for _, key := range keys {
		present = min(present*key.right.Distinct, rightRows, domain)
		notNull = min(notNull, 1-key.left.Nulls)
	}
	pairs := notNull * rightRows / domain
	return match{pairs: pairs, rows: pairs * residual, share: notNull * present / domain * (1 - math.Pow(1-residual, rightRows/present))}
}

// leastUnmatched keeps an anti join from being taken for empty: people seldom ask for what cannot be there.
const leastUnmatched = 0.1

// factor returns the rows that a join yields for each left row.
func (m match) factor(kind plan.JoinKind) float64 {
	switch kind {
	case plan.Inner:
		return m.rows
	case plan.Semi:
		return m.share
	case plan.Anti:
		return max(1-m.share, leastUnmatched)
	case plan.Mark:
		return 1
	default:
		return m.rows + 1 - m.share
	}
}

func (m *Model) joinRows(node *plan.Node) float64 {
	left, right := node.Inputs[0], node.Inputs[1]
	keys := make([]keyPair, len(node.Join.Keys))
	for i, key := range node.Join.Keys {
		keys[i] = keyPair{m.Column(key.Left, left), m.Column(key.Right, right)}
	}
	rows := left.Rows * newMatch(keys, right.Rows, m.Selectivity(node.Join.Conditions, left, right)).factor(node.Join.Kind)
	if node.Join.Kind == plan.Full {
		return max(rows, right.Rows)
	}
	return rows
}

// Sides splits a comparison into an operand that reads only columns for which
// isLeft holds and one that reads only others. Both read some.
func Sides(condition *expr.Expr, isLeft func(expr.ColumnID) bool) (left, right *expr.Expr, ok bool) {
	if !IsEquality(condition) && !IsRange(condition) {
		return nil, nil, false
	}
	for _, arg := range condition.Args {
		columns := arg.Columns()
		switch others := slices.DeleteFunc(slices.Clone(columns), isLeft); {
		case len(columns) == 0:
		case len(others) == 0:
			left = arg
		case len(others) == len(columns):
			right = arg
		}
	}
	return left, right, left != nil && right != nil
}

// IsEquality reports whether a hash table can answer a comparison.
func IsEquality(e *expr.Expr) bool { return e.Func == expr.Equal || e.Func == expr.NotDistinct }

// IsRange reports whether sorting can answer a comparison.
func IsRange(e *expr.Expr) bool {
	return e.Func == expr.Less || e.Func == expr.LessEqual || e.Func == expr.Greater || e.Func == expr.GreaterEqual
}
