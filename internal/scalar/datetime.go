package scalar

import (
	"strings"
	"time"
)

// cursor reads text from the left, and remembers whether anything failed.
type cursor struct {
	rest   string
	failed bool
}

func (c *cursor) skip(char byte) bool {
	if c.rest == "" || c.rest[0] != char {
		return false
	}
	c.rest = c.rest[1:]
	return true
}

// skipWord skips a word in any case, and the space before it.
func (c *cursor) skipWord(word string) bool {
	rest := strings.TrimPrefix(c.rest, " ")
	if len(rest) < len(word) || !strings.EqualFold(rest[:len(word)], word) {
		return false
	}
	c.rest = rest[len(word):]
	return true
}

func (c *cursor) require(condition bool) { c.failed = c.failed || !condition }

func (c *cursor) done() bool { return !c.failed && c.rest == "" }

func (c *cursor) number(fewestDigits, mostDigits int) (value int) {
	n := 0
	for ; n < mostDigits && n < len(c.rest) && isDigit(c.rest[n]); n++ {
		value = value*10 + int(c.rest[n]-'0')
	}
	c.require(n >= fewestDigits)
	c.rest = c.rest[n:]
	return value
}

func (c *cursor) date(beforeChrist bool) int64 {
	year := c.number(4, 6)
	c.require(year > 0 && c.skip('-'))
	month := c.number(1, 2)
	c.require(c.skip('-'))
	if beforeChrist {
		year = 1 - year
	}
	days, ok := MakeDate(year, month, c.number(1, 2))
	c.require(ok)
	return days
}

// afterHours reads :MM[:SS[.fraction]], rounded to microseconds.
func (c *cursor) afterHours() int64 {
	c.require(c.skip(':'))
	minutes, seconds, tenths := c.number(1, 2), 0, 0
	if c.skip(':') {
		seconds = c.number(1, 2)
		if c.skip('.') {
			before := len(c.rest)
			tenths = c.number(1, 7)
			tenths *= int(powersOfTen[7-before+len(c.rest)].Lo)
			_, c.rest = cutDigits(c.rest)
		}
	}
	c.require(minutes < 60 && seconds <= 60)
	return int64(minutes)*Minute + int64(seconds)*Second + int64(tenths+5)/10
}

func (c *cursor) clock() int64 {
	hours := int64(c.number(1, 2))
	micros := c.afterHours()
	if c.rest != "" {
		if afternoon := c.skipWord("pm"); afternoon || len(c.rest) <= 3 && c.skipWord("am") || c.skipWord("am ") {
			c.require(hours <= 12)
			if hours %= 12; afternoon {
				hours += 12
			}
		}
	}
	micros += hours * Hour
	c.require(micros <= Day)
	return micros
}

// zone reads the rest as a zone, and returns the moment that local means there.
func (c *cursor) zone(local int64) int64 {
	c.skip(' ')
	if c.skip('Z') {
		return local
	}
	if offset, ok := ParseOffset(c.rest); ok {
		c.rest = ""
		return local - offset
	}
	zone, ok := Zone(c.rest)
	if c.require(ok); !ok {
		return 0
	}
	c.rest = ""
	return FromLocal(local, zone)
}

// ParseOffset reads ±HH, ±HHMM or ±HH:MM[:SS] as microseconds.
func ParseOffset(text string) (int64, bool) {
	rest, negative := cutSign(text)
	c := cursor{rest: rest}
	offset := int64(c.number(1, 2)) * Hour
	if len(c.rest) == 2 {
		minutes := c.number(2, 2)
		c.require(minutes < 60)
		offset += int64(minutes) * Minute
	} else if c.rest != "" {
		offset += c.afterHours()
	}
	c.require(len(rest) < len(text) && offset < 16*Hour)
	if negative {
		offset = -offset
	}
	return offset, c.done()
}

// ParseTime reads HH:MM[:SS[.fraction]] [AM|PM] as microseconds.
func ParseTime(text string) (int64, bool) {
	c := cursor{rest: text}
	micros := c.clock()
	return micros, c.done()
}

