package pressure

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/contender"
	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/script"
)

// Period is a tenth of a soak.
type Period struct {
	Right, Spilled, Busy int64 // answers
	Peak                 int64 // bytes of anonymous memory
}

// Soak has clients, each with a connection of its own, put questions in random order
// with no pause. It fails at the first reply that is neither right nor `busy`.
func Soak(ctx context.Context, server *contender.Joinbus, questions []Question, clients int, length time.Duration) ([]Period, error) {
	var right, spilled, busy atomic.Int64
	var over atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	for seed := range clients {
		group.Go(func() error {
			client, err := joinbus.Connect(server.URL())
			if err != nil {
				return err
			}
			defer client.Close()
			for random := rand.New(rand.NewPCG(uint64(seed), 0)); !over.Load(); {
				q := questions[random.IntN(len(questions))]
				got, stats, err := (&engine.Joinbus{Client: client}).QueryStats(ctx, q.SQL, script.Settings{})
				if refusal, ok := errors.AsType[*joinbus.Error](err); ok && refusal.Code == joinbus.CodeBusy {
					busy.Add(1)
					continue
				}
				if err == nil {
					err = answer.Compare(q.SQL, got, q.Want)
				}
				if err != nil {
					return fmt.Errorf("%s: %w", q.Name, err)
				}
				right.Add(1)
				spilled.Add(min(stats.BytesSpilled, 1))
			}
			return nil
		})
	}
	periods := make([]Period, 10)
	for i := range periods {
		peaks := contender.WatchMemory(server)
		select {
		case <-time.After(length / time.Duration(len(periods))):
		case <-ctx.Done():
		}
		if i == len(periods)-1 { // the last period takes in the queries that are under way
			over.Store(true)
			_ = group.Wait() // returned below
		}
		periods[i] = Period{Right: right.Swap(0), Spilled: spilled.Swap(0), Busy: busy.Swap(0), Peak: peaks().Anonymous}
	}
	return periods, group.Wait()
}
