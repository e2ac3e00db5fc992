package gen

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/joinbus/joinbus/tests/internal/script"
)

const nestedColumns = "id integer, i1 integer, tags integer[], who struct(city text, zip integer), items struct(k integer, s text, marks integer[])[]"

// indexForms are the definitions that a nested table's indexes may have.
var indexForms = []string{
	"(tags) INCLUDE (id, i1)", "(tags) INCLUDE (id, i1, who)", "(items.k) INCLUDE (id, i1, items.s, who.city)", "(items.k, items.s) INCLUDE (id)",
	"(items.s) INCLUDE (id, items.k, tags)", "(items.marks) INCLUDE (id, items.k)", "(who.zip) INCLUDE (id, who.city)", "(i1)", "(who.city, tags) INCLUDE (id)",
}

// nested draws tables of arrays and structs, and queries that search them.
type nested struct {
	*generator
	distinct int // values of each field
}

// NestedRound is Round for tables with arrays, structs and indexes.
func NestedRound(seed uint64, queries int, large bool) []script.Step {
	g := nested{&generator{Rand: rand.New(rand.NewPCG(seed, 1))}, 7}
	var steps []script.Step
	for i := range 2 {
		t := &table{name: fmt.Sprint("n", i), rows: g.between(4, 30), key: pick(g.generator, []string{"id"}, []string{"id"}, []string{"i1"}, nil)}
		if large && i == 0 {
			t.rows, g.distinct = g.between(2000, 5000), 200
		}
		g.tables, steps = append(g.tables, t), append(steps, g.rows(t, "", 0, t.rows))
		for range g.IntN(12) {
			steps = append(steps, g.index(t))
		}
	}
	for range queries {
		if g.chance(0.15) {
			steps = append(steps, g.alteration(pick(g.generator, g.tables...)))
		}
		step := g.inBothDialects(g.question)
		step.Checked = true
		steps = append(steps, step)
	}
	return steps
}

// either is text that joinbus and DuckDB spell differently. It may not be nested.
func either(joinbus, duckdb string) string { return "«" + joinbus + "¦" + duckdb + "»" }

var spellings = regexp.MustCompile("«([^¦]*)¦([^»]*)»")

func (g nested) inBothDialects(draw func() string) script.Step {
	step := g.statement(draw)
	step.SQL, step.DuckDB = spellings.ReplaceAllString(step.SQL, "$1"), spellings.ReplaceAllString(step.SQL, "$2")
	return step
}

func (g nested) orNull(json string) string {
	if g.chance(0.12) {
		return "null"
	}
	return json
}

func (g nested) scalar(k kind) string {
	if k == text {
		return g.orNull(strconv.Quote(value(k, g.IntN(g.distinct))))
	}
	return g.orNull(value(k, g.IntN(g.distinct)))
}

func (g nested) array(element func() string) string {
	elements := make([]string, pick(g.generator, 0, 1, 1, 2, 2, 3, 4, 6))
	for i := range elements {
		elements[i] = element()
	}
	return g.orNull("[" + strings.Join(elements, ",") + "]")
}

func (g nested) rows(t *table, mode string, first, rows int) script.Step {
	number := func() string { return g.scalar(integer) }
	item := func() string {
		return g.orNull(fmt.Sprintf(`{"k":%s,"s":%s,"marks":%s}`, number(), g.scalar(text), g.array(number)))
	}
	load := &script.Load{Table: t.name, Columns: nestedColumns, Key: t.key, Mode: mode, Format: "jsonl"}
	for id := first; id < first+rows; id++ {
		who := g.orNull(fmt.Sprintf(`{"city":%s,"zip":%s}`, g.scalar(text), number()))
		load.Lines = append(load.Lines, fmt.Sprintf(`{"id":%d,"i1":%s,"tags":%s,"who":%s,"items":%s}`, id, number(), g.array(number), who, g.array(item)))
	}
	return script.Step{Load: load}
}

// index makes an index, brings it up to date or drops it. DuckDB has no part in that.
func (g nested) index(t *table) script.Step {
	form := g.IntN(len(indexForms))
	name := fmt.Sprint(t.name, "_", form)
	sql := fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s ON %s %s; REFRESH INDEX %[1]s", name, t.name, indexForms[form])
	if g.chance(0.1) {
		sql = "DROP INDEX IF EXISTS " + name
	}
	return g.inBothDialects(func() string { return either(sql, "SELECT 1") })
}