// Moment is a timestamp as it was written.
type Moment struct {
	Local   int64 // what a timestamp keeps: the zone is ignored
	UTC     int64 // what a timestamptz keeps
	HasZone bool
}

// ParseTimestamp reads an ISO date, then perhaps a space or T and a time, then perhaps an offset or a zone's name.
func ParseTimestamp(text string) (Moment, bool) {
	text, beforeChrist := strings.CutSuffix(text, " BC")
	c := cursor{rest: text}
	return c.moment(c.date(beforeChrist))
}

func (c *cursor) moment(days int64) (Moment, bool) {
	m := Moment{Local: days * Day}
	if len(c.rest) > 1 && isDigit(c.rest[1]) && (c.skip(' ') || c.skip('T') || c.skip('t')) {
		m.Local += c.clock()
	}
	m.UTC, m.HasZone = m.Local, c.rest != ""
	if m.HasZone && !c.failed {
		m.UTC = c.zone(m.Local)
	}
	return m, c.done() && ValidTimestamp(m.Local) && ValidTimestamp(m.UTC)
}

// PostgreSQL's other ways to write a date. As there, 1/2/2030 is in January.
var dateLayouts = []string{
	"2006/1/2", "2006.1.2", "20060102", "1/2/2006", "1-2-2006", "2006-Jan-2", "2-Jan-2006", "Jan-2-2006",
	"Jan 2 2006", "January 2 2006", "Jan 2, 2006", "January 2, 2006", "2 Jan 2006", "2 January 2006",
}

func parseAnyTimestamp(text string) (Moment, bool) {
	if m, ok := ParseTimestamp(text); ok || strings.EqualFold(text, "epoch") {
		if !ok {
			m = Moment{}
		}
		return m, true
	}
	for _, layout := range dateLayouts {
		words := strings.Count(layout, " ") + 1
		parts := strings.SplitN(text, " ", words+1)
		date := strings.Join(parts[:min(words, len(parts))], " ")
		if parsed, err := time.Parse(layout, date); err == nil && parsed.Year() > 0 {
			c := cursor{rest: text[len(date):]}
			return c.moment(parsed.Unix() / (Day / Second))
		}
	}
	return Moment{}, false
}

func appendTwoDigits(out []byte, separator byte, value int) []byte {
	return append(out, separator, byte('0'+value/10), byte('0'+value%10))
}

func appendCivil(out []byte, days int64) (text []byte, era string) {
	year, month, day := Civil(days)
	if year < 1 {
		year, era = 1-year, " BC"
	}
	return appendTwoDigits(appendTwoDigits(appendPadded(out, uint64(year), 4), '-', month), '-', day), era
}

// AppendDate appends YYYY-MM-DD.
func AppendDate(out []byte, days int64) []byte {
	out, era := appendCivil(out, days)
	return append(out, era...)
}

// AppendTime appends HH:MM:SS and any fraction of a second.
func AppendTime(out []byte, micros int64) []byte {
	size := uint64(micros)
	if micros < 0 {
		out, size = append(out, '-'), -size
	}
	out = appendPadded(out, size/Hour, 2)
	out = appendTwoDigits(appendTwoDigits(out, ':', int(size/Minute%60)), ':', int(size/Second%60))
	if size%Second == 0 {
		return out
	}
	out = appendPadded(append(out, '.'), size%Second, 6)
	for out[len(out)-1] == '0' {
		out = out[:len(out)-1]
	}
	return out
}

// AppendTimestamp appends a date, the separator, a time and the zone. PostgreSQL
// writes ' ' and "" or "+00"; RFC 3339 has 'T' and "Z".
func AppendTimestamp(out []byte, micros int64, separator byte, zone string) []byte {
	days, clock := FloorDiv(micros, Day)
	out, era := appendCivil(out, days)
	return append(append(AppendTime(append(out, separator), clock), zone...), era...)
}
