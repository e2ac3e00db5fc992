package expr_test

import (
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

var words = []string{"", "1", "22", "PROMO tin", "special requests", "żółw", "-3", "MAIL"}

// randomBatch fills the columns of over. A wild batch has NULLs, NaN and values that pass 64 bits when multiplied.
func randomBatch(f fixture, r *rand.Rand, rows int, wild bool) *vector.Batch {
	b := &vector.Batch{Len: rows}
	for _, value := range f.values {
		column := vector.New(value.Type)
		for range rows {
			v := vector.Value{Int: r.Int64N(20) - 5, Float: float64(r.IntN(9) - 2), Text: words[r.IntN(len(words))]}
			if value.Type.Kind == vector.Date {
				v.Int = 8000 + r.Int64N(2500)
			} else if wild && r.IntN(20) == 0 && value.Type.Bits != 32 {
				v.Int, v.Float = r.Int64N(1e15)-5e14, math.NaN()
			}
			column.AppendValue(v)
		}
		for row := 0; wild && row < rows; row += 1 + r.IntN(9) {
			column.NullMask()[row] = true
		}
		if column.Ints != nil && (!wild || r.IntN(2) == 0) {
			column.Bounds = vector.MinMax(column.Ints)
		}
		if column.Texts != nil && (!wild || r.IntN(2) == 0) {
			column.Dict = &vector.Dict{Values: words}
			for _, text := range column.Texts {
				column.Codes = append(column.Codes, int32(slices.Index(words, text)))
			}
			column.Texts = nil
		}
		b.Columns = append(b.Columns, column)
	}
	return b
}

// Constant folding sees one row at a time, with no selections, dictionaries or reused buffers.
func TestBatchesAgreeWithFolding(t *testing.T) {
	for _, text := range []string{
		"i BETWEEN 0 AND 5 AND big <> 3 AND i > 1 AND price <= rate",
		"i > 9 AND i < 2", "i <> 100", "i <> 0 AND big / i > 1", "i = 0 OR big % i = 1 OR s = 'MAIL'",
		"NOT (i IN (1, 2, 14) AND (x > 1 OR x <= i) AND s NOT LIKE '%e%')",
		"(i < 3 AND s IN ('1', '22')) OR (i > 8 AND s > 'a') OR day IS NULL OR price + rate > 0.1",
		"big IN (-1000000000, 3, 7) AND i NOT IN (big, 4)",
		"price * rate BETWEEN 0.0001 AND 0.005", "price * (1 - rate) * 3", "price * rate - price", "i - big * 2", "i % 3 + i / 4",
		"CASE WHEN s ~ '^-?[0-9]+$' THEN s::int ELSE i END", "s ~ '^[0-9]+$' AND i > 0 AND s::int > 1",
		"CASE WHEN i < 0 THEN 'low' WHEN i < 9 THEN 'middle' END",
		"CASE WHEN s LIKE 'PROMO%' THEN price * rate WHEN i <> 0 THEN 10 / i ELSE 0 END",
		"CASE WHEN i > 3 THEN ARRAY[s, 'x'] ELSE string_to_array(s, ' ') END", "(ARRAY[i, big, 1])[i]",
		"coalesce(nullif(i, 2), big, 0)", "coalesce(i, 1 / (i + 100))", "coalesce(nullif(s, ''), 'none') || upper(s)", "s || i", "length(s)",
		"greatest(x, i, 2)", "x * 2 - x / 4", "price / 4", "round(price * rate, 1)",
		"extract(year from day)", "day + i - day", "day + interval '1 month'", "to_char(day, 'YYYY-MM')",
		"ROW(i, s, 1)", "ARRAY[ROW(i), ROW(big)] || ARRAY[ROW(price)]",
	} {
		t.Run(text, func(t *testing.T) {
			f, r := over(t, text), rand.New(rand.NewPCG(1, 2))
			program, _ := expr.Compile([]*expr.Expr{f.Expr}, f.ids)
			for round, rows := range []int{30, 1, 200, vector.BatchRows + 1, 3, 90, 50} {
				batch := randomBatch(f, r, rows, round%3 != 0)
				results, err := program.Eval(batch)
				if err != nil {
					t.Fatal(err)
				}
				for row := 0; row < rows; row += 1 + rows/200 {
					folded := f.Replace(func(e *expr.Expr) *expr.Expr {
						if k := slices.Index(f.ids, e.Column); k >= 0 {
							return expr.Literal(e.Type, batch.Columns[k].Value(row))
						}
						return nil
					})
					if got := expr.Literal(f.Type, results[0].Value(row)); got.String() != folded.String() {
						t.Fatalf("row %d of %d: got %s, want %s", row, rows, got, folded)
					}
				}
				checkBounds(t, results[0])
				f.checkFilter(t, batch, results[0])
			}
		})
	}
}

func TestDictionaries(t *testing.T) {
	for _, c := range []struct {
		text, want string
		coded      bool
	}{
		{"upper(s) || '!'", "22!", true},
		{"s::int + 1", "23", false}, // other entries are not numbers
	} {
		f := over(t, c.text)
		batch := f.batch(make([]bool, 100), true)
		column := batch.Columns[5]
		column.Dict, column.Codes = &vector.Dict{Values: words}, slices.Repeat([]int32{2}, batch.Len)
		program, _ := expr.Compile([]*expr.Expr{f.Expr}, f.ids)
		var dicts []*vector.Dict
		for range 2 {
			results, err := program.Eval(batch)
			if err != nil || string(scalar.Append(nil, results[0], 99)) != c.want {
				t.Fatalf("%s: got %v, %v; want %s", c.text, results[0], err, c.want)
			}
			dicts = append(dicts, results[0].Dict)
		}
		if dicts[0] != dicts[1] || (dicts[0] != nil) != c.coded {
			t.Errorf("%s: dictionaries %v; want one for both batches: %t", c.text, dicts, c.coded)
		}
	}
}

func TestLikeAgreesWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	draw := func(parts ...string) (text string) {
		for range r.IntN(7) {
			text += parts[r.IntN(len(parts))]
		}
		return text
	}
	for range 2000 {
		like := draw("a", "ż", "%", "_", `\%`)
		re := regexp.MustCompile("^" + strings.NewReplacer(`\%`, "%", "%", ".*", "_", ".").Replace(like) + "$")
		pattern, err := expr.CompileLike(like)
		if err != nil {
			t.Fatal(err)
		}
		prefix, whole := pattern.Prefix()
		for range 20 {
			text := draw("a", "a", "ż", "%")
			want, starts := re.MatchString(text), strings.HasPrefix(text, prefix)
			if pattern.Match(text) != want || want && (!starts || !strings.Contains(text, pattern.Required())) || whole && starts != want {
				t.Fatalf("%q LIKE %q: want %t; prefix %q, required %q", text, like, want, prefix, pattern.Required())
			}
		}
	}
}

