package sql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sqlc-dev/oliphant"
	"github.com/sqlc-dev/oliphant/ast"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// Parse returns the statements of text, which may be none.
func Parse(text string) (statements []Statement, err error) {
	defer Catch(&err)
	for _, tokens := range split(scanWithinLimits(text), semicolon) {
		if len(tokens) == 0 {
			continue
		}
		statement := describeSource(text, tokens)
		if statement == nil {
			statement = ownStatement(tokens)
		}
		if statement == nil {
			statement = standingJoin(text, tokens)
		}
		if statement == nil {
			c := newConverter(text, tokens, "")
			statement = c.statement(c.parse())
		}
		statements = append(statements, statement)
	}
	return statements, nil
}

// ownStatement recognises the statements that PostgreSQL's grammar lacks or spells otherwise.
func ownStatement(tokens []token) Statement {
	var names []Name
	matches := func(pattern string) bool {
		words := strings.Fields(pattern)
		if !slices.EqualFunc(words, tokens, func(word string, t token) bool { return word == "?" || t.is(word) }) {
			return false
		}
		for i, word := range words {
			if word == "?" {
				names = append(names, tokens[i].name())
			}
		}
		return true
	}
	switch {
	case matches("analyze ?"), matches("analyze table ?"):
		return &Analyze{names[0]}
	case matches("show tables"):
		return &ShowTables{}
	case matches("show statistics for ?"), matches("show stats for ?"):
		return &ShowStatistics{names[0]}
	case matches("describe ?"), matches("describe table ?"):
		return &Describe{Table: names[0]}
	case matches("alter table ? add alias ? for ?"):
		return &AddAlias{Table: names[0], Alias: names[1], Column: names[2]}
	case matches("drop index ?"), matches("drop index if exists ?"):
		return &DropIndex{Index: names[0], IfExists: len(tokens) > 3}
	case matches("refresh index ?"):
		return &RefreshIndex{names[0]}
	case matches("show indexes"):
		return &ShowIndexes{}
	case matches("show indexes from ?"), matches("show indexes on ?"):
		return &ShowIndexes{names[0]}
	case matches("show grants"):
		return &ShowGrants{}
	case matches("show grants for ?"):
		return &ShowGrants{names[0]}
	case matches("show joins"):
		return &ShowJoins{}
	case matches("drop join ?"), matches("drop join if exists ?"):
		return &DropJoin{Join: resultName(tokens[len(tokens)-1]), IfExists: len(tokens) > 3}
	case tokens[0].is("grant"), tokens[0].is("revoke"):
		return grant(tokens)
	case matches("show queries"):
		return &ShowQueries{}
	case tokens[0].is("cancel"):
		return cancelQuery(tokens)
	case tokens[0].is("show"):
		tokens[0].Fail(fault.Unsupported, "only SHOW TABLES, SHOW QUERIES, SHOW INDEXES, SHOW JOINS, SHOW GRANTS and SHOW STATISTICS FOR table are supported")
	case tokens[0].is("analyze"), tokens[0].is("describe"):
		tokens[0].Fail(fault.Syntax, "%s takes the name of one table", strings.ToUpper(tokens[0].text))
	}
	return createIndex(tokens)
}

// converter turns the parser's tree for one statement into ours.
//
// The parser forgets whether a name was quoted and where most names stood, cuts
// names at 63 bytes, and knows no struct types. So it is given the text with
// each identifier and struct type replaced by a marker: the number of its token.
type converter struct {
	tokens  []token
	marked  string
	offsets []int // where each token starts in marked
	structs map[Pos]vector.Type
	sources map[Pos]*Source // by the place of "stream" or "kv"
	depth   int
	last    Pos // the latest place seen, for nodes that have none
}

const marker = "\x01"

