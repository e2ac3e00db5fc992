package expr

import (
	"strconv"
	"strings"
	"time"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

func timeFormatFunctions() []function {
	return []function{
		checked("to_char", "moment text -> text", texts(formatMoment)).failing(unlessValid(1, compileTemplate)),
		checked("to_timestamp", "text text -> timestamptz", ints(parseMoment)),
		checked("to_date", "text text -> date", ints(func(c *call) int64 {
			days, _ := scalar.FloorDiv(parseMoment(c), scalar.Day)
			return days
		})),
	}
}

// What a template can read from text.
const (
	unread = iota
	readYear
	readMonth
	readDay
	readDayOfYear
	readHour
	readMinute
	readSecond
	readMicros
	readAfternoon
	readZoneHour
	readZoneMinute
	readParts
)

// placeholder is a code in a template, such as YYYY or Mon.
type placeholder struct {
	code   string
	width  int
	value  func(days, clock int64) int64
	names  []string // spell the value, counted from 1
	target int
}

func ofDate(field string) func(int64, int64) int64 {
	compute := dateFields[field]
	return func(days, _ int64) int64 { return max(compute(days), -compute(days)) }
}

func ofClock(unit, period int64) func(int64, int64) int64 {
	return func(_, clock int64) int64 { return clock / unit % period }
}

func spellings(count, length int, name func(int) string) (names []string) {
	for i := range count {
		names = append(names, name(i)[:min(length, len(name(i)))])
	}
	return names
}

// placeholders lists a code before any that is a prefix of it.
var placeholders = func() []placeholder {
	month := func(i int) string { return time.Month(i + 1).String() }
	day := func(i int) string { return time.Weekday(i).String() }
	dayOfWeek := func(days, _ int64) int64 { return weekday(days+1) + 1 }
	hour12 := func(_, clock int64) int64 { return (clock/scalar.Hour+11)%12 + 1 }
	half := func(_, clock int64) int64 { return clock/(12*scalar.Hour) + 1 }
	zero, one := ofClock(1, 1), func(int64, int64) int64 { return 1 }
	return []placeholder{
		{"YYYY", 4, ofDate("year"), nil, readYear},
		{"YY", 2, func(days, _ int64) int64 { return max(eraYear(yearOf(days)), -eraYear(yearOf(days))) % 100 }, nil, readYear},
		{"IYYY", 4, ofDate("isoyear"), nil, unread},
		{"IW", 2, ofDate("week"), nil, unread},
		{"ID", 1, ofDate("isodow"), nil, unread},
		{"Q", 1, ofDate("quarter"), nil, unread},
		{"WW", 2, func(days, _ int64) int64 { return (dayOfYear(days) + 6) / 7 }, nil, unread},
		{"MONTH", 9, ofDate("month"), spellings(12, 9, month), readMonth},
		{"MON", 3, ofDate("month"), spellings(12, 3, month), readMonth},
		{"MM", 2, ofDate("month"), nil, readMonth},
		{"DAY", 9, dayOfWeek, spellings(7, 9, day), unread},
		{"DY", 3, dayOfWeek, spellings(7, 3, day), unread},
		{"DDD", 3, ofDate("doy"), nil, readDayOfYear},
		{"DD", 2, ofDate("day"), nil, readDay},
		{"D", 1, dayOfWeek, nil, unread},
		{"HH24", 2, ofClock(scalar.Hour, 24), nil, readHour},
		{"HH12", 2, hour12, nil, readHour},
		{"HH", 2, hour12, nil, readHour},
		{"MI", 2, ofClock(scalar.Minute, 60), nil, readMinute},
		{"SS", 2, ofClock(scalar.Second, 60), nil, readSecond},
		{"MS", 3, ofClock(1000, 1000), nil, readMicros},
		{"US", 6, ofClock(1, scalar.Second), nil, readMicros},
		{"AM", 2, half, []string{"AM", "PM"}, readAfternoon},
		{"PM", 2, half, []string{"AM", "PM"}, readAfternoon},
		{"TZH", 3, zero, nil, readZoneHour},
		{"OF", 3, zero, nil, readZoneHour},
		{"TZM", 2, zero, nil, readZoneMinute},
		{"TZ", 3, one, []string{"UTC"}, unread},
	}
}()

// templateItem is a placeholder as it was written, or literal text.
type templateItem struct {
	*placeholder
	text     string
	unpadded bool
	ordinal  bool // followed by th or TH
	suffixes string
}

func compileTemplate(template string) (items []templateItem, _ error) {
	for template != "" {
		var item templateItem
		if item.unpadded = hasPrefixFold(template, "FM"); item.unpadded {
			template = template[2:]
		}
		for i := range placeholders {
			if p := &placeholders[i]; item.placeholder == nil && hasPrefixFold(template, p.code) {
				item.placeholder, item.text, template = p, template[:len(p.code)], template[len(p.code):]
			}
		}
		switch {
		case item.placeholder != nil:
			if item.ordinal = item.names == nil && hasPrefixFold(template, "TH"); item.ordinal {
				item.suffixes, template = inCaseOf(template[:2], "thstndrd"), template[2:]
			}
		case strings.HasPrefix(template, `"`):
			item.text, template, _ = strings.Cut(template[1:], `"`)
		case template != "" && strings.ContainsRune("YIWJ", rune(template[0])):
			return nil, fault.New(fault.Data, "the date template code at %.20q is not supported; put literal text in double quotes", template)
		default:
			item.text, template = template[:skip(template, 1)], template[skip(template, 1):]
		}
		items = append(items, item)
	}
	return items, nil
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

// inCaseOf returns word in upper or lower case if all of model is.
func inCaseOf(model, word string) string {
	switch model {
	case strings.ToUpper(model):
		return strings.ToUpper(word)
	case strings.ToLower(model):
		return strings.ToLower(word)
	default:
		return word
	}
}

func formatMoment(c *call, out []byte) []byte {
	items, _ := compiled(c, c.text(1), compileTemplate)
	days, clock := scalar.FloorDiv(c.int(0), scalar.Day)
	for _, item := range items {
		if item.placeholder == nil {
			out = append(out, item.text...)
			continue
		}
		value, width := item.value(days, clock), item.width*vector.Bit(!item.unpadded)
		if item.names != nil {
			name := inCaseOf(item.text, item.names[value-1])
			out = appendRepeated(c, append(out, name...), " ", int64(width-len(name)))
			continue
		}
		if item.target == readZoneHour {
			out, width = append(out, '+'), 2
		}
		var buffer [20]byte
		digits := strconv.AppendInt(buffer[:0], value, 10)
		out = append(appendRepeated(c, out, "0", int64(width-len(digits))), digits...)
		if item.ordinal {
			ending := 2 * (value % 10) * bit(value%10 < 4 && value/10%10 != 1)
			out = append(out, item.suffixes[ending:ending+2]...)
		}
	}
	return out
}

// read takes the item's value from the start of text.
func (item templateItem) read(text string, beforeNumber bool) (value int64, rest string, ok bool) {
	for i, name := range item.names {
		if hasPrefixFold(text, name) {
			return int64(i + 1), text[len(name):], true
		}
	}
	signs := vector.Bit(item.target == readZoneHour && text != "" && (text[0] == '+' || text[0] == '-'))
	end := len(text) - len(strings.TrimLeft(text[signs:], "0123456789"))
	if beforeNumber || item.target == readMicros {
		end = min(end, item.width)
	}
	value, ok = scalar.ParseInt(text[:end])
	switch {
	case item.target == readMicros:
		value *= int64(scalar.Pow10(6 - end).Lo)
	case item.code == "YY" && end <= 2:
		value += 1900 + 100*bit(value < 70)
	case item.target == readZoneHour:
		// The lowest bit keeps the sign, which -00:30 would lose.
		value = 2*max(value, -value) + bit(strings.HasPrefix(text, "-"))
	}
	return value, text[min(end+2*vector.Bit(item.ordinal), len(text)):], ok && item.names == nil && end < 10
}

func parseMoment(c *call) int64 {
	items, ok := compiled(c, c.text(1), compileTemplate)
	parts := [readParts]int64{readMonth: 1, readDay: 1}
	text := c.text(0)
	for i, item := range items {
		if text = strings.TrimLeft(text, " "); text == "" || !ok {
			break
		}
		if item.placeholder == nil {
			// Any punctuation stands for any other, but never for a digit, a letter or an offset's sign.
			isSign := i+1 < len(items) && items[i+1].placeholder != nil && items[i+1].target == readZoneHour
			if hasPrefixFold(text, item.text) || len(item.text) == 1 && strings.ContainsRune("-/.,:;_", rune(text[0])) && !isSign {
				text = text[len(item.text):]
			}
			continue
		}
		beforeNumber := i+1 < len(items) && items[i+1].placeholder != nil && items[i+1].names == nil
		parts[item.target], text, ok = item.read(text, beforeNumber)
		// The ISO week codes would name a date, so they must not be skipped.
		ok = ok && item.code[0] != 'I' && item.code != "WW"
	}
	days, valid := scalar.MakeDate(int(parts[readYear]), int(parts[readMonth]), int(parts[readDay]))
	days += max(parts[readDayOfYear]-1, 0)
	if half := parts[readAfternoon]; half != 0 {
		ok = ok && parts[readHour] <= 12
		parts[readHour] = parts[readHour]%12 + 12*(half-1)
	}
	if !ok || !valid || yearOf(days) != int(parts[readYear]) || parts[readHour] > 23 || parts[readMinute] > 59 || parts[readSecond] > 59 ||
		parts[readZoneHour] > 31 || parts[readZoneMinute] > 59 {
		c.fail("%.80q is not a date of the form %.80q", c.text(0), c.text(1))
	}
	offset := (parts[readZoneHour]/2*scalar.Hour + parts[readZoneMinute]*scalar.Minute) * (1 - 2*(parts[readZoneHour]%2))
	return days*scalar.Day + parts[readHour]*scalar.Hour + parts[readMinute]*scalar.Minute + parts[readSecond]*scalar.Second + parts[readMicros] - offset
}
