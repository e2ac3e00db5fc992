// Command bench times joinbus beside DuckDB, checks every answer that it times,
// and prints Markdown tables.
//
//	bench [tpch]    the TPC-H queries
//	bench music     twenty joins over a music service's tables
//	bench skew      a skewed join against a uniform one
//	bench latency   a small join against a bare NATS round trip
//	bench load      loading each file format
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/joinbus/joinbus/internal/node"
	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/dataset"
	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/script"
)

var (
	cache      = dataset.CacheFlag(flag.CommandLine)
	scale      = flag.Float64("scale", 1, "the TPC-H scale factor; for skew, the size in units of six million rows")
	nodes      = flag.Int("nodes", 0, "the number of nodes (default 1; for skew, 3)")
	runs       = flag.Int("runs", 3, "timed runs, of which the best counts")
	dataDir    = flag.String("data", "", "keep joinbus's tables in this `directory`, and load only those that it lacks")
	cpuProfile = flag.String("cpuprofile", "", "write a CPU profile of joinbus's runs to this `file`; DuckDB is then not timed")
	noDuckDB   = flag.Bool("no-duckdb", false, "do not time DuckDB, only check answers against it")
)

var commands = map[string]func(context.Context) error{"tpch": benchTPCH, "music": benchMusic, "skew": benchSkew, "latency": benchLatency, "load": benchLoad}

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: bench [tpch | music | skew | latency | load] [flags]")
		flag.PrintDefaults()
	}
	command, args := benchTPCH, os.Args[1:]
	if len(args) > 0 && commands[args[0]] != nil {
		command, args = commands[args[0]], args[1:]
	}
	if err := flag.CommandLine.Parse(args); err != nil || flag.NArg() > 0 || *runs < 1 {
		flag.Usage()
		os.Exit(2)
	}
	*noDuckDB = *noDuckDB || *cpuProfile != ""
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := command(ctx)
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
	cluster, err := engine.StartJoinbus(ctx, node.Config{Nodes: *nodes, DataDir: *dataDir, Listen: "127.0.0.1:0"})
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

func header(names ...string) {
	row(names...)
	fmt.Println("|---" + strings.Repeat("|--:", len(names)-1) + "|")
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func ms(d time.Duration) string { return fmt.Sprintf("%.2f", d.Seconds()*1000) }

func ratio(a, b time.Duration) string { return fmt.Sprintf("%.2f", float64(a)/float64(b)) }

func size(bytes int64) string { return humanize.Bytes(uint64(bytes)) }

func geometricMean(times []time.Duration) time.Duration {
	sum := 0.0
	for _, t := range times {
		sum += math.Log(float64(t))
	}
	return time.Duration(math.Exp(sum / float64(len(times))))
}
