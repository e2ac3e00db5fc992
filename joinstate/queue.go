package joinstate

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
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
	// patience is how long the senior may leave its memory as it is, as when its client stalls, before the next has a turn.
	patience = time.Second
)

// AwaitRoom returns when a query should start: no other waits for memory, and either it is plentiful or few compete for it.
func (b *Budget) AwaitRoom(ctx context.Context) error {
	return b.await(ctx, func() bool { return len(b.short) == 0 && (b.queries.Load() < crowd || !b.scarce()) })
}

// await returns once ready, which it calls with the lock, reports true.
func (b *Budget) await(ctx context.Context, ready func() bool) error {
	b.watchers.Add(1)
	defer b.watchers.Add(-1)
	var ticks <-chan time.Time
	var seen tenure
	for {
		b.mu.Lock()
		if ready() {
			b.mu.Unlock()
			return nil
		}
		if b.changed == nil {
			b.changed = make(chan struct{})
		}
		changed := b.changed
		b.mu.Unlock()
		if ticks == nil {
			ticks, seen = time.Tick(patience), b.tenure()
		}
		select {
		case <-changed:
		case <-ticks:
			seen = b.retireIdle(seen)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// tenure is the senior and what it holds.
type tenure struct {
	senior *Account
	held   int64
}

func (b *Budget) tenure() (now tenure) {
	if now.senior = b.senior.Load(); now.senior != nil {
		now.held = now.senior.held.Load()
	}
	return now
}

// retireIdle ends the turn of a senior whose memory has not changed, unless no memory is left for the next.
func (b *Budget) retireIdle(before tenure) tenure {
	now := b.tenure()
	if now == before && b.used.Load() < b.limit && b.senior.CompareAndSwap(now.senior, nil) {
		b.wake()
	}
	return now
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
