package tests

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/node"
	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/script"
)

// loadTolls makes two tables with rows on every node, and asks for a sum that any lost or repeated row changes.
func loadTolls(t *testing.T, cluster *engine.Joinbus, duck *engine.DuckDB) question {
	check(t, cluster.Mirror(t.Context(), duck, "gates", "SELECT n AS id, n * 1000003 AS code FROM range(300) r(n)", "id"))
	check(t, cluster.Mirror(t.Context(), duck, "tolls", "SELECT n AS id, n % 900 * 1000003 AS code FROM range(9000) r(n)", "id"))
	return ask(t, duck, "SELECT count(*), sum(tolls.id * (gates.id + 1)) FROM tolls JOIN gates USING (code)")
}

// TestStoppedNode stops a node under a streaming query and a loop of small ones.
func TestStoppedNode(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	cluster := start(t, node.Config{Nodes: 3})
	q := loadTolls(t, cluster, oracle(t))
	loadFlood(t, cluster)
	ctx := bounded(t)
	rows := openFlood(ctx, t, cluster.Client)
	var stopped atomic.Bool
	var loops sync.WaitGroup
	for _, strategy := range script.Strategies {
		loops.Go(func() {
			for last := false; !last; {
				last = stopped.Load()
				if err := q.rightOrError(t, cluster, script.Settings{Strategy: strategy}); last {
					t.Logf("%s, afterwards: %v", strategy, err)
				}
			}
		})
	}
	time.Sleep(50 * time.Millisecond)
	cluster.Nodes.Kill(2)
	stopped.Store(true)
	if count := drain(rows); rows.Err() == nil && count != floodRows || ctx.Err() != nil {
		t.Errorf("got %d of %d rows, and then %v", count, floodRows, rows.Err())
	}
	t.Logf("the streaming query ended with: %v", rows.Err())
	loops.Wait()
}

// TestDamagedExchange repeats, delays and loses each message of a join in turn, the parts of its filter among them.
func TestDamagedExchange(t *testing.T) {
	t.Parallel()
	cluster := start(t, node.Config{Nodes: 3})
	q := loadTolls(t, cluster, oracle(t))
	for _, strategy := range []string{"bloom-shuffle", "two-round"} {
		var count atomic.Int64
		// disturb picks the copies of the nth message from now on.
		disturb := func(n int64, copies func() int) {
			awaitIdle(t, cluster)
			count.Store(0)
			cluster.Nodes.SetHooks(node.Hooks{Deliver: func(node.Message) int {
				if count.Add(1) == n {
					return copies()
				}
				return 1
			}})
		}
		disturb(0, nil)
		q.answered(t, cluster, strategy)
		messages := count.Load()
		if t.Logf("%s sends %d messages", strategy, messages); messages == 0 {
			t.Fatal("there is nothing to disturb")
		}
		for n := int64(1); n <= messages; n++ {
			disturb(n, func() int { time.Sleep(5 * time.Millisecond); return 2 })
			q.answered(t, cluster, strategy)
		}
		if testing.Short() {
			continue
		}
		// Noticing a loss takes time, so these run at once: the nth query loses its nth message.
		awaitIdle(t, cluster)
		var lock sync.Mutex
		left := map[string]int{}
		cluster.Nodes.SetHooks(node.Hooks{Deliver: func(m node.Message) int {
			lock.Lock()
			defer lock.Unlock()
			if _, ok := left[m.Context]; !ok {
				left[m.Context] = len(left) + 1
			}
			if left[m.Context]--; left[m.Context] == 0 {
				return 0
			}
			return 1
		}})
		var all sync.WaitGroup
		var failed atomic.Int64
		for range messages {
			all.Go(func() {
				if q.rightOrError(t, cluster, script.Settings{Strategy: strategy}) != nil {
					failed.Add(1)
				}
			})
		}
		all.Wait()
		t.Logf("%s: %d of %d queries that lost a message ended in an error, the others in the right answer", strategy, failed.Load(), messages)
	}
}