func (g nested) alteration(t *table) script.Step {
	rows := g.between(1, 2+t.rows/10)
	switch choice := g.IntN(20); {
	case choice == 0:
		return g.rows(t, "replace", 0, t.rows)
	case choice == 1 && slices.Equal(t.key, []string{"id"}):
		return g.rows(t, "upsert", g.IntN(t.rows+1), rows)
	case choice < 4:
		return g.inBothDialects(func() string {
			target := g.source(t)
			verb := pick(g.generator, "DELETE FROM "+target.sql, "UPDATE "+target.sql+" SET tags = ARRAY[1, 0, 1]")
			return fmt.Sprintf("%s WHERE %s AND %s.id %% 3 = 0", verb, g.test(target), target.alias)
		})
	case choice < 12:
		t.rows += rows
		return g.rows(t, "append", t.rows-rows, rows)
	default:
		return g.index(t)
	}
}

// arrayPath is an array column, or a member of its elements.
type arrayPath struct {
	column, member string
	kind           kind
}

// searchable is a relation and its arrays.
type searchable struct {
	relation
	arrays []arrayPath
}

func (g nested) source(t *table) searchable {
	a := g.alias("a")
	return searchable{
		relation{sql: t.name + " AS " + a, alias: a, rows: float64(t.rows), columns: []term{
			{a + ".id", integer, 0}, {a + ".id", integer, 0}, {a + ".id", integer, 0},
			{a + ".i1", integer, 0}, {a + ".who.zip", integer, 0}, {a + ".who.city", text, 0},
		}},
		[]arrayPath{{a + ".tags", "", integer}, {a + ".items", "k", integer}, {a + ".items", "s", text}},
	}
}

func (a arrayPath) sql() (joinbus, duckdb string) {
	if a.member == "" {
		return a.column, a.column
	}
	return a.column + "." + a.member, fmt.Sprintf("[e.%s FOR e IN %s]", a.member, a.column)
}

// holds is true or false, never NULL, since the engines differ on when membership is unknown.
func (g nested) holds(a arrayPath, x string) string {
	list, theirs := a.sql()
	element := strings.TrimSuffix("u.e."+a.member, ".")
	return either(pick(g.generator,
		fmt.Sprintf("coalesce(array_contains(%s, %s), false)", list, x),
		fmt.Sprintf("coalesce(%s = ANY (%s), false)", x, list),
		fmt.Sprintf("coalesce(%s IN (SELECT unnest(%s)), false)", x, list),
		fmt.Sprintf("EXISTS (SELECT 1 FROM unnest(%s) AS u(e) WHERE %s = %s)", a.column, element, x),
	), fmt.Sprintf("coalesce(list_contains(%s, %s), false)", theirs, x))
}

// test returns a condition on one relation.
func (g nested) test(r searchable) string {
	choice := g.IntN(10)
	if len(r.arrays) == 0 || choice < 2 {
		column := pick(g.generator, r.columns...)
		return pick(g.generator, column.sql+" = "+g.literal(column.kind), "("+g.predicate(&scope{columns: r.columns, plain: true}, 0)+")")
	}
	a := pick(g.generator, r.arrays...)
	list, theirs := a.sql()
	x, y := g.literal(a.kind), g.literal(a.kind)
	switch choice {
	case 2:
		return either(fmt.Sprintf("%s && ARRAY[%s, %s]", list, x, y), fmt.Sprintf("list_has_any(%s, [%s, %s])", theirs, x, y))
	case 3:
		return "(" + g.holds(a, x) + pick(g.generator, " OR ", " AND ", " AND NOT ") + g.holds(a, y) + ")"
	case 4:
		return either("cardinality("+list+")", "len("+theirs+")") + " < 2"
	default:
		return g.holds(a, x)
	}
}

