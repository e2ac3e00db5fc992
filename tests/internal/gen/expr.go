package gen

import (
	"fmt"
	"strings"
)

// column picks a column of a kind, or else a literal.
func (g *generator) column(k kind, s *scope) term {
	for _, i := range g.Perm(len(s.columns)) {
		if s.columns[i].kind == k {
			return s.columns[i]
		}
	}
	return term{g.literal(k), k, 1}
}

// expression returns an expression that cannot fail on the generated values.
func (g *generator) expression(k kind, s *scope, depth int) term {
	if depth == 0 || g.chance(0.2) {
		return g.column(k, s)
	}
	a, b := g.expression(k, s, depth-1), g.column(k, s).sql
	result := term{kind: k, share: 1}
	switch choice := g.IntN(12); {
	case choice == 0:
		result.sql = fmt.Sprintf("coalesce(%s, %s)", a.sql, pick(g, b, g.literal(k)))
	case choice == 1:
		result.sql = fmt.Sprintf("nullif(%s, %s)", a.sql, g.literal(k))
	case choice == 2:
		result.sql = fmt.Sprintf("CASE WHEN %s THEN %s%s END", g.predicate(s, depth-1), a.sql, pick(g, "", " ELSE "+b))
	case choice == 3:
		result.sql = fmt.Sprintf("%s(%s, %s)", pick(g, "least", "greatest"), a.sql, b)
	case choice == 4 && !s.plain:
		result.sql = g.scalarSubquery(k, s)
	case choice < 7 && k == integer:
		result.sql, result.share = fmt.Sprintf("(%s + %d)", a.sql, g.between(-2, 2)), a.share
	default:
		result.sql = g.function(k, s, a.sql, b)
	}
	return result
}

// function applies something particular to a kind to two terms of that kind.
func (g *generator) function(k kind, s *scope, a, b string) string {
	of := func(k kind) string { return g.column(k, s).sql }
	switch k {
	case integer:
		return pick(g, "("+a+" % 3)", "("+a+" / 2)", "(CAST("+a+" AS bigint) - "+b+")", "abs("+a+")", "(- "+a+")",
			"CAST("+a+" AS bigint)", "length("+of(text)+")", "CAST(extract(day FROM "+of(date)+") AS integer)",
			"CAST("+of(decimal)+" AS bigint)")
	case decimal:
		return pick(g, "("+a+" + "+b+")", "("+a+" * 2)", "("+a+" - 0.25)", "floor("+a+")", "round("+a+")",
			"CAST("+of(integer)+" AS decimal(18,2))")
	case double:
		return pick(g, "("+a+" - "+b+")", "(- "+a+")", "abs("+a+")", "CAST("+of(decimal)+" AS double precision)")
	case text:
		return pick(g, "("+a+" || "+b+")", "concat("+a+", "+b+")", "substr("+a+", 1, 1)", "replace("+a+", 'b', '')",
			"CAST("+of(integer)+" AS text)")
	case date:
		return pick(g, "("+a+" + 1)", "("+a+" - 2)", "CAST("+of(timestamp)+" AS date)")
	case timestamp:
		return pick(g, "("+a+" + INTERVAL '1 day')", "CAST(date_trunc('day', "+a+") AS timestamp)", "CAST("+of(date)+" AS timestamp)")
	default:
		return "(" + g.predicate(s, 0) + ")"
	}
}

func (g *generator) comparison() string { return pick(g, "=", "<>", "<>", "<", "<=", ">", ">=") }

