package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// heapLimit returns how large the process may grow between collections. Memory streams
// and the catalog share the heap with queries, so what is live may exceed the nodes'
// memory. The limit then rises with it: a fixed one would have the collector run without pause.
func heapLimit(memory, live int64) int64 {
	const fixedBytes, runtimeBytes = 64 << 20, 16 << 20 // all that no account covers, and the part of it that is not heap
	return max(memory/4*5+fixedBytes, live/4*5+runtimeBytes)
}

// limitHeap keeps the runtime's memory limit at heapLimit until the context ends, unless the operator has set one.
func limitHeap(ctx context.Context, memory int64) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400) // the limit keeps this safe
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	var adjust func(struct{})
	adjust = func(struct{}) {
		if ctx.Err() != nil {
			return
		}
		metrics.Read(samples)
		debug.SetMemoryLimit(heapLimit(memory, int64(samples[0].Value.Uint64()+samples[1].Value.Uint64())))
		runtime.AddCleanup(new(*byte), adjust, struct{}{}) // runs after the next collection
	}
	adjust(struct{}{})
}
