package exec

import (
	"cmp"
	"math"
	"slices"

	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// check is one test of a scan, on one lane: a condition, the conditions that
// bound one integer column, or a key filter.
type check struct {
	reads      []int
	conditions []*expr.Expr
	sieve      *sieve
	// span, if known, holds every value of the one read that can pass. For conditions it is exact.
	span    vector.Bounds
	canFail bool
	search  *search
	record  passRecord

	selectRows selector // of decoded reads: the way that always works
	decoded    *vector.Batch
	kept       []int32

	// These are for the current block.
	columns []*block.Column
	packed  *block.Packed  // the one read's stored values, if they can be tested as they are
	set     *vector.Bitmap // the packed values that pass, or nil if span says
}

func newChecks(conditions []*expr.Expr, sieves []sieve, reads []plan.Column) ([]*check, error) {
	var checks []*check
	for i := range sieves {
		c := &check{reads: sieves[i].positions, sieve: &sieves[i]}
		if shape := c.sieve.filter.Shape; shape.Integer && c.sieve.mayPrune() {
			c.span = shape.Bounds
		}
		var tester joinstate.Tester
		c.selectRows = func(keys *vector.Batch) ([]int32, error) { return tester.Select(c.sieve.filter, keys.Columns), nil }
		checks = append(checks, c)
	}
	for _, condition := range conditions {
		c := &check{reads: positions(reads, condition.Columns()), span: spanOf(condition), canFail: condition.CanFail(), search: searchFor(condition)}
		if twin := slices.IndexFunc(checks, func(other *check) bool {
			return c.span.Known && other.span.Known && other.sieve == nil && other.reads[0] == c.reads[0]
		}); twin >= 0 {
			span := c.span
			c = checks[twin]
			c.span.Min, c.span.Max = max(c.span.Min, span.Min), min(c.span.Max, span.Max)
		} else {
			checks = append(checks, c)
		}
		c.conditions = append(c.conditions, condition)
	}
	for _, c := range checks {
		columns := strategy.Pick(reads, c.reads)
		c.decoded = vector.NewBatch(plan.Types(columns))
		if c.sieve == nil {
			filter, err := expr.CompileFilter(c.conditions, plan.IDs(columns))
			if err != nil {
				return nil, err
			}
			c.selectRows = filter.Select
		}
	}
	return checks, nil
}

// spanOf returns the values that pass a comparison of an integer column with a literal.
func spanOf(condition *expr.Expr) vector.Bounds {
	if len(condition.Args) != 2 || condition.Args[0].Column == 0 || condition.Args[0].Type.Class() != vector.IntClass {
		return vector.Bounds{}
	}
	value := condition.Args[1].Value
	if value == nil || value.Null || value.High != 0 || value.Int == math.MinInt64 || value.Int == math.MaxInt64 {
		return vector.Bounds{}
	}
	span := vector.Bounds{Known: true, Min: math.MinInt64, Max: math.MaxInt64}
	switch condition.Func {
	case expr.Equal:
		span.Min, span.Max = value.Int, value.Int
	case expr.Less:
		span.Max = value.Int - 1
	case expr.LessEqual:
		span.Max = value.Int
	case expr.Greater:
		span.Min = value.Int + 1
	case expr.GreaterEqual:
		span.Min = value.Int
	default:
		span.Known = false
	}
	return span
}

// prepareChecks fits the checks to a block and puts first those that have
// rejected most for their cost. Those that can fail go last, in the planner's order.
func prepareChecks(checks []*check, columns []*block.Column, rows int) error {
	for _, c := range checks {
		if err := c.prepare(columns, rows); err != nil {
			return err
		}
	}
	slices.SortStableFunc(checks, func(a, b *check) int { return cmp.Compare(a.rank(), b.rank()) })
	return nil
}

func (c *check) prepare(columns []*block.Column, rows int) error {
	c.columns, c.packed, c.set = columns, nil, nil
	if len(c.reads) != 1 {
		return nil
	}
	column := columns[c.reads[0]]
	switch dict := column.Dict(); {
	case c.span.Known:
		if c.packed = column.Packed(); c.sieve != nil {
			c.set = c.sieve.filter.Set
		}
	case dict != nil && column.Nulls() == nil && !c.canFail && len(dict.Values) <= rows/4 &&
		!slices.ContainsFunc(c.conditions, (*expr.Expr).Volatile):
		entries := &vector.Vector{Type: c.decoded.Columns[0].Type, Len: len(dict.Values), Texts: dict.Values}
		codes, err := c.selectRows(&vector.Batch{Len: entries.Len, Columns: []*vector.Vector{entries}})
		if err != nil {
			return err
		}
		c.packed, c.set = column.Packed(), vector.NewBitmap(vector.Bounds{Max: int64(entries.Len)})
		for _, code := range codes {
			c.set.Add(int64(code))
		}
	}
	return nil
}

func (c *check) testsPacked() bool { return c.packed != nil && (c.set != nil || c.sieve == nil) }

func (c *check) rank() float64 {
	if c.canFail {
		return math.Inf(1)
	}
	cost := 1 + float64(vector.Bit(c.set != nil))
	if c.search != nil && !c.testsPacked() {
		cost = 8
	} else if !c.testsPacked() {
		cost = 2 + 3*float64(vector.Bit(c.sieve != nil))
		for _, column := range c.decoded.Columns {
			cost += 1 + 15*float64(vector.Bit(column.Type.Class() > vector.FloatClass))
		}
	}
	return cost / (1 - c.record.passRate())
}

// rulesOut reports whether the bounds of the zone at a row show that none of it passes.
func (c *check) rulesOut(row int) bool {
	if c.packed == nil {
		return false
	}
	zone := c.packed.Zone(row)
	return c.span.Known && (zone.Max < c.span.Min || zone.Min > c.span.Max) || c.set != nil && !c.set.MayOverlap(zone)
}

// apply returns the rows that pass, valid until the next call.
func (c *check) apply(rows block.Rows) (block.Rows, error) {
	if c.record.resting() {
		return rows, nil
	}
	c.kept = vector.Sized(c.kept, rows.Len())
	var kept []int32
	var err error
	switch {
	case c.search != nil && rows.List == nil && c.columns[c.reads[0]].Searchable():
		kept, err = c.searchZone(rows)
	case !c.testsPacked():
		kept, err = c.decodeAndSelect(rows)
	case c.set != nil:
		kept = c.withoutNulls(c.packed.Within(c.set, rows, c.kept))
	default:
		kept = c.withoutNulls(c.packed.Between(c.span.Min, c.span.Max, rows, c.kept))
	}
	c.record.add(rows.Len(), len(kept), c.sieve)
	if len(kept) == rows.Len() {
		return rows, nil
	}
	return block.Rows{List: kept}, err
}

func (c *check) decodeAndSelect(rows block.Rows) ([]int32, error) {
	c.decoded.Len = rows.Len()
	for i, read := range c.reads {
		c.columns[read].Read(c.decoded.Columns[i], rows)
	}
	passed, err := c.selectRows(c.decoded)
	return rows.Pick(passed, c.kept), err
}

func (c *check) withoutNulls(rows []int32) []int32 {
	nulls := c.columns[c.reads[0]].Nulls()
	if nulls == nil {
		return rows
	}
	kept := 0
	for _, row := range rows {
		rows[kept] = row
		kept += vector.Bit(!nulls[row])
	}
	return rows[:kept]
}
