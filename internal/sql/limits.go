package sql

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/joinbus/joinbus/internal/fault"
)

// The limits that are checked before parsing.
const (
	// MaxLength is the most bytes of SQL that Parse takes.
	MaxLength = 1 << 20
	// maxNesting is how deep parentheses, brackets and CASE may nest.
	maxNesting = 128
	// maxChain is how many operators, joins and set operations may stack up on one another.
	maxChain = 1000
	// maxName is the most bytes in an identifier.
	maxName = 1024
	// maxReads is how many tokens the parser may read, with those that it reads again.
	maxReads = 1 << 23
)

// scanWithinLimits refuses text that would cost the parser more than its length warrants.
func scanWithinLimits(text string) []token {
	if len(text) > MaxLength {
		Pos(0).Fail(fault.TooLarge, "the SQL has %d bytes; the limit is %d", len(text), MaxLength)
	}
	tokens := scan(text)
	// Each level of nesting counts what deepens the tree within it, on top of the levels around it.
	type level struct{ around, operators, relations int }
	levels := []level{{}}
	for _, t := range tokens {
		top := &levels[len(levels)-1]
		switch t.kind {
		case semicolon:
			levels = append(levels[:0], level{})
		case openParen, openBracket, ast.Token_CASE:
			if len(levels) > maxNesting {
				t.Fail(fault.TooLarge, "the SQL nests more than %d levels deep", maxNesting)
			}
			levels = append(levels, level{around: top.around + top.operators + top.relations})
		case closeParen, closeBracket, ast.Token_END_P:
			levels = levels[:max(len(levels)-1, 1)]
		case comma, ast.Token_AND, ast.Token_OR, ast.Token_WHEN, ast.Token_SELECT:
			top.operators = 0
		case ast.Token_JOIN, ast.Token_UNION, ast.Token_INTERSECT, ast.Token_EXCEPT, ast.Token_BETWEEN:
			top.relations++
		case '+', '-', '*', '/', '%', '^', ast.Token_Op, ast.Token_NOT, ast.Token_TYPECAST, ast.Token_IS, ast.Token_AT:
			top.operators++
		case ast.Token_UIDENT:
			t.Refuse(true, "a U& identifier")
		case ast.Token_IDENT:
			if len(t.spelling()) > maxName {
				t.Fail(fault.TooLarge, "a name may have at most %d bytes", maxName)
			}
		}
		if top.around+top.operators+top.relations > maxChain {
			t.tooDeep()
		}
	}
	checkBacktracking(tokens)
	return tokens
}

// checkBacktracking bounds the parser's work. It reads the inside of some
// parentheses on trial and, if that fails, again, which nesting makes exponential:
// those that open with another and then a query, and those of three functions.
func checkBacktracking(tokens []token) {
	const bytesPerRead = 200 // a failed trial also counts the characters before it
	readsAt := []int{1}      // how often a token is read, at each level of parentheses
	total, perTrial := 0, 0
	for i, t := range tokens {
		reads := readsAt[len(readsAt)-1]
		switch t.kind {
		case closeParen, semicolon:
			readsAt = readsAt[:max(len(readsAt)-1, 1)]
		case openParen:
			previous := tokens[max(i-1, 0)].kind
			trials := 0
			if previous == ast.Token_SUBSTRING || previous == ast.Token_OVERLAY || previous == ast.Token_JSON_OBJECT {
				trials = reads
			}
			if i == 0 || previous != openParen {
				perTrial = reads + trials
			}
			if opensNestedQuery(tokens[i:]) {
				trials += perTrial
			}
			total += trials * ((t.start + 8*i) / bytesPerRead)
			readsAt = append(readsAt, reads+trials)
		}
		if total += reads; total > maxReads {
			t.Fail(fault.TooLarge, "the SQL is too complex to parse: it has too many substring or overlay calls or doubly parenthesised queries within one another")
		}
	}
}

func opensNestedQuery(tokens []token) bool {
	inside := slices.IndexFunc(tokens, func(t token) bool { return t.kind != openParen })
	return inside > 1 && slices.Contains([]ast.Token{ast.Token_SELECT, ast.Token_VALUES, ast.Token_TABLE, ast.Token_WITH}, tokens[inside].kind)
}

func (p Pos) tooDeep() {
	p.Fail(fault.TooLarge, "the SQL chains more than %d operators, joins or set operations", maxChain)
}
