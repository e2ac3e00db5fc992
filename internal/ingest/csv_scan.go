package ingest

import (
	"strings"

	"github.com/joinbus/joinbus/internal/fault"
)

// dialect is how a CSV file sets its cells apart.
type dialect struct {
	separator byte
	padded    bool // spaces after a separator belong to no cell
	backslash bool // inside quotes, \" is a quote and \\ a backslash
	unquoted  bool // a quote is a character like any other
}

// cell is a place in the scanned text, without any quotes around it.
type cell struct {
	start, end int32
	quoted     bool
	escaped    bool // it holds doubled quotes, or backslashes that stand before one
}

// csvScanner reads records one after another.
type csvScanner struct {
	dialect
	text  string
	at    int
	start int // of the current record
	cells []cell
}

func (s *csvScanner) more() bool { return s.at < len(s.text) }

func (s *csvScanner) raw(c cell) string { return s.text[c.start:c.end] }

// value returns a cell's text with its escapes undone.
func (s *csvScanner) value(c cell) string {
	if c.escaped {
		return s.unescape(s.raw(c))
	}
	return s.raw(c)
}

var backslashes = strings.NewReplacer(`\"`, `"`, `\\`, `\`)

func (d dialect) unescape(text string) string {
	if d.backslash {
		return backslashes.Replace(text)
	}
	return strings.ReplaceAll(text, `""`, `"`)
}

// next reads one record into cells.
func (s *csvScanner) next() error {
	text, at, cells := s.text, s.at, s.cells[:0]
	s.start = at
	for {
		for s.padded && at < len(text) && text[at] == ' ' {
			at++
		}
		c := cell{start: int32(at)}
		if at < len(text) && text[at] == '"' && !s.unquoted {
			var err error
			if c, at, err = s.quotedCell(at); err != nil {
				return err
			}
		} else {
			at = cellEnd(text, at, s.separator)
			c.end = int32(at)
		}
		cells = append(cells, c)
		if at == len(text) || text[at] != s.separator {
			break
		}
		at++
	}
	s.cells, s.at = cells, afterLineEnd(text, at)
	return nil
}

// afterLineEnd steps over the LF, CR or CRLF at a place.
func afterLineEnd(text string, at int) int {
	if strings.HasPrefix(text[at:], "\r\n") {
		return at + 2
	}
	return min(at+1, len(text))
}

// cellEnd finds the next separator or line end.
func cellEnd(text string, at int, separator byte) int {
	return findOnLine(text, at, separator, separator)
}

// closingQuote returns the quote that closes the one at open, or -1.
func (d dialect) closingQuote(text string, open int) (closing int, escaped bool) {
	if d.backslash {
		return unescapedQuote(text, open+1)
	}
	for at := open + 1; ; at, escaped = at+2, true {
		n := strings.IndexByte(text[at:], '"')
		if n < 0 {
			return -1, false
		}
		if at += n; at+1 == len(text) || text[at+1] != '"' {
			return at, escaped
		}
	}
}

func unescapedQuote(text string, at int) (quote int, escaped bool) {
	for ; at < len(text); at++ {
		switch text[at] {
		case '"':
			return at, escaped
		case '\\':
			at, escaped = at+1, true
		}
	}
	return -1, false
}

const quotesAdvice = `add --quotes backslash if the file writes \" inside quotes, or --quotes none if it quotes no cell`

func (s *csvScanner) quotedCell(open int) (c cell, end int, err error) {
	closing, escaped := s.closingQuote(s.text, open)
	if closing < 0 {
		return c, 0, fault.New(fault.Data, "a quote is never closed; %s", quotesAdvice)
	}
	if end = closing + 1; end < len(s.text) && s.text[end] != s.separator {
		end = cellEnd(s.text, end, s.separator)
	}
	if end == closing+1 || strings.TrimLeft(s.text[closing+1:end], " ") == "" {
		return cell{start: int32(open + 1), end: int32(closing), quoted: true, escaped: escaped}, end, nil
	}
	// In "Best" pizza, the quotes are part of the text.
	if cellEnd(s.text, open, s.separator) == end && s.text[closing-1] != '\\' {
		return cell{start: int32(open), end: int32(end)}, end, nil
	}
	return c, 0, fault.New(fault.Data, "text follows a closing quote in %.60q; %s", s.text[open:end], quotesAdvice)
}

// filled counts the current record's cells that hold more than spaces.
func (s *csvScanner) filled(from int) (n int) {
	for _, c := range s.cells[min(from, len(s.cells)):] {
		if strings.TrimSpace(s.raw(c)) != "" {
			n++
		}
	}
	return n
}

// opensCell reports whether the quote at a place outside quotes starts a cell.
func (d dialect) opensCell(text string, quote int) bool {
	for d.padded && quote > 0 && text[quote-1] == ' ' {
		quote--
	}
	return quote == 0 || text[quote-1] == d.separator || text[quote-1] == '\n' || text[quote-1] == '\r'
}

// recordEnd returns the end of the record that holds the place from, or -1 if text ends first.
// The search for quotes begins at start, where a record does.
func (d dialect) recordEnd(text string, start, from int) int {
	for at, end := start, -1; ; {
		if end < at {
			end = max(from, at)
			n := strings.IndexAny(text[end:], "\r\n")
			if end += n; n < 0 || end == len(text)-1 { // an LF may be still to come
				return -1
			}
		}
		n := strings.IndexByte(text[at:end], '"')
		if n < 0 || d.unquoted {
			return afterLineEnd(text, end)
		}
		if at += n; d.opensCell(text, at) {
			if at, _ = d.closingQuote(text, at); at < 0 {
				return -1
			}
		}
		at++
	}
}
