package ingest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

const (
	maxColumns = 4096
	maxMembers = 16384 // of all structs, at all depths
)

// findColumn returns the column of this name; failing that, the only one that differs just by case.
func findColumn(columns []Column, name string) (Column, bool) {
	var near []Column
	for _, column := range columns {
		if column.Name == name {
			return column, true
		}
		if strings.EqualFold(column.Name, name) {
			near = append(near, column)
		}
	}
	if len(near) != 1 {
		return Column{}, false
	}
	return near[0], true
}

// match is findColumn, except that a name keeps clear of a column that its file also has.
func match(columns []Column, name string, siblings nameIndex) (Column, bool) {
	column, ok := findColumn(columns, name)
	if _, taken := siblings[column.Name]; taken && column.Name != name {
		return Column{}, false
	}
	return column, ok
}

func withoutAliases(columns []Column) []Column {
	return slices.DeleteFunc(slices.Clone(columns), func(column Column) bool { return column.Alias })
}

// rename returns what the file's columns are called, given the declared ones and the table's.
func (f *file) rename() ([]string, error) {
	declared, names := f.options.Columns, slices.Clone(f.names)
	unnamed := f.format == CSV && f.options.NoHeader
	if unnamed && len(declared) == 0 {
		declared = withoutAliases(f.options.Table)
		declared = declared[:min(len(names), len(declared))]
		for i, column := range declared {
			names[i] = column.Name
		}
	}
	missing := slices.IndexFunc(declared, func(column Column) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, column.Name) })
	})
	switch {
	case missing < 0 || f.format == JSON || len(names) == 0:
		return names, nil
	case len(declared) == len(names):
		for i, column := range declared {
			if at := slices.IndexFunc(f.names, func(name string) bool { return strings.EqualFold(name, column.Name) }); at >= 0 && at != i {
				return nil, fault.New(fault.Invalid, "--columns names %q, which the file lacks, and has %q in another place than the file",
					declared[missing].Name, column.Name)
			}
			names[i] = column.Name
		}
		return names, nil
	case unnamed:
		return nil, fault.New(fault.Invalid, "--columns names %d columns, but the file has %d", len(declared), len(names))
	default:
		return nil, fault.New(fault.NotFound, "--columns names %q, but the file has %.200q", declared[missing].Name, strings.Join(names, ", "))
	}
}

// adopt merges a file's columns into the input's, by name.
func (in *Input) adopt(f *file, columns []*shape) error {
	f.keys = nameIndex{}
	for i, column := range columns {
		f.names, f.keys[column.name] = append(f.names, column.name), i
	}
	names, err := f.rename()
	if err != nil {
		return err
	}
	siblings := nameIndex{}
	for i, name := range names {
		siblings[name] = i
	}
	earlier := in.seen
	for i, name := range names {
		if _, exact := in.root.names[name]; !exact {
			if column, ok := match(f.options.Table, name, siblings); ok {
				name = column.Name
			} else if column, ok := match(earlier, name, siblings); ok {
				name = column.Name
			}
		}
		siblings[name] = i
		position, added := in.root.member(name)
		if added {
			in.seen = append(in.seen, Column{Name: name})
		}
		f.targets = append(f.targets, position)
		in.members += in.root.members[position].merge(columns[i])
		if len(in.seen) > maxColumns {
			return fault.New(fault.TooLarge, "there are more than %d columns", maxColumns)
		}
		if in.members > maxMembers {
			return errTooManyKeys
		}
	}
	return nil
}

// settle chooses each column's type, once every file has been adopted.
func (in *Input) settle() error {
	o := &in.options
	for _, column := range o.Columns {
		if !slices.ContainsFunc(in.seen, func(seen Column) bool { return strings.EqualFold(seen.Name, column.Name) }) {
			in.root.member(column.Name)
			in.notes = append(in.notes, fmt.Sprintf("no row has a value for the declared column %q", column.Name))
		}
	}
	if len(in.seen)+len(o.Columns) == 0 {
		for _, column := range withoutAliases(o.Table) {
			in.root.member(column.Name) // an empty file adds no rows
		}
	}
	if len(in.root.members) == 0 {
		return in.files[0].named(fault.New(fault.Data, "the file is empty, so it has no columns; --columns can declare them"))
	}
	var separators []byte
	for _, f := range in.files {
		separators = append(separators, f.separator)
		present := make([]bool, len(in.root.members))
		for _, target := range f.targets {
			present[target] = true
		}
		for target, has := range present {
			if !has {
				f.absent = append(f.absent, target)
			}
		}
	}
	settleStyles(in.root, o, string(separators))
	for _, s := range in.root.members {
		declared, _ := match(o.Columns, s.name, in.root.names)
		existing, _ := match(o.Table, s.name, in.root.names)
		t := declared.Type
		switch {
		case t.Kind != vector.Null:
		case existing.Type.Kind != vector.Null:
			t = widened(existing.Type, s)
		default:
			t = s.typeOf(false)
			s.walk(s.name, in.explainText)
		}
		in.fields = append(in.fields, vector.Field{Name: s.name, Type: storable(t)})
		in.notNull = append(in.notNull, declared.NotNull || existing.NotNull)
	}
	return nil
}

// explainText notes why a column that mostly holds numbers or dates is text.
func (in *Input) explainText(path string, s *shape) {
	var note string
	e := &s.evidence
	switch odd := e.firstOdd; {
	case s.mixed() && !s.opaque:
		note = "its values differ in structure, so arrays and objects are kept as JSON"
	case e.odd > 0 && e.typed >= e.odd && e.ruledOut != asAnything && !looksLikeCode(odd.text):
		note = fmt.Sprintf("%s has %#q on line %d; if that means no value, name it with --null", odd.file, odd.text, odd.line)
	case e.odd > e.typed && hasUnit(odd.text):
		note = fmt.Sprintf("%s has %q on line %d, and a number with a unit is not converted", odd.file, odd.text, odd.line)
	case e.odd > e.typed && !s.style.shortYears && hasShortYear(odd.text):
		note = fmt.Sprintf("%s has %q on line %d; if that is a date, add --date-order dmy or --date-order mdy", odd.file, odd.text, odd.line)
	case e.odd == 0 && e.clock && e.zone:
		note = "some of its times have a zone and some have none; if those are UTC, declare it timestamptz with --columns"
	case e.odd == 0 && s.style.unsure:
		note = "its values are numbers only with a decimal comma; if they are, add --decimal ,"
	case e.odd == 0 && e.ruledOut == asAnything:
		note = "its values are of several types, or spelled in ways that disagree"
	default:
		return
	}
	in.notes = append(in.notes, fmt.Sprintf("column %q is text: %s", path, note))
}
