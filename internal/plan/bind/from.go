package bind

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// fromList joins the items of a FROM clause to the rows before them.
func (s *scope) fromList(before relation, items []sql.From) relation {
	for _, item := range items {
		next := s.from(item, s.child(before, "FROM"))
		node := s.apply(plan.Inner, before.node, next.node)
		before = sideBySide(before, next)
		before.node = node
	}
	return before
}

// sideBySide returns the names of both relations, with no node.
func sideBySide(left, right relation) relation {
	for _, t := range right.tables {
		if slices.ContainsFunc(left.tables, func(other table) bool { return other.name.Text == t.name.Text }) {
			t.name.Fail(fault.Invalid, "the table name %q is used more than once; give one an alias", t.name.Text)
		}
	}
	return relation{columns: slices.Concat(left.columns, right.columns), tables: slices.Concat(left.tables, right.tables)}
}

// from binds one item. Only a LATERAL subquery or a function sees the scope lateral.
func (s *scope) from(item sql.From, lateral *scope) relation {
	switch item := item.(type) {
	case *sql.TableRef:
		if item.Source != nil {
			return s.source(item)
		}
		if r, found := s.readCTE(item.Table); found {
			return aliased(r, item.Alias, item.Table)
		}
		return aliased(s.scan(s.lookUp(item.Table)), item.Alias, item.Table)
	case *sql.Derived:
		if !item.Lateral {
			lateral = s
		}
		return aliased(lateral.query(item.Query), item.Alias, sql.Name{})
	case *sql.TableFunc:
		r, _ := lateral.tableFunc(item, false)
		return r
	default:
		return s.explicitJoin(item.(*sql.Join), lateral)
	}
}

func (b *binder) lookUp(name sql.Name) plan.Table {
	t, err := b.env.Table(name)
	name.Check(err)
	return t
}

func (b *binder) scan(t plan.Table) relation {
	scan := &plan.Scan{Table: t}
	var columns []column
	for i, field := range t.Meta.Fields {
		columns = append(columns, column{Column: b.newColumn(field.Name, field.Type), aliases: field.Aliases})
		scan.Reads = append(scan.Reads, plan.Read{Column: columns[i].Column, Field: i})
	}
	return relation{node: b.node(plan.Node{Scan: scan}, plain(columns)), columns: columns}
}

// aliased makes a relation one table, named by its alias or else by fallback.
func aliased(r relation, alias sql.Alias, fallback sql.Name) relation {
	if len(alias.Columns) > len(r.columns) {
		alias.Name.Fail(fault.Invalid, "%q has %d columns, but %d names are given", alias.Name.Text, len(r.columns), len(alias.Columns))
	}
	r.columns, r.tables = slices.Clone(r.columns), nil
	for i := range r.columns {
		r.columns[i].literal = nil
		if i < len(alias.Columns) {
			r.columns[i].Name, r.columns[i].aliases = alias.Columns[i].Text, nil
		}
	}
	if alias.Name.Text != "" {
		fallback = alias.Name
	}
	if fallback.Text != "" {
		r.tables = []table{{name: fallback, columns: r.columns}}
	}
	return r
}

func (s *scope) explicitJoin(join *sql.Join, lateral *scope) relation {
	defer s.visit(join.Pos)()
	s.restrictJoined(join)
	left := s.from(join.Left, lateral)
	lateral = lateral.child(left, "FROM")
	var right relation
	padded := false
	on, isLiteral := join.On.(*sql.Literal)
	if function, ok := join.Right.(*sql.TableFunc); ok && join.Kind == sql.LeftJoin && isLiteral && on.Kind == sql.Bool && on.Text == "true" {
		right, padded = lateral.tableFunc(function, true)
	} else {
		right = s.from(join.Right, lateral)
	}
	both := sideBySide(left, right)
	pairs := s.usingPairs(join, left, right)
	var conditions []*expr.Expr
	for _, pair := range pairs {
		conditions = append(conditions, s.call(expr.Equal, pair[0].Ref(), pair[1].Ref()))
	}
	if join.On != nil {
		conditions = s.child(both, "ON").condition(join.On).Conjuncts()
	}
	switch {
	case join.Kind == sql.InnerJoin || padded:
		later, conditions := plan.Partition(conditions, s.hasSubquery)
		both.node = s.where(s.apply(plan.Inner, left.node, right.node, conditions...), later...)
	case join.Kind == sql.LeftJoin:
		both.node = s.outerJoin(plan.Left, left.node, right.node, conditions)
	case len(s.readFrom(left.node, right.node)) > 0:
		join.Fail(fault.Invalid, "the right side of a RIGHT or FULL join may not refer to its left side")
	case join.Kind == sql.RightJoin:
		both.node = s.outerJoin(plan.Left, right.node, left.node, conditions)
	default:
		both.node = s.outerJoin(plan.Full, left.node, right.node, conditions)
	}
	if len(pairs) > 0 {
		both = s.mergeUsing(both, join.Kind, pairs)
	}
	if join.Alias.Name.Text != "" {
		return aliased(both, join.Alias, sql.Name{})
	}
	return both
}

