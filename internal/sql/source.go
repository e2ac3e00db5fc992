package sql

import (
	"github.com/sqlc-dev/oliphant/ast"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// Source is what makes a name a stream's or a bucket's, as in
// stream.NAME [(column type, ...)] [SKIP UNREADABLE].
type Source struct {
	Bucket         bool
	Columns        []vector.Field // nil unless they are declared
	SkipUnreadable bool
}

func namesSource(schema Name) bool { return schema.Matches("stream") || schema.Matches("kv") }

// sourceAt reads the source whose name is tokens[i], if there is one, and returns the position after it.
func sourceAt(text string, tokens []token, i int) (source *Source, end int) {
	if i < 2 || !tokens[i-1].is(".") || tokens[i-2].kind != ast.Token_IDENT || !namesSource(tokens[i-2].name()) {
		return nil, 0
	}
	source, end = &Source{Bucket: tokens[i-2].name().Matches("kv")}, i+1
	written := i > 2 && (tokens[i-3].is("into") || tokens[i-3].is("table"))
	if length := groupLength(tokens[end:]); length > 0 && !written {
		source.Columns = fieldList(text, tokens[end+1:end+length-1], tokens[end].Pos)
		for _, column := range source.Columns {
			if column.Type.Kind == vector.Null {
				tokens[end].Fail(fault.Syntax, "the declared column %q has no type", column.Name)
			}
		}
		end += length
	}
	rest := cursor{tokens: tokens, next: end}
	source.SkipUnreadable = rest.accept("skip", "unreadable")
	return source, rest.next
}

// groupLength counts the tokens of the parentheses with which tokens begin, if they do.
func groupLength(tokens []token) int {
	if len(tokens) == 0 || tokens[0].kind != openParen {
		return 0
	}
	depth := 0
	for i, t := range tokens {
		if depth += vector.Bit(t.kind == openParen) - vector.Bit(t.kind == closeParen); depth == 0 {
			return i + 1
		}
	}
	return 0
}

// tableRef converts a name in FROM.
func (c *converter) tableRef(node *ast.RangeVar) *TableRef {
	if source := c.sources[c.name(node.Schemaname).Pos]; source != nil && node.Schemaname != "" && node.Catalogname == "" {
		c.at(node.Location)
		return &TableRef{Table: c.name(node.Relname), Alias: c.alias(node.Alias), Source: source}
	}
	return &TableRef{Table: c.tableName(node), Alias: c.alias(node.Alias)}
}

// describeSource returns nil for any other statement.
func describeSource(text string, tokens []token) Statement {
	c := cursor{tokens: tokens}
	if !c.accept("describe", "table") && !c.accept("describe") || c.next+2 >= len(tokens) {
		return nil
	}
	if source, end := sourceAt(text, tokens, c.next+2); end == len(tokens) {
		return &Describe{Table: tokens[c.next+2].name(), Source: source}
	}
	return nil
}
