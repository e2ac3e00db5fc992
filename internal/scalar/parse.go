package scalar

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// Parse reads text as PostgreSQL's cast to t does. The value may point into text.
func Parse(t vector.Type, text string) (vector.Value, error) {
	value, ok := parse(t, text)
	if ok {
		return value, nil
	}
	whole, scale, isNumber := DecimalShape(strings.TrimSpace(text))
	if isNumber && (t.Kind == vector.Decimal || t.Kind == vector.Float || t.Kind == vector.Int && scale == 0 && whole > 4) {
		return value, fault.New(fault.Data, "value %.80q is out of range for type %s", text, t)
	}
	return value, fault.New(fault.Data, "invalid input for type %s: %.80q", t, text)
}

func parse(t vector.Type, text string) (value vector.Value, ok bool) {
	if t.Class() != vector.TextClass {
		text = strings.TrimSpace(text)
	}
	switch t.Kind {
	case vector.Null:
	case vector.Text:
		value.Text, ok = text, true
	case vector.Bytes:
		value.Text, ok = parseBytes(text)
	case vector.Bool:
		truth, ok := ParseBool(text)
		return vector.Value{Int: int64(vector.Bit(truth))}, ok
	case vector.Int:
		value.Int, ok = ParseInt(text)
		ok = ok && FitsInt(value.Int, t.Bits)
	case vector.Float:
		value.Float, ok = ParseFloat(text, t.Bits)
	case vector.Decimal:
		digits, ok := ParseDecimal(text, t.Precision, t.Scale)
		return digits.Value(), ok
	case vector.Time:
		if value.Int, ok = ParseTime(text); ok || !strings.Contains(text, ":") {
			break
		}
		fallthrough
	case vector.Date, vector.Timestamp, vector.TimestampTZ:
		moment, ok := parseAnyTimestamp(text)
		return vector.Value{Int: moment.as(t.Kind)}, ok
	case vector.Interval:
		return ParseInterval(text, "second")
	case vector.List, vector.Struct:
		c := cursor{rest: text}
		value = c.nested(t)
		ok = c.done()
	}
	return value, ok
}

func (m Moment) as(kind vector.Kind) int64 {
	days, clock := FloorDiv(m.Local, Day)
	switch kind {
	case vector.Date:
		return days
	case vector.Time:
		return clock
	case vector.TimestampTZ:
		return m.UTC
	default:
		return m.Local
	}
}

// parseBytes reads \x and hexadecimal digits, or text in which \\ and \ooo are escapes.
func parseBytes(text string) (string, bool) {
	if digits, found := strings.CutPrefix(text, `\x`); found {
		decoded, err := hex.DecodeString(strings.ReplaceAll(digits, " ", ""))
		return string(decoded), err == nil
	}
	var out []byte
	for {
		plain, rest, found := strings.Cut(text, `\`)
		out = append(out, plain...)
		if !found {
			return string(out), true
		}
		if strings.HasPrefix(rest, `\`) {
			out, text = append(out, '\\'), rest[1:]
			continue
		}
		octal, err := strconv.ParseUint(rest[:min(3, len(rest))], 8, 8)
		if err != nil || len(rest) < 3 {
			return "", false
		}
		out, text = append(out, byte(octal)), rest[3:]
	}
}

// nested reads {a,b} or (a,b).
func (c *cursor) nested(t vector.Type) (value vector.Value) {
	list, closer := t.Kind == vector.List, brackets(t)[1]
	c.require(c.skip(brackets(t)[0]))
	if c.skipSpace(list); (list || len(t.Fields) == 0) && c.skip(closer) {
		return value
	}
	for more := true; more && !c.failed; more = c.skip(',') {
		if c.require(list || len(value.Items) < len(t.Fields)); !c.failed {
			c.skipSpace(list)
			value.Items = append(value.Items, c.member(memberType(t, len(value.Items)), list, closer))
			c.skipSpace(list)
		}
	}
	c.require(c.skip(closer) && (list || len(value.Items) == len(t.Fields)))
	return value
}

// skipSpace skips the space that lists ignore and structs keep.
func (c *cursor) skipSpace(list bool) {
	if list {
		c.rest = strings.TrimLeft(c.rest, " \t\r\n")
	}
}

func (c *cursor) member(t vector.Type, list bool, closer byte) vector.Value {
	if (t.Kind == vector.List || t.Kind == vector.Struct) && strings.HasPrefix(c.rest, brackets(t)[:1]) {
		return c.nested(t)
	}
	text, bare := c.memberText(list, closer)
	if bare && list {
		text = strings.TrimSpace(text)
		c.require(text != "" && !strings.Contains(text, "{"))
	}
	if bare && (text == "" || list && strings.EqualFold(text, "null")) {
		return vector.NullValue
	}
	value, ok := parse(t, text)
	c.require(ok)
	return value
}

// memberText reads up to the next comma or closer outside quotes. Bare text had no quotes or escapes.
func (c *cursor) memberText(list bool, closer byte) (text string, bare bool) {
	var out []byte
	quoted, bare := false, true
	for c.rest != "" && (quoted || c.rest[0] != ',' && c.rest[0] != closer) {
		switch {
		case c.skip('"'):
			if bare = false; quoted && !list && c.skip('"') {
				out = append(out, '"')
			} else if quoted = !quoted; !quoted {
				c.skipSpace(list)
			}
		case len(c.rest) > 1 && c.skip('\\'):
			bare = false
			fallthrough
		default:
			out, c.rest = append(out, c.rest[0]), c.rest[1:]
		}
	}
	return string(out), bare
}
