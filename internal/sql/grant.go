package sql

import "github.com/joinbus/joinbus/internal/access"

// Grant is GRANT privileges ON objects TO users, or REVOKE ... FROM users.
type Grant struct {
	Revoke     bool
	Privileges []access.Privilege
	Objects    []Securable
	Users      []Name
}

// Securable names the object of a grant. The cluster has no name.
type Securable struct {
	Kind access.Kind
	Name Name
}

// ShowGrants is SHOW GRANTS [FOR user].
type ShowGrants struct{ User Name }

func (*Grant) statement()      {}
func (*ShowGrants) statement() {}

func grant(tokens []token) *Grant {
	c := &cursor{tokens: tokens, next: 1, usage: "write GRANT privilege ON object TO user, or REVOKE privilege ON object FROM user; " +
		"a privilege is READ, WRITE, ADMIN or CREATE, and an object is [TABLE] t, STREAM s, BUCKET b, RESULT r or CLUSTER"}
	g := &Grant{Revoke: tokens[0].is("revoke")}
	g.Privileges = commaList(c, func() access.Privilege { return c.privilege(g) })
	c.require(c.accept("on"))
	kind := access.Table
	g.Objects = commaList(c, func() Securable { return c.securable(&kind) })
	c.require(g.Revoke && c.accept("from") || !g.Revoke && c.accept("to"))
	g.Users = commaList(c, c.name)
	c.require(c.next == len(tokens))
	return g
}

func commaList[Item any](c *cursor, read func() Item) []Item {
	items := []Item{read()}
	for c.accept(",") {
		items = append(items, read())
	}
	return items
}

func (c *cursor) privilege(g *Grant) access.Privilege {
	switch {
	case c.accept("read"), c.accept("select"):
		return access.Read
	case c.accept("write"):
		return access.Write
	case c.accept("create"):
		return access.Create
	case c.accept("all", "privileges"), c.accept("all"):
		if g.Revoke {
			return access.Any
		}
	default:
		c.require(c.accept("admin"))
	}
	return access.Admin
}

// securable reads one object of a list. A word such as STREAM holds for the names after it too.
func (c *cursor) securable(kind *access.Kind) Securable {
	if start := c.tokens[c.next-1].Pos; c.accept("cluster") {
		return Securable{Kind: access.Cluster, Name: Name{Pos: start}}
	}
	switch {
	case c.accept("stream", "."):
		return Securable{access.Stream, c.name()}
	case c.accept("kv", "."):
		return Securable{access.Bucket, c.name()}
	}
	for _, named := range []access.Kind{access.Table, access.Stream, access.Bucket, access.Result} {
		if c.accept(string(named)) {
			*kind = named
			break
		}
	}
	return Securable{*kind, unqualified(c.path())}
}
