package block

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"github.com/joinbus/joinbus/internal/vector"
)

// reader parses untrusted bytes. After the first fault it returns only empty
// values, so its caller checks once, at the end. Every row takes at least a
// byte, so nothing larger than a multiple of the input is ever allocated.
type reader struct {
	data   []byte
	failed bool
}

func (r *reader) require(ok bool) {
	if !ok {
		r.data, r.failed = nil, true
	}
}

func (r *reader) bytes(n int) []byte {
	r.require(n >= 0 && n <= len(r.data))
	if r.failed {
		return nil
	}
	taken := r.data[:n:n]
	r.data = r.data[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.bytes(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) uint32() uint32 {
	if b := r.bytes(4); b != nil {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

func (r *reader) count(limit int) int {
	value, size := binary.Uvarint(r.data)
	r.require(size > 0 && value <= uint64(limit))
	if r.bytes(size) == nil {
		return 0
	}
	return int(value)
}

func (r *reader) varint() int64 {
	value, size := binary.Varint(r.data)
	r.require(size > 0)
	r.bytes(size)
	return value
}

func (r *reader) column(t vector.Type, rows int) *Column {
	c := &Column{t: t, rows: rows}
	flags := r.byte()
	if flags&hasNulls != 0 {
		nulls := r.bytes(rows)
		r.require(len(nulls) == 0 || slices.Max(nulls) <= 1)
		c.nulls = as[bool](nulls)
	}
	switch t.Class() {
	case vector.IntClass:
		c.values = r.packed(rows, false)
		if flags&hasHigh != 0 {
			high := r.packed(rows, false)
			c.high = &high
		}
	case vector.FloatClass:
		c.floats = as[float64](r.bytes(8 * rows))
	case vector.TextClass:
		if flags&hasDict != 0 {
			r.dictionary(c)
		} else {
			r.strings(c)
		}
	case vector.ListClass:
		c.values = r.packed(rows+1, true)
		r.require(c.values.bounds.Max <= math.MaxInt32)
		if !r.failed {
			c.children = []*Column{r.column(t.Element(), int(c.values.bounds.Max))}
		}
	case vector.StructClass:
		r.require(len(t.Fields) > 0 || rows <= MaxRows)
		for _, field := range t.Fields {
			c.children = append(c.children, r.column(field.Type, rows))
		}
	}
	return c
}

func (r *reader) strings(c *Column) {
	c.values = r.packed(c.rows+1, true)
	text := r.bytes(int(c.values.bounds.Max))
	c.text = unsafe.String(unsafe.SliceData(text), len(text))
}

func (r *reader) dictionary(c *Column) {
	c.values = r.packed(c.rows, false)
	entries := &Column{t: c.t, rows: r.count(maxDictionary)}
	r.strings(entries)
	r.require(c.values.bounds.Min >= 0 && c.values.bounds.Max < int64(entries.rows))
	if !r.failed {
		c.dict = sharedDict(entries.Vector().Texts)
	}
}

// packed checks that the values lie within their stated bounds, which kernels
// trust, and that offsets start at 0 and never fall.
func (r *reader) packed(n int, offsets bool) Packed {
	p := Packed{bounds: vector.Bounds{Known: true, Min: r.varint(), Max: r.varint()}}
	p.width = widthOf(p.bounds)
	p.data, p.zones = r.bytes(n*p.width), r.bytes(2*zoneCount(n)*p.width)
	r.require(p.bounds.Min <= p.bounds.Max && (!offsets || p.bounds.Min == 0))
	span := uint64(p.bounds.Max - p.bounds.Min)
	switch p.width {
	case 1:
		r.require(valid(p.data, span, offsets))
	case 2:
		r.require(valid(as[uint16](p.data), span, offsets))
	case 4:
		r.require(valid(as[uint32](p.data), span, offsets))
	default:
		r.require(valid(as[uint64](p.data), span, offsets))
	}
	return p
}

func valid[T unsigned](values []T, span uint64, ascending bool) bool {
	if len(values) == 0 {
		return true
	}
	if ascending {
		return values[0] == 0 && uint64(values[len(values)-1]) == span && slices.IsSorted(values)
	}
	for _, value := range values {
		if uint64(value) > span {
			return false
		}
	}
	return true
}

// as views bytes as numbers, which the supported processors load at any alignment.
func as[T unsigned | float64 | bool](data []byte) []T {
	var one T
	if len(data) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(one)))
}

func asBytes[T float64 | bool](values []T) []byte {
	var one T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(one)))
}
