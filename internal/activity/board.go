package activity

import (
	"context"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/fault"
)

// Board holds the requests that one node coordinates. It is safe for concurrent use.
type Board struct {
	node    string
	started time.Time
	logger  *slog.Logger

	mu       sync.Mutex
	requests map[*Request]struct{}
	tallies  map[string]*Tally
	work     Work
}

// Work is what requests that succeeded have done, on all nodes.
type Work struct{ Rows, RowsRead, BlocksRead, BlocksPruned, BytesSpilled, BytesExchanged int64 }

// Bounds are the upper ends, in seconds, of the classes of Tally.Durations.
var Bounds = [...]float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800}

// Tally counts the requests of one kind that have ended.
type Tally struct {
	Requests  int
	Failures  map[fault.Code]int
	Latest    fault.Code // of the last failure
	Elapsed   time.Duration
	Durations [len(Bounds) + 1]int
}

// Failed counts the failures of every code.
func (t Tally) Failed() (failed int) {
	for _, count := range t.Failures {
		failed += count
	}
	return failed
}

// NewBoard returns an empty board.
func NewBoard(node string, logger *slog.Logger) *Board {
	return &Board{node: node, started: time.Now(), logger: logger, requests: map[*Request]struct{}{}, tallies: map[string]*Tally{}}
}

// Node returns the node's name, and the time from which its counts run.
func (b *Board) Node() (name string, started time.Time) { return b.node, b.started }

// Begin records a request of the caller in ctx, and returns a context that From finds it in.
func (b *Board) Begin(ctx context.Context, kind string, cancel context.CancelCauseFunc) context.Context {
	r := &Request{board: b, id: rand.Uint64N(1 << 48), kind: kind, caller: access.From(ctx), started: time.Now(), cancel: cancel}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requests[r] = struct{}{}
	return context.WithValue(ctx, requestKey{}, r)
}

// End takes the request off its board, and counts and logs it. Only the first call does anything.
func (r *Request) End(work Work, err error) {
	if r == nil {
		return
	}
	var failure fault.Error
	if err != nil {
		failure = *fault.From(err)
	}
	if elapsed := time.Since(r.started); r.board.count(r, elapsed, work, failure.Code) {
		r.log(elapsed, work, failure)
	}
}

func (b *Board) count(r *Request, elapsed time.Duration, work Work, code fault.Code) (first bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, present := b.requests[r]; !present {
		return false
	}
	delete(b.requests, r)
	tally := b.tallies[r.kind]
	if tally == nil {
		tally = &Tally{Failures: map[fault.Code]int{}}
		b.tallies[r.kind] = tally
	}
	class, _ := slices.BinarySearch(Bounds[:], elapsed.Seconds())
	tally.Durations[class]++
	tally.Requests++
	tally.Elapsed += elapsed
	if code != "" {
		tally.Failures[code]++
		tally.Latest = code
	}
	b.work.RowsRead += work.RowsRead
	b.work.BlocksRead += work.BlocksRead
	b.work.BlocksPruned += work.BlocksPruned
	b.work.BytesSpilled += work.BytesSpilled
	b.work.BytesExchanged += work.BytesExchanged
	b.work.Rows += work.Rows
	return true
}

// log leaves out the SQL, and the messages that could quote it or the data.
func (r *Request) log(elapsed time.Duration, work Work, failure fault.Error) {
	level, logger := slog.LevelDebug, r.board.logger
	switch failure.Code {
	case fault.Internal, fault.Corrupt:
		level = slog.LevelError
	case fault.Unavailable, fault.Memory, fault.Busy, fault.Timeout:
		level = slog.LevelWarn
	case fault.Denied:
		level = slog.LevelInfo
	}
	if !logger.Enabled(context.Background(), level) {
		return
	}
	logger = logger.With("id", r.ID(), "kind", r.kind, "user", string(r.caller), "elapsed_ms", float64(elapsed.Microseconds())/1000)
	switch {
	case failure.Code == "":
		logger.Debug("request done", "rows", work.Rows)
	case level >= slog.LevelWarn:
		logger.Log(context.Background(), level, "request failed", "code", string(failure.Code), "error", failure.Message)
	default:
		logger.Log(context.Background(), level, "request failed", "code", string(failure.Code))
	}
}

func (b *Board) present() []*Request {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.requests))
}

// List returns the described requests in a scope, in no order.
func (b *Board) List(scope Scope) []Entry {
	var entries []Entry
	for _, r := range b.present() {
		if text := r.text.Load(); text != nil && scope.covers(r) {
			entries = append(entries, r.entry(*text))
		}
	}
	return entries
}

// Cancel stops a request in a scope, and reports whether there was one.
func (b *Board) Cancel(scope Scope, id string) bool {
	for _, r := range b.present() {
		if r.ID() == id && scope.covers(r) {
			r.cancelled.Store(true)
			r.cancel(fault.New(fault.Cancelled, "%s cancelled the query with CANCEL QUERY", scope.Caller))
			b.logger.Info("query cancelled", "id", id, "user", string(r.caller), "by", string(scope.Caller))
			return true
		}
	}
	return false
}

// Census counts the present requests in each state.
func (b *Board) Census() (counts [states]int) {
	for _, r := range b.present() {
		counts[r.current()]++
	}
	return counts
}

// Tally returns the counts of one kind of request.
func (b *Board) Tally(kind string) (tally Tally) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.tallies[kind] != nil {
		tally = *b.tallies[kind]
		tally.Failures = maps.Clone(tally.Failures)
	}
	return tally
}

// Work returns the sums over all requests.
func (b *Board) Work() Work {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.work
}
