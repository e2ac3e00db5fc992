package vector

import (
	"slices"
	"sync"
)

// Vector is a column of values. Which slices are in use follows from the type
// (see Kind); each has one entry a row. The value in a NULL row means nothing,
// but is safe to read: its code and offsets are in range.
//
// Strings are never overwritten, so they may be kept after the vector is
// reused. They can point into a mapped block, so they last only as long as the
// query: clone one that must live longer.
type Vector struct {
	Type  Type
	Len   int
	Nulls []bool // nil when no row is NULL

	Ints   []int64
	High   []int64 // nil when every entry would be 0
	Bounds Bounds  // of Ints, if known

	Floats []float64

	Texts []string // unused when Dict is set
	Codes []int32
	Dict  *Dict

	Offsets  []int32 // Len+1 entries; the first need not be 0
	Children []*Vector

	spareNulls []bool
}

// Bounds encloses every entry of Ints, those of NULL rows too. It lets kernels
// skip overflow checks and address groups directly.
type Bounds struct {
	Known    bool
	Min, Max int64
}

// Dict is an immutable table of strings, which may repeat. Its address
// identifies it, so results computed for its entries can be cached.
type Dict struct {
	Values []string

	hashing sync.Once
	hashes  []uint64
}

// New returns an empty vector.
func New(t Type) *Vector {
	v := &Vector{Type: t}
	for _, field := range t.Fields {
		v.Children = append(v.Children, New(field.Type))
	}
	if t.Kind == List {
		v.Offsets = []int32{0}
	}
	return v
}

// Sized returns buffer with length n and unspecified contents, reusing its memory if it can.
func Sized[T any](buffer []T, n int) []T {
	if cap(buffer) < n {
		return make([]T, n, max(n, min(2*cap(buffer), BatchRows)))
	}
	return buffer[:n]
}

// Reset makes v a plain vector of n rows, none NULL, for the caller to fill. It
// reuses v's memory, so v must not be a view. A list is left with no elements.
func (v *Vector) Reset(n int) {
	v.dropExtras(n)
	switch v.Type.Class() {
	case IntClass:
		v.Ints = Sized(v.Ints, n)
	case FloatClass:
		v.Floats = Sized(v.Floats, n)
	case TextClass:
		v.Texts = Sized(v.Texts, n)
	case ListClass:
		v.Offsets = Sized(v.Offsets, n+1)
		clear(v.Offsets)
		v.Children[0].Reset(0)
	case StructClass:
		for _, child := range v.Children {
			child.Reset(n)
		}
	}
}

// ResetCoded is Reset for text whose Codes the caller fills.
func (v *Vector) ResetCoded(n int, dict *Dict) {
	v.dropExtras(n)
	v.Dict, v.Codes, v.Texts = dict, Sized(v.Codes, n), v.Texts[:0]
}

func (v *Vector) dropExtras(n int) {
	if v.Nulls != nil {
		v.spareNulls = v.Nulls
	}
	v.Len, v.Nulls, v.High, v.Dict, v.Bounds = n, nil, nil, nil, Bounds{}
}

// NullMask returns Nulls for writing, making it (all false) if there is none.
func (v *Vector) NullMask() []bool {
	if v.Nulls == nil {
		v.Nulls = Sized(v.spareNulls, max(v.Len, 1))[:v.Len]
		clear(v.Nulls)
	}
	return v.Nulls
}

// IsNull reports whether a row is NULL.
func (v *Vector) IsNull(row int) bool { return v.Nulls != nil && v.Nulls[row] }

// HasNulls reports whether any row is NULL.
func (v *Vector) HasNulls() bool { return slices.Contains(v.Nulls, true) }

// HighAt returns a row's entry of High.
func (v *Vector) HighAt(row int) int64 {
	if v.High == nil {
		return 0
	}
	return v.High[row]
}

// Text returns the string of one row.
func (v *Vector) Text(row int) string {
	if v.Dict != nil {
		return v.Dict.Values[v.Codes[row]]
	}
	return v.Texts[row]
}

// Strings returns every row's string, decoding into scratch if v is coded.
func (v *Vector) Strings(scratch *[]string) []string {
	if v.Dict == nil {
		return v.Texts
	}
	*scratch = Sized(*scratch, v.Len)
	gather(*scratch, v.Dict.Values, v.Codes)
	return *scratch
}

// View makes v a read-only window on rows [from, to) of source.
func (v *Vector) View(source *Vector, from, to int) {
	*v = Vector{
		Type: source.Type, Len: to - from, Bounds: source.Bounds, Dict: source.Dict,
		Nulls: window(source.Nulls, from, to), High: window(source.High, from, to),
	}
	switch v.Type.Class() {
	case IntClass:
		v.Ints = window(source.Ints, from, to)
	case FloatClass:
		v.Floats = window(source.Floats, from, to)
	case TextClass:
		if source.Dict != nil {
			v.Codes = window(source.Codes, from, to)
		} else {
			v.Texts = window(source.Texts, from, to)
		}
	case ListClass:
		v.Offsets, v.Children = window(source.Offsets, from, to+1), source.Children
	case StructClass:
		for _, child := range source.Children {
			v.Children = append(v.Children, child.Slice(from, to))
		}
	}
}

// Slice returns a read-only view of rows [from, to).
func (v *Vector) Slice(from, to int) *Vector {
	view := &Vector{}
	view.View(v, from, to)
	return view
}

func window[T any](values []T, from, to int) []T {
	if values == nil {
		return nil
	}
	return values[from:to:to]
}

// Bytes returns the memory that v's rows take, counting a dictionary's strings as shared.
func (v *Vector) Bytes() int64 {
	size := int64(len(v.Nulls) + 8*(len(v.Ints)+len(v.High)+len(v.Floats)) + 4*len(v.Offsets))
	if v.Dict != nil {
		return size + 4*int64(v.Len)
	}
	for _, text := range v.Texts {
		size += int64(16 + len(text))
	}
	if v.Type.Kind == List {
		return size + v.Elements().Bytes()
	}
	for _, child := range v.Children {
		size += child.Bytes()
	}
	return size
}

// Elements returns a view of the elements of a list vector's rows.
func (v *Vector) Elements() *Vector {
	return v.Children[0].Slice(int(v.Offsets[0]), int(v.Offsets[v.Len]))
}

// TailBytes is Bytes for the last rows of v.
func (v *Vector) TailBytes(rows int) int64 {
	if rows == 0 {
		return 0
	}
	var tail Vector
	tail.View(v, v.Len-rows, v.Len)
	return tail.Bytes()
}
