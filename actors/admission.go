package actors

import (
	"context"
	"sync/atomic"

	"github.com/joinbus/joinbus/internal/fault"
)

// admission bounds the queries that a node coordinates. Nodes never queue each
// other's: two that each held a place and waited for the other's would deadlock.
type admission struct {
	running chan struct{}
	present atomic.Int64 // running or waiting
	waiting int
}

func newAdmission(running, waiting int) *admission {
	return &admission{running: make(chan struct{}, running), waiting: waiting}
}

// admit waits for a place, in order of arrival.
func (a *admission) admit(ctx context.Context) error {
	if int(a.present.Add(1)) > cap(a.running)+a.waiting {
		a.present.Add(-1)
		return fault.New(fault.Busy, "the node is running %d queries and %d more are waiting; try again later", cap(a.running), a.waiting)
	}
	select {
	case a.running <- struct{}{}:
		return nil
	case <-ctx.Done():
		a.present.Add(-1)
		return context.Cause(ctx)
	}
}

func (a *admission) leave() {
	<-a.running
	a.present.Add(-1)
}
