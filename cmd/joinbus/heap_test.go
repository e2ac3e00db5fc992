package main

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"
	"time"
)

func TestHeapLimitRisesWithWhatIsLive(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	t.Setenv("GOGC", "100")
	t.Cleanup(func() { debug.SetMemoryLimit(math.MaxInt64) })
	const memory, held = 16 << 20, 256 << 20
	limitHeap(t.Context(), memory)
	await := func(what string, reached func(limit int64) bool) {
		for deadline := time.Now().Add(time.Minute); !reached(debug.SetMemoryLimit(-1)); time.Sleep(time.Millisecond) {
			if runtime.GC(); time.Now().After(deadline) {
				t.Fatalf("the limit of %d did not %s", debug.SetMemoryLimit(-1), what)
			}
		}
	}
	stream := make([]byte, held)
	await("rise", func(limit int64) bool { return limit > held*5/4 && limit < 2*held })
	runtime.KeepAlive(stream)
	await("fall", func(limit int64) bool { return limit < held })
}