func (g *generator) predicate(s *scope, depth int) string {
	if depth > 0 {
		switch choice := g.IntN(12); {
		case choice < 3:
			return "(" + g.predicate(s, depth-1) + pick(g, " AND ", " OR ", " OR ") + g.predicate(s, depth-1) + ")"
		case choice == 3:
			return "(" + g.predicate(s, depth-1) + ") " + pick(g, "IS NOT TRUE", "IS NOT FALSE", "IS NULL")
		case choice == 4:
			return "NOT (" + g.predicate(s, depth-1) + ")"
		case choice < 7 && !s.plain:
			return g.subqueryTest(s, depth-1)
		}
	}
	a := pick(g, s.columns...)
	if g.chance(0.2) {
		a = g.expression(a.kind, s, depth)
	}
	switch choice := g.IntN(12); {
	case choice < 2:
		return a.sql + pick(g, " IS NULL", " IS NOT NULL", " IS NOT NULL")
	case choice == 2:
		list := []string{g.literal(a.kind), g.literal(a.kind), g.literal(a.kind)}
		return a.sql + pick(g, " IN (", " NOT IN (") + strings.Join(list, ", ") + ")"
	case choice == 3:
		return fmt.Sprintf("%s %s %s AND %s", a.sql, pick(g, "BETWEEN", "NOT BETWEEN"), g.literal(a.kind), g.literal(a.kind))
	case choice == 4:
		return "(" + a.sql + " IS DISTINCT FROM " + g.literal(a.kind) + ")"
	case choice < 8 && a.kind == text:
		return a.sql + pick(g, " LIKE ", " NOT LIKE ") + pick(g, "'a%'", "'%b%'", "'_'", "'k%1'", "'a_c'", "'%'", "'depot%0002'")
	case choice < 7:
		a, b := g.pair(s.columns, s.columns)
		return a.sql + " " + g.comparison() + " " + b.sql
	case choice == 7 && a.kind.family() == integer:
		return a.sql + " " + g.comparison() + " " + g.literal(pick(g, integer, decimal))
	default:
		return a.sql + " " + g.comparison() + " " + g.literal(a.kind)
	}
}

// subqueryTest returns EXISTS, IN, ANY or ALL over a subquery, or a comparison with one.
func (g *generator) subqueryTest(s *scope, depth int) string {
	a := pick(g, s.columns...)
	var outer *scope
	if g.chance(0.35) {
		outer = s
	}
	switch choice := g.IntN(12); {
	case choice < 5:
		return pick(g, "EXISTS", "NOT EXISTS") + " (SELECT 1" + g.source(pick(g, s, s, s, outer), depth).sql + ")"
	case choice < 10:
		return a.sql + pick(g, " IN (", " NOT IN (") + g.query([]kind{a.kind}, outer, depth).sql + ")"
	case choice == 10:
		inner := g.query([]kind{a.kind}, outer, depth)
		g.joined(s.rows, inner.rows, 1)
		return fmt.Sprintf("%s %s %s (%s)", a.sql, g.comparison(), pick(g, "ANY", "ALL"), inner.sql)
	default:
		return a.sql + " " + g.comparison() + " " + g.scalarSubquery(a.kind, s)
	}
}

func (g *generator) scalarSubquery(k kind, s *scope) string {
	source := g.source(pick(g, s, s, nil), 0)
	if g.chance(0.2) {
		return fmt.Sprintf("(SELECT %s%s ORDER BY 1%s LIMIT 1)", g.column(k, source.scope(nil)).sql, source.sql, g.direction())
	}
	return "(SELECT " + g.aggregate(k, source.scope(nil)).sql + source.sql + ")"
}

// aggregate returns an aggregate call of a kind.
func (g *generator) aggregate(k kind, s *scope) term {
	suffix := ""
	if g.chance(0.12) {
		suffix = " FILTER (WHERE " + g.predicate(&scope{columns: s.columns, plain: true}, 0) + ")"
	}
	return g.call(k, s, pick(g, "", "", "", "", "DISTINCT "), suffix)
}

// call writes an aggregate, with a prefix inside its parentheses and a suffix after them.
func (g *generator) call(k kind, s *scope, prefix, suffix string) term {
	arg := g.expression(k, &scope{columns: s.columns, plain: true}, pick(g, 0, 0, 0, 1)).sql
	name, cast := pick(g, "min", "max"), ""
	switch choice := g.IntN(6); {
	case k == boolean:
		name = pick(g, "bool_and", "bool_or")
	case k == integer && choice < 2:
		name, prefix, arg = "count", "", "*"
	case k == integer && choice == 2:
		name, arg = "count", pick(g, s.columns...).sql
	case k == integer && choice == 3:
		name, cast = "sum", "bigint" // the engines give a sum of integers different types
	case k == decimal && choice < 3:
		name, cast = "sum", "decimal(24,4)"
	case k == double && choice < 3:
		name, arg = "sum", "CAST("+arg+" AS double precision)"
	}
	sql := name + "(" + prefix + arg + ")" + suffix
	if cast != "" {
		sql = "CAST(" + sql + " AS " + cast + ")"
	}
	return term{sql, k, 0.5}
}
