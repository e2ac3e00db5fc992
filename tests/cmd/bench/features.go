package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/joinbus/joinbus/tests/internal/dataset"
	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/tpch"
)

var featureNames = flag.String("features", "", "features: time only those whose names match this `pattern`")

// smallScale gives 1,500 orders.
const smallScale = 0.001

// way does a feature's work once. It returns a check of the outcome, which is not timed.
type way func(context.Context) (check func() error, err error)

// feature is one row of the table. A way is nil if that interface lacks the feature.
type feature struct {
	name                     string
	cli, nats, goAPI, theirs way
}

// workbench is both engines, holding the same tables.
type workbench struct {
	cluster *engine.Joinbus
	data    *dataset.Data
	duck    *engine.DuckDB // in a file, and free to write
	scratch string
}

func benchFeatures(ctx context.Context) error {
	wanted, err := regexp.Compile(*featureNames)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "joinbus-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := (&bench{scratch: scratch}).findJoinbus(ctx); err != nil {
		return err
	}
	var rows [][]string
	err = withCluster(ctx, 1, func(cluster *engine.Joinbus) error {
		for _, size := range []float64{smallScale, *scale} {
			w := &workbench{cluster: cluster, scratch: scratch}
			timed, err := w.timeAll(ctx, size, wanted)
			if err != nil {
				return err
			}
			for i := range rows {
				timed[i] = append(rows[i], timed[i][1:]...)
			}
			rows = timed
		}
		return nil
	})
	fmt.Printf("TPC-H at scales %g (small) and %g (large), nodes: %d, best of %d. Times are in ms; a ratio is DuckDB's time over the longer of NATS's and Go's.\n\n",
		smallScale, *scale, *nodes, *runs)
	header("Feature", "Small: CLI", "NATS", "Go", "DuckDB", "Ratio", "Large: CLI", "NATS", "Go", "DuckDB", "Ratio")
	for _, cells := range rows {
		row(cells...)
	}
	return err
}

func (w *workbench) timeAll(ctx context.Context, size float64, wanted *regexp.Regexp) (rows [][]string, err error) {
	if w.data, err = tpch.Schema.Open(*cache, size); err != nil {
		return nil, err
	}
	defer w.data.Close()
	if w.duck, err = engine.OpenDuckDB(filepath.Join(w.scratch, fmt.Sprintf("scale %g.duckdb", size))); err != nil {
		return nil, err
	}
	defer w.duck.Close()
	if err := w.fill(ctx); err != nil {
		return nil, err
	}
	err = profiled(func() error {
		for _, f := range slices.Concat(w.loads(), w.queries(), w.changes(), w.outputs()) {
			if !wanted.MatchString(f.name) {
				continue
			}
			cells, err := f.time(ctx)
			if err != nil {
				return fmt.Errorf("%s, at scale %g: %w", f.name, size, err)
			}
			rows = append(rows, cells)
		}
		return nil
	})
	return rows, err
}

// time runs the ways in turns, so that a busy moment slows them all.
func (f feature) time(ctx context.Context) ([]string, error) {
	ways := []way{f.theirs, f.cli, f.nats, f.goAPI} // DuckDB goes first, since its outcome is the one to match
	times := make([]time.Duration, len(ways))
	for run := range *runs {
		for i, do := range ways {
			if do == nil {
				continue
			}
			start := time.Now()
			check, err := do(ctx)
			if elapsed := time.Since(start); run == 0 || elapsed < times[i] {
				times[i] = elapsed
			}
			if err == nil && check != nil {
				err = check()
			}
			if err != nil {
				return nil, errors.Join(fmt.Errorf("through %s", []string{"DuckDB", "the CLI", "NATS", "Go"}[i]), err)
			}
		}
	}
	cells := []string{f.name}
	for _, t := range append(times[1:], times[0]) {
		cells = append(cells, brief(t))
	}
	return append(cells, ratio(times[0], slices.Max(times[2:]))), nil
}

func brief(t time.Duration) string {
	switch {
	case t == 0:
		return ""
	case t < 100*time.Millisecond:
		return fmt.Sprintf("%.1f", t.Seconds()*1000)
	default:
		return fmt.Sprint(t.Milliseconds())
	}
}
