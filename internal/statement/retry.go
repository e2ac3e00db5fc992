package statement

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/joinbus/joinbus/internal/activity"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/protocol"
)

// How often a statement starts over: when others change its table first, when
// its job loses a node or a message, and when it does so in the very same way.
const (
	maxConflicts     = 32
	maxInterruptions = 6
	maxRecurrences   = 3
)

// repeat makes attempts for as long as they fail in a way that has changed nothing, and that the client has seen no rows of.
func (r *Runner) repeat(ctx context.Context, request *protocol.Query, out *result, try func(*attempt) error) (protocol.Stats, error) {
	var failures history
	for {
		a := r.newAttempt(request, out)
		activity.From(ctx).Enter(activity.Planning)
		err := try(a)
		rest, again := failures.add(err, a.interrupted)
		if !again || !out.retract() {
			return a.stats, err
		}
		select {
		case <-ctx.Done():
			return a.stats, context.Cause(ctx)
		case <-time.After(rest):
		}
	}
}

// history is how a statement's attempts have failed.
type history struct {
	conflicts     int
	interruptions []string
}

// add says whether to try again, and after what rest.
func (h *history) add(err error, interrupted bool) (rest time.Duration, again bool) {
	if failedWith(err, fault.Conflict) {
		h.conflicts++
		return rand.N(time.Duration(h.conflicts) * 5 * time.Millisecond), h.conflicts < maxConflicts
	}
	if err == nil || !interrupted {
		return 0, false
	}
	rest, recurrences := time.Duration(len(h.interruptions))*200*time.Millisecond, 0
	h.interruptions = append(h.interruptions, err.Error())
	for _, earlier := range h.interruptions {
		if earlier == err.Error() {
			recurrences++
		}
	}
	return rest, len(h.interruptions) < maxInterruptions && recurrences < maxRecurrences
}
