package expr

import (
	"slices"

	"github.com/joinbus/joinbus/internal/vector"
)

// For each comparison, the one that holds when it is false, and the one that holds with its sides swapped.
var (
	opposite = map[string]string{
		Equal: NotEqual, NotEqual: Equal, Less: GreaterEqual, GreaterEqual: Less, Greater: LessEqual, LessEqual: Greater,
	}
	mirrored = map[string]string{
		Equal: Equal, NotEqual: NotEqual, NotDistinct: NotDistinct,
		Less: Greater, Greater: Less, LessEqual: GreaterEqual, GreaterEqual: LessEqual,
	}
)

// AllOf returns the AND of conditions; TRUE if there are none.
func AllOf(conditions ...*Expr) *Expr { return connect(And, conditions) }

// AnyOf returns the OR of conditions; FALSE if there are none.
func AnyOf(conditions ...*Expr) *Expr { return connect(Or, conditions) }

// build returns the simplest form of a call whose arguments already have the right types.
func build(name string, t vector.Type, args ...*Expr) *Expr {
	if mirror, found := mirrored[name]; found && args[0].Value != nil && args[1].Value == nil {
		name, args = mirror, []*Expr{args[1], args[0]}
	}
	switch {
	case name == And || name == Or:
		return connect(name, args)
	case name == Not:
		return negate(args[0])
	case name == Case:
		return simplifyCase(t, args)
	case name == Coalesce:
		return simplifyCoalesce(t, args)
	case name == In && len(args) == 2:
		return build(Equal, t, args...)
	case name == NotDistinct && args[1].isNull():
		return build(IsNull, t, args[0])
	case name == CastTo && args[0].Type.Equal(t):
		return args[0]
	}
	return fold(&Expr{Type: t, Func: name, Args: args})
}

// maxFoldedBytes keeps large results, such as a long series, out of the plan that travels to every node.
const maxFoldedBytes = 256 << 10

// fold computes a call of literals. One that fails stays as it is, since perhaps no row will reach it.
func fold(e *Expr) *Expr {
	if slices.ContainsFunc(e.Args, (*Expr).isNull) && slices.ContainsFunc(e.strictArgs(), (*Expr).isNull) {
		return Null(e.Type)
	}
	if !every(e.Args, (*Expr).isLiteral) || e.Volatile() {
		return e
	}
	program, err := Compile([]*Expr{e}, nil)
	if err != nil || program.run(&vector.Batch{Len: 1}) != nil {
		return e
	}
	result := program.outputs[0].result
	if result.Bytes() > maxFoldedBytes && e.Func != arrayOf && e.Func != CastTo {
		return e
	}
	return Literal(e.Type, result.Value(0))
}

func connect(connective string, conditions []*Expr) *Expr {
	decisive := connective == Or
	var terms []*Expr
	for _, condition := range conditions {
		if !condition.isValue() {
			terms = append(terms, condition.terms(connective)...)
		} else if condition.IsTrue() == decisive {
			return condition
		}
	}
	switch {
	case len(terms) == 0:
		return Bool(!decisive)
	case len(terms) == 1 || every(terms, (*Expr).isNull):
		return terms[0]
	default:
		return &Expr{Type: vector.BoolType, Func: connective, Args: terms}
	}
}

// negate moves NOT down to the conditions that have no opposite.
func negate(e *Expr) *Expr {
	if other, found := opposite[e.Func]; found {
		return build(other, e.Type, e.Args...)
	}
	switch e.Func {
	case Not:
		return e.Args[0]
	case And, Or:
		negated := make([]*Expr, len(e.Args))
		for i, arg := range e.Args {
			negated[i] = negate(arg)
		}
		if e.Func == And {
			return AnyOf(negated...)
		}
		return AllOf(negated...)
	default:
		return fold(&Expr{Type: vector.BoolType, Func: Not, Args: []*Expr{e}})
	}
}

func simplifyCase(t vector.Type, args []*Expr) *Expr {
	var kept []*Expr
	for ; len(args) > 1 && !args[0].IsTrue(); args = args[2:] {
		if args[0].Value == nil {
			kept = append(kept, args[:2]...)
		}
	}
	otherwise := args[min(1, len(args)-1)]
	if kept == nil {
		return otherwise
	}
	return &Expr{Type: t, Func: Case, Args: append(kept, otherwise)}
}

func simplifyCoalesce(t vector.Type, args []*Expr) *Expr {
	args = slices.DeleteFunc(slices.Clone(args), (*Expr).isNull)
	if last := slices.IndexFunc(args, (*Expr).isValue); last >= 0 {
		args = args[:last+1]
	}
	switch len(args) {
	case 0:
		return Null(t)
	case 1:
		return args[0]
	default:
		return &Expr{Type: t, Func: Coalesce, Args: args}
	}
}
