package tests

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var mutate = flag.Bool("mutate", false, "rebuild joinbus with a fault in it, which the random queries must find")

// The rule that keeps a join's filter off the rows that an outer join preserves, and the same rule broken.
const (
	ruleFile   = "../internal/exec/join.go"
	rule       = "strategy.UsesFilters(j.x.query.Strategy) && !strategy.Preserved(join.Kind, side)"
	brokenRule = "strategy.UsesFilters(j.x.query.Strategy) && (join.Kind == plan.Left || !strategy.Preserved(join.Kind, side))"
)

// TestMutation shows that TestRandom can fail. The broken file exists only in a build overlay.
func TestMutation(t *testing.T) {
	if !*mutate {
		t.Skip("needs -mutate")
	}
	source := string(must(os.ReadFile(ruleFile))(t))
	if count := strings.Count(source, rule); count != 1 {
		t.Fatalf("%s holds the rule %d times; point this test at where it is now", ruleFile, count)
	}
	dir := t.TempDir()
	broken, overlay := filepath.Join(dir, "broken.go"), filepath.Join(dir, "overlay.json")
	check(t, os.WriteFile(broken, []byte(strings.Replace(source, rule, brokenRule, 1)), 0o600))
	replace := map[string]map[string]string{"Replace": {must(filepath.Abs(ruleFile))(t): broken}}
	check(t, os.WriteFile(overlay, must(json.Marshal(replace))(t), 0o600))
	output, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-run", "^TestRandom$", ".", "-failures", "1").CombinedOutput()
	if err == nil || !strings.Contains(string(output), differs) {
		t.Fatalf("the random queries did not find the fault:\n%s", output)
	}
	t.Logf("the random queries found the fault:\n%s", output)
}
