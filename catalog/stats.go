package catalog

import (
	"cmp"
	"math"
	"slices"

	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// maxListed is the most values that statistics list one by one.
const maxListed = 8

// knowledge says which figures of a stats hold. The bits are stored.
type knowledge uint8

const (
	counted  knowledge = 1 << iota // Missing and Present
	bounded                        // Min and Max enclose the values
	exactMin                       // Min is one of them
	exactMax
	summed
	listed // Values holds them all

	everything = counted | bounded | exactMin | exactMax | summed | listed
)

// stats describes one field over some rows.
type stats struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by msgpack
	Field    FieldID
	Era      uint32
	Known    knowledge
	Missing  int64
	Present  int64
	Bytes    int64
	Min, Max datum
	Sum      scalar.Int128
	FloatSum float64
	Values   []datum // ascending
	Parts    []stats // of a list or a struct; nil if they are unknown
}

func (s *stats) has(figures knowledge) bool { return s.Known&figures == figures }

func (s *stats) empty() bool { return s.has(counted) && s.Present == 0 }

// merge makes s describe other's rows too. It never writes to memory that s shares.
func (s *stats) merge(other *stats) {
	missing, present, bytes := s.Missing+other.Missing, s.Present+other.Present, s.Bytes+other.Bytes
	parts := mergedParts(s, other)
	switch {
	case other.empty():
	case s.empty():
		*s = *other
	default:
		s.mergeValues(other)
	}
	s.Missing, s.Present, s.Bytes, s.Parts = missing, present, bytes, parts
}

func (s *stats) mergeValues(other *stats) {
	known := s.Known & other.Known &^ (exactMin | exactMax)
	if known&bounded != 0 {
		known |= s.extend(&s.Min, other, other.Min, compare(other.Min, s.Min), exactMin)
		known |= s.extend(&s.Max, other, other.Max, compare(s.Max, other.Max), exactMax)
	}
	sum, ok := s.Sum.Add(other.Sum)
	s.Sum, s.FloatSum = sum, s.FloatSum+other.FloatSum
	if !ok || !finite(s.FloatSum) {
		known &^= summed
	}
	values := slices.Concat(s.Values, other.Values)
	slices.SortFunc(values, compare)
	if s.Values = slices.Compact(values); known&listed == 0 || len(s.Values) > maxListed {
		s.Values, known = nil, known&^listed
	}
	s.Known = known
}

// extend moves one of s's bounds out to the other's if order is negative, and returns exact if the bound then is.
func (s *stats) extend(bound *datum, other *stats, candidate datum, order int, exact knowledge) knowledge {
	switch {
	case order < 0:
		*bound = candidate
		return other.Known & exact
	case order > 0:
		return s.Known & exact
	default:
		return (s.Known | other.Known) & exact
	}
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// summary describes some rows of a table. One with no Fields has no statistics.
type summary struct {
	Rows   int64
	Bytes  int64   // as stored
	Fields []stats // by ID
}

// of returns what the summary says about the field as it now is. The result is read-only.
func (s *summary) of(field *Field) *stats {
	i, found := slices.BinarySearchFunc(s.Fields, field.ID, func(s stats, id FieldID) int { return cmp.Compare(s.Field, id) })
	switch {
	case found && s.Fields[i].Era == field.Era:
		return &s.Fields[i]
	case found:
		old := &s.Fields[i]
		return &stats{Field: field.ID, Era: field.Era, Known: old.Known & counted, Missing: old.Missing, Present: old.Present, Bytes: old.Bytes}
	case len(s.Fields) == 0 && s.Rows > 0:
		return &stats{Field: field.ID, Era: field.Era}
	default:
		return repeated(field, s.Rows)
	}
}

// repeated describes rows that all hold the field's default.
func repeated(field *Field, rows int64) *stats {
	s := new(gauge).measure(field, vector.Of(field.Type, field.DefaultValue()), nil)
	s.multiply(rows)
	return &s
}

func (s *stats) multiply(rows int64) {
	s.Missing, s.Present, s.Bytes, s.FloatSum = s.Missing*rows, s.Present*rows, s.Bytes*rows, s.FloatSum*float64(rows)
	var ok bool
	if s.Sum, ok = s.Sum.Mul(scalar.Widen(rows)); !ok || !finite(s.FloatSum) {
		s.Known &^= summed
	}
	for i := range s.Parts {
		s.Parts[i].multiply(rows)
	}
}

func emptySummary(fields []Field) summary {
	s := summary{Fields: make([]stats, len(fields))}
	for i, field := range fields {
		s.Fields[i] = stats{Field: field.ID, Era: field.Era, Known: everything}
	}
	return s
}

// add merges other into s, which began as the emptySummary of these fields.
func (s *summary) add(fields []Field, other *summary) {
	s.Rows += other.Rows
	s.Bytes += other.Bytes
	for i := range fields {
		s.Fields[i].merge(other.of(&fields[i]))
	}
}
