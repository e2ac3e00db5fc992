package block

import (
	"slices"

	"github.com/joinbus/joinbus/internal/vector"
)

// Column is one encoded column. It is immutable.
type Column struct {
	t        vector.Type
	rows     int
	nulls    []bool
	values   Packed // integers, codes, or offsets into text or the child
	high     *Packed
	floats   []float64
	text     string
	dict     *vector.Dict
	children []*Column
}

// Rows picks rows of a column: those in List, ascending, or if that is nil, all in [From, To).
type Rows struct {
	From, To int
	List     []int32
}

// Len returns how many rows are picked.
func (r Rows) Len() int {
	if r.List != nil {
		return len(r.List)
	}
	return r.To - r.From
}

// Pick writes to out, which may be r.List, the rows at the given ascending positions of r.
func (r Rows) Pick(positions, out []int32) []int32 {
	out = out[:len(positions)]
	if r.List == nil {
		for i, position := range positions {
			out[i] = int32(r.From) + position
		}
	} else {
		for i, position := range positions {
			out[i] = r.List[position]
		}
	}
	return out
}

// Len returns the number of rows.
func (c *Column) Len() int { return c.rows }

// Nulls returns which rows are NULL, or nil if none is.
func (c *Column) Nulls() []bool { return c.nulls }

// Dict returns the strings of a column that is stored as codes, or nil.
func (c *Column) Dict() *vector.Dict { return c.dict }

// Packed returns the codes of a column with a Dict, or the values of one whose
// integers fit 64 bits, or else nil.
func (c *Column) Packed() *Packed {
	if c.dict != nil || c.t.Class() == vector.IntClass && c.high == nil {
		return &c.values
	}
	return nil
}

// Vector decodes the whole column.
func (c *Column) Vector() *vector.Vector {
	v := vector.New(c.t)
	c.Read(v, Rows{To: c.rows})
	return v
}

// Read decodes rows into out, whose type may leave out members of structs.
func (c *Column) Read(out *vector.Vector, rows Rows) {
	if c.dict != nil {
		out.ResetCoded(rows.Len(), c.dict)
	} else {
		out.Reset(rows.Len())
	}
	if c.nulls != nil {
		pick(out.NullMask(), c.nulls, rows)
	}
	switch c.t.Class() {
	case vector.IntClass:
		unpack(&c.values, out.Ints, rows)
		out.Bounds = c.values.bounds
		if c.high != nil {
			out.High = make([]int64, out.Len)
			unpack(c.high, out.High, rows)
		}
	case vector.FloatClass:
		pick(out.Floats, c.floats, rows)
	case vector.TextClass:
		c.readText(out, rows)
	case vector.ListClass:
		c.readLists(out, rows)
	case vector.StructClass:
		for i, wanted := range out.Type.Fields {
			stored := i
			if len(out.Type.Fields) < len(c.t.Fields) {
				stored = slices.IndexFunc(c.t.Fields, func(f vector.Field) bool { return f.Name == wanted.Name })
			}
			c.children[stored].Read(out.Children[i], rows)
		}
	}
}

func pick[T any](out, values []T, rows Rows) {
	if rows.List == nil {
		copy(out, values[rows.From:rows.To])
	}
	for i, row := range rows.List {
		out[i] = values[row]
	}
}

func (c *Column) readText(out *vector.Vector, rows Rows) {
	switch offsets := c.values.data; {
	case c.dict != nil:
		unpack(&c.values, out.Codes, rows)
	case c.values.width == 1:
		cut(out.Texts, c.text, offsets, rows)
	case c.values.width == 2:
		cut(out.Texts, c.text, as[uint16](offsets), rows)
	case c.values.width == 4:
		cut(out.Texts, c.text, as[uint32](offsets), rows)
	default:
		cut(out.Texts, c.text, as[uint64](offsets), rows)
	}
}

func cut[T unsigned](out []string, text string, offsets []T, rows Rows) {
	if rows.List == nil {
		offsets = offsets[rows.From : rows.To+1]
		for i := range out {
			out[i] = text[offsets[i]:offsets[i+1]]
		}
	}
	for i, row := range rows.List {
		out[i] = text[offsets[row]:offsets[row+1]]
	}
}

func (c *Column) readLists(out *vector.Vector, rows Rows) {
	if rows.List == nil {
		unpack(&c.values, out.Offsets, Rows{From: rows.From, To: rows.To + 1})
		elements := Rows{From: int(out.Offsets[0]), To: int(out.Offsets[out.Len])}
		for i := range out.Offsets {
			out.Offsets[i] -= int32(elements.From)
		}
		c.children[0].Read(out.Children[0], elements)
		return
	}
	var elements []int32
	var ends [2]int32
	for i, row := range rows.List {
		unpack(&c.values, ends[:], Rows{From: int(row), To: int(row) + 2})
		for element := ends[0]; element < ends[1]; element++ {
			elements = append(elements, element)
		}
		out.Offsets[i+1] = int32(len(elements))
	}
	c.children[0].Read(out.Children[0], Rows{List: elements})
}
