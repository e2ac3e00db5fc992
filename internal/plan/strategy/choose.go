package strategy

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// The sides of a join, as indexes.
const (
	Left  = 0
	Right = 1
)

// Side is what is known of one input, over the whole cluster.
type Side struct {
	Placement   Placement
	Rows, Bytes float64
}

// Move is what happens to the rows of one side.
type Move uint8

// The moves.
const (
	Stay  Move = iota
	Copy       // to every node
	Route      // to the owner of the key
	Fetch      // to the nodes that ask for the key
)

// Decision is how one join runs.
type Decision struct {
	Strategy plan.Strategy
	Reason   string
	Moves    [2]Move
	By       []int   // the join keys that routed rows are hashed by
	Bytes    float64 // expected to cross the network
}

// SmallBytes is the size below which a side is simply broadcast: filters or
// another round of sizes would cost more than they could save.
const SmallBytes = 64 << 10

// KeyColumns returns one side's column of each key.
func KeyColumns(join *plan.Join, side int) []expr.ColumnID {
	columns := make([]expr.ColumnID, len(join.Keys))
	for i, key := range join.Keys {
		columns[i] = [...]expr.ColumnID{key.Left, key.Right}[side]
	}
	return columns
}

// BuildSide returns the side that runs first.
func BuildSide(join *plan.Join) int { return vector.Bit(!join.BuildLeft) }

// Preserved reports whether a side's rows matter even when they match nothing,
// in which case no filter from the other side may drop them.
func Preserved(kind plan.JoinKind, side int) bool {
	return kind == plan.Full || side == Left && kind != plan.Inner && kind != plan.Semi
}

// Copyable reports whether a side's rows can be on several nodes without appearing twice in the result.
func Copyable(kind plan.JoinKind, side int) bool {
	return kind == plan.Inner || side == Right && kind != plan.Full
}

// UsesFilters is false for the two strategies that serve as baselines.
func UsesFilters(asked plan.Strategy) bool { return asked != plan.Broadcast && asked != plan.Shuffle }

// InPlace returns the decision for a join that needs no sizes because nothing moves.
func InPlace(join *plan.Join, left, right Placement, nodes int, asked plan.Strategy) (Decision, bool) {
	d := Decision{Strategy: plan.CoLocated}
	switch {
	case nodes == 1:
		d.Reason = "there is one node"
	case left.Single && right.Single:
		d.Reason = "both sides are on the coordinator"
	case join.Kind != plan.Full && (asked == plan.Broadcast || asked == plan.TwoRound):
		return d, false
	case left.Aligned(KeyColumns(join, Left), right, KeyColumns(join, Right)):
		d.Reason = "both sides are placed by the join key"
	default:
		return d, false
	}
	return d, true
}

// Choose picks the legal strategy that sends the fewest bytes, keeping to the one asked for if that is legal.
func Choose(join *plan.Join, sides [2]Side, nodes int, asked plan.Strategy) Decision {
	if d, ok := InPlace(join, sides[Left].Placement, sides[Right].Placement, nodes, asked); ok {
		return d
	}
	options := candidates(join, sides, float64(nodes), asked)
	if len(options) == 0 {
		return Decision{Strategy: plan.Broadcast, Moves: [2]Move{Copy, Copy}, Reason: "a full join with no key runs once in each direction"}
	}
	best, build := options[0], BuildSide(join)
	rank := func(d Decision) (int, float64) {
		switch {
		case d.Strategy == asked:
			return 0, d.Bytes
		case d.Moves[build] == Copy && sides[build].Bytes <= SmallBytes:
			return 1, 0
		default:
			return 2, d.Bytes
		}
	}
	for _, option := range options[1:] {
		tier, bytes := rank(option)
		if bestTier, bestBytes := rank(best); tier < bestTier || tier == bestTier && bytes < bestBytes {
			best = option
		}
	}
	tier, _ := rank(best)
	best.Reason += ": " + [...]string{"as asked", "too small for more rounds to pay", "the fewest bytes"}[tier] +
		", about " + humanize.Bytes(uint64(min(best.Bytes, 1e18)))
	return best
}

