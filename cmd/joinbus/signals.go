package main

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"golang.org/x/term"
)

// signalError is the cause of a context that a signal ended.
type signalError syscall.Signal

func (e signalError) Error() string { return "stopped by a signal: " + syscall.Signal(e).String() }

// status follows the shells' convention for a process that a signal ended.
func (e signalError) status() int { return 128 + int(e) }

// signals turns signals into cancellation, so that deferred clean-ups always run.
type signals struct {
	// onInterrupt, while it is set, takes Ctrl-C instead of the whole program.
	onInterrupt atomic.Pointer[context.CancelFunc]
}

func watchSignals() (context.Context, *signals) {
	ctx, cancel := context.WithCancelCause(context.Background())
	s := &signals{}
	received := make(chan os.Signal, 1)
	signal.Ignore(syscall.SIGPIPE) // a write then fails instead of ending the process
	signal.Notify(received, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(received, syscall.SIGHUP)
	}
	go func() {
		for got := range received {
			if interrupt := s.onInterrupt.Load(); interrupt != nil && got == os.Interrupt {
				(*interrupt)()
				continue
			}
			number, _ := got.(syscall.Signal)
			cancel(signalError(number))
		}
	}()
	return ctx, s
}

// interruptible runs a call that no context can stop, and leaves it behind if ctx ends.
func interruptible[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var value, zero T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}
}

// interruptibleFile is a standard stream on which a stalled pipe cannot hold up the exit.
type interruptibleFile struct {
	ctx  context.Context
	file *os.File
}

func (f interruptibleFile) Read(p []byte) (int, error) {
	return interruptible(f.ctx, func() (int, error) { return f.file.Read(p) })
}

func (f interruptibleFile) Write(p []byte) (int, error) {
	return interruptible(f.ctx, func() (int, error) { return f.file.Write(p) })
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
