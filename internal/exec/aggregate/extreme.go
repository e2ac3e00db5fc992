package aggregate

import "github.com/joinbus/joinbus/internal/vector"

// extreme is min, max and any_value, for every type. Values are only ever
// appended, since a nested one cannot be overwritten; plain integers are the exception.
type extreme struct {
	sign int // of the comparison that makes a value better; 0 takes the first
	kept *vector.Vector
	best []int32 // by group: a row of kept
	size int64
}

func (e *extreme) add(arg *vector.Vector, groups rowGroups) error {
	for i := range groups.fresh {
		e.best = append(e.best, int32(e.kept.Len+i))
	}
	e.keep(arg, groups.fresh)
	plain := arg.Nulls == nil && e.kept.Nulls == nil
	switch {
	case plain && e.sign == 0:
	case plain && arg.Type.Class() == vector.IntClass && arg.High == nil && e.kept.High == nil:
		e.addIntegers(arg.Ints, groups.ids)
	default:
		for row, id := range groups.ids {
			best := int(e.best[id])
			if !arg.IsNull(row) && (e.kept.IsNull(best) || e.sign != 0 && vector.Compare(arg, row, e.kept, best) == e.sign) {
				e.best[id] = int32(e.kept.Len)
				e.keep(arg, []int32{int32(row)})
			}
		}
		if e.kept.Len > 2*len(e.best)+vector.BatchRows {
			e.compact()
		}
	}
	return nil
}

func (e *extreme) addIntegers(values []int64, ids []int32) {
	kept := e.kept.Ints
	if e.sign < 0 {
		for row, id := range ids {
			kept[e.best[id]] = min(kept[e.best[id]], values[row])
		}
	} else {
		for row, id := range ids {
			kept[e.best[id]] = max(kept[e.best[id]], values[row])
		}
	}
	e.kept.Bounds = vector.Bounds{}
}

func (e *extreme) keep(arg *vector.Vector, rows []int32) {
	if len(rows) > 0 {
		e.kept.AppendRows(arg, rows)
		e.size += e.kept.TailBytes(len(rows))
	}
}

func (e *extreme) compact() {
	current := vector.New(e.kept.Type)
	current.AppendRows(e.kept, e.best)
	e.kept, e.best, e.size = current, vector.Sequence(len(e.best)), current.Bytes()
}

func (e *extreme) result() *vector.Vector {
	if e.kept.Len > len(e.best) {
		e.compact()
	}
	return e.kept
}

func (e *extreme) reset() {
	e.kept.Reset(0)
	e.best, e.size = e.best[:0], 0
}

func (e *extreme) bytes() int64 { return e.size + 4*int64(len(e.best)) }
