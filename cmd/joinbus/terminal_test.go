package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/joinbus/joinbus"
)

// terminal is a command on a pseudo-terminal.
type terminal struct {
	*desk
	cmd    *exec.Cmd
	keys   *os.File
	output chan string
	unread string
}

func (d *desk) onTerminal(args ...string) *terminal {
	cmd := d.command(args...)
	cmd.Env = append(cmd.Env, "TERM=xterm", "HOME="+d.dir+"/home")
	keys, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 200})
	d.must(err)
	d.Cleanup(func() { _ = keys.Close() })
	t := &terminal{desk: d, cmd: cmd, keys: keys, output: make(chan string, 1<<16)}
	go func() {
		defer close(t.output)
		for buffer := make([]byte, 4096); ; {
			n, err := keys.Read(buffer)
			if err != nil {
				return
			}
			t.output <- string(buffer[:n])
		}
	}()
	return t
}

// expect waits until the screen shows a pattern, and forgets what came up to its end.
func (t *terminal) expect(pattern string) {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	for !wanted.MatchString(t.unread) {
		var text string
		select {
		case text = <-t.output:
		case <-time.After(30 * time.Second):
		}
		if text == "" {
			t.Fatalf("the screen never showed %q:\n%q", pattern, t.unread)
		}
		t.unread = strings.ReplaceAll(t.unread+text, "\r\n", "\n")
	}
	t.unread = t.unread[wanted.FindStringIndex(t.unread)[1]:]
}

func (t *terminal) press(keys string) {
	_, err := t.keys.WriteString(keys)
	t.must(err)
}

// enter types at the next prompt, and waits for an answer.
func (t *terminal) enter(keys, answer string) {
	t.Helper()
	t.expect("joinbus> ")
	t.press(keys)
	t.expect(answer)
}

const (
	arrowUp, ctrlC, ctrlD = "\x1b[A", "\x03", "\x04"
	endless               = "SELECT count(*) FROM generate_series(1, 1000000000000) g(i) WHERE i % 7 = 8"
	progressBar           = `running for \w+ +\d+% \|`
)

func TestShell(t *testing.T) {
	d := newDesk(t)
	defer d.serve()()
	d.write("cities.csv", "id,city_name\n1,東京\n20,Rome\n")
	d.check(step{args: []string{"load", "cities", "cities.csv"}})
	s := d.onTerminal("sql")
	const table = `id \| city_name\n---\+-+\n 1 \| 東京\n20 \| Rome\n`
	s.enter("SELECT id, city\t\rFROM citi\t\rORDER BY id;\r", table+`2 rows, [\d.]+m?s\n`)
	s.enter(arrowUp+"\r", table)
	s.enter("SELECT\t'pasted'\t||\r\t\t'with tabs';\r", "pastedwith tabs\n")
	s.enter("SELECT id,\r  city_nme FROM cities;\r", `"city_name".*\n  line 2:   city_nme FROM cities;\n {12}\^\n`)
	s.enter("SELECT * FROM citys;\r", `"cities"`)
	s.enter("\\d cities\r", `city_name +\| text`)
	s.enter("SELECT 'dropped", "dropped")
	d.must(s.cmd.Process.Signal(os.Interrupt))
	s.press(ctrlC)
	s.expect(`\^C`)
	s.enter("\\timing\r", "Timing is off")
	s.enter(endless+";\r", progressBar)
	d.eventuallyPrints("running", "sql", "SHOW QUERIES")
	s.press(ctrlC)
	s.expect("cancelled\n")
	d.eventuallyPrints("^id,user,node,state,elapsed_ms,percent,query\n$", "sql", "--format", "csv", "SHOW QUERIES")
	s.enter("SELECT 6 * 7;\r", "42\n")
	s.enter(ctrlD, "\n")
	d.must(s.cmd.Wait())

	s = d.onTerminal("sql")
	s.enter(arrowUp+"\r", "42\n")
	s.enter("\\q\r", "\n")
	d.must(s.cmd.Wait())

	s = d.onTerminal("sql", endless)
	s.expect(progressBar)
	s.press(ctrlC)
	if err := s.cmd.Wait(); s.cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("an interrupted query ended with %v", err)
	}
}

func (d *desk) eventuallyPrints(pattern string, args ...string) {
	d.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		text, err := d.command(args...).CombinedOutput()
		if err == nil && regexp.MustCompile(pattern).Match(text) {
			return
		} else if time.Now().After(deadline) {
			d.Fatalf("%q printed %s, error %v", args, text, err)
		}
	}
}

func TestEveryCommandHasAnExampleAndEveryFlagAVariable(t *testing.T) {
	for _, cmd := range newRoot(&signals{}).Commands() {
		if !strings.Contains(cmd.Example, "joinbus "+cmd.Name()) {
			t.Errorf("%s has no example", cmd.Name())
		}
		for _, example := range strings.Split(cmd.Example, "\n") {
			for _, flag := range regexp.MustCompile(` --([a-z-]+)`).FindAllStringSubmatch(example, -1) {
				if cmd.Flags().Lookup(flag[1]) == nil {
					t.Errorf("%s has no flag %s for its example", cmd.Name(), flag[1])
				}
			}
		}
		checkVariables(t, cmd)
	}
}

func checkVariables(t *testing.T, cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		variable := "JOINBUS_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		t.Setenv(variable, "marker")
		// The flag takes the text, or refuses it under the variable's name.
		if err := readEnvironment(cmd.Flags()); !strings.Contains(flag.Value.String(), "marker") && (err == nil || !strings.Contains(err.Error(), variable)) {
			t.Errorf("%s ignores $%s", cmd.Name(), variable)
		}
		t.Setenv(variable, "")
	})
}

func TestVersionAndShellCompletion(t *testing.T) {
	d := newDesk(t)
	d.eventuallyPrints(`^joinbus version \S+\n$`, "--version")
	d.eventuallyPrints("complete .* joinbus", "completion", "bash")
	d.eventuallyPrints("(?m)^two-round$", cobra.ShellCompRequestCmd, "sql", "--strategy", "")
}

func TestAJSONLogIsAllJSON(t *testing.T) {
	text, err := newDesk(t).command("serve", "--data", "a.csv", "--listen", "127.0.0.1:0", "--log-format", "json").CombinedOutput()
	var entry struct{ Level, Error string }
	if err == nil || json.Unmarshal(text, &entry) != nil || entry.Level != "ERROR" || !strings.Contains(entry.Error, "a.csv") {
		t.Errorf("%v: %s", err, text)
	}
}

func TestStatusShowsTheBalance(t *testing.T) {
	got := describe(&joinbus.Status{Moving: 10, Nodes: []joinbus.NodeStatus{
		{Name: "a", State: "up", Shards: 60, Blocks: 7}, {Name: "b", State: "down", Shards: 58},
		{Name: "c", State: "draining", Shards: 10}, {Name: "d", State: "drained"},
	}})
	const want = `node  state     shards  blocks  balance
a     up        60      7       #################### 0.94
b     down      58      0       #################### 0.91
c     draining  10      0       ####                 0.16
d     drained   0       0                            0.00
`
	if !strings.HasPrefix(got, want) {
		t.Errorf("got\n%s", got)
	}
}
