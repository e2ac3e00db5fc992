package outside

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// example is a fenced block that runs.
type example struct {
	line           int
	language, code string
	fails          bool
	prints         *string // nil if the page does not say
}

var (
	runnable = []string{"sh", "sql", "go", "js"}
	inert    = []string{"text", "json", "yaml", "conf"}

	notRun  = regexp.MustCompile(`^\s*<!-- not run: \S.* -->$`)
	address = regexp.MustCompile(`\b(?:nats|tls|https?|postgres)://(?:[^\s/@]*@)?([\w.-]+)`)
	// listening matches an address on every interface.
	listening = regexp.MustCompile(`\b0\.0\.0\.0:|listen[ =]:`)
)

// parsePage returns a page's examples. Every block must run, or say why it does not.
func parsePage(text string) (examples []*example, err error) {
	lines := strings.Split(text, "\n")
	var latest *example // the block before this one, if it runs
	for at := 0; at < len(lines); at++ {
		indent, info, fenced := strings.Cut(lines[at], "```")
		if !fenced || strings.TrimSpace(indent) != "" {
			continue
		}
		length := slices.Index(lines[at+1:], indent+"```")
		if length < 0 {
			return nil, fmt.Errorf("line %d: the block does not end", at+1)
		}
		e := &example{line: at + 1}
		for _, line := range lines[at+1 : at+1+length] {
			e.code += strings.TrimPrefix(line, indent) + "\n"
		}
		e.language, e.fails = strings.CutSuffix(info, " fails")
		var problem error
		previous := latest
		switch latest = nil; {
		case at > 0 && notRun.MatchString(lines[at-1]), slices.Contains(inert, info):
		case info == "text output" && previous != nil:
			previous.prints = &e.code
		case info == "text output":
			problem = errors.New("no example that runs comes before this output")
		case slices.Contains(runnable, e.language):
			latest, examples, problem = e, append(examples, e), staysLocal(e.code)
		default:
			problem = fmt.Errorf("the block's language must be one of %v, which run, or of %v", runnable, inert)
		}
		if problem != nil {
			err = errors.Join(err, fmt.Errorf("line %d: %w", e.line, problem))
		}
		at += length + 1
	}
	return examples, err
}

func staysLocal(code string) error {
	for _, match := range address.FindAllStringSubmatch(code, -1) {
		if host := match[1]; host != "127.0.0.1" && host != "localhost" {
			return fmt.Errorf("the example would reach %s; use 127.0.0.1, or mark it as not run", host)
		}
	}
	if listening.MatchString(code) {
		return errors.New("the example would listen beyond loopback; use 127.0.0.1, or mark it as not run")
	}
	return nil
}

var spaceAtLineEnd = regexp.MustCompile(`(?m)[ \t]+$`)

// printsAs compares output with what a page shows, in which ... stands for any text.
func printsAs(got, shown string) bool {
	tidy := func(text string) string { return strings.Trim(spaceAtLineEnd.ReplaceAllString(text, ""), "\n") }
	pattern := strings.ReplaceAll(regexp.QuoteMeta(tidy(shown)), `\.\.\.`, `.*`)
	return regexp.MustCompile(`(?s)^` + pattern + `$`).MatchString(tidy(got))
}

func TestNoBlockIsMissed(t *testing.T) {
	for _, c := range []struct {
		page     string
		examples int
		problem  string
	}{
		{"~sh\ntrue\n~\n~text output\n~\n~json\n~\n- item\n  ~sql fails\n  x\n  ~", 2, ""},
		{"<!-- not run: it needs a cluster -->\n~sh\nkubectl get pods\n~", 0, ""},
		{"<!-- not run: -->\n~bash\n~", 0, "language"},
		{"~\nSELECT 1\n~", 0, "language"},
		{"~text\n~\n~text output\n~", 0, "no example"},
		{"~sh\ntrue", 0, "does not end"},
		{"~sh\njoinbus status -s nats://u:p@nats.example:4222\n~", 1, "would reach nats.example"},
		{"~sh\njoinbus serve --listen :4222\n~", 1, "beyond loopback"},
	} {
		examples, err := parsePage(strings.ReplaceAll(c.page, "~", "```"))
		if len(examples) != c.examples || (err == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(err), c.problem) {
			t.Errorf("%q: %d examples, error %v", c.page, len(examples), err)
		}
	}
}

func TestOutputIsCompared(t *testing.T) {
	for shown, want := range map[string]bool{
		"n\n42 rows in 3ms": true, "n\n42 rows in ...\n": true, "...3ms": true,
		"n\n43 rows in ...": false, "n": false, "n\n4. rows in 3ms": false, "": false,
	} {
		if printsAs("n  \n42 rows in 3ms\n", shown) != want {
			t.Errorf("%q: want %v", shown, want)
		}
	}
}
