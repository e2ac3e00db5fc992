// Package report keeps the benchmark's results in a directory, and renders them there as Markdown and a chart.
package report

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// The names of the runs.
const (
	DuckDB        = "DuckDB"
	OneNode       = "joinbus, 1 node"
	ThreeNodes    = "joinbus, 3 nodes"
	NineNodes     = "joinbus, 9 nodes"
	OneCore       = "joinbus, 1 core"
	Trino         = "Trino, 3 nodes"
	Spark         = "Spark, local"
	Tenth         = "joinbus, a tenth of the rows"
	TenthDuckDB   = "DuckDB, a tenth of the rows"
	Unkeyed       = "joinbus, unkeyed"
	UnkeyedDuckDB = "DuckDB, unkeyed"
	Music         = "joinbus, music"
	MusicDuckDB   = "DuckDB, music"
)

const (
	resultsFile  = "results.json"
	markdownFile = "report.md"
	chartFile    = "tpch.svg"
)

// Results is everything measured at one scale.
type Results struct {
	Scale   float64
	Machine string
	Runs    []*Run
}

// Run is one engine on one set of tables.
type Run struct {
	Name, Version     string
	Scale             float64
	Started           time.Time
	Load              time.Duration
	Disk              int64
	Anonymous, Mapped int64 // peak resident bytes while the queries ran
	Queries           []Query
	Error             string `json:",omitempty"` // why it did not finish
}

// Query has a time for each pass that counts.
type Query struct {
	Name            string
	Times           []time.Duration
	Rows            int
	Bytes, Messages int64
	Error           string `json:",omitempty"` // a failure or a wrong answer, in any pass
}

// Read returns the results in a directory.
func Read(dir string) (*Results, error) {
	var results Results
	text, err := os.ReadFile(filepath.Join(dir, resultsFile))
	if err == nil {
		err = json.Unmarshal(text, &results)
	}
	return &results, err
}

// Add takes a run in place of any earlier one of its name.
func (r *Results) Add(run *Run) {
	r.Runs = append(slices.DeleteFunc(r.Runs, func(old *Run) bool { return old.Name == run.Name }), run)
}

// Save replaces the results in a directory in one step.
func (r *Results) Save(dir string) error {
	text, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	path := filepath.Join(dir, resultsFile)
	if err := os.WriteFile(path+".draft", text, 0o644); err != nil {
		return err
	}
	return os.Rename(path+".draft", path)
}

// Render writes the tables and the chart.
func (r *Results) Render(dir string) error {
	return errors.Join(os.WriteFile(filepath.Join(dir, markdownFile), []byte(r.Markdown()), 0o644), r.chart(filepath.Join(dir, chartFile)))
}

// Failures lists what failed or gave a wrong answer.
func (r *Results) Failures() (failures []string) {
	for _, run := range r.Runs {
		if run.Error != "" {
			failures = append(failures, run.Name+": "+run.Error)
		}
		for _, query := range run.Queries {
			if query.Error != "" {
				failures = append(failures, run.Name+", "+query.Name+": "+query.Error)
			}
		}
	}
	return failures
}

// find returns those of the named runs that have a right answer to show.
func (r *Results) find(names ...string) (runs []*Run) {
	for _, name := range names {
		for _, run := range r.Runs {
			if run.Name == name && len(run.answered()) > 0 {
				runs = append(runs, run)
			}
		}
	}
	return runs
}

func (r *Run) answered() []Query {
	return slices.DeleteFunc(slices.Clone(r.Queries), func(q Query) bool { return q.Error != "" || len(q.Times) == 0 })
}

func (r *Run) answer(name string) (Query, bool) {
	for _, query := range r.answered() {
		if query.Name == name {
			return query, true
		}
	}
	return Query{}, false
}

func (q Query) ms() float64 { return slices.Min(q.Times).Seconds() * 1000 }

func (q Query) bytes() float64 { return float64(q.Bytes) }

// paired measures the queries that both runs answered.
func paired(a, b *Run, measure func(Query) float64) (names []string, as, bs []float64) {
	for _, first := range a.answered() {
		if second, ok := b.answer(first.Name); ok {
			names, as, bs = append(names, first.Name), append(as, measure(first)), append(bs, measure(second))
		}
	}
	return names, as, bs
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

// GeometricMean is of positive values.
func GeometricMean(values []float64) float64 {
	logs := 0.0
	for _, v := range values {
		logs += math.Log(v)
	}
	return math.Exp(logs / float64(len(values)))
}
