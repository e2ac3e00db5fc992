package tests

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/script"
)

var scriptFiles = flag.String("scripts", "testdata/*.sql", "the `pattern` of the scripts to run")

// TestScripts runs every script on every shape of cluster under every strategy.
func TestScripts(t *testing.T) {
	for _, s := range shapes {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			cluster := shared(t, s)
			eachScript(t, func(t *testing.T, path string, steps []script.Step) {
				if s.tiny() && slices.ContainsFunc(steps, func(step script.Step) bool { return step.Load != nil && step.Load.Repeat > 0 }) {
					t.Skip("too many rows for tiny blocks")
				}
				for _, strategy := range script.Strategies {
					if runScript(t, cluster, path, steps, strategy); t.Failed() {
						return
					}
				}
			})
		})
	}
}

// TestScriptsOnDuckDB and TestScriptsOnPostgres check the scripts' own rows.
func TestScriptsOnDuckDB(t *testing.T) { scriptsOn(t, oracle(t)) }

func TestScriptsOnPostgres(t *testing.T) {
	url := os.Getenv("JOINBUS_TEST_POSTGRES")
	if url == "" {
		t.Skip("JOINBUS_TEST_POSTGRES does not name a server")
	}
	postgres := must(engine.OpenPostgres(t.Context(), url))(t)
	defer postgres.Close()
	scriptsOn(t, postgres)
}

func scriptsOn(t *testing.T, e engine.Engine) {
	eachScript(t, func(t *testing.T, path string, steps []script.Step) { runScript(t, e, path, steps, "") })
}

func eachScript(t *testing.T, run func(t *testing.T, path string, steps []script.Step)) {
	paths := must(filepath.Glob(*scriptFiles))(t)
	if len(paths) == 0 {
		t.Fatalf("no script matches %s", *scriptFiles)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			run(t, path, must(script.Parse(string(must(os.ReadFile(path))(t))))(t))
		})
	}
}

func runScript(t *testing.T, e engine.Engine, path string, steps []script.Step, strategy string) {
	ctx := bounded(t)
	check(t, e.Reset(ctx))
	for _, step := range steps {
		if slices.Contains(step.Except, e.Name()) {
			continue
		}
		step.Strategy = cmp.Or(step.Strategy, strategy)
		got, err := engine.Run(ctx, e, step)
		if err := verdict(e, step, got, err); err != nil {
			t.Errorf("%s:%d: %s\n%s\n%v", path, step.Line, step.Strategy, step.SQL, err)
		}
	}
}

// verdict says how a step's outcome differs from the script. An oracle may word an error as it likes.
func verdict(e engine.Engine, step script.Step, got *answer.Table, err error) error {
	switch {
	case step.Error == "" && err == nil && step.Checked:
		return answer.Compare(step.SQL, got, answer.Parse(step.Rows))
	case step.Error == "":
		return err
	case err == nil:
		return errors.New("it succeeded; want the error " + step.Error)
	case e.Name() != "joinbus":
		return nil
	}
	code, words, _ := strings.Cut(step.Error, ": ")
	if joinbus.CodeOf(err) != joinbus.Code(code) || !strings.Contains(err.Error(), words) {
		return fmt.Errorf("got the error %s: %w; want %s", joinbus.CodeOf(err), err, step.Error)
	}
	return nil
}

func TestLimitsOnStatements(t *testing.T) {
	cluster := shared(t, oneNode)
	for name, sql := range map[string]string{
		"length":      "SELECT 1" + strings.Repeat(", 1", 330_000),
		"parentheses": "SELECT " + strings.Repeat("(", 20_000) + "1" + strings.Repeat(")", 20_000),
		"subqueries":  strings.Repeat("SELECT * FROM (", 5000) + "SELECT 1" + strings.Repeat(") t", 5000),
	} {
		if _, err := cluster.Client.Exec(bounded(t), sql); joinbus.CodeOf(err) != joinbus.CodeTooLarge {
			t.Errorf("%s: got %v, want too_large", name, err)
		}
	}
	var refusal *joinbus.Error
	const sql = "SELECT n FROM generate_series(1, 3) g(n) WHERE m > 1"
	if _, err := cluster.Client.Exec(t.Context(), sql); !errors.As(err, &refusal) || refusal.Position != strings.Index(sql, "m >")+1 {
		t.Errorf("got %#v, want the position of m", refusal)
	}
}
