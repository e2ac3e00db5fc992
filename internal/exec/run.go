package exec

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/joinbus/joinbus/internal/activity"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// execution is one node's part of a running query.
type execution struct {
	Env
	ctx   context.Context // an execution lasts for one call of Run
	fail  context.CancelCauseFunc
	query *plan.Query

	progress progress

	// steps counts the exchange steps so far. Every node takes the same ones in the same order.
	steps  int
	shared map[int]*side

	reportLock sync.Mutex
	report     Report
	profiles   map[*plan.Node]*plan.Profile // nil unless the query is profiled
}

// Run does this node's share of a query, and returns once all its goroutines
// have. If it fails, the caller must cancel the query on the other nodes.
func Run(ctx context.Context, query *plan.Query, env Env) (*Report, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	x := &execution{Env: env, ctx: ctx, fail: fail, query: query, shared: map[int]*side{}}
	env.Memory.StopWaitingWith(ctx)
	x.startProfiles()
	x.progress = startProgress(activity.From(ctx), query)
	err := x.guard(func() error {
		result, err := x.compile(query.Root, nil)
		if err != nil {
			return err
		}
		return x.gather(query.Root, result).run(consumer{push: func(_ int, batch *vector.Batch) error { return x.Emit(batch) }})
	})
	if err != nil {
		return nil, context.Cause(ctx)
	}
	x.report.BytesSpilled = env.Memory.Spilled()
	return &x.report, nil
}

// errEnough is how a consumer stops its stream without failing the query.
var errEnough = errors.New("no more rows are wanted")

// guard makes a panic, or a fault on a mapped file, an error of this query
// alone. Any error stops the query's other goroutines.
func (x *execution) guard(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fault.New(fault.Internal, "the query failed inside joinbus: %v\n%s", panicked, debug.Stack())
		}
		if err != nil && !errors.Is(err, errEnough) {
			x.fail(err)
		}
	}()
	return work()
}

// together runs count calls of work at once, the first on this goroutine.
func (x *execution) together(count int, work func(i int) error) error {
	errs := make([]error, count)
	var running sync.WaitGroup
	for i := 1; i < count; i++ {
		running.Go(func() { errs[i] = x.guard(func() error { return work(i) }) })
	}
	errs[0] = x.guard(func() error { return work(0) })
	running.Wait()
	if x.ctx.Err() != nil {
		return context.Cause(x.ctx)
	}
	return errors.Join(errs...)
}

// rowsPerWorker is the least work that repays waking another thread.
const rowsPerWorker = 2 * vector.BatchRows

// parallel is a joinstate.Parallel. Workers take the tasks in order.
func (x *execution) parallel(tasks, rows int, work func(worker, task int) error) error {
	var next atomic.Int64
	return x.together(max(1, min(x.Workers, tasks, rows/rowsPerWorker)), func(worker int) error {
		for task := int(next.Add(1)) - 1; task < tasks && x.ctx.Err() == nil; task = int(next.Add(1)) - 1 {
			if err := work(worker, task); err != nil {
				next.Store(int64(tasks))
				return err
			}
		}
		return nil
	})
}
