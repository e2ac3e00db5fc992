package sql

import (
	"strings"

	"github.com/joinbus/joinbus/internal/fault"
)

// ShowQueries is SHOW QUERIES.
type ShowQueries struct{}

// CancelQuery is CANCEL QUERY 'id'.
type CancelQuery struct {
	Pos
	ID string
}

func (*ShowQueries) statement() {}
func (*CancelQuery) statement() {}

func cancelQuery(tokens []token) Statement {
	last := tokens[len(tokens)-1]
	if len(tokens) != 3 || !tokens[1].is("query") || last.text[0] != '\'' {
		last.Fail(fault.Syntax, "write CANCEL QUERY 'id', with an id from SHOW QUERIES in single quotes")
	}
	return &CancelQuery{Pos: last.Pos, ID: strings.Trim(last.text, "'")}
}
