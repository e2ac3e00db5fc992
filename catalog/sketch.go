package catalog

import (
	"cmp"
	"math"
	"slices"

	"github.com/axiomhq/hyperloglog"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

const (
	distinctPrecision = 13 // 8 KiB, and a standard error of 1.1%
	maxCounts         = 32 // frequent values, and prefixes of each length
)

var prefixLengths = [...]int{1, 3, 6}

// Sketch holds the mergeable estimates of one field of a table.
type Sketch struct {
	Field FieldID
	Era   uint32
	Rows  int64 // that it has seen, with NULLs and those deleted since
	// Distinct is a HyperLogLog of every value. The rest comes from a sample.
	Distinct  []byte
	Histogram histogram
	Frequent  []count
	Prefixes  [len(prefixLengths)][]count
	// Parts is Distinct for each of the field's Parts.
	Parts [][]byte `msgpack:",omitempty"`
}

type count struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by msgpack
	Value    datum
	Rows     int64
}

func newDistinct(sparse bool) *hyperloglog.Sketch {
	sketch, _ := hyperloglog.NewSketch(distinctPrecision, sparse) // fails only for a precision out of range
	return sketch
}

func newSketch(field *Field, rows int64, distinct []*hyperloglog.Sketch, sample []sampled, stride int) (Sketch, error) {
	values := make([]datum, 0, len(sample))
	for _, entry := range sample {
		if !entry.null {
			values = append(values, entry.datum)
		}
	}
	slices.SortFunc(values, compare)
	s := Sketch{Field: field.ID, Era: field.Era, Rows: rows}
	runs := countRuns(values, math.MaxInt, stride)
	var err error
	if numeric(field.Type) {
		if s.Histogram, err = newHistogram(field.Type, values, stride); err != nil {
			return s, err
		}
	}
	if field.Type.Class() == vector.TextClass {
		for level, length := range prefixLengths {
			s.Prefixes[level] = commonest(countRuns(values, length, stride))
		}
	}
	// In a partial sample, a count must be too high for chance, or so high that chance matters little.
	mean := float64(len(values)) / float64(max(len(runs), 1))
	credible := min(mean+5*math.Sqrt(mean), 100) * float64(stride)
	s.Frequent = commonest(slices.DeleteFunc(runs, func(run count) bool {
		return len(run.Value.Text) > maxText || stride > 1 && float64(run.Rows) < credible
	}))
	encoded := make([][]byte, len(distinct))
	for i := 0; i < len(distinct) && err == nil; i++ {
		encoded[i], err = distinct[i].MarshalBinary()
	}
	s.Distinct, s.Parts = encoded[0], encoded[1:]
	return s, err
}

// countRuns counts the sorted values, each standing for weight rows, that agree in their first bytes.
func countRuns(values []datum, bytes, weight int) []count {
	var runs []count
	for _, value := range values {
		value.Text = value.Text[:min(len(value.Text), bytes)]
		if len(runs) == 0 || runs[len(runs)-1].Value != value {
			runs = append(runs, count{Value: value})
		}
		runs[len(runs)-1].Rows += int64(weight)
	}
	return runs
}

func commonest(counts []count) []count {
	slices.SortFunc(counts, func(a, b count) int {
		if a.Rows != b.Rows {
			return cmp.Compare(b.Rows, a.Rows)
		}
		return compare(a.Value, b.Value)
	})
	return slices.Clone(counts[:min(len(counts), maxCounts)])
}

func mergeCounts(a, b []count) []count {
	merged := slices.Clone(a)
	for _, entry := range b {
		if i := slices.IndexFunc(merged, func(c count) bool { return c.Value == entry.Value }); i >= 0 {
			merged[i].Rows += entry.Rows
		} else {
			merged = append(merged, entry)
		}
	}
	return commonest(merged)
}

// MergeSketches returns the sketches of a's and b's rows together, one for each
// of the schema's fields. It leaves out what was sketched under another type.
func MergeSketches(schema *Schema, a, b []Sketch) ([]Sketch, error) {
	merged := make([]Sketch, len(schema.Fields))
	for i, field := range schema.Fields {
		merged[i] = Sketch{Field: field.ID, Era: field.Era}
		for _, part := range [][]Sketch{a, b} {
			if i < len(part) && part[i].Field == field.ID && part[i].Era == field.Era && part[i].Rows > 0 {
				if err := merged[i].merge(&part[i]); err != nil {
					return nil, fault.New(fault.Corrupt, "the sketches of column %q do not merge: %v", field.Name, err)
				}
			}
		}
	}
	return merged, nil
}

func (s *Sketch) merge(other *Sketch) error {
	if s.Rows == 0 {
		*s = *other
		return nil
	}
	s.Rows += other.Rows
	s.Frequent = mergeCounts(s.Frequent, other.Frequent)
	for level := range s.Prefixes {
		s.Prefixes[level] = mergeCounts(s.Prefixes[level], other.Prefixes[level])
	}
	var err error
	if s.Histogram, err = slices.Concat(s.Histogram, other.Histogram).compress(); err == nil {
		s.Distinct, err = mergeDistinct(s.Distinct, other.Distinct)
	}
	s.Parts = slices.Clone(s.Parts[:min(len(s.Parts), len(other.Parts))])
	for i := 0; i < len(s.Parts) && err == nil; i++ {
		s.Parts[i], err = mergeDistinct(s.Parts[i], other.Parts[i])
	}
	return err
}

func mergeDistinct(a, b []byte) ([]byte, error) {
	var mine, theirs hyperloglog.Sketch
	if err := cmp.Or(mine.UnmarshalBinary(a), theirs.UnmarshalBinary(b)); err != nil {
		return nil, err
	}
	if err := mine.Merge(&theirs); err != nil {
		return nil, err
	}
	return mine.MarshalBinary()
}
