package plan

import "github.com/joinbus/joinbus/internal/expr"

// JoinKind says which rows a join yields. A right join is a Left join with its inputs swapped.
type JoinKind uint8

// The kinds of join.
const (
	Inner JoinKind = iota
	Left
	Full
	Semi // left rows that have a match
	Anti // left rows that have none
	Mark // every left row, with a boolean (never NULL) that says whether it has one
)

func (k JoinKind) String() string {
	return [...]string{"inner", "left", "full", "semi", "anti", "mark"}[k]
}

// Join matches the rows of Inputs[0], the left, and Inputs[1], the right. A pair
// matches when every key is equal and every condition is true. With no keys, a
// condition that compares a column of each side is answered by sorting.
type Join struct {
	Kind       JoinKind
	Keys       []JoinKey
	Conditions []*expr.Expr
	Mark       expr.ColumnID
	// BuildLeft makes the left input, not the right, the build side, for any kind
	// of join. The build side runs first; a filter of its keys then reaches every
	// scan of the other side where dropping rows cannot change the answer.
	BuildLeft bool
}

// JoinKey is an equality between a column of each input, of Comparable types.
type JoinKey struct {
	Left, Right expr.ColumnID
	NullSafe    bool // NULL matches NULL
}
