package ingest

import (
	"strings"

	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// shape is what the files hold in one column, list element or struct member.
type shape struct {
	name     string
	evidence evidence
	stated   vector.Type // by files that carry their types
	element  *shape      // set if a list was seen
	isStruct bool
	members  []*shape
	names    nameIndex
	opaque   bool   // read as text, so what is inside does not matter
	keyText  string // see jsonScanner.sameKey
	seenIn   int    // the last object that had this member
	style    style  // settled once all files are seen
}

// nameIndex finds the position of a name.
type nameIndex map[string]int

// member returns the position of the named member, adding it if it is new.
func (s *shape) member(name string) (position int, added bool) {
	if position, ok := s.names[name]; ok {
		return position, false
	}
	if s.names == nil {
		s.names = nameIndex{}
	}
	name = strings.Clone(name)
	s.names[name] = len(s.members)
	s.members = append(s.members, &shape{name: name})
	return len(s.members) - 1, true
}

// find returns the named member, or an empty shape.
func (s *shape) find(name string) *shape {
	if position, ok := s.names[name]; ok {
		return s.members[position]
	}
	return &shape{style: s.style}
}

// merge adds what other holds, and returns the number of new members at all depths.
func (s *shape) merge(other *shape) (added int) {
	s.evidence.merge(&other.evidence)
	s.stated = common(s.stated, other.stated)
	s.isStruct = s.isStruct || other.isStruct
	if other.element != nil {
		if s.element == nil {
			s.element = &shape{}
		}
		added += s.element.merge(other.element)
	}
	for _, member := range other.members {
		position, isNew := s.member(member.name)
		added += vector.Bit(isNew) + s.members[position].merge(member)
	}
	return added
}

// walk visits s and everything inside it, with the dotted path of each.
func (s *shape) walk(path string, visit func(path string, s *shape)) {
	visit(path, s)
	if s.element != nil {
		s.element.walk(path, visit)
	}
	for _, member := range s.members {
		member.walk(strings.TrimPrefix(path+"."+member.name, "."), visit)
	}
}

// mixed reports values that differ in structure, which only their JSON text can hold.
func (s *shape) mixed() bool {
	scalars := s.evidence.typed+s.evidence.odd > 0 || s.evidence.blanks
	return s.opaque || vector.Bit(scalars)+vector.Bit(s.element != nil)+vector.Bit(s.isStruct) > 1
}

// typeOf returns a type that holds every value, or the zero Type if there is none.
// A tight type is the narrowest such; otherwise numbers get room to grow.
func (s *shape) typeOf(tight bool) vector.Type {
	var t vector.Type
	switch {
	case s.mixed():
		t = vector.TextType
	case s.element != nil:
		t = vector.ListOf(s.element.typeOf(tight))
	case len(s.members) > 0:
		t = vector.StructOf(make([]vector.Field, len(s.members))...)
		for i, member := range s.members {
			t.Fields[i] = vector.Field{Name: member.name, Type: member.typeOf(tight)}
		}
	case !s.isStruct:
		t = s.scalarType(tight)
	}
	return common(s.stated, t)
}

func (s *shape) scalarType(tight bool) vector.Type {
	e := &s.evidence
	switch open := asAnything &^ e.ruledOut; {
	case e.typed+e.odd == 0:
		return vector.NullType
	case e.odd > 0 || s.style.unsure:
	case open&asBool != 0:
		return vector.BoolType
	case open&asNumber != 0:
		numbers := e.integers
		if s.style.mark == ',' {
			numbers.merge(e.comma)
		} else {
			numbers.merge(e.point)
		}
		return numbers.typeOf(tight)
	case open&asDate != 0 && e.clock && e.zone: // the zone of some is unknown
	case open&asDate != 0 && e.zone:
		return vector.TimestampTZType
	case open&asDate != 0 && e.clock:
		return vector.TimestampType
	case open&asDate != 0:
		return vector.DateType
	case open&asTime != 0:
		return vector.TimeType
	}
	return vector.TextType
}

func (r numberRange) typeOf(tight bool) vector.Type {
	const narrowDigits = 18 // what 64 bits hold
	scale := r.scale
	if tight {
		scale = r.needed
	}
	digits := max(r.whole+scale, 1)
	switch inexact := r.floating || digits > vector.MaxPrecision; {
	case !r.finite, inexact && r.magnitude > scalar.MaxExactInt:
		return vector.TextType
	case inexact:
		return vector.DoubleType
	case scale == 0 && tight && r.magnitude < 1<<15:
		return vector.SmallIntType
	case scale == 0 && tight && r.magnitude < 1<<31:
		return vector.IntegerType
	case scale == 0 && r.magnitude < 1<<63:
		return vector.BigIntType
	case tight:
		return vector.DecimalOf(uint8(digits), uint8(scale))
	case digits <= narrowDigits:
		return vector.DecimalOf(narrowDigits, uint8(scale))
	default:
		return vector.DecimalOf(vector.MaxPrecision, uint8(scale))
	}
}
