package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/contender"
	"github.com/joinbus/joinbus/tests/internal/dataset"
	"github.com/joinbus/joinbus/tests/internal/report"
)

// queryPatience keeps one query that hangs from holding up the rest.
const queryPatience = 5 * time.Minute

// workload is tables, queries and, once DuckDB has run them, their answers.
type workload struct {
	duckDB  string // the name of DuckDB's run
	schema  dataset.Schema
	scale   float64
	unkeyed bool

	sources []contender.Source
	queries []dataset.Query
	answers map[string]*answer.Table
}

func (w *workload) prepare() error {
	if w.queries != nil {
		return nil
	}
	data, err := w.schema.Open(*cache, w.scale)
	if err != nil {
		return err
	}
	defer data.Close()
	w.sources = nil
	for _, table := range w.schema.Tables {
		layout := dataset.Parquet
		if w.unkeyed {
			layout, table.Key = dataset.Shuffled, ""
		}
		path, err := data.File(table.Name, layout)
		if err != nil {
			return err
		}
		w.sources = append(w.sources, contender.Source{Table: table.Name, Path: path, Key: table.Key})
	}
	w.queries, err = chosenQueries(data)
	return err
}

// passes are over all the queries, one after another.
type passes struct{ warmUp, timed int }

func warmed() passes { return passes{warmUp: 1, timed: *runs} }

// bench is the state of one report.
type bench struct {
	results *report.Results
	scratch string
	build   string // identifies the joinbus program
}

// run measures a part. Whatever goes wrong is recorded with the results, and the next part still runs.
func (b *bench) run(ctx context.Context, p part) {
	run := &report.Run{Name: p.name, Scale: p.workload.scale, Started: time.Now(), Error: "it did not finish"}
	b.results.Add(run)
	log.Printf("%s: starting", p.name)
	if err := b.measure(ctx, p, run); err != nil {
		run.Error = err.Error()
		log.Printf("%s: %v", p.name, err)
	} else {
		run.Error = ""
	}
	b.save()
}

func (b *bench) save() {
	if err := b.results.Save(*outDir); err != nil {
		log.Print(err)
	}
}

func (b *bench) measure(ctx context.Context, p part, run *report.Run) error {
	w := p.workload
	if err := w.prepare(); err != nil {
		return err
	}
	isOracle := p.name == w.duckDB
	if isOracle {
		w.answers = map[string]*answer.Table{}
	}
	logPath := filepath.Join(*outDir, strings.NewReplacer(", ", "-", " ", "-").Replace(strings.ToLower(p.name))+".log")
	engine, err := p.start(ctx, launch{b, w, run, logPath})
	if err != nil {
		return err
	}
	defer engine.Stop()
	if _, ours := engine.(*contender.Joinbus); !ours {
		if version, _, err := engine.Query(ctx, "SELECT version()"); err == nil {
			run.Version, _, _ = strings.Cut(version.Rows[0][0].Text, " ")
		}
	}
	for _, query := range w.queries {
		run.Queries = append(run.Queries, report.Query{Name: query.Name})
	}
	syscall.Sync()
	peak := contender.WatchMemory(engine)
	for pass := -p.passes.warmUp; pass < p.passes.timed && ctx.Err() == nil; pass++ {
		start := time.Now()
		for i, query := range w.queries {
			result := &run.Queries[i]
			if result.Error != "" && len(result.Times) == 0 {
				continue
			}
			if err := w.ask(ctx, engine, query, result, isOracle, pass >= 0); err != nil && ctx.Err() == nil {
				result.Error = err.Error()
				log.Printf("%s, %s: %v", p.name, query.Name, err)
			}
			b.save()
		}
		log.Printf("%s: pass %d of %d took %.1f s", p.name, pass+p.passes.warmUp+1, p.passes.warmUp+p.passes.timed, time.Since(start).Seconds())
	}
	memory := peak()
	run.Anonymous, run.Mapped = memory.Anonymous, memory.Mapped
	return ctx.Err()
}

// ask runs a query once and checks its answer. The oracle's first answer is the one that all must give.
func (w *workload) ask(ctx context.Context, engine contender.Contender, query dataset.Query, result *report.Query, isOracle, timed bool) error {
	ctx, cancel := context.WithTimeout(ctx, queryPatience)
	defer cancel()
	got, traffic, err := engine.Query(ctx, query.SQL)
	if err != nil {
		return err
	}
	if timed {
		result.Times = append(result.Times, got.Elapsed)
	}
	result.Rows, result.Bytes, result.Messages = len(got.Rows), traffic.Bytes, traffic.Messages
	if isOracle && w.answers[query.Name] == nil {
		w.answers[query.Name] = got
	}
	if w.answers[query.Name] == nil {
		return errors.New("DuckDB gave no answer to check against")
	}
	if err := answer.Compare(query.SQL, got, w.answers[query.Name]); err != nil {
		return fmt.Errorf("wrong answer: %w", err)
	}
	return nil
}
