package tests

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/joinbus/joinbus/subjects"
	"github.com/joinbus/joinbus/tests/internal/script"
)

// TestProcesses drives the real programs: joinbus, a plain nats-server, and the nats CLI.
func TestProcesses(t *testing.T) {
	skipIfShort(t)
	bin := t.TempDir()
	run(t, "go", "build", "-C", "..", "-o", bin, "./cmd/joinbus")
	run(t, "go", "build", "-o", bin, "github.com/nats-io/nats-server/v2")
	joinbus := filepath.Join(bin, "joinbus")
	const ready = `^ready (nats://\S+)`

	t.Run("NATSRequest", func(t *testing.T) {
		if _, err := exec.LookPath("nats"); err != nil {
			t.Skip("the nats CLI is not installed")
		}
		url := daemon(t, ready, joinbus, "serve", "--data", t.TempDir(), "--listen", "127.0.0.1:0", "--nodes", "3")
		loadOwls(t, joinbus, url)
		var reply struct{ Rows [][]any }
		text := run(t, "nats", "--no-context", "--server", url, "--timeout", patience.String(), "request", "--raw", subjects.Query, owlsSQL)
		if err := json.Unmarshal([]byte(text), &reply); err != nil {
			t.Fatalf("%v in %s", err, text)
		}
		if diff := cmp.Diff([][]any{{"barn", 2.0}, {"tawny", 1.0}}, reply.Rows); diff != "" {
			t.Error(diff)
		}
	})

	t.Run("PlainNATSServer", func(t *testing.T) {
		url := "nats://" + daemon(t, `Listening for client connections on (\S+)`,
			filepath.Join(bin, "nats-server"), "--jetstream", "--store_dir", t.TempDir(), "--addr", "127.0.0.1", "--port", "-1")
		daemon(t, ready, joinbus, "serve", "--data", t.TempDir(), "--nats", url, "--nodes", "2")
		loadOwls(t, joinbus, url)
		for _, strategy := range script.Strategies {
			got := run(t, joinbus, "sql", "--server", url, "--strategy", strategy, "--format", "csv", owlsSQL)
			if want := "species,count\nbarn,2\ntawny,1\n"; got != want {
				t.Errorf("%s: got %q, want %q", strategy, got, want)
			}
		}
	})
}

const owlsSQL = "SELECT species, count(*) FROM owls JOIN sightings ON owl = id GROUP BY species ORDER BY species"

func loadOwls(t *testing.T, joinbus, url string) {
	for table, csv := range map[string]string{
		"owls":      "id,species\n1,barn\n2,tawny\n3,snowy\n",
		"sightings": "owl,place\n1,mill\n1,church\n2,wood\n4,cliff\n",
	} {
		path := filepath.Join(t.TempDir(), table+".csv")
		check(t, os.WriteFile(path, []byte(csv), 0o600))
		run(t, joinbus, "load", "--server", url, table, path)
	}
}

// run returns the standard output of a command that must succeed.
func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), name, args...)
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, stderr.String())
	}
	return string(stdout)
}

// daemon runs a program until the test ends. It waits for a line that matches, and returns the pattern's group.
func daemon(t *testing.T, pattern, name string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(bounded(t), name, args...)
	output := must(command.StdoutPipe())(t)
	command.Stderr = command.Stdout
	check(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // the end of the test's context kills it
	var said strings.Builder
	wanted, lines := regexp.MustCompile(pattern), bufio.NewScanner(io.TeeReader(output, &said))
	for lines.Scan() {
		if match := wanted.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return match[1]
		}
	}
	t.Fatalf("%s ended before it was ready:\n%s", command, said.String())
	return ""
}
