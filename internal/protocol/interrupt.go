package protocol

import "context"

type interruptKey struct{}

// Interrupt ends, with the given error, the request from whose context ctx
// descends. It frees an Emit that waits for a client who lives but does not read.
func Interrupt(ctx context.Context, cause error) {
	if cancel, ok := ctx.Value(interruptKey{}).(context.CancelCauseFunc); ok {
		cancel(cause)
	}
}
