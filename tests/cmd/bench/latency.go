package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/subjects"
	"github.com/joinbus/joinbus/tests/internal/engine"
)

const (
	smallJoin = "SELECT count(*), CAST(sum(a.n * b.n) AS bigint) FROM a JOIN b ON a.k = b.k"
	echo      = "bench.echo"
	requests  = 1000
)

func benchLatency(ctx context.Context) error {
	duck, err := engine.OpenDuckDB("")
	if err != nil {
		return err
	}
	defer duck.Close()
	return withCluster(ctx, 1, func(cluster *engine.Joinbus) error {
		for table, step := range map[string]int{"a": 7, "b": 11} {
			if err := cluster.Mirror(ctx, duck, table, fmt.Sprintf("SELECT n, n * %d %% 1000 AS k FROM range(1000) r(n)", step)); err != nil {
				return err
			}
		}
		if _, err := cluster.Conn.Subscribe(echo, func(m *nats.Msg) { _ = m.Respond(m.Data) }); err != nil {
			return err
		}
		var want [2]int64
		fmt.Printf("A join of two 1,000-row tables, %d times over TCP, nodes: %d. Times are in ms.\n\n", requests, *nodes)
		header("Request", "Median", "99th percentile")
		if err := latency("DuckDB, in process", func() error { return duck.DB.QueryRowContext(ctx, smallJoin).Scan(&want[0], &want[1]) }); err != nil {
			return err
		}
		if err := latency("A bare NATS round trip", func() error {
			_, err := cluster.Conn.RequestWithContext(ctx, echo, []byte(smallJoin))
			return err
		}); err != nil {
			return err
		}
		return profiled(func() error { return latency("joinbus", func() error { return requestJoin(ctx, cluster.Conn, want) }) })
	})
}

func requestJoin(ctx context.Context, conn *nats.Conn, want [2]int64) error {
	reply, err := conn.RequestWithContext(ctx, subjects.Query, []byte(smallJoin))
	if err != nil {
		return err
	}
	var body struct{ Rows [][2]int64 }
	if err := json.Unmarshal(reply.Data, &body); err != nil || len(body.Rows) != 1 || body.Rows[0] != want {
		return fmt.Errorf("got %s, want the row %v", reply.Data, want)
	}
	return nil
}

func latency(name string, request func() error) error {
	times := make([]time.Duration, requests)
	for i := range times {
		start := time.Now()
		if err := request(); err != nil {
			return err
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	row(name, ms(times[requests/2]), ms(times[requests*99/100]))
	return nil
}
