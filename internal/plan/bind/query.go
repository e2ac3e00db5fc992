package bind

import (
	"math"
	"slices"
	"strconv"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// cte is a query of WITH. Its node is Shared, and so is inlined if it is read once.
type cte struct {
	name sql.Name
	relation
}

func (s *scope) with(ctes []sql.CTE) *scope {
	if len(ctes) == 0 {
		return s
	}
	s.checkCount(len(ctes), "queries in WITH")
	s = s.child(relation{}, "WITH")
	for _, item := range ctes {
		if slices.ContainsFunc(s.ctes, func(other cte) bool { return other.name.Text == item.Name.Text }) {
			item.Name.Fail(fault.Invalid, "WITH has the name %q more than once", item.Name.Text)
		}
		r := aliased(s.query(item.Query), item.Alias, sql.Name{})
		r.node = s.share(r.node)
		s.ctes = append(s.ctes, cte{item.Name, r})
	}
	return s
}

func (s *scope) readCTE(name sql.Name) (relation, bool) {
	for level := s; level != nil; level = level.parent {
		names := each(level.ctes, func(c cte) string { return c.name.Text })
		if slices.ContainsFunc(names, name.Matches) {
			i, err := name.Find("table", names)
			name.Check(err)
			return s.read(level.ctes[i].relation), true
		}
	}
	return relation{}, false
}

// read gives one reader of a Shared relation columns of its own, and the order that sharing loses.
func (b *binder) read(shared relation) relation {
	keys, width := slices.Clone(ordering(shared.node.Inputs[0])), len(shared.columns)
	shared.columns = slices.Clip(shared.columns)
	for _, c := range keyColumns(shared.node, keys) {
		shared.columns = append(shared.columns, column{Column: c})
	}
	r := b.reshape(shared, refs(shared.columns))
	for i := range keys {
		keys[i].Column = r.columns[width+i].ID
	}
	return relation{node: b.sort(r.node, keys), columns: r.columns[:width]}
}

// query binds a query within s. Its node yields its columns and what they are sorted by.
func (s *scope) query(query *sql.Query) relation {
	defer s.visit(query.Pos)()
	s = s.with(query.With)
	body := query.Select
	var input relation
	switch {
	case body != nil:
		s.restrict(body.Where, body.From...)
		input = s.fromList(relation{node: s.oneRow()}, body.From)
	case query.SetOp != nil:
		input = s.setOp(query.SetOp)
	default:
		input = s.values(query.Values)
	}
	if body == nil {
		body = &sql.Select{Items: []sql.SelectItem{{Expr: &sql.Path{Pos: query.Pos, Star: true}}}}
	}
	r := s.child(input, "").selectBody(body, query.OrderBy)
	r.node = s.limitClause(r.node, query)
	r.node = s.keep(r.node, append(plain(r.columns), keyColumns(r.node, ordering(r.node))...))
	return r
}

func (s *scope) limitClause(node *plan.Node, query *sql.Query) *plan.Node {
	offset, count := max(s.rowCount(query.Offset, "OFFSET"), 0), s.rowCount(query.Limit, "LIMIT")
	if count > math.MaxInt64-offset {
		count = -1
	}
	if !query.WithTies || count <= 0 {
		return s.limit(node, offset, count)
	}
	ranked, rank := s.number(node.Inputs[0], "rank", nil, node.Sort.Keys)
	leaders := s.filter(ranked, s.call(expr.LessEqual, rank.Ref(), expr.Int(offset+count)))
	return s.limit(s.sort(leaders, node.Sort.Keys), offset, -1)
}

// rowCount returns the value of a constant that counts rows, or -1 if it is absent or NULL.
func (s *scope) rowCount(e sql.Expr, name string) int64 {
	if e == nil {
		return -1
	}
	defer s.visit(e.Position())()
	value := s.constant(s.cast(s.child(relation{}, name).expr(e), vector.BigIntType), name)
	if value.Null {
		return -1
	}
	if value.Int < 0 {
		s.at.Fail(fault.Invalid, "%s may not be negative", name)
	}
	return value.Int
}

// constant evaluates an expression that must not depend on any row.
func (b *binder) constant(e *expr.Expr, what string) vector.Value {
	if e.Value != nil {
		return *e.Value
	}
	b.at.Refuse(len(e.Columns()) > 0 || e.Volatile(), what+" that is not a constant")
	program, err := expr.Compile([]*expr.Expr{e}, nil)
	b.at.Check(err)
	results, err := program.Eval(&vector.Batch{Len: 1})
	b.at.Check(err)
	return results[0].Value(0)
}

func (s *scope) values(syntax [][]sql.Expr) relation {
	level := s.child(relation{}, "VALUES")
	rows := each(syntax, func(row []sql.Expr) []*expr.Expr {
		checkRowLength(row, syntax[0])
		return level.exprs(row)
	})
	for i := range rows[0] {
		for j, value := range s.unify(each(rows, func(row []*expr.Expr) *expr.Expr { return row[i] })...) {
			rows[j][i] = value
		}
	}
	return s.rows(rows)
}

func checkRowLength(row, first []sql.Expr) {
	if len(row) != len(first) {
		row[0].Position().Fail(fault.Invalid, "the rows of VALUES must all have the same length")
	}
}

// rows yields rows whose values agree in type.
func (b *binder) rows(rows [][]*expr.Expr) relation {
	columns := make([]plan.Column, len(rows[0]))
	for i, value := range rows[0] {
		columns[i] = b.newColumn("column"+strconv.Itoa(i+1), value.Type)
	}
	computed, constant := plan.Partition(rows, func(row []*expr.Expr) bool {
		return slices.ContainsFunc(row, func(value *expr.Expr) bool { return value.Value == nil && len(value.Columns()) > 0 })
	})
	parts := each(computed, func(row []*expr.Expr) *plan.Node {
		node, row := b.joinSubqueries(b.oneRow(), row...)
		return b.project(node, columns, row)
	})
	if len(constant) > 0 {
		parts = append(parts, b.node(plan.Node{Values: &plan.Values{Rows: constant}}, columns))
	}
	return relationOf(b.union(parts...))
}

func (s *scope) setOp(op *sql.SetOp) relation {
	left, right := s.query(op.Left), s.query(op.Right)
	defer s.visit(op.Right.Pos)()
	if len(left.columns) != len(right.columns) {
		s.at.Fail(fault.Invalid, "the sides of %s have %d and %d columns", op.Kind, len(left.columns), len(right.columns))
	}
	var lefts, rights []*expr.Expr
	for i := range left.columns {
		pair := s.unify(left.columns[i].value(), right.columns[i].value())
		lefts, rights = append(lefts, pair[0]), append(rights, pair[1])
	}
	left, right = s.operand(left, lefts), s.operand(right, rights)
	if op.Kind == sql.Union {
		left.node = s.union(left.node, right.node)
	} else {
		// With ALL, the nth copy of a row on the left meets the nth on the right.
		if op.All {
			left.node, _ = s.number(left.node, "row_number", left.node.Columns, nil)
			right.node, _ = s.number(right.node, "row_number", right.node.Columns, nil)
		}
		kind := map[sql.SetKind]plan.JoinKind{sql.Intersect: plan.Semi, sql.Except: plan.Anti}[op.Kind]
		left.node = s.join(kind, left.node, right.node, s.nullSafeEqual(left.node.Columns, right.node.Columns)...)
	}
	if !op.All {
		left.node = s.aggregate(left.node, left.node.Columns)
	}
	return left
}

// operand is reshape, but leaves alone a Union that fits, so that a chain of them stays flat.
func (b *binder) operand(r relation, values []*expr.Expr) relation {
	if r.node.Union != nil && sameExprs(values, each(r.node.Columns, plan.Column.Ref)) {
		return r
	}
	return b.reshape(r, values)
}
