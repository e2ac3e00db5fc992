package sql

import (
	"fmt"
	"strings"

	"github.com/joinbus/joinbus/internal/fault"
)

// Pos counts characters of the SQL text from 1; 0 means no place.
type Pos int

// Position returns p, for the nodes that embed it.
func (p Pos) Position() Pos { return p }

// Errorf returns an error at this place.
func (p Pos) Errorf(code fault.Code, format string, args ...any) error {
	return &fault.Error{Code: code, Message: fmt.Sprintf(format, args...), Position: int(p)}
}

// refusal unwinds a recursive walk of a statement, as far as Catch.
type refusal struct{ err *fault.Error }

// Check abandons the statement if err is set, giving it this place unless it has one.
func (p Pos) Check(err error) {
	if err == nil {
		return
	}
	placed := fault.From(err)
	if placed.Position == 0 {
		placed.Position = int(p)
	}
	panic(refusal{placed})
}

// Fail abandons the statement with an error at this place.
func (p Pos) Fail(code fault.Code, format string, args ...any) {
	p.Check(fault.New(code, format, args...))
}

// Refuse abandons the statement if it uses a construct that joinbus does not run.
func (p Pos) Refuse(used bool, construct string) {
	if used {
		p.Fail(fault.Unsupported, "%s is not supported", construct)
	}
}

// Catch, deferred, turns Check, Fail and Refuse into an error.
func Catch(err *error) {
	switch caught := recover().(type) {
	case nil:
	case refusal:
		*err = caught.err
	default:
		panic(caught)
	}
}

// Name is an identifier. An unquoted one is in lower case. The zero value is no name.
type Name struct {
	Pos
	Text   string
	Quoted bool
}

// Matches reports whether the name refers to something stored under this spelling.
func (n Name) Matches(stored string) bool {
	return n.Text == stored || !n.Quoted && strings.EqualFold(n.Text, stored)
}

// Find returns the position of the one candidate that the name matches. Its
// errors, fault.NotFound with near names or fault.Invalid for an ambiguous
// name, call the thing by noun, such as "table".
func (n Name) Find(noun string, candidates []string) (int, error) {
	found := -1
	for i, candidate := range candidates {
		switch {
		case !n.Matches(candidate):
		case found >= 0:
			return 0, n.Ambiguous(noun, candidates[found], candidate)
		default:
			found = i
		}
	}
	if found < 0 {
		return 0, n.NotFound(noun, candidates)
	}
	return found, nil
}

// Ambiguous returns the error for a name that matches two things with these spellings.
func (n Name) Ambiguous(noun, first, second string) error {
	if first == second {
		return n.Errorf(fault.Invalid, "%s %q is ambiguous", noun, n.Text)
	}
	return n.Errorf(fault.Invalid, "%s %q is ambiguous: write %q or %q, with the quotes", noun, n.Text, first, second)
}

// NotFound returns the error for a name that matches nothing, with the nearest candidate if one is close.
func (n Name) NotFound(noun string, candidates []string) error {
	return n.Errorf(fault.NotFound, "%s %q does not exist%s", noun, n.Text, fault.Suggestion(n.Text, candidates))
}
