package gen

import (
	"fmt"
	"slices"
	"strings"
)

// maxResult is the estimate of rows above which a result is mostly summed up, not returned.
const maxResult = 1500

func (g *generator) topQuery() string {
	with := ""
	if g.chance(0.1) {
		shared := g.query(g.kinds(g.between(1, 3)), nil, 0)
		shared.alias = g.alias("w")
		g.shared = append(g.shared, shared)
		with = "WITH " + shared.alias + " AS (" + shared.sql + ") "
	}
	query := g.query(nil, nil, pick(g, 0, 1, 1, 1, 2))
	if query.rows > maxResult && g.chance(0.9) || g.chance(0.03) {
		return with + g.summary(g.derived(query))
	}
	if g.chance(0.2) {
		query.sql = "SELECT * FROM " + g.derived(query).sql + g.order(len(query.columns))
	}
	return with + query.sql
}

// summary aggregates every column of a relation.
func (g *generator) summary(r relation) string {
	outputs := []term{{sql: "count(*)"}}
	for _, c := range r.columns {
		outputs = append(outputs, term{sql: "count(" + c.sql + ")"}, g.aggregate(c.kind, &scope{columns: []term{c}}))
		if c.kind.family() == integer {
			outputs = append(outputs, term{sql: "avg(" + c.sql + ")"})
		}
	}
	return "SELECT " + selectList(outputs) + " FROM " + r.sql
}

func (g *generator) kinds(n int) []kind {
	kinds := make([]kind, n)
	for i := range kinds {
		kinds[i] = pick(g, pick(g, g.tables...).fields...).kind
	}
	return kinds
}

// query returns a query whose columns, c1, c2 and so on, have the given kinds,
// or any if there are none. With an outer scope it is correlated.
func (g *generator) query(kinds []kind, outer *scope, depth int) relation {
	var query relation
	switch choice := g.IntN(20); {
	case choice < 4:
		query = g.grouped(kinds, g.source(outer, depth))
	case choice < 6 && outer == nil:
		query = g.windowed(kinds, depth)
	case choice < 8 && outer == nil:
		query = g.combined(kinds, depth)
	default:
		source := g.source(outer, depth)
		query = g.project(pick(g, "", "", "", "", "", "DISTINCT "), g.outputs(kinds, source.scope(nil)), source)
	}
	if g.chance(0.1) {
		query.sql += g.order(len(query.columns)) + fmt.Sprint(" LIMIT ", pick(g, 0, 1, 2, 3, 5, 10, 100)) + pick(g, "", "", " OFFSET 2")
	}
	return query
}

// source returns the FROM and WHERE clauses of a query.
func (g *generator) source(outer *scope, depth int) relation {
	leaves := pick(g, 1, 2, 2, 2, 2, 3, 3, 4)
	if g.names > 0 {
		leaves = pick(g, 1, 1, 1, 1, 2)
	}
	r := g.from(leaves, depth)
	var conditions []string
	if leaves < 4 && g.chance(0.1) {
		var other relation
		if g.chance(0.3) {
			other = g.derived(g.query(g.kinds(2), r.scope(nil), 0))
			r.sql += pick(g, " CROSS JOIN LATERAL "+other.sql, " LEFT JOIN LATERAL "+other.sql+" ON true")
			r.rows = g.joined(r.rows, other.rows, 1)
		} else {
			other = g.leaf(depth)
			condition, share := g.match(r.columns, other.columns)
			conditions = append(conditions, condition)
			r.sql, r.rows = r.sql+", "+other.sql, g.joined(r.rows, other.rows, share)
		}
		r.columns = append(r.columns, other.columns...)
	}
	if outer != nil {
		// Sometimes reach past the nearest query, to the one around it.
		for outer.outer != nil && g.chance(0.2) {
			outer = outer.outer
		}
		condition, share := g.match(r.columns, outer.columns)
		conditions = append(conditions, condition)
		g.joined(r.rows, outer.rows, share)
	}
	s := r.scope(outer)
	s.plain = depth == 0
	if g.chance(0.4) {
		conditions = append(conditions, g.predicate(s, pick(g, 0, 0, 1, 2)))
	}
	if depth > 0 && g.chance(0.25) {
		conditions = append(conditions, g.subqueryTest(s, depth-1))
	}
	r.sql = " FROM " + r.sql
	if conditions != nil {
		r.sql += " WHERE " + strings.Join(conditions, " AND ")
	}
	return r
}

// wanted returns kinds or, if any will do, those of some columns.
func (g *generator) wanted(kinds []kind, columns []term) []kind {
	if kinds == nil {
		for range g.between(1, 4) {
			kinds = append(kinds, pick(g, columns...).kind)
		}
	}
	return kinds
}

func (g *generator) outputs(kinds []kind, s *scope) []term {
	s.plain = s.plain || g.names > 5
	var outputs []term
	for _, k := range g.wanted(kinds, s.columns) {
		outputs = append(outputs, g.expression(k, s, pick(g, 0, 0, 0, 0, 1, 2)))
	}
	return outputs
}

