package catalog

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// Limits on a table's definition.
const (
	MaxFields    = 4096
	MaxNameBytes = 1024
)

// FieldID identifies a field within its table for good: block files and
// statistics use it, so names and positions can change without touching them.
type FieldID uint32

// Field is a column of a table.
type Field struct {
	ID      FieldID
	Name    string
	Aliases []string // other names that queries and loads may use
	Type    vector.Type
	NotNull bool
	// Default is the value of rows that give none, those older than the field too; nil means NULL.
	Default *vector.Value
	// Era counts the changes of type after which earlier statistics no longer apply.
	Era uint32
}

// DefaultValue returns the value of rows that give none.
func (f Field) DefaultValue() vector.Value {
	if f.Default == nil {
		return vector.NullValue
	}
	return *f.Default
}

// Names returns the field's name and then its aliases.
func (f Field) Names() []string { return append([]string{f.Name}, f.Aliases...) }

// Schema is the definition of a table.
type Schema struct {
	Fields    []Field
	Key       []int // positions of the fields that place rows on shards; none if rows are dealt out
	SortBy    []int // positions of the fields that order each shard's rows
	LastField FieldID
}

// Types returns the type of each field.
func (s *Schema) Types() []vector.Type {
	types := make([]vector.Type, len(s.Fields))
	for i, field := range s.Fields {
		types[i] = field.Type
	}
	return types
}

// Order returns the fields by which new rows are sorted: SortBy, or else the key.
func (s *Schema) Order() []int {
	if len(s.SortBy) > 0 {
		return s.SortBy
	}
	return s.Key
}

// Clone returns a copy that may be changed.
func (s *Schema) Clone() Schema {
	return Schema{Fields: slices.Clone(s.Fields), Key: slices.Clone(s.Key), SortBy: slices.Clone(s.SortBy), LastField: s.LastField}
}

// Find returns the position of the field with this name or alias. Letter case
// counts only if two fields differ by nothing else.
func (s *Schema) Find(name string) (int, error) {
	return match("column", name, len(s.Fields), func(i int) []string { return s.Fields[i].Names() })
}

func match(noun, name string, n int, names func(int) []string) (int, error) {
	var near []int
	for i := range n {
		candidates := names(i)
		if slices.Contains(candidates, name) {
			return i, nil
		}
		if slices.ContainsFunc(candidates, func(other string) bool { return strings.EqualFold(name, other) }) {
			near = append(near, i)
		}
	}
	switch len(near) {
	case 0:
		return 0, fault.New(fault.NotFound, "%s %q does not exist", noun, name)
	case 1:
		return near[0], nil
	default:
		return 0, fault.New(fault.Invalid, "%s %q could be %q or %q; spell it exactly", noun, name, names(near[0])[0], names(near[1])[0])
	}
}

// Add appends a field and gives it its ID.
func (s *Schema) Add(field Field) {
	s.LastField++
	field.ID = s.LastField
	s.Fields = append(s.Fields, field)
}

// Check returns an error if the schema cannot be a table's.
func (s *Schema) Check() error {
	if len(s.Fields) == 0 || len(s.Fields) > MaxFields {
		return fault.New(fault.Invalid, "a table has from 1 to %d columns, not %d", MaxFields, len(s.Fields))
	}
	if err := block.CheckTypes(s.Types()); err != nil {
		return err
	}
	taken := map[string]bool{}
	for _, field := range s.Fields {
		if !shaped(field.DefaultValue(), field.Type) {
			return fault.New(fault.Invalid, "the default of column %q is not a %s", field.Name, field.Type)
		}
		for _, name := range field.Names() {
			if err := CheckName("column", name); err != nil {
				return err
			}
			if taken[name] {
				return fault.New(fault.Exists, "column %q already exists", name)
			}
			taken[name] = true
		}
	}
	if len(setOf(s.Key)) < len(s.Key) || len(setOf(s.SortBy)) < len(s.SortBy) {
		return fault.New(fault.Invalid, "a key or a sort order names a column twice")
	}
	if slices.ContainsFunc(slices.Concat(s.Key, s.SortBy), func(at int) bool { return at < 0 || at >= len(s.Fields) }) {
		return fault.New(fault.Invalid, "a key or a sort order names a column that the table lacks")
	}
	return nil
}

// CheckName returns an error if a table or a column, the noun, cannot have the name.
func CheckName(noun, name string) error {
	if name == "" || len(name) > MaxNameBytes || !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
		return fault.New(fault.Invalid, "the name of a %s must be 1 to %d bytes of UTF-8 with no zero byte, unlike %.40q", noun, MaxNameBytes, name)
	}
	return nil
}

// Equal reports whether two schemas are the same in every detail.
func (s *Schema) Equal(other *Schema) bool {
	return s.LastField == other.LastField && slices.Equal(s.Key, other.Key) && slices.Equal(s.SortBy, other.SortBy) &&
		slices.EqualFunc(s.Fields, other.Fields, func(a, b Field) bool {
			return a.ID == b.ID && a.Era == b.Era && a.NotNull == b.NotNull && a.Type.Equal(b.Type) && slices.Equal(a.Names(), b.Names()) &&
				vector.CompareValues(a.Type, a.DefaultValue(), b.DefaultValue()) == 0
		})
}

// converts reports whether going from one of a table's schemas to another changes how stored values are kept.
func (s *Schema) converts(other *Schema) bool {
	for i := range min(len(s.Fields), len(other.Fields)) {
		if s.Fields[i].Era != other.Fields[i].Era {
			return true
		}
	}
	return false
}
