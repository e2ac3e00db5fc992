//go:build !amd64

package simd

import "unsafe"

// With available false, nothing calls the kernels.
const available = false

func widen(*int64, unsafe.Pointer, int, int, int64)                         {}
func between(*int32, unsafe.Pointer, int, int, int, uint64, uint64) int     { return 0 }
func within(*int32, unsafe.Pointer, int, int, int, int64, *uint64, int) int { return 0 }
func minMax(*int64, int, *[2 * lanes]int64)                                 {}