func (g *generator) project(modifier string, outputs []term, source relation) relation {
	return relation{sql: "SELECT " + modifier + selectList(outputs) + source.sql, columns: outputs, rows: source.rows}
}

func selectList(outputs []term) string {
	items := make([]string, len(outputs))
	for i, output := range outputs {
		items[i] = fmt.Sprintf("%s AS c%d", output.sql, i+1)
	}
	return strings.Join(items, ", ")
}

func list(terms []term) string {
	items := make([]string, len(terms))
	for i, t := range terms {
		items[i] = t.sql
	}
	return strings.Join(items, ", ")
}

func (g *generator) grouped(kinds []kind, source relation) relation {
	rows := source.scope(nil)
	keys := some(g, pick(g, 0, 1, 1, 1, 2), source.columns)
	if len(keys) > 0 {
		source.sql += " GROUP BY " + list(keys)
	} else {
		source.rows = 1
	}
	var outputs []term
	for i, k := range g.wanted(kinds, source.columns) {
		if i < len(keys) && keys[i].kind == k {
			outputs = append(outputs, keys[i])
		} else {
			outputs = append(outputs, g.aggregate(k, rows))
		}
	}
	if g.chance(0.25) {
		tested := append(slices.Clone(keys), g.aggregate(integer, rows))
		source.sql += " HAVING " + g.predicate(&scope{columns: tested, plain: true}, 1)
	}
	if kinds == nil && len(keys) > 0 && g.chance(0.7) {
		outputs = slices.Concat(keys, outputs)
	}
	return g.project("", outputs, source)
}

// windowed returns a query with a window function or DISTINCT ON. Where the order
// of rows matters it is by every column, so only rows that are the same can tie.
func (g *generator) windowed(kinds []kind, depth int) relation {
	if kinds == nil {
		kinds = g.kinds(g.between(1, 3))
	}
	input := g.derived(g.query(append(g.kinds(1), kinds...), nil, max(0, depth-1)))
	source := relation{sql: " FROM " + input.sql, rows: input.rows}
	outputs := slices.Clone(input.columns[1:])
	var terms []string
	for _, c := range some(g, len(input.columns), input.columns) {
		terms = append(terms, c.sql+g.direction())
	}
	total := strings.Join(terms, ", ")
	group := input.columns[0].sql
	if g.chance(0.2) {
		source.sql += " ORDER BY " + group + ", " + total
		firsts := g.derived(g.project("DISTINCT ON ("+group+") ", outputs, source))
		source.sql = " FROM " + firsts.sql
		return g.project("", firsts.columns, source)
	}
	over := " OVER (" + pick(g, "", "PARTITION BY "+group+" ")
	at := g.IntN(len(outputs))
	switch target, choice := outputs[at], g.IntN(8); {
	case choice < 3 && target.kind == integer:
		outputs[at].sql = pick(g, "row_number()"+over+"ORDER BY "+total, "ntile(3)"+over+"ORDER BY "+total,
			"rank()"+over+"ORDER BY "+terms[0], "dense_rank()"+over+"ORDER BY "+terms[0]) + ")"
	case choice < 4:
		outputs[at].sql = pick(g, "lag(", "lead(") + target.sql + pick(g, ")", ", 2)") + over + "ORDER BY " + total + ")"
	case choice == 4:
		outputs[at].sql = pick(g, "first_value(", "last_value(") + target.sql + ")" + over + "ORDER BY " + total + g.frame() + ")"
	default:
		outputs[at] = g.call(target.kind, input.scope(nil), "", over+pick(g, "", "ORDER BY "+terms[0], "ORDER BY "+total+g.frame())+")")
	}
	outputs[at].share = 1
	return g.project("", outputs, source)
}

func (g *generator) frame() string {
	return " ROWS BETWEEN " + pick(g, "UNBOUNDED PRECEDING AND CURRENT ROW", "2 PRECEDING AND CURRENT ROW",
		"1 PRECEDING AND 1 FOLLOWING", "CURRENT ROW AND UNBOUNDED FOLLOWING", "3 PRECEDING AND 1 PRECEDING")
}

func (g *generator) combined(kinds []kind, depth int) relation {
	left := g.query(kinds, nil, max(0, depth-1))
	kinds = nil
	for _, c := range left.columns {
		kinds = append(kinds, c.kind)
	}
	right := g.query(kinds, nil, max(0, depth-1))
	operator := pick(g, "UNION ALL", "UNION ALL", "UNION", "UNION", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL")
	for i := range left.columns {
		left.columns[i].share = max(left.columns[i].share, right.columns[i].share)
	}
	left.sql, left.rows = "("+left.sql+") "+operator+" ("+right.sql+")", left.rows+right.rows
	return left
}

// order sorts by all of n output columns.
func (g *generator) order(n int) string {
	var terms []string
	for _, i := range g.Perm(n) {
		terms = append(terms, fmt.Sprint(i+1, g.direction()))
	}
	return " ORDER BY " + strings.Join(terms, ", ")
}

func (g *generator) direction() string {
	return pick(g, "", "", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST")
}
