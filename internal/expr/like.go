package expr

import (
	"strings"
	"unicode/utf8"

	"github.com/joinbus/joinbus/internal/fault"
)

// Pattern is a compiled LIKE pattern. It is safe for concurrent use.
type Pattern struct {
	segments []segment // what lies between the % signs
}

// segment is the literal texts that lie between the _ signs, each of which stands for one character.
type segment []string

// CompileLike reads a LIKE pattern whose escape is a backslash.
func CompileLike(pattern string) (*Pattern, error) {
	p := &Pattern{}
	var current segment
	var literal []byte
	for i := 0; i < len(pattern); i++ {
		switch pattern[i] {
		case '%':
			p.segments = append(p.segments, append(current, string(literal)))
			current, literal = nil, nil
		case '_':
			current, literal = append(current, string(literal)), nil
		case '\\':
			if i++; i == len(pattern) {
				return nil, fault.New(fault.Data, "a LIKE pattern must not end with its escape character")
			}
			fallthrough
		default:
			literal = append(literal, pattern[i])
		}
	}
	p.segments = append(p.segments, append(current, string(literal)))
	return p, nil
}

// Required returns the longest text that every match contains.
func (p *Pattern) Required() string {
	longest := ""
	for _, s := range p.segments {
		for _, literal := range s {
			if len(literal) > len(longest) {
				longest = literal
			}
		}
	}
	return longest
}

// Prefix returns the text with which every match starts, and whether every text that starts so matches.
func (p *Pattern) Prefix() (prefix string, whole bool) {
	s := p.segments
	return s[0][0], len(s) == 2 && len(s[0]) == 1 && len(s[1]) == 1 && s[1][0] == ""
}

// Match reports whether the whole of text fits the pattern.
func (p *Pattern) Match(text string) bool {
	last := len(p.segments) - 1
	text, ok := p.segments[0].cutPrefix(text)
	if !ok || last == 0 {
		return ok && text == ""
	}
	text, ok = p.segments[last].cutSuffix(text)
	// Taking each segment's first occurrence leaves the most room for the rest.
	for i := 1; i < last && ok; i++ {
		text, ok = p.segments[i].cutThrough(text)
	}
	return ok
}

func (s segment) cutPrefix(text string) (string, bool) {
	text, ok := strings.CutPrefix(text, s[0])
	for i := 1; i < len(s) && ok; i++ {
		_, size := utf8.DecodeRuneInString(text)
		text, ok = strings.CutPrefix(text[size:], s[i])
		ok = ok && size > 0
	}
	return text, ok
}

func (s segment) cutSuffix(text string) (string, bool) {
	text, ok := strings.CutSuffix(text, s[len(s)-1])
	for i := len(s) - 2; i >= 0 && ok; i-- {
		_, size := utf8.DecodeLastRuneInString(text)
		text, ok = strings.CutSuffix(text[:len(text)-size], s[i])
		ok = ok && size > 0
	}
	return text, ok
}

// cutThrough returns what follows the segment's first occurrence.
func (s segment) cutThrough(text string) (string, bool) {
	for {
		at := strings.Index(text, s[0])
		if at < 0 {
			return "", false
		}
		if len(s) == 1 {
			return text[at+len(s[0]):], true
		}
		if rest, ok := s.cutPrefix(text[at:]); ok || at == len(text) {
			return rest, ok
		}
		_, size := utf8.DecodeRuneInString(text[at:])
		text = text[at+size:]
	}
}
