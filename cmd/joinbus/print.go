package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/mattn/go-runewidth"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/output"
)

// scriptError is an error at a place in SQL text.
type scriptError struct {
	error
	script string
	at     int // characters before the place
}

func (e scriptError) Unwrap() error { return e.error }

// locate ties an error to its place, given how many characters of the script precede its statement.
func locate(err error, script string, offset int) error {
	var coded *joinbus.Error
	if errors.As(err, &coded) && coded.Position > 0 {
		return scriptError{err, script, offset + coded.Position - 1}
	}
	return err
}

// excerptRadius is how many characters of a long line are shown on each side of the place.
const excerptRadius = 50

// excerpt returns the line that holds the place, above a caret that points at it.
func (e scriptError) excerpt() string {
	runes := []rune(e.script)
	at := min(e.at, len(runes))
	before, after := string(runes[:at]), string(runes[at:])
	label := fmt.Sprintf("  line %d: ", strings.Count(before, "\n")+1)
	before = before[strings.LastIndex(before, "\n")+1:]
	after, _, _ = strings.Cut(after, "\n")
	if head := []rune(before); len(head) > excerptRadius {
		before = "..." + string(head[len(head)-excerptRadius:])
	}
	plain := strings.NewReplacer("\t", " ", "\r", "")
	before = label + output.Harmless(plain.Replace(before))
	after = output.Harmless(plain.Replace(runewidth.Truncate(after, excerptRadius, "...")))
	return before + after + "\n" + strings.Repeat(" ", runewidth.StringWidth(before)) + "^\n"
}

func printError(w io.Writer, err error) {
	prefix := "joinbus: "
	for line := range strings.Lines(err.Error()) {
		fmt.Fprintln(w, prefix+output.Harmless(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  ")))
		prefix = "  "
	}
	var located scriptError
	if errors.As(err, &located) {
		fmt.Fprint(w, located.excerpt())
	}
}

// harmlessWriter escapes what a terminal would act on, line ends aside. Each write must hold whole characters.
type harmlessWriter struct{ terminal io.Writer }

func (h harmlessWriter) Write(data []byte) (int, error) {
	lines := strings.Split(string(data), "\n")
	for i, line := range lines {
		lines[i] = output.Harmless(line)
	}
	if _, err := io.WriteString(h.terminal, strings.Join(lines, "\n")); err != nil {
		return 0, err
	}
	return len(data), nil
}

// aligned lays cells out in columns.
func aligned(rows [][]string) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = output.Harmless(cell)
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush() // a builder takes any write
	return text.String()
}

func counted(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func rounded(elapsed time.Duration) time.Duration {
	if elapsed < 10*time.Millisecond {
		return elapsed.Round(100 * time.Microsecond)
	}
	return elapsed.Round(time.Millisecond)
}
