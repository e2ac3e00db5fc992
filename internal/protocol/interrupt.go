package protocol

import (
	"context"
	"time"

	"github.com/joinbus/joinbus/internal/fault"
)

type interruptKey struct{}

// Interrupt ends, with the given error, the request from whose context ctx
// descends. It frees an Emit that waits for a client who lives but does not read.
func Interrupt(ctx context.Context, cause error) {
	if cancel, ok := ctx.Value(interruptKey{}).(context.CancelCauseFunc); ok {
		cancel(cause)
	}
}

// WhilePermitted calls check every second until stop, and interrupts the request once that is
// denied. Other errors, such as those of an election, say nothing of the caller's privileges.
func WhilePermitted(ctx context.Context, check func(context.Context) error) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for ticks := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if err := check(ctx); err != nil && ctx.Err() == nil && fault.From(err).Code == fault.Denied {
				Interrupt(ctx, err)
				return
			}
		}
	}()
	return stop
}
