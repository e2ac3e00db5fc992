package gen

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/joinbus/joinbus/tests/internal/script"
)

type table struct {
	name   string
	fields []field // the first is id, which is never NULL
	key    []string
	rows   int
}

// field is a column and how its values are drawn.
type field struct {
	name, typ string
	kind      kind
	distinct  int
	nulls     float64
	skewed    bool // one value fills half of the rows
	ascending bool // values follow id, so blocks cover narrow ranges
}

// share estimates the part of the rows that hold the most common value.
func (f field) share() float64 {
	if f.skewed || f.kind == boolean {
		return max(0.5, f.nulls)
	}
	return max(1/float64(f.distinct), f.nulls*f.nulls)
}

func (g *generator) schema(large bool) []script.Step {
	var steps []script.Step
	for i := range g.between(3, 5) {
		t := &table{name: fmt.Sprint("t", i), rows: pick(g, 1, 4, 8, 8, 12, 12, 16, 20, 20, 30, 40)}
		switch {
		case large && i < 2:
			t.rows = g.between(2000, 9000)
		case large && i == 2:
			t.rows = g.between(50, 400)
		case i > 2 && g.chance(0.2):
			t.rows = 0
		}
		g.fields(t)
		g.tables = append(g.tables, t)
		load := g.load(t, "", 0, t.rows)
		if g.chance(0.2) {
			load.SortBy = []string{pick(g, t.fields...).name}
		}
		steps = append(steps, script.Step{Load: load})
	}
	return steps
}

func (g *generator) fields(t *table) {
	t.fields = []field{{name: "id", typ: "integer", kind: integer, distinct: max(1, t.rows), ascending: true}}
	used := map[kind]int{}
	for range g.between(2, 5) {
		k := g.kind()
		used[k]++
		t.fields = append(t.fields, field{
			// Tables share these names, which USING and NATURAL need.
			name:      fmt.Sprint([]string{"i", "n", "f", "s", "d", "ts", "b"}[k], used[k]),
			typ:       pick(g, typeNames[k]...),
			kind:      k,
			distinct:  pick(g, 1, 3, 4, 5, 6, 8, 8, 12, max(6, t.rows/8), max(6, t.rows/2), max(6, t.rows)),
			nulls:     g.nullShare(),
			skewed:    g.chance(0.2),
			ascending: g.chance(0.15),
		})
	}
	switch g.IntN(4) {
	case 0:
		t.key = []string{"id"}
	case 1, 2:
		for _, f := range some(g, pick(g, 1, 1, 1, 2), t.fields) {
			t.key = append(t.key, f.name)
		}
	}
}

func (g *generator) nullShare() float64 {
	if g.chance(0.03) {
		return 1
	}
	return pick(g, 0, 0, 0, 0.01, 0.15, 0.15, 0.15, 0.5)
}

// load draws the rows whose ids count up from first.
func (g *generator) load(t *table, mode string, first, rows int) *script.Load {
	var names, columns []string
	for _, f := range t.fields {
		names, columns = append(names, f.name), append(columns, f.name+" "+f.typ)
	}
	lines := []string{strings.Join(names, ",")}
	for id := first; id < first+rows; id++ {
		cells := []string{strconv.Itoa(id)}
		for _, f := range t.fields[1:] {
			cells = append(cells, g.cell(f, float64(id)/float64(t.rows+1)))
		}
		lines = append(lines, strings.Join(cells, ","))
	}
	return &script.Load{Table: t.name, Columns: strings.Join(columns, ", "), Key: t.key, Mode: mode, Format: "csv", Lines: lines}
}

func (g *generator) cell(f field, progress float64) string {
	n := g.IntN(f.distinct)
	switch {
	case g.chance(f.nulls):
		return ""
	case f.skewed && g.chance(0.5):
		n = 3
	case f.ascending:
		n = int(progress * float64(f.distinct))
	}
	switch cell := value(f.kind, n); {
	case f.kind == text:
		return `"` + cell + `"`
	case f.typ == "bigint" && g.chance(0.05):
		return strconv.Itoa(n + 1<<32) // the low half alone would match
	case f.kind == double && cell == "0" && g.chance(0.5):
		return "-0.0"
	default:
		return cell
	}
}

// change appends, upserts, deletes or inserts some rows, or rebuilds statistics.
func (g *generator) change() script.Step {
	t := pick(g, g.tables...)
	rows := g.between(1, 3+t.rows/10)
	switch choice := g.IntN(8); {
	case choice < 4 && slices.Equal(t.key, []string{"id"}):
		return script.Step{Load: g.load(t, "upsert", g.IntN(t.rows+1), rows)}
	case choice < 2:
		t.rows += rows
		return script.Step{Load: g.load(t, "append", t.rows-rows, rows)}
	case choice < 4:
		t.rows += rows
		return g.statement(func() string { return g.insert(t, rows) })
	case choice < 7:
		return g.statement(func() string {
			target := g.scan(t)
			return fmt.Sprintf("DELETE FROM %s WHERE %s AND %s.id %% 3 = %d",
				target.sql, g.predicate(target.scope(nil), 1), target.alias, g.IntN(3))
		})
	default:
		return g.statement(func() string { return "ANALYZE " + t.name })
	}
}

// insert copies some of the rows of a table that have a match in another.
func (g *generator) insert(t *table, rows int) string {
	source := g.scan(t)
	return fmt.Sprintf("INSERT INTO %s SELECT * FROM %s WHERE %s AND %s.id < %d",
		t.name, source.sql, g.subqueryTest(source.scope(nil), 1), source.alias, rows)
}
