package catalog

import (
	"slices"
	"sync"

	"github.com/axiomhq/hyperloglog"

	"github.com/joinbus/joinbus/internal/vector"
)

// maxParts is how many parts of one field have statistics. Each costs every block's record some bytes.
const maxParts = 64

// Part is a leaf of a list or a struct, or the length of a list in it. It has a value for
// each row or, inside lists, for each element of the innermost. A NULL struct has NULL members.
type Part struct {
	Members []string // that lead to it from the field
	Arrays  int      // the lists that it lies in
	Length  bool
	Type    vector.Type
	// Suffix follows the field's name to name it or its list, as in "[].sku".
	Suffix string
}

// Parts lists the parts of a type that have statistics. The order lasts for as long as a field's Era does.
func Parts(t vector.Type) (parts []Part) {
	var visit func(Part)
	visit = func(p Part) {
		switch {
		case len(parts) == maxParts:
		case p.Type.Kind == vector.List:
			parts = append(parts, Part{p.Members, p.Arrays, true, vector.BigIntType, p.Suffix})
			visit(Part{p.Members, p.Arrays + 1, false, p.Type.Element(), p.Suffix + "[]"})
		case p.Type.Kind == vector.Struct:
			for _, member := range p.Type.Fields {
				visit(Part{append(slices.Clip(p.Members), member.Name), p.Arrays, false, member.Type, p.Suffix + "." + spell(member.Name)})
			}
		default:
			parts = append(parts, p)
		}
	}
	if !ordered(t) {
		visit(Part{Type: t})
	}
	return parts
}

// LeafOf returns the number, from 1, of the leaf that the members lead to, or 0 if it has no statistics.
func LeafOf(t vector.Type, members []string) int {
	return 1 + slices.IndexFunc(Parts(t), func(p Part) bool { return !p.Length && slices.Equal(p.Members, members) })
}

// LengthOf is LeafOf for the length of the list on the way of the members that lies in that many others.
func LengthOf(t vector.Type, members []string, arrays int) int {
	return 1 + slices.IndexFunc(Parts(t), func(p Part) bool {
		return p.Length && p.Arrays == arrays && len(p.Members) <= len(members) && slices.Equal(p.Members, members[:len(p.Members)])
	})
}

// measureParts appends the figures of the parts of v, beside whose rows lie missing others
// that are NULL. Each part's values go to its place in distinct, unless that is empty.
func (g *gauge) measureParts(parts []stats, v *vector.Vector, missing int64, distinct []*hyperloglog.Sketch) []stats {
	leaf := func(values *vector.Vector) {
		var sketch []*hyperloglog.Sketch
		if len(distinct) > 0 {
			sketch = distinct[len(parts):]
		}
		s := g.measure(&Field{}, values, sketch)
		s.Missing += missing
		parts = append(parts, s)
	}
	switch {
	case len(parts) == maxParts:
		return parts
	case ordered(v.Type):
		leaf(v)
		return parts
	}
	present := g.withoutNulls(v)
	missing += int64(v.Len - present.Len)
	if v.Type.Kind == vector.Struct {
		for _, member := range present.Children {
			parts = g.measureParts(parts, member, missing, distinct)
		}
		return parts
	}
	lengths := vector.New(vector.BigIntType)
	lengths.Reset(present.Len)
	for row := range lengths.Ints {
		lengths.Ints[row] = int64(present.Offsets[row+1] - present.Offsets[row])
	}
	leaf(lengths)
	return g.measureParts(parts, present.Elements(), 0, distinct)
}

// mergedParts returns the parts of both together, or nil unless each that has rows knows them.
func mergedParts(a, b *stats) []stats {
	switch {
	case a.empty() && a.Missing == 0:
		return b.Parts
	case b.empty() && b.Missing == 0:
		return a.Parts
	case len(a.Parts) != len(b.Parts):
		return nil
	}
	parts := slices.Clone(a.Parts)
	for i := range parts {
		parts[i].merge(&b.Parts[i])
	}
	return parts
}

// Part returns the statistics of a field's part, counted from 1, as those of a
// table of one field that has a row for each value. It returns nil if there are none.
func (t *Table) Part(field, part int) *Table {
	if field < len(t.parts) && t.parts[field] != nil {
		if tables := t.parts[field](); part > 0 && part <= len(tables) {
			return tables[part-1]
		}
	}
	return nil
}

func (t *Table) attachParts() {
	t.parts = make([]func() []*Table, min(len(t.Sketches), len(t.Fields)))
	for i := range t.parts {
		if !ordered(t.Fields[i].Type) {
			t.parts[i] = sync.OnceValue(func() []*Table { return t.partTables(i) })
		}
	}
}

func (t *Table) partTables(field int) (tables []*Table) {
	whole, sketch := t.stats(field)
	parts := Parts(t.Fields[field].Type)
	for i := range min(len(parts), len(whole.Parts)) {
		s := whole.Parts[i : i+1]
		part := &Table{Schema: Schema{Fields: []Field{{Type: parts[i].Type}}}, Rows: s[0].Missing + s[0].Present}
		part.contents = contents{Summary: summary{Rows: part.Rows, Fields: s}, Sketches: make([]Sketch, 1), Stale: !t.sketched(field)}
		if i < len(sketch.Parts) {
			part.Sketches[0] = Sketch{Rows: part.Rows, Distinct: sketch.Parts[i]}
		}
		part.attach(nil)
		tables = append(tables, part)
	}
	return tables
}

// Mean returns the average of a field of integers, with NULL counted as 0.
func (t *Table) Mean(field int) float64 {
	s, _ := t.stats(field)
	var sum datum
	sum.High, sum.Int = s.Sum.Split()
	return sum.position(vector.BigIntType) / float64(max(t.Rows, 1))
}
