package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/joinbus/joinbus"
)

// The tests run their own binary as the command, so signals and exit statuses are real.
const beCommand = "TEST_BINARY_IS_JOINBUS"

func TestMain(m *testing.M) {
	if os.Getenv(beCommand) == "" {
		os.Exit(m.Run())
	}
	main()
}

// desk is a working directory with sample files, and a temporary directory that must end up empty.
type desk struct {
	*testing.T
	dir, tmp string
	env      []string
}

func newDesk(t *testing.T) *desk {
	t.Parallel()
	d := &desk{T: t, dir: t.TempDir(), tmp: t.TempDir()}
	d.write("a.csv", "id,name\n1,one\n2,\"\"\n3,\n")
	d.write("b.jsonl", `{"id": 1, "n": 9007199254740993}`+"\n"+`{"id": 2, "n": 5}`+"\n"+`{"id": 3}`+"\n")
	t.Cleanup(func() {
		left, _ := filepath.Glob(filepath.Join(d.tmp, "*"))
		drafts, _ := filepath.Glob(filepath.Join(d.dir, ".*"))
		if len(left)+len(drafts) > 0 {
			t.Errorf("left behind: %v %v", left, drafts)
		}
	})
	return d
}

func (d *desk) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *desk) write(name, text string) {
	d.must(os.WriteFile(filepath.Join(d.dir, name), []byte(text), 0o600))
}

func (d *desk) read(name string) string {
	text, err := os.ReadFile(filepath.Join(d.dir, name))
	d.must(err)
	return string(text)
}

func (d *desk) command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	d.must(err)
	ctx, cancel := context.WithTimeout(d.Context(), 2*time.Minute)
	d.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Dir, cmd.Env = d.dir, append([]string{beCommand + "=1", "TMPDIR=" + d.tmp, "XDG_CONFIG_HOME=" + d.dir}, d.env...)
	return cmd
}

// step is one command and what it must do. Its stderr must contain the given text.
type step struct {
	args                  []string
	stdin, stdout, stderr string
	status                int
}

