package ingest

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// Payloads turns the bodies of messages into rows. Each body is one JSON object
// or one msgpack map. One that cannot be read is set aside, and spoils no other.
type Payloads struct {
	objects  []string // JSON
	problems map[int]error
	recoded  []byte // the JSON of the msgpack ones; only appended to
}

// NewPayloads makes room for this many.
func NewPayloads(capacity int) *Payloads {
	return &Payloads{objects: make([]string, 0, capacity), problems: map[int]error{}}
}

// Add takes a body, which must stay unchanged while the rows are in use. An empty one is an object with no members.
func (p *Payloads) Add(body []byte) {
	var err error
	switch {
	case len(body) == 0:
		p.objects = append(p.objects, "{}")
		return
	case isMsgpackMap(body[0]):
		start := len(p.recoded)
		p.recoded, err = appendMsgpackAsJSON(p.recoded, body)
		body = p.recoded[start:]
	case body[0] != '{':
		body = bytes.TrimLeft(bytes.TrimPrefix(body, []byte("\ufeff")), " \t\r\n")
	}
	switch {
	case err != nil:
	case len(body) == 0 || body[0] != '{':
		err = fault.New(fault.Data, "the payload is neither a JSON object nor a msgpack map: it begins %.24q", body)
	case !utf8.Valid(body):
		err = fault.New(fault.Data, "the payload's text is not UTF-8")
	}
	if p.objects = append(p.objects, view(body)); err != nil {
		p.Refuse(len(p.objects)-1, err)
	}
}

// Refuse sets aside the body at a position.
func (p *Payloads) Refuse(position int, reason error) {
	if p.objects[position] != "" || p.problems[position] == nil {
		p.objects[position], p.problems[position] = "", reason
	}
}

// Problems returns why each body that has been set aside so far was, by position.
func (p *Payloads) Problems() map[int]error { return p.problems }

// each has read take every object that is still in, and sets aside those for which the scanner fails.
func (p *Payloads) each(s *jsonScanner, read, undo func()) {
	for i, object := range p.objects {
		if object == "" {
			continue
		}
		s.text, s.at, s.depth, s.err = object, 0, 0, nil
		if read(); s.peek() != 0 || s.at < len(object) {
			s.expected("nothing after the object")
		}
		if s.err != nil {
			p.Refuse(i, s.err)
			undo()
		}
	}
}

// Survey returns what the readable bodies hold.
func (p *Payloads) Survey() (*Shape, error) {
	for {
		s := &jsonSurvey{observer: &observer{}, options: &Options{}, dates: asDate, isoOnly: true}
		root, spoiled := &shape{}, false
		p.each(&s.jsonScanner, func() {
			if s.members > maxMembers {
				s.skip()
			} else {
				s.object(root)
			}
		}, func() { spoiled = true })
		if s.members > maxMembers {
			return nil, errTooManyFields
		}
		// A body that failed has left its first members behind, so the others are read again without it.
		if !spoiled {
			found := &Shape{}
			return found, found.Merge(&Shape{root: *root})
		}
	}
}

// Convert returns a row for each body that is still readable once its members have the
// fields' types. Other members are passed over. With anyCase, keys match names in any letter case.
func (p *Payloads) Convert(fields []vector.Field, anyCase bool) *vector.Batch {
	row := newBuilder("", vector.StructOf(fields...), &shape{style: style{mark: '.'}})
	for _, column := range row.v.Children {
		column.Reserve(len(p.objects))
	}
	s := &jsonConverter{partial: true, anyCase: anyCase}
	p.each(&s.jsonScanner, func() {
		s.places = 0
		s.members(row.members, row.names, row.v.Len)
		row.v.Len++
	}, func() { row.truncate(row.v.Len - 1) })
	return &vector.Batch{Len: row.v.Len, Columns: row.finish().Children}
}

// noMember stands in a nameIndex for a key that is known to match nothing.
const noMember = -1

// findLoosely returns the position of a key that is not among the names, and remembers it.
func (s *jsonConverter) findLoosely(builders []*builder, keys nameIndex, key string) int {
	position := noMember
	for i := 0; s.anyCase && i < len(builders) && position == noMember; i++ {
		if strings.EqualFold(builders[i].name, key) {
			position = i
		}
	}
	if len(keys) < maxMembers {
		keys[key] = position
	}
	return position
}

// truncate drops the rows from this one on, which may be unfinished.
func (b *builder) truncate(rows int) {
	v := b.v
	v.Len = rows
	v.Ints, v.High = v.Ints[:min(len(v.Ints), rows)], v.High[:min(len(v.High), rows)]
	v.Floats, v.Texts = v.Floats[:min(len(v.Floats), rows)], v.Texts[:min(len(v.Texts), rows)]
	for len(b.nulls) > 0 && int(b.nulls[len(b.nulls)-1]) >= rows {
		b.nulls = b.nulls[:len(b.nulls)-1]
	}
	if v.Type.Kind == vector.List {
		v.Offsets = v.Offsets[:rows+1]
		rows = int(v.Offsets[rows])
	}
	for _, member := range b.members {
		member.truncate(rows)
	}
}
