package ingest

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// jsonScanner reads JSON without copying it. After its first error it is at the
// end of the text, so loops end by themselves.
type jsonScanner struct {
	text    string
	at      int
	depth   int
	err     error
	errorAt int
	decoded []byte // the strings that had escapes; only appended to
}

func (s *jsonScanner) fail(err error) {
	if s.err == nil {
		s.err, s.errorAt = err, s.at
	}
	s.at = len(s.text)
}

func (s *jsonScanner) expected(what string) {
	if s.at == len(s.text) {
		s.fail(fault.New(fault.Data, "the JSON ends where %s should follow; is it cut short?", what))
		return
	}
	s.fail(fault.New(fault.Data, "invalid JSON: expected %s but found %.20q", what, s.text[s.at:cellEnd(s.text, s.at, '\n')]))
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t') }

// peek skips spaces and returns the next byte, or 0 at the end.
func (s *jsonScanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; !isSpace(c) {
			return c
		}
	}
	return 0
}

// enter steps into the array or object that peek found, and reports whether it has an item.
func (s *jsonScanner) enter(closer byte) bool {
	if s.depth++; s.depth > vector.MaxNesting+1 {
		s.fail(fault.New(fault.TooLarge, "arrays and objects nest more than %d deep", vector.MaxNesting))
		return false
	}
	s.at++
	return !s.leave(closer)
}

func (s *jsonScanner) leave(closer byte) bool {
	if s.peek() != closer {
		return false
	}
	s.at++
	s.depth--
	return true
}

// more follows an item, and reports whether another comes. A comma may follow the last.
func (s *jsonScanner) more(closer byte) bool {
	if s.at+1 < len(s.text) && s.text[s.at] == ',' && s.text[s.at+1] == '"' {
		s.at++
		return true
	}
	if s.peek() == ',' {
		s.at++
		return !s.leave(closer)
	}
	if !s.leave(closer) && s.err == nil {
		s.expected("a comma or " + string(closer))
	}
	return false
}

// key reads a member's name and its colon.
func (s *jsonScanner) key() string {
	if s.peek() != '"' {
		s.expected("a name in double quotes")
		return ""
	}
	name := s.str()
	if s.peek() != ':' {
		s.expected("a colon")
		return ""
	}
	s.at++
	return name
}

// sameKey steps over a key and its colon if they are spelled as before. Keys
// mostly come in one order, so this saves decoding them and looking them up.
func (s *jsonScanner) sameKey(before string) bool {
	if before == "" || !strings.HasPrefix(s.text[s.at:], before) {
		return false
	}
	s.at += len(before)
	return true
}

// str reads the string that peek found.
func (s *jsonScanner) str() string {
	text, start, first := s.text, s.at+1, -1
	for at := start; ; {
		switch at = findOnLine(text, at, '"', '\\'); {
		case at+1 < len(text) && text[at] == '\\':
			if first < 0 {
				first = len(s.decoded)
			}
			s.decoded = append(s.decoded, text[start:at]...)
			r, size := unescape(text[at:])
			if size == 0 {
				s.fail(fault.New(fault.Data, "invalid JSON: %.6q is not an escape", text[at:]))
				return ""
			}
			s.decoded = utf8.AppendRune(s.decoded, r)
			at += size
			start = at
		case at == len(text) || text[at] != '"':
			s.fail(fault.New(fault.Data, "invalid JSON: a string is not closed on its line"))
			return ""
		case first < 0:
			s.at = at + 1
			return text[start:at]
		default:
			s.at, s.decoded = at+1, append(s.decoded, text[start:at]...)
			return view(s.decoded[first:])
		}
	}
}

// unescape reads the escape that starts text. Its size is 0 if there is none.
func unescape(text string) (r rune, size int) {
	if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
		return rune("\"\\/\b\f\n\r\t"[i]), 2
	}
	const unitSize = len(`\u0000`)
	unit := func(text string) (rune, bool) {
		if len(text) < unitSize || !strings.HasPrefix(text, `\u`) {
			return 0, false
		}
		code, err := strconv.ParseUint(text[2:unitSize], 16, 16)
		return rune(code), err == nil
	}
	r, ok := unit(text)
	if !ok {
		return 0, 0
	}
	if utf16.IsSurrogate(r) {
		low, _ := unit(text[unitSize:])
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, 2 * unitSize
		}
	}
	return r, unitSize
}

var inLiteral = func() (in [256]bool) {
	for c := range in {
		in[c] = isDigit(byte(c)) || c|' ' >= 'a' && c|' ' <= 'z' || c == '.' || c == '-' || c == '+'
	}
	return in
}()

// literal reads a number, true, false or null. NaN and Infinity count, since Python writes them.
func (s *jsonScanner) literal() string {
	end := s.at
	for end < len(s.text) && inLiteral[s.text[end]] {
		end++
	}
	if end == s.at {
		s.expected("a value")
		return "null"
	}
	text := s.text[s.at:end]
	s.at = end
	return text
}

// checkLiteral fails unless the text that literal just returned is one.
func (s *jsonScanner) checkLiteral(text string) {
	if _, _, _, ok := plainNumber(text); ok || text == "null" || text == "true" || text == "false" {
		return
	}
	if _, ok := respell(make([]byte, 0, 64), text, '.'); !ok || strings.HasSuffix(text, "-") {
		s.at -= len(text)
		s.expected("a value")
	}
}

// skip reads any value, and returns its JSON.
func (s *jsonScanner) skip() string {
	first, start := s.peek(), s.at
	switch first {
	case '"':
		s.str()
	case '[':
		for more := s.enter(']'); more; more = s.more(']') {
			s.skip()
		}
	case '{':
		for more := s.enter('}'); more; more = s.more('}') {
			s.key()
			s.skip()
		}
	default:
		s.checkLiteral(s.literal())
	}
	return s.text[start:s.at]
}

// lineBoundary finds a line end between } and {, which valid JSON has only between records.
func lineBoundary(text string, from int) int {
	end := from + strings.IndexByte(text[from:], '\n')
	if end < from || !strings.HasSuffix(strings.TrimRight(text[:end], " \r"), "}") || !strings.HasPrefix(text[end+1:], "{") {
		return -1
	}
	return end + 1
}

// objectBoundary finds the end of an outermost object by counting braces from the start.
func objectBoundary(text string, from int) int {
	for at, depth := 0, 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			for at++; at < len(text) && text[at] != '"' && text[at] != '\n'; at++ {
				if text[at] == '\\' {
					at++
				}
			}
		case '{':
			depth++
		case '}':
			if depth--; depth <= 0 && at >= from {
				return at + 1
			}
		}
	}
	return -1
}
