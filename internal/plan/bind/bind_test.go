package bind

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// The first column of each table is its key, and NOT NULL.
var schemas = map[string]string{
	"hives": "id int, yard int, frames int, Breed text",
	"crops": "hive int, yard int, kg decimal(6,1), day date",
	"kits":  `id int, parts struct(Code int, n int)[], box struct(w int), "box.w" text, v int, "V" int`,
}

func lookUp(name sql.Name) (plan.Table, error) {
	names := []string{"hives", "crops", "kits"}
	i, err := name.Find("table", names)
	if err != nil {
		return plan.Table{}, err
	}
	fields, err := sql.ParseColumns(schemas[names[i]])
	meta := &catalog.Table{Name: names[i], Schema: catalog.Schema{Key: []int{0}}}
	for j, field := range fields {
		meta.Fields = append(meta.Fields, catalog.Field{Name: field.Name, Type: field.Type, NotNull: j == 0})
	}
	meta.Fields[0].Aliases = []string{"serial"}
	return plan.Table{Name: meta.Name, ID: meta.Name, Key: meta.Key, Meta: meta}, err
}

func bindText(text string) (q *plan.Query, err error) {
	statements, err := sql.Parse(text)
	if err != nil {
		return nil, err
	}
	days := expr.Literal(vector.ListOf(vector.TextType), vector.Value{Items: []vector.Value{{Text: "2030-01-01"}, vector.NullValue}})
	env := Env{Table: lookUp, Params: []*expr.Expr{expr.Text("2030-01-01"), days}, Now: time.Unix(0, 0)}
	switch statement := statements[0].(type) {
	case *sql.Insert:
		q, _, err = Insert(env, statement)
	case *sql.Update:
		q, _, err = Update(env, statement)
	case *sql.Delete:
		q, _, err = Delete(env, statement)
	default:
		q, err = Query(env, statement.(*sql.Query))
	}
	return q, err
}

// checkStrict holds a plan to the rules of its package: each node has one parent, and each ID one source.
func checkStrict(t *testing.T, q *plan.Query) {
	t.Helper()
	defined := map[expr.ColumnID]bool{}
	for _, node := range q.Nodes() {
		supplied := idSet(slices.Concat(each(node.Inputs, func(input *plan.Node) []plan.Column { return input.Columns })...))
		for _, c := range node.Columns {
			if !supplied[c.ID] && defined[c.ID] || c.ID > q.LastColumn {
				t.Errorf("column %d is defined twice, or is past the last", c.ID)
			}
			defined[c.ID] = defined[c.ID] || !supplied[c.ID]
		}
		for _, e := range ownExprs(node) {
			if slices.ContainsFunc(e.Columns(), func(id expr.ColumnID) bool { return !supplied[id] }) {
				t.Errorf("%s reads a column that no input has", e)
			}
		}
	}
}

// shape spells a plan's operators, leaving out Project and Filter.
func shape(q *plan.Query) string {
	var spell func(*plan.Node) string
	spell = func(node *plan.Node) string {
		inputs := strings.Join(each(node.Inputs, spell), " ")
		switch {
		case node.Scan != nil:
			return node.Scan.Table.Name
		case node.Shared != nil:
			return fmt.Sprint("#", node.Shared.Index)
		case node.Join != nil:
			return fmt.Sprintf("%s(%s)", node.Join.Kind, inputs)
		case node.Aggregate != nil:
			return fmt.Sprintf("group%d(%s)", len(node.Aggregate.Groups), inputs)
		}
		for name, is := range map[string]bool{
			"union": node.Union != nil, "window": node.Window != nil, "unnest": node.Unnest != nil, "write": node.Write != nil,
			"delete": node.Delete != nil, "inbound": node.Inbound != nil, "values": node.Values != nil,
		} {
			if is {
				return name + "(" + inputs + ")"
			}
		}
		return inputs
	}
	return strings.Join(each(append([]*plan.Node{q.Root}, q.Shared...), spell), "; ")
}

