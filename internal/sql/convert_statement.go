package sql

import (
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/joinbus/joinbus/internal/fault"
)

func (c *converter) statement(node *ast.Node) Statement {
	switch n := node.Node.(type) {
	case *ast.Node_SelectStmt:
		return c.query(n.SelectStmt)
	case *ast.Node_ExplainStmt:
		return c.explain(n.ExplainStmt)
	case *ast.Node_InsertStmt:
		return c.insert(n.InsertStmt)
	case *ast.Node_DeleteStmt:
		s := n.DeleteStmt
		return &Delete{c.target(s.WithClause, s.Relation, s.UsingClause, s.WhereClause, s.ReturningClause)}
	case *ast.Node_UpdateStmt:
		s := n.UpdateStmt
		return &Update{c.target(s.WithClause, s.Relation, s.FromClause, s.WhereClause, s.ReturningClause), each(s.TargetList, c.assignment)}
	case *ast.Node_CreateStmt:
		return c.createTable(n.CreateStmt)
	case *ast.Node_CreateTableAsStmt:
		if n.CreateTableAsStmt.Objtype == ast.ObjectType_OBJECT_TABLE {
			return c.createTableAs(n.CreateTableAsStmt)
		}
	case *ast.Node_TruncateStmt:
		c.last.Refuse(len(n.TruncateStmt.Relations) > 1, "TRUNCATE of several tables at once")
		return &Truncate{c.tableName(n.TruncateStmt.Relations[0].GetRangeVar())}
	case *ast.Node_DropStmt:
		if s := n.DropStmt; s.RemoveType == ast.ObjectType_OBJECT_TABLE {
			c.last.Refuse(len(s.Objects) > 1, "DROP TABLE of several tables at once")
			return &DropTable{unqualified(c.names(s.Objects[0].GetList().Items)), s.MissingOk}
		}
	case *ast.Node_RenameStmt:
		if statement := c.rename(n.RenameStmt); statement != nil {
			return statement
		}
	case *ast.Node_AlterTableStmt:
		if n.AlterTableStmt.Objtype == ast.ObjectType_OBJECT_TABLE {
			return c.addColumn(n.AlterTableStmt)
		}
	}
	var words []string
	for _, t := range c.tokens[:min(len(c.tokens), 3)] {
		if !t.keyword {
			break
		}
		words = append(words, strings.ToUpper(t.text))
	}
	c.tokens[0].Refuse(true, strings.Join(words, " "))
	return nil
}

func (c *converter) explain(node *ast.ExplainStmt) Statement {
	explain := &Explain{}
	for _, item := range node.Options {
		option := item.GetDefElem()
		name := c.name(option.Defname).Text
		c.at(option.Location).Refuse(name != "analyze" || option.Arg != nil, "the EXPLAIN option "+name+" in this form")
		explain.Analyze = true
	}
	explain.Statement = c.statement(node.Query)
	return explain
}

// unqualified drops the one schema that there is.
func unqualified(names []Name) Name {
	if len(names) == 2 && namesSource(names[0]) {
		names[0].Fail(fault.Unsupported, "%s.%s can only be read, in FROM or with DESCRIBE", names[0].Text, names[1].Text)
	}
	names[0].Refuse(len(names) > 2 || len(names) == 2 && !names[0].Matches("public"), "the schema "+names[0].Text)
	return names[len(names)-1]
}

func (c *converter) tableName(node *ast.RangeVar) Name {
	c.at(node.Location).Refuse(node.Relpersistence != "p" && node.Relpersistence != "", "a temporary or unlogged table")
	var names []Name
	for _, part := range []string{node.Catalogname, node.Schemaname, node.Relname} {
		if part != "" {
			names = append(names, c.name(part))
		}
	}
	return unqualified(names)
}

func (c *converter) targetColumn(node *ast.Node) Name {
	target := node.GetResTarget()
	c.at(target.Location).Refuse(len(target.Indirection) > 0, "assignment to part of a column")
	return c.name(target.Name)
}

