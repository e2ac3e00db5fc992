package bind

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// column is a column under the names by which a query may refer to it.
type column struct {
	plan.Column
	aliases []string
	// literal is a select list's constant, whose type a UNION or INSERT may still choose.
	literal *expr.Expr
}

func (c column) matches(name sql.Name) bool {
	return name.Matches(c.Name) || slices.ContainsFunc(c.aliases, name.Matches)
}

func (c column) value() *expr.Expr {
	if c.literal != nil {
		return c.literal
	}
	return c.Ref()
}

func refs(columns []column) []*expr.Expr { return each(columns, column.Ref) }

func plain(columns []column) []plan.Column {
	return each(columns, func(c column) plan.Column { return c.Column })
}

func columnNames(columns []column) []string {
	return each(columns, func(c column) string { return c.Name })
}

// relation is rows with the columns that a query sees. The node may yield more.
type relation struct {
	node    *plan.Node
	columns []column
	tables  []table // within FROM, the names that may qualify a column
}

func relationOf(node *plan.Node) relation {
	return relation{node: node, columns: each(node.Columns, func(c plan.Column) column { return column{Column: c} })}
}

// table is a name in FROM.
type table struct {
	name    sql.Name
	columns []column
	element *column // for UNNEST of structs, the whole struct
	source  *plan.Source
}

// clause is the part of a statement that an expression is in, with what it may hold.
type clause struct {
	name                      string
	aggregates, windows, sets bool
	branch                    *branch // of the innermost CASE
}

// scope is the names that one level of a statement adds to those around it.
type scope struct {
	*binder
	parent *scope
	ctes   []cte
	input  relation
	clause clause

	// What a SELECT's expressions ask for, gathered as they are bound.
	grouping     grouping
	namedWindows []*sql.Window
	windows      []*window
	sets         []setCall
}

func (s *scope) child(input relation, name string) *scope {
	return &scope{binder: s.binder, parent: s, input: input, clause: clause{name: name}}
}

// enter switches to a clause until the function it returns is called.
func (s *scope) enter(c clause) (leave func()) {
	previous := s.clause
	s.clause = c
	return func() { s.clause = previous }
}

// findColumn returns nil if no column has the name.
func findColumn(columns []column, name sql.Name) *column {
	var found *column
	for i := range columns {
		if !columns[i].matches(name) {
			continue
		}
		if found != nil {
			name.Check(name.Ambiguous("column", found.Name, columns[i].Name))
		}
		found = &columns[i]
	}
	return found
}

func (s *scope) findTable(name sql.Name) *table {
	var found *table
	for i, t := range s.input.tables {
		if !name.Matches(t.name.Text) {
			continue
		}
		if found != nil {
			name.Check(name.Ambiguous("table", found.name.Text, t.name.Text))
		}
		found = &s.input.tables[i]
	}
	return found
}

// use returns a reference to one of the scope's columns.
func (s *scope) use(c column, at sql.Pos) *expr.Expr {
	s.owners[c.ID] = s
	if s.clause.aggregates {
		s.grouping.mentions = append(s.grouping.mentions, mention{c.Column, at})
	}
	return c.Ref()
}

// path resolves a dotted name and returns its value with the stored spelling of its last part.
func (s *scope) path(names []sql.Name) (*expr.Expr, string) {
	value, spelling, rest := s.pathStart(names)
	for _, name := range rest {
		value, spelling = s.member(s.grouped(value), name)
	}
	return value, spelling
}

func (s *scope) pathStart(names []sql.Name) (value *expr.Expr, spelling string, rest []sql.Name) {
	first := names[0]
	for level := s; level != nil; level = level.parent {
		var t *table
		if len(names) > 1 {
			if t = level.findTable(first); t != nil {
				if c := findColumn(t.columns, names[1]); c != nil {
					return level.use(*c, first.Pos), c.Name, names[2:]
				}
			}
		}
		c := findColumn(level.input.columns, first)
		if c != nil && (len(names) == 1 || innermost(c.Type).Kind == vector.Struct || c.Type.Kind == vector.Null) {
			return level.use(*c, first.Pos), c.Name, names[1:]
		}
		if t != nil {
			s.missing(names[1], *t)
			names[1].Check(names[1].NotFound("column", columnNames(t.columns)))
		}
	}
	return s.pathStartOtherwise(names)
}

