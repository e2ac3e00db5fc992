package clustertest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/proctest"
)

// parallel marks a test that spends its time waiting for processes. Those are not built with the race detector.
func parallel(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs real processes")
	}
	t.Parallel()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// dial stays with one server, so that the test knows which node coordinates.
func dial(url string) (*nats.Conn, error) {
	return nats.Connect(url, nats.NoReconnect(), nats.Timeout(proctest.Patience))
}

func connect(t *testing.T, url string) *nats.Conn {
	t.Helper()
	conn, err := dial(url)
	check(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func client(t *testing.T, url string) *joinbus.Client { return joinbus.NewClient(connect(t, url)) }

func streams(t *testing.T, url string) jetstream.JetStream {
	return must(jetstream.New(connect(t, url), jetstream.WithDefaultTimeout(proctest.Patience/6)))
}

// ask returns a query's rows as CSV without the header.
func ask(ctx context.Context, c *joinbus.Client, sql string) (string, error) {
	rows, err := c.Query(ctx, sql)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var text strings.Builder
	err = rows.Write(&text, "csv")
	_, body, _ := strings.Cut(text.String(), "\n")
	return strings.TrimSpace(body), err
}

const (
	fillSQL    = "CREATE TABLE t AS SELECT i FROM generate_series(1, 20000) g(i)"
	joinSQL    = "SELECT count(*), sum(a.i) FROM t a JOIN t b ON a.i + 1 = b.i * 2"
	joinAnswer = "10000,100000000"
)

func fill(t *testing.T, url string) {
	t.Helper()
	_, err := client(t, url).Exec(t.Context(), fillSQL)
	check(t, err)
}

func join(ctx context.Context, c *joinbus.Client) error {
	got, err := ask(ctx, c.With(joinbus.Options{Strategy: joinbus.Shuffle}), joinSQL)
	if err == nil && got != joinAnswer {
		err = fmt.Errorf("the join gave %s, not %s", got, joinAnswer)
	}
	return err
}

func checkJoin(t *testing.T, urls ...string) {
	t.Helper()
	for _, url := range urls {
		check(t, join(t.Context(), client(t, url)))
	}
}

// refused checks that a process ends with an error that says why.
func refused(t *testing.T, p *proctest.Process, text string) {
	t.Helper()
	if err := p.AwaitExit(); err == nil || !strings.Contains(p.Log(), text) {
		t.Fatalf("the process ended with %v, and did not say %q", err, text)
	}
}

func awaitLog(t *testing.T, p *proctest.Process, text string) {
	t.Helper()
	proctest.Eventually(t, func() error {
		if !strings.Contains(p.Log(), text) {
			return fmt.Errorf("the log lacks %q", text)
		}
		return nil
	})
}

// awaitReplicas waits until so many nodes are up, and every shard has its copies where they belong.
func awaitReplicas(t *testing.T, url string, nodes int) {
	t.Helper()
	c := client(t, url)
	proctest.Eventually(t, func() error {
		status, err := c.Status(t.Context())
		if err != nil {
			return err
		}
		up := slices.DeleteFunc(slices.Clone(status.Nodes), func(n joinbus.NodeStatus) bool { return n.State != "up" })
		if status.Tables = nil; len(up) != nodes || status.UnderReplicated+status.Moving > 0 {
			return fmt.Errorf("the status is %+v", *status)
		}
		return nil
	})
}

// awaitVoters waits until every node knows that the NATS servers are theirs and no more.
func awaitVoters(t *testing.T, c *proctest.Cluster) {
	t.Helper()
	for _, n := range c.Nodes {
		asked := client(t, n.URL)
		proctest.Eventually(t, func() error {
			status, err := asked.Status(t.Context())
			if err == nil && status.Servers != len(c.Nodes) {
				err = fmt.Errorf("%s counts %d servers", n.Name, status.Servers)
			}
			return err
		})
	}
}
