// Command bench times joinbus beside DuckDB, checks every answer that it times,
// and prints Markdown tables.
//
//	bench [tpch]    the TPC-H queries
//	bench music     twenty joins over a music service's tables
//	bench skew      a skewed join against a uniform one
//	bench arrays    filters and joins on an array, with and without an index
//	bench latency   a small join against a bare NATS round trip
//	bench streams   a stream joined to a bucket, against a bare consumer
//	bench standing  the rate and the latency of a standing join on the same
//	bench load      loading each file format
//	bench features  each format and kind of join through the CLI, NATS and Go, small and large
//	bench spill     a join on ten times the memory
//	bench squeeze   the TPC-H queries in little memory
//	bench soak      many clients at once, for long
//	bench report    every engine in turn, with Trino and Spark if given, as tables and a chart
//	bench generate  only the files that report needs
//	bench render    the tables and the chart again, from report's results
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/joinbus/joinbus/internal/node"
	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/contender"
	"github.com/joinbus/joinbus/tests/internal/dataset"
	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/report"
	"github.com/joinbus/joinbus/tests/internal/script"
)

var (
	cache      = dataset.CacheFlag(flag.CommandLine)
	scale      = flag.Float64("scale", 1, "the TPC-H scale factor; for skew, the size in units of six million rows")
	nodes      = flag.Int("nodes", 0, "the number of nodes (default 1; for skew, 3)")
	replicas   = flag.Int("replicas", 1, "copies of each shard")
	runs       = flag.Int("runs", 3, "timed runs, of which the best counts")
	dataDir    = flag.String("data", "", "keep joinbus's tables in this `directory`, and load only those that it lacks; report makes a directory in it for each engine")
	cpuProfile = flag.String("cpuprofile", "", "write a CPU profile of joinbus's runs to this `file`; DuckDB is then not timed")
	noDuckDB   = flag.Bool("no-duckdb", false, "do not time DuckDB, only check answers against it")
)

var commands = map[string]func(context.Context) error{
	"tpch": benchTPCH, "music": benchMusic, "skew": benchSkew, "latency": benchLatency, "load": benchLoad,
	"arrays": benchArrays, "streams": benchStreams, "standing": benchStanding, "features": benchFeatures, "report": benchReport, "generate": generate, "render": render,
	"spill": underPressure(benchSpill), "squeeze": underPressure(benchSqueeze), "soak": underPressure(benchSoak),
}

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: bench [tpch | music | skew | arrays | streams | standing | latency | load | features | spill | squeeze | soak | report | generate | render] [flags]")
		flag.PrintDefaults()
	}
	work, args := benchTPCH, os.Args[1:]
	if path := os.Getenv(contender.DuckDBVariable); path != "" {
		work = func(ctx context.Context) error { return contender.ServeDuckDB(ctx, path) }
	} else if len(args) > 0 && commands[args[0]] != nil {
		work, args = commands[args[0]], args[1:]
	}
	if err := flag.CommandLine.Parse(args); err != nil || flag.NArg() > 0 || *runs < 1 {
		flag.Usage()
		os.Exit(2)
	}
	*noDuckDB = *noDuckDB || *cpuProfile != ""
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	var err error
	if *cache, err = filepath.Abs(*cache); err == nil {
		err = work(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// withCluster runs work on nodes that sync their writes and take clients over TCP, as `joinbus serve` does.
func withCluster(ctx context.Context, defaultNodes int, work func(*engine.Joinbus) error) error {
	if *nodes == 0 {
		*nodes = defaultNodes
	}
	if *dataDir == "" {
		dir, err := os.MkdirTemp("", "joinbus-bench-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		*dataDir = dir
	}
	cluster, err := engine.StartJoinbus(ctx, node.Config{Nodes: *nodes, Replicas: *replicas, DataDir: *dataDir, Listen: "127.0.0.1:0"})
	if err != nil {
		return err
	}
	return errors.Join(work(cluster), cluster.Close())
}

// variant is one way of running a query.
type variant struct {
	engine   engine.Engine
	sql      string
	settings script.Settings
}

// best runs each variant once to warm up and then in turns, so that a busy
// moment slows them all. It returns each one's shortest time.
func best(ctx context.Context, want *answer.Table, variants ...variant) ([]time.Duration, error) {
	times := make([]time.Duration, len(variants))
	for run := range *runs + 1 {
		for i, v := range variants {
			got, err := v.engine.Query(ctx, v.sql, v.settings)
			if err == nil {
				err = answer.Compare(v.sql, got, want)
			}
			if err != nil {
				return nil, fmt.Errorf("%s %s: %w", v.engine.Name(), v.settings.Strategy, err)
			}
			if run <= 1 || got.Elapsed < times[i] {
				times[i] = got.Elapsed
			}
		}
	}
	return times, nil
}

func header(names ...string) { report.Header(os.Stdout, names...) }

func row(cells ...string) { report.Row(os.Stdout, cells...) }

func ms(d time.Duration) string { return fmt.Sprintf("%.2f", d.Seconds()*1000) }

func ratio(a, b time.Duration) string { return fmt.Sprintf("%.2f", float64(a)/float64(b)) }
