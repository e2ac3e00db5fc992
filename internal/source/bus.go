package source

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/subjects"
)

const bucketPrefix = "KV_"

// StreamName returns the JetStream stream that holds a source.
func StreamName(source *plan.Source) string {
	if source.Bucket {
		return bucketPrefix + source.Name
	}
	return source.Name
}

// Names lists the buckets, or else the other streams, that may be read as tables.
// Those of joinbus itself share the account when the user runs NATS, and are left out.
func Names(ctx context.Context, js jetstream.JetStream, buckets bool) ([]string, error) {
	var names []string
	lister := js.StreamNames(ctx)
	for stream := range lister.Name() {
		if name, isBucket := strings.CutPrefix(stream, bucketPrefix); isBucket == buckets && !strings.HasPrefix(name, subjects.OwnPrefix) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, busError(ctx, lister.Err())
}

// busError gives a code to a failure of NATS.
func busError(ctx context.Context, err error) error {
	var coded *fault.Error
	switch {
	case err == nil || errors.As(err, &coded):
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return errChanged
	default:
		return fault.New(fault.Unavailable, "JetStream does not serve it: %v", err)
	}
}

var errChanged = fault.New(fault.Conflict, "it was deleted or replaced while the statement ran")
