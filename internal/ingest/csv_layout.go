package ingest

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/joinbus/joinbus/internal/fault"
)

const (
	sampleRecords = 200
	maxTitleLines = 30
	separators    = "\t;,|" // in order of preference
)

// layout is where a CSV file's table is, and how it is written.
type layout struct {
	dialect
	header    []string // trimmed; all empty if the file has none
	top, data int      // where the table and its first row start
	title     string   // what was skipped above the table, unasked
}

// sampled describes one of a file's first records.
type sampled struct {
	start, width, filled int
	values               uint64 // a bit for each cell that is a number or a date, which names rarely are
	words                uint64 // and for each that could be a name
	indexed              bool   // only the first cell is empty, as in a data frame's header
}

// findLayout looks at the start of a file.
func findLayout(head chunk, name string, options *Options) (layout, error) {
	text, start, candidates := head.text, 0, separators
	for range min(options.Skip, len(text)) {
		start = afterLineEnd(text, cellEnd(text, start, '\n'))
	}
	if end := cellEnd(text, start, '\n'); end-start == len("sep=;") && strings.EqualFold(text[start:end-1], "sep=") {
		candidates, start = text[end-1:end], afterLineEnd(text, end)
	} else if extension(name) == ".tsv" {
		candidates = "\t"
		if !strings.Contains(text, "\t") && strings.ContainsAny(text[start:end], separators) {
			candidates = separators
		}
	}
	if options.Separator != "" {
		candidates = options.Separator
	}
	l, records := chooseDialect(text, start, candidates, options.Quotes)
	if len(records) > 0 {
		start = records[firstFilled(records)].start
		l.top = start
		if !options.NoHeader && options.Skip == 0 {
			l.top = records[findHeader(records)].start
		}
		l.title = strings.Trim(text[start:l.top], string(l.separator)+" \r\n")
	} else {
		l.top = start
	}
	s := csvScanner{dialect: l.dialect, text: text, at: l.top}
	if strings.TrimSpace(text[l.top:]) == "" {
		l.data = len(text)
		return l, nil
	}
	if err := s.next(); err != nil {
		return l, head.errorAt(l.top, err)
	}
	if len(s.cells) > maxColumns || !s.more() && !head.last {
		return l, head.errorAt(l.top, fault.New(fault.TooLarge, "the first row has more than %d cells or %d bytes", maxColumns, len(text)))
	}
	l.header, l.data = make([]string, len(s.cells)), l.top
	for i := 0; i < len(s.cells) && !options.NoHeader; i++ {
		l.header[i], l.data = strings.Clone(strings.TrimSpace(s.value(s.cells[i]))), s.at
	}
	l.title = strings.Clone(l.title)
	return l, nil
}

// chooseDialect picks the separator that gives the most records of one width.
func chooseDialect(text string, start int, candidates, quotes string) (best layout, records []sampled) {
	bestCount, bestWidth := 0, 0
	plain := dialect{separator: candidates[0], backslash: quotes == "backslash", unquoted: quotes == "none"}
	for _, separator := range []byte(candidates) {
		d := plain
		d.separator = separator
		d.padded = separator != ' ' && isPadded(d, text, start)
		sample := sampleOf(d, text, start)
		if width, count := usualWidth(sample); count > bestCount || count == bestCount && width > bestWidth {
			best.dialect, records, bestCount, bestWidth = d, sample, count, width
		}
	}
	if bestCount == 0 { // one column, or rows that will be reported as uneven
		first := text[start:cellEnd(text, start, '\n')]
		best.dialect = plain
		if at := strings.IndexAny(first, candidates); at >= 0 && first[0] != '"' {
			best.separator = first[at]
		} else if strings.Contains(candidates, ",") {
			best.separator = ','
		}
		records = sampleOf(best.dialect, text, start)
	}
	return best, records
}

// isPadded reports whether a space follows every separator in the first records, except before empty or quoted cells.
func isPadded(d dialect, text string, start int) bool {
	d.padded = true
	s, spaces := csvScanner{dialect: d, text: text, at: start}, false
	for n := 0; n < sampleRecords && s.more() && s.next() == nil; n++ {
		for _, c := range s.cells[1:] {
			opening := int(c.start)
			if c.quoted {
				opening--
			}
			if text[opening-1] == ' ' {
				spaces = true
			} else if c.end > c.start && !c.quoted {
				return false
			}
		}
	}
	return spaces
}

