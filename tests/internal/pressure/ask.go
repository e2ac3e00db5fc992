package pressure

import (
	"context"
	"fmt"
	"time"

	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/contender"
	"github.com/joinbus/joinbus/tests/internal/script"
)

// Cost is what it took to answer a question.
type Cost struct {
	Time          time.Duration // the best of the runs
	Peak, Spilled int64         // bytes of anonymous memory, and of disk
}

// Ask puts a question several times, and fails unless every answer is right.
func (q Question) Ask(ctx context.Context, server *contender.Joinbus, runs int) (cost Cost, err error) {
	peaks := contender.WatchMemory(server)
	defer func() { cost.Peak = peaks().Anonymous }()
	for run := range runs {
		got, stats, err := server.Engine().QueryStats(ctx, q.SQL, script.Settings{})
		if err == nil {
			err = answer.Compare(q.SQL, got, q.Want)
		}
		if err != nil {
			return cost, fmt.Errorf("%s: %w", q.Name, err)
		}
		if run == 0 || got.Elapsed < cost.Time {
			cost.Time, cost.Spilled = got.Elapsed, stats.BytesSpilled
		}
	}
	return cost, nil
}
