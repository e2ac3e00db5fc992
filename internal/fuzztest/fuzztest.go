// Package fuzztest holds what every decoder of outside bytes is held to.
package fuzztest

import (
	"runtime/metrics"
	"testing"

	"github.com/joinbus/joinbus/internal/fault"
)

// A decoder may allocate its buffers, and a multiple of its input.
const (
	buffers   = 64 << 20
	expansion = 2000
)

// Decode fails the test if decoding that many bytes takes memory that only a length in them called for, or ends in an error with no code.
func Decode(t *testing.T, bytes int, decode func() error) {
	t.Helper()
	DecodeWithin(t, buffers+expansion*bytes, decode)
}

// DecodeWithin is Decode with a limit of its own.
func DecodeWithin(t *testing.T, limit int, decode func() error) {
	t.Helper()
	before := allocated()
	if err := decode(); err != nil && fault.From(err).Code == fault.Internal {
		t.Errorf("bad input gave an error with no code: %v", err)
	}
	if used := allocated() - before; used > uint64(limit) {
		t.Errorf("decoding allocated %d MiB", used>>20)
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