// pathStartOtherwise reads a name that begins with no column as a whole row, or says what is wrong with it.
func (s *scope) pathStartOtherwise(names []sql.Name) (value *expr.Expr, spelling string, rest []sql.Name) {
	first := names[0]
	if len(names) > 2 && (first.Matches("public") || s.qualifiesSource(first, names[1])) {
		return s.pathStart(names[1:])
	}
	var columns, tables []string
	for level := s; level != nil; level = level.parent {
		if t := level.findTable(first); t != nil {
			if t.element != nil {
				return level.use(*t.element, first.Pos), t.name.Text, nil
			}
			members := each(t.columns, func(c column) *expr.Expr { return level.use(c, first.Pos) })
			return s.checked(expr.Struct(columnNames(t.columns), members)), t.name.Text, nil
		}
		if c := findColumn(level.input.columns, first); c != nil {
			return c.Ref(), c.Name, names[1:]
		}
		columns = append(columns, columnNames(level.input.columns)...)
		tables = append(tables, each(level.input.tables, func(t table) string { return t.name.Text })...)
	}
	for level := s; level != nil; level = level.parent {
		s.missing(first, level.input.tables...)
	}
	if len(names) > 1 {
		first.Check(first.NotFound("table or column", append(tables, columns...)))
	}
	first.Check(first.NotFound("column", columns))
	return nil, "", nil
}

// innermost returns what a list, or a list of lists, finally holds; any other type is itself.
func innermost(t vector.Type) vector.Type {
	for t.Kind == vector.List {
		t = t.Element()
	}
	return t
}

func (b *binder) members(value *expr.Expr) []string {
	t := innermost(value.Type)
	if t.Kind != vector.Struct {
		b.at.Fail(fault.Invalid, "a value of type %s has no members", value.Type)
	}
	return each(t.Fields, func(field vector.Field) string { return field.Name })
}

func (b *binder) member(value *expr.Expr, name sql.Name) (*expr.Expr, string) {
	if value.Type.Kind == vector.Null { // such as a field of an empty stream
		return value, name.Text
	}
	members := b.members(value)
	index, err := name.Find("struct member", members)
	name.Check(err)
	return b.field(value, index), members[index]
}

// output is one column of a select list, once stars are expanded.
type output struct {
	name   string
	syntax sql.Expr   // nil if it came from a star
	value  *expr.Expr // nil until it is bound
}

// star expands *, table.* or struct.*; it returns false for anything else.
func (s *scope) star(e sql.Expr) ([]output, bool) {
	defer s.visit(e.Position())()
	var value *expr.Expr
	switch e := e.(type) {
	case *sql.Member:
		if e.Name.Text != "" {
			return nil, false
		}
		value = s.expr(e.Of)
	case *sql.Path:
		if !e.Star {
			return nil, false
		}
		if owner, columns := s.starColumns(e); owner != nil {
			return each(columns, func(c column) output { return output{name: c.Name, value: owner.use(c, e.Pos)} }), true
		}
		value, _ = s.path(e.Names)
	default:
		return nil, false
	}
	var outputs []output
	for i, name := range s.members(value) {
		outputs = append(outputs, output{name: name, value: s.grouped(s.field(value, i))})
	}
	return outputs, true
}

func (s *scope) starColumns(path *sql.Path) (*scope, []column) {
	if len(path.Names) == 0 {
		if len(s.input.columns) == 0 {
			path.Fail(fault.Invalid, "* needs a FROM clause")
		}
		return s, s.input.columns
	}
	for level := s; level != nil && len(path.Names) == 1; level = level.parent {
		if t := level.findTable(path.Names[0]); t != nil {
			return level, t.columns
		}
	}
	return nil, nil
}
