package block

import (
	"math"

	"github.com/joinbus/joinbus/internal/simd"
	"github.com/joinbus/joinbus/internal/vector"
)

type unsigned interface {
	uint8 | uint16 | uint32 | uint64
}

// Packed is integers stored as narrow distances from their minimum.
type Packed struct {
	bounds vector.Bounds
	width  int
	data   []byte
	zones  []byte
}

func widthOf(bounds vector.Bounds) int {
	switch span := uint64(bounds.Max - bounds.Min); {
	case span <= math.MaxUint8:
		return 1
	case span <= math.MaxUint16:
		return 2
	case span <= math.MaxUint32:
		return 4
	default:
		return 8
	}
}

// zoneCount is 0 for a single zone, whose bounds are the column's.
func zoneCount(rows int) int {
	if rows <= ZoneRows {
		return 0
	}
	return (rows + ZoneRows - 1) / ZoneRows
}

// Zone returns the bounds of the zone that holds a row.
func (p *Packed) Zone(row int) vector.Bounds {
	if len(p.zones) == 0 {
		return p.bounds
	}
	var ends [2]int64
	at := 2 * (row / ZoneRows)
	unpack(&Packed{bounds: p.bounds, width: p.width, data: p.zones}, ends[:], Rows{From: at, To: at + 2})
	return vector.Bounds{Known: true, Min: ends[0], Max: ends[1]}
}

func unpack[Out int32 | int64](p *Packed, out []Out, rows Rows) {
	base := Out(p.bounds.Min)
	switch p.width {
	case 1:
		widen(out, p.data, base, rows)
	case 2:
		widen(out, as[uint16](p.data), base, rows)
	case 4:
		widen(out, as[uint32](p.data), base, rows)
	default:
		widen(out, as[uint64](p.data), base, rows)
	}
}

func widen[Out int32 | int64, T unsigned](out []Out, values []T, base Out, rows Rows) {
	if rows.List != nil {
		done := simd.Pick(out, values, rows.List, base)
		for i, row := range rows.List[done:] {
			out[done+i] = base + Out(values[row])
		}
		return
	}
	values = values[rows.From:rows.To]
	if wide, ok := any(out).([]int64); ok {
		done := simd.Widen(wide, values, int64(base))
		values, out = values[done:], out[done:]
	} else if len(values) <= vector.BatchRows {
		done := simd.Pick(out, values, vector.AllRows(len(values)), base)
		values, out = values[done:], out[done:]
	}
	out = out[:len(values)]
	for i, value := range values {
		out[i] = base + Out(value)
	}
}

// Between writes to out the rows whose values are in [low, high]. out must have
// room for all of rows, and may be rows.List.
func (p *Packed) Between(low, high int64, rows Rows, out []int32) []int32 {
	low, high = max(low, p.bounds.Min), min(high, p.bounds.Max)
	if low > high {
		return out[:0]
	}
	from, span := uint64(low-p.bounds.Min), uint64(high-low)
	switch out = out[:rows.Len()]; p.width {
	case 1:
		return between(p.data, from, span, rows, out)
	case 2:
		return between(as[uint16](p.data), from, span, rows, out)
	case 4:
		return between(as[uint32](p.data), from, span, rows, out)
	default:
		return between(as[uint64](p.data), from, span, rows, out)
	}
}

func between[T unsigned](values []T, from, span uint64, rows Rows, out []int32) []int32 {
	if rows.List != nil {
		kept := 0
		for _, row := range rows.List {
			out[kept] = row
			kept += vector.Bit(uint64(values[row])-from <= span)
		}
		return out[:kept]
	}
	done, kept := simd.Between(out, values[rows.From:rows.To], rows.From, from, span)
	for i, value := range values[rows.From+done : rows.To] {
		out[kept] = int32(rows.From + done + i)
		kept += vector.Bit(uint64(value)-from <= span)
	}
	return out[:kept]
}

// Within is Between for the values that are in a set.
func (p *Packed) Within(set *vector.Bitmap, rows Rows, out []int32) []int32 {
	switch out = out[:rows.Len()]; p.width {
	case 1:
		return vector.SelectWithin(set, p.data, p.bounds, rows.From, rows.List, out)
	case 2:
		return vector.SelectWithin(set, as[uint16](p.data), p.bounds, rows.From, rows.List, out)
	case 4:
		return vector.SelectWithin(set, as[uint32](p.data), p.bounds, rows.From, rows.List, out)
	default:
		return vector.SelectWithin(set, as[uint64](p.data), p.bounds, rows.From, rows.List, out)
	}
}
