// Package script reads and writes SQL scripts: steps, with a blank line between them.
//
//	-- A comment.
//	load vans (id integer, depot text) key=id
//	id,depot
//	1,north
//
//	SELECT id, depot FROM vans
//	----
//	1 | north
//
//	SELECT 1 / 0
//	---- error data: division by zero
//
// A load takes key=, sort=, format=, repeat= (of its first row), and append,
// replace or upsert; without columns, the types are inferred. A statement with
// no "----" only has to succeed. Before a step may come these lines:
//
//	with strategy=shuffle rate=0.2 statistics=off
//	params 7 | north
//	except duckdb postgres: why they answer otherwise
//
// An "except" that stands alone holds for the rest of the script.
package script

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Strategies are the values of --strategy.
var Strategies = []string{"auto", "broadcast", "shuffle", "bloom-shuffle", "two-round"}

// Step is a load or a statement, and what it must give.
type Step struct {
	Line int
	Load *Load
	SQL  string
	// DuckDB is a generated statement in that dialect, if it differs.
	DuckDB string
	Settings
	Except []string // the oracles that do not run this step

	Checked bool     // whether Rows or Error is given
	Rows    []string // in order, if the query has an ORDER BY
	Error   string   // "code: part of the message"
}

// Settings say how joinbus runs a statement. Only Params may change its answer.
type Settings struct {
	Strategy          string
	FalsePositiveRate float64
	NoStatistics      bool
	Params            []string
}

// Load is a file to load.
type Load struct {
	Table   string
	Columns string // "NAME TYPE, ..."
	Key     []string
	SortBy  []string
	Mode    string // empty, "append", "replace" or "upsert"
	Format  string // "csv" or "jsonl"
	Repeat  int
	Lines   []string
}

// Data returns the contents of the file.
func (l *Load) Data() []byte {
	lines := l.Lines
	if l.Repeat > 1 {
		first := 0
		if l.Format == "csv" {
			first = 1
		}
		lines = slices.Insert(slices.Clone(lines), first, slices.Repeat(lines[first:first+1], l.Repeat-1)...)
	}
	return []byte(strings.Join(lines, "\n") + "\n")
}

// Parse reads a script.
func Parse(text string) ([]Step, error) {
	var steps []Step
	var except []string
	line := 1
	for block := range strings.SplitSeq(text, "\n\n") {
		step := Step{Line: line, Except: slices.Clone(except)}
		if err := step.parse(strings.Split(strings.Trim(block, "\n"), "\n")); err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		if step.Load == nil && step.SQL == "" {
			except = step.Except
		} else {
			steps = append(steps, step)
		}
		line += strings.Count(block, "\n") + 2
	}
	return steps, nil
}

func (s *Step) parse(lines []string) error {
	if at := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "----") }); at >= 0 {
		s.Checked, s.Rows = true, lines[at+1:]
		s.Error = strings.TrimPrefix(strings.TrimPrefix(lines[at], "----"), " error ")
		lines = lines[:at]
	}
	for i, line := range lines {
		switch word, rest, _ := strings.Cut(line, " "); word {
		case "--":
		case "params":
			s.Params = strings.Split(rest, " | ")
		case "except":
			oracles, _, _ := strings.Cut(rest, ":")
			s.Except = append(s.Except, strings.Fields(oracles)...)
		case "with":
			if err := s.Settings.parse(rest); err != nil {
				return err
			}
		case "load":
			s.Load = &Load{Format: "csv", Lines: lines[i+1:]}
			return s.Load.parse(rest)
		default:
			s.SQL = strings.Join(lines[i:], "\n")
			return nil
		}
	}
	return nil
}

func (s *Settings) parse(text string) (err error) {
	for option := range strings.FieldsSeq(text) {
		switch name, value, _ := strings.Cut(option, "="); name {
		case "strategy":
			s.Strategy = value
		case "statistics":
			s.NoStatistics = value == "off"
		case "rate":
			if s.FalsePositiveRate, err = strconv.ParseFloat(value, 64); err != nil {
				return err
			}
		default:
			return fmt.Errorf("unknown setting %q", name)
		}
	}
	return nil
}

func (l *Load) parse(text string) (err error) {
	l.Table, text, _ = strings.Cut(text, " ")
	if end := strings.LastIndex(text, ")"); end >= 0 {
		l.Columns, text = text[1:end], text[end+1:]
	}
	for option := range strings.FieldsSeq(text) {
		switch name, value, _ := strings.Cut(option, "="); name {
		case "key":
			l.Key = strings.Split(value, ",")
		case "sort":
			l.SortBy = strings.Split(value, ",")
		case "format":
			l.Format = value
		case "append", "replace", "upsert":
			l.Mode = name
		case "repeat":
			if l.Repeat, err = strconv.Atoi(value); err != nil {
				return err
			}
		default:
			return fmt.Errorf("unknown load option %q", name)
		}
	}
	return nil
}

// Format writes the steps that the generator makes as a script.
func Format(steps []Step) string {
	var out strings.Builder
	for _, step := range steps {
		if step.Load != nil {
			step.Load.format(&out)
			continue
		}
		statistics := "on"
		if step.NoStatistics {
			statistics = "off"
		}
		fmt.Fprintf(&out, "with strategy=%s rate=%g statistics=%s\n%s\n", step.Strategy, step.FalsePositiveRate, statistics, step.SQL)
		if step.Checked {
			fmt.Fprintln(&out, strings.Join(append([]string{"----"}, step.Rows...), "\n"))
		}
		fmt.Fprintln(&out)
	}
	return out.String()
}

func (l *Load) format(out *strings.Builder) {
	words := []string{"load", l.Table, "(" + l.Columns + ")"}
	if l.Key != nil {
		words = append(words, "key="+strings.Join(l.Key, ","))
	}
	if l.SortBy != nil {
		words = append(words, "sort="+strings.Join(l.SortBy, ","))
	}
	if l.Format != "csv" {
		words = append(words, "format="+l.Format)
	}
	if l.Mode != "" {
		words = append(words, l.Mode)
	}
	fmt.Fprintf(out, "%s\n%s\n", strings.Join(words, " "), l.Data())
}
