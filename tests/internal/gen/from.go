package gen

import (
	"fmt"
	"slices"
	"strings"
)

// term is a column or an expression.
type term struct {
	sql   string
	kind  kind
	share float64 // the estimated part of the rows that hold its most common value
}

// relation is an item of FROM, or a whole query.
type relation struct {
	sql     string
	alias   string
	columns []term
	rows    float64 // a rough estimate
}

// scope is what an expression may read.
type scope struct {
	columns []term
	rows    float64
	outer   *scope
	plain   bool // no subquery may appear
}

func (r relation) scope(outer *scope) *scope {
	return &scope{columns: r.columns, rows: r.rows, outer: outer}
}

func (g *generator) scan(t *table) relation {
	r := relation{alias: g.alias("a"), rows: float64(t.rows)}
	r.sql = t.name + " AS " + r.alias
	for _, f := range t.fields {
		r.columns = append(r.columns, term{r.alias + "." + f.name, f.kind, f.share()})
	}
	return r
}

// named gives an alias to a source whose columns are c1, c2 and so on.
func (g *generator) named(source string, r relation) relation {
	r.alias = g.alias("a")
	r.sql, r.columns = source+" AS "+r.alias, slices.Clone(r.columns)
	for i := range r.columns {
		r.columns[i].sql = fmt.Sprintf("%s.c%d", r.alias, i+1)
	}
	return r
}

func (g *generator) derived(query relation) relation { return g.named("("+query.sql+")", query) }

func (g *generator) leaf(depth int) relation {
	switch choice := g.IntN(40); {
	case len(g.shared) > 0 && choice >= 24:
		shared := pick(g, g.shared...)
		return g.named(shared.alias, shared)
	case depth > 0 && choice < 9:
		return g.derived(g.query(g.kinds(g.between(1, 3)), nil, depth-1))
	case choice == 9:
		return g.values()
	case choice == 10:
		start, count := g.between(-2, 4), g.IntN(12)
		source := fmt.Sprintf("generate_series(%d, %d, %d)", start, start+count-1, g.between(1, 2))
		r := g.named(source, relation{columns: []term{{kind: integer, share: 0.2}}, rows: float64(count)})
		r.sql += "(c1)"
		return r
	case choice < 13:
		return g.derived(g.using())
	default:
		return g.scan(pick(g, g.tables...))
	}
}

func (g *generator) values() relation {
	kinds, rows := g.kinds(2), make([]string, g.between(1, 4))
	for i := range rows {
		rows[i] = "(" + g.literal(kinds[0]) + ", " + g.literal(kinds[1]) + ")"
	}
	r := g.named("(VALUES "+strings.Join(rows, ", ")+")", relation{
		columns: []term{{kind: kinds[0], share: 0.5}, {kind: kinds[1], share: 0.5}},
		rows:    float64(len(rows)),
	})
	r.sql += "(c1, c2)"
	return r
}

// using returns a query over a USING or NATURAL join that reads the merged column.
func (g *generator) using() relation {
	first, second := pick(g, g.tables...), pick(g, g.tables...)
	var common []field
	for _, f := range first.fields {
		if slices.ContainsFunc(second.fields, func(other field) bool { return other.name == f.name }) {
			common = append(common, f)
		}
	}
	key := pick(g, common...)
	left, right := g.scan(first), g.scan(second)
	join := fmt.Sprintf("%s %s %s USING (%s)", left.sql, g.joinKind(), right.sql, key.name)
	if g.chance(0.2) {
		join = fmt.Sprintf("%s NATURAL %s %s", left.sql, g.joinKind(), right.sql)
	}
	outputs := []term{{key.name, key.kind, key.share()}, pick(g, left.columns...), pick(g, right.columns...)}
	return relation{sql: "SELECT " + selectList(outputs) + " FROM " + join, columns: outputs, rows: g.joined(left.rows, right.rows, key.share())}
}

func (g *generator) joinKind() string {
	return pick(g, "JOIN", "JOIN", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")
}

// joined estimates the rows of a join in which that share of the pairs match.
func (g *generator) joined(left, right, share float64) float64 {
	rows := max(left*right*share, left, right)
	g.work = max(g.work, rows)
	return rows
}

// from joins that many leaves, in a tree of any shape.
func (g *generator) from(leaves, depth int) relation {
	if leaves == 1 {
		return g.leaf(depth)
	}
	split := pick(g, 1, 1, g.between(1, leaves-1))
	left, right := g.from(leaves-split, depth), g.from(split, depth)
	if split > 1 {
		right.sql = "(" + right.sql + ")"
	}
	r := relation{columns: slices.Concat(left.columns, right.columns)}
	if g.chance(0.04) {
		r.sql, r.rows = left.sql+" CROSS JOIN "+right.sql, g.joined(left.rows, right.rows, 1)
		return r
	}
	condition, share := g.match(left.columns, right.columns)
	r.sql = fmt.Sprintf("%s %s %s ON %s", left.sql, g.joinKind(), right.sql, condition)
	r.rows = g.joined(left.rows, right.rows, share)
	return r
}

// match returns a join condition and the estimated share of pairs that it must look at.
func (g *generator) match(left, right []term) (string, float64) {
	var parts []string
	share := 1.0
	both := &scope{columns: slices.Concat(left, right), plain: true}
	switch a, b := g.pair(left, right); g.IntN(20) {
	case 0:
		parts = append(parts, a.sql+pick(g, " < ", " <= ", " > ", " >= ", " <> ")+b.sql)
	case 1:
		high := g.expression(b.kind, &scope{columns: right, plain: true}, 1)
		parts = append(parts, fmt.Sprintf("%s BETWEEN %s AND %s", a.sql, b.sql, high.sql))
	case 2:
		parts = append(parts, fmt.Sprintf("(%s = %s OR %s)", a.sql, b.sql, g.predicate(both, 0)))
	default:
		for range pick(g, 1, 1, 1, 1, 1, 2) {
			parts = append(parts, a.sql+pick(g, " = ", " = ", " = ", " = ", " = ", " IS NOT DISTINCT FROM ")+b.sql)
			share = min(share, max(min(a.share, b.share), a.share*b.share*2))
			a, b = g.pair(left, right)
		}
	}
	if g.chance(0.25) {
		parts = append(parts, g.predicate(&scope{columns: pick(g, left, right, both.columns), plain: true}, 1))
	}
	return "(" + strings.Join(parts, ") AND (") + ")", share
}

// pair picks a term from each side that can be compared.
func (g *generator) pair(left, right []term) (a, b term) {
	a, b = pick(g, left...), pick(g, right...)
	for try := 0; try < 12 && a.kind.family() != b.kind.family(); try++ {
		a, b = pick(g, left...), pick(g, right...)
	}
	if a.kind.family() != b.kind.family() || g.chance(0.1) {
		b = g.expression(a.kind, &scope{columns: right, plain: true}, 1)
	}
	if g.chance(0.08) {
		a = g.expression(a.kind, &scope{columns: left, plain: true}, 1)
	}
	return a, b
}
