package ingest

import (
	"context"
	"runtime"
	"runtime/debug"

	"github.com/joinbus/joinbus/internal/fault"
)

// maxTasks bounds the chunks in memory on a machine with many cores.
const maxTasks = 16

// A task does its part in parallel with others. The step that it returns runs in the order of submission.
type task func() (step func() error, err error)

// submitter starts a task, first waiting while too many are unfinished.
type submitter func(task) error

// inOrder runs the tasks that produce submits, and their steps on the calling
// goroutine. It returns the earliest task's error, once every goroutine has ended.
func inOrder(ctx context.Context, produce func(submitter) error) error {
	type outcome struct {
		step func() error
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	queue := make(chan chan outcome, min(runtime.GOMAXPROCS(0), maxTasks))
	submit := func(run task) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		done := make(chan outcome, 1)
		queue <- done
		go func() {
			var o outcome
			o.err = guarded(func() (err error) { o.step, err = run(); return err })
			done <- o
		}()
		return nil
	}
	var first, produced error
	go func() {
		defer close(queue)
		produced = guarded(func() error { return produce(submit) })
	}()
	for done := range queue {
		if o := <-done; first == nil {
			if first = o.err; first == nil {
				first = guarded(o.step)
			}
			if first != nil {
				cancel()
			}
		}
	}
	if first != nil {
		return first
	}
	return produced
}

// guarded turns a panic into an error, since callers cannot recover one on these goroutines.
func guarded(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fault.New(fault.Internal, "panic while reading: %v\n%s", cause, debug.Stack())
		}
	}()
	return run()
}
