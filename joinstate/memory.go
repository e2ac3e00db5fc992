// Package joinstate holds what a running join keeps: hash tables, key filters,
// cached rows, and the account of their memory. It knows no network and no clock.
package joinstate

import (
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/joinbus/joinbus/internal/fault"
)

// Budget is the memory that all the queries of one node share.
type Budget struct {
	limit int64
	used  atomic.Int64
	// SpillDir is where queries put the rows that do not fit; by default, the system's temporary directory.
	SpillDir string
}

// NewBudget returns a budget of limit bytes.
func NewBudget(limit int64) *Budget { return &Budget{limit: limit} }

// Used returns the bytes that open accounts hold.
func (b *Budget) Used() int64 { return b.used.Load() }

// Limit returns the size of the budget.
func (b *Budget) Limit() int64 { return b.limit }

// Open starts the account of one join context.
func (b *Budget) Open() *Account { return &Account{budget: b, spill: spillFile{dir: b.SpillDir}} }

// Account is one query's share of a Budget. It is safe for concurrent use.
type Account struct {
	budget *Budget
	held   atomic.Int64
	spill  spillFile
}

// Reserve takes bytes from the budget, or fails if it has too few left.
func (a *Account) Reserve(bytes int64) error {
	if a.budget.used.Add(bytes) > a.budget.limit && bytes > 0 {
		a.budget.used.Add(-bytes)
		return fault.New(fault.Memory, "the query needs more than the node's memory limit of %s; raise --memory",
			humanize.IBytes(uint64(a.budget.limit)))
	}
	a.held.Add(bytes)
	return nil
}

// Release gives reserved bytes back.
func (a *Account) Release(bytes int64) {
	a.held.Add(-bytes)
	a.budget.used.Add(-bytes)
}

// Close gives back everything, once the query's goroutines have ended.
func (a *Account) Close() {
	a.budget.used.Add(-a.held.Swap(0))
	a.spill.close()
}

// Spilled returns the bytes written to disk.
func (a *Account) Spilled() int64 { return a.spill.size.Load() }

// Free returns the bytes that no query holds.
func (a *Account) Free() int64 { return a.budget.limit - a.budget.used.Load() }

// Portion is how much of its data an operator works on at once when not all of it fits.
func (a *Account) Portion() int64 { return max(a.budget.limit/16, 1) }

// ShouldSpill reports whether memory is scarce and a structure of so many bytes is worth writing out.
func (a *Account) ShouldSpill(bytes int64) bool { return bytes > a.Portion()/8 && a.Scarce() }

// Scarce reports whether more than half of the budget is in use, which is when
// work that can choose how much to buffer should stop growing.
func (a *Account) Scarce() bool { return a.budget.used.Load() > a.budget.limit/2 }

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

// Release gives everything back.
func (h *Hold) Release() {
	if h.bytes != 0 {
		h.account.Release(h.bytes)
		h.bytes = 0
	}
}
