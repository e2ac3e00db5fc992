package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/tests/internal/contender"
	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/pressure"
	"github.com/joinbus/joinbus/tests/internal/script"
	"github.com/joinbus/joinbus/tests/internal/tpch"
)

var (
	memoryMiB = flag.Int64("memory", 256, "spill, squeeze, soak: each node's --memory, in `MiB`")
	clients   = flag.Int("clients", 200, "soak: the number of clients")
	soakTime  = flag.Duration("time", 10*time.Minute, "soak: how long it lasts")
)

// underPressure turns work on `joinbus serve --memory` into a command.
func underPressure(work func(context.Context, pressure.Server, *contender.Joinbus) error) func(context.Context) error {
	return func(ctx context.Context) error {
		scratch, err := os.MkdirTemp("", "joinbus-bench-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		if err := (&bench{scratch: scratch}).findJoinbus(ctx); err != nil {
			return err
		}
		config := pressure.Server{Program: *program, Dir: cmp.Or(*dataDir, filepath.Join(scratch, "data")), Nodes: max(*nodes, 1), Memory: *memoryMiB << 20}
		server, err := config.Start(ctx)
		if err != nil {
			return err
		}
		defer server.Stop()
		fmt.Printf("--memory %dMiB, nodes: %d. The bound on anonymous memory is %s.\n\n", *memoryMiB, config.Nodes, size(config.Bound()))
		return work(ctx, config, server)
	}
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func costHeader(name string) { header(name, "Time (ms)", "Anonymous memory", "Spilled") }

func costRow(name string, cost pressure.Cost) {
	row(name, ms(cost.Time), size(cost.Peak), size(cost.Spilled))
}

// benchSpill joins on a build side of ten times the memory, and then with all the machine's.
func benchSpill(ctx context.Context, config pressure.Server, server *contender.Joinbus) error {
	duck, err := engine.OpenDuckDB("")
	if err != nil {
		return err
	}
	defer duck.Close()
	join, err := pressure.LargeJoin(ctx, server.Engine(), duck, 10*config.Memory*int64(config.Nodes))
	if err != nil {
		return err
	}
	costHeader("A join of " + join.Name)
	spilling, err := join.Ask(ctx, server, *runs)
	if err != nil {
		return err
	}
	costRow("With that limit", spilling)
	server.Stop()
	roomy := config
	roomy.Memory = 0
	if server, err = roomy.Start(ctx); err != nil {
		return err
	}
	defer server.Stop()
	inMemory, err := join.Ask(ctx, server, *runs)
	if err != nil {
		return err
	}
	costRow("With the default", inMemory)
	if inMemory.Spilled > 0 {
		return errors.New("this machine has too little memory to run the join in it")
	}
	fmt.Printf("\nSpilling takes %s times as long.\n", ratio(spilling.Time, inMemory.Time))
	return config.Within(spilling.Peak)
}

// tpchQuestions loads the tables that the server lacks, and has DuckDB answer the queries.
func tpchQuestions(ctx context.Context, config pressure.Server, server *contender.Joinbus) (questions []pressure.Question, err error) {
	w := &workload{schema: tpch.Schema, scale: *scale}
	if err := w.prepare(); err != nil {
		return nil, err
	}
	status, err := server.Engine().Client.Status(ctx)
	if err != nil {
		return nil, err
	}
	missing := slices.DeleteFunc(w.sources, func(source contender.Source) bool {
		return slices.ContainsFunc(status.Tables, func(t joinbus.TableStatus) bool { return t.Name == source.Table })
	})
	if len(missing) > 0 {
		peaks, start := contender.WatchMemory(server), time.Now()
		err := server.Load(ctx, missing)
		peak := peaks().Anonymous
		fmt.Printf("Loading took %.1f s and %s of anonymous memory.\n\n", time.Since(start).Seconds(), size(peak))
		if err := cmp.Or(err, config.Within(peak)); err != nil {
			return nil, err
		}
	}
	data, err := tpch.Schema.Open(*cache, *scale)
	if err != nil {
		return nil, err
	}
	defer data.Close()
	for _, query := range w.queries {
		want, err := data.Query(ctx, query.SQL, script.Settings{})
		if err != nil {
			return nil, err
		}
		questions = append(questions, pressure.Question{Name: query.Name, SQL: query.SQL, Want: want})
	}
	return questions, nil
}

// benchSqueeze runs the TPC-H queries in little memory.
func benchSqueeze(ctx context.Context, config pressure.Server, server *contender.Joinbus) error {
	questions, err := tpchQuestions(ctx, config, server)
	if err != nil {
		return err
	}
	costHeader("Query")
	var total pressure.Cost
	for _, q := range questions {
		cost, err := q.Ask(ctx, server, *runs)
		if err != nil {
			return err
		}
		costRow(q.Name, cost)
		total = pressure.Cost{Time: total.Time + cost.Time, Peak: max(total.Peak, cost.Peak), Spilled: total.Spilled + cost.Spilled}
	}
	costRow("All", total)
	return config.Within(total.Peak)
}

// benchSoak has many clients put the TPC-H queries at once.
func benchSoak(ctx context.Context, config pressure.Server, server *contender.Joinbus) error {
	questions, err := tpchQuestions(ctx, config, server)
	if err != nil {
		return err
	}
	periods, err := pressure.Soak(ctx, server, questions, *clients, *soakTime)
	if err != nil {
		return err
	}
	header(fmt.Sprintf("Tenth of %v with %d clients", *soakTime, *clients), "Right", "Of those, spilled", "Busy", "Anonymous memory")
	var halves [2]int64
	for i, p := range periods {
		row(fmt.Sprint(i+1), fmt.Sprint(p.Right), fmt.Sprint(p.Spilled), fmt.Sprint(p.Busy), size(p.Peak))
		halves[2*i/len(periods)] = max(halves[2*i/len(periods)], p.Peak)
	}
	if halves[1] > halves[0]+halves[0]/10 {
		return fmt.Errorf("memory grew from %s in the first half to %s in the second", size(halves[0]), size(halves[1]))
	}
	return config.Within(max(halves[0], halves[1]))
}
