// Package engine runs the steps of a script on joinbus and on its oracles, DuckDB and PostgreSQL.
package engine

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/script"
)

// Engine is a database.
type Engine interface {
	Name() string
	Load(ctx context.Context, load *script.Load) error
	Query(ctx context.Context, sql string, settings script.Settings) (*answer.Table, error)
	// Reset drops every table.
	Reset(ctx context.Context) error
}

// Run performs one step. A load gives no rows.
func Run(ctx context.Context, e Engine, step script.Step) (*answer.Table, error) {
	if step.Load != nil {
		return &answer.Table{}, e.Load(ctx, step.Load)
	}
	return e.Query(ctx, step.SQL, step.Settings)
}

// Quote writes text as a SQL string literal.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func params(settings script.Settings) []any {
	values := make([]any, len(settings.Params))
	for i, text := range settings.Params {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			values[i] = n
		} else if text != "NULL" {
			values[i] = text
		}
	}
	return values
}

// loadSQL spells a load for an oracle: the statements before and after it copies the file into the table "incoming".
func loadSQL(load *script.Load) (before, after string) {
	before = fmt.Sprintf("DROP TABLE IF EXISTS incoming; CREATE TABLE incoming (%s);", load.Columns)
	create := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s);", load.Table, load.Columns)
	switch load.Mode {
	case "":
		return before, "ALTER TABLE incoming RENAME TO " + load.Table
	case "replace":
		create = "DROP TABLE IF EXISTS " + load.Table + ";" + create
	case "upsert":
		create += fmt.Sprintf("DELETE FROM %s WHERE (%s) IN (SELECT %[2]s FROM incoming);", load.Table, strings.Join(load.Key, ", "))
	}
	return before, create + "INSERT INTO " + load.Table + " SELECT * FROM incoming; DROP TABLE incoming"
}

// dropTables drops the tables that a query lists.
func dropTables(ctx context.Context, e Engine, list string) error {
	tables, err := e.Query(ctx, list, script.Settings{})
	if err != nil {
		return err
	}
	for _, row := range tables.Rows {
		if _, err := e.Query(ctx, `DROP TABLE "`+row[0].Text+`"`, script.Settings{}); err != nil {
			return err
		}
	}
	return nil
}
