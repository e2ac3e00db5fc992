package outside

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/joinbus/joinbus/internal/proctest"
)

// nodeModules names the variable that says where npm put @nats-io/transport-node.
const nodeModules = "JOINBUS_TEST_NODE_MODULES"

func pages(t *testing.T) []string {
	docs, err := filepath.Glob(filepath.Join(repository(t), "docs", "*.md"))
	must(t, err)
	return append(docs, filepath.Join(repository(t), "README.md"))
}

func TestDocs(t *testing.T) {
	t.Parallel()
	for _, page := range pages(t) {
		name := strings.TrimSuffix(filepath.Base(page), ".md")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := &reader{T: t, dir: t.TempDir(), ports: map[string]string{}}
			examples, err := parsePage(r.movePorts(read(t, page)))
			must(t, err)
			if len(examples) > 0 {
				r.follow(name, examples)
			}
		})
	}
}

// reader follows one page from top to bottom in one shell.
type reader struct {
	*testing.T
	dir   string            // holds the script and its outputs, and the working directory
	ports map[string]string // the free address that stands for each port
}

var loopbackPort = regexp.MustCompile(`\b(?:127\.0\.0\.1|localhost):([1-9]\d*)`)

// movePorts keeps examples away from whatever else listens on this machine.
func (r *reader) movePorts(text string) string {
	return loopbackPort.ReplaceAllStringFunc(text, func(address string) string {
		host, port, _ := strings.Cut(address, ":")
		if r.ports[port] == "" {
			_, r.ports[port], _ = strings.Cut(proctest.FreeAddress(r.T), ":")
		}
		return host + ":" + r.ports[port]
	})
}

func (r *reader) path(format string, args ...any) string {
	return filepath.Join(r.dir, fmt.Sprintf(format, args...))
}

func (r *reader) follow(page string, examples []*example) {
	setup, err := os.ReadFile(filepath.Join("testdata", page+".sh"))
	if !errors.Is(err, fs.ErrNotExist) {
		must(r.T, err)
	}
	script := read(r.T, "testdata/samples.sh") + r.inTerminals(r.movePorts(string(setup)))
	var ran []*example
	for _, e := range examples {
		command := r.command(e)
		if command == "" {
			continue
		}
		if e.fails {
			command = fmt.Sprintf("set +e; (set -e\n%s\n); status=$?; set -e; [ $status != 0 ]", command)
		}
		script += fmt.Sprintf("\n{ %s\n} >%q 2>&1\n", command, r.path("%d.out", e.line))
		ran = append(ran, e)
	}
	if !strings.Contains(script, "await_ready") {
		script = r.inTerminals("mkdir ../lake\njoinbus serve --data ../data --external-root ../lake &\n") + script
	}
	r.buildGo(examples)
	log, err := r.bash(prelude + script)
	for i, e := range ran {
		got, missing := os.ReadFile(r.path("%d.out", e.line))
		if missing != nil {
			break
		}
		last := i+1 == len(ran) || !exists(r.path("%d.out", ran[i+1].line))
		if err != nil && last {
			r.Errorf("the example at line %d did not end as the page says:\n%s\nIt printed:\n%s", e.line, e.code, got)
		} else if e.prints != nil && !printsAs(string(got), *e.prints) {
			r.Errorf("the example at line %d printed:\n%s\nThe page shows:\n%s", e.line, got, *e.prints)
		}
	}
	if err != nil {
		r.Errorf("%v\n%s", err, log)
	}
}

// command returns the shell text that runs an example, or nothing if its programs are missing.
func (r *reader) command(e *example) string {
	file := r.path("%d.%s", e.line, strings.Replace(e.language, "js", "mjs", 1))
	switch e.language {
	case "sql":
		write(r.T, file, e.code)
		return fmt.Sprintf("joinbus sql <%q", file)
	case "go":
		return fmt.Sprintf("%q %d", r.path("examples"), e.line)
	case "js":
		if os.Getenv(nodeModules) == "" {
			r.Run("line "+strconv.Itoa(e.line), func(t *testing.T) { t.Skipf("set %s to run JavaScript", nodeModules) })
			return ""
		}
		if !exists(r.path("node_modules")) {
			must(r.T, os.Symlink(os.Getenv(nodeModules), r.path("node_modules")))
		}
		write(r.T, file, e.code)
		return fmt.Sprintf("node %q", file)
	}
	if natsCommand.MatchString(e.code) {
		need(r.T, "nats")
	}
	return r.inTerminals(e.code)
}

var (
	natsCommand = regexp.MustCompile(`(?m)(^|[\s(])nats `)
	background  = regexp.MustCompile(`^(.*[^&])&\s*(#.*)?$`)
)

