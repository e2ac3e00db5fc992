package joinbus_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/joinbus/joinbus"
)

func startedClient(t *testing.T, config joinbus.Config) *joinbus.Client {
	t.Helper()
	cluster, err := joinbus.Start(t.Context(), config)
	succeed(t, err)
	conn, err := cluster.Conn()
	succeed(t, err)
	t.Cleanup(func() {
		conn.Close()
		succeed(t, cluster.Close())
	})
	return joinbus.NewClient(conn)
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// written returns the results of the statements, one after the other, in a format.
func written(t *testing.T, client *joinbus.Client, format string, statements ...string) string {
	t.Helper()
	var out strings.Builder
	for _, statement := range statements {
		rows, err := client.Query(t.Context(), statement)
		if err == nil {
			err = rows.Write(&out, format)
		}
		if err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
	return out.String()
}

// listed returns some columns of a result.
func listed(t *testing.T, client *joinbus.Client, statement string, columns ...int) (text string) {
	t.Helper()
	for rows := firstRow(t, client, statement); rows.Values() != nil; rows.Next() {
		for _, column := range columns {
			text += fmt.Sprintln(rows.Values()[column])
		}
	}
	return text
}

func backedUp(t *testing.T, client *joinbus.Client) []byte {
	t.Helper()
	var file bytes.Buffer
	_, err := client.Backup(t.Context(), &file)
	succeed(t, err)
	return file.Bytes()
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func TestBackupRestoresIntoAnyLayout(t *testing.T) {
	if testing.Short() {
		t.Skip("it moves 30 MB between three clusters")
	}
	t.Parallel()
	lake := t.TempDir()
	from := startedClient(t, joinbus.Config{Nodes: 2, Shards: 8, BlockRows: 256, ExternalRoot: lake})
	succeed(t, os.WriteFile(filepath.Join(lake, "x.parquet"), []byte(written(t, from, "parquet", "SELECT 7 AS x")), 0o600))
	_, err := from.Register(t.Context(), joinbus.Registration{Table: "lake", Path: "x.parquet"})
	succeed(t, err)
	var orders strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&orders, `{"id": %d, "day": %d, "items": [{"sku": %d, "note": null}, {"sku": 5, "note": "n%d"}]}`+"\n", i, i%9, i%50, i)
	}
	_, err = from.Load(t.Context(), "orders", strings.NewReader(orders.String()), joinbus.LoadOptions{Key: []string{"id"}, SortBy: []string{"day"}})
	succeed(t, err)
	written(t, from, "csv",
		"ALTER TABLE orders ADD COLUMN price decimal(9,2) NOT NULL DEFAULT 1.50", "DELETE FROM orders WHERE id % 7 = 0",
		"CREATE INDEX by_sku ON orders (items.sku) INCLUDE (day)", "CREATE TABLE empty (a text NOT NULL, b date DEFAULT '2026-01-31')",
		`CREATE TABLE "Wide one" AS SELECT i, repeat(i::text, 300000) AS filler FROM generate_series(1, 20) g(i)`)
	state := func(client *joinbus.Client) string {
		text := written(t, client, "csv", "DESCRIBE orders", "DESCRIBE empty", "SELECT * FROM empty", "SELECT * FROM lake", "SELECT * FROM orders ORDER BY id",
			`SELECT * FROM "Wide one" ORDER BY i`, "SELECT count(*), sum(day) FROM orders WHERE 7 = ANY(items.sku)")
		// The other columns tell of the layout.
		return text + listed(t, client, "SHOW TABLES", 0, 1, 4, 5, 6) + listed(t, client, "SHOW INDEXES", 0, 1, 2, 3, 4, 5, 6)
	}
	want, file := state(from), backedUp(t, from)
	for _, config := range []joinbus.Config{{Shards: 3}, {Nodes: 3}} {
		config.ExternalRoot = lake
		to := startedClient(t, config)
		written(t, to, "csv", "CREATE TABLE ORDERS AS SELECT 1 AS id", "CREATE INDEX old ON orders (id)")
		if _, err := to.Restore(t.Context(), bytes.NewReader(file), joinbus.RestoreOptions{}); joinbus.CodeOf(err) != joinbus.CodeExists {
			t.Errorf("a restore over a table gave %v", err)
		}
		stats, err := to.Restore(t.Context(), bytes.NewReader(file), joinbus.RestoreOptions{Replace: true})
		succeed(t, err)
		if got := state(to); got != want || stats.Rows != 2571+20 {
			t.Errorf("%+v: restored %d rows, and got\n%.600s\nnot\n%.600s", config, stats.Rows, got, want)
		}
	}
}

func TestFailedRestoreChangesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	client := startedClient(t, joinbus.Config{DataDir: dir, Shards: 2})
	written(t, client, "csv", "CREATE TABLE a AS SELECT i FROM generate_series(1, 9000) g(i)", "CREATE TABLE b AS SELECT * FROM a")
	file := backedUp(t, client)
	written(t, client, "csv", "INSERT INTO a VALUES (0)")
	blocks := func() int {
		found, err := filepath.Glob(filepath.Join(dir, "*", "blocks", "*", "*.block"))
		succeed(t, err)
		return len(found)
	}
	want, stored := written(t, client, "csv", "SHOW TABLES"), blocks()
	flipped := slices.Clone(file)
	flipped[len(file)-100] ^= 1
	for message, backup := range map[string]io.Reader{
		"cut short":            bytes.NewReader(file[:len(file)-1]),
		"fail their checksum":  bytes.NewReader(flipped),
		"after its end":        bytes.NewReader(slices.Concat(file, file)),
		"not a joinbus backup": strings.NewReader(""),
		"closed pipe":          io.MultiReader(bytes.NewReader(file), iotest.ErrReader(io.ErrClosedPipe)),
	} {
		if _, err := client.Restore(t.Context(), backup, joinbus.RestoreOptions{Replace: true}); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want %q", err, message)
		}
		if got := written(t, client, "csv", "SHOW TABLES"); got != want {
			t.Errorf("%s: the tables are now\n%s", message, got)
		}
	}
	until(t, "the staged blocks are collected", func() bool { return blocks() == stored })
}

// writerFunc is an io.Writer.
type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func TestBackupIsOneMoment(t *testing.T) {
	t.Parallel()
	client := startedClient(t, joinbus.Config{Shards: 2})
	// The first table is larger than the window of frames, so the second is unread when it changes.
	written(t, client, "csv", "CREATE TABLE a AS SELECT repeat(i::text, 100000) AS filler FROM generate_series(1, 90) g(i)", "CREATE TABLE b AS SELECT 1 AS x")
	var file bytes.Buffer
	change := sync.OnceFunc(func() { written(t, client, "csv", "DROP TABLE a", "UPDATE b SET x = 2") })
	_, err := client.Backup(t.Context(), writerFunc(func(data []byte) (int, error) {
		change()
		return file.Write(data)
	}))
	succeed(t, err)
	_, err = client.Restore(t.Context(), &file, joinbus.RestoreOptions{Replace: true})
	succeed(t, err)
	if got := written(t, client, "csv", "SELECT count(*), max(x) FROM a, b"); got != "count,max\n90,1\n" {
		t.Errorf("got %q", got)
	}
}