func TestRestartKeepsTables(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint("nodes=", nodes), func(t *testing.T) {
			if nodes > 1 {
				skipIfShort(t)
			}
			config, duck := node.Config{Nodes: nodes, DataDir: t.TempDir()}, oracle(t)
			cluster := start(t, config)
			q := loadTolls(t, cluster, duck)
			for _, sql := range []string{"DELETE FROM tolls WHERE id % 5 = 0", "INSERT INTO gates VALUES (300, 300000900)"} {
				must(cluster.Client.Exec(t.Context(), sql))(t)
				must(duck.DB.Exec(sql))(t)
				check(t, cluster.Close())
				cluster = start(t, config)
				ask(t, duck, q.sql).answeredAlways(t, cluster)
			}
		})
	}
}

// TestInterruptedLoad breaks off loads half way: by cancelling or, for one, by losing the connection.
func TestInterruptedLoad(t *testing.T) {
	skipIfShort(t)
	t.Parallel() // it waits for the node to give up on a client
	cluster, duck := start(t, node.Config{Nodes: 3, BlockRows: 2000}), oracle(t)
	q := loadTolls(t, cluster, duck)
	path := filepath.Join(t.TempDir(), "more.parquet")
	must(duck.DB.Exec("COPY (SELECT n AS id, CAST(hash(n) >> 1 AS bigint) AS code FROM range(1500000) r(n)) TO " + engine.Quote(path)))(t)
	for _, mode := range []joinbus.Mode{joinbus.Create, joinbus.Append, joinbus.Replace, joinbus.Upsert} {
		conn := must(cluster.Nodes.Conn(0))(t)
		ctx, cancel := context.WithCancel(bounded(t))
		table, interrupt := "tolls", cancel
		switch mode {
		case joinbus.Create:
			table = "fresh"
		case joinbus.Replace:
			interrupt = conn.Close
		default:
		}
		options := joinbus.LoadOptions{Mode: mode, Key: []string{"id"}, Progress: func(done, total int64) {
			if done > total/2 {
				interrupt()
			}
		}}
		if _, err := joinbus.NewClient(conn).LoadFiles(ctx, table, []string{path}, options); err == nil {
			t.Fatalf("the load in mode %q succeeded", mode)
		}
		awaitIdle(t, cluster)
		cancel()
		conn.Close()
		q.answered(t, cluster, "auto")
		if tables := must(cluster.Client.Status(t.Context()))(t).Tables; len(tables) != 2 || tableStatus(t, cluster, "tolls").Rows != 9000 {
			t.Errorf("mode %q left %+v", mode, tables)
		}
	}
}

// TestConcurrentAppends expects every acknowledged append to be there, and readers never to see half of one.
func TestConcurrentAppends(t *testing.T) {
	cluster, ctx := shared(t, threeNodes), bounded(t)
	must(cluster.Client.Exec(ctx, "CREATE TABLE beads (n integer) WITH (key = 'n')"))(t)
	const batch = 100
	count := func() (rows int64) {
		result, err := cluster.With(script.Settings{NoStatistics: true}).Query(ctx, "SELECT count(*) FROM beads")
		if err == nil {
			defer result.Close()
			result.Next()
			err = result.Scan(&rows)
		}
		if err != nil || rows%batch != 0 {
			t.Errorf("a reader got %d rows, %v", rows, err)
		}
		return rows
	}
	var acknowledged atomic.Int64
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 5 {
				if _, err := cluster.Client.Exec(ctx, "INSERT INTO beads SELECT * FROM generate_series(1, $1)", batch); err != nil {
					t.Error(err)
				} else if least := acknowledged.Add(batch); count() < least {
					t.Error("an acknowledged append is missing")
				}
			}
		})
	}
	writers.Wait()
	if got := count(); got != acknowledged.Load() {
		t.Errorf("got %d rows, want %d", got, acknowledged.Load())
	}
}
