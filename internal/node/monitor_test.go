package node

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/micro"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/subjects"
)

type listed struct {
	id, user, node, state, text string
}

func showQueries(t *testing.T, c *Cluster, node int) (queries []listed) {
	t.Helper()
	a, err := request(c, node, subjects.Query, "SHOW QUERIES")
	check(t, err)
	var rows [][]json.RawMessage
	check(t, json.Unmarshal(a.Rows, &rows))
	for _, row := range rows {
		text := func(i int) string { return strings.Trim(string(row[i]), `"`) }
		queries = append(queries, listed{text(0), text(1), text(2), text(3), text(6)})
	}
	return queries
}

func TestAnyNodeShowsAndCancelsAQuery(t *testing.T) {
	t.Parallel()
	c := start(t, Config{Nodes: 3})
	conn := must(c.Conn(1))
	defer conn.Close()
	// Nobody reads these rows, so the query stays on every node at no cost.
	const unread = "SELECT i\n  FROM generate_series(1, 1000000000000) g(i)"
	result := must(protocol.NewClient(conn).Query(t.Context(), protocol.Request{SQL: unread}))
	defer result.Close()
	var queries []listed
	eventually(t, "the query waits for its client", func() bool {
		queries = showQueries(t, c, 2)
		return len(queries) == 1 && queries[0].state == "blocked"
	})
	id := queries[0].id
	if want := (listed{id, "admin", "node-2", "blocked", "SELECT i FROM generate_series(1, 1000000000000) g(i)"}); queries[0] != want {
		t.Errorf("got %+v", queries[0])
	}
	cancel := func(id string) error {
		_, err := request(c, 0, subjects.Query, "CANCEL QUERY "+id)
		return err
	}
	wantError(t, cancel("'0'"), fault.NotFound, "may have ended")
	wantError(t, cancel("''"), fault.NotFound, "may have ended")
	wantError(t, cancel("x"), fault.Syntax, "single quotes")
	check(t, cancel("'"+id+"'"))
	var err error
	for err == nil {
		_, err = result.Next()
	}
	wantError(t, err, fault.Cancelled, "admin cancelled")
	eventually(t, "no node holds any of it", func() bool {
		return !slices.ContainsFunc(must(c.Usage(t.Context())), func(u Usage) bool { return u.Contexts > 0 || u.Bytes > 0 })
	})
	c.Kill(1)
	eventually(t, "a dead node is left out", func() bool {
		a, err := request(c, 0, subjects.Query, "SHOW QUERIES")
		return err == nil && string(a.Rows) == "[]"
	})
}

func TestProgressFollowsTheRowsRead(t *testing.T) {
	t.Parallel()
	c := start(t, Config{})
	const rows = 2_000_000
	_, err := request(c, 0, subjects.Query, fmt.Sprintf("CREATE TABLE t AS SELECT i::bigint * 1000000007 AS i FROM generate_series(1, %d) g(i)", rows))
	check(t, err)
	conn := must(c.Conn(0))
	defer conn.Close()
	for _, from := range []string{"t", fmt.Sprintf("generate_series(1, %d) g(i)", rows)} {
		read, latest := 0, 0
		result := must(protocol.NewClient(conn).Query(t.Context(), protocol.Request{SQL: "SELECT i FROM " + from, Progress: func(percent int) {
			if sent := read * 100 / rows; percent < latest || percent > 99 || percent < sent-50 || percent > sent+20 {
				t.Errorf("%s: %d%% after %d%%, with %d%% of the rows sent", from, percent, latest, sent)
			}
			latest = percent
		}}))
		for batch, err := result.Next(); err == nil; batch, err = result.Next() {
			read += batch.Len
		}
		if read != rows || latest < 50 {
			t.Errorf("%s: %d rows, and progress ended at %d%%", from, read, latest)
		}
	}
}

func TestAStopWaitsForRunningQueries(t *testing.T) {
	t.Parallel()
	c := start(t, Config{StopTimeout: patience, Monitor: "127.0.0.1:0"})
	conn := must(c.Conn(0))
	defer conn.Close()
	const rows = 3_000_000
	query := func() *protocol.Result {
		return must(protocol.NewClient(conn).Query(t.Context(), protocol.Request{SQL: fmt.Sprintf("SELECT * FROM generate_series(1, %d)", rows)}))
	}
	running := query()
	closed := make(chan error)
	go func() { closed <- c.Close() }()
	eventually(t, "the node says that it is stopping", func() bool {
		_, why := get(t, c.MonitorURL()+"/readyz")
		return why == "node-1 is stopping\n"
	})
	read := 0
	batch, err := running.Next()
	for ; err == nil; batch, err = running.Next() {
		read += batch.Len
	}
	if read != rows || !errors.Is(err, io.EOF) {
		t.Errorf("the query gave %d rows and %v", read, err)
	}
	check(t, <-closed)

	c = start(t, Config{StopTimeout: 50 * time.Millisecond})
	conn = must(c.Conn(0))
	defer conn.Close()
	defer query().Close()
	check(t, c.Close()) // although nobody reads that result
}

