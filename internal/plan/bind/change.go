package bind

import (
	"fmt"
	"slices"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// Every plan of this file yields one column of bigints whose sum is the rows affected.

// Insert binds INSERT and returns the table that it changes.
func Insert(env Env, insert *sql.Insert) (q *plan.Query, t plan.Table, err error) {
	defer sql.Catch(&err)
	s := newScope(env).with(insert.With)
	s.at, t = insert.Table.Pos, s.lookUp(insert.Table)
	fields := targetFields(t, insert.Columns)
	source, values := relation{node: s.oneRow()}, map[int]*expr.Expr{}
	if insert.Source != nil {
		source = s.insertSource(insert, t, fields)
	}
	for i, c := range source.columns {
		values[fields[i]] = c.value()
	}
	return s.finish(s.write(t, s.conform(t, source.node, values))), t, nil
}

// targetFields returns the position of each named field, or of all fields if none is named.
func targetFields(t plan.Table, names []sql.Name) []int {
	columns := make([]column, len(t.Meta.Fields))
	all := make([]int, len(columns))
	for i, field := range t.Meta.Fields {
		columns[i], all[i] = column{Column: plan.Column{ID: expr.ColumnID(i), Name: field.Name}, aliases: field.Aliases}, i
	}
	if len(names) == 0 {
		return all
	}
	var fields []int
	for _, name := range names {
		c := findColumn(columns, name)
		switch {
		case c == nil:
			name.Check(fmt.Errorf("in table %q, %w", t.Name, name.NotFound("column", columnNames(columns))))
		case slices.Contains(fields, int(c.ID)):
			name.Fail(fault.Invalid, "column %q is given more than once", c.Name)
		default:
			fields = append(fields, int(c.ID))
		}
	}
	return fields
}

// insertSource binds the rows to insert. In plain VALUES each value takes its column's type by itself.
func (s *scope) insertSource(insert *sql.Insert, t plan.Table, fields []int) relation {
	query := insert.Source
	checkWidth := func(width int, at sql.Pos) {
		if width > len(fields) || width < len(insert.Columns) {
			at.Fail(fault.Invalid, "INSERT has %d values for %d columns", width, len(fields))
		}
	}
	if query.Values == nil || len(query.With)+len(query.OrderBy) > 0 || query.Limit != nil || query.Offset != nil {
		r := s.query(query)
		checkWidth(len(r.columns), query.Pos)
		return r
	}
	level := s.child(relation{}, "VALUES")
	return s.rows(each(query.Values, func(row []sql.Expr) []*expr.Expr {
		checkWidth(len(row), row[0].Position())
		checkRowLength(row, query.Values[0])
		values := make([]*expr.Expr, len(row))
		for i, e := range row {
			values[i] = level.assigned(t, fields[i], e)
		}
		return values
	}))
}

// assigned binds a value for a field, which may be DEFAULT.
func (s *scope) assigned(t plan.Table, field int, e sql.Expr) *expr.Expr {
	defer s.visit(e.Position())()
	if _, isDefault := e.(*sql.Default); isDefault {
		return s.fieldValue(t, field, nil)
	}
	return s.fieldValue(t, field, s.expr(e))
}

// fieldValue converts a value to a field's type; nil gives the field's default.
func (b *binder) fieldValue(t plan.Table, index int, value *expr.Expr) *expr.Expr {
	field := t.Meta.Fields[index]
	if value == nil {
		return expr.Literal(field.Type, field.DefaultValue())
	}
	converted, err := expr.Cast(value, field.Type)
	if err != nil {
		b.at.Check(fmt.Errorf("column %q: %w", field.Name, err))
	}
	return converted
}

// conform computes the table's fields from the values given for some. Storage enforces NOT NULL.
func (b *binder) conform(t plan.Table, rows *plan.Node, given map[int]*expr.Expr) relation {
	values := make([]*expr.Expr, len(t.Meta.Fields))
	for i := range values {
		values[i] = b.fieldValue(t, i, given[i])
	}
	rows, computed := b.compute(rows, values...)
	r := relation{node: rows}
	for i, c := range computed {
		c.Name = t.Meta.Fields[i].Name
		r.columns = append(r.columns, column{Column: c})
	}
	return r
}

func (b *binder) counts() []plan.Column {
	return []plan.Column{b.newColumn("rows", vector.BigIntType)}
}

func (b *binder) write(t plan.Table, rows relation) *plan.Node {
	return b.node(plan.Node{Write: &plan.Write{Table: t, SortBy: t.Meta.Order()}}, b.counts(), b.reshape(rows, refs(rows.columns)).node)
}

func (b *binder) delete(t plan.Table, rows *plan.Node, address plan.Column) *plan.Node {
	return b.node(plan.Node{Delete: &plan.Delete{Table: t, Fields: t.Meta.Types()}}, b.counts(), b.keep(rows, []plan.Column{address}))
}

// uncounted runs a change whose rows another change counts.
func (b *binder) uncounted(change *plan.Node) *plan.Node {
	return b.project(change, b.counts(), []*expr.Expr{expr.Literal(vector.BigIntType, vector.Value{})})
}

// scanWithAddress is scan with one more column, which no name refers to.
func (b *binder) scanWithAddress(t plan.Table) (relation, plan.Column) {
	r, address := b.scan(t), b.newColumn("address", vector.BigIntType)
	r.node.Columns = slices.Clip(append(r.node.Columns, address))
	r.node.Scan.Reads = append(r.node.Scan.Reads, plan.Read{Column: address, Field: plan.RowAddress})
	return r, address
}

// chosen is the rows that DELETE or UPDATE changes, joined with its other tables.
type chosen struct {
	*scope
	table   plan.Table
	fields  []column
	address plan.Column
}

func choose(env Env, target sql.Target) chosen {
	s := newScope(env).with(target.With)
	s.at = target.Table.Table.Pos
	t := s.lookUp(target.Table.Table)
	stored, address := s.scanWithAddress(t)
	s.restrict(target.Where, target.From...)
	s = s.child(s.fromList(aliased(stored, target.Table.Alias, target.Table.Table), target.From), "WHERE")
	if target.Where != nil {
		s.input.node = s.where(s.input.node, s.condition(target.Where).Conjuncts()...)
	}
	return chosen{s, t, stored.columns, address}
}

// Delete binds DELETE and returns the table that it changes.
func Delete(env Env, statement *sql.Delete) (q *plan.Query, t plan.Table, err error) {
	defer sql.Catch(&err)
	c := choose(env, statement.Target)
	rows := c.input.node
	if len(statement.From) > 0 {
		rows = c.aggregate(rows, []plan.Column{c.address})
	}
	return c.finish(c.delete(c.table, rows, c.address)), c.table, nil
}

// Update binds UPDATE, as a deletion of the old rows and a write of the new, and returns the table that it changes.
func Update(env Env, update *sql.Update) (q *plan.Query, t plan.Table, err error) {
	defer sql.Catch(&err)
	c := choose(env, update.Target)
	rows := c.input.node
	if len(update.From) > 0 {
		rows = c.firstOfEach(rows, []plan.Column{c.address}, nil)
	}
	values := map[int]*expr.Expr{}
	for i, field := range c.fields {
		values[i] = field.Ref()
	}
	c.clause = clause{name: "SET"}
	for i, field := range targetFields(c.table, each(update.Set, func(set sql.Assignment) sql.Name { return set.Column })) {
		values[field] = c.assigned(c.table, field, update.Set[i].Value)
	}
	changed := c.conform(c.table, rows, values)
	changed.node = c.share(c.keep(changed.node, append(plain(changed.columns), c.address)))
	return c.finish(c.union(c.uncounted(c.delete(c.table, changed.node, c.address)), c.write(c.table, changed))), c.table, nil
}

// Load plans the storing of inbound rows, whose fields match the table's by name.
// With upsert they replace the stored rows that have the same key.
func Load(t plan.Table, inbound []vector.Field, upsert bool) (q *plan.Query, err error) {
	defer sql.Catch(&err)
	b := newScope(Env{}).binder
	columns := each(inbound, func(field vector.Field) plan.Column { return b.newColumn(field.Name, field.Type) })
	stored := each(t.Meta.Fields, func(field catalog.Field) string { return field.Name })
	names := each(inbound, func(field vector.Field) sql.Name {
		return sql.Name{Text: field.Name, Quoted: slices.Contains(stored, field.Name)}
	})
	values := map[int]*expr.Expr{}
	for i, field := range targetFields(t, names)[:len(names)] {
		values[field] = columns[i].Ref()
	}
	rows := b.conform(t, b.node(plan.Node{Inbound: &plan.Inbound{}}, columns), values)
	if !upsert {
		return b.finish(b.write(t, rows)), nil
	}
	if len(t.Key) == 0 {
		return nil, fault.New(fault.Invalid, "an upsert needs a key, and table %q has none", t.Name)
	}
	for _, field := range t.Key {
		if values[field] == nil {
			return nil, fault.New(fault.Invalid, "an upsert needs the key column %q, which the rows lack", stored[field])
		}
	}
	return b.finish(b.upsert(t, rows)), nil
}

func (b *binder) upsert(t plan.Table, rows relation) *plan.Node {
	keyOf := func(r relation) []plan.Column {
		return each(t.Key, func(field int) plan.Column { return r.columns[field].Column })
	}
	rows.node = b.share(b.keep(rows.node, plain(rows.columns)))

	count := b.measure(plan.CountRows, plan.Column{})
	repeated := b.filter(b.aggregate(rows.node, keyOf(rows), count), b.call(expr.Greater, count.result.Ref(), expr.Int(1)))
	message := []*expr.Expr{expr.Text("the rows to upsert have this key more than once:")}
	for _, c := range keyOf(rows) {
		message = append(message, expr.Text(" "+c.Name+"="), b.call(expr.Coalesce, b.cast(c.Ref(), vector.TextType), expr.Text("NULL")))
	}
	refusal := b.project(repeated, b.counts(), []*expr.Expr{b.cast(b.raise(message...), vector.BigIntType)})
	if t.ID == "" { // the load creates the table
		return b.union(refusal, b.write(t, rows))
	}
	stored, address := b.scanWithAddress(t)
	replaced := b.join(plan.Semi, stored.node, rows.node, b.nullSafeEqual(keyOf(stored), keyOf(rows))...)
	return b.union(refusal, b.uncounted(b.delete(t, replaced, address)), b.write(t, rows))
}

// Fields returns the columns of a table made from a query; names replace the first of the query's own.
func Fields(q *plan.Query, names []sql.Name) ([]vector.Field, error) {
	fields := each(q.Root.Columns, func(c plan.Column) vector.Field { return vector.Field{Name: c.Name, Type: c.Type} })
	if len(names) > len(fields) {
		return nil, names[len(fields)].Errorf(fault.Invalid, "the query has %d columns, but %d names are given", len(fields), len(names))
	}
	for i, name := range names {
		fields[i].Name = name.Text
	}
	return fields, nil
}

// Store makes a query write its rows to a table that was made from its Fields.
func Store(q *plan.Query, t plan.Table) error {
	if !slices.EqualFunc(plan.Types(q.Root.Columns), t.Meta.Types(), vector.Type.Equal) {
		return fault.New(fault.Internal, "the query's columns are not those of table %q", t.Name)
	}
	q.Root = &plan.Node{
		Write:   &plan.Write{Table: t, SortBy: t.Meta.Order()},
		Inputs:  []*plan.Node{q.Root},
		Columns: []plan.Column{{ID: q.NewID(), Name: "rows", Type: vector.BigIntType}},
	}
	return nil
}

// Default returns the constant that a column's DEFAULT stands for, or NULL if it has none.
func Default(column sql.ColumnDef) (value vector.Value, err error) {
	defer sql.Catch(&err)
	if column.Default == nil {
		return vector.NullValue, nil
	}
	s := newScope(Env{Table: func(sql.Name) (plan.Table, error) {
		return plan.Table{}, fault.New(fault.Invalid, "a default may not read a table")
	}})
	s.at, s.clause.name = column.Default.Position(), "DEFAULT"
	return s.constant(s.cast(s.expr(column.Default), column.Type), "a default"), nil
}
