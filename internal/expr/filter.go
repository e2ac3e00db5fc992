package expr

import (
	"github.com/joinbus/joinbus/internal/vector"
)

// Filter finds the rows of batches for which conditions are true. It serves one goroutine.
type Filter struct {
	selector selector
	all, out []int32
}

// CompileFilter prepares conditions for batches whose columns are input. Each
// condition sees only the rows that passed those before it.
func CompileFilter(conditions []*Expr, input []ColumnID) (*Filter, error) {
	s := newScope(input)
	var terms []*Expr
	for _, condition := range conditions {
		terms = append(terms, condition.Conjuncts()...)
	}
	return &Filter{selector: s.conjunction(terms)}, *s.err
}

// Select returns the passing rows in ascending order. They are read-only, and last until the next call.
func (f *Filter) Select(batch *vector.Batch) ([]int32, error) {
	f.all, f.out = allRows(f.all, batch.Len), vector.Sized(f.out, batch.Len)
	return f.selector(batch, f.all, f.out)
}

// allRows returns the rows 0 to n-1, reusing an earlier result.
func allRows(earlier []int32, n int) []int32 {
	if cap(earlier) < n {
		earlier = vector.AllRows(max(n, vector.BatchRows))
	}
	return earlier[:n]
}

// selector returns those of rows for which a condition is true: either rows
// itself, or the start of out, which is as long and may be the same memory.
type selector func(batch *vector.Batch, rows, out []int32) ([]int32, error)

// keep is the loop of every selector. It has no branch to mispredict, and is
// small enough for the compiler to inline together with holds.
func keep(rows, out []int32, holds func(row int32) bool) []int32 {
	n := 0
	for _, row := range rows {
		out[n] = row
		n += vector.Bit(holds(row))
	}
	return out[:n]
}

// rowMarks is the memory with which one list of rows is taken from another.
type rowMarks []bool

// without returns the rows that are not in part, which is some of them.
func (m *rowMarks) without(rows, part, out []int32) []int32 {
	switch len(part) {
	case len(rows):
		return out[:0]
	case 0:
		return out[:copy(out, rows)]
	}
	*m = vector.Sized(*m, int(rows[len(rows)-1])+1)
	marked := *m
	clear(marked)
	for _, row := range part {
		marked[row] = true
	}
	return keep(rows, out, func(row int32) bool { return !marked[row] })
}

func withoutNulls(o operand, rows, out []int32) []int32 {
	nulls, mask := o.Nulls, o.mask
	if nulls == nil {
		return rows
	}
	return keep(rows, out, func(row int32) bool { return !nulls[int(row)&mask] })
}

func (s scope) selector(e *Expr) selector {
	switch {
	case s.textSource(e) != nil:
		return s.dictionarySelector(e)
	case e.Func == And:
		return s.conjunction(e.Args)
	case e.Func == Or:
		return s.disjunction(e.Args)
	}
	negated := e.Func == Not
	if negated {
		e = e.Args[0]
	}
	test, args := e.tester(), testedArgs(e)
	if test == nil {
		test, args = testTrue, []*Expr{e}
	}
	if negated {
		test = testOpposite(test)
	}
	return s.leaf(test, args, e.Func != IsNull)
}

func (s scope) conjunction(terms []*Expr) selector {
	var parts []selector
	ranges := map[ColumnID]*intRange{}
	for _, term := range terms {
		// Bounds on one column, as in BETWEEN, are tested in one pass.
		if bounds, ok := rangeOf(term); ok && term.Args[0].Column != 0 && term.Func != NotEqual {
			if earlier := ranges[term.Args[0].Column]; earlier != nil {
				earlier.low, earlier.high = max(earlier.low, bounds.low), min(earlier.high, bounds.high)
				earlier.terms = append(earlier.terms, term)
				continue
			}
			ranges[term.Args[0].Column] = bounds
			parts = append(parts, s.leaf(bounds.test, term.Args[:1], true))
			continue
		}
		parts = append(parts, s.selector(term))
	}
	return func(batch *vector.Batch, rows, out []int32) (_ []int32, err error) {
		for i := 0; i < len(parts) && len(rows) > 0 && err == nil; i++ {
			rows, err = parts[i](batch, rows, out)
		}
		return rows, err
	}
}

func (s scope) disjunction(terms []*Expr) selector {
	parts := make([]selector, len(terms))
	for i, term := range terms {
		parts[i] = s.selector(term)
	}
	var open, passed []int32
	var marks rowMarks
	return func(batch *vector.Batch, rows, out []int32) ([]int32, error) {
		open, passed = append(open[:0], rows...), vector.Sized(passed, len(rows))
		for i := 0; i < len(parts) && len(open) > 0; i++ {
			found, err := parts[i](batch, open, passed)
			if err != nil {
				return nil, err
			}
			open = marks.without(open, found, open)
		}
		return marks.without(rows, open, out), nil
	}
}

// leaf applies a test to args. It reads columns where they lie, and computes other arguments for the given rows only.
func (s scope) leaf(test tester, args []*Expr, strict bool) selector {
	sub := s.subprogram(args...)
	direct := every(args, func(e *Expr) bool { return e.Func == "" })
	var all, places []int32
	return func(batch *vector.Batch, rows, out []int32) ([]int32, error) {
		if direct || len(rows) == batch.Len {
			all = allRows(all, batch.Len)
			operands, err := sub.eval(batch, all)
			if err != nil {
				return nil, err
			}
			return applyTest(test, operands, strict, rows, out), nil
		}
		operands, err := sub.eval(batch, rows)
		if err != nil {
			return nil, err
		}
		all, places = allRows(all, len(rows)), vector.Sized(places, len(rows))
		found := applyTest(test, operands, strict, all, places)
		for i, place := range found {
			out[i] = rows[place]
		}
		return out[:len(found)], nil
	}
}

func applyTest(test tester, args []operand, strict bool, rows, out []int32) []int32 {
	rows = test(args, rows, out)
	for k := 0; k < len(args) && strict; k++ {
		rows = withoutNulls(args[k], rows, out)
	}
	return rows
}

// tester is a selector over computed arguments. It cannot fail, and may answer either way for NULL.
type tester func(args []operand, rows, out []int32) []int32

func (e *Expr) tester() tester {
	if f := e.form(); f.test != nil {
		return f.test(e)
	}
	return nil
}

// testedArgs returns the arguments that e's tester reads. Literals after the first are built into it.
func testedArgs(e *Expr) []*Expr {
	if len(e.Args) > 1 && e.Args[1].isValue() {
		return e.Args[:1]
	}
	return e.Args
}

func testTrue(args []operand, rows, out []int32) []int32 {
	truth, mask := args[0].Ints, args[0].mask
	return keep(rows, out, func(row int32) bool { return truth[int(row)&mask] != 0 })
}

func testOpposite(test tester) tester {
	var found []int32
	var marks rowMarks
	return func(args []operand, rows, out []int32) []int32 {
		found = vector.Sized(found, len(rows))
		return marks.without(rows, test(args, rows, found), out)
	}
}

var boolBounds = vector.Bounds{Known: true, Max: 1}

// testKernel gives a test's answers as a column.
func testKernel(test tester) kernel {
	var all []int32
	return func(c *call) *vector.Vector {
		out := c.start()
		all, c.rows = allRows(all, c.n), vector.Sized(c.rows, c.n)
		clear(out.Ints)
		for _, row := range test(c.args, all, c.rows) {
			out.Ints[row] = 1
		}
		out.Bounds = boolBounds
		return out
	}
}
