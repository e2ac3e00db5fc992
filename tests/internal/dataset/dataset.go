// Package dataset keeps generated tables in a cache, as a DuckDB database and as files to load.
package dataset

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/tests/internal/engine"
)

// Schema is a set of tables, the way to generate them and the queries over them.
type Schema struct {
	Name     string
	Prefix   string // of each scale's directory in the cache
	Database string // the name of DuckDB's file there
	Tables   []Table
	Generate func(scale float64) string // the SQL that makes the tables in DuckDB
	Queries  func(*Data) ([]Query, error)
}

// Table is a table and the column, if any, that places its rows.
type Table struct{ Name, Key string }

// Keyed returns the options that place the table's rows by its key.
func (t Table) Keyed() joinbus.LoadOptions { return joinbus.LoadOptions{Key: strings.Fields(t.Key)} }

// Query is a named statement.
type Query struct{ Name, SQL string }

// Data is the tables at one scale, in DuckDB's own storage.
type Data struct {
	*engine.DuckDB
	Schema    Schema
	Dir, Path string // of all the files, and of the database
}

// CacheFlag defines -cache, the directory that Open takes.
func CacheFlag(flags *flag.FlagSet) *string {
	dir, _ := os.UserCacheDir() // without one, the cache is in the working directory
	return flags.String("cache", filepath.Join(dir, "joinbus-tpch"), "the `directory` that keeps generated data between runs")
}

// Open returns the data at a scale, generating it under cache the first time.
func (s Schema) Open(cache string, scale float64) (*Data, error) {
	dir := filepath.Join(cache, fmt.Sprintf("%s%g", s.Prefix, scale))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	return s.open(dir, s.Database, s.Generate(scale))
}

// OpenShuffled returns the same tables, loaded into DuckDB from their Shuffled files.
func (d *Data) OpenShuffled() (*Data, error) {
	var loads []string
	for _, table := range d.Schema.Tables {
		path, err := d.File(table.Name, Shuffled)
		if err != nil {
			return nil, err
		}
		loads = append(loads, LoadSQL(table.Name, path))
	}
	return d.Schema.open(d.Dir, "shuffled.duckdb", strings.Join(loads, ";"))
}

// LoadSQL returns the statement with which DuckDB makes a table from a file.
func LoadSQL(table, path string) string {
	return fmt.Sprintf("CREATE TABLE %s AS FROM %s", table, engine.Quote(path))
}

func (s Schema) open(dir, name, fill string) (*Data, error) {
	path := filepath.Join(dir, name)
	err := once(path, func(draft string) error {
		db, err := engine.OpenDuckDB(draft)
		if err != nil {
			return err
		}
		defer db.Close()
		_, err = db.DB.Exec(fill + "; CHECKPOINT")
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("generate %s: %w", s.Name, err)
	}
	db, err := engine.OpenDuckDB(path, "access_mode=read_only")
	if err != nil {
		return nil, err
	}
	return &Data{DuckDB: db, Schema: s, Dir: dir, Path: path}, nil
}

// Layout is a way of saving a table, and the ending of the file's name.
type Layout string

// The layouts.
const (
	Parquet   Layout = "parquet"
	Shuffled  Layout = "shuffled.parquet" // rows in random order
	CSV       Layout = "csv"
	JSONLines Layout = "jsonl"
)

// File returns the path of a table's file, writing it the first time.
func (d *Data) File(table string, layout Layout) (string, error) {
	path := filepath.Join(d.Dir, table+"."+string(layout))
	order, format := "", string(layout)
	switch layout {
	case Shuffled:
		order, format = "ORDER BY hash(rowid)", "parquet"
	case JSONLines:
		format = "json"
	}
	return path, once(path, func(draft string) error {
		_, err := d.DB.Exec(fmt.Sprintf("COPY (FROM %s %s) TO %s (FORMAT %s)", table, order, engine.Quote(draft), format))
		return err
	})
}

// Load loads one table into joinbus from a file.
func (d *Data) Load(ctx context.Context, into *engine.Joinbus, table string, layout Layout, options joinbus.LoadOptions) (time.Duration, error) {
	path, err := d.File(table, layout)
	if err != nil {
		return 0, err
	}
	start := time.Now()
	_, err = into.Client.LoadFiles(ctx, table, []string{path}, options)
	return time.Since(start), err
}

// once makes a file unless it exists. An interrupted run leaves only a draft.
func once(path string, write func(draft string) error) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	draft := fmt.Sprintf("%s.%d.draft", path, os.Getpid())
	if err := write(draft); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
