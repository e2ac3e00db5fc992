package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// Header starts a table whose columns, after the first, hold numbers.
func Header(w io.Writer, names ...string) {
	Row(w, names...)
	fmt.Fprintln(w, "|---"+strings.Repeat("|--:", len(names)-1)+"|")
}

// Row writes one line of a table.
func Row(w io.Writer, cells ...string) { fmt.Fprintln(w, "| "+strings.Join(cells, " | ")+" |") }

// Size spells a count of bytes.
func Size(bytes int64) string { return humanize.Bytes(uint64(bytes)) }

// number keeps at least three digits.
func number(v float64) string {
	switch {
	case v >= 100:
		return humanize.Comma(int64(v + 0.5))
	case v >= 10:
		return fmt.Sprintf("%.1f", v)
	default:
		return fmt.Sprintf("%.2f", v)
	}
}

var charted = []string{OneNode, ThreeNodes, DuckDB, Trino, Spark}

// Markdown returns the tables. A query that failed has no figure, and is in no total or mean.
func (r *Results) Markdown() string {
	w := &strings.Builder{}
	fmt.Fprintf(w, "TPC-H at scale %g on %s. Times are taken at the client, and every answer is checked against DuckDB's.\n\n", r.Scale, r.Machine)
	fmt.Fprintf(w, "![The time of each query on each engine](%s)\n", chartFile)
	r.comparisons(w)
	r.engines(w)
	r.times(w, "Each query", DuckDB, OneNode, ThreeNodes, Trino, Spark)
	r.traffic(w)
	r.times(w, "No keys, and rows in random order", UnkeyedDuckDB, Unkeyed)
	r.times(w, "Twenty joins over another schema", MusicDuckDB, Music)
	if failures := r.Failures(); len(failures) > 0 {
		fmt.Fprintf(w, "\n## Failures\n\n```\n%s\n```\n", strings.Join(failures, "\n"))
	}
	return w.String()
}

func (r *Results) comparisons(w io.Writer) {
	fmt.Fprint(w, "\n## Ratios\n\n")
	Header(w, "Ratio", "Geometric mean", "Of the totals", "Lowest", "Highest", "Queries")
	for _, c := range []struct{ what, over, under string }{
		{"Speed of one node over DuckDB's", DuckDB, OneNode},
		{"Speed of three nodes over DuckDB's", DuckDB, ThreeNodes},
		{"Speed of three nodes over Trino's", Trino, ThreeNodes},
		{"Speed of three nodes over Spark's", Spark, ThreeNodes},
		{"Speed over DuckDB's, with no keys and rows in random order", UnkeyedDuckDB, Unkeyed},
		{"Speed over DuckDB's, on another schema", MusicDuckDB, Music},
		{"Speed on all cores over one", OneCore, OneNode},
		{"Time for ten times the rows", OneNode, Tenth},
		{"Time for ten times the rows, DuckDB", DuckDB, TenthDuckDB},
	} {
		runs := r.find(c.over, c.under)
		if len(runs) < 2 {
			continue
		}
		names, over, under := paired(runs[0], runs[1], Query.ms)
		if len(names) == 0 {
			continue
		}
		ratios := make([]float64, len(names))
		for i := range ratios {
			ratios[i] = over[i] / under[i]
		}
		named := func(ratio float64) string { return number(ratio) + " (" + names[slices.Index(ratios, ratio)] + ")" }
		Row(w, c.what, number(GeometricMean(ratios)), number(sum(over)/sum(under)), named(slices.Min(ratios)), named(slices.Max(ratios)), fmt.Sprint(len(names)))
	}
	for _, ours := range r.find(ThreeNodes) {
		for _, peer := range r.find(Trino, Spark) {
			names, over, under := paired(peer, ours, Query.bytes)
			engine, _, _ := strings.Cut(peer.Name, ",")
			Row(w, engine+"'s bytes exchanged over three nodes'", "", number(sum(over)/sum(under)), "", "", fmt.Sprint(len(names)))
		}
	}
}

