package expr_test

import (
	"testing"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/vector"
)

// over binds text over one column of each common type.
func over(t testing.TB, text string) fixture {
	t.Helper()
	f, err := parseOver(text,
		"0::int, 0::bigint, 0::decimal(15,2), 0::decimal(15,2), 0::float8, ''::text, date '2000-01-01'",
		"i, big, price, rate, x, s, day")
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return f
}

func (f fixture) name(id expr.ColumnID) string {
	return [...]string{"i", "big", "price", "rate", "x", "s", "day"}[id-f.ids[0]]
}

func TestPlanning(t *testing.T) {
	for _, c := range []struct {
		text, want           string
		canFail, rejectsNull bool
	}{
		{"i = big", "i = big", false, true},
		{"3 < i", "i > 3", false, true},
		{"i = 3.0", "i = 3", false, true},
		{"big = 3::float8", "big = 3", false, true},
		{"i < 2.5", "i::decimal(11,1) < 2.5", false, true},
		{"price < 24", "price < 24.00", false, true},
		{"price >= 0.06 - 0.01", "price >= 0.05", false, true},
		{"x > 0.1", "x > 0.1", false, true},
		{"day < date '1994-01-01' + interval '1 year'", "day < '1995-01-01'", false, true},
		{"day < timestamp '1994-01-01 01:00'", "day::timestamp < '1994-01-01 01:00:00'", false, true},
		{"NOT (i < 1 OR s LIKE 'a%')", "i >= 1 AND NOT s LIKE 'a%'", false, true},
		{"i IN (1)", "i = 1", false, true},
		{"i = ANY('{1,2}')", "i IN (1, 2)", false, true},
		{"i = NULL", "NULL", false, true},
		{"true AND (i > 0 AND s IS NULL)", "i > 0 AND s IS NULL", false, true},
		{"i > 0 OR s IS NULL", "i > 0 OR s IS NULL", false, false},
		{"s IS NOT NULL", "NOT s IS NULL", false, true},
		{"coalesce(NULL, i, 0, 1) = 0", "coalesce(i, 0) = 0", false, false},
		{"i IS DISTINCT FROM 1", "NOT i IS NOT DISTINCT FROM 1", false, false},
		{"CASE WHEN false THEN 1/0 WHEN i > 0 THEN 1/0 END", "CASE WHEN i > 0 THEN 1 / 0 ELSE NULL END", true, false},
		{"i * i + 1", "(i * i) + 1", true, true},
		{"i / 2", "i / 2", false, true},
		{"2 / i", "2 / i", true, true},
		{"price * (1 - rate)", "price * (1.00 - rate)", false, true},
		{"big::int", "big::integer", true, true},
		{"s::date", "s::date", true, true},
		{"substring(s, 1, 2)", "substring(s, 1, 2)", false, true},
		{"extract(year from day) = 1995", "extract('year', day) = 1995", false, true},
		{"s ~ '('", "s ~ '('", true, true},
	} {
		f := over(t, c.text)
		got, rejects := f.Format(f.name), f.RejectsNull(func(expr.ColumnID) bool { return true })
		if got != c.want || f.CanFail() != c.canFail || rejects != c.rejectsNull {
			t.Errorf("%s: got %s, can fail %t, rejects NULL %t; want %+v", c.text, got, f.CanFail(), rejects, c)
		}
	}
}

func TestEqualExpressionsAreComputedOnce(t *testing.T) {
	for text, shared := range map[string]bool{
		"price * (1 - rate)": true, "CASE WHEN i > 0 THEN big END": true, "upper(s)": true,
		"random()": false, "CASE WHEN i = 0 THEN random() END": false,
	} {
		first, second := over(t, text), over(t, text)
		program, _ := expr.Compile([]*expr.Expr{first.Expr, second.Expr}, first.ids)
		results, err := program.Eval(first.batch([]bool{false}, false))
		if err != nil || (results[0] == results[1]) != shared || first.Volatile() == shared {
			t.Errorf("%s: error %v; want shared to be %t", text, err, shared)
		}
	}
}

func TestFieldOutlivesPruning(t *testing.T) {
	a, b := vector.Field{Name: "a", Type: vector.TextType}, vector.Field{Name: "b", Type: vector.BigIntType}
	field, err := expr.Field(expr.Ref(1, vector.StructOf(a, b)), 1)
	if err != nil {
		t.Fatal(err)
	}
	column := vector.Of(vector.StructOf(b), vector.Value{Items: []vector.Value{{Int: 7}}}, vector.Value{Items: []vector.Value{{Int: 8}}})
	column.NullMask()[1] = true
	program, _ := expr.Compile([]*expr.Expr{field}, []expr.ColumnID{1})
	results, err := program.Eval(&vector.Batch{Len: 2, Columns: []*vector.Vector{column}})
	if err != nil || results[0].Ints[0] != 7 || !results[0].IsNull(1) {
		t.Errorf("got %v, %v; want 7 and NULL", results[0], err)
	}
}

func TestSeries(t *testing.T) {
	day := func(text string) *expr.Expr {
		e, _ := expr.Cast(expr.Untyped(text), vector.DateType)
		return e
	}
	for want, args := range map[string][]*expr.Expr{
		"'{1,2,3}'":                      {expr.Int(1), expr.Int(3)},
		"'{5,3}'":                        {expr.Int(5), expr.Int(2), expr.Int(-2)},
		"'{}'":                           {expr.Int(5), expr.Int(2)},
		"'{9223372036854775806}'":        {expr.Int(1<<63 - 2), expr.Int(1<<63 - 1), expr.Int(5)},
		"generate_series(1, 1000000000)": {expr.Int(1), expr.Int(1e9)},
		`'{"2024-01-31 00:00:00","2024-02-29 00:00:00"}'`: {day("2024-01-31"), day("2024-03-01"), expr.Untyped("1 month")},
	} {
		if got, err := expr.Call("generate_series", args...); err != nil || got.String() != want {
			t.Errorf("got %v, %v; want %s", got, err, want)
		}
	}
}
