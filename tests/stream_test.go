package tests

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/node"
	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/script"
)

const (
	floodSide = 2500
	floodRows = 2000 * floodSide
	// floodSQL numbers its rows from 0, and every one of them has the same join key.
	floodSQL = "SELECT a.n * 2000 + b.n, a.label || b.label FROM flood_a a JOIN flood_b b ON a.k = b.k"
)

func loadFlood(t *testing.T, cluster *engine.Joinbus) {
	duck := oracle(t)
	check(t, cluster.Mirror(t.Context(), duck, "flood_a", "SELECT n, 1 AS k, md5(n::text) AS label FROM range(2500) r(n)", "n"))
	check(t, cluster.Mirror(t.Context(), duck, "flood_b", "SELECT n, 1 AS k, md5(n::text) AS label FROM range(2000) r(n)", "n"))
}

// openFlood starts the query and reads its first row.
func openFlood(ctx context.Context, t *testing.T, client *joinbus.Client) *joinbus.Rows {
	rows := must(client.Query(ctx, floodSQL))(t)
	t.Cleanup(rows.Close)
	if !rows.Next() {
		t.Fatalf("no first row: %v", rows.Err())
	}
	return rows
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// TestSlowClient reads five million rows, 360 MB, with pauses in which an unchecked node would run ahead.
func TestSlowClient(t *testing.T) {
	skipIfShort(t)
	cluster := shared(t, threeNodes)
	loadFlood(t, cluster)
	seen := make([]bool, floodRows)
	count, base, peak := 0, liveHeap(), int64(0)
	rows := openFlood(bounded(t), t, cluster.With(script.Settings{Strategy: "shuffle"}))
	for more := true; more; more = rows.Next() {
		if count%(floodRows/10) == 0 {
			time.Sleep(400 * time.Millisecond)
			growth := liveHeap() - base
			peak = max(peak, growth)
			t.Logf("after %7d rows the heap of the three nodes and the client has grown by %d MB", count, growth/1e6)
		}
		var n int
		var label string
		check(t, rows.Scan(&n, &label))
		if seen[n] || len(label) != 64 {
			t.Fatalf("row %d came twice or is damaged: %q", n, label)
		}
		seen[n] = true
		count++
	}
	if check(t, rows.Err()); count != floodRows {
		t.Errorf("got %d rows, want %d", count, floodRows)
	}
	atMost(t, "heap growth against the result's bytes", peak, floodRows*72, 0.25)
}

// TestAbandonedQuery ends a running query in each way that a client can, and expects the nodes to let go of it.
func TestAbandonedQuery(t *testing.T) {
	t.Parallel()
	cluster := start(t, node.Config{Nodes: 3})
	loadFlood(t, cluster)
	for _, way := range []string{"cancel", "close", "vanish"} {
		t.Run(way, func(t *testing.T) {
			if way == "vanish" {
				skipIfShort(t) // the node waits for a silent client
			}
			conn := must(cluster.Nodes.Conn(0))(t)
			defer conn.Close()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			rows := openFlood(ctx, t, joinbus.NewClient(conn).With(joinbus.Options{Strategy: joinbus.Shuffle}))
			if nodes := usage(t, cluster); nodes[0].Contexts != 1 || nodes[0].Actors == 0 {
				t.Fatalf("the query is not running: %+v", nodes)
			}
			map[string]func(){"cancel": cancel, "close": rows.Close, "vanish": conn.Close}[way]()
			awaitIdle(t, cluster)
			cancel()
			if count := drain(rows); rows.Err() == nil {
				t.Errorf("%d rows passed for the whole answer", count)
			}
		})
	}
	t.Run("cancel before the first row", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		const endless = "SELECT count(*) FROM flood_a a, flood_a b, flood_a c, flood_a d WHERE (a.n + b.n + c.n + d.n) % 7 = 1"
		if _, err := cluster.Client.Exec(ctx, endless); joinbus.CodeOf(err) != joinbus.CodeTimeout {
			t.Errorf("got %v, want a timeout", err)
		}
		awaitIdle(t, cluster)
	})
}

// drain counts the current row and the rest.
func drain(rows *joinbus.Rows) int {
	count := 1
	for rows.Next() {
		count++
	}
	return count
}