func (r *Results) engines(w io.Writer) {
	fmt.Fprint(w, "\n## Each run\n\nMemory is the peak resident while the queries ran: allocated, and mapped from files. ",
		"Loading is from Parquet. Trino and Spark read those files in place, and Trino's load gathers statistics.\n\n")
	Header(w, "Run", "Version", "Scale", "Queries", "Best of", "Total, s", "Geometric mean, ms", "Load, s", "Disk", "Allocated", "Mapped")
	for _, run := range r.find(slices.Concat(charted, []string{NineNodes, OneCore, Tenth, TenthDuckDB, Unkeyed, UnkeyedDuckDB, Music, MusicDuckDB})...) {
		names, times, _ := paired(run, run, Query.ms)
		load := ""
		if run.Load > 0 {
			load = number(run.Load.Seconds())
		}
		Row(w, run.Name, run.Version, fmt.Sprint(run.Scale), fmt.Sprint(len(names)), fmt.Sprint(len(run.answered()[len(names)-1].Times)),
			number(sum(times)/1000), number(GeometricMean(times)), load, Size(run.Disk), Size(run.Anonymous), Size(run.Mapped))
	}
}

// column is one figure for each query of a run. It is blank where the figure is not known.
type column struct {
	title string
	run   *Run
	value func(Query) (float64, bool)
}

func columnOf(title string, run *Run, value func(Query) float64) column {
	return column{title, run, func(q Query) (float64, bool) { return value(q), true }}
}

// perQuery writes a row for each query, and a last row that sums each column up.
func perQuery(w io.Writer, columns []column, spell func(float64) string, last string, sumUp func([]float64) float64) {
	titles := []string{"Query"}
	for _, c := range columns {
		titles = append(titles, c.title)
	}
	Header(w, titles...)
	values := make([][]float64, len(columns))
	for _, listed := range columns[0].run.Queries {
		cells := make([]string, len(columns))
		for i, c := range columns {
			if query, ok := c.run.answer(listed.Name); ok {
				if v, ok := c.value(query); ok {
					cells[i], values[i] = spell(v), append(values[i], v)
				}
			}
		}
		Row(w, append([]string{listed.Name}, cells...)...)
	}
	cells := []string{last}
	for _, column := range values {
		cells = append(cells, spell(sumUp(column)))
	}
	Row(w, cells...)
}

func (r *Results) times(w io.Writer, title, duckDB, oneNode string, others ...string) {
	runs := r.find(append([]string{duckDB, oneNode}, others...)...)
	if len(runs) == 0 {
		return
	}
	var columns []column
	for _, run := range runs {
		columns = append(columns, columnOf(run.Name, run, Query.ms))
	}
	if pair := r.find(duckDB, oneNode); len(pair) == 2 {
		columns = append(columns, column{"Speed of one node over DuckDB's", pair[1], func(ours Query) (float64, bool) {
			theirs, ok := pair[0].answer(ours.Name)
			if !ok {
				return 0, false
			}
			return theirs.ms() / ours.ms(), true
		}})
	}
	fmt.Fprintf(w, "\n## %s\n\nTimes are in ms.\n\n", title)
	perQuery(w, columns, number, "Geometric mean", GeometricMean)
}

func (r *Results) traffic(w io.Writer) {
	var columns []column
	for _, run := range r.find(ThreeNodes, NineNodes, Trino, Spark) {
		columns = append(columns, columnOf(run.Name+": kB", run, func(q Query) float64 { return q.bytes() / 1000 }))
		if run.Name == ThreeNodes || run.Name == NineNodes {
			columns = append(columns, columnOf("Messages", run, func(q Query) float64 { return float64(q.Messages) }))
		}
	}
	if len(columns) == 0 {
		return
	}
	fmt.Fprint(w, "\n## Exchanged between nodes\n\n",
		"Trino's and Spark's bytes include partitions that stay on a node, about a third on three nodes. Spark's leave out broadcasts.\n\n")
	perQuery(w, columns, func(v float64) string { return humanize.Comma(int64(v + 0.5)) }, "Total", sum)
}
