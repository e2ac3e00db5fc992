package statement_test

import (
	"bytes"
	"cmp"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/catalog/catalogtest"
)

var must = catalogtest.Must

// start returns a client of each node.
func start(t *testing.T, config joinbus.Config) []*joinbus.Client {
	config.Listen = "127.0.0.1:0"
	cluster, err := joinbus.Start(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Close()) })
	var clients []*joinbus.Client
	for _, url := range cluster.URLs() {
		client, err := joinbus.Connect(url)
		must(t, err)
		t.Cleanup(client.Close)
		clients = append(clients, client)
	}
	return clients
}

func query(t *testing.T, client *joinbus.Client, text string) (lines []string, stats joinbus.Stats, err error) {
	rows, err := client.Query(t.Context(), text)
	if err != nil {
		return nil, stats, err
	}
	defer rows.Close()
	cells, targets := make([]sql.NullString, len(rows.Columns())), make([]any, len(rows.Columns()))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		must(t, rows.Scan(targets...))
		line := make([]string, len(cells))
		for i, cell := range cells {
			line[i] = cmp.Or(cell.String, "-")
		}
		lines = append(lines, strings.Join(line, "|"))
	}
	return lines, rows.Stats(), rows.Err()
}

// session runs the steps of a script. Each is a paragraph: a command after "> ",
// any input after "< ", and then the rows ("-" is NULL), "error: CODE: PART OF
// THE MESSAGE", or nothing. A last line "read N" or "changed N" checks the statistics.
type session struct {
	*testing.T
	root string
}

func (s session) perform(client *joinbus.Client, command, input string) ([]string, joinbus.Stats, error) {
	words := strings.Split(command, "  ")
	options := map[string]string{}
	for _, word := range words[1:] {
		name, value, _ := strings.Cut(word, "=")
		options[name] = value
	}
	names := func(list string) []string { return strings.FieldsFunc(list, func(r rune) bool { return r == ',' }) }
	var stats joinbus.Stats
	var err error
	switch verb, subject, _ := strings.Cut(words[0], " "); verb {
	case "load":
		stats, err = client.Load(s.Context(), subject, strings.NewReader(input), joinbus.LoadOptions{
			Mode: joinbus.Mode(options["mode"]), Key: names(options["key"]), SortBy: names(options["sort"]),
			Columns: options["columns"], Format: cmp.Or(options["format"], "csv"), NoHeader: options["header"] == "no",
		})
	case "register":
		stats, err = client.Register(s.Context(), joinbus.Registration{Table: subject, Path: options["path"], Replace: options["mode"] == "replace"})
	case "export":
		s.export(client, filepath.Join(s.root, subject), input)
	case "remove":
		err = os.Remove(filepath.Join(s.root, subject))
	case "link":
		err = os.Symlink(options["to"], filepath.Join(s.root, subject))
	default:
		lines, stats, err := query(s.T, client, command)
		if verb == "SELECT" && err == nil {
			plain, _, err := query(s.T, client.With(joinbus.Options{NoStatistics: true}), command)
			if err != nil || !slices.Equal(plain, lines) {
				s.Errorf("%s gives %v, %v without statistics", command, plain, err)
			}
		}
		return lines, stats, err
	}
	return nil, stats, err
}

// export writes a query's rows as Parquet. A file that is overwritten keeps its time, as with cp -p.
func (s session) export(client *joinbus.Client, path, text string) {
	rows, err := client.Query(s.Context(), text)
	must(s, err)
	var contents bytes.Buffer
	must(s, rows.Write(&contents, "parquet"))
	must(s, os.MkdirAll(filepath.Dir(path), 0o700))
	must(s, os.WriteFile(path, contents.Bytes(), 0o600))
	must(s, os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)))
}

func (s session) step(client *joinbus.Client, paragraph string) {
	var command, input string
	var want []string
	for line := range strings.SplitSeq(paragraph, "\n") {
		if rest, ok := strings.CutPrefix(line, "> "); ok {
			command = rest
		} else if rest, ok := strings.CutPrefix(line, "< "); ok {
			input += rest + "\n"
		} else if !strings.HasPrefix(line, "#") {
			want = append(want, line)
		}
	}
	got, stats, err := s.perform(client, command, input)
	last := ""
	if len(want) > 0 {
		last = want[len(want)-1]
	}
	switch {
	case err != nil:
		prefix := fmt.Sprintf("error: %s: ", joinbus.CodeOf(err))
		if got = []string{prefix + err.Error()}; strings.HasPrefix(last, prefix) && strings.Contains(err.Error(), last[len(prefix):]) {
			return
		}
	case strings.HasPrefix(last, "read "):
		got = append(got, fmt.Sprint("read ", stats.BlocksRead))
	case strings.HasPrefix(last, "changed "):
		got = append(got, fmt.Sprint("changed ", stats.Rows))
	}
	if !slices.Equal(got, want) {
		s.Errorf("%s\ngot:\n%s\nwant:\n%s", command, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// TestScripts sends each step through the next node, so every step also checks that it sees the one before.
func TestScripts(t *testing.T) {
	scripts, err := filepath.Glob("testdata/*.txt")
	must(t, err)
	for _, nodes := range []int{1, 3} {
		root := filepath.Join(t.TempDir(), "root")
		must(t, os.Mkdir(root, 0o700))
		clients := start(t, joinbus.Config{Nodes: nodes, BlockRows: 2, ExternalRoot: root})
		for _, path := range scripts {
			t.Run(fmt.Sprintf("%s on %d", filepath.Base(path), nodes), func(t *testing.T) {
				script, err := os.ReadFile(path)
				must(t, err)
				for i, paragraph := range strings.Split(strings.TrimSpace(string(script)), "\n\n") {
					session{t, root}.step(clients[i%nodes], paragraph)
				}
			})
		}
	}
}

func TestExternalTablesAreOffByDefault(t *testing.T) {
	session{T: t}.step(start(t, joinbus.Config{})[0], "> register t  path=.\nerror: denied: --external-root")
}

func TestConcurrentWritesLoseNothing(t *testing.T) {
	clients := start(t, joinbus.Config{Nodes: 3})
	s := session{T: t}
	s.step(clients[0], "> CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (0, 0)")
	var writers sync.WaitGroup
	for writer := range 6 {
		writers.Go(func() {
			client := clients[writer%3]
			for round := range 4 {
				s.step(client, "> UPDATE t SET n = n + 1 WHERE id = 0\nchanged 1")
				s.step(client, fmt.Sprintf("> load t  mode=append\n< id,n\n< %d,100\nchanged 1", 1+4*writer+round))
			}
		})
	}
	writers.Wait()
	s.step(clients[1], "> SELECT count(*), sum(n), min(n) FROM t\n25|2424|24")
}