// outerJoin computes each subquery of the conditions on the side that it reads.
func (b *binder) outerJoin(kind plan.JoinKind, left, right *plan.Node, conditions []*expr.Expr) *plan.Node {
	readsAny := func(query *subquery, side *plan.Node) bool {
		return slices.ContainsFunc(query.reads, func(id expr.ColumnID) bool { return position(side.Columns, id) >= 0 })
	}
	readsBoth := false
	for _, id := range expr.AllOf(conditions...).Columns() {
		switch query := b.subqueries[id]; {
		case query == nil:
		case !readsAny(query, right):
			left = b.joinSubqueryAs(left, id)
		case !readsAny(query, left):
			right = b.joinSubqueryAs(right, id)
		default:
			readsBoth = true
		}
	}
	if readsBoth {
		b.at.Refuse(kind == plan.Full, "a subquery that reads both sides in the condition of a FULL join")
		return b.apply(kind, left, b.where(right, conditions...))
	}
	return b.apply(kind, left, right, conditions...)
}

// usingPairs returns the left and right column for each name of USING or NATURAL.
func (b *binder) usingPairs(join *sql.Join, left, right relation) [][2]*column {
	names := join.Using
	if join.Natural {
		for _, c := range left.columns {
			name := sql.Name{Pos: join.Pos, Text: c.Name}
			// A name is exact where one side has it in two cases.
			name.Quoted = slices.ContainsFunc(slices.Concat(left.columns, right.columns), func(other column) bool {
				return other.Name != c.Name && name.Matches(other.Name)
			}) && slices.Contains(columnNames(right.columns), c.Name)
			if slices.ContainsFunc(right.columns, func(other column) bool { return name.Matches(other.Name) }) {
				names = append(names, name)
			}
		}
	}
	var pairs [][2]*column
	for _, name := range names {
		var pair [2]*column
		for i, side := range []relation{left, right} {
			if pair[i] = findColumn(side.columns, name); pair[i] == nil {
				b.missing(name, side.tables...)
				name.Check(name.NotFound([]string{"the left", "the right"}[i]+" side's column", columnNames(side.columns)))
			}
		}
		if slices.Contains(pairs, pair) {
			name.Fail(fault.Invalid, "USING has the column %q more than once", name.Text)
		}
		pairs = append(pairs, pair)
	}
	return pairs
}

// mergeUsing shows each pair of columns as one, ahead of the others.
func (b *binder) mergeUsing(r relation, kind sql.JoinKind, pairs [][2]*column) relation {
	values := each(pairs, func(pair [2]*column) *expr.Expr {
		sides := b.unify(pair[0].Ref(), pair[1].Ref())
		if kind == sql.FullJoin {
			return b.call(expr.Coalesce, sides...)
		}
		return sides[vector.Bit(kind == sql.RightJoin)]
	})
	node, computed := b.compute(r.node, values...)
	var columns []column
	for i, pair := range pairs {
		computed[i].Name = pair[0].Name
		columns = append(columns, column{Column: computed[i], aliases: pair[0].aliases})
	}
	for _, c := range r.columns {
		isPaired := func(pair [2]*column) bool {
			return c.ID == pair[0].ID && c.Name == pair[0].Name || c.ID == pair[1].ID && c.Name == pair[1].Name
		}
		if !slices.ContainsFunc(pairs, isPaired) {
			columns = append(columns, c)
		}
	}
	return relation{node, columns, r.tables}
}