func sampleOf(d dialect, text string, start int) (records []sampled) {
	s := csvScanner{dialect: d, text: text, at: start}
	for len(records) < sampleRecords && s.more() && s.next() == nil {
		r := sampled{start: s.start, width: len(s.cells), filled: s.filled(0)}
		r.indexed = r.filled == r.width-1 && s.filled(1) == r.filled
		r.values = valueCells(&s)
		for i := 0; i < len(s.cells) && len(records) < maxTitleLines; i++ {
			first, _ := utf8.DecodeRuneInString(s.raw(s.cells[i]))
			if unicode.IsLetter(first) && !noValue.MatchString(s.raw(s.cells[i])) {
				r.words |= 1 << i
			}
		}
		records = append(records, r)
	}
	return records
}

// valueCells marks a record's numbers and dates, unless all are years or days in order, which head the columns of a cross table.
func valueCells(s *csvScanner) (values uint64) {
	var periods []string
	others := false
	for i, c := range s.cells {
		if text := s.raw(c); looksLikeValue(text) {
			values |= 1 << min(i, 63)
			periods, others = append(periods, text), others || !period.MatchString(text)
		}
	}
	if len(periods) > 1 && periods[0] > periods[1] {
		slices.Reverse(periods)
	}
	if !others && len(periods) > 1 && slices.IsSorted(periods) && len(periods) == len(slices.Compact(periods)) {
		return 0
	}
	return values
}

var (
	period  = regexp.MustCompile(`^(19|20)\d\d(-\d\d-\d\d)?$`)
	noValue = regexp.MustCompile(`(?i)^(n/?a|nan|null|none|inf)$`)
)

func looksLikeValue(text string) bool {
	_, _, _, number := plainNumber(text)
	_, date := plainDate(text)
	return number || date
}

func firstFilled(records []sampled) int {
	return max(slices.IndexFunc(records, func(r sampled) bool { return r.filled > 0 }), 0)
}

// usualWidth returns the commonest width above one and how many records have it, if they look like a table.
func usualWidth(records []sampled) (width, count int) {
	counts := map[int]int{}
	for _, r := range records {
		if r.filled > 0 && r.width > 1 {
			if counts[r.width]++; counts[r.width] > count || counts[r.width] == count && r.width > width {
				width, count = r.width, counts[r.width]
			}
		}
	}
	top := slices.IndexFunc(records, func(r sampled) bool { return r.filled > 0 && r.width == width })
	if top < 0 || top > maxTitleLines {
		return 0, 0
	}
	below := 0
	for _, r := range records[top:] {
		below += min(r.filled, 1)
	}
	if above := top - firstFilled(records); 2*count < below || above > 0 && count <= above && records[top-1].filled > 0 {
		return 0, 0
	}
	return width, count
}

// findHeader passes over a title, export details or group names: rows much shorter
// than the table's, or shorter and set off by an empty row.
func findHeader(records []sampled) int {
	first := firstFilled(records)
	width, _ := usualWidth(records)
	fullest := 0
	for _, r := range records {
		if r.width == width {
			fullest = max(fullest, r.filled)
		}
	}
	header, titleEnded := first, false
	for i := first; i < min(len(records), maxTitleLines) && width > 0; i++ {
		r := records[i]
		full := r.width == width && (r.filled == fullest || r.indexed)
		setOff := i > first && records[i-1].filled == 0
		if r.width == width && r.values == 0 && (full && setOff || !titleEnded && (full || 2*r.filled > fullest)) {
			header = i
		}
		if titleEnded = titleEnded || 2*r.filled > fullest; full {
			break
		}
	}
	return belowWideTitle(records, header)
}

// belowWideTitle returns the first record, unless the header is plainly a later one: that follows an
// empty row or is fuller, and in some column only text is above it and only values are below.
func belowWideTitle(records []sampled, first int) int {
	var above uint64
	for i := first + 1; i < min(len(records)-2, maxTitleLines); i++ {
		r, before := records[i], records[i-1]
		above |= before.values
		setOff := before.filled == 0 && (r.width > 1 || i == first+2) // in one column, an empty row is also a NULL
		if r.filled == 0 || r.values != 0 || !setOff && (i > first+1 || r.filled <= before.filled || before.indexed) {
			continue
		}
		typed := r.words &^ above & records[i+1].values & records[i+2].values
		for _, below := range records[i+1:] {
			if below.filled > 0 {
				typed &= below.values
			}
		}
		if typed != 0 && r.filled >= records[i+1].filled {
			return i
		}
	}
	return first
}
