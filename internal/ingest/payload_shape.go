package ingest

import (
	"slices"

	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// Shape is what some payloads hold. The merged shapes of parts give the types that
// one look at all of them would. The zero value is the shape of none.
type Shape struct {
	root    shape
	members int
}

var errTooManyFields = fault.New(fault.TooLarge,
	"the payloads have more than %d fields, or %d at all depths; declare the columns that you need", maxColumns, maxMembers)

// Merge adds what other holds, and shares nothing with it.
func (s *Shape) Merge(other *Shape) error {
	if s.members += s.root.merge(&other.root); s.members > maxMembers || len(s.root.members) > maxColumns {
		return errTooManyFields
	}
	return nil
}

// Fields returns the members of the payloads, in the order of their first appearance.
func (s *Shape) Fields() []vector.Field {
	fields := make([]vector.Field, len(s.root.members))
	for i, member := range s.root.members {
		fields[i] = vector.Field{Name: member.name, Type: storable(member.typeOf(false))}
	}
	return fields
}

// Typed is Fields without the members that have only been null.
func (s *Shape) Typed() (fields []vector.Field) {
	for _, member := range s.root.members {
		if t := member.typeOf(false); t.Kind != vector.Null {
			fields = append(fields, vector.Field{Name: member.name, Type: storable(t)})
		}
	}
	return fields
}

// Members counts the fields at all depths.
func (s *Shape) Members() int { return s.members }

// Places counts the vectors in which one value of a type takes a place, even if it is NULL.
func Places(t vector.Type) int { return leaves(t) }

const shapeVersion = 1

type shapeRecord struct {
	Version int
	Root    shapeNode
}

type shapeNode struct {
	_msgpack                      struct{} `msgpack:",as_array"` //nolint:unused // read by msgpack
	Name                          string
	RuledOut                      readings
	Typed, Odd                    int64
	Blanks, Clock, Zone, IsStruct bool
	Integers, Point               rangeRecord
	Element                       *shapeNode
	Members                       []shapeNode
}

type rangeRecord struct {
	_msgpack             struct{} `msgpack:",as_array"` //nolint:unused // read by msgpack
	Finite, Floating     bool
	Whole, Scale, Needed int
	Magnitude            uint64
}

func (r numberRange) record() rangeRecord {
	return rangeRecord{Finite: r.finite, Floating: r.floating, Whole: r.whole, Scale: r.scale, Needed: r.needed, Magnitude: r.magnitude}
}

func (r rangeRecord) numbers() numberRange {
	return numberRange{finite: r.Finite, floating: r.Floating, whole: r.Whole, scale: r.Scale, needed: r.Needed, magnitude: r.Magnitude}
}

func (s *shape) record() *shapeNode {
	e := &s.evidence
	node := &shapeNode{
		Name: s.name, RuledOut: e.ruledOut, Typed: e.typed, Odd: e.odd, Blanks: e.blanks, Clock: e.clock, Zone: e.zone,
		IsStruct: s.isStruct, Integers: e.integers.record(), Point: e.point.record(),
	}
	if s.element != nil {
		node.Element = s.element.record()
	}
	for _, member := range s.members {
		node.Members = append(node.Members, *member.record())
	}
	return node
}

func (n *shapeNode) shape() *shape {
	s := &shape{name: n.Name, isStruct: n.IsStruct, evidence: evidence{
		ruledOut: n.RuledOut, typed: n.Typed, odd: n.Odd, blanks: n.Blanks, clock: n.Clock, zone: n.Zone,
		integers: n.Integers.numbers(), point: n.Point.numbers(),
	}}
	if n.Element != nil {
		s.element = n.Element.shape()
	}
	for i := range n.Members {
		s.members = append(s.members, n.Members[i].shape())
	}
	return s
}

// MarshalBinary lets msgpack carry a Shape.
func (s *Shape) MarshalBinary() ([]byte, error) {
	return envelope.Marshal(shapeRecord{Version: shapeVersion, Root: *s.root.record()})
}

// UnmarshalBinary is the inverse of MarshalBinary.
func (s *Shape) UnmarshalBinary(data []byte) error {
	var record shapeRecord
	if err := envelope.Unmarshal(data, &record); err != nil {
		return err
	}
	if record.Version != shapeVersion {
		return fault.New(fault.Corrupt, "the description of some payloads has format version %d; this release reads version %d", record.Version, shapeVersion)
	}
	*s = Shape{}
	return s.Merge(&Shape{root: *record.Root.shape()})
}

// Retype returns the values that converting v's payloads to another type would give,
// or nil if only the payloads can tell: text keeps a value as it was spelled.
func Retype(v *vector.Vector, to vector.Type) *vector.Vector {
	from := v.Type
	isMoment := func(t vector.Type) bool {
		return t.Kind == vector.Date || t.Kind == vector.Timestamp || t.Kind == vector.TimestampTZ
	}
	switch {
	case from.Equal(to):
		return v
	case v.Len == 0 || v.Nulls != nil && !slices.Contains(v.Nulls, false):
		return vector.Repeat(to, vector.NullValue, v.Len)
	case isNumber(from) && from.Kind != vector.Float && isNumber(to), from.Kind == vector.Date && isMoment(to):
		changed, _, _ := changeType(v.Slice(0, v.Len), to, &shape{})
		return changed
	case from.Kind != to.Kind || len(to.Fields) == 0:
		return nil
	}
	out := &vector.Vector{Type: to, Len: v.Len, Nulls: v.Nulls, Offsets: v.Offsets}
	stored := indexFields(from.Fields)
	for _, member := range to.Fields {
		var child *vector.Vector
		if at, found := stored[member.Name]; !found {
			child = vector.Repeat(member.Type, vector.NullValue, v.Len)
		} else if child = Retype(v.Children[at], member.Type); child == nil {
			return nil
		}
		out.Children = append(out.Children, child)
	}
	return out
}
