package joinstate

import (
	"encoding/binary"
	"math/bits"

	"github.com/joinbus/joinbus/internal/fault"
)

// A filter travels as its words or, when few bits are set, as the gaps between
// them. Its shape is not sent: both ends have agreed on it.
const (
	wireWords = iota
	wireGaps
)

// Marshal returns the filter's bits in the smaller form.
func (f *Filter) Marshal() []byte {
	words := f.words()
	data, previous := []byte{wireGaps}, uint64(0)
	for i, word := range words {
		for ; word != 0; word &= word - 1 {
			at := uint64(64*i + bits.TrailingZeros64(word))
			data, previous = binary.AppendUvarint(data, at-previous), at
		}
		if len(data) > 8*len(words) {
			data = append(data[:0], wireWords)
			for _, word := range words {
				data = binary.LittleEndian.AppendUint64(data, word)
			}
			break
		}
	}
	return data
}

// Merge adds the keys of a marshalled filter of the same shape.
func (f *Filter) Merge(data []byte) error {
	words := f.words()
	if len(data) == 1+8*len(words) && data[0] == wireWords {
		for i := range words {
			words[i] |= binary.LittleEndian.Uint64(data[1+8*i:])
		}
		return nil
	}
	if len(data) == 0 || data[0] != wireGaps {
		return fault.New(fault.Corrupt, "a key filter of %d bytes does not have the agreed size", len(data))
	}
	at := uint64(0)
	for data = data[1:]; len(data) > 0; {
		gap, size := binary.Uvarint(data)
		if at += gap; size <= 0 || at/64 >= uint64(len(words)) {
			return fault.New(fault.Corrupt, "a key filter has a bit outside its agreed size")
		}
		words[at/64] |= 1 << (at % 64)
		data = data[size:]
	}
	return nil
}