var (
	hotFilters = []string{
		"i < 5", "day >= '1994-01-01' AND day < '1995-01-01' AND rate BETWEEN 0.05 AND 0.07 AND i < 9", "i < big", "x < 2",
		"i IN (1, 5, 9)", "s IN ('MAIL', '22')", "(i < 3 AND s = '1') OR (i > 8 AND big < 4)", "s || i LIKE '%special%requests%'",
	}
	hotPrograms = []string{
		"price * (1 - rate)", "x * (1 - x)", "price / 7", "extract(year from day)", "substring(s, 1, 2)", "substring(s, i, 2)",
		"CASE WHEN s LIKE 'PROMO%' THEN price * (1 - rate) ELSE 0 END", "CASE WHEN i > 3 THEN 1 ELSE 0 END", "ARRAY[i]",
	}
)

// hotPaths returns functions that each process one batch.
func hotPaths(t testing.TB) map[string]func() {
	paths := map[string]func(){}
	for _, text := range slices.Concat(hotFilters, hotPrograms) {
		f := over(t, text)
		batch := randomBatch(f, rand.New(rand.NewPCG(5, 6)), vector.BatchRows, false)
		if f.Type.Kind == vector.Bool {
			filter, _ := expr.CompileFilter([]*expr.Expr{f.Expr}, f.ids)
			paths[text] = func() { _, _ = filter.Select(batch) }
		} else {
			program, _ := expr.Compile([]*expr.Expr{f.Expr}, f.ids)
			paths[text] = func() { _, _ = program.Eval(batch) }
		}
	}
	return paths
}

func TestHotPathsDoNotAllocatePerRow(t *testing.T) {
	for text, run := range hotPaths(t) {
		if allocations := testing.AllocsPerRun(20, run); allocations > 2 {
			t.Errorf("%s: %v allocations a batch", text, allocations)
		}
	}
}

func BenchmarkKernels(b *testing.B) {
	paths := hotPaths(b)
	for _, text := range slices.Concat(hotFilters, hotPrograms) {
		b.Run(text, func(b *testing.B) {
			for b.Loop() {
				paths[text]()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*vector.BatchRows), "ns/row")
		})
	}
}
