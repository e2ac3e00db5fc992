package sql

import "github.com/joinbus/joinbus/internal/fault"

// CreateIndex is CREATE INDEX [name] ON t (paths) INCLUDE (paths).
type CreateIndex struct {
	Index, Table  Name
	IfNotExists   bool
	Keys, Include [][]Name
}

// DropIndex removes an index.
type DropIndex struct {
	Index    Name
	IfExists bool
}

// RefreshIndex is REFRESH INDEX name.
type RefreshIndex struct{ Index Name }

// ShowIndexes is SHOW INDEXES [FROM t].
type ShowIndexes struct{ Table Name }

func (*CreateIndex) statement()  {}
func (*DropIndex) statement()    {}
func (*RefreshIndex) statement() {}
func (*ShowIndexes) statement()  {}

// cursor reads the tokens of a statement that PostgreSQL's grammar cannot, such as CREATE INDEX with dotted paths.
type cursor struct {
	tokens []token
	next   int
	usage  string // the error for whatever does not fit
}

// accept passes the words if they come next.
func (c *cursor) accept(words ...string) bool {
	for i, word := range words {
		if c.next+i >= len(c.tokens) || !c.tokens[c.next+i].is(word) {
			return false
		}
	}
	c.next += len(words)
	return true
}

func (c *cursor) require(ok bool) {
	if !ok {
		c.tokens[min(c.next, len(c.tokens)-1)].Fail(fault.Syntax, "%s", c.usage)
	}
}

func (c *cursor) name() Name {
	c.require(c.next < len(c.tokens))
	c.next++
	return c.tokens[c.next-1].name()
}

func (c *cursor) path() []Name {
	names := []Name{c.name()}
	for c.accept(".") {
		names = append(names, c.name())
	}
	return names
}

func (c *cursor) paths() [][]Name {
	c.require(c.accept("("))
	paths := commaList(c, c.path)
	c.require(c.accept(")"))
	return paths
}

// createIndex returns nil for any other statement.
func createIndex(tokens []token) Statement {
	c := &cursor{tokens: tokens, usage: "write CREATE INDEX name ON table (column or path, ...), and then perhaps INCLUDE (column or path, ...)"}
	tokens[0].Refuse(c.accept("create", "unique", "index"), "a unique index")
	if !c.accept("create", "index") {
		return nil
	}
	create := &CreateIndex{IfNotExists: c.accept("if", "not", "exists")}
	if !c.accept("on") {
		create.Index = c.name()
		c.require(c.accept("on"))
	}
	create.Table, create.Keys = unqualified(c.path()), c.paths()
	if c.accept("include") {
		create.Include = c.paths()
	}
	c.require(c.next == len(tokens))
	return create
}
