package report

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestWrongAnswersAreLeftOutOfTheMeans(t *testing.T) {
	timed := func(name string, ms int, failure string) Query {
		return Query{Name: name, Times: []time.Duration{time.Hour, time.Duration(ms) * time.Millisecond}, Error: failure}
	}
	results := &Results{Scale: 1}
	results.Add(&Run{Name: OneNode, Error: "replaced below"})
	results.Add(&Run{Name: DuckDB, Queries: []Query{timed("Q1", 20, ""), timed("Q2", 80, ""), timed("Q3", 900, "")}})
	results.Add(&Run{Name: OneNode, Queries: []Query{timed("Q1", 10, ""), timed("Q2", 10, ""), timed("Q3", 1, "got 0 rows")}})
	results.Add(&Run{Name: Trino, Error: "did not start"})
	dir := t.TempDir()
	if err := results.Save(dir); err != nil {
		t.Fatal(err)
	}
	results, err := Read(dir)
	if err == nil {
		err = results.Render(dir)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []struct{ file, text string }{
		{markdownFile, "| Speed of one node over DuckDB's | 4.00 | 5.00 | 2.00 (Q1) | 8.00 (Q2) | 2 |"},
		{markdownFile, "| Q3 | 900 |  |  |"},
		{markdownFile, "```\njoinbus, 1 node, Q3: got 0 rows\nTrino, 3 nodes: did not start\n```"},
		{chartFile, OneNode},
	} {
		if text, _ := os.ReadFile(filepath.Join(dir, want.file)); !strings.Contains(string(text), want.text) {
			t.Errorf("%s lacks %q:\n%s", want.file, want.text, text)
		}
	}
}
