package sql

// Query is a body of rows with the clauses that may surround any body. Exactly
// one of Select, Values and SetOp is set.
type Query struct {
	Pos
	With          []CTE
	Select        *Select
	Values        [][]Expr
	SetOp         *SetOp
	OrderBy       []SortItem
	Limit, Offset Expr
	WithTies      bool
}

// CTE is one query of a WITH clause.
type CTE struct {
	Alias
	Query *Query
}

// Select is one SELECT, from its list to its WINDOW clause.
type Select struct {
	Distinct   bool
	DistinctOn []Expr
	Items      []SelectItem
	From       []From
	Where      Expr
	// GroupingSets is GROUP BY with ROLLUP, CUBE and GROUPING SETS multiplied
	// out. A plain GROUP BY is one set.
	GroupingSets [][]Expr
	Having       Expr
	Windows      []*Window
}

// SelectItem is one entry of a select list.
type SelectItem struct {
	Expr  Expr
	Alias Name
	Label string // the column's name if it has no alias
}

// SetKind is UNION, INTERSECT or EXCEPT.
type SetKind string

// The set operations.
const (
	Union     SetKind = "UNION"
	Intersect SetKind = "INTERSECT"
	Except    SetKind = "EXCEPT"
)

// SetOp combines two queries.
type SetOp struct {
	Kind        SetKind
	All         bool
	Left, Right *Query
}

// SortItem is one term of ORDER BY.
type SortItem struct {
	Expr       Expr
	Descending bool
	NullsFirst bool
}

// Alias names a relation and, optionally, its first columns.
type Alias struct {
	Name    Name
	Columns []Name
}

// From is a *TableRef, *Derived, *TableFunc or *Join.
type From interface{ from() }

// TableRef names a table or a CTE or, if Source is set, a stream or a bucket.
type TableRef struct {
	Table  Name
	Alias  Alias
	Source *Source
}

// Derived is a subquery in FROM.
type Derived struct {
	Query   *Query
	Lateral bool
	Alias   Alias
}

// TableFunc is a function in FROM, which is always lateral.
type TableFunc struct {
	Call       *Call
	Ordinality bool
	Alias      Alias
}

// JoinKind says which unmatched rows a join keeps.
type JoinKind uint8

// The kinds of join. A cross join is an inner join with no condition.
const (
	InnerJoin JoinKind = iota
	LeftJoin
	RightJoin
	FullJoin
)

// Join is an explicit join.
type Join struct {
	Pos
	Kind        JoinKind
	Left, Right From
	On          Expr
	Using       []Name
	Natural     bool
	Alias       Alias
}

func (*TableRef) from()  {}
func (*Derived) from()   {}
func (*TableFunc) from() {}
func (*Join) from()      {}

// Window is an OVER clause or an entry of WINDOW.
type Window struct {
	Pos
	Name      Name // of an entry of WINDOW
	Base      Name // the named window that this one is, or extends
	Partition []Expr
	Order     []SortItem
	Frame     *Frame
}

// FrameUnit is RANGE, ROWS or GROUPS.
type FrameUnit uint8

// The units of a frame.
const (
	Range FrameUnit = iota
	Rows
	Groups
)

// Frame is the frame clause of a window.
type Frame struct {
	Unit       FrameUnit
	Start, End FrameBound
}

// FrameBound is one end of a frame. The zero value is the current row.
type FrameBound struct {
	Unbounded bool
	Offset    Expr
	Preceding bool
}
