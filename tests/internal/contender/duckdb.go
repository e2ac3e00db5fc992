package contender

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/dataset"
	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/script"
)

// DuckDBVariable, in the environment, tells this program to call ServeDuckDB with its value and do nothing else.
const DuckDBVariable = "BENCH_SERVE_DUCKDB"

// DuckDB is a copy of this program that holds a database. The copy times each
// query itself, so the pipe between the two is not counted.
type DuckDB struct{ *process }

type duckReply struct {
	Table *answer.Table
	Error string
}

// StartDuckDB opens or creates a database file.
func StartDuckDB(ctx context.Context, path, log string) (*DuckDB, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p, err := start(ctx, log, []string{DuckDBVariable + "=" + path}, self)
	if err != nil {
		return nil, err
	}
	d := &DuckDB{p}
	if _, _, err := d.Query(ctx, "SELECT 1"); err != nil {
		d.Stop()
		return nil, err
	}
	return d, nil
}

// Load copies the sources into DuckDB's own storage.
func (d *DuckDB) Load(ctx context.Context, sources []Source) error {
	for _, source := range sources {
		if _, _, err := d.Query(ctx, dataset.LoadSQL(source.Table, source.Path)); err != nil {
			return err
		}
	}
	_, _, err := d.Query(ctx, "CHECKPOINT")
	return err
}

func (d *DuckDB) Query(ctx context.Context, sql string) (*answer.Table, Traffic, error) {
	var reply duckReply
	err := d.call(ctx, sql, &reply)
	if reply.Error != "" {
		err = errors.New(reply.Error)
	}
	return reply.Table, Traffic{}, err
}

// ServeDuckDB answers the statements on standard input until it ends.
func ServeDuckDB(ctx context.Context, path string) error {
	db, err := engine.OpenDuckDB(path)
	if err != nil {
		return err
	}
	defer db.Close()
	requests, replies := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var sql string
		if err := requests.Decode(&sql); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var reply duckReply
		if reply.Table, err = db.Query(ctx, sql, script.Settings{}); err != nil {
			reply.Error = err.Error()
		}
		if err := replies.Encode(reply); err != nil {
			return err
		}
	}
}
