package sql

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/sqlc-dev/oliphant"
	"github.com/sqlc-dev/oliphant/ast"
	"github.com/sqlc-dev/oliphant/parser"

	"github.com/joinbus/joinbus/internal/fault"
)

// The tokens of one character have that character's code.
const (
	openParen    = ast.Token('(')
	closeParen   = ast.Token(')')
	openBracket  = ast.Token('[')
	closeBracket = ast.Token(']')
	comma        = ast.Token(',')
	semicolon    = ast.Token(';')
)

// token is a word, literal or symbol. Comments are left out.
type token struct {
	Pos
	kind    ast.Token
	keyword bool
	text    string
	start   int // in bytes
}

func (t token) end() int { return t.start + len(t.text) }

// is reports whether the token is this unquoted word.
func (t token) is(word string) bool { return strings.EqualFold(t.text, word) }

// spelling returns an identifier's text without quotes, in the case it was written.
func (t token) spelling() string {
	if t.kind != ast.Token_IDENT && !t.keyword {
		t.unexpected()
	}
	if t.text[0] != '"' {
		return t.text
	}
	return strings.ReplaceAll(t.text[1:len(t.text)-1], `""`, `"`)
}

func (t token) name() Name {
	name := Name{Pos: t.Pos, Text: t.spelling(), Quoted: t.text[0] == '"'}
	if !name.Quoted {
		name.Text = strings.Map(lowerASCII, name.Text)
	}
	return name
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

func (t token) unexpected() {
	t.Fail(fault.Syntax, "syntax error at or near \"%.60s\"", t.text)
}

func scan(text string) []token {
	// The scanner would take a NUL for the end of the text.
	if nul := strings.IndexByte(text, 0); nul >= 0 {
		Pos(utf8.RuneCountInString(text[:nul])+1).Fail(fault.Syntax, "the SQL holds a NUL character")
	}
	if !utf8.ValidString(text) {
		Pos(0).Fail(fault.Syntax, "the SQL is not valid UTF-8")
	}
	result, err := oliphant.Scan(text)
	if err != nil {
		failure := parserError(err)
		Pos(failure.Cursorpos).Fail(fault.Syntax, "%.200s", failure.Message)
	}
	tokens := make([]token, 0, len(result.Tokens))
	position, offset := Pos(1), 0
	for _, t := range result.Tokens {
		position += Pos(utf8.RuneCountInString(text[offset:t.Start]))
		offset = int(t.Start)
		if t.Token != ast.Token_SQL_COMMENT && t.Token != ast.Token_C_COMMENT {
			tokens = append(tokens, token{position, t.Token, t.KeywordKind != ast.KeywordKind_NO_KEYWORD, text[t.Start:t.End], offset})
		}
	}
	return tokens
}

func parserError(err error) *parser.Error {
	failure := &parser.Error{Message: err.Error()}
	errors.As(err, &failure)
	return failure
}

// split cuts tokens at each separator that is outside parentheses. Parts may be empty.
func split(tokens []token, separator ast.Token) [][]token {
	var parts [][]token
	depth, start := 0, 0
	for i, t := range tokens {
		switch {
		case t.kind == openParen:
			depth++
		case t.kind == closeParen:
			depth--
		case t.kind == separator && (depth <= 0 || separator == semicolon):
			parts = append(parts, tokens[start:i])
			start = i + 1
		}
	}
	return append(parts, tokens[start:])
}

// Piece is one statement of a script.
type Piece struct {
	Text   string
	Offset int // the characters of the script before Text
}

// Split cuts a script of any length into its statements, without parsing them.
func Split(script string) (pieces []Piece, err error) {
	defer Catch(&err)
	for _, tokens := range split(scan(script), semicolon) {
		if len(tokens) > 0 {
			pieces = append(pieces, Piece{script[tokens[0].start:tokens[len(tokens)-1].end()], int(tokens[0].Pos) - 1})
		}
	}
	return pieces, nil
}

// Complete reports whether text ends with a semicolon that is outside quotes and
// comments, so that a shell may stop reading lines.
func Complete(text string) bool {
	result, err := oliphant.Scan(text)
	if err != nil {
		return !strings.HasPrefix(err.Error(), "unterminated") && strings.HasSuffix(strings.TrimSpace(text), ";")
	}
	complete := false
	for _, t := range result.Tokens {
		if t.Token != ast.Token_SQL_COMMENT && t.Token != ast.Token_C_COMMENT {
			complete = t.Token == semicolon
		}
	}
	return complete
}
