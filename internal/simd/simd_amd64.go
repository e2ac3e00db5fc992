package simd

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

var available = cpu.X86.HasAVX2 && cpu.X86.HasPOPCNT

// setBits lists, for each byte, the positions of its set bits.
var setBits = func() (table [256][lanes]uint8) { //nolint:unused // the assembly reads it
	for mask := range table {
		positions := table[mask][:0]
		for bit := range uint8(lanes) {
			if mask>>bit&1 == 1 {
				positions = append(positions, bit)
			}
		}
	}
	return table
}()

//go:noescape
func widen(out *int64, values unsafe.Pointer, n, width int, base int64)

//go:noescape
func between(out *int32, values unsafe.Pointer, n, width, first int, low, span uint64) int

//go:noescape
func within(out *int32, values unsafe.Pointer, n, width, first int, shift int64, words *uint64, lastBit int) int

//go:noescape
func minMax(values *int64, n int, ends *[2 * lanes]int64)

//go:noescape
func pick(out, values unsafe.Pointer, rows *int32, n, width, size int, base int64)

//go:noescape
func sumFour(sums *[4][4]int64, values *int64, groups *int32, n, first int)

//go:noescape
func seek(text *byte, n int, word *byte, last int) int