func newConverter(text string, tokens []token, prefix string) *converter {
	c := &converter{tokens: tokens, structs: map[Pos]vector.Type{}, sources: map[Pos]*Source{}, last: tokens[0].Pos}
	var marked strings.Builder
	marked.WriteString(prefix)
	hidden := 0 // the tokens before this one are part of a struct type or a source
	for i, t := range tokens {
		if i > 0 && i >= hidden {
			marked.WriteString(text[tokens[i-1].end():t.start])
		}
		c.offsets = append(c.offsets, marked.Len())
		if i < hidden {
			c.offsets[i]--
			continue
		}
		if source, end := sourceAt(text, tokens, i); source != nil {
			c.sources[tokens[i-2].Pos], hidden = source, end
		}
		extractedField := i >= 2 && tokens[i-2].kind == ast.Token_EXTRACT && tokens[i-1].kind == openParen
		switch {
		case t.kind != ast.Token_IDENT || extractedField:
			marked.WriteString(t.text)
		default:
			if length := structLength(tokens, i); length > 0 && hidden <= i {
				hidden = i + length
				c.structs[t.Pos] = structType(text, tokens[i:hidden])
			}
			marked.WriteString(` "` + marker + strconv.Itoa(i) + `" `)
			c.offsets[i]++
		}
	}
	c.marked = marked.String()
	return c
}

func (c *converter) parse() *ast.Node {
	tree, err := oliphant.Parse(c.marked)
	if err == nil {
		return tree.Stmts[0].Stmt
	}
	failure := parserError(err)
	offset := len(string([]rune(c.marked)[:max(failure.Cursorpos-1, 0)]))
	at := c.tokenAt(offset)
	switch {
	case offset == len(c.marked):
		(at.Pos + Pos(len([]rune(at.text)))).Fail(fault.Syntax, "%s", failure.Message)
	case strings.HasPrefix(failure.Message, "syntax error"), strings.Contains(failure.Message, marker):
		at.unexpected()
	}
	at.Fail(fault.Syntax, "%s", failure.Message)
	return nil
}

func (c *converter) tokenAt(offset int) token {
	i, _ := slices.BinarySearch(c.offsets, offset)
	return c.tokens[min(i, len(c.tokens)-1)]
}

// at returns the place of one of the parser's locations, which may be -1.
func (c *converter) at(location int32) Pos {
	if location >= 0 {
		c.last = c.tokenAt(int(location)).Pos
	}
	return c.last
}

// refuse is Pos.Refuse for a clause whose place the parser does not keep: it is
// taken to be the next use of the keyword.
func (c *converter) refuse(used bool, keyword, construct string) {
	if !used {
		return
	}
	for _, t := range c.tokens {
		t.Refuse(t.Pos >= c.last && t.is(keyword), construct)
	}
	c.last.Refuse(true, construct)
}

// name undoes a marker. Text with no marker is a keyword used as a name, or empty.
func (c *converter) name(text string) Name {
	number, marked := strings.CutPrefix(text, marker)
	if i, err := strconv.Atoi(number); marked && err == nil && i >= 0 && i < len(c.tokens) {
		return c.tokens[i].name()
	}
	if text == "" {
		return Name{}
	}
	return Name{Pos: c.last, Text: text}
}

func (c *converter) names(nodes []*ast.Node) []Name {
	return each(nodes, func(node *ast.Node) Name { return c.name(node.GetString_().GetSval()) })
}

// builtin returns the name of a function, operator or type, which only pg_catalog may qualify.
func (c *converter) builtin(nodes []*ast.Node) Name {
	names := c.names(nodes)
	names[0].Refuse(len(names) > 2 || len(names) == 2 && names[0].Text != "pg_catalog", "the schema "+names[0].Text)
	return names[len(names)-1]
}

// descend guards the recursion of everything that later walks the tree. Call what it returns on the way up.
func (c *converter) descend() (ascend func()) {
	if c.depth++; c.depth > maxChain+maxNesting {
		c.last.tooDeep()
	}
	return func() { c.depth-- }
}

func each[In, Out any](items []In, convert func(In) Out) []Out {
	var converted []Out
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}
