package sql

import "github.com/joinbus/joinbus/internal/vector"

// Expr is a pointer to one of the types in this file.
type Expr interface{ Position() Pos }

// LiteralKind says how a literal was written.
type LiteralKind uint8

// The kinds of literal.
const (
	Null   LiteralKind = iota
	Bool               // Text is true or false
	Number             // Text is decimal digits, with any sign, point and exponent
	String
)

// Literal is a constant.
type Literal struct {
	Pos
	Kind LiteralKind
	Text string
}

// Param is $Number.
type Param struct {
	Pos
	Number int
}

// Default is the keyword DEFAULT in INSERT or UPDATE.
type Default struct{ Pos }

// Path is a dotted name: a column, perhaps with its table before it and struct
// members after it. With Star it ends in .*, and may have no names.
type Path struct {
	Pos
	Names []Name
	Star  bool
}

// Member is (Of).Name, or (Of).* if Name is empty.
type Member struct {
	Pos
	Of   Expr
	Name Name
}

// Operation is an operator or a construct with a keyword of its own. Op is the
// operator's symbol or one of the constants below.
type Operation struct {
	Pos
	Op   string
	Args []Expr
}

// The operations that have no symbol. Negated forms are wrapped in Not, except
// IsNotNull, which for a row is not the opposite of IsNull.
const (
	And         = "and"
	Or          = "or"
	Not         = "not"
	IsNull      = "is null"
	IsNotNull   = "is not null"
	NotDistinct = "is not distinct from"
	In          = "in"      // the value, then the candidates
	Between     = "between" // the value, the low end, the high end
	// BetweenSymmetric takes its ends in either order.
	BetweenSymmetric = "between symmetric"
	Row              = "row"
	Array            = "array"
	Subscript        = "subscript" // the list, the index
	Slice            = "slice"     // the list, the first index, the last
	Grouping         = "grouping"
)

// Case is CASE, which compares Operand with each condition if it is set.
type Case struct {
	Pos
	Operand    Expr
	Conditions []Expr
	Results    []Expr
	Else       Expr
}

// Cast converts a value. A decimal Type with no precision stands for plain
// numeric, whose scale depends on the value.
type Cast struct {
	Pos
	Arg  Expr
	Type vector.Type
}

// Call is a scalar, aggregate or window function.
type Call struct {
	Pos
	Name        string // in lower case
	Args        []Expr
	Star        bool
	Distinct    bool
	OrderBy     []SortItem
	WithinGroup bool // OrderBy came from WITHIN GROUP
	Filter      Expr
	Over        *Window
}

// SubqueryKind says how an expression uses a subquery's rows.
type SubqueryKind uint8

// The uses of a subquery.
const (
	Scalar SubqueryKind = iota
	Exists
	Collect // ARRAY(SELECT ...)
)

// Subquery is a query used as a value.
type Subquery struct {
	Pos
	Kind  SubqueryKind
	Query *Query
}

// Quantified is Left Op ANY (...) or ALL (...), over a List or a Query. IN (SELECT ...) is = ANY.
type Quantified struct {
	Pos
	Left  Expr
	Op    string
	All   bool
	List  Expr
	Query *Query
}