const prelude = `set -eo pipefail
trap 'trap "" TERM; kill 0' EXIT
await_ready() {
  until grep -qs '^ready ' "$2"; do
    kill -0 "$1" || { cat "$2"; return 1; }
    sleep 0.05
  done
}
`

// inTerminals treats a command that ends in & as one in another terminal. Like
// a person, the script starts such servers, and goes on once they are ready.
func (r *reader) inTerminals(code string) string {
	var script, waits strings.Builder
	for line := range strings.SplitSeq(strings.ReplaceAll(code, "\\\n", ""), "\n") {
		if strings.Contains(line, "--nats") { // which takes no address for clients
			line = strings.Replace(line, "joinbus serve", "JOINBUS_LISTEN= joinbus serve", 1)
		}
		match := background.FindStringSubmatch(line)
		if match == nil {
			fmt.Fprintln(&script, waits.String()+line)
			waits.Reset()
			continue
		}
		log, err := os.CreateTemp(r.dir, "terminal")
		must(r.T, err)
		must(r.T, log.Close())
		fmt.Fprintf(&script, "%s %s &\n", match[1], redirection(match[1], log.Name()))
		if strings.Contains(line, "joinbus serve") {
			pid := filepath.Base(log.Name())
			fmt.Fprintf(&script, "%s=$!\n", pid)
			fmt.Fprintf(&waits, "await_ready $%s %q\n", pid, log.Name())
		}
	}
	return script.String() + waits.String()
}

// redirection sends a command's output to a log, unless the command sends it elsewhere.
func redirection(command, log string) string {
	if strings.Contains(command, " >") {
		return ""
	}
	return fmt.Sprintf(">%q 2>&1", log)
}

func (r *reader) bash(script string) ([]byte, error) {
	write(r.T, r.path("script"), script)
	must(r.T, os.Mkdir(r.path("work"), 0o700))
	log, err := os.Create(r.path("log"))
	must(r.T, err)
	defer log.Close()
	ctx, cancel := context.WithTimeout(r.Context(), 3*time.Minute)
	defer cancel()
	server := r.movePorts("127.0.0.1:4222")
	cmd := exec.CommandContext(ctx, "bash", r.path("script"))
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = r.path("work"), log, log, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = []string{
		"PATH=" + filepath.Dir(proctest.Binary(r.T)) + ":" + os.Getenv("PATH"), "HOME=" + r.dir, "TMPDIR=" + r.dir,
		"JOINBUS_LISTEN=" + server, "NATS_URL=nats://" + server,
	}
	must(r.T, cmd.Start())
	err = cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // the page may have left nothing running
	return []byte(read(r.T, log.Name())), err
}

// goPackages are those that Go examples may use without importing them.
var goPackages = []string{
	"bytes", "context", "errors", "fmt", "io", "log", "log/slog", "os", "strings", "time", "encoding/json", "crypto/tls",
	"github.com/joinbus/joinbus", "github.com/nats-io/nats.go", "github.com/nats-io/nats.go/jetstream",
}

const goMain = `
func main() {
	client, err := joinbus.Connect(os.Getenv("NATS_URL"), nats.UserInfo(os.Getenv("NATS_USER"), os.Getenv("NATS_PASSWORD")))
	if err == nil {
		err = examples[os.Args[1]](context.Background(), client)
	}
	if err != nil {
		log.Fatal(err)
	}
}
`

// buildGo makes one program of a page's Go examples, which runs the one whose line it is given.
func (r *reader) buildGo(examples []*example) {
	var functions, imports string
	for _, e := range examples {
		if e.language == "go" {
			functions += fmt.Sprintf("\"%d\": func(ctx context.Context, client *joinbus.Client) error {\n{\n//line page.md:%d\n%s}\nreturn nil\n},\n", e.line, e.line+1, e.code)
		}
	}
	if functions == "" {
		return
	}
	code := "var examples = map[string]func(context.Context, *joinbus.Client) error{\n" + functions + "}\n" + goMain
	for _, path := range goPackages {
		if regexp.MustCompile(`\b` + strings.TrimSuffix(filepath.Base(path), ".go") + `\.[A-Z]`).MatchString(code) {
			imports += fmt.Sprintf("import %q\n", path)
		}
	}
	write(r.T, r.path("main.go"), "package main\n"+imports+code)
	// As a file of the repository, it shares the repository's compiled packages.
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {filepath.Join(repository(r.T), "examples", "main.go"): r.path("main.go")}})
	must(r.T, err)
	write(r.T, r.path("overlay.json"), string(overlay))
	run(r.T, repository(r.T), nil, "go", "build", "-overlay", r.path("overlay.json"), "-ldflags=-w", "-o", r.path("examples"), "./examples")
}