var sideNames = [...]string{"left", "right"}

func candidates(join *plan.Join, sides [2]Side, nodes float64, asked plan.Strategy) []Decision {
	var options []Decision
	for _, side := range [...]int{BuildSide(join), 1 - BuildSide(join)} {
		if Copyable(join.Kind, side) {
			d := Decision{Strategy: plan.Broadcast, Bytes: sides[side].Bytes * (nodes - 1)}
			d.Moves[side], d.Reason = Copy, fmt.Sprintf("the %s side goes to every node", sideNames[side])
			options = append(options, d)
		}
	}
	if len(join.Keys) == 0 {
		return options
	}
	shuffle, away := plan.Shuffle, (nodes-1)/nodes
	if UsesFilters(asked) && (join.Kind != plan.Full || asked == plan.BloomShuffle) {
		shuffle = plan.BloomShuffle
	}
	both := Decision{Strategy: shuffle, Moves: [2]Move{Route, Route}, Reason: "both sides move by key"}
	both.Bytes = (sides[Left].Bytes + sides[Right].Bytes) * away
	for i := range join.Keys {
		both.By = append(both.By, i)
	}
	for placed := range sides {
		if by := sides[placed].Placement.Within(KeyColumns(join, placed)); by != nil {
			d := Decision{Strategy: shuffle, By: by, Bytes: sides[1-placed].Bytes * away}
			d.Moves[1-placed], d.Reason = Route, fmt.Sprintf("the %s side moves to the other's shards", sideNames[1-placed])
			options = append(options, d)
		}
	}
	options = append(options, both)
	for _, fetched := range [...]int{Right, Left} {
		if Copyable(join.Kind, fetched) && (asked == plan.TwoRound || asked == plan.Auto || asked == "") {
			options = append(options, twoRound(join, sides, fetched, nodes))
		}
	}
	return options
}

// KeyBytes is the assumed size of one key column on the wire.
const KeyBytes = 6

func twoRound(join *plan.Join, sides [2]Side, fetched int, nodes float64) Decision {
	// Its extra rounds and tables must be repaid, so it has to win clearly.
	const overhead = 2
	left, right := sides[1-fetched], sides[fetched]
	asks := left.Rows * KeyBytes * float64(len(join.Keys)) * (nodes - 1)
	if right.Placement.Within(KeyColumns(join, fetched)) != nil {
		asks /= nodes
	}
	answers := right.Bytes * min(left.Rows/max(right.Rows, 1), nodes-1)
	d := Decision{Strategy: plan.TwoRound, Bytes: overhead*(asks+answers) + SmallBytes}
	d.Moves[fetched], d.Reason = Fetch, sideNames[1-fetched]+" rows stay and fetch their matches"
	return d
}

// Output returns where a join's result is.
func (d Decision) Output(join *plan.Join, left, right Placement) Placement {
	placements, keys := [2]Placement{left, right}, [2][]expr.ColumnID{KeyColumns(join, Left), KeyColumns(join, Right)}
	home := vector.Bit(d.Moves[Left] == Copy || d.Moves[Left] == Fetch)
	placement := placements[home]
	if d.Moves[home] == Route {
		placement = By(Pick(keys[home], d.By))
	}
	switch join.Kind {
	case plan.Full: // either side's key may be NULL where the other's is not
		return Placement{Single: placement.Single && d.Strategy == plan.CoLocated}
	case plan.Inner:
		return placement.withCopies(keys[home], keys[1-home])
	default:
		return placement
	}
}

// Pick returns the items at the given positions.
func Pick[T any](items []T, positions []int) []T {
	picked := make([]T, len(positions))
	for i, position := range positions {
		picked[i] = items[position]
	}
	return picked
}
