package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/dataset"
	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/report"
	"github.com/joinbus/joinbus/tests/internal/script"
	"github.com/joinbus/joinbus/tests/internal/tpch"
)

const loadCheck = `SELECT l_shipmode, count(*), sum(l_orderkey), sum(l_extendedprice), max(CAST(l_shipdate AS date)), sum(length(l_comment))
FROM lineitem GROUP BY l_shipmode`

func benchLoad(ctx context.Context) error {
	data, err := tpch.Schema.Open(*cache, *scale)
	if err != nil {
		return err
	}
	defer data.Close()
	want, err := data.Query(ctx, loadCheck, script.Settings{})
	if err != nil {
		return err
	}
	return withCluster(ctx, 1, func(cluster *engine.Joinbus) error {
		fmt.Printf("Loading lineitem at scale %g, keyed, nodes: %d, best of %d. Times are in ms.\n\n", *scale, *nodes, *runs)
		header("Format", "File", "joinbus", "DuckDB", "Times DuckDB's speed")
		return profiled(func() (failures error) {
			for _, layout := range []dataset.Layout{dataset.Parquet, dataset.CSV, dataset.JSONLines} {
				failures = errors.Join(failures, loadRow(ctx, cluster, data, layout, want))
			}
			return failures
		})
	})
}

func loadRow(ctx context.Context, cluster *engine.Joinbus, data *dataset.Data, layout dataset.Layout, want *answer.Table) error {
	path, err := data.File("lineitem", layout)
	if err != nil {
		return err
	}
	bytes, err := diskSize(path)
	if err != nil {
		return err
	}
	ours, err := shortest(func() (time.Duration, error) {
		return data.Load(ctx, cluster, "lineitem", layout, joinbus.LoadOptions{Key: []string{"l_orderkey"}, Mode: joinbus.Replace})
	})
	if err != nil {
		return err
	}
	if _, err := best(ctx, want, variant{engine: cluster, sql: loadCheck}); err != nil {
		return fmt.Errorf("after loading %s: %w", path, err)
	}
	if *noDuckDB {
		row(string(layout), report.Size(bytes), ms(ours), "", "")
		return nil
	}
	theirs, err := shortest(func() (time.Duration, error) { return loadDuckDB(ctx, path) })
	if err != nil {
		return err
	}
	row(string(layout), report.Size(bytes), ms(ours), ms(theirs), ratio(theirs, ours))
	return nil
}

func shortest(load func() (time.Duration, error)) (least time.Duration, err error) {
	for run := range *runs {
		elapsed, err := load()
		if err != nil {
			return 0, err
		}
		if run == 0 || elapsed < least {
			least = elapsed
		}
	}
	return least, nil
}

func loadDuckDB(ctx context.Context, path string) (time.Duration, error) {
	dir, err := os.MkdirTemp("", "joinbus-bench-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	duck, err := engine.OpenDuckDB(filepath.Join(dir, "load.duckdb"))
	if err != nil {
		return 0, err
	}
	defer duck.Close()
	start := time.Now()
	_, err = duck.DB.ExecContext(ctx, dataset.LoadSQL("lineitem", path)+"; CHECKPOINT")
	return time.Since(start), err
}
