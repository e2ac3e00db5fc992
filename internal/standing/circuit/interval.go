package circuit

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
	"github.com/joinbus/joinbus/internal/vector"
)

// The sides of an interval.
const (
	Left = iota
	Right
)

// Interval is a join of two streams. It travels to the nodes that hold its state, as msgpack.
type Interval struct {
	Kind plan.JoinKind
	// Rows can match only if the right one's event time less the left one's is from Low to High microseconds.
	Low, High int64
	Sides     [2]Side
	NullSafe  []bool
	// Pairs is the inner join of rows that are followed by their numbers. It yields a row of the result and both numbers.
	Pairs *plan.Query
	// Alone makes rows of the result from left rows, when it is given no right ones.
	Alone *plan.Query
}

// Side describes the rows of one stream, whose last two columns are the event time and the origin.
type Side struct {
	Types []vector.Type
	Keys  []int
	// ByArrival means that the event time is the time at which NATS stored the message.
	ByArrival bool
}

// Result returns the types of the rows that the join yields.
func (v *Interval) Result() []vector.Type { return plan.Types(v.Alone.Root.Columns) }

func (c *cutter) window(node *plan.Node) (*tail, error) {
	join := node.Join
	if join.Kind == plan.Full || join.Kind == plan.Mark {
		return nil, fault.New(fault.Unsupported, "two streams can meet in an inner or a left join, or in WHERE [NOT] EXISTS, "+
			"but not in a FULL join or in a subquery that is used as a value")
	}
	v := &Interval{Kind: join.Kind}
	times, err := v.findBounds(node)
	if err != nil {
		return nil, err
	}
	var sides, numbered [2]*plan.Node
	var numbers []plan.Column
	for side, input := range node.Inputs {
		t, err := c.cut(input)
		if err != nil {
			return nil, err
		}
		if c.Interval != nil {
			return nil, fault.New(fault.Unsupported, "a standing join can match two streams, and no more")
		}
		timed := projection(input.Columns)
		timed.Columns, timed.Project.Exprs = append(timed.Columns, c.newColumn(times[side].Type)), append(timed.Project.Exprs, times[side])
		t.add(timed)
		t.close()
		columns := t.tree.Columns
		numbers = append(numbers, c.newColumn(vector.BigIntType))
		sides[side], numbered[side] = given(side+1, columns), given(side+1, append(slices.Clip(columns), numbers[side]))
		v.Sides[side] = Side{Types: plan.Types(columns), ByArrival: slices.Contains(c.arrivals, times[side].Column)}
		v.Sides[side].Keys, v.NullSafe = keysOf(node, side)
	}
	result := append(slices.Clip(node.Columns), sides[Left].Columns[len(sides[Left].Columns)-1])
	inner, padding := *join, *join
	inner.Kind, padding.Kind = plan.Inner, plan.Left
	v.Pairs = stepQuery(&plan.Node{Join: &inner, Inputs: numbered[:], Columns: slices.Concat(result, numbers)})
	v.Alone = stepQuery(&plan.Node{Join: &padding, Inputs: sides[:], Columns: result})
	c.Interval = v
	return &tail{path: &c.After, tree: given(1, result), lookup: none}, nil
}

// span is what a join's conditions say about one pair of times: bounds on right less left.
type span struct {
	times     [2]*expr.Expr
	low, high []int64
}

// findBounds sets Low and High, and returns each side's event time.
func (v *Interval) findBounds(node *plan.Node) (times [2]*expr.Expr, err error) {
	var spans []*span
	for _, condition := range node.Join.Conditions {
		found := spanOf(condition, node.Inputs[Left])
		if found == nil {
			continue
		}
		at := slices.IndexFunc(spans, func(s *span) bool {
			return s.times[Left].Same(found.times[Left]) && s.times[Right].Same(found.times[Right])
		})
		if at < 0 {
			spans = append(spans, found)
			continue
		}
		s := spans[at]
		s.low, s.high = append(s.low, found.low...), append(s.high, found.high...)
	}
	const example = "with intervals of weeks or less, not months, as in b._time BETWEEN a._time AND a._time + interval '10 minutes'"
	for _, s := range spans {
		if s.low != nil && s.high != nil {
			v.Low, v.High = slices.Max(s.low), slices.Min(s.high)
			return s.times, nil
		}
	}
	if spans != nil {
		return times, unbounded("the streams' times are bounded on one side only, so one stream's rows would have to be kept for ever; " +
			"bound them on both, " + example)
	}
	return times, unbounded("any message of one stream could match any later one of the other; in the join's condition, keep a timestamp of each " +
		"near the other's, " + example + "; to_timestamp makes a timestamp of a number of seconds")
}

// spanOf returns nil unless a condition compares a time of each side, give or take constants.
func spanOf(condition *expr.Expr, left *plan.Node) *span {
	if !cost.IsRange(condition) {
		return nil
	}
	// The condition becomes terms + offset <= 0.
	var d difference
	sign := int64(1)
	if condition.Func == expr.Greater || condition.Func == expr.GreaterEqual {
		sign = -1
	}
	if !d.add(condition.Args[0], sign) || !d.add(condition.Args[1], -sign) || len(d.added) != 1 || len(d.taken) != 1 {
		return nil
	}
	ordered := &expr.Expr{Func: expr.Less, Args: []*expr.Expr{d.added[0], d.taken[0]}}
	l, r, ok := cost.Sides(ordered, func(id expr.ColumnID) bool { return cost.Position(left, id) >= 0 })
	switch {
	case !ok || ordered.Volatile():
		return nil
	case r == d.added[0]:
		return &span{times: [2]*expr.Expr{l, r}, high: []int64{-d.offset}}
	default:
		return &span{times: [2]*expr.Expr{l, r}, low: []int64{d.offset}}
	}
}

// difference is a sum of times and of a constant number of microseconds.
type difference struct {
	added, taken []*expr.Expr
	offset       int64
}

// maxOffset, about a thousand years, keeps sums of times and offsets from overflowing.
const maxOffset = 1 << 55

func isMoment(e *expr.Expr) bool {
	return e.Type.Kind == vector.Timestamp || e.Type.Kind == vector.TimestampTZ
}

// add reports whether e is such a sum.
func (d *difference) add(e *expr.Expr, sign int64) bool {
	switch {
	case e.Value != nil:
		d.offset += sign * e.Value.Int
		const months = 32 // where they lie in High
		return e.Type.Kind == vector.Interval && !e.Value.Null && e.Value.High>>months == 0 && -maxOffset < d.offset && d.offset < maxOffset
	case e.Func == "+" && len(e.Args) == 2:
		return d.add(e.Args[0], sign) && d.add(e.Args[1], sign)
	case e.Func == "-" && len(e.Args) == 2:
		return d.add(e.Args[0], sign) && d.add(e.Args[1], -sign)
	case e.Func == expr.CastTo && isMoment(e) && isMoment(e.Args[0]):
		return d.add(e.Args[0], sign)
	case sign > 0:
		d.added = append(d.added, e)
	default:
		d.taken = append(d.taken, e)
	}
	return isMoment(e)
}
