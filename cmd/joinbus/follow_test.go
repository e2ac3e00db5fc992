package main

import (
	"bufio"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func TestFollowWritesRowsUntilInterrupted(t *testing.T) {
	d := newDesk(t)
	defer d.serve()()
	conn, err := nats.Connect(strings.TrimPrefix(d.env[0], "NATS_URL="))
	d.must(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	d.must(err)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "s"})
	d.must(err)

	cmd := d.command("sql", "--follow", "--format", "csv", "CREATE TABLE t AS SELECT 1 AS id, 'one' AS name; SELECT n, name FROM stream.s JOIN t USING (id)")
	stdout, err := cmd.StdoutPipe()
	d.must(err)
	cmd.Stderr = cmd.Stdout
	d.must(cmd.Start())
	lines := bufio.NewScanner(stdout)
	for _, step := range [][]string{
		{"", "CREATE TABLE", "following"},
		{`{"id": 1, "n": 5}`, "n,name", "5,one"},
		{`?`, "joinbus: left out 1 message; message 2 of stream.s"},
		{`{"id": 1, "n": 6}`, "6,one"},
	} {
		if step[0] != "" {
			_, err = js.Publish(t.Context(), "s", []byte(step[0]))
			d.must(err)
		}
		for _, want := range step[1:] {
			if !lines.Scan() || !strings.HasPrefix(lines.Text(), want) {
				t.Fatalf("got %q, want %q", lines.Text(), want)
			}
		}
	}
	d.must(cmd.Process.Signal(syscall.SIGINT))
	d.must(cmd.Wait())
	d.check(step{args: []string{"sql", "--follow", "SELECT * FROM t"}, stderr: "needs a stream", status: 1})
}
