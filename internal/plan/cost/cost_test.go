package cost

import (
	"fmt"
	"math"
	"reflect"
	"testing"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// The estimates are tested against real statistics in package rewrite.

func call(t *testing.T, name string, args ...*expr.Expr) *expr.Expr {
	e, err := expr.Call(name, args...)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestTestOf(t *testing.T) {
	n, s, b := expr.Ref(1, vector.BigIntType), expr.Ref(1, vector.TextType), expr.Ref(1, vector.BoolType)
	inexact := newTest(1, catalog.HasPrefix, vector.Value{Text: "a"})
	inexact.Exact = false
	for condition, want := range map[*expr.Expr]Test{
		call(t, ">", expr.Int(4), n):                        newTest(1, catalog.Less, vector.Value{Int: 4}),
		call(t, "in", n, expr.Int(4), expr.Null(n.Type)):    newTest(1, catalog.In, vector.Value{Int: 4}),
		call(t, "not", b):                                   newTest(1, catalog.In, vector.Value{}),
		call(t, "is not null", n):                           newTest(1, catalog.IsNotNull),
		call(t, "like", s, expr.Text(`a\%%`)):               newTest(1, catalog.HasPrefix, vector.Value{Text: "a%"}),
		call(t, "like", s, expr.Text("a_c%")):               inexact,
		call(t, "like", s, expr.Text("%c")):                 {},
		call(t, "not", call(t, "like", s, expr.Text("a%"))): {},
		call(t, "in", n, expr.Int(4), expr.Ref(2, n.Type)):  {},
	} {
		if got, ok := TestOf(condition); ok != (want.Column != 0) || (ok && !reflect.DeepEqual(got, want)) {
			t.Errorf("%s: got %+v, %v; want %+v", condition, got, ok, want)
		}
	}
}

func TestThinning(t *testing.T) {
	for _, c := range []struct{ values, rows, kept, want float64 }{
		{1000, 1000, 10, 10}, {5, 1e6, 1000, 5}, {100, 200, 100, 75}, {100, 200, 900, 100},
	} {
		if got := thinned(c.values, c.rows, c.kept); math.Abs(got-c.want) > 0.01 {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func series(id int, rows float64) *plan.Node {
	return &plan.Node{Rows: rows, Columns: []plan.Column{{ID: expr.ColumnID(id), Type: vector.BigIntType}}, Series: &plan.Series{}}
}

func shape(tree *Tree) string {
	if tree.Build == nil {
		return fmt.Sprint(tree.Set.First())
	}
	return "(" + shape(tree.Build) + " " + shape(tree.Probe) + ")"
}

func TestOrder(t *testing.T) {
	a, b, c := series(1, 1e6), series(2, 10), series(3, 1000)
	needsBoth := &plan.Join{Kind: plan.Anti, Conditions: []*expr.Expr{
		call(t, "=", c.Columns[0].Ref(), call(t, "+", a.Columns[0].Ref(), b.Columns[0].Ref())),
	}}
	for want, graph := range map[string]*Graph{
		"(1 0)":     {Relations: []Relation{{Node: a}, {Node: b}}, Classes: [][]plan.Column{{a.Columns[0], b.Columns[0]}}},
		"((1 0) 2)": {Relations: []Relation{{Node: a}, {Node: b}, {Node: c}}, Classes: [][]plan.Column{{a.Columns[0], b.Columns[0]}}},
		"(2 (1 0))": {Relations: []Relation{{Node: a}, {Node: b}, {Node: c, Join: needsBoth}}},
	} {
		if got := shape(NewModel(&plan.Query{}, 1).Order(graph)); got != want {
			t.Errorf("got %s, want %s, as (build probe)", got, want)
		}
	}
}
