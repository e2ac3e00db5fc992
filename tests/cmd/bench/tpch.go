package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/dataset"
	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/music"
	"github.com/joinbus/joinbus/tests/internal/report"
	"github.com/joinbus/joinbus/tests/internal/script"
	"github.com/joinbus/joinbus/tests/internal/tpch"
)

var (
	chosen     = flag.String("queries", "", "the queries to run, such as 3,5,brand (default all)")
	strategy   = flag.String("strategy", "auto", "the join strategy")
	strategies = flag.Bool("strategies", false, "compare auto with each forced strategy, not with DuckDB")
	fromOrders = flag.Int("from-orders", 0, "compare each query with this many shuffles of its FROM lists, not with DuckDB")
	unkeyed    = flag.Bool("unkeyed", false, "give both engines rows in random order, and joinbus no keys")
	explain    = flag.Bool("explain", false, "print EXPLAIN ANALYZE of each query after the table")
)

// suite is the chosen queries, DuckDB's answers to them, and the two engines.
type suite struct {
	cluster *engine.Joinbus
	data    *dataset.Data
	queries []dataset.Query
	answers []*answer.Table
}

func benchTPCH(ctx context.Context) error { return benchQueries(ctx, tpch.Schema) }

func benchMusic(ctx context.Context) error { return benchQueries(ctx, music.Schema) }

func benchQueries(ctx context.Context, schema dataset.Schema) error {
	data, err := schema.Open(*cache, *scale)
	if err != nil {
		return err
	}
	defer data.Close()
	if *unkeyed {
		if data, err = data.OpenShuffled(); err != nil {
			return err
		}
		defer data.Close()
	}
	s := &suite{data: data}
	if err := s.choose(ctx); err != nil {
		return err
	}
	return withCluster(ctx, 1, func(cluster *engine.Joinbus) error {
		s.cluster = cluster
		if err := s.load(ctx); err != nil {
			return err
		}
		table := s.besideDuckDB
		if *strategies {
			table = s.acrossStrategies
		} else if *fromOrders > 0 {
			table = s.acrossFromOrders
		}
		return errors.Join(profiled(func() error { return table(ctx) }), s.explain(ctx))
	})
}

func chosenQueries(data *dataset.Data) (queries []dataset.Query, err error) {
	all, err := data.Schema.Queries(data)
	if err != nil || *chosen == "" {
		return all, err
	}
	all = append(all, tpch.Brand)
	for name := range strings.SplitSeq(*chosen, ",") {
		at := slices.IndexFunc(all, func(q dataset.Query) bool { return strings.EqualFold(q.Name, name) || q.Name == "Q"+name })
		if at < 0 {
			return nil, fmt.Errorf("there is no query %q", name)
		}
		queries = append(queries, all[at])
	}
	return queries, nil
}

func (s *suite) choose(ctx context.Context) (err error) {
	if s.queries, err = chosenQueries(s.data); err != nil {
		return err
	}
	for _, query := range s.queries {
		want, err := s.data.Query(ctx, query.SQL, script.Settings{})
		if err != nil {
			return err
		}
		s.answers = append(s.answers, want)
	}
	return nil
}

func (s *suite) load(ctx context.Context) error {
	status, err := s.cluster.Client.Status(ctx)
	if err != nil {
		return err
	}
	var total time.Duration
	for _, table := range s.data.Schema.Tables {
		if slices.ContainsFunc(status.Tables, func(t joinbus.TableStatus) bool { return t.Name == table.Name }) {
			continue
		}
		layout, options := dataset.Parquet, table.Keyed()
		if *unkeyed {
			layout, options = dataset.Shuffled, joinbus.LoadOptions{}
		}
		elapsed, err := s.data.Load(ctx, s.cluster, table.Name, layout, options)
		if err != nil {
			return fmt.Errorf("load %s: %w", table.Name, err)
		}
		total += elapsed
	}
	ours, err := diskSize(*dataDir)
	if err != nil {
		return err
	}
	theirs, err := diskSize(s.data.Path)
	fmt.Printf("%s, scale %g, nodes: %d, best of %d. Loading took %.1f s. On disk: joinbus %s, DuckDB %s. Times are in ms.\n\n",
		s.data.Schema.Name, *scale, *nodes, *runs, total.Seconds(), report.Size(ours), report.Size(theirs))
	return err
}

func diskSize(path string) (total int64, err error) {
	err = filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		if errors.Is(err, os.ErrNotExist) {
			return nil // a running node removed it meanwhile
		}
		return err
	})
	return total, err
}

