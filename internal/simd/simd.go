// Package simd runs the leading part of a few scan loops in AVX2. Each function
// returns how many values it took, which is 0 on other processors, and the
// caller's ordinary loop does the rest. So every result has one portable definition.
package simd

import "unsafe"

// Narrow is a stored integer.
type Narrow interface {
	uint8 | uint16 | uint32 | uint64 | int64
}

// lanes is how many values one step takes.
const lanes = 8

// leading returns how many of the values the kernels for narrow values can take, and their width.
func leading[T Narrow](values []T) (n, width int) {
	var one T
	if width = int(unsafe.Sizeof(one)); !available || width == 8 {
		return 0, width
	}
	return len(values) &^ (lanes - 1), width
}

// Widen sets out[i] to base+values[i].
func Widen[T Narrow](out []int64, values []T, base int64) (done int) {
	n, width := leading(values)
	if n > 0 {
		widen(&out[:n][0], unsafe.Pointer(&values[0]), n, width, base)
	}
	return n
}

// Between lists first+i for each values[i] in [low, low+span], which must lie
// within the range of T. out must be as long as values.
func Between[T Narrow](out []int32, values []T, first int, low, span uint64) (done, kept int) {
	n, width := leading(values)
	if n > 0 {
		kept = between(&out[:n][0], unsafe.Pointer(&values[0]), n, width, first, low, span)
	}
	return n, kept
}

// Within lists first+i for each values[i] for which bit values[i]+shift of words
// is set. The last bit must be clear, and no value may exceed most.
func Within[T Narrow](out []int32, values []T, first int, words []uint64, shift int64, most uint64) (done, kept int) {
	const reach = 1 << 30 // keeps 32-bit sums from wrapping onto a bit of the set
	n, width := leading(values)
	if n == 0 || shift < -reach || shift > reach || most > reach || len(words) > reach/64 {
		return 0, 0
	}
	return n, within(&out[:n][0], unsafe.Pointer(&values[0]), n, width, first, shift, &words[0], 64*len(words)-1)
}

// MinMax returns the least and greatest of the values that it takes.
func MinMax(values []int64) (done int, low, high int64) {
	n := len(values) &^ (lanes - 1)
	if !available || n == 0 {
		return 0, 0, 0
	}
	var ends [2 * lanes]int64
	minMax(&values[0], n, &ends)
	low, high = ends[0], ends[0]
	for _, end := range ends {
		low, high = min(low, end), max(high, end)
	}
	return n, low, high
}

// Pick sets out[i] to base+values[rows[i]]. The rows must ascend.
func Pick[Out int32 | int64, T Narrow](out []Out, values []T, rows []int32, base Out) (done int) {
	_, width := leading(values)
	n := len(rows) &^ (lanes - 1)
	if !available || width == 8 || n == 0 {
		return 0
	}
	_, _ = values[rows[0]], values[rows[n-1]]
	pick(unsafe.Pointer(&out[:n][0]), unsafe.Pointer(&values[0]), &rows[0], n, width, int(unsafe.Sizeof(base)), int64(base))
	return n
}

// SumByGroup adds values[i] to sums[groups[i]], if there are only a few sums.
func SumByGroup(sums, values []int64, groups []int32) (done int) {
	const most = 12 // past which one pass for every four groups is slower than a plain loop
	n := len(groups) &^ (lanes - 1)
	if !available || n == 0 || len(sums) > most {
		return 0
	}
	var parts [4][4]int64
	for group := range sums {
		if group%4 == 0 {
			sumFour(&parts, &values[:n][0], &groups[0], n, group)
		}
		part := &parts[group%4]
		sums[group] += part[0] + part[1] + part[2] + part[3]
	}
	return n
}

// Skip returns a position in text before which word, which must not be empty, does not
// start. likely says that its first, middle and last bytes are there.
func Skip(text, word string) (at int, likely bool) {
	n := (len(text) - len(word) + 1) &^ 31
	if !available || n <= 0 {
		return 0, false
	}
	at = seek(unsafe.StringData(text), n, unsafe.StringData(word), len(word)-1)
	return at, at < n
}
