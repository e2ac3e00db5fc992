package joinstate

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
)

// queue makes queries wait for each other's memory.
//
// Past the budget's line only one query may reserve: the senior, the one that began
// first of those that have run short. Every node ranks queries alike, so the first of
// all those that are short anywhere waits nowhere, and no ring of waits can form.
type queue struct {
	senior   atomic.Pointer[Account]
	queries  atomic.Int64 // open accounts of queries
	watchers atomic.Int64 // goroutines in await

	mu      sync.Mutex
	short   []*Account    // once for each reservation that waits
	changed chan struct{} // closed by wake; nil while nobody waits
}

const (
	// smallShare is the part of the budget that a query may take past the line, since waiting would free next to nothing.
	smallShare = 256
	// crowd is how many queries may share a node whose memory is scarce before new ones wait.
	crowd = 4
)

// AwaitRoom returns when a query should start: no other waits for memory, and either it is plentiful or few compete for it.
func (b *Budget) AwaitRoom(ctx context.Context) error {
	return b.await(ctx, func() bool { return len(b.short) == 0 && (b.queries.Load() < crowd || !b.scarce()) })
}

// await returns once ready, which it calls with the lock, reports true.
func (q *queue) await(ctx context.Context, ready func() bool) error {
	q.watchers.Add(1)
	defer q.watchers.Add(-1)
	for {
		q.mu.Lock()
		if ready() {
			q.mu.Unlock()
			return nil
		}
		if q.changed == nil {
			q.changed = make(chan struct{})
		}
		changed := q.changed
		q.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (q *queue) wake() {
	if q.watchers.Load() == 0 {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

// reserveInTurn is Reserve for a query that has met the line.
func (a *Account) reserveInTurn(bytes int64) error {
	b := a.budget
	switch {
	case !a.fitsAlone(bytes):
		return b.exceeded()
	case a.held.Load()+bytes <= b.limit/smallShare && a.take(bytes, b.limit):
		return nil
	case b.senior.Load() == a:
		return a.Charge(bytes)
	}
	b.mu.Lock()
	b.short = append(b.short, a)
	b.mu.Unlock()
	taken := false
	err := b.await(a.waits, func() bool {
		taken = a.take(bytes, b.line())
		return taken || a.claimSeniority()
	})
	b.mu.Lock()
	at := slices.Index(b.short, a)
	b.short = slices.Delete(b.short, at, at+1)
	b.mu.Unlock()
	b.wake()
	if err != nil || taken {
		return err
	}
	return a.Charge(bytes)
}

func (a *Account) claimSeniority() bool {
	elder := func(other *Account) bool { return other != nil && other.began < a.began }
	if elder(a.budget.senior.Load()) || slices.ContainsFunc(a.budget.short, elder) {
		return false
	}
	a.budget.senior.Store(a)
	return true
}