func settings() script.Settings { return script.Settings{Strategy: *strategy} }

// each times the variants of every query and hands over the times. A query that
// fails does not stop the others.
func (s *suite) each(ctx context.Context, variants func(sql string) []variant, show func(dataset.Query, []time.Duration) error) error {
	var failures error
	for i, query := range s.queries {
		times, err := best(ctx, s.answers[i], variants(query.SQL)...)
		if err == nil {
			err = show(query, times)
		}
		if err != nil {
			row(query.Name, "failed")
			failures = errors.Join(failures, fmt.Errorf("%s: %w", query.Name, err))
		}
	}
	return failures
}

func (s *suite) exchanged(ctx context.Context, sql string, settings script.Settings) (int64, error) {
	stats, err := s.cluster.With(settings).Exec(ctx, sql)
	return stats.BytesExchanged, err
}

func (s *suite) besideDuckDB(ctx context.Context) error {
	line := func(name string, times []time.Duration, bytes string) {
		if *noDuckDB {
			row(name, ms(times[0]), "", "", bytes)
		} else {
			row(name, ms(times[0]), ms(times[1]), ratio(times[1], times[0]), bytes)
		}
	}
	header("Query", "joinbus", "DuckDB", "Times DuckDB's speed", "Exchanged")
	var totalBytes int64
	var columns [2][]time.Duration
	err := s.each(ctx, func(sql string) []variant {
		if *noDuckDB {
			return []variant{{s.cluster, sql, settings()}}
		}
		return []variant{{s.cluster, sql, settings()}, {engine: s.data.DuckDB, sql: sql}}
	}, func(query dataset.Query, times []time.Duration) error {
		bytes, err := s.exchanged(ctx, query.SQL, settings())
		totalBytes += bytes
		for v, t := range times {
			columns[v] = append(columns[v], t)
		}
		line(query.Name, times, report.Size(bytes))
		return err
	})
	if err != nil {
		return err
	}
	totals, means := make([]time.Duration, len(columns)), make([]time.Duration, len(columns))
	for v, times := range columns {
		var values []float64
		for _, t := range times {
			totals[v], values = totals[v]+t, append(values, float64(t))
		}
		means[v] = time.Duration(report.GeometricMean(values))
	}
	line("Total", totals, report.Size(totalBytes))
	line("Geometric mean", means, "")
	return nil
}

func (s *suite) acrossStrategies(ctx context.Context) error {
	header(slices.Concat([]string{"Query"}, script.Strategies, []string{"auto over the fastest forced"})...)
	return s.each(ctx, func(sql string) (variants []variant) {
		for _, name := range script.Strategies {
			variants = append(variants, variant{s.cluster, sql, script.Settings{Strategy: name}})
		}
		return variants
	}, func(query dataset.Query, times []time.Duration) error {
		cells := []string{query.Name}
		for v, name := range script.Strategies {
			bytes, err := s.exchanged(ctx, query.SQL, script.Settings{Strategy: name})
			if err != nil {
				return err
			}
			cells = append(cells, fmt.Sprintf("%s (%s)", ms(times[v]), report.Size(bytes)))
		}
		row(append(cells, ratio(times[0], slices.Min(times[1:])))...)
		return nil
	})
}

func (s *suite) acrossFromOrders(ctx context.Context) error {
	header("Query", "Distinct orders", "As published", "Fastest", "Slowest", "Slowest over fastest")
	random := rand.New(rand.NewPCG(1, 1))
	return s.each(ctx, func(sql string) []variant {
		variants := []variant{{s.cluster, sql, settings()}}
		for range *fromOrders {
			shuffled := tpch.ShuffleFrom(sql, random)
			if !slices.ContainsFunc(variants, func(v variant) bool { return v.sql == shuffled }) {
				variants = append(variants, variant{s.cluster, shuffled, settings()})
			}
		}
		return variants
	}, func(query dataset.Query, times []time.Duration) error {
		fastest, slowest := slices.Min(times), slices.Max(times)
		row(query.Name, fmt.Sprint(len(times)), ms(times[0]), ms(fastest), ms(slowest), ratio(slowest, fastest))
		return nil
	})
}

func (s *suite) explain(ctx context.Context) error {
	if !*explain {
		return nil
	}
	for _, query := range s.queries {
		plan, err := s.cluster.Explain(ctx, query.SQL, settings())
		if err != nil {
			return err
		}
		fmt.Printf("\n%s\n```\n%s```\n", query.Name, plan)
	}
	return nil
}
