// Package sql turns SQL text into a small syntax tree. It refuses, by name and
// position, whatever the tree cannot express, so no clause is ever dropped.
package sql

import "github.com/joinbus/joinbus/internal/vector"

// Statement is a pointer to one of the types in this file, or a *Query.
type Statement interface{ statement() }

// Explain shows the plan of a query, INSERT, UPDATE, DELETE or CREATE TABLE AS.
type Explain struct {
	Analyze   bool
	Statement Statement
}

// CreateTable has either Columns or, for CREATE TABLE AS, a Query.
type CreateTable struct {
	Table       Name
	IfNotExists bool
	Columns     []ColumnDef
	Query       *Query
	Names       []Name // for the first columns of Query
	Key         []Name // from PRIMARY KEY or WITH (key = 'a,b')
	SortBy      []Name // from WITH (sort_by = 'a,b')
}

// ColumnDef declares a column.
type ColumnDef struct {
	Name    Name
	Type    vector.Type
	NotNull bool
	Default Expr // nil if there is none
}

// Insert adds the rows of a query. A nil Source is DEFAULT VALUES.
type Insert struct {
	With    []CTE
	Table   Name
	Columns []Name
	Source  *Query
}

// Target picks the rows that DELETE or UPDATE changes.
type Target struct {
	With  []CTE
	Table *TableRef
	From  []From // DELETE's USING, or UPDATE's FROM
	Where Expr
}

// Delete removes rows.
type Delete struct{ Target }

// Update changes rows.
type Update struct {
	Target
	Set []Assignment
}

// Assignment is one item of UPDATE's SET.
type Assignment struct {
	Column Name
	Value  Expr
}

// Truncate removes every row of a table.
type Truncate struct{ Table Name }

// DropTable removes a table.
type DropTable struct {
	Table    Name
	IfExists bool
}

// RenameTable is ALTER TABLE t RENAME TO name.
type RenameTable struct{ Table, To Name }

// RenameColumn is ALTER TABLE t RENAME COLUMN c TO name.
type RenameColumn struct{ Table, Column, To Name }

// AddColumn is ALTER TABLE t ADD COLUMN.
type AddColumn struct {
	Table       Name
	Column      ColumnDef
	IfNotExists bool
}

// AddAlias is ALTER TABLE t ADD ALIAS name FOR c, which gives a column a second name.
type AddAlias struct{ Table, Column, Alias Name }

// Analyze is ANALYZE [TABLE] t.
type Analyze struct{ Table Name }

// ShowTables is SHOW TABLES.
type ShowTables struct{}

// ShowStatistics is SHOW STATISTICS FOR t.
type ShowStatistics struct{ Table Name }

// Describe is DESCRIBE t.
type Describe struct {
	Table  Name
	Source *Source // set for a stream or a bucket
}

func (*Query) statement()          {}
func (*Explain) statement()        {}
func (*CreateTable) statement()    {}
func (*Insert) statement()         {}
func (*Delete) statement()         {}
func (*Update) statement()         {}
func (*Truncate) statement()       {}
func (*DropTable) statement()      {}
func (*RenameTable) statement()    {}
func (*RenameColumn) statement()   {}
func (*AddColumn) statement()      {}
func (*AddAlias) statement()       {}
func (*Analyze) statement()        {}
func (*ShowTables) statement()     {}
func (*ShowStatistics) statement() {}
func (*Describe) statement()       {}
