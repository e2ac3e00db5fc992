// Package bind turns a statement's syntax tree into an unoptimised plan: it
// resolves names and types, and composes SQL's constructs from the plan's few
// operators. Correlated subqueries leave it as joins.
//
// While a plan is under construction its rules are looser than plan's: a subtree
// may have several parents, a node may redefine a column's ID, a Shared node has
// its tree as an input, and a subquery reads columns that only an enclosing query
// defines. The function finish restores the strict form.
package bind

import (
	"slices"
	"time"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// Env is what a statement may refer to.
type Env struct {
	// Table returns the table that a name refers to, with Meta set.
	Table func(sql.Name) (plan.Table, error)
	// Source returns the table of a stream or a bucket, which has its declared columns if there are any.
	Source func(sql.Name, *plan.Source) (plan.Table, error)
	// Missing, if set, hears of an unknown column that would be known if these sources had other messages.
	Missing func(sql.Name, []*plan.Source)
	// Survey asks a table's statistics. If it is nil, approximate aggregates are computed exactly.
	Survey func(*catalog.Table, catalog.Question) (catalog.Findings, error)
	// Params are literals for $1 and on. One of type text is read as a quoted literal would be.
	Params []*expr.Expr
	Now    time.Time
	// Endless means that the query is a standing join's, for which there is no one present time.
	Endless bool
}

// A short statement can stand for a huge plan, as BETWEEN repeats its operand
// and NOT IN its subquery. These limits stop that early.
const (
	maxTerms       = 1 << 20 // in one expression
	maxItems       = 8192    // in a list whose items are compared with one another
	maxSubqueries  = 1000
	maxOperators   = 10_000
	maxPlanColumns = 4 << 20 // over all operators
)

// binder holds what lasts for a whole statement.
type binder struct {
	env        Env
	at         sql.Pos // the place of the construct being bound
	lastID     expr.ColumnID
	subqueries map[expr.ColumnID]*subquery // by the column that stands in for each
	owners     map[expr.ColumnID]*scope    // where each column was last found by name
	free       map[*plan.Node][]expr.ColumnID
	terms      map[*expr.Expr]int
	columns    int // in all the nodes made so far

	restrictions map[*sql.TableRef][]sql.Expr // see restrict
}

func newScope(env Env) *scope {
	return &scope{binder: &binder{
		env:        env,
		subqueries: map[expr.ColumnID]*subquery{},
		owners:     map[expr.ColumnID]*scope{},
		free:       map[*plan.Node][]expr.ColumnID{},
		terms:      map[*expr.Expr]int{},

		restrictions: map[*sql.TableRef][]sql.Expr{},
	}}
}

// Query binds a SELECT, VALUES or set operation.
func Query(env Env, query *sql.Query) (q *plan.Query, err error) {
	defer sql.Catch(&err)
	s := newScope(env)
	result := s.query(query)
	values := refs(result.columns)
	for i, value := range values {
		if value.Type.Kind == vector.Null {
			values[i] = s.cast(value, vector.TextType)
		}
	}
	return s.finish(s.reshape(result, values).node), nil
}

func (b *binder) checkCount(count int, items string) {
	if count > maxItems {
		b.at.Fail(fault.TooLarge, "a query may have at most %d %s", maxItems, items)
	}
}

func (b *binder) newColumn(name string, t vector.Type) plan.Column {
	b.lastID++
	return plan.Column{ID: b.lastID, Name: name, Type: t}
}

// visit makes at the place of errors until the function it returns is called.
func (b *binder) visit(at sql.Pos) (leave func()) {
	previous := b.at
	b.at = at
	return func() { b.at = previous }
}

func (b *binder) checked(e *expr.Expr, err error) *expr.Expr {
	b.at.Check(err)
	b.countTerms(e)
	return e
}

func (b *binder) countTerms(e *expr.Expr) int {
	if len(e.Args) == 0 {
		return 1
	}
	terms, known := b.terms[e]
	if !known {
		terms = 1
		for _, arg := range e.Args {
			terms += b.countTerms(arg)
		}
		if terms > maxTerms {
			b.at.Fail(fault.TooLarge, "the expression has more than %d terms once it is spelled out", maxTerms)
		}
		b.terms[e] = terms
	}
	return terms
}

func (b *binder) call(name string, args ...*expr.Expr) *expr.Expr {
	return b.checked(expr.Call(name, args...))
}

func (b *binder) cast(e *expr.Expr, t vector.Type) *expr.Expr { return b.checked(expr.Cast(e, t)) }

func (b *binder) field(e *expr.Expr, index int) *expr.Expr { return b.checked(expr.Field(e, index)) }

func (b *binder) unify(exprs ...*expr.Expr) []*expr.Expr {
	unified, err := expr.Unify(exprs...)
	b.at.Check(err)
	return unified
}

// when is CASE WHEN condition THEN value END.
func (b *binder) when(condition, value *expr.Expr) *expr.Expr {
	return b.call(expr.Case, condition, value, expr.Null(value.Type))
}

// raise is an expression that fails the query if a row reaches it.
func (b *binder) raise(message ...*expr.Expr) *expr.Expr {
	return b.call("error", b.call("concat", message...))
}

// substitute replaces the columns that have a value.
func (b *binder) substitute(e *expr.Expr, values map[expr.ColumnID]*expr.Expr) *expr.Expr {
	return b.checked(e.Replace(func(part *expr.Expr) *expr.Expr { return values[part.Column] }), nil)
}

func each[In, Out any](items []In, convert func(In) Out) []Out {
	converted := make([]Out, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func sameExprs(a, b []*expr.Expr) bool { return slices.EqualFunc(a, b, (*expr.Expr).Same) }