// elements returns a subquery with a row for each item of a table, or for each mark of one.
func (g nested) elements(t *table) searchable {
	source, item := g.source(t), g.alias("u")
	opened := fmt.Sprintf("LATERAL unnest(%s.items) AS %s(e)", source.alias, item)
	from := source.sql + pick(g.generator, ", "+opened, ", "+opened, ", "+opened, " LEFT JOIN "+opened+" ON true")
	columns := []term{source.columns[0], {item + ".e.k", integer, 0}, {item + ".e.s", text, 0}}
	if g.chance(0.25) {
		mark := g.alias("u")
		from, columns[2] = fmt.Sprintf("%s, LATERAL unnest(%s.e.marks) AS %s(e)", from, item, mark), term{mark + ".e", integer, 0}
	}
	return searchable{relation: g.derived(relation{sql: "SELECT " + selectList(columns) + " FROM " + from, columns: columns, rows: 3 * source.rows})}
}

func (g nested) anySource() searchable {
	t := pick(g.generator, g.tables...)
	if g.chance(0.3) {
		return g.elements(t)
	}
	return g.source(t)
}

// link returns a condition between two relations, most often that an array of one holds a value of the other.
func (g nested) link(a, b searchable) string {
	if g.chance(0.5) {
		a, b = b, a
	}
	if len(a.arrays) == 0 || g.chance(0.15) {
		column := pick(g.generator, a.columns...)
		return column.sql + " = " + g.column(column.kind, b.scope(nil)).sql
	}
	array := pick(g.generator, a.arrays...)
	if len(b.arrays) > 0 && g.chance(0.3) {
		if other := pick(g.generator, b.arrays...); other.kind == array.kind {
			left, theirLeft := array.sql()
			right, theirRight := other.sql()
			return either(left+" && "+right, fmt.Sprintf("list_has_any(%s, %s)", theirLeft, theirRight))
		}
	}
	return g.holds(array, g.column(array.kind, b.scope(nil)).sql)
}

func (g nested) question() string {
	r := g.anySource()
	conditions := []string{"true"}
	if g.chance(0.6) {
		conditions = append(conditions, g.test(r))
	}
	outputs := some(g.generator, g.between(1, 2), r.columns)
	listed := g.chance(0.2) // the joins' conditions are in WHERE
	for range pick(g.generator, 0, 0, 1, 1, 1, 2) {
		other := g.anySource()
		on := g.link(r, other)
		if g.chance(0.3) {
			on += " AND " + pick(g.generator, g.test(other), g.test(r), r.columns[0].sql+" <> "+other.columns[0].sql)
		}
		g.joined(r.rows, other.rows, 0.1)
		switch exists := "EXISTS (SELECT 1 FROM " + other.sql + " WHERE " + on + ")"; g.IntN(8) {
		case 0, 1:
			conditions = append(conditions, pick(g.generator, "", "NOT ")+exists)
		case 2:
			outputs = append(outputs, term{sql: exists})
		default:
			kind := g.joinKind()
			if listed {
				kind, on, conditions = "JOIN", "true", append(conditions, on)
			}
			r.sql, r.rows = r.sql+" "+kind+" "+other.sql+" ON "+on, max(r.rows, r.rows*other.rows/10)
			r.columns, r.arrays = slices.Concat(r.columns, other.columns), slices.Concat(r.arrays, other.arrays)
			outputs = append(outputs, pick(g.generator, other.columns...))
		}
	}
	if len(r.arrays) > 0 {
		array, item := pick(g.generator, r.arrays...), g.alias("u")
		member := strings.TrimSuffix("."+array.member, ".")
		switch opened := fmt.Sprintf("LATERAL unnest(%s) AS %s(e)", array.column, item); g.IntN(16) {
		case 0:
			outputs = append(outputs, term{sql: array.column})
		case 1:
			outputs = append(outputs, term{sql: array.column + "[2]" + member}, term{sql: array.column + " IS NULL"})
		case 2:
			r.sql, outputs = r.sql+" LEFT JOIN "+opened+" ON true", append(outputs, term{sql: item + ".e" + member})
		case 3, 4:
			r.sql, conditions = r.sql+", "+opened, append(conditions, item+".e"+member+" = "+g.column(array.kind, r.scope(nil)).sql)
		}
	}
	if g.chance(0.1) {
		outputs = []term{{sql: "count(*)"}}
	}
	return "SELECT " + selectList(outputs) + " FROM " + r.sql + " WHERE " + strings.Join(conditions, " AND ")
}
