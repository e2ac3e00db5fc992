package bind

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// subquery is a query within an expression. A column stands in for it until the
// rows that the expression is computed over are known and it can be joined to them.
type subquery struct {
	at     sql.Pos
	result plan.Column
	reads  []expr.ColumnID // the columns of enclosing queries that it needs
	guard  *expr.Expr      // if set, the rows that need its value
	// value joins a scalar subquery to the rows and returns its value.
	value func(rows *plan.Node) (*plan.Node, *expr.Expr)
	// probes is set in its place for EXISTS and ANY. The result is true if the
	// first probe finds a match, NULL if only another does, and otherwise false.
	// With certain set, only the first is wanted.
	probes func(rows *plan.Node, certain bool) (*plan.Node, []probe)
}

// probe is the right side of a semi, anti or mark join.
type probe struct {
	node       *plan.Node
	conditions []*expr.Expr
}

func (s *scope) standIn(query *subquery, node *plan.Node, t vector.Type) *expr.Expr {
	if len(s.subqueries) >= maxSubqueries {
		s.at.Fail(fault.TooLarge, "a statement may have at most %d subqueries in its expressions", maxSubqueries)
	}
	query.at, query.result, query.guard = s.at, s.newColumn("", t), s.guard(node)
	if query.guard != nil {
		query.reads = slices.Concat(query.reads, s.reads(query.guard))
	}
	query.reads = slices.Compact(slices.Sorted(slices.Values(query.reads)))
	s.subqueries[query.result.ID] = query
	return query.result.Ref()
}

// once returns a value that is the same for a row wherever it is used, as random() is not.
func (s *scope) once(value *expr.Expr) *expr.Expr {
	if !value.Volatile() {
		return value
	}
	return s.standIn(&subquery{reads: s.reads(value), value: func(rows *plan.Node) (*plan.Node, *expr.Expr) {
		rows, computed := s.compute(rows, value)
		return rows, computed[0].Ref()
	}}, s.oneRow(), value.Type)
}

