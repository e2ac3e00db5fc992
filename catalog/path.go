package catalog

import (
	"slices"
	"strings"

	"github.com/joinbus/joinbus/internal/vector"
)

// Path leads from a field through the members of structs, and through any arrays between them.
type Path struct {
	Field   FieldID
	Members []string
	// Opened is how many of the arrays on the way, outermost first, stand for one of their elements.
	Opened int
}

// Equal reports whether two paths are the same.
func (p Path) Equal(other Path) bool {
	return p.Field == other.Field && p.Opened == other.Opened && slices.Equal(p.Members, other.Members)
}

// Position returns where a field is in the schema, or -1.
func (s *Schema) Position(id FieldID) int {
	return slices.IndexFunc(s.Fields, func(field Field) bool { return field.ID == id })
}

// Follow returns the type at the end of a path, with no array around it, and for
// each array on the way or at the end, how many members lead to it.
func (s *Schema) Follow(p Path) (end vector.Type, arrays []int, ok bool) {
	at := s.Position(p.Field)
	if at < 0 {
		return end, nil, false
	}
	end = s.Fields[at].Type
	for passed := 0; ; passed++ {
		for end.Kind == vector.List {
			end, arrays = end.Element(), append(arrays, passed)
		}
		if passed == len(p.Members) {
			return end, arrays, p.Opened <= len(arrays)
		}
		if at = slices.IndexFunc(end.Fields, func(f vector.Field) bool { return f.Name == p.Members[passed] }); at < 0 {
			return end, nil, false
		}
		end = end.Fields[at].Type
	}
}

// SharedArrays counts the arrays, outermost first, that are on the way of both paths.
func (s *Schema) SharedArrays(a, b Path) (shared int) {
	_, arrays, _ := s.Follow(a)
	for _, passed := range arrays {
		shared += vector.Bit(a.Field == b.Field && passed <= len(b.Members) && slices.Equal(a.Members[:passed], b.Members[:passed]))
	}
	return shared
}

// Leaves lists the paths that end in neither a struct nor an array of structs.
func (s *Schema) Leaves() (leaves []Path) {
	var visit func(p Path, t vector.Type)
	visit = func(p Path, t vector.Type) {
		for t.Kind == vector.List {
			t, p.Opened = t.Element(), p.Opened+1
		}
		if t.Kind != vector.Struct {
			leaves = append(leaves, p)
		}
		for _, member := range t.Fields {
			visit(Path{p.Field, append(slices.Clip(p.Members), member.Name), p.Opened}, member.Type)
		}
	}
	for _, field := range s.Fields {
		visit(Path{Field: field.ID}, field.Type)
	}
	return leaves
}

// Spell writes paths as a query would.
func (s *Schema) Spell(paths ...Path) string {
	spelled := make([]string, len(paths))
	for i, p := range paths {
		names := slices.Concat([]string{s.Fields[s.Position(p.Field)].Name}, p.Members)
		for j, name := range names {
			names[j] = spell(name)
		}
		spelled[i] = strings.Join(names, ".")
	}
	return strings.Join(spelled, ", ")
}

func spell(name string) string {
	if strings.ContainsAny(name, `.," `) {
		return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return name
}
