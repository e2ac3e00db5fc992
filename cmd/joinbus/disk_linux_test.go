package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The node runs on a real disk of 16 MiB, which is mounted in a namespace of its own.
func TestFullDisk(t *testing.T) {
	d := newDesk(t)
	d.must(os.Mkdir(filepath.Join(d.dir, "disk"), 0o700))
	mounted := []string{"unshare", "-Urm", "sh", "-c", `mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@"`, filepath.Join(d.dir, "disk")}
	probe := exec.Command(mounted[0], append(mounted[1:], "true")...)
	if output, err := probe.CombinedOutput(); err != nil {
		t.Skipf("cannot mount a small disk: %v: %s", err, output)
	}
	node := d.command("serve", "--data", "disk/data", "--listen", "127.0.0.1:0", "--shards", "2", "--memory", "32MiB")
	node.Path, node.Args = probe.Path, append(mounted, node.Args...)
	pipe, err := node.StdoutPipe()
	d.must(errors.Join(err, node.Start()))
	defer func() { d.must(errors.Join(node.Process.Signal(syscall.SIGTERM), node.Wait())) }()
	lines := bufio.NewReader(pipe)
	ready := func() string {
		line, err := lines.ReadString('\n')
		d.must(err)
		url := strings.TrimSpace(strings.TrimPrefix(line, "ready "))
		d.env = []string{"NATS_URL=" + url}
		return url
	}
	sql := func(statement string) []string { return []string{"sql", "--format", "csv", statement} }
	full := func(statement, doing string) step {
		return step{args: append(sql(statement), "--output", "out"), status: 1, stderr: doing + ": the disk is full"}
	}
	sum := func(want string) step {
		return step{args: sql("SELECT sum(i * i) FROM t"), stdout: "sum\n" + want + "\n"}
	}
	const large = "SELECT i, repeat(i::text, 200) AS filler FROM generate_series(1, 100000) g(i)"

	conn, err := nats.Connect(ready())
	d.must(err)
	defer conn.Close()
	d.check(
		step{args: sql("CREATE TABLE t AS SELECT 1 AS i")},
		full("CREATE TABLE large AS "+large, `table "large"`),
		full(large+" ORDER BY filler", "spilled to disk"),
		step{args: sql("INSERT INTO t VALUES (2)")}, sum("5"),
	)

	// Another program takes the last byte, and then NATS fails to store a client's message.
	js, err := jetstream.New(conn)
	d.must(err)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "events"})
	d.must(err)
	hog := fmt.Sprintf("/proc/%d/cwd/disk/hog", node.Process.Pid)
	if err := os.WriteFile(hog, make([]byte, 16<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
	d.check(full("INSERT INTO t VALUES (100)", `table "t"`), full("DROP TABLE t", "cannot be changed"), sum("5"))
	if _, err := js.Publish(t.Context(), "events", make([]byte, 1<<19)); err == nil {
		t.Fatal("a full disk took a message")
	}
	d.must(os.Remove(hog))
	ready()
	d.check(step{args: sql("INSERT INTO t VALUES (3)")}, sum("14"))
}
