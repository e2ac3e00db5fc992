package vector

// Value is one row of a Vector, for literals, statistics and paths where speed
// does not matter. Its type is known from where it is used.
type Value struct {
	Null  bool    `msgpack:"n,omitempty"`
	Int   int64   `msgpack:"i,omitempty"`
	High  int64   `msgpack:"h,omitempty"`
	Float float64 `msgpack:"f"` // omitempty would lose the sign of -0
	Text  string  `msgpack:"t,omitempty"`
	Items []Value `msgpack:"l,omitempty"` // a list's elements or a struct's fields
}

// NullValue is NULL of any type.
var NullValue = Value{Null: true}

// Value returns one row.
func (v *Vector) Value(row int) Value {
	if v.IsNull(row) {
		return NullValue
	}
	var value Value
	switch v.Type.Class() {
	case IntClass:
		value.Int, value.High = v.Ints[row], v.HighAt(row)
	case FloatClass:
		value.Float = v.Floats[row]
	case TextClass:
		value.Text = v.Text(row)
	case ListClass:
		for element := v.Offsets[row]; element < v.Offsets[row+1]; element++ {
			value.Items = append(value.Items, v.Children[0].Value(int(element)))
		}
	case StructClass:
		for _, child := range v.Children {
			value.Items = append(value.Items, child.Value(row))
		}
	}
	return value
}

// AppendValue appends one row.
func (v *Vector) AppendValue(value Value) {
	v.decode()
	row := v.lengthen(1, value.Null, value.High != 0)
	v.Bounds = Bounds{}
	if value.Null {
		v.Nulls[row] = true
	}
	switch v.Type.Class() {
	case IntClass:
		v.Ints[row] = value.Int
		if value.High != 0 {
			v.High[row] = value.High
		}
	case FloatClass:
		v.Floats[row] = value.Float
	case TextClass:
		v.Texts[row] = value.Text
	case ListClass:
		for _, item := range value.Items {
			v.Children[0].AppendValue(item)
		}
		v.Offsets[row+1] = offset(v.Children[0].Len)
	case StructClass:
		for i, child := range v.Children {
			if value.Null {
				child.AppendValue(NullValue)
			} else {
				child.AppendValue(value.Items[i])
			}
		}
	}
}

// Of returns a vector of the given values.
func Of(t Type, values ...Value) *Vector {
	v := New(t)
	for _, value := range values {
		v.AppendValue(value)
	}
	return v
}

// Repeat returns a vector that holds value n times.
func Repeat(t Type, value Value, n int) *Vector {
	one := Of(t, value)
	if t.Class() == IntClass {
		one.Bounds = Bounds{Known: true, Min: value.Int, Max: value.Int}
	}
	v := New(t)
	v.AppendRows(one, make([]int32, n))
	return v
}