func (d *desk) check(steps ...step) {
	d.Helper()
	for _, s := range steps {
		var stdout, stderr strings.Builder
		cmd := d.command(s.args...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(s.stdin), &stdout, &stderr
		_ = cmd.Run() // the status tells
		if status := cmd.ProcessState.ExitCode(); status != s.status || stdout.String() != s.stdout || !strings.Contains(stderr.String(), s.stderr) {
			d.Errorf("%q: status %d\nstdout: %s\nstderr: %s", s.args, status, &stdout, &stderr)
		}
	}
}

// start returns a running command once it has written a line.
func (d *desk) start(args ...string) (cmd *exec.Cmd, line string, stdout io.Closer) {
	cmd = d.command(args...)
	pipe, err := cmd.StdoutPipe()
	d.must(err)
	d.must(cmd.Start())
	line, err = bufio.NewReader(pipe).ReadString('\n')
	d.must(err)
	return cmd, strings.TrimSpace(line), pipe
}

func (d *desk) serve(args ...string) (stop func()) {
	cmd, line, _ := d.start(append([]string{"serve", "--data", "data", "--listen", "127.0.0.1:0"}, args...)...)
	url, ok := strings.CutPrefix(line, "ready ")
	if !ok {
		d.Fatalf("serve printed %q", line)
	}
	d.env = []string{"NATS_URL=" + url}
	return func() {
		d.must(cmd.Process.Signal(syscall.SIGTERM))
		d.must(cmd.Wait())
	}
}

const (
	join    = "SELECT id, name, n FROM a JOIN b USING (id) ORDER BY id"
	joinCSV = "id,name,n\n1,one,9007199254740993\n2,\"\",5\n3,,\n"
)

func onFiles(args ...string) []string {
	return append([]string{"sql", "-t", "a=a.csv", "-t", "b=b.jsonl"}, args...)
}

func TestSQLOnFiles(t *testing.T) {
	d := newDesk(t)
	d.write("kept.csv", "old")
	d.check(
		step{args: onFiles(join, "--format", "csv", "--nodes", "3", "--strategy", "shuffle", "--stats", "stats.json"), stdout: joinCSV},
		step{args: onFiles("--format", "jsonl"), stdin: "\uFEFFINSERT INTO a VALUES (4, ';');\r\nSELECT name FROM a WHERE id = 4;\r\n",
			stdout: `{"name":";"}` + "\n", stderr: "INSERT"},
		step{args: onFiles("-- a = b\n"+join, "--output", "out.parquet")},
		step{args: []string{"sql", "-t", "p=out.parquet", "--format", "csv", "SELECT * FROM p ORDER BY id"}, stdout: joinCSV},
		step{args: []string{"sql", "-t", "s=-", "--format", "csv", "SELECT x FROM s"}, stdin: "x\n1\n", stdout: "x\n1\n"},
		step{args: onFiles("SELECT 1 / (500000 - i) FROM generate_series(1, 500000) AS s(i)", "-o", "kept.csv"), status: 1, stderr: "zero"},
		step{args: onFiles("SELECT 1; SELECT 2", "-o", "two.parquet"), status: 1, stderr: "one result"},
		step{args: onFiles("--format", "csv"), stdin: "SELECT 'é' AS x;\nSELECT\n\t'é', nope FROM a;\nSELECT 3", stdout: "x\né\n", status: 1,
			stderr: "  line 3:  'é', nope FROM a;\n                ^\n"},
	)
	var stats joinbus.Stats
	d.must(json.Unmarshal([]byte(d.read("stats.json")), &stats))
	if stats.Rows != 3 || stats.BytesExchanged == 0 || d.read("kept.csv") != "old" {
		t.Errorf("stats are %+v, and the failed output holds %q", stats, d.read("kept.csv"))
	}
}

func TestOutputToStdoutKeepsALog(t *testing.T) {
	d := newDesk(t)
	d.write("log", "before\n")
	log, err := os.OpenFile(filepath.Join(d.dir, "log"), os.O_WRONLY|os.O_APPEND, 0)
	d.must(err)
	defer log.Close()
	d.must(os.Symlink("log", filepath.Join(d.dir, "stdout")))
	cmd := d.command(onFiles(join, "--format", "csv", "--output", "stdout")...)
	cmd.Stdout = log
	d.must(cmd.Run())
	if got := d.read("log"); got != "before\n"+joinCSV {
		t.Errorf("the log holds %q", got)
	}
}

func TestServeLoadQueryRestart(t *testing.T) {
	d := newDesk(t)
	stop := d.serve("--external-root", d.dir, "--replicas", "1")
	d.check(
		step{args: []string{"load", "a", "a.csv", "--key", "id"}, stderr: "name    text\n"},
		step{args: []string{"load", "b", "b.jsonl", "--append"}, stderr: "loaded 3 rows into b"},
		step{args: []string{"load", "a", "a.csv"}, status: 1, stderr: "--append"},
		step{args: []string{"sql", join, "-o", "out.parquet"}},
		step{args: []string{"register", "outside", "out.parquet"}, stderr: "registered 3 rows"},
		step{args: []string{"drain", "node-1"}, status: 1, stderr: "add a node first"},
		step{args: []string{"drain", "node-1", "--undo"}, stderr: "node-1 takes shards again"},
	)
	stop()
	defer d.serve("--external-root", d.dir, "--user", "u", "--password", "p")()
	d.check(step{args: []string{"status"}, status: 1, stderr: "refused the credentials"})
	d.env = append(d.env, "NATS_USER=u", "JOINBUS_PASSWORD=p", "JOINBUS_FORMAT=csv")
	d.check(
		step{args: []string{"sql", join}, stdout: joinCSV},
		step{args: []string{"sql", "SELECT * FROM outside ORDER BY id"}, stdout: joinCSV},
	)
	text, err := d.command("status", "--format", "json").Output()
	d.must(err)
	var status joinbus.Status
	d.must(json.Unmarshal(text, &status))
	if len(status.Tables) != 3 || len(status.Nodes) != 1 || !status.Nodes[0].Up || status.Nodes[0].Shards != 64 {
		t.Errorf("the status is %s", text)
	}
}

func TestInterruptedQueryCleansUp(t *testing.T) {
	d := newDesk(t)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE} {
		cmd, _, stdout := d.start(onFiles("--format", "csv", "--stats", "stats.json", "SELECT * FROM generate_series(1, 100000000000)")...)
		if signal == syscall.SIGPIPE {
			d.must(stdout.Close())
		} else {
			d.must(cmd.Process.Signal(signal))
		}
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 128+int(signal) {
			t.Errorf("%s: %v", signal, err)
		}
	}
}

