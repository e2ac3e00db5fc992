package joinstate

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/joinbus/joinbus/internal/fault"
)

// started runs a call that may wait, and returns a function that reports whether it has returned, and with what.
func started(call func() error) func() (bool, error) {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return func() (bool, error) {
		synctest.Wait()
		select {
		case err := <-result:
			return true, err
		default:
			return false, nil
		}
	}
}

func TestQueriesWaitForEachOthersMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expect := func(what string, poll func() (bool, error), wantDone bool, want error) {
			t.Helper()
			if done, err := poll(); done != wantDone || !errors.Is(err, want) {
				t.Fatalf("%s: returned: %t, with %v", what, done, err)
			}
		}
		reserve := func(a *Account, bytes int64) func() (bool, error) {
			return started(func() error { return a.Reserve(bytes) })
		}
		budget := NewBudget(1024)
		ctx, cancel := context.WithCancel(t.Context())
		first, second := budget.OpenQuery(t.Context(), 1), budget.OpenQuery(t.Context(), 2)
		third, fourth := budget.OpenQuery(t.Context(), 3), budget.OpenQuery(ctx, 4)
		expect("the only one past the line", reserve(second, 900), true, nil)
		expect("a small one", reserve(third, 4), true, nil)
		younger, youngest := reserve(third, 1000), reserve(fourth, 100)
		expect("a younger one", younger, false, nil)
		newcomer := started(func() error { return budget.AwaitRoom(t.Context()) })
		expect("a new query", newcomer, false, nil)
		cancel()
		expect("a cancelled one", youngest, true, context.Canceled)
		expect("an older one", reserve(first, 200), true, nil)
		if err := first.Reserve(1000); fault.From(err).Code != fault.Memory {
			t.Fatalf("more than the limit: %v", err)
		}
		first.Close()
		second.Close()
		expect("the younger one, alone", younger, true, nil)
		expect("the new query", newcomer, true, nil)
		third.Close()
		fourth.Close()
		if budget.Used() != 0 {
			t.Errorf("%d bytes are still in use", budget.Used())
		}
	})
}

func TestAStalledSeniorLosesItsTurn(t *testing.T) {
	for held, wantTurn := range map[int64]bool{800: true, 1024: false} {
		synctest.Test(t, func(t *testing.T) {
			budget := NewBudget(1024)
			if err := budget.OpenQuery(t.Context(), 1).Reserve(held); err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if err := budget.OpenQuery(ctx, 2).Reserve(100); (err == nil) != wantTurn {
				t.Errorf("beside a senior that holds %d: %v", held, err)
			}
		})
	}
}

func TestLongLivedMemoryIsNotWaitedFor(t *testing.T) {
	budget := NewBudget(1024)
	if err := budget.Open().Reserve(1000); err != nil {
		t.Fatal(err)
	}
	if err := budget.OpenQuery(t.Context(), 1).Reserve(100); fault.From(err).Code != fault.Memory {
		t.Errorf("a query that can never fit: %v", err)
	}
}

// Each query grows on all nodes at once, and frees nothing until all its parts have what they need.
func TestNodesNeverDeadlock(t *testing.T) {
	const limit, queries, steps = 1000, 30, 5
	for seed := range uint64(50) {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience/2) // time passes only if every goroutine waits
			defer cancel()
			nodes := []*Budget{NewBudget(limit), NewBudget(limit), NewBudget(limit)}
			var all sync.WaitGroup
			for _, began := range rand.New(rand.NewPCG(seed, 0)).Perm(queries) {
				all.Go(func() {
					var parts sync.WaitGroup
					for i, node := range nodes {
						account, random := node.OpenQuery(ctx, int64(began)), rand.New(rand.NewPCG(seed, uint64(began*len(nodes)+i)))
						defer account.Close()
						parts.Go(func() {
							for range steps {
								if err := account.Reserve(random.Int64N(limit / steps)); err != nil {
									t.Error(err)
								}
							}
						})
					}
					parts.Wait()
				})
			}
			all.Wait()
		})
	}
}
