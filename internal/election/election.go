// Package election carries JetStream calls over the time in which servers choose
// leaders and learn of each other's subscriptions, when requests are refused or go unanswered.
package election

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Outlast repeats an idempotent call until it gets a real answer or ctx ends.
// Each attempt may take first plus an eighth of the time spent so far: a slow call
// gets through in the end, and one that was lost in an election is soon repeated after it.
func Outlast(ctx context.Context, first time.Duration, call func(context.Context) error) error {
	for start := time.Now(); ; {
		attempt, cancel := context.WithTimeout(ctx, first+time.Since(start)/8)
		err := call(attempt)
		cancel()
		if err == nil || !passing(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("JetStream does not answer: %w", err)
		case <-time.After(min(5*time.Millisecond+time.Since(start)/20, 100*time.Millisecond)):
		}
	}
}

// Await is Outlast for a node that is starting, when an unanswered request is likely lost, not slow.
func Await(ctx context.Context, call func(context.Context) error) error {
	return Outlast(ctx, 250*time.Millisecond, call)
}

// ErrNotYet is what a call returns to be repeated, when it has found the cluster not ready in some other way.
var ErrNotYet = errors.New("the cluster is not ready")

// The server's codes for a cluster that has no leader, no suitable peers, or a stream or consumer whose server is not yet back.
const (
	clusterNoPeers     jetstream.ErrorCode = 10005
	clusterUnavailable jetstream.ErrorCode = 10008
	streamOffline      jetstream.ErrorCode = 10118
	consumerOffline    jetstream.ErrorCode = 10119
)

// Overtaken reports whether a compare-and-set lost to another write, which may still be under way.
func Overtaken(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return errors.Is(err, jetstream.ErrKeyRevisionMismatch) ||
		ok && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant)
}

func passing(err error) bool {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		code := refusal.ErrorCode
		return code == clusterNoPeers || code == clusterUnavailable || code == streamOffline || code == consumerOffline
	}
	return errors.Is(err, ErrNotYet) || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrNoStreamResponse)
}
