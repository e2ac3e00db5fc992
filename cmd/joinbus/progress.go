package main

import (
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

// longQuery is how long a statement runs before its progress is worth showing.
const longQuery = 500 * time.Millisecond

// queryBar shows the progress of one statement after another.
type queryBar struct {
	terminal io.Writer

	mu      sync.Mutex
	started time.Time // zero between statements
	bar     *progressbar.ProgressBar
}

func (b *queryBar) begin() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.started = time.Now()
}

func (b *queryBar) show(percent int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.started.IsZero() || time.Since(b.started) < longQuery {
		return
	}
	if b.bar == nil {
		b.bar = newBar(b.terminal, "", 100)
	}
	_ = b.bar.Set(percent) // only a bar is at stake
	b.bar.Describe("running for " + time.Since(b.started).Round(time.Second).String())
}

func (b *queryBar) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bar != nil {
		_ = b.bar.Clear() // a terminal that takes no writes needs no tidying
	}
	b.started, b.bar = time.Time{}, nil
}

// barEndingWriter takes the bar away before rows reach the terminal that it may share with them.
type barEndingWriter struct {
	io.Writer
	bar *queryBar
}

func (w barEndingWriter) Write(data []byte) (int, error) {
	w.bar.end()
	return w.Writer.Write(data)
}