// reads returns the columns that values need, those of their subqueries included.
func (b *binder) reads(values ...*expr.Expr) []expr.ColumnID {
	var ids []expr.ColumnID
	for _, value := range values {
		for _, id := range value.Columns() {
			if query := b.subqueries[id]; query != nil {
				ids = append(ids, query.reads...)
			} else {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

func (b *binder) hasSubquery(e *expr.Expr) bool {
	return slices.ContainsFunc(e.Columns(), func(id expr.ColumnID) bool { return b.subqueries[id] != nil })
}

// joinSubqueries joins the subqueries in values to the rows, and returns values that read the results.
func (b *binder) joinSubqueries(rows *plan.Node, values ...*expr.Expr) (*plan.Node, []*expr.Expr) {
	results := map[expr.ColumnID]*expr.Expr{}
	values = each(values, func(value *expr.Expr) *expr.Expr {
		if !b.hasSubquery(value) {
			return value
		}
		for _, id := range value.Columns() {
			if query := b.subqueries[id]; query != nil && results[id] == nil && position(rows.Columns, id) < 0 {
				rows, results[id] = b.joinSubquery(rows, query)
			}
		}
		return b.substitute(value, results)
	})
	return rows, values
}

// joinSubqueryAs makes the column that stands in for a subquery a real one.
func (b *binder) joinSubqueryAs(rows *plan.Node, id expr.ColumnID) *plan.Node {
	query := b.subqueries[id]
	delete(b.subqueries, id)
	joined, value := b.joinSubquery(rows, query)
	return b.redefine(joined, append(rows.Columns, query.result), map[expr.ColumnID]*expr.Expr{id: value})
}

func (b *binder) joinSubquery(rows *plan.Node, query *subquery) (*plan.Node, *expr.Expr) {
	defer b.visit(query.at)()
	if query.guard != nil {
		return b.joinGuarded(rows, query)
	}
	if query.value != nil {
		rows, value := query.value(rows)
		return rows, b.cast(value, query.result.Type)
	}
	rows, probes := query.probes(rows, false)
	marks := each(probes, func(p probe) *expr.Expr {
		rows = b.apply(plan.Mark, rows, p.node, p.conditions...)
		return rows.Columns[len(rows.Columns)-1].Ref()
	})
	if len(marks) == 1 {
		return rows, marks[0]
	}
	return rows, b.call(expr.Case, marks[0], expr.Bool(true), expr.AnyOf(marks[1:]...), expr.Null(vector.BoolType), expr.Bool(false))
}

// where keeps the rows for which all conditions hold. One that is only EXISTS or
// ANY, or the negation of one, is a semi or anti join.
func (b *binder) where(rows *plan.Node, conditions ...*expr.Expr) *plan.Node {
	withSubquery, simple := plan.Partition(conditions, b.hasSubquery)
	rows = b.filter(rows, simple...)
	for _, condition := range withSubquery {
		kind, tested := plan.Semi, condition
		if condition.Func == expr.Not {
			kind, tested = plan.Anti, condition.Args[0]
		}
		query := b.subqueries[tested.Column]
		if query == nil || query.probes == nil {
			joined, values := b.joinSubqueries(rows, condition)
			rows = b.filter(joined, values[0].Conjuncts()...)
			continue
		}
		leave := b.visit(query.at)
		var probes []probe
		rows, probes = query.probes(rows, kind == plan.Semi)
		for _, p := range probes {
			rows = b.apply(kind, rows, p.node, p.conditions...)
		}
		leave()
	}
	return rows
}

func (s *scope) subquery(e *sql.Subquery) *expr.Expr {
	r := s.query(e.Query)
	if e.Kind == sql.Exists {
		implied, same := s.searchTest(r.node)
		if same {
			return implied
		}
		exists := s.standIn(&subquery{reads: s.freeColumns(r.node), probes: func(rows *plan.Node, _ bool) (*plan.Node, []probe) {
			if len(s.freeColumns(r.node)) == 0 {
				return rows, []probe{{node: s.limit(r.node, 0, 1)}}
			}
			return rows, []probe{{node: r.node}}
		}}, r.node, vector.BoolType)
		if implied != nil {
			return s.call(expr.And, implied, exists)
		}
		return exists
	}
	if len(r.columns) != 1 {
		e.Fail(fault.Invalid, "a subquery used as a value must have one column, not %d", len(r.columns))
	}
	if e.Kind == sql.Scalar {
		return s.scalar(r.node, r.columns[0].Ref())
	}
	level := s.child(r, "")
	list := (&aggregation{binder: s.binder, add: level.addAggregate, inputOrder: orderOf(r.node)}).collect(r.columns[0].Ref(), false)
	return s.scalar(level.group(r.node), s.call(expr.Coalesce, list, expr.Literal(list.Type, vector.Value{})))
}

func (s *scope) scalarRow(r relation) []*expr.Expr {
	if len(r.columns) == 1 {
		return []*expr.Expr{s.scalar(r.node, r.columns[0].Ref())}
	}
	return s.spread([]*expr.Expr{s.scalar(r.node, s.call(sql.Row, refs(r.columns)...))}, len(r.columns))
}

// scalar stands for a value of the node's one row: NULL if it has none, and an error if it has more.
//
// What the subquery computes last moves into the value, so that it is computed,
// and can fail, only for the outer rows that ask for it.
func (s *scope) scalar(node *plan.Node, value *expr.Expr) *expr.Expr {
	reads := s.freeColumns(node)
	for node.Project != nil && !slices.ContainsFunc(node.Project.Exprs, (*expr.Expr).Volatile) {
		node, value = node.Inputs[0], s.substitute(value, definitions(node))
	}
	if !hasOneRow(node) {
		count := s.measure(plan.CountRows, plan.Column{})
		measures, picked := []measure{count}, map[expr.ColumnID]*expr.Expr{}
		for _, c := range readColumns(node, value) {
			m := s.measure(plan.AnyValue, c)
			measures, picked[c.ID] = append(measures, m), m.result.Ref()
		}
		node = s.aggregate(node, nil, measures...)
		value = s.call(expr.Case,
			s.call(expr.Equal, count.result.Ref(), expr.Int(1)), s.cast(s.substitute(value, picked), value.Type),
			s.call(expr.Greater, count.result.Ref(), expr.Int(1)), s.raise(expr.Text("a subquery used as a value returned more than one row")),
			expr.Null(value.Type))
	}
	return s.standIn(&subquery{reads: reads, value: func(rows *plan.Node) (*plan.Node, *expr.Expr) {
		// New IDs let the same subquery be joined twice.
		columns, values, renamed := readColumns(node, value), []*expr.Expr(nil), map[expr.ColumnID]*expr.Expr{}
		for i, c := range columns {
			columns[i] = s.newColumn(c.Name, c.Type)
			values, renamed[c.ID] = append(values, c.Ref()), columns[i].Ref()
		}
		right := node
		if !isBareRow(node) {
			right = s.project(node, columns, values)
		}
		return s.apply(plan.Inner, rows, right), s.substitute(value, renamed)
	}}, node, value.Type)
}

// readColumns returns the node's columns that the values read.
func readColumns(node *plan.Node, values ...*expr.Expr) []plan.Column {
	read := map[expr.ColumnID]bool{}
	for _, value := range values {
		for _, id := range value.Columns() {
			read[id] = true
		}
	}
	columns, _ := plan.Partition(node.Columns, func(c plan.Column) bool { return read[c.ID] })
	return columns
}
