package actors

import (
	"context"
	"sync/atomic"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/joinstate"
)

// admission bounds the queries that a node coordinates. Nodes never queue each
// other's: two that each held a place and waited for the other's would deadlock.
type admission struct {
	running chan struct{}
	present atomic.Int64 // running or waiting
	waiting int
	budget  *joinstate.Budget
}

// A query has buffers that no account covers, so a node with little memory runs fewer at once.
const bytesPerQuery, leastRunning = 8 << 20, 4

func newAdmission(running, waiting int, budget *joinstate.Budget) *admission {
	running = min(running, max(int(budget.Limit()/bytesPerQuery), leastRunning))
	return &admission{running: make(chan struct{}, running), waiting: waiting, budget: budget}
}

// admit waits for a place, in order of arrival, and then for memory.
func (a *admission) admit(ctx context.Context) error {
	if int(a.present.Add(1)) > cap(a.running)+a.waiting {
		a.present.Add(-1)
		return fault.New(fault.Busy, "the node is running %d queries and %d more are waiting; try again later", cap(a.running), a.waiting)
	}
	select {
	case a.running <- struct{}{}:
		err := a.budget.AwaitRoom(ctx)
		if err != nil {
			a.leave()
		}
		return err
	case <-ctx.Done():
		a.present.Add(-1)
		return context.Cause(ctx)
	}
}

func (a *admission) leave() {
	<-a.running
	a.present.Add(-1)
}