func (c *converter) insert(node *ast.InsertStmt) Statement {
	insert := &Insert{With: c.with(node.WithClause), Table: c.tableName(node.Relation), Columns: each(node.Cols, c.targetColumn)}
	c.refuse(node.Override > ast.OverridingKind_OVERRIDING_NOT_SET, "overriding", "OVERRIDING")
	c.refuse(node.OnConflictClause != nil, "conflict", "ON CONFLICT")
	c.refuse(node.ReturningClause != nil, "returning", "RETURNING")
	if node.SelectStmt != nil {
		insert.Source = c.subquery(node.SelectStmt)
	}
	return insert
}

func (c *converter) target(with *ast.WithClause, table *ast.RangeVar, from []*ast.Node, where *ast.Node, returning *ast.ReturningClause) Target {
	c.refuse(returning != nil, "returning", "RETURNING")
	return Target{c.with(with), &TableRef{Table: c.tableName(table), Alias: c.alias(table.Alias)}, each(from, c.from), c.expr(where)}
}

func (c *converter) assignment(node *ast.Node) Assignment {
	column, value := c.targetColumn(node), node.GetResTarget().Val
	if several := value.GetMultiAssignRef(); several != nil {
		values := several.Source.GetRowExpr().GetArgs()
		column.Refuse(values == nil, "assignment of a subquery to several columns")
		if len(values) != int(several.Ncolumns) {
			column.Fail(fault.Invalid, "SET has %d columns and %d values", several.Ncolumns, len(values))
		}
		value = values[several.Colno-1]
	}
	return Assignment{column, c.expr(value)}
}

func (c *converter) createTable(node *ast.CreateStmt) Statement {
	create := &CreateTable{Table: c.tableName(node.Relation), IfNotExists: node.IfNotExists}
	c.refuse(node.Partspec != nil || node.Partbound != nil, "partition", "partitioning")
	c.refuse(len(node.InhRelations) > 0, "inherits", "INHERITS")
	c.refuse(node.OfTypename != nil, "of", "CREATE TABLE OF")
	for _, element := range node.TableElts {
		switch {
		case element.GetColumnDef() != nil:
			column, primary := c.columnDef(element.GetColumnDef())
			create.Columns = append(create.Columns, column)
			if primary {
				create.setKey([]Name{column.Name})
			}
		case element.GetConstraint() != nil:
			c.checkConstraint(element.GetConstraint())
			c.last.Refuse(element.GetConstraint().Contype != ast.ConstrType_CONSTR_PRIMARY, "this table constraint")
			create.setKey(c.names(element.GetConstraint().Keys))
		default:
			c.refuse(true, "like", "CREATE TABLE LIKE")
		}
	}
	for i := range create.Columns {
		for _, key := range create.Key {
			create.Columns[i].NotNull = create.Columns[i].NotNull || key.Matches(create.Columns[i].Name.Text)
		}
	}
	c.tableOptions(create, node.Options, node.Oncommit, node.Tablespacename, node.AccessMethod)
	return create
}

func (create *CreateTable) setKey(key []Name) {
	if create.Key != nil {
		key[0].Fail(fault.Invalid, "table %q is given more than one key", create.Table.Text)
	}
	create.Key = key
}

func (c *converter) createTableAs(node *ast.CreateTableAsStmt) Statement {
	into := node.Into
	create := &CreateTable{Table: c.tableName(into.Rel), IfNotExists: node.IfNotExists, Names: c.names(into.ColNames)}
	c.tableOptions(create, into.Options, into.OnCommit, into.TableSpaceName, into.AccessMethod)
	create.Query = c.subquery(node.Query)
	if into.SkipData {
		all := &Select{Items: []SelectItem{{Expr: &Path{Pos: c.last, Star: true}}}, From: []From{&Derived{Query: create.Query}}}
		create.Query = &Query{Pos: c.last, Select: all, Limit: &Literal{c.last, Number, "0"}}
	}
	return create
}

