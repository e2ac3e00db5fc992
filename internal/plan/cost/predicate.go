package cost

import (
	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/vector"
)

// Test is a condition on one column, in the form that statistics can test. Its Field is left for the caller to set.
type Test struct {
	catalog.Predicate
	Column expr.ColumnID
	Exact  bool // it is the condition itself, not merely implied by it
}

var comparisons = map[string]catalog.Test{
	expr.Equal: catalog.In, expr.In: catalog.In, expr.NotEqual: catalog.NotEqual,
	expr.Less: catalog.Less, expr.LessEqual: catalog.LessEqual, expr.Greater: catalog.Greater, expr.GreaterEqual: catalog.GreaterEqual,
}

// TestOf returns a test that holds wherever the condition is true, if there is one.
func TestOf(condition *expr.Expr) (Test, bool) {
	e, negated := condition, condition.Func == expr.Not
	if negated {
		e = e.Args[0]
	}
	if e.Column != 0 {
		return newTest(e.Column, catalog.In, vector.Value{Int: int64(vector.Bit(!negated))}), true
	}
	if len(e.Args) == 0 || e.Args[0].Column == 0 {
		return Test{}, false
	}
	column := e.Args[0].Column
	switch {
	case e.Func == expr.IsNull && negated:
		return newTest(column, catalog.IsNotNull), true
	case negated || len(e.Args[0].Type.Fields) > 0:
		return Test{}, false
	case e.Func == expr.IsNull:
		return newTest(column, catalog.IsNull), true
	case e.Func == expr.Like:
		return likeTest(column, e.Args[1].Value)
	}
	kind, ok := comparisons[e.Func]
	if !ok {
		return Test{}, false
	}
	test := newTest(column, kind)
	for _, arg := range e.Args[1:] {
		if arg.Value == nil {
			return Test{}, false
		}
		if !arg.Value.Null {
			test.Values = append(test.Values, *arg.Value)
		}
	}
	return test, len(test.Values) > 0
}

func newTest(column expr.ColumnID, kind catalog.Test, values ...vector.Value) Test {
	return Test{Predicate: catalog.Predicate{Test: kind, Values: values}, Column: column, Exact: true}
}

func likeTest(column expr.ColumnID, text *vector.Value) (Test, bool) {
	if text == nil || text.Null {
		return Test{}, false
	}
	pattern, err := expr.CompileLike(text.Text)
	if err != nil {
		return Test{}, false
	}
	prefix, whole := pattern.Prefix()
	test := newTest(column, catalog.HasPrefix, vector.Value{Text: prefix})
	test.Exact = whole
	return test, prefix != ""
}

func predicatesOn(conditions []*expr.Expr, id expr.ColumnID, field int) []catalog.Predicate {
	var predicates []catalog.Predicate
	for _, condition := range conditions {
		if test, ok := TestOf(condition); ok && test.Column == id {
			test.Field = field
			predicates = append(predicates, test.Predicate)
		}
	}
	return predicates
}
