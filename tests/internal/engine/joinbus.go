package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/node"
	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/script"
)

// Joinbus is a client and, if it came from StartJoinbus, the nodes that it talks to.
type Joinbus struct {
	Client *joinbus.Client
	Conn   *nats.Conn
	Nodes  *node.Cluster
}

// StartJoinbus runs nodes in this process. If they listen, the client reaches them over TCP.
func StartJoinbus(ctx context.Context, config node.Config) (*Joinbus, error) {
	nodes, err := node.Start(ctx, config)
	if err != nil {
		return nil, err
	}
	var conn *nats.Conn
	if urls := nodes.URLs(); config.Listen != "" {
		conn, err = nats.Connect(urls[0])
	} else {
		conn, err = nodes.Conn(0)
	}
	if err != nil {
		return nil, errors.Join(err, nodes.Close())
	}
	return &Joinbus{Client: joinbus.NewClient(conn), Conn: conn, Nodes: nodes}, nil
}

func (j *Joinbus) Name() string { return "joinbus" }

func (j *Joinbus) Close() error {
	j.Conn.Close()
	return j.Nodes.Close()
}

func (j *Joinbus) Reset(ctx context.Context) error { return dropTables(ctx, j, "SHOW TABLES") }

func (j *Joinbus) Load(ctx context.Context, load *script.Load) error {
	_, err := j.Client.Load(ctx, load.Table, bytes.NewReader(load.Data()), joinbus.LoadOptions{
		Mode: joinbus.Mode(load.Mode), Key: load.Key, SortBy: load.SortBy,
		Columns: load.Columns, Format: strings.TrimSuffix(load.Format, "l"),
	})
	return err
}

// Mirror makes a table from a query in DuckDB, and loads the same rows into joinbus.
func (j *Joinbus) Mirror(ctx context.Context, duck *DuckDB, table, query string, key ...string) error {
	dir, err := os.MkdirTemp("", "joinbus-mirror-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "rows.parquet")
	if _, err := duck.DB.ExecContext(ctx, fmt.Sprintf("CREATE OR REPLACE TEMP TABLE %s AS %s; COPY %[1]s TO %[3]s", table, query, Quote(path))); err != nil {
		return err
	}
	_, err = j.Client.LoadFiles(ctx, table, []string{path}, joinbus.LoadOptions{Key: key, Mode: joinbus.Replace})
	return err
}

func (j *Joinbus) Query(ctx context.Context, sql string, settings script.Settings) (*answer.Table, error) {
	table, _, err := j.QueryStats(ctx, sql, settings)
	return table, err
}

// QueryStats is Query, with what the cluster says that it did.
func (j *Joinbus) QueryStats(ctx context.Context, sql string, settings script.Settings) (*answer.Table, joinbus.Stats, error) {
	start := time.Now()
	rows, err := j.With(settings).Query(ctx, sql, params(settings)...)
	if err != nil {
		return nil, joinbus.Stats{}, err
	}
	defer rows.Close()
	var columns []string
	for _, column := range rows.Columns() {
		columns = append(columns, column.Name)
	}
	var all [][]any
	for rows.Next() {
		all = append(all, rows.Values())
	}
	return answer.New(start, columns, all, fromJoinbus), rows.Stats(), rows.Err()
}

// With returns a client that has the settings.
func (j *Joinbus) With(settings script.Settings) *joinbus.Client {
	return j.Client.With(joinbus.Options{
		Strategy: joinbus.Strategy(settings.Strategy), FalsePositiveRate: settings.FalsePositiveRate, NoStatistics: settings.NoStatistics,
	})
}

// Explain returns the text of EXPLAIN ANALYZE.
func (j *Joinbus) Explain(ctx context.Context, sql string, settings script.Settings) (string, error) {
	rows, err := j.With(settings).Query(ctx, "EXPLAIN ANALYZE "+sql)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var text strings.Builder
	for rows.Next() {
		fmt.Fprintln(&text, rows.Values()...)
	}
	return text.String(), rows.Err()
}

func fromJoinbus(value any) any {
	switch v := value.(type) {
	case joinbus.Decimal:
		return answer.Decimal(v)
	case joinbus.Interval:
		return answer.Interval{Months: int(v.Months), Days: int(v.Days), Time: time.Duration(v.Micros) * time.Microsecond}
	default:
		return value
	}
}