func (c *converter) tableOptions(create *CreateTable, options []*ast.Node, onCommit ast.OnCommitAction, tablespace, method string) {
	c.refuse(onCommit > ast.OnCommitAction_ONCOMMIT_NOOP, "commit", "ON COMMIT")
	c.refuse(tablespace != "", "tablespace", "TABLESPACE")
	c.refuse(method != "", "using", "a table access method")
	for _, item := range options {
		option := item.GetDefElem()
		at, name := c.at(option.Location), c.name(option.Defname).Text
		at.Refuse(option.Defnamespace != "" || name != "key" && name != "sort_by", "the table option "+name)
		columns, err := nameList(option.Arg.GetString_().GetSval(), at)
		if err != nil {
			at.Fail(fault.Invalid, "the option %s takes column names in quotes, as in %s = 'a, b'", name, name)
		}
		if name == "key" {
			create.setKey(columns)
		} else {
			create.SortBy = append(create.SortBy, columns...)
		}
	}
}

func nameList(text string, at Pos) (names []Name, err error) {
	defer Catch(&err)
	for _, part := range split(scan(text), comma) {
		if len(part) != 1 {
			return nil, fault.New(fault.Syntax, "not a list of names")
		}
		part[0].Pos = at
		names = append(names, part[0].name())
	}
	return names, nil
}

func (c *converter) columnDef(node *ast.ColumnDef) (column ColumnDef, primary bool) {
	at := c.at(node.Location)
	column = ColumnDef{Name: c.name(node.Colname), Type: c.columnType(node.TypeName)}
	c.refuse(node.CollClause != nil, "collate", "COLLATE")
	at.Refuse(node.Compression != "" || node.StorageName != "" || len(node.Fdwoptions) > 0, "a column's storage option")
	for _, item := range node.Constraints {
		constraint := item.GetConstraint()
		c.checkConstraint(constraint)
		switch constraint.Contype {
		case ast.ConstrType_CONSTR_NOTNULL:
			column.NotNull = true
		case ast.ConstrType_CONSTR_DEFAULT:
			column.Default = c.expr(constraint.RawExpr)
		case ast.ConstrType_CONSTR_PRIMARY:
			primary = true
		}
	}
	return column, primary
}

func (c *converter) checkConstraint(node *ast.Constraint) {
	at := c.at(node.Location)
	switch node.Contype {
	case ast.ConstrType_CONSTR_NULL, ast.ConstrType_CONSTR_NOTNULL, ast.ConstrType_CONSTR_DEFAULT, ast.ConstrType_CONSTR_PRIMARY:
		indexed := node.WithoutOverlaps || len(node.Including)+len(node.Options) > 0 || node.Indexname+node.Indexspace != ""
		at.Refuse(indexed || node.Deferrable || node.Initdeferred, "a constraint with options")
	case ast.ConstrType_CONSTR_FOREIGN:
		at.Refuse(true, "a FOREIGN KEY constraint")
	default:
		at.Refuse(true, "the constraint "+strings.TrimPrefix(strings.TrimPrefix(node.Contype.String(), "CONSTR_"), "ATTR_"))
	}
}

func (c *converter) rename(node *ast.RenameStmt) Statement {
	c.refuse(node.MissingOk, "if", "ALTER ... IF EXISTS")
	switch {
	case node.RenameType == ast.ObjectType_OBJECT_TABLE:
		return &RenameTable{c.tableName(node.Relation), c.name(node.Newname)}
	case node.RenameType == ast.ObjectType_OBJECT_COLUMN && node.RelationType == ast.ObjectType_OBJECT_TABLE:
		return &RenameColumn{c.tableName(node.Relation), c.name(node.Subname), c.name(node.Newname)}
	}
	return nil
}

func (c *converter) addColumn(node *ast.AlterTableStmt) Statement {
	c.refuse(node.MissingOk, "if", "ALTER ... IF EXISTS")
	table, command := c.tableName(node.Relation), node.Cmds[0].GetAlterTableCmd()
	table.Refuse(len(node.Cmds) > 1, "ALTER TABLE with several actions")
	table.Refuse(command.GetSubtype() != ast.AlterTableType_AT_AddColumn, "ALTER TABLE with an action other than RENAME, ADD COLUMN and ADD ALIAS")
	column, primary := c.columnDef(command.Def.GetColumnDef())
	column.Name.Refuse(primary, "adding a column as the PRIMARY KEY")
	return &AddColumn{table, column, command.MissingOk}
}
