package expr

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// String is Format with columns written as #1, #2 and so on.
func (e *Expr) String() string {
	return e.Format(func(id ColumnID) string { return "#" + strconv.Itoa(int(id)) })
}

// Format writes e much as SQL would, for people to read.
func (e *Expr) Format(name func(ColumnID) string) string {
	if e.Column != 0 {
		return name(e.Column)
	}
	if e.Value != nil {
		return formatLiteral(e.Type, *e.Value)
	}
	args := make([]string, len(e.Args))
	for i, arg := range e.Args {
		if args[i] = arg.Format(name); arg.binding() <= e.binding() && e.binding() < bindsLikeCall {
			args[i] = "(" + args[i] + ")"
		}
	}
	word := strings.ToUpper(e.Func)
	switch {
	case e.Func == CastTo:
		return args[0] + "::" + e.Type.String()
	case e.Func == Member:
		return args[0] + "." + e.Args[1].Value.Text
	case e.Func == IsNull:
		return args[0] + " " + word
	case e.Func == In:
		return args[0] + " IN (" + strings.Join(args[1:], ", ") + ")"
	case e.Func == Not:
		return "NOT " + args[0]
	case e.Func == Case:
		for i := 0; i+1 < len(args); i += 2 {
			word += " WHEN " + args[i] + " THEN " + args[i+1]
		}
		return word + " ELSE " + args[len(args)-1] + " END"
	case e.binding() == bindsLikeCall:
		return e.Func + "(" + strings.Join(args, ", ") + ")"
	case len(args) == 1:
		return word + args[0]
	default:
		return strings.Join(args, " "+word+" ")
	}
}

// How tightly an expression holds together, which decides where parentheses go.
const (
	bindsLikeAnd = iota
	bindsLikeNot
	bindsLikeComparison
	bindsLikeOperator
	bindsLikeSuffix
	bindsLikeCall
)

func (e *Expr) binding() int {
	_, isComparison := opposite[e.Func]
	switch {
	case e.Func == And || e.Func == Or:
		return bindsLikeAnd
	case e.Func == Not:
		return bindsLikeNot
	case isComparison || slices.Contains([]string{NotDistinct, IsNull, In, Like, "ilike"}, e.Func):
		return bindsLikeComparison
	case e.Func == CastTo || e.Func == Member && e.Args[0].Func != Member && e.Args[0].Column == 0:
		return bindsLikeSuffix
	case e.Func != "" && isOperator(e.Func):
		return bindsLikeOperator
	default:
		return bindsLikeCall
	}
}

func isOperator(name string) bool { return !strings.ContainsFunc(name, unicode.IsLetter) }

func formatLiteral(t vector.Type, value vector.Value) string {
	text := scalar.Format(t, value)
	if value.Null || t.Kind == vector.Bool || isNumber(t) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}