func TestShapes(t *testing.T) {
	cases := [][2]string{
		{"SELECT 1 FROM hives WHERE EXISTS (SELECT 1 FROM crops WHERE hive = id AND kg <> frames)", "semi(hives crops)"},
		{"SELECT NOT EXISTS (SELECT 1 FROM crops WHERE hive = id LIMIT 1) FROM hives", "mark(hives crops)"},
		{"SELECT 1 FROM hives WHERE id NOT IN (SELECT hive FROM crops)", "anti(hives crops)"},
		{"SELECT 1 FROM hives WHERE yard NOT IN (SELECT yard FROM crops)", "anti(anti(hives #0) group1(#0)); crops"},
		{"SELECT 1 FROM crops LEFT JOIN hives ON id = hive WHERE id NOT IN (SELECT id FROM kits)", "anti(anti(left(crops hives) #0) group1(#0)); kits"},
		{"SELECT 1 FROM hives WHERE id > ALL (SELECT hive FROM crops)", "anti(hives group0(crops))"},
		{"SELECT 1 FROM hives h WHERE frames < (SELECT 0.2 * avg(kg) FROM crops c, kits k WHERE hive = h.id AND c.yard = h.yard)", "left(hives group2(inner(crops kits)))"},
		{"SELECT (SELECT count(*) FROM crops WHERE kg > frames) FROM hives", "left(#0 group1(inner(crops group1(#0)))); hives"},
		{"SELECT 1 FROM hives, LATERAL (SELECT kg FROM crops WHERE hive = id ORDER BY kg LIMIT 2) c", "inner(#0 window(inner(crops group1(#0)))); hives"},
		{"SELECT p.code FROM kits LEFT JOIN unnest(parts) p ON true", "unnest(kits)"},
		{"WITH once AS (TABLE hives), never AS (TABLE kits), twice AS (TABLE crops) SELECT 1 FROM once, twice a, twice b", "inner(inner(hives #0) #0); crops"},
		{"SELECT count(DISTINCT kg), sum(kg) FROM crops GROUP BY hive", "group1(group2(crops))"},
		{"SELECT id + 1 AS x, hives.id + 1 AS x, yard AS y, yard AS y FROM hives GROUP BY x, y", "group2(hives)"},
		{"SELECT count(*) FROM crops GROUP BY ROLLUP (hive)", "union(group1(#0) group0(#0)); crops"},
		{"SELECT id FROM hives UNION ALL SELECT id FROM kits UNION ALL SELECT hive FROM crops", "union(hives kits crops)"},
		{"INSERT INTO crops (day, serial) VALUES ($1, 1), (DEFAULT, '2')", "write(values())"},
		{"SELECT 1 FROM crops WHERE day = ANY ($2) OR day > ALL ($2)", "crops"},
		{"UPDATE hives SET frames = 1", "union(delete(#0) write(#0)); hives"},
		{"DELETE FROM hives USING crops WHERE hive = id", "delete(group1(inner(hives crops)))"},
	}
	for _, c := range cases {
		q, err := bindText(c[0])
		if err != nil {
			t.Errorf("%s: %v", c[0], err)
			continue
		}
		checkStrict(t, q)
		if got := shape(q); got != c[1] {
			t.Errorf("%s:\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestLongListsComputeEachValueOnce(t *testing.T) {
	const count = 7000
	var keys, sums []string
	for i := range count {
		keys, sums = append(keys, fmt.Sprint("yard + ", i+1)), append(sums, fmt.Sprintf("max(frames + %d)", i%1000+1))
	}
	list := strings.Join(keys, ", ")
	q, err := bindText(fmt.Sprintf("SELECT %s FROM hives GROUP BY %s, %s ORDER BY %s", list, list, list, strings.Join(sums, ", ")))
	if err != nil {
		t.Fatal(err)
	}
	nodes := q.Nodes()
	aggregate := nodes[slices.IndexFunc(nodes, func(node *plan.Node) bool { return node.Aggregate != nil })].Aggregate
	if len(aggregate.Groups) != count || len(aggregate.Calls) != 1000 {
		t.Errorf("got %d keys and %d calls", len(aggregate.Groups), len(aggregate.Calls))
	}
}

func TestOutputColumns(t *testing.T) {
	cases := [][2]string{
		{`SELECT BREED, breed::text, breed AS Kind, 1 AS "One", serial, NULL FROM HIVES`, "Breed text, Breed text, kind text, One integer, serial integer, ?column? text"},
		{"SELECT count(*), sum(hive), sum(kg), avg(hive), (SELECT max(frames) FROM hives) FROM crops", "count bigint, sum bigint, sum decimal(38,1), avg double precision, max integer"},
		{`SELECT parts.code, parts[1].n, box.w, "box.w", k.box.*, "V" FROM kits k`, "Code integer[], n integer, w integer, box.w text, w integer, V integer"},
		{"SELECT p.*, p FROM kits, unnest(parts) WITH ORDINALITY p", "Code integer, n integer, ordinality bigint, p struct(Code integer, n integer)"},
		{"SELECT * FROM hives JOIN crops USING (yard)", "yard integer, id integer, frames integer, Breed text, hive integer, kg decimal(6,1), day date"},
		{"SELECT ARRAY[[1], [2]]::bigint[], ARRAY[]::date[] AS none", "array bigint[][], none date[]"},
		{"SELECT '1'::int, CASE WHEN true THEN 1 END, current_date, EXISTS (SELECT 1)", "int4 integer, case integer, current_date date, exists boolean"},
	}
	for _, c := range cases {
		q, err := bindText(c[0])
		if err != nil {
			t.Errorf("%s: %v", c[0], err)
			continue
		}
		if got := strings.Join(each(q.Root.Columns, func(c plan.Column) string { return c.Name + " " + c.Type.String() }), ", "); got != c[1] {
			t.Errorf("%s:\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestErrors(t *testing.T) {
	doubling := "frames"
	for range 30 {
		doubling = "((" + doubling + " BETWEEN 0 AND 9)::int)"
	}
	// A ‸ marks the place that the error must give.
	cases := []struct {
		text    string
		code    fault.Code
		message string
	}{
		{"SELECT ‸frame FROM hives", fault.NotFound, `did you mean "frames"`},
		{`SELECT ‸"breed" FROM hives`, fault.NotFound, `did you mean "Breed"`},
		{"SELECT h.‸kg FROM hives h, crops", fault.NotFound, `column "kg"`},
		{"SELECT ‸hives.id FROM hives h", fault.NotFound, `"hives"`},
		{"SELECT parts.‸cod FROM kits", fault.NotFound, `did you mean "Code"`},
		{"SELECT 1 FROM ‸hive", fault.NotFound, `did you mean "hives"`},
		{"SELECT 1 FROM hives, (SELECT ‸frames) f", fault.NotFound, "frames"},
		{"SELECT 1 FROM hives JOIN crops USING (‸id)", fault.NotFound, "right side"},
		{"SELECT ‸yard FROM hives, crops", fault.Invalid, "ambiguous"},
		{"SELECT id AS x, yard AS x FROM hives GROUP BY ‸x", fault.Invalid, "ambiguous"},
		{"SELECT ‸v FROM kits", fault.Invalid, `write "v" or "V"`},
		{"SELECT 1 FROM hives, ‸hives", fault.Invalid, "more than once"},
		{"SELECT max(id), ‸id FROM hives", fault.Invalid, "GROUP BY"},
		{"SELECT (SELECT 1 FROM crops WHERE hive = ‸id) FROM hives GROUP BY yard", fault.Invalid, "GROUP BY"},
		{"SELECT 1 FROM hives WHERE ‸count(*) > 1", fault.Invalid, "not allowed in WHERE"},
		{"SELECT sum(‸count(*)) FROM hives", fault.Invalid, "argument of an aggregate"},
		{"SELECT 1 FROM hives HAVING ‸rank() OVER () > 1", fault.Invalid, "not allowed in HAVING"},
		{"SELECT 1 FROM hives WHERE ‸frames", fault.Invalid, "boolean"},
		{"SELECT id FROM hives ORDER BY ‸2", fault.Invalid, "not in the select list"},
		{"SELECT DISTINCT id FROM hives ORDER BY ‸yard", fault.Invalid, "DISTINCT"},
		{"SELECT ‸lower(DISTINCT breed) FROM hives", fault.Invalid, "not a known aggregate"},
		{"SELECT ‸$3", fault.Invalid, "no value"},
		{"SELECT 1 LIMIT ‸-1", fault.Invalid, "negative"},
		{"SELECT 1 LIMIT ‸(SELECT 1)", fault.Unsupported, "LIMIT"},
		{"SELECT ‸count(DISTINCT id) OVER () FROM hives", fault.Unsupported, "DISTINCT"},
		{"SELECT ‸corr(id, yard) FROM hives", fault.Unsupported, "corr"},
		{"INSERT INTO hives (id, yard) VALUES (‸1)", fault.Invalid, "1 values for 2 columns"},
		{"UPDATE hives SET id = 1, ‸serial = 2", fault.Invalid, "more than once"},
		{"SELECT " + doubling + " FROM hives", fault.TooLarge, "terms"},
		{"SELECT 1 FROM hives h WHERE " + strings.Repeat("yard NOT IN (SELECT yard FROM crops WHERE kg = h.id AND ", 40) + "true" + strings.Repeat(")", 40), fault.TooLarge, "complex"},
	}
	for _, c := range cases {
		before, after, marked := strings.Cut(c.text, "‸")
		_, err := bindText(before + after)
		if err == nil {
			t.Errorf("%.80s: no error", c.text)
			continue
		}
		got := fault.From(err)
		if got.Code != c.code || marked && got.Position != len(before)+1 || !strings.Contains(got.Message, c.message) {
			t.Errorf("%.80s: got %s at %d: %s", c.text, got.Code, got.Position, got.Message)
		}
	}
}

func TestLoad(t *testing.T) {
	cases := []struct {
		columns string
		upsert  bool
		want    string
	}{
		{"breed text, SERIAL bigint", false, "write(inbound())"},
		{"id int", true, "union(group1(#0) delete(semi(hives #0)) write(#0)); inbound()"},
		{"yard int", true, `an upsert needs the key column "id", which the rows lack`},
		{"id int, yards int", false, `in table "hives", column "yards" does not exist; did you mean "yard"?`},
	}
	table, _ := lookUp(sql.Name{Text: "hives"})
	for _, c := range cases {
		fields, _ := sql.ParseColumns(c.columns)
		q, err := Load(table, fields, c.upsert)
		got := fmt.Sprint(err)
		if err == nil {
			checkStrict(t, q)
			got = shape(q)
		}
		if got != c.want {
			t.Errorf("%s: got %s", c.columns, got)
		}
	}
}

func TestApproximateAggregatesAskStatisticsOnlyOfWholeTables(t *testing.T) {
	env := Env{Table: lookUp, Survey: func(*catalog.Table, catalog.Question) (catalog.Findings, error) {
		return catalog.Findings{Answered: true, Answers: []catalog.Answer{{Known: true, Value: vector.Value{Int: 7}}}}, nil
	}}
	for text, want := range map[string]string{
		"SELECT approx_count_distinct(yard), approx_percentile(frames, 0.5) FROM hives": "values()",
		"SELECT approx_count_distinct(yard) FROM hives WHERE id > 1":                    "group0(group1(hives))",
		"SELECT approx_count_distinct(yard) FROM hives GROUP BY id":                     "group1(group2(hives))",
	} {
		statements, _ := sql.Parse(text)
		if q, err := Query(env, statements[0].(*sql.Query)); err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := shape(q); got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}
