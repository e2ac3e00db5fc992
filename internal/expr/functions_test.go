package expr_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/bind"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

var backquoted = regexp.MustCompile("`[^`]*`")

// fixture is an expression, and the one value of each column that it may read.
type fixture struct {
	*expr.Expr
	ids    []expr.ColumnID
	values []*expr.Expr
}

// parse binds an expression in which the backquoted operands that asColumn picks are the columns a, b, c and so on.
func parse(text string, asColumn func(operand int) bool) (fixture, error) {
	operand := -1
	var names, values []string
	text = backquoted.ReplaceAllStringFunc(text, func(quoted string) string {
		value := "(" + strings.Trim(quoted, "`") + ")"
		if operand++; !asColumn(operand) {
			return value
		}
		names, values = append(names, string(rune('a'+len(names)))), append(values, value)
		return names[len(names)-1]
	})
	return parseOver(text, strings.Join(append(values, "0"), ", "), strings.Join(append(names, "unused"), ", "))
}

func parseOver(text, values, names string) (f fixture, err error) {
	statements, err := sql.Parse(fmt.Sprintf("SELECT %s FROM (VALUES (%s)) t(%s)", text, values, names))
	if err != nil {
		return f, err
	}
	query, err := bind.Query(bind.Env{}, statements[0].(*sql.Query))
	if err != nil {
		return f, err
	}
	node := query.Root
	for f.Expr = node.Columns[0].Ref(); node.Values == nil; node = node.Inputs[0] {
		f.Expr = f.Replace(func(e *expr.Expr) *expr.Expr {
			if i := slices.Index(plan.IDs(node.Columns), e.Column); i >= 0 {
				return node.Project.Exprs[i]
			}
			return nil
		})
	}
	f.ids, f.values = plan.IDs(node.Columns), node.Values.Rows[0]
	return f, nil
}

// batch repeats the columns' values. Rows that nulls marks are NULL, with the value still lying under them.
func (f fixture) batch(nulls []bool, coded bool) *vector.Batch {
	b := &vector.Batch{Len: len(nulls)}
	for _, value := range f.values {
		column := vector.Repeat(value.Type, *value.Value, b.Len)
		if coded && value.Type.Class() == vector.TextClass {
			column.Dict, column.Texts = &vector.Dict{Values: []string{value.Value.Text}}, nil
			column.Codes = make([]int32, b.Len)
		}
		for row, null := range nulls {
			if null {
				column.NullMask()[row] = true
			}
		}
		if coded {
			column.Bounds = vector.Bounds{}
		}
		b.Columns = append(b.Columns, column)
	}
	return b
}

func checkError(t *testing.T, err error, want string) {
	t.Helper()
	message, isError := strings.CutPrefix(want, "ERROR")
	if !isError || !strings.Contains(err.Error(), strings.TrimSpace(message)) || fault.From(err).Code == fault.Internal {
		t.Fatalf("got error %q, want %s", err, want)
	}
}

func (f fixture) check(t *testing.T, want string) {
	t.Helper()
	program, err := expr.Compile([]*expr.Expr{f.Expr}, f.ids)
	if err != nil {
		t.Fatal(err)
	}
	for i, nulls := range [][]bool{{false}, {true, false, true, false}, {false, false, false}, {false, true}} {
		batch := f.batch(nulls, i > 1)
		results, err := program.Eval(batch)
		if err != nil {
			if checkError(t, err, want); !f.CanFail() && fault.From(err).Code != fault.TooLarge {
				t.Fatalf("%s failed, but CanFail is false", f)
			}
			continue
		}
		result := results[0]
		if result.Len != batch.Len || !result.Type.Equal(f.Type) {
			t.Fatalf("%s gave %d rows of %s, want %d of %s", f, result.Len, result.Type, batch.Len, f.Type)
		}
		for row, null := range nulls {
			if got := string(scalar.Append(nil, result, row)); !null && got != want {
				t.Fatalf("%s gave %s, want %s", f, got, want)
			}
		}
		checkBounds(t, result)
		f.checkFilter(t, batch, result)
	}
	f.checkNullRow(t, program)
}

func checkBounds(t *testing.T, v *vector.Vector) {
	t.Helper()
	if v.Bounds.Known {
		if real := vector.MinMax(v.Ints); real.Min < v.Bounds.Min || real.Max > v.Bounds.Max {
			t.Fatalf("bounds %v do not enclose %v", v.Bounds, v.Ints)
		}
	}
}

func (f fixture) checkFilter(t *testing.T, batch *vector.Batch, truth *vector.Vector) {
	t.Helper()
	if f.Type.Kind != vector.Bool {
		return
	}
	var want []int32
	for row := range batch.Len {
		if truth.Value(row).Int != 0 {
			want = append(want, int32(row))
		}
	}
	filter, err := expr.CompileFilter([]*expr.Expr{f.Expr}, f.ids)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := filter.Select(batch); err != nil || !slices.Equal(got, want) {
		t.Fatalf("%s selected %v, %v; want %v", f, got, err, want)
	}
}

func (f fixture) checkNullRow(t *testing.T, program *expr.Program) {
	t.Helper()
	all := func(expr.ColumnID) bool { return true }
	constantFails := false
	f.Walk(func(e *expr.Expr) bool {
		constantFails = constantFails || e.Func != "" && e.Columns() == nil
		return true
	})
	if constantFails || !f.RejectsNull(all) {
		return
	}
	results, err := program.Eval(f.batch([]bool{true}, false))
	if err != nil || !results[0].IsNull(0) && (f.NullWhen(all) || f.Type.Kind == vector.Bool && results[0].Ints[0] != 0) {
		t.Fatalf("%s of NULLs gave %v, %v", f, results[0], err)
	}
}

func TestFunctions(t *testing.T) {
	for _, file := range []string{"testdata/postgres.txt", "testdata/differences.txt"} {
		cases, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(cases)) {
			text, want, isCase := strings.Cut(strings.TrimSuffix(line, "\n"), " => ")
			if !isCase {
				continue
			}
			t.Run(text, func(t *testing.T) {
				for columns := range 1 << len(backquoted.FindAllString(text, -1)) {
					if f, err := parse(text, func(operand int) bool { return columns>>operand&1 != 0 }); err != nil {
						checkError(t, err, want)
					} else {
						f.check(t, want)
					}
				}
			})
		}
	}
}
