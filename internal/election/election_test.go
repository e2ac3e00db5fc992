package election

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func TestOnlyPassingErrorsAreRetried(t *testing.T) {
	answers := []error{
		context.DeadlineExceeded, nats.ErrNoResponders, jetstream.ErrNoStreamResponse,
		&jetstream.APIError{ErrorCode: clusterUnavailable}, jetstream.ErrStreamNotFound, nil,
	}
	err := Await(t.Context(), func(context.Context) (err error) {
		err, answers = answers[0], answers[1:]
		return err
	})
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestTheLastErrorOutlivesTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	err := Outlast(ctx, time.Minute, func(context.Context) error {
		cancel()
		return nats.ErrNoResponders
	})
	if !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("got %v", err)
	}
}
