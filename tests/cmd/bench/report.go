package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"

	"github.com/joinbus/joinbus/tests/internal/music"
	"github.com/joinbus/joinbus/tests/internal/report"
	"github.com/joinbus/joinbus/tests/internal/tpch"
)

var (
	outDir = flag.String("out", "report", "report: the `directory` for results.json, report.md, tpch.svg and logs")
	// A shared machine's speed drifts, so runs that are compared with each other come close together.
	partNames = flag.String("parts", "one,core,tenth,three,trino,spark,nine,unkeyed,music", "report: what to run, in order")
	program   = flag.String("joinbus", "", "report, spill, squeeze, soak: the joinbus `program` (default: build it)")
	trinoEnv  = flag.String("trino", "", "report: a conda environment's `directory` that holds trino-server (default: leave Trino out)")
	sparkEnv  = flag.String("spark", "", "report: a conda environment's `directory` that holds pyspark and openjdk (default: leave Spark out)")
)

// part is one run. DuckDB runs its workload first, once for all the parts that share it.
type part struct {
	name     string
	workload *workload
	start    starter
	passes   passes
}

func chosenParts() (chosen []part, err error) {
	var (
		keyed    = &workload{duckDB: report.DuckDB, schema: tpch.Schema, scale: *scale}
		tenth    = &workload{duckDB: report.TenthDuckDB, schema: tpch.Schema, scale: *scale / 10}
		shuffled = &workload{duckDB: report.UnkeyedDuckDB, schema: tpch.Schema, scale: *scale, unkeyed: true}
		other    = &workload{duckDB: report.MusicDuckDB, schema: music.Schema, scale: min(*scale, 1)}
	)
	parts := map[string]part{
		"one":     {report.OneNode, keyed, startJoinbus(1, false), warmed()},
		"three":   {report.ThreeNodes, keyed, startJoinbus(3, false), warmed()},
		"nine":    {report.NineNodes, keyed, startJoinbus(9, false), passes{warmUp: 1, timed: 1}},
		"core":    {report.OneCore, keyed, startJoinbus(1, true), warmed()},
		"tenth":   {report.Tenth, tenth, startJoinbus(1, false), warmed()},
		"unkeyed": {report.Unkeyed, shuffled, startJoinbus(1, false), warmed()},
		"music":   {report.Music, other, startJoinbus(1, false), warmed()},
		// These two are so slow that the first pass is also their warm-up.
		"trino": {report.Trino, keyed, startTrino, passes{timed: *runs}},
		"spark": {report.Spark, keyed, startSpark, passes{timed: *runs}},
	}
	for name := range strings.SplitSeq(*partNames, ",") {
		if parts[name].start == nil {
			return nil, fmt.Errorf("there is no part %q", name)
		}
		if env, peer := map[string]string{"trino": *trinoEnv, "spark": *sparkEnv}[name]; peer && env == "" {
			continue
		} else if _, err := os.Stat(filepath.Join(env, "bin", "java")); peer && err != nil {
			return nil, fmt.Errorf("-%s: %w", name, err)
		}
		chosen = append(chosen, parts[name])
	}
	return chosen, nil
}

// generate makes the files that report needs.
func generate(context.Context) error {
	parts, err := chosenParts()
	for _, p := range parts {
		err = errors.Join(err, p.workload.prepare())
	}
	return err
}

func render(context.Context) error {
	results, err := report.Read(*outDir)
	if err != nil {
		return err
	}
	fmt.Print(results.Markdown())
	return results.Render(*outDir)
}

func benchReport(ctx context.Context) error {
	parts, err := chosenParts()
	if err != nil {
		return err
	}
	results, err := openResults()
	if err != nil {
		return err
	}
	// Another process generates, since DuckDB may keep the memory that it took.
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := command(ctx, self, append([]string{"generate"}, os.Args[2:]...)...); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(*cache, "scratch-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	b := &bench{results: results, scratch: scratch}
	if err := b.findJoinbus(ctx); err != nil {
		return err
	}
	for _, p := range parts {
		if p.workload.answers == nil && ctx.Err() == nil {
			b.run(ctx, part{p.workload.duckDB, p.workload, startDuckDB, warmed()})
		}
		if ctx.Err() == nil {
			b.run(ctx, p)
		}
	}
	if failures := results.Failures(); len(failures) > 0 {
		err = fmt.Errorf("failures: %d", len(failures))
	}
	return errors.Join(render(ctx), ctx.Err(), err)
}

// openResults continues the results in -out, so that one part can be run again by itself.
func openResults() (*report.Results, error) {
	results, err := report.Read(*outDir)
	if errors.Is(err, os.ErrNotExist) {
		results, err = &report.Results{Scale: *scale}, os.MkdirAll(*outDir, 0o755)
	}
	if err != nil {
		return nil, err
	}
	if results.Scale != *scale {
		return nil, fmt.Errorf("%s holds results at scale %g; give another -out", *outDir, results.Scale)
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	cpus, cpuErr := proc.CPUInfo()
	memory, err := proc.Meminfo()
	if err := errors.Join(err, cpuErr); err != nil {
		return nil, err
	}
	results.Machine = fmt.Sprintf("%d cores (%s) with %s", runtime.NumCPU(), cpus[0].ModelName, humanize.IBytes(*memory.MemTotalBytes))
	return results, nil
}

func command(ctx context.Context, name string, args ...string) error {
	log.Println(filepath.Base(name), strings.Join(args, " "))
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	return cmd.Run()
}
