package joinbus_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/joinbus/joinbus"
)

func TestSmallBlocksMergeUnnoticed(t *testing.T) {
	t.Parallel()
	const shards, rounds = 2, 40
	client := startedClient(t, joinbus.Config{Nodes: 2, Shards: shards, IndexRefresh: time.Millisecond})
	load := func(table string, mode joinbus.Mode, rows string) error {
		_, err := client.Load(t.Context(), table, strings.NewReader("id,v\n"+rows), joinbus.LoadOptions{Mode: mode, Key: []string{"id"}})
		return err
	}
	exec := func(format string, args ...any) error {
		_, err := client.Exec(t.Context(), fmt.Sprintf(format, args...))
		return err
	}
	for _, table := range []string{"appended", "upserted", "updated"} {
		succeed(t, load(table, joinbus.Create, "0,0\n"))
	}
	written(t, client, "csv", "CREATE INDEX by_v ON appended (v)", "CREATE INDEX ON upserted (v)", "CREATE INDEX ON updated (v)",
		"CREATE TABLE keyless (id bigint, v bigint)")
	var writers sync.WaitGroup
	for _, write := range []func(i int) error{
		func(i int) error { return load("appended", joinbus.Append, fmt.Sprintf("%d,1\n", i)) },
		func(i int) error { return exec("INSERT INTO appended VALUES (%d, 1)", -i) },
		func(i int) error { return exec("INSERT INTO keyless VALUES (%d, 1)", i) },
		func(i int) error { return load("upserted", joinbus.Upsert, fmt.Sprintf("%d,1\n0,%d\n", i, i)) },
		func(i int) error {
			return exec("INSERT INTO updated VALUES (%d, 1); UPDATE updated SET v = v + 1 WHERE id = 0", i)
		},
	} {
		writers.Go(func() {
			for i := 1; i <= rounds; i++ {
				if err := write(i); err != nil {
					t.Error(err)
				}
			}
		})
	}
	// One statement sees one revision, by the index and without it.
	check := func() {
		if stale := firstRow(t, client, "SHOW INDEXES").Values()[6]; stale != nil {
			t.Errorf("appends and merges made an index stale: %v", stale)
		}
		for _, table := range []string{"appended", "upserted", "updated"} {
			both := fmt.Sprintf("SELECT (SELECT coalesce(sum(v), 0) FROM %s WHERE v > 0), (SELECT sum(abs(v)) FROM %[1]s)", table)
			if sums := firstRow(t, client, both).Values(); fmt.Sprint(sums[0]) != fmt.Sprint(sums[1]) {
				t.Errorf("%s and its index differ: %v", table, sums)
			}
		}
	}
	for range rounds {
		check()
	}
	writers.Wait()
	until(t, "no shard has more than three blocks in each of three classes", func() bool {
		most := firstRow(t, client, "SHOW INDEXES").Values()[7].(int64)
		status, err := client.Status(t.Context())
		succeed(t, err)
		for _, table := range status.Tables {
			most = max(most, table.Blocks)
		}
		return most <= shards*3*3
	})
	check()
	for table, want := range map[string]string{"appended": "81,80", "keyless": "40,40", "upserted": "41,80", "updated": "41,80"} {
		for _, reader := range []*joinbus.Client{client, client.With(joinbus.Options{NoStatistics: true})} {
			if got := written(t, reader, "csv", "SELECT count(*), sum(v) FROM "+table); got != "count,sum\n"+want+"\n" {
				t.Errorf("%s: got %q, want %s", table, got, want)
			}
		}
	}
	if stale := firstRow(t, client, "SHOW STATISTICS FOR appended").Values()[12]; stale != false {
		t.Error("merging made the sketches stale")
	}
}
