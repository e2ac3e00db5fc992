package sql

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/joinbus/joinbus/internal/fault"
)

// Standing is a query that runs without end.
type Standing struct {
	Options []Option
	// Text is the query, as it is stored, after a space for each character that came before it,
	// so that the places of errors are those of the request.
	Text string
}

// Option is one name = 'value' of a WITH list.
type Option struct {
	Name  Name
	Value string
}

// CreateJoin is CREATE JOIN name [WITH (options)] AS query.
type CreateJoin struct {
	Join        Name
	IfNotExists bool
	Standing
}

// Follow is FOLLOW [WITH (options)] query.
type Follow struct{ Standing }

// DropJoin is DROP JOIN name.
type DropJoin struct {
	Join     Name
	IfExists bool
}

// ShowJoins is SHOW JOINS.
type ShowJoins struct{}

func (*CreateJoin) statement() {}
func (*Follow) statement()     {}
func (*DropJoin) statement()   {}
func (*ShowJoins) statement()  {}

// resultName keeps a name's letter case even if it is not quoted, since it becomes part of a subject.
func resultName(t token) Name {
	name := t.name()
	name.Text = t.spelling()
	return name
}

// standingJoin returns nil for any other statement.
func standingJoin(text string, tokens []token) Statement {
	c := &cursor{tokens: tokens}
	switch {
	case c.accept("follow"):
		c.usage = "write FOLLOW, perhaps WITH (option = 'value', ...), and then a query"
		options := c.options()
		return &Follow{c.standing(text, options)}
	case c.accept("create", "join"):
		c.usage = "write CREATE JOIN name, perhaps WITH (option = 'value', ...), and then AS and a query"
		create := &CreateJoin{IfNotExists: c.accept("if", "not", "exists")}
		c.name()
		create.Join = resultName(tokens[c.next-1])
		options := c.options()
		c.require(c.accept("as"))
		create.Standing = c.standing(text, options)
		return create
	default:
		return nil
	}
}

func (c *cursor) options() (options []Option) {
	for more := c.accept("with", "("); more; more = c.accept(",") {
		name := c.name()
		c.require(c.accept("=") && c.next < len(c.tokens) && c.tokens[c.next].kind == ast.Token_SCONST && c.tokens[c.next].text[0] == '\'')
		if slices.ContainsFunc(options, func(o Option) bool { return o.Name.Text == name.Text }) {
			name.Fail(fault.Invalid, "the option %q is given more than once", name.Text)
		}
		options = append(options, Option{name, strings.Trim(c.tokens[c.next].text, "'")})
		c.next++
	}
	c.require(options == nil || c.accept(")"))
	return options
}

func (c *cursor) standing(text string, options []Option) Standing {
	c.require(c.next < len(c.tokens))
	tokens := c.tokens[c.next:]
	converter := newConverter(text, tokens, "")
	_, isQuery := converter.statement(converter.parse()).(*Query)
	c.require(isQuery)
	return Standing{options, strings.Repeat(" ", int(tokens[0].Pos)-1) + text[tokens[0].start:tokens[len(tokens)-1].end()]}
}

// PathAt returns the parts of a dotted name as they were spelled: those before a place of a text that has been parsed, and the others.
func PathAt(text string, at Pos) (before, rest []string) {
	tokens := scan(text)
	isPart := func(i int) bool {
		return i >= 0 && i < len(tokens) && (tokens[i].kind == ast.Token_IDENT || tokens[i].keyword)
	}
	here := slices.IndexFunc(tokens, func(t token) bool { return t.Pos == at })
	for i := here; isPart(i) && (i == here || tokens[i-1].is(".")); i += 2 {
		rest = append(rest, tokens[i].spelling())
	}
	for i := here - 2; isPart(i) && tokens[i+1].is("."); i -= 2 {
		before = slices.Insert(before, 0, tokens[i].spelling())
	}
	return before, rest
}
