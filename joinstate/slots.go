package joinstate

import (
	"math/bits"
	"unsafe"

	"github.com/joinbus/joinbus/internal/vector"
)

// none stands for no row or group.
const none = -1

// slots is an open-addressing table that is at most half full. A slot holds the
// upper half of a key's hash and its row plus one; keys stay in their columns,
// where they are compared a batch at a time.
type slots struct {
	entries []uint64
	shift   uint
}

func slotCount(keys int) int { return 1 << bits.Len(uint(max(2*keys-1, 15))) }

func newSlots(keys int) slots {
	count := slotCount(keys)
	return slots{entries: make([]uint64, count), shift: uint(64 - bits.TrailingZeros(uint(count)))}
}

func slotFor(hash uint64, row int32) uint64 { return hash&^0xffffffff | uint64(row+1) }
func slotRow(slot uint64) int32             { return int32(uint32(slot)) - 1 }
func sameTag(slot, hash uint64) bool        { return (slot^hash)>>32 == 0 }

func (s *slots) home(hash uint64) int { return int(hash >> (s.shift & 63)) }
func (s *slots) after(at int) int     { return (at + 1) & (len(s.entries) - 1) }

// cachedSlots is about how many slots fit the second-level cache.
const cachedSlots = 1 << 15

// warm loads each hash's first slot in a loop with no branch to mispredict, so
// that the cache misses overlap. Keep its result, or the loads are compiled away.
func (s *slots) warm(hashes []uint64) (sum uint64) {
	if len(s.entries) > cachedSlots {
		for _, hash := range hashes {
			sum += s.entries[s.home(hash)]
		}
	}
	return sum
}

// seek returns the slot that holds a row's key, or the empty one where it belongs.
func (s *slots) seek(hash uint64, keys []*vector.Vector, row int, stored []*vector.Vector) int {
	at := s.home(hash)
	for s.entries[at] != 0 && (!sameTag(s.entries[at], hash) || !sameKey(keys, row, stored, int(slotRow(s.entries[at])))) {
		at = s.after(at)
	}
	return at
}

func sameKey(a []*vector.Vector, i int, b []*vector.Vector, j int) bool {
	for k, column := range a {
		if vector.Compare(column, i, b[k], j) != 0 {
			return false
		}
	}
	return true
}

// mismatches appends to wrong the rows whose keys differ from the stored ones
// that their hashes led to. A row may be listed more than once.
func mismatches(keys, stored []*vector.Vector, found, wrong []int32) []int32 {
	for k, key := range keys {
		kept := stored[k]
		switch {
		case key.Narrow() && kept.Narrow():
			for row, at := range found {
				if at != none && key.Ints[row] != kept.Ints[at] && !key.IsNull(row) {
					wrong = append(wrong, int32(row))
				}
			}
		case key.Dict != nil && key.Dict == kept.Dict:
			for row, at := range found {
				if at != none && key.Codes[row] != kept.Codes[at] && key.Text(row) != kept.Text(int(at)) && !key.IsNull(row) {
					wrong = append(wrong, int32(row))
				}
			}
		case key.Type.Class() == vector.TextClass:
			wrong = textMismatches(key, kept, found, wrong)
		default:
			for row, at := range found {
				if at != none && vector.Compare(key, row, kept, int(at)) != 0 {
					wrong = append(wrong, int32(row))
				}
			}
		}
		if key.Nulls != nil || kept.Nulls != nil {
			for row, at := range found {
				if at != none && key.IsNull(row) != kept.IsNull(int(at)) {
					wrong = append(wrong, int32(row))
				}
			}
		}
	}
	return wrong
}

// textMismatches fetches the stored strings and then their bytes in loops of
// their own, since each is a cache miss and comparing would take them one at a time.
func textMismatches(key, kept *vector.Vector, found, wrong []int32) []int32 {
	if kept.Len == 0 {
		return wrong
	}
	var buffer [128]string
	for from := 0; from < len(found); from += len(buffer) {
		rows := found[from:min(from+len(buffer), len(found))]
		texts := buffer[:len(rows)]
		for i, at := range rows {
			texts[i] = kept.Text(int(at &^ (at >> 31))) // row 0 stands in for none
		}
		if kept.Dict == nil {
			vector.Touch(texts)
		}
		for i, at := range rows {
			if row := from + i; at != none && !sameText(key.Text(row), texts[i]) && !key.IsNull(row) {
				wrong = append(wrong, int32(row))
			}
		}
	}
	return wrong
}

// sameText spares a call for strings from one dictionary entry.
func sameText(a, b string) bool {
	return len(a) == len(b) && (unsafe.StringData(a) == unsafe.StringData(b) || a == b)
}
