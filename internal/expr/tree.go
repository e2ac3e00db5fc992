package expr

import (
	"math"
	"slices"

	"github.com/joinbus/joinbus/internal/vector"
)

// Walk visits e and, where visit returns true, its arguments.
func (e *Expr) Walk(visit func(*Expr) bool) {
	if visit(e) {
		for _, arg := range e.Args {
			arg.Walk(visit)
		}
	}
}

func (e *Expr) contains(match func(*Expr) bool) (found bool) {
	e.Walk(func(part *Expr) bool {
		found = found || match(part)
		return !found
	})
	return found
}

// Columns returns the columns that e reads, in ascending order.
func (e *Expr) Columns() []ColumnID {
	var columns []ColumnID
	e.Walk(func(part *Expr) bool {
		if part.Column != 0 {
			columns = append(columns, part.Column)
		}
		return true
	})
	slices.Sort(columns)
	return slices.Compact(columns)
}

// Replace returns e with each part for which substitute returns an expression
// replaced by it, outermost first. The calls above a change are simplified anew.
func (e *Expr) Replace(substitute func(*Expr) *Expr) *Expr {
	if replacement := substitute(e); replacement != nil {
		return replacement
	}
	args := make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		args[i] = arg.Replace(substitute)
	}
	switch {
	case slices.Equal(args, e.Args):
		return e
	case e.Func == Member:
		return MemberOf(args[0], args[1].Value.Text)
	default:
		return build(e.Func, e.Type, args...)
	}
}

// Same reports whether two expressions are alike in every part.
func (e *Expr) Same(other *Expr) bool {
	if e == other {
		return true
	}
	if e.Column != other.Column || e.Func != other.Func || (e.Value == nil) != (other.Value == nil) || !e.Type.Equal(other.Type) {
		return false
	}
	return (e.Value == nil || sameValue(*e.Value, *other.Value)) && slices.EqualFunc(e.Args, other.Args, (*Expr).Same)
}

// sameValue is stricter than equality: -0 is not 0, and a month is not 30 days.
func sameValue(a, b vector.Value) bool {
	return a.Null == b.Null && a.Int == b.Int && a.High == b.High && a.Text == b.Text &&
		math.Float64bits(a.Float) == math.Float64bits(b.Float) && slices.EqualFunc(a.Items, b.Items, sameValue)
}

// CanFail reports whether some row could make e raise an error, other than by passing a limit of size.
func (e *Expr) CanFail() bool {
	return e.contains(func(part *Expr) bool { return part.Func != "" && part.form().canFail(part) })
}

// Volatile reports whether e can give different values for the same row.
func (e *Expr) Volatile() bool {
	return e.contains(func(part *Expr) bool { return part.Func == random })
}

// IsTrue reports whether e is the literal TRUE.
func (e *Expr) IsTrue() bool { return e.Type.Kind == vector.Bool && e.isValue() && e.Value.Int != 0 }

func (e *Expr) isValue() bool { return e.Value != nil && !e.Value.Null }

func (e *Expr) isNull() bool { return e.Value != nil && e.Value.Null }

func (e *Expr) isLiteral() bool { return e.Value != nil }

// Conjuncts returns the conditions that must all hold for e to hold; none for TRUE.
func (e *Expr) Conjuncts() []*Expr {
	if e.IsTrue() {
		return nil
	}
	return e.terms(And)
}

func (e *Expr) terms(connective string) []*Expr {
	if e.Func == connective {
		return slices.Clone(e.Args)
	}
	return []*Expr{e}
}

func every(exprs []*Expr, holds func(*Expr) bool) bool {
	return !slices.ContainsFunc(exprs, func(e *Expr) bool { return !holds(e) })
}

// caseResults returns the THEN and ELSE parts of a CASE.
func caseResults(args []*Expr) []*Expr {
	var results []*Expr
	for i := 1; i < len(args); i += 2 {
		results = append(results, args[i])
	}
	return append(results, args[len(args)-1])
}

// NullWhen reports whether e is sure to be NULL when the given columns are.
func (e *Expr) NullWhen(isNull func(ColumnID) bool) bool {
	null := func(part *Expr) bool { return part.NullWhen(isNull) }
	switch e.Func {
	case "":
		return e.isNull() || e.Column != 0 && isNull(e.Column)
	case And, Or, Coalesce:
		return every(e.Args, null)
	case Case:
		return every(caseResults(e.Args), null)
	default:
		return slices.ContainsFunc(e.strictArgs(), null)
	}
}

// RejectsNull reports whether the condition e cannot be true when the given columns are NULL.
func (e *Expr) RejectsNull(isNull func(ColumnID) bool) bool {
	rejects := func(part *Expr) bool { return part.RejectsNull(isNull) }
	switch {
	case e.Value != nil:
		return !e.IsTrue()
	case e.Func == And:
		return slices.ContainsFunc(e.Args, rejects)
	case e.Func == Or || e.Func == Coalesce:
		return every(e.Args, rejects)
	case e.Func == Case:
		return every(caseResults(e.Args), rejects)
	case e.Func == Not && e.Args[0].Func == IsNull:
		return e.Args[0].Args[0].NullWhen(isNull)
	case e.Func == NotDistinct && e.Args[1].isValue():
		return e.Args[0].NullWhen(isNull)
	default:
		return e.NullWhen(isNull)
	}
}
