//go:build !amd64

package simd

import "unsafe"

// With available false, nothing calls the kernels.
const available = false

func widen(*int64, unsafe.Pointer, int, int, int64)                         {}
func between(*int32, unsafe.Pointer, int, int, int, uint64, uint64) int     { return 0 }
func within(*int32, unsafe.Pointer, int, int, int, int64, *uint64, int) int { return 0 }
func minMax(*int64, int, *[2 * lanes]int64)                                 {}
func pick(_, _ unsafe.Pointer, _ *int32, _, _, _ int, _ int64)              {}
func sumFour(*[4][4]int64, *int64, *int32, int, int)                        {}
func seek(*byte, int, *byte, int) int                                       { return 0 }
