package block

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/joinbus/joinbus/internal/vector"
)

// maxDictionary is the most distinct strings that are stored as codes.
const maxDictionary = 4096

var writers = sync.Pool{New: func() any { return new(writer) }}

type writer struct {
	data    []byte
	scratch []int64
	slots   []uint16
	// transient keeps the unused entries of small dictionaries.
	transient bool
}

func (w *writer) column(v *vector.Vector) {
	flagsAt := len(w.data)
	w.data = append(w.data, 0)
	var nulls []bool
	if v.HasNulls() {
		nulls = v.Nulls
		w.data[flagsAt] |= hasNulls
		w.data = append(w.data, asBytes(nulls)...)
	}
	switch v.Type.Class() {
	case vector.IntClass:
		w.packed(w.withoutNulls(v.Ints, nulls))
		if high := w.withoutNulls(v.High, nulls); slices.ContainsFunc(high, func(h int64) bool { return h != 0 }) {
			w.data[flagsAt] |= hasHigh
			w.packed(high)
		}
	case vector.FloatClass:
		w.data = append(w.data, asBytes(v.Floats)...)
	case vector.TextClass:
		if entries := w.dictionary(v); entries != nil {
			w.data[flagsAt] |= hasDict
			w.packed(w.scratch)
			w.data = binary.AppendUvarint(w.data, uint64(len(entries)))
			w.strings(entries, nil)
		} else {
			w.strings(v.Strings(new([]string)), nulls)
		}
	case vector.ListClass:
		w.scratch = vector.Sized(w.scratch, v.Len+1)
		for i, offset := range v.Offsets {
			w.scratch[i] = int64(offset - v.Offsets[0])
		}
		w.packed(w.scratch)
		w.column(v.Elements())
	case vector.StructClass:
		for _, child := range v.Children {
			w.column(child)
		}
	}
}

// withoutNulls gives NULL rows a neighbour's value, so that they widen no range.
func (w *writer) withoutNulls(values []int64, nulls []bool) []int64 {
	if nulls == nil || values == nil {
		return values
	}
	var last int64
	if first := slices.Index(nulls, false); first >= 0 {
		last = values[first]
	}
	w.scratch = vector.Sized(w.scratch, len(values))
	for i, value := range values {
		if !nulls[i] {
			last = value
		}
		w.scratch[i] = last
	}
	return w.scratch
}

func (w *writer) packed(values []int64) {
	var all vector.Bounds
	zones := make([]int64, 0, 2*zoneCount(len(values))+2)
	for zone := range slices.Chunk(values, ZoneRows) {
		bounds := vector.MinMax(zone)
		zones = append(zones, bounds.Min, bounds.Max)
	}
	if len(zones) > 0 {
		all = vector.MinMax(zones)
	}
	w.data = binary.AppendVarint(binary.AppendVarint(w.data, all.Min), all.Max)
	for _, part := range [][]int64{values, zones[:2*zoneCount(len(values))]} {
		width, at := widthOf(all), len(w.data)
		w.data = vector.Lengthened(w.data, width*len(part))
		switch out := w.data[at:]; width {
		case 1:
			narrow(out, part, all.Min)
		case 2:
			narrow(as[uint16](out), part, all.Min)
		case 4:
			narrow(as[uint32](out), part, all.Min)
		default:
			narrow(as[uint64](out), part, all.Min)
		}
	}
}

func narrow[T unsigned](out []T, values []int64, base int64) {
	out = out[:len(values)]
	for i, value := range values {
		out[i] = T(value - base)
	}
}

func (w *writer) strings(texts []string, nulls []bool) {
	w.scratch = vector.Sized(w.scratch, len(texts)+1)
	w.scratch[0] = 0
	for i, text := range texts {
		w.scratch[i+1] = w.scratch[i]
		if nulls == nil || !nulls[i] {
			w.scratch[i+1] += int64(len(text))
		}
	}
	w.packed(w.scratch)
	at := len(w.data)
	w.data = vector.Lengthened(w.data, int(w.scratch[len(texts)]))
	for i, text := range texts {
		copy(w.data[at+int(w.scratch[i]):at+int(w.scratch[i+1])], text)
	}
}
