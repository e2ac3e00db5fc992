package answer

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Row is one row of a result.
type Row []Cell

func (r Row) String() string {
	texts := make([]string, len(r))
	for i, cell := range r {
		texts[i] = cell.Text
	}
	return strings.Join(texts, " | ")
}

func (r Row) equal(other Row) bool { return slices.EqualFunc(r, other, Cell.equal) }

// Table is a whole result.
type Table struct {
	Columns []string
	Rows    []Row
	Elapsed time.Duration // from the request until the client held every value
}

// New spells the values of a query that began at start. An engine passes a
// function that turns its own types into those known here.
func New(start time.Time, columns []string, rows [][]any, convert func(any) any) *Table {
	t := &Table{Elapsed: time.Since(start), Columns: columns, Rows: make([]Row, len(rows))}
	for i, values := range rows {
		for _, value := range values {
			t.Rows[i] = append(t.Rows[i], cellOf(value, convert))
		}
	}
	return t
}

// Parse reads the rows of a script.
func Parse(lines []string) *Table {
	t := &Table{}
	for _, line := range lines {
		var row Row
		for text := range strings.SplitSeq(line, " | ") {
			row = append(row, Cell{Text: text})
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

// Lines writes the result of a query for a script.
func (t *Table) Lines(sql string) []string {
	lines := make([]string, len(t.Rows))
	for i, row := range t.Rows {
		lines[i] = row.String()
	}
	if orderBy(sql) == "" {
		slices.Sort(lines)
	}
	return lines
}

// Compare says how two results of a query differ, if they do. They must hold the
// same rows and agree on the order as far as the query's ORDER BY fixes it.
func Compare(sql string, got, want *Table) error {
	if extra, missing := difference(got.Rows, want.Rows); len(extra)+len(missing) > 0 {
		return fmt.Errorf("got %d rows, want %d%s%s", len(got.Rows), len(want.Rows), sample("extra", extra), sample("missing", missing))
	}
	keys := sortKeys(sql, got.Columns)
	for i, row := range got.Rows {
		for _, key := range keys {
			if !row[key].equal(want.Rows[i][key]) {
				return fmt.Errorf("the order differs at row %d: got %v, want %v", i+1, row, want.Rows[i])
			}
		}
	}
	return nil
}

const sampleRows = 8

func sample(label string, rows []Row) string {
	var out strings.Builder
	for _, row := range rows[:min(len(rows), sampleRows)] {
		fmt.Fprintf(&out, "\n  %s: %v", label, row)
	}
	return out.String()
}

// difference returns rows of each side that have no partner in the other.
func difference(got, want []Row) (extra, missing []Row) {
	surplus := make(map[string]int, len(got))
	for _, row := range got {
		surplus[row.String()]++
	}
	for _, row := range want {
		if text := row.String(); surplus[text] > 0 {
			surplus[text]--
		} else {
			missing = append(missing, row)
		}
	}
	for _, row := range got {
		text := row.String()
		if surplus[text] == 0 {
			continue
		}
		surplus[text]--
		// What is left may still match within the tolerance for floats.
		if at := slices.IndexFunc(missing, row.equal); at >= 0 {
			missing = slices.Delete(missing, at, at+1)
		} else if extra = append(extra, row); len(extra) == sampleRows {
			break
		}
	}
	return extra, missing
}

var (
	parentheses = regexp.MustCompile(`\([^()]*\)`)
	orderClause = regexp.MustCompile(`(?is)\bORDER\s+BY\s+(.*?)\s*(?:\bLIMIT\b|\bOFFSET\b|\bFETCH\b|;|$)`)
	sortTerm    = regexp.MustCompile(`(?i)^\s*(\w+)(?:\s+(?:ASC|DESC))?(?:\s+NULLS\s+\w+)?\s*$`)
)

// orderBy returns the terms of the outermost ORDER BY.
func orderBy(sql string) string {
	for parentheses.MatchString(sql) {
		sql = parentheses.ReplaceAllString(sql, "?")
	}
	if match := orderClause.FindStringSubmatch(sql); match != nil {
		return match[1]
	}
	return ""
}

// sortKeys returns the columns that a query sorts by. If it sorts by anything
// but output columns, ties cannot be told apart, so all columns must agree.
func sortKeys(sql string, columns []string) []int {
	terms := orderBy(sql)
	if terms == "" {
		return nil
	}
	var keys []int
	for term := range strings.SplitSeq(terms, ",") {
		key := -1
		if match := sortTerm.FindStringSubmatch(term); match != nil {
			key = slices.Index(columns, match[1])
			if position, err := strconv.Atoi(match[1]); err == nil {
				key = position - 1
			}
		}
		if key < 0 {
			keys = keys[:0]
			for i := range columns {
				keys = append(keys, i)
			}
			return keys
		}
		keys = append(keys, key)
	}
	return keys
}
