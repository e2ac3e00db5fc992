package window

import (
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

func (t *table) rank(call plan.WindowCall) (*vector.Vector, error) {
	result := t.blank(call.Result.Type)
	var set func(*place)
	switch call.Func {
	case "row_number":
		set = func(p *place) { result.Ints[p.row] = int64(p.row - p.partition.from + 1) }
	case "rank":
		set = func(p *place) { result.Ints[p.row] = int64(p.peers.from - p.partition.from + 1) }
	case "dense_rank":
		set = func(p *place) { result.Ints[p.row] = int64(p.group - p.groups.from + 1) }
	case "percent_rank":
		set = func(p *place) {
			result.Floats[p.row] = float64(p.peers.from-p.partition.from) / float64(max(1, p.partition.size()-1))
		}
	case "cume_dist":
		set = func(p *place) {
			result.Floats[p.row] = float64(p.peers.to-p.partition.from) / float64(p.partition.size())
		}
	default:
		return nil, fault.New(fault.Unsupported, "window function %s is not supported", call.Func)
	}
	for p := range t.wholePlaces {
		set(p)
	}
	return result, nil
}

// ntile reads its argument once for a partition. The first tiles get the rows that are left over.
func (t *table) ntile(argument *vector.Vector) (*vector.Vector, error) {
	result := t.blank(vector.BigIntType)
	for p := range t.wholePlaces {
		first := max(p.partition.from, 0)
		if argument.IsNull(first) {
			result.NullMask()[p.row] = true
			continue
		}
		tiles := argument.Ints[first]
		if tiles <= 0 {
			return nil, fault.New(fault.Data, "argument of ntile must be greater than zero")
		}
		rows, at := int64(p.partition.size()), int64(p.row-p.partition.from)
		size, larger := rows/tiles, rows%tiles
		if at < larger*(size+1) {
			result.Ints[p.row] = at/(size+1) + 1
		} else {
			result.Ints[p.row] = (at-larger)/size + 1
		}
	}
	return result, nil
}

// shift is lag and lead.
func (t *table) shift(call plan.WindowCall, direction int) *vector.Vector {
	offsets, rows := t.column(call.Args[1]), make([]int32, t.rows.Len)
	choices := vector.New(call.Result.Type)
	choices.Append(t.column(call.Args[0]))
	choices.Append(t.column(call.Args[2]))
	for p := range t.places {
		target := p.row + direction*int(clamp(offsets.Ints[p.row], t.rows.Len))
		switch {
		case offsets.IsNull(p.row):
			target = noRow
		case target < p.partition.from || target >= p.partition.to:
			target = t.rows.Len + p.row
		}
		rows[p.row] = int32(target)
	}
	return gatheredOrNull(choices, rows)
}

// frameValue is first_value, last_value and nth_value.
func (t *table) frameValue(call plan.WindowCall, frames []span) (*vector.Vector, error) {
	var positions *vector.Vector
	if call.Func == "nth_value" {
		positions = t.column(call.Args[1])
	}
	last, rows := call.Func == "last_value", make([]int32, t.rows.Len)
	for row, frame := range frames {
		rows[row] = noRow
		nth := int64(1)
		switch {
		case last:
			nth = int64(max(1, frame.size()))
		case positions == nil:
		case positions.IsNull(row):
			continue
		case positions.Ints[row] <= 0:
			return nil, fault.New(fault.Data, "argument of nth_value must be greater than zero")
		default:
			nth = positions.Ints[row]
		}
		if nth <= int64(frame.size()) {
			rows[row] = int32(frame.from + int(nth) - 1)
		}
	}
	return gatheredOrNull(t.column(call.Args[0]), rows), nil
}
