package bind

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// comparisons are the operators that also compare rows.
var comparisons = []string{expr.Equal, expr.NotEqual, expr.Less, expr.LessEqual, expr.Greater, expr.GreaterEqual, expr.NotDistinct}

func isRow(e sql.Expr) bool {
	operation, ok := e.(*sql.Operation)
	return ok && operation.Op == sql.Row
}

// row returns the members of (a, b) and, if wide is set, the columns of a scalar subquery. Anything else is one value.
func (s *scope) row(e sql.Expr, wide bool) []*expr.Expr {
	if query, ok := e.(*sql.Subquery); ok && wide && query.Kind == sql.Scalar {
		return s.scalarRow(s.query(query.Query))
	}
	if !isRow(e) {
		return []*expr.Expr{s.expr(e)}
	}
	var values []*expr.Expr
	for _, arg := range e.(*sql.Operation).Args {
		if outputs, isStar := s.star(arg); isStar {
			values = append(values, each(outputs, func(o output) *expr.Expr { return o.value })...)
		} else {
			values = append(values, s.expr(arg))
		}
	}
	if len(values) == 0 {
		s.at.Refuse(true, "a row of no values")
	}
	return values
}

func (s *scope) rowsToCompare(operands []sql.Expr) [][]*expr.Expr {
	wide := slices.ContainsFunc(operands, isRow)
	return each(operands, func(e sql.Expr) []*expr.Expr { return s.row(e, wide) })
}

// compare applies an operator to two values, or a comparison to two rows.
func (b *binder) compare(op string, left, right []*expr.Expr) *expr.Expr {
	left, right = b.spread(left, len(right)), b.spread(right, len(left))
	if len(left) != len(right) {
		b.at.Fail(fault.Invalid, "a row of %d values cannot be compared with one of %d", len(left), len(right))
	}
	if len(left) == 1 {
		return b.call(op, left[0], right[0])
	}
	pairwise := func(op string) []*expr.Expr {
		results := make([]*expr.Expr, len(left))
		for i := range left {
			results[i] = b.call(op, left[i], right[i])
		}
		return results
	}
	switch op {
	case expr.Equal, expr.NotDistinct:
		return b.call(expr.And, pairwise(op)...)
	case expr.NotEqual:
		return b.call(expr.Or, pairwise(op)...)
	}
	b.at.Refuse(!slices.Contains(comparisons, op), "the operator "+op+" on rows")
	if len(left) > maxOrderedRow {
		b.at.Fail(fault.TooLarge, "a row compared by %s may have at most %d values", op, maxOrderedRow)
	}
	strict, equal, last := pairwise(op[:1]), pairwise(expr.Equal), len(left)-1
	result := b.call(op, left[last], right[last])
	for i := last - 1; i >= 0; i-- {
		result = b.call(expr.Or, strict[i], b.call(expr.And, equal[i], result))
	}
	return result
}

// maxOrderedRow bounds the depth of the expression that orders two rows.
const maxOrderedRow = 100

// spread makes a struct or NULL that is compared with a row into a row of that width.
func (b *binder) spread(row []*expr.Expr, width int) []*expr.Expr {
	switch {
	case len(row) > 1 || width == 1:
	case row[0].Type.Kind == vector.Null:
		return slices.Repeat(row, width)
	case row[0].Type.Kind == vector.Struct:
		members := make([]*expr.Expr, len(row[0].Type.Fields))
		for i := range members {
			members[i] = b.field(row[0], i)
		}
		return members
	}
	return row
}

func (s *scope) inList(value sql.Expr, candidates []sql.Expr) *expr.Expr {
	if !isRow(value) {
		return s.call(expr.In, append([]*expr.Expr{s.expr(value)}, s.exprs(candidates)...)...)
	}
	left := s.row(value, false)
	return expr.AnyOf(each(candidates, func(e sql.Expr) *expr.Expr { return s.compare(expr.Equal, left, s.row(e, true)) })...)
}

// quantified binds ANY and ALL. ALL holds where the opposite holds for none.
func (s *scope) quantified(e *sql.Quantified) *expr.Expr {
	test := anyTest{op: e.Op, negated: e.All}
	if opposite, known := opposites[e.Op]; known && e.All {
		test = anyTest{op: opposite}
	}
	var result *expr.Expr
	if e.Query != nil {
		result = s.anyRow(s.row(e.Left, false), test, s.query(e.Query))
	} else {
		result = s.anyElement(s.expr(e.Left), test, e.List)
	}
	if e.All {
		return s.call(expr.Not, result)
	}
	return result
}

var opposites = map[string]string{
	expr.Equal: expr.NotEqual, expr.NotEqual: expr.Equal,
	expr.Less: expr.GreaterEqual, expr.GreaterEqual: expr.Less,
	expr.Greater: expr.LessEqual, expr.LessEqual: expr.Greater,
}

// anyTest is what ANY asks of each candidate.
type anyTest struct {
	op      string
	negated bool
}

func (b *binder) test(t anyTest, left, right []*expr.Expr) *expr.Expr {
	if t.negated {
		return b.call(expr.Not, b.compare(t.op, left, right))
	}
	return b.compare(t.op, left, right)
}

func (s *scope) anyElement(value *expr.Expr, t anyTest, syntax sql.Expr) *expr.Expr {
	list := s.checked(s.expr(syntax).ReadAs(vector.ListOf(value.Type)))
	if list.Type.Kind == vector.Null || list.Type.Kind == vector.Text && list.Value != nil {
		list = s.cast(list, vector.ListOf(value.Type))
	}
	if list.Type.Kind != vector.List {
		s.at.Fail(fault.Invalid, "ANY and ALL take an array or a subquery, not %s", list.Type)
	}
	left := []*expr.Expr{value}
	candidates := func() []*expr.Expr {
		if _, isParam := syntax.(*sql.Param); isParam {
			return each(s.elements(list, "an array"), asQuoted)
		}
		return s.elements(list, "an array")
	}
	switch {
	case list.Value != nil && list.Value.Null:
		return expr.Null(vector.BoolType)
	case list.Value != nil && len(list.Value.Items) == 0:
		return expr.Bool(false)
	case list.Value != nil && t.op == expr.Equal:
		return s.call(expr.In, append(left, candidates()...)...)
	case list.Value != nil:
		return expr.AnyOf(each(candidates(), func(element *expr.Expr) *expr.Expr { return s.test(t, left, []*expr.Expr{element}) })...)
	case t.op == expr.Equal:
		return s.call("array_contains", list, value)
	}
	element := s.newColumn(unnest, list.Type.Element())
	rows := s.unnest(s.oneRow(), []*expr.Expr{list}, plan.Unnest{Elements: []plan.Column{element}})
	return s.unlessNull(list, s.anyRow(left, t, relation{node: rows, columns: []column{{Column: element}}}))
}