func TestANodeThatLacksBlocksIsNotReady(t *testing.T) {
	t.Parallel()
	c := start(t, Config{Nodes: 2})
	fill(t, c)
	n := c.nodes[1]
	if n.behind() {
		t.Error("a whole node is behind")
	}
	eventually(t, "the node is seen without its blocks", func() bool { // which it soon fetches again
		check(t, filepath.WalkDir(filepath.Join(c.dir.path, n.name, "blocks"), func(path string, entry os.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				_ = os.Remove(path) // it may have been a draft
			}
			return nil
		}))
		n.caughtUp.Store(false)
		return strings.Contains(n.unready(), "fetching")
	})
	eventually(t, "it has caught up", func() bool { return n.unready() == "" })
}

func get(t *testing.T, url string) (status int, body string) {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	check(t, err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func TestEveryCountIsTrueAndTellsNoSecret(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	c := start(t, Config{Nodes: 2, Monitor: "127.0.0.1:0", Logger: slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	fill(t, c)
	stats := checkJoin(t, c, 1)
	for _, bad := range []string{"SELECT * FROM hidden_table", "SELECT 'hidden_value'::int", `{"hidden_option": 1}`} {
		if _, err := request(c, 1, subjects.Query, bad); err == nil {
			t.Errorf("%s succeeded", bad)
		}
	}

	_, metrics := get(t, c.MonitorURL()+"/metrics")
	for _, want := range []string{
		`joinbus_ready 1`,
		`joinbus_requests_total{code="ok",kind="query",node="node-1"} 1`,
		`joinbus_requests_total{code="not_found",kind="query",node="node-2"} 1`,
		`joinbus_requests_total{code="invalid",kind="query",node="node-2"} 1`,
		`joinbus_request_duration_seconds_bucket{kind="query",node="node-2",le="1800"} 4`,
		`joinbus_requests_active{node="node-2",state="running"} 0`,
		`joinbus_rows_total{node="node-1"} 20000`,
		`joinbus_nodes{node="node-1",state="up"} 2`,
		fmt.Sprintf(`joinbus_exchanged_bytes_total{node="node-2"} %d`, stats.BytesExchanged),
	} {
		if !strings.Contains(metrics, want+"\n") {
			t.Errorf("the metrics lack %s", want)
		}
	}

	conn := must(c.Conn(0))
	defer conn.Close()
	replies := must(conn.SubscribeSync(conn.NewInbox()))
	check(t, conn.PublishRequest("$SRV.STATS.joinbus", replies.Subject, nil))
	counts, discovered := map[string]string{}, ""
	for range 2 {
		var stats micro.Stats
		data := must(replies.NextMsg(patience)).Data
		check(t, json.Unmarshal(data, &stats))
		query := stats.Endpoints[0]
		counts[stats.ID], discovered = fmt.Sprint(query.Name, query.NumRequests, query.NumErrors, query.ProcessingTime > time.Microsecond), discovered+string(data)
	}
	if got := fmt.Sprint(counts); got != "map[node-1:query1 0 true node-2:query4 3 true]" {
		t.Errorf("micro counts %s", got)
	}
	var info micro.Info
	check(t, json.Unmarshal(must(conn.Request("$SRV.INFO.joinbus.node-2", nil, patience)).Data, &info))
	if info.ID != "node-2" || len(info.Endpoints) != len(subjects.Public()) {
		t.Errorf("micro describes %+v", info)
	}

	if status, _ := get(t, c.MonitorURL()+"/readyz"); status != http.StatusOK {
		t.Errorf("readiness is %d", status)
	}
	c.Kill(1)
	eventually(t, "a node without a quorum is not ready", func() bool {
		status, why := get(t, c.MonitorURL()+"/readyz")
		return status == http.StatusServiceUnavailable && strings.HasPrefix(why, "node-1 cannot record its heartbeat")
	})
	check(t, c.Close())
	if all := metrics + discovered + log.String(); strings.Contains(all, "hidden") || !strings.Contains(all, `"code":"not_found"`) {
		t.Errorf("a request's text is told, or its failure is not:\n%s", all)
	}
}
