package sql

import (
	"reflect"
	"strings"
	"testing"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

func TestRefusals(t *testing.T) {
	// A ‸ marks the place that the error must give.
	cases := []struct {
		text    string
		code    fault.Code
		message string
	}{
		{`SELECT "é", a b ‸Third`, fault.Syntax, `at or near "Third"`},
		{"SELECT 1 +‸", fault.Syntax, "end of input"},
		{"SELECT 1; SELECT ‸'open", fault.Syntax, "unterminated"},
		{"SELECT 1‸\x00 WHERE false", fault.Syntax, "NUL"},
		{"‸WITH RECURSIVE r AS (SELECT 1) SELECT * FROM r", fault.Unsupported, "WITH RECURSIVE"},
		{"SELECT a FROM t ‸FOR UPDATE", fault.Unsupported, "FOR UPDATE"},
		{"SELECT a ‸INTO u FROM t", fault.Unsupported, "SELECT INTO"},
		{"SELECT a FROM t TABLESAMPLE ‸system (1)", fault.Unsupported, "TABLESAMPLE"},
		{"SELECT a FROM ‸other.t", fault.Unsupported, "schema other"},
		{"SELECT a FROM t ORDER BY a ‸USING >", fault.Unsupported, "USING"},
		{"SELECT sum(a) OVER (ROWS 1 PRECEDING ‸EXCLUDE TIES) FROM t", fault.Unsupported, "EXCLUDE"},
		{`SELECT a ‸COLLATE "de_DE" FROM t`, fault.Unsupported, "collation de_DE"},
		{"SELECT f(‸a => 1)", fault.Unsupported, "named argument"},
		{"SELECT ‸xmlconcat(a)", fault.Unsupported, "XML"},
		{"SELECT ‸b'01'", fault.Unsupported, "bit string"},
		{"SELECT a::‸jsonb", fault.Unsupported, "jsonb"},
		{"SELECT a::‸intger", fault.NotFound, `did you mean "integer"`},
		{"SELECT a::‸decimal(39)", fault.Invalid, "precision"},
		{"INSERT INTO t VALUES (1) ON ‸CONFLICT DO NOTHING", fault.Unsupported, "ON CONFLICT"},
		{"DELETE FROM t ‸RETURNING a", fault.Unsupported, "RETURNING"},
		{"CREATE TABLE t (a int ‸UNIQUE)", fault.Unsupported, "UNIQUE"},
		{"CREATE TABLE t (a int ‸CHECK (a > 0))", fault.Unsupported, "CHECK"},
		{"CREATE TEMP TABLE ‸t (a int)", fault.Unsupported, "temporary"},
		{"CREATE TABLE t (a int) WITH (‸fillfactor = 1)", fault.Unsupported, "fillfactor"},
		{"CREATE TABLE t (a int PRIMARY KEY) WITH (‸key = 'a')", fault.Invalid, "more than one key"},
		{"‸CREATE VIEW v AS SELECT 1", fault.Unsupported, "CREATE VIEW is"},
		{"‸BEGIN", fault.Unsupported, "BEGIN"},
		{"EXPLAIN (‸FORMAT json) SELECT 1", fault.Unsupported, "format"},
		{"SELECT " + strings.Repeat("(", maxNesting) + "‸(1", fault.TooLarge, "nests"},
		{"SELECT 1" + strings.Repeat("+1", maxChain) + "‸+1", fault.TooLarge, "chains"},
		{"SELECT " + strings.Repeat("NOT ", maxChain) + "‸NOT true", fault.TooLarge, "chains"},
		{"SELECT ‸" + strings.Repeat("x", maxName+1), fault.TooLarge, "name"},
		{"SELECT '" + strings.Repeat("x", MaxLength) + "'", fault.TooLarge, "limit"},
		{"SELECT 1 GROUP BY ‸CUBE (a, b, c, d, e, f, g, h, i)", fault.TooLarge, "grouping sets"},
	}
	for _, c := range cases {
		before, after, marked := strings.Cut(c.text, "‸")
		position := vector.Bit(marked) * (len([]rune(before)) + 1)
		_, err := Parse(before + after)
		if err == nil {
			t.Errorf("%.80s: no error", c.text)
			continue
		}
		got := fault.From(err)
		if got.Code != c.code || got.Position != position || !strings.Contains(got.Message, c.message) {
			t.Errorf("%.80s: got %s at %d: %s", c.text, got.Code, got.Position, got.Message)
		}
	}
}

func TestParserDoesNotBacktrackWithoutBound(t *testing.T) {
	for _, around := range [][2]string{{"((SELECT ", ") + 1)"}, {"substring(", ", 1)"}, {"((SELECT * FROM ", ") a CROSS JOIN b)"}} {
		for depth, refused := range map[int]bool{8: false, 40: true} {
			text := strings.Repeat(around[0], depth) + "x" + strings.Repeat(around[1], depth)
			if strings.Contains(text, "FROM") {
				text = "* FROM " + text
			}
			if _, err := Parse("SELECT " + text); (err != nil) != refused || refused && fault.From(err).Code != fault.TooLarge {
				t.Errorf("%s, %d deep: %v", around[0], depth, err)
			}
		}
	}
}

func TestStatements(t *testing.T) {
	long := strings.Repeat("n", 100)
	part := vector.StructOf(vector.Field{Name: "Code", Type: vector.IntegerType})
	cases := map[string]Statement{
		"analyze table T":                        &Analyze{Name{15, "t", false}},
		`/* first */ DESCRIBE "a""B";`:           &Describe{Table: Name{22, `a"B`, true}},
		"show stats for t":                       &ShowStatistics{Name{16, "t", false}},
		"SHOW TABLES":                            &ShowTables{},
		"DROP TABLE IF EXISTS public." + long:    &DropTable{Name{29, long, false}, true},
		"ALTER TABLE t ADD ALIAS b FOR a":        &AddAlias{Name{13, "t", false}, Name{31, "a", false}, Name{25, "b", false}},
		`ALTER TABLE t RENAME COLUMN a TO "B b"`: &RenameColumn{Name{13, "t", false}, Name{29, "a", false}, Name{34, "B b", true}},
		"CREATE TABLE t (p struct(Code int)[], k text PRIMARY KEY) WITH (sort_by = 'p')": &CreateTable{
			Table:   Name{14, "t", false},
			Columns: []ColumnDef{{Name: Name{17, "p", false}, Type: vector.ListOf(part)}, {Name: Name{39, "k", false}, Type: vector.TextType, NotNull: true}},
			Key:     []Name{{39, "k", false}},
			SortBy:  []Name{{65, "p", false}},
		},
	}
	for text, want := range cases {
		if got, err := Parse(text); err != nil || !reflect.DeepEqual(got, []Statement{want}) {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}

func TestParseColumns(t *testing.T) {
	cases := map[string]string{
		`Id, "first name" varchar(9), kg decimal(8,2)`:       "struct(Id null, first name text, kg decimal(8,2))",
		"at timestamp(3) with time zone, v double precision": "struct(at timestamptz, v double precision)",
		"order struct(a int, b struct(c date[])[])[]":        "struct(order struct(a integer, b struct(c date[])[])[])",
		"a int,":            "a name is missing from the list of columns",
		"a, a":              `the name "a" is given more than once`,
		"a int) FROM (t":    `syntax error at or near ")"`,
		"a struct(b int,c)": `the struct member "c" has no type`,
	}
	for text, want := range cases {
		fields, err := ParseColumns(text)
		got := vector.StructOf(fields...).String()
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestSplit(t *testing.T) {
	got, err := Split("SELECT 'é;';; -- a; b\n SHOW TABLES")
	if want := []Piece{{"SELECT 'é;'", 0}, {"SHOW TABLES", 23}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for text, want := range map[string]bool{
		"SELECT 1": false, "SELECT 1; -- done": true, "SELECT ';": false, "SELECT $$;": false, "SELECT 1 /*;": false, "SELECT 1x;": true, "": false,
	} {
		if Complete(text) != want {
			t.Errorf("Complete(%q) is not %v", text, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("WITH w(a) AS (VALUES (1)) SELECT DISTINCT ON (a) a::struct(b int)[], sum(a) FILTER (WHERE a IN (SELECT 1)) OVER v, x[1:].y " +
		"FROM w LEFT JOIN LATERAL unnest(ARRAY[1]) u ON true GROUP BY ROLLUP (a, (b, c)) WINDOW v AS (ROWS 1 PRECEDING) ORDER BY 1 LIMIT $1")
	f.Add("UPDATE t SET (a, b) = (DEFAULT, interval '1' day) FROM u WHERE a IS NOT TRUE; CREATE TABLE t WITH (key = 'a') AS TABLE u WITH NO DATA")
	f.Fuzz(func(t *testing.T, text string) {
		_, parseErr := Parse(text)
		_, columnsErr := ParseColumns(text)
		for _, err := range []error{parseErr, columnsErr} {
			if err != nil && fault.From(err).Code == fault.Internal {
				t.Error(err)
			}
		}
	})
}
