// Package joinstate holds what a running join keeps: hash tables, key filters,
// cached rows, and the account of their memory. It knows no network.
package joinstate

import (
	"context"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/joinbus/joinbus/internal/fault"
)

// Budget is the memory that all the queries of one node share.
type Budget struct {
	limit    int64
	used     atomic.Int64
	resident atomic.Int64 // the part of used that is not a query's, and so is not worth waiting for
	queue
	// SpillDir is where queries put the rows that do not fit; by default, the system's temporary directory.
	SpillDir string
}

// NewBudget returns a budget of limit bytes.
func NewBudget(limit int64) *Budget { return &Budget{limit: limit} }

// Used returns the bytes that open accounts hold.
func (b *Budget) Used() int64 { return b.used.Load() }

// Limit returns the size of the budget.
func (b *Budget) Limit() int64 { return b.limit }

// line is how much queries take without asking whose turn it is. The rest lets the senior one finish.
func (b *Budget) line() int64 { return b.limit - b.limit/4 }

func (b *Budget) scarce() bool { return b.used.Load() > b.limit/2 }

func (b *Budget) exceeded() error {
	return fault.New(fault.Memory, "the query needs more than the node's memory limit of %s; raise --memory", humanize.IBytes(uint64(b.limit)))
}

// Open starts an account of memory that is kept for long. It never waits for others.
func (b *Budget) Open() *Account {
	a := b.OpenBuffers()
	a.resident = true
	return a
}

// OpenBuffers starts an account of bytes that a query is about to read. It never waits for others.
func (b *Budget) OpenBuffers() *Account {
	return &Account{budget: b, spill: spillFile{dir: b.SpillDir}}
}

// OpenQuery starts the account of one join context, which waits while other
// queries hold the memory. began ranks the query, and must be the same on all its nodes.
func (b *Budget) OpenQuery(ctx context.Context, began int64) *Account {
	a := b.OpenBuffers()
	a.waits, a.began = ctx, began
	b.queries.Add(1)
	return a
}

// Account is a share of a Budget. It is safe for concurrent use.
type Account struct {
	budget   *Budget
	held     atomic.Int64
	spill    spillFile
	resident bool
	closed   atomic.Bool

	waits context.Context // ends a query's waiting; nil for the other accounts
	began int64
}

// StopWaitingWith replaces the context that ends a query's waiting. Nothing else may be using the account.
func (a *Account) StopWaitingWith(ctx context.Context) {
	if a.waits != nil {
		a.waits = ctx
	}
}

// Reserve takes bytes from the budget. A query's account fails only if the bytes
// would not fit with no other query running; any other, if too few are left.
func (a *Account) Reserve(bytes int64) error {
	switch {
	case bytes <= 0:
		a.Release(-bytes)
	case a.waits == nil && !a.take(bytes, a.budget.limit):
		return a.budget.exceeded()
	case a.waits != nil && !a.take(bytes, a.budget.line()):
		return a.reserveInTurn(bytes)
	}
	return nil
}

// Charge takes bytes whatever other queries hold, and fails only if they would not fit with none running.
func (a *Account) Charge(bytes int64) error {
	if !a.fitsAlone(bytes) {
		return a.budget.exceeded()
	}
	a.budget.used.Add(bytes)
	a.count(bytes)
	return nil
}

func (a *Account) fitsAlone(bytes int64) bool {
	return a.held.Load()+bytes+a.budget.resident.Load() <= a.budget.limit
}

// take reserves bytes unless more than ceiling would then be in use.
func (a *Account) take(bytes, ceiling int64) bool {
	for used := a.budget.used.Load(); used+bytes <= ceiling; used = a.budget.used.Load() {
		if a.budget.used.CompareAndSwap(used, used+bytes) {
			a.count(bytes)
			return true
		}
	}
	return false
}

func (a *Account) count(bytes int64) {
	a.held.Add(bytes)
	if a.resident {
		a.budget.resident.Add(bytes)
	}
}

// Release gives reserved bytes back.
func (a *Account) Release(bytes int64) {
	b := a.budget
	a.count(-bytes)
	if b.used.Add(-bytes) > b.line() {
		return
	}
	if b.senior.Load() != nil && !b.scarce() {
		b.senior.Store(nil)
	}
	b.wake()
}

// Close gives back everything, once the query's goroutines have ended. Strings of spilled rows end with it.
func (a *Account) Close() {
	a.Release(a.held.Load())
	if a.waits != nil && !a.closed.Swap(true) {
		a.budget.senior.CompareAndSwap(a, nil)
		a.budget.queries.Add(-1)
		a.budget.wake()
	}
	a.spill.close()
}

// Spilled returns the bytes written to disk.
func (a *Account) Spilled() int64 { return a.spill.size.Load() }

// Spare returns the bytes that a query can take without making any wait.
func (a *Account) Spare() int64 { return a.budget.line() - a.budget.used.Load() }

// MayKeep reports whether a structure that holds some bytes, and has yet to reserve more, may stay in
// memory while the rest of its plan is prepared. A plan may keep any number, and the last needs room to work in.
func (a *Account) MayKeep(held, more int64) bool {
	const negligibleShare, workingPortions = 4096, 5
	return held+more <= a.budget.limit/negligibleShare || a.fitsAlone(more+workingPortions*a.Portion())
}

// Portion is how much of its data an operator works on at once when not all of it fits.
func (a *Account) Portion() int64 { return max(a.budget.limit/16, 1) }

// ShouldSpill reports whether memory is scarce and a structure of so many bytes is worth writing out.
func (a *Account) ShouldSpill(bytes int64) bool { return bytes > a.Portion()/8 && a.Scarce() }

// Scarce reports whether more than half of the budget is in use, which is when
// work that can choose how much to buffer should stop growing.
func (a *Account) Scarce() bool { return a.budget.scarce() }

// Hold is the part of an Account that one goroutine keeps for one growing structure.
type Hold struct {
	account *Account
	bytes   int64
}

// Hold returns an empty hold.
func (a *Account) Hold() Hold { return Hold{account: a} }

// Set reserves or releases so that bytes are held.
func (h *Hold) Set(bytes int64) error {
	if bytes == h.bytes {
		return nil
	}
	if err := h.account.Reserve(bytes - h.bytes); err != nil {
		return err
	}
	h.bytes = bytes
	return nil
}

// Bytes returns what is held.
func (h *Hold) Bytes() int64 { return h.bytes }

// Add reserves more.
func (h *Hold) Add(bytes int64) error { return h.Set(h.bytes + bytes) }

// Absorb takes over what another hold of the account has.
func (h *Hold) Absorb(other *Hold) { h.bytes, other.bytes = h.bytes+other.bytes, 0 }

// Release gives everything back.
func (h *Hold) Release() {
	if h.bytes != 0 {
		h.account.Release(h.bytes)
		h.bytes = 0
	}
}
