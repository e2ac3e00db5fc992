package catalog

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/caio/go-tdigest/v4"

	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// maxCentroids is the length past which a histogram is compressed.
const maxCentroids = 1024

// histogram is the centroids of a t-digest, ascending. They are stored as they
// are, because the library's encoding has too few digits for timestamps, and read
// as steps, because its interpolation invents values in the gaps of discrete data.
type histogram []centroid

type centroid struct {
	Mean   float64
	Weight uint64
}

// MarshalBinary packs each centroid as a double and a varint. Every commit writes them all, and reflection is slow.
func (h histogram) MarshalBinary() ([]byte, error) {
	data := make([]byte, 0, 10*len(h))
	for _, c := range h {
		data = binary.AppendUvarint(binary.LittleEndian.AppendUint64(data, math.Float64bits(c.Mean)), c.Weight)
	}
	return data, nil
}

// UnmarshalBinary undoes MarshalBinary.
func (h *histogram) UnmarshalBinary(data []byte) error {
	for *h = make(histogram, 0, len(data)/9); len(data) > 0; {
		weight, size := binary.Uvarint(data[min(8, len(data)):])
		if size <= 0 {
			return errors.New("a histogram is cut short")
		}
		*h, data = append(*h, centroid{Mean: math.Float64frombits(binary.LittleEndian.Uint64(data)), Weight: weight}), data[8+size:]
	}
	return nil
}

// numeric reports whether the type has a histogram.
func numeric(t vector.Type) bool {
	return t.Kind == vector.Float || t.Class() == vector.IntClass && t.Kind != vector.Interval
}

// position returns where a value of a numeric type lies on the histogram's axis.
func (d datum) position(t vector.Type) float64 {
	if t.Kind == vector.Float {
		return d.value(t).Float
	}
	return math.Ldexp(float64(d.High), 64) + float64(d.Int)
}

// datumAt undoes position, to the nearest value of the type.
func datumAt(t vector.Type, position float64) datum {
	switch {
	case t.Kind == vector.Float && t.Bits == 32:
		return datum{Int: vector.FloatKey(float64(float32(position)))}
	case t.Kind == vector.Float:
		return datum{Int: vector.FloatKey(position)}
	case math.Abs(position) < 1<<63:
		return datum{Int: int64(math.Round(position))}
	default:
		high := math.Floor(math.Ldexp(position, -64))
		var d datum
		d.High, d.Int = scalar.Int128{Hi: int64(high), Lo: uint64(position - math.Ldexp(high, 64))}.Split()
		return d
	}
}

// newHistogram summarises sorted values that each stand for weight rows.
func newHistogram(t vector.Type, values []datum, weight int) (histogram, error) {
	var h histogram
	for group := range slices.Chunk(values, len(values)/maxCentroids+1) {
		if middle := group[len(group)/2].position(t); finite(middle) {
			h = append(h, centroid{Mean: middle, Weight: uint64(len(group) * weight)})
		}
	}
	return h.compress()
}

// compress sorts and shortens h, whose memory it reuses.
func (h histogram) compress() (histogram, error) {
	slices.SortFunc(h, func(a, b centroid) int { return cmp.Compare(a.Mean, b.Mean) })
	short := h[:0]
	for _, c := range h {
		if last := len(short) - 1; last >= 0 && short[last].Mean == c.Mean {
			short[last].Weight += c.Weight
		} else {
			short = append(short, c)
		}
	}
	if len(short) <= maxCentroids {
		return short, nil
	}
	digest, err := tdigest.New()
	if err != nil {
		return nil, err
	}
	// The digest does not compress what arrives in order.
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(short)) {
		if err := digest.AddWeighted(short[i].Mean, short[i].Weight); err != nil {
			return nil, err
		}
	}
	short = short[:0]
	digest.ForEachCentroid(func(mean float64, weight uint64) bool {
		short = append(short, centroid{Mean: mean, Weight: weight})
		return true
	})
	return short, nil
}

// weights returns the weight below a position, and the whole.
func (h histogram) weights(position float64, inclusive bool) (below, total float64) {
	for _, c := range h {
		if c.Mean < position || inclusive && c.Mean == position {
			below += float64(c.Weight)
		}
		total += float64(c.Weight)
	}
	return below, total
}

// quantile returns the first position at or below which the fraction of the weight lies. h must not be empty.
func (h histogram) quantile(fraction float64) float64 {
	_, total := h.weights(0, false)
	seen := 0.0
	for _, c := range h {
		if seen += float64(c.Weight); seen >= fraction*total {
			return c.Mean
		}
	}
	return h[len(h)-1].Mean
}