func TestMisuse(t *testing.T) {
	d := newDesk(t)
	for want, args := range map[string][]string{
		"needs --data":       {"serve"},
		"need --nats":        {"serve", "--data", "data", "--listen", "127.0.0.1:0", "--token", "t"},
		"replicas must be":   {"serve", "--data", "unused", "--replicas", "33"},
		"512MiB":             {"serve", "--memory", "lots"},
		"choose one of":      onServer("load", "t", "a.csv", "--append", "--replace"),
		"load TABLE FILE":    onServer("load", "t"),
		"choose from auto":   onFiles("--strategy", "fast"),
		"below 1":            onFiles("--false-positive-rate", "NaN"),
		"NAME=FILE":          {"sql", "-t", "a.csv", "SELECT 1"},
		"stdin cannot hold":  {"sql", "-t", "a=-"},
		"missing.csv":        {"sql", "-t", "a=missing.csv", "SELECT 1"},
		"no .json files":     onFiles("-o", "out.json", "SELECT 1"),
		"no SQL":             onFiles("/* nothing */"),
		"create nowhere/out": onFiles("-o", "nowhere/out", "SELECT 1"),
	} {
		d.check(step{args: args, status: 1, stderr: want})
	}
}

// onServer names a port that nothing can listen on, so a refusal that fails reaches no real server.
func onServer(args ...string) []string { return append(args, "--server", "127.0.0.1:0") }

func TestDemo(t *testing.T) {
	text, err := newDesk(t).command("demo").Output()
	if err != nil || !strings.Contains(string(text), "north") || !strings.Contains(string(text), "The same rows both times") {
		t.Errorf("%v\n%s", err, text)
	}
}

func TestCompletion(t *testing.T) {
	names := []string{"Order Date", "orders", "région"}
	for line, want := range map[string][]string{
		"SELECT o.OR|":    {`SELECT o."Order Date"`, "SELECT o.orders"},
		`SELECT "ré|, id`: {`SELECT "région", id`},
		"SELECT x|":       nil,
	} {
		before, after, _ := strings.Cut(line, "|")
		head, completions, tail := completeName(names, before+after, len([]rune(before)))
		var got []string
		for _, completion := range completions {
			got = append(got, head+completion+tail)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", line, diff)
		}
	}
}

func TestHistoryKeepsAStatementRunnable(t *testing.T) {
	if got := historyLine("SELECT '--', -- it's a note\n1;\n"); got != "SELECT '--',  1;" {
		t.Errorf("got %q", got)
	}
}

func TestCSVCannotDriveATerminal(t *testing.T) {
	var screen strings.Builder
	if _, err := io.WriteString(harmlessWriter{&screen}, "é,\x1b[2J\n\"a\rb\"\n"); err != nil || screen.String() != "é,\\x1b[2J\n\"a\\rb\"\n" {
		t.Errorf("got %q, error %v", screen.String(), err)
	}
}
