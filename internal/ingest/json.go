package ingest

import (
	"slices"
	"strings"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// jsonFormat reads one file of objects, one after another or in an array.
type jsonFormat struct {
	options *Options
	array   bool
}

func (f *jsonFormat) begin(c *chunker, file *file) error {
	f.options, file.separator = file.options, ','
	s := jsonScanner{text: c.pending().text}
	for range min(f.options.Skip, len(s.text)) {
		s.at = afterLineEnd(s.text, cellEnd(s.text, s.at, '\n'))
	}
	if f.array = s.peek() == '['; f.array {
		s.at++
	}
	c.skip(s.at)
	return nil
}

func (f *jsonFormat) boundary(text string, from int) int {
	if end := lineBoundary(text, from); end >= 0 {
		return end
	}
	return objectBoundary(text, from)
}

// records calls record at the start of each object.
func (f *jsonFormat) records(c chunk, s *jsonScanner, record func()) error {
	for closed := false; s.err == nil; {
		switch next := s.peek(); {
		case s.at == len(s.text) && (closed || !f.array || !c.last):
			return nil
		case closed:
			s.expected("nothing after the array")
		case next == '{':
			record()
		case next == ',':
			s.at++
		case next == ']' && f.array && c.last:
			s.at, closed = s.at+1, true
		case s.at == len(s.text):
			s.expected("]")
		default:
			s.expected("an object, which becomes a row,")
		}
	}
	return c.errorAt(s.errorAt, s.err)
}

func (f *jsonFormat) columns(root *shape) []*shape { return root.members }

// jsonSurvey finds the shape of one chunk's records.
type jsonSurvey struct {
	jsonScanner
	*observer
	options          *Options
	dates            readings
	isoOnly          bool // other spellings of dates are text, since no option can settle their order
	objects, members int
}

func (f *jsonFormat) survey(o *observer) (*shape, error) {
	s := &jsonSurvey{jsonScanner: jsonScanner{text: o.chunk.text}, observer: o, options: f.options, dates: f.options.allowed() & asDate}
	root := &shape{}
	return root, f.records(o.chunk, &s.jsonScanner, func() { s.object(root) })
}

func (s *jsonSurvey) value(into *shape) {
	switch next := s.peek(); {
	case into.opaque:
		s.skip()
	case next == '{':
		into.isStruct = true
		s.object(into)
	case next == '[':
		if into.element == nil {
			into.element = &shape{}
		}
		for more := s.enter(']'); more; more = s.more(']') {
			s.value(into.element)
		}
	case next == '"':
		// A string stays text even if it holds a number: its writer chose the quotes.
		if text := s.str(); !into.evidence.hopeless() && !slices.Contains(s.options.Nulls, text) {
			if s.isoOnly && !startsWithDate(text) && strings.TrimSpace(text) != "" {
				into.evidence.odd++
			} else {
				s.observe(&into.evidence, text, s.dates, s.at)
			}
		}
	default:
		if text := s.literal(); text != "null" {
			typed := into.evidence.typed
			if s.observe(&into.evidence, text, asBool|asPoint, s.at); into.evidence.typed == typed || !isDigit(text[len(text)-1]) {
				s.checkLiteral(text)
			}
		}
	}
}

func (s *jsonSurvey) object(into *shape) {
	s.objects++
	object, position := s.objects, 0
	for more := s.enter('}'); more; more = s.more('}') {
		if position >= len(into.members) || !s.sameKey(into.members[position].keyText) {
			position = s.findMember(into)
		}
		member := into.members[position]
		if member.seenIn == object {
			s.fail(repeatedKey(member.name))
		}
		member.seenIn = object
		s.value(member)
		position++
	}
}

// findMember reads a key, and returns the position of its member.
func (s *jsonSurvey) findMember(into *shape) int {
	start := s.at
	name := s.key()
	position, added := into.member(name)
	member := into.members[position]
	if member.keyText = s.text[start:s.at]; added {
		member.opaque = s.depth == 1 && s.options.wantsText(name)
		if s.members++; s.members > maxMembers {
			s.fail(errTooManyKeys)
		}
	}
	return position
}

var errTooManyKeys = fault.New(fault.TooLarge,
	"the objects have more than %d different keys; to keep a column as JSON, declare it with --columns 'NAME text'", maxMembers)

func repeatedKey(name string) error {
	return fault.New(fault.Data, "the key %q appears twice in one object", name)
}

// jsonConverter adds JSON values to builders.
type jsonConverter struct {
	jsonScanner
	nulls  []string
	places int // how many entries of vectors the lists have filled
	// partial passes over the members that the type lacks, and anyCase first looks for them in another letter case.
	partial, anyCase bool
}

func (f *jsonFormat) convert(c chunk, out *batcher) error {
	s := &jsonConverter{jsonScanner: jsonScanner{text: c.text}, nulls: f.options.Nulls}
	return f.records(c, &s.jsonScanner, func() {
		start := s.at
		s.places = 0
		s.members(out.columns, out.file.keys, out.rows)
		if s.err == nil {
			if err := out.endRow(s.places); err != nil {
				s.at = start
				s.fail(err)
			}
		}
	})
}

// addJSON adds a list or struct that a cell spells as JSON.
func addJSON(b *builder, text string) error {
	s := jsonConverter{jsonScanner: jsonScanner{text: text}}
	if s.value(b); s.peek() != 0 {
		s.expected("nothing more")
	}
	return s.err
}

func (s *jsonConverter) value(b *builder) {
	var err error
	switch next, kind := s.peek(), b.v.Type.Kind; {
	case next == '{' && kind == vector.Struct:
		s.members(b.members, b.names, b.v.Len)
		b.v.Len++
	case next == '[' && kind == vector.List:
		for more := s.enter(']'); more; more = s.more(']') {
			if s.places += b.members[0].leaves; s.places > maxRecordPlaces {
				s.fail(fault.New(fault.TooLarge, "the record's lists hold more than %d values, counting absent members", maxRecordPlaces))
			}
			s.value(b.members[0])
		}
		b.endList()
	case next == '{' || next == '[':
		if text := s.skip(); kind == vector.Text {
			b.addText(text)
		} else {
			err = b.invalid(text, "")
		}
	case next == '"':
		if text := s.str(); slices.Contains(s.nulls, text) {
			err = b.addNull()
		} else {
			err = b.add(text)
		}
	default:
		if text := s.literal(); text == "null" {
			err = b.addNull()
		} else {
			mark := b.style.mark
			b.style.mark = '.' // whatever CSV files in the same load have
			err = b.add(text)
			b.style.mark = mark
		}
	}
	if err != nil {
		s.fail(err)
	}
}

// members reads an object into row number row of the builders, whose positions are in keys.
func (s *jsonConverter) members(builders []*builder, keys nameIndex, row int) {
	position, found := 0, 0
	for more := s.enter('}'); more; more = s.more('}') {
		if start := s.at; position >= len(builders) || !s.sameKey(builders[position].keyText) {
			name := s.key()
			at, known := keys[name]
			if !known && s.partial {
				at, known = s.findLoosely(builders, keys, name), true
			}
			if !known || s.err != nil {
				s.fail(fault.New(fault.Data, "the type has no member %q", name))
				return
			}
			if at == noMember {
				s.skip()
				continue
			}
			position = at
			builders[position].keyText = s.text[start:s.at]
		}
		if b := builders[position]; b.v.Len > row {
			s.fail(repeatedKey(b.name))
		} else if s.value(b); s.err != nil {
			s.err = inColumn(b.name, s.err)
		}
		position, found = position+1, found+1
	}
	for i := 0; found < len(builders) && i < len(builders) && s.err == nil; i++ {
		if b := builders[i]; b.v.Len == row && b.addNull() != nil {
			s.fail(inColumn(b.name, errNull))
		}
	}
}
