package vector

import "slices"

func gather[T any](out, values []T, rows []int32) {
	out = out[:len(rows)]
	for i, row := range rows {
		out[i] = values[row]
	}
}

// Gather replaces v's contents with the given rows of source, which must be another vector.
func (v *Vector) Gather(source *Vector, rows []int32) {
	v.Reset(0)
	v.AppendRows(source, rows)
}

// AppendRows appends the given rows of source. It panics if list elements pass 2³¹.
func (v *Vector) AppendRows(source *Vector, rows []int32) {
	at := v.extend(source, len(rows))
	if source.Nulls != nil {
		gather(v.Nulls[at:], source.Nulls, rows)
	}
	switch v.Type.Class() {
	case IntClass:
		gather(v.Ints[at:], source.Ints, rows)
		if source.High != nil {
			gather(v.High[at:], source.High, rows)
		}
	case FloatClass:
		gather(v.Floats[at:], source.Floats, rows)
	case TextClass:
		switch {
		case v.Dict != nil:
			gather(v.Codes[at:], source.Codes, rows)
		case source.Dict == nil:
			gather(v.Texts[at:], source.Texts, rows)
		default:
			for i, row := range rows {
				v.Texts[at+i] = source.Dict.Values[source.Codes[row]]
			}
		}
	case ListClass:
		var elements []int32
		for i, row := range rows {
			for element := source.Offsets[row]; element < source.Offsets[row+1]; element++ {
				elements = append(elements, element)
			}
			v.Offsets[at+i+1] = offset(v.Children[0].Len + len(elements))
		}
		v.Children[0].AppendRows(source.Children[0], elements)
	case StructClass:
		for i, child := range v.Children {
			child.AppendRows(source.Children[i], rows)
		}
	}
}

// Append appends every row of source.
func (v *Vector) Append(source *Vector) {
	at := v.extend(source, source.Len)
	if source.Nulls != nil {
		copy(v.Nulls[at:], source.Nulls)
	}
	switch v.Type.Class() {
	case IntClass:
		copy(v.Ints[at:], source.Ints)
		if source.High != nil {
			copy(v.High[at:], source.High)
		}
	case FloatClass:
		copy(v.Floats[at:], source.Floats)
	case TextClass:
		switch {
		case v.Dict != nil:
			copy(v.Codes[at:], source.Codes)
		case source.Dict == nil:
			copy(v.Texts[at:], source.Texts)
		default:
			gather(v.Texts[at:], source.Dict.Values, source.Codes)
		}
	case ListClass:
		for i, end := range source.Offsets[1:] {
			v.Offsets[at+i+1] = offset(v.Children[0].Len + int(end-source.Offsets[0]))
		}
		v.Children[0].Append(source.Elements())
	case StructClass:
		for i, child := range v.Children {
			child.Append(source.Children[i])
		}
	}
}

func offset(elements int) int32 {
	if elements != int(int32(elements)) {
		panic("a column holds more than 2^31 list elements")
	}
	return int32(elements)
}

// extend adds n rows that will come from source, and returns the first one's index.
// Text stays coded for as long as all of it has one dictionary.
func (v *Vector) extend(source *Vector, n int) int {
	if v.Len == 0 && source.Dict != nil {
		v.ResetCoded(0, source.Dict)
	} else if v.Dict != source.Dict {
		v.decode()
	}
	bounds := source.Bounds
	if v.Len > 0 {
		bounds = Bounds{v.Bounds.Known && bounds.Known, min(v.Bounds.Min, bounds.Min), max(v.Bounds.Max, bounds.Max)}
	}
	at := v.lengthen(n, source.Nulls != nil, source.High != nil)
	v.Bounds = bounds
	return at
}

func (v *Vector) decode() {
	if v.Dict != nil {
		v.Texts, v.Dict = v.Strings(&v.Texts), nil
	}
}

func (v *Vector) lengthen(n int, withNulls, withHigh bool) int {
	at := v.Len
	if withNulls || v.Nulls != nil {
		v.Nulls = append(v.NullMask(), make([]bool, n)...)
	}
	if withHigh || v.High != nil {
		v.High = append(v.High, make([]int64, at+n-len(v.High))...)
	}
	switch v.Type.Class() {
	case IntClass:
		v.Ints = Lengthened(v.Ints, n)
	case FloatClass:
		v.Floats = Lengthened(v.Floats, n)
	case TextClass:
		if v.Dict != nil {
			v.Codes = Lengthened(v.Codes, n)
		} else {
			v.Texts = Lengthened(v.Texts, n)
		}
	case ListClass:
		v.Offsets = Lengthened(v.Offsets, n)
	case StructClass:
	}
	v.Len += n
	return at
}

// Lengthened returns values with n more entries of unspecified content. It
// doubles where append would add a quarter, which copies large columns too often.
func Lengthened[T any](values []T, n int) []T {
	if len(values)+n > cap(values) {
		values = append(make([]T, 0, max(len(values)+n, 2*cap(values))), values...)
	}
	return values[:len(values)+n]
}

// Reserve makes room for n more rows.
func (v *Vector) Reserve(n int) {
	switch v.Type.Class() {
	case IntClass:
		v.Ints = slices.Grow(v.Ints, n)
	case FloatClass:
		v.Floats = slices.Grow(v.Floats, n)
	case TextClass:
		if v.Dict != nil {
			v.Codes = slices.Grow(v.Codes, n)
		} else {
			v.Texts = slices.Grow(v.Texts, n)
		}
	case ListClass, StructClass:
	}
}

// Clone returns a copy of v that shares only strings and the dictionary.
func (v *Vector) Clone() *Vector {
	clone := New(v.Type)
	clone.Append(v)
	return clone
}
