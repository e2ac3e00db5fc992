package strategy

import (
	"slices"
	"testing"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
)

// The left input has the columns 1 and 2, and the right 11 and 12. The key is 1 = 11.
func joinOf(kind plan.JoinKind) *plan.Join {
	return &plan.Join{Kind: kind, Keys: []plan.JoinKey{{Left: 1, Right: 11}}}
}

func sideOf(rows, width float64, placedBy ...expr.ColumnID) Side {
	return Side{Placement: By(placedBy), Rows: rows, Bytes: rows * width}
}

func TestChoose(t *testing.T) {
	tiny, large := sideOf(10, 10), sideOf(1e6, 10)
	for name, c := range map[string]struct {
		join     *plan.Join
		sides    [2]Side
		strategy plan.Strategy
		moves    [2]Move
		placedBy []expr.ColumnID // each of which places the result
	}{
		"placed alike":   {joinOf(plan.Inner), [2]Side{sideOf(1e6, 10, 1), sideOf(1e6, 10, 11)}, plan.CoLocated, [2]Move{}, []expr.ColumnID{1, 11}},
		"small right":    {joinOf(plan.Left), [2]Side{sideOf(1e6, 10, 2), tiny}, plan.Broadcast, [2]Move{Stay, Copy}, []expr.ColumnID{2}},
		"small left":     {joinOf(plan.Inner), [2]Side{tiny, sideOf(1e6, 10, 12)}, plan.Broadcast, [2]Move{Copy, Stay}, []expr.ColumnID{12}},
		"both large":     {joinOf(plan.Left), [2]Side{large, sideOf(1e6, 10, 12)}, plan.BloomShuffle, [2]Move{Route, Route}, []expr.ColumnID{1}},
		"right in place": {joinOf(plan.Anti), [2]Side{large, sideOf(1e6, 10, 11)}, plan.BloomShuffle, [2]Move{Route, Stay}, []expr.ColumnID{1}},
		"wide left":      {joinOf(plan.Left), [2]Side{sideOf(1e4, 1000, 2), large}, plan.TwoRound, [2]Move{Stay, Fetch}, []expr.ColumnID{2}},
		"full":           {joinOf(plan.Full), [2]Side{large, tiny}, plan.Shuffle, [2]Move{Route, Route}, nil},
		"full, no key":   {&plan.Join{Kind: plan.Full}, [2]Side{large, tiny}, plan.Broadcast, [2]Move{Copy, Copy}, nil},
	} {
		d := Choose(c.join, c.sides, 3, plan.Auto)
		output := d.Output(c.join, c.sides[Left].Placement, c.sides[Right].Placement)
		if d.Strategy != c.strategy || d.Moves != c.moves || output.Single || !slices.Equal(slices.Concat(output.Keys...), c.placedBy) {
			t.Errorf("%s: %+v, with the result placed by %v", name, d, output)
		}
	}
}

func TestNoStrategyRepeatsRowsThatStandAlone(t *testing.T) {
	sides := []Side{sideOf(10, 10), sideOf(1e6, 10), sideOf(1e4, 1000), {Placement: Placement{Single: true}, Rows: 1, Bytes: 1}}
	for kind := plan.Left; kind <= plan.Mark; kind++ {
		for _, asked := range []plan.Strategy{plan.Auto, plan.Broadcast, plan.Shuffle, plan.BloomShuffle, plan.TwoRound} {
			for i := range len(sides) * len(sides) {
				d := Choose(joinOf(kind), [2]Side{sides[i/len(sides)], sides[i%len(sides)]}, 3, asked)
				repeats := func(side int) bool { return d.Moves[side] == Copy || d.Moves[side] == Fetch }
				if repeats(Left) || kind == plan.Full && repeats(Right) {
					t.Errorf("a %s join under %s: %+v", kind, asked, d)
				}
			}
		}
	}
}

func TestPlacementsMustAgreePartByPart(t *testing.T) {
	left, right := []expr.ColumnID{1, 2}, []expr.ColumnID{11, 12}
	for _, c := range []struct {
		left, right []expr.ColumnID
		aligned     bool
	}{
		{left, right, true},
		{left[1:], right[1:], true},
		{[]expr.ColumnID{2, 1}, []expr.ColumnID{12, 11}, true},
		{[]expr.ColumnID{2, 1}, right, false},
		{left[:1], right[1:], false},
		{left[:1], right, false},
		{nil, nil, false},
	} {
		if got := By(c.left).Aligned(left, By(c.right), right); got != c.aligned {
			t.Errorf("placed by %v and by %v: aligned is %t", c.left, c.right, got)
		}
	}
}
