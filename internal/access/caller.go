// Package access decides who may do what. It is pure logic: NATS authenticates
// the caller, and the catalog keeps the grants.
package access

import "context"

// Caller is the name under which NATS authenticated a request. The zero value is nobody, who may do nothing.
type Caller string

// Administrator is the one identity that all administrators share. It may do
// anything, and the engine's own background work runs as it.
const Administrator Caller = "admin"

type callerKey struct{}

// With returns a context whose work is done for the caller.
func With(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// From returns the caller for whom a context's work is done, or nobody.
func From(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}
