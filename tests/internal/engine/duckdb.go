package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/script"
)

// DuckDB is one session, set to PostgreSQL's rules wherever DuckDB has a switch for them.
type DuckDB struct{ DB *sql.DB }

// OpenDuckDB opens a database file, or a new one in memory if path is empty.
// Options are DuckDB's settings, such as "threads=1".
func OpenDuckDB(path string, options ...string) (*DuckDB, error) {
	options = append(options, "autoinstall_known_extensions=false")
	db, err := sql.Open("duckdb", path+"?"+strings.Join(options, "&"))
	if err != nil {
		return nil, fmt.Errorf("open DuckDB: %w", err)
	}
	// Settings belong to a connection, so there must only ever be one.
	db.SetMaxOpenConns(1)
	if _, err := db.Exec("SET integer_division = true; SET default_null_order = 'postgres'; SET TimeZone = 'UTC'"); err != nil {
		return nil, errors.Join(fmt.Errorf("set up DuckDB: %w", err), db.Close())
	}
	return &DuckDB{db}, nil
}

func (d *DuckDB) Name() string { return "duckdb" }

func (d *DuckDB) Close() error { return d.DB.Close() }

func (d *DuckDB) Reset(ctx context.Context) error { return dropTables(ctx, d, "SHOW TABLES") }

func (d *DuckDB) Load(ctx context.Context, load *script.Load) error {
	file, err := os.CreateTemp("", "joinbus-oracle-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(load.Data())
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	format := "FORMAT csv, HEADER, AUTO_DETECT false, ALLOW_QUOTED_NULLS false"
	if load.Format == "jsonl" {
		format = "FORMAT json"
	}
	before, after := loadSQL(load)
	_, err = d.DB.ExecContext(ctx, fmt.Sprintf("%s COPY incoming FROM %s (%s); %s", before, Quote(file.Name()), format, after))
	return err
}

func (d *DuckDB) Query(ctx context.Context, sql string, settings script.Settings) (*answer.Table, error) {
	start := time.Now()
	rows, err := d.DB.QueryContext(ctx, sql, params(settings)...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	var all [][]any
	targets := make([]any, len(columns))
	for rows.Next() {
		values := make([]any, len(columns))
		for i := range values {
			targets[i] = &values[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		all = append(all, values)
	}
	return answer.New(start, columns, all, fromDuckDB), rows.Err()
}

func fromDuckDB(value any) any {
	switch v := value.(type) {
	case duckdb.Decimal:
		return answer.Decimal(v.String())
	case duckdb.Interval:
		return answer.Interval{Months: int(v.Months), Days: int(v.Days), Time: time.Duration(v.Micros) * time.Microsecond}
	case time.Time:
		// The driver gives a time of day as that time on the first day of year 1.
		if ofDay := v.Sub(time.Time{}); ofDay >= 0 && ofDay < 24*time.Hour {
			return ofDay
		}
	case duckdb.OrderedMap:
		entries := []any{}
		for i, key := range v.Keys() {
			entries = append(entries, map[string]any{"key": key, "value": v.Values()[i]})
		}
		return entries
	}
	return value
}
