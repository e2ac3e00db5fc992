package tests

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/node"
	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/script"
)

// shape is a kind of cluster. Zero stands for the default.
type shape struct{ nodes, shards, blockRows, replicas int }

func (s shape) String() string {
	return fmt.Sprintf("nodes=%d,shards=%d,block=%d", s.nodes, s.shards, s.blockRows)
}

func (s shape) tiny() bool { return s.blockRows == 2 }

var (
	oneNode    = shape{nodes: 1}
	threeNodes = shape{nodes: 3, replicas: 1} // bytes_exchanged is measured with one copy
	// Tiny blocks come with few shards, so that a small table has several blocks in a shard.
	shapes = []shape{oneNode, threeNodes, {1, 2, 2, 1}, {3, 5, 2, 2}, {2, 8, 300, 2}}
)

// running holds one cluster of each shape for all the tests, since starting one takes seconds.
var running sync.Map

func TestMain(m *testing.M) {
	flag.Parse()
	code := m.Run()
	for _, cluster := range running.Range {
		if err := cluster.(*engine.Joinbus).Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// shared lends a test a cluster with no tables, and checks that it gets it back idle.
func shared(t *testing.T, s shape) *engine.Joinbus {
	t.Helper()
	kept, ok := running.Load(s)
	if !ok {
		kept = must(engine.StartJoinbus(t.Context(), node.Config{Nodes: s.nodes, Shards: s.shards, BlockRows: s.blockRows, Replicas: s.replicas}))(t)
		running.Store(s, kept)
	}
	cluster := kept.(*engine.Joinbus)
	t.Cleanup(func() {
		cluster.Nodes.SetHooks(node.Hooks{})
		awaitIdle(t, cluster)
		check(t, cluster.Reset(context.WithoutCancel(t.Context())))
	})
	return cluster
}

// start runs a cluster for one test alone.
func start(t *testing.T, config node.Config) *engine.Joinbus {
	t.Helper()
	cluster := must(engine.StartJoinbus(t.Context(), config))(t)
	t.Cleanup(func() { check(t, cluster.Close()) })
	return cluster
}

func oracle(t *testing.T) *engine.DuckDB {
	t.Helper()
	duck := must(engine.OpenDuckDB("", "threads=1", "memory_limit=4GB", "max_temp_directory_size=1GB"))(t)
	t.Cleanup(func() { check(t, duck.Close()) })
	return duck
}

// patience is how long something that must happen may take on a busy machine.
const patience = time.Minute

// bounded returns a context that turns a hang into a failure.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(cancel)
	return ctx
}

// awaitIdle fails unless every node lets go of all its contexts, actors, memory and messages.
func awaitIdle(t *testing.T, cluster *engine.Joinbus) {
	t.Helper()
	busy := func(u node.Usage) bool { return u.Contexts != 0 || u.Actors != 0 || u.Bytes != 0 || u.Messages != 0 }
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		nodes := usage(t, cluster)
		if !slices.ContainsFunc(nodes, busy) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the nodes still hold something: %+v", nodes)
		}
	}
}

func usage(t *testing.T, cluster *engine.Joinbus) []node.Usage {
	t.Helper()
	return must(cluster.Nodes.Usage(context.WithoutCancel(t.Context())))(t)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must unwraps a call's result: must(f())(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

// question is a query and its right answer.
type question struct {
	sql  string
	want *answer.Table
}

func ask(t *testing.T, duck *engine.DuckDB, sql string) question {
	t.Helper()
	return question{sql, must(duck.Query(t.Context(), sql, script.Settings{}))(t)}
}

// answered fails the test unless joinbus gives the right answer under a strategy.
func (q question) answered(t *testing.T, cluster *engine.Joinbus, strategy string) joinbus.Stats {
	t.Helper()
	got, stats, err := cluster.QueryStats(bounded(t), q.sql, script.Settings{Strategy: strategy})
	if err == nil {
		err = answer.Compare(q.sql, got, q.want)
	}
	if err != nil {
		t.Fatalf("%s\nunder %s: %v", q.sql, strategy, err)
	}
	return stats
}

// answeredAlways is answered under every strategy.
func (q question) answeredAlways(t *testing.T, cluster *engine.Joinbus) map[string]joinbus.Stats {
	t.Helper()
	stats := map[string]joinbus.Stats{}
	for _, strategy := range script.Strategies {
		stats[strategy] = q.answered(t, cluster, strategy)
	}
	return stats
}

// rightOrError returns joinbus's error, if any, and fails the test on a wrong answer or a hang.
func (q question) rightOrError(t *testing.T, cluster *engine.Joinbus, settings script.Settings) error {
	t.Helper()
	ctx := bounded(t)
	got, err := cluster.Query(ctx, q.sql, settings)
	if err == nil {
		if wrong := answer.Compare(q.sql, got, q.want); wrong != nil {
			t.Errorf("%s\nunder %s: %v", q.sql, settings.Strategy, wrong)
		}
	} else if ctx.Err() != nil {
		t.Errorf("%s\nunder %s: neither an answer nor an error came", q.sql, settings.Strategy)
	}
	return err
}

func tableStatus(t *testing.T, cluster *engine.Joinbus, name string) joinbus.TableStatus {
	t.Helper()
	tables := must(cluster.Client.Status(t.Context()))(t).Tables
	at := slices.IndexFunc(tables, func(table joinbus.TableStatus) bool { return table.Name == name })
	if at < 0 {
		t.Fatalf("there is no table %s", name)
	}
	return tables[at]
}

// atMost fails unless part is at most that share of whole, and logs the figures either way.
func atMost(t *testing.T, what string, part, whole int64, share float64) {
	t.Helper()
	report := t.Logf
	if whole <= 0 || float64(part) > share*float64(whole) {
		report = t.Errorf
	}
	report("%s: %d against %d is %.4f; the limit is %g", what, part, whole, float64(part)/float64(whole), share)
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("too slow for -short")
	}
}
