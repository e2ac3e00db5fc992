// Package activity keeps track of one node's requests: what each is doing now,
// and counts of those that have ended.
package activity

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/joinbus/joinbus/internal/access"
)

// State is what a request is doing.
type State int32

// The states.
const (
	Planning   State = iota
	Waiting          // for its turn to run
	Running          // on the nodes
	Blocked          // by a client that is not reading
	Committing       // to the catalog
	Following        // a stream, for as long as its client likes
	Cancelling
	states
)

func (s State) String() string {
	return [states]string{"planning", "waiting", "running", "blocked", "committing", "following", "cancelling"}[s]
}

const (
	// maxText keeps a list of all of a node's requests within one NATS message.
	maxText = 500
	// whole is the progress of a finished plan, in fixed point.
	whole = 1 << 60
	// nearlyDone is the most progress that is shown, since work is left after the last row is read.
	nearlyDone = 0.99
)

// Request is one client's request. Its methods are safe for concurrent use. Nil
// stands for the node's own work, which has no ID and is not measured.
type Request struct {
	board   *Board
	id      uint64
	kind    string
	caller  access.Caller
	started time.Time
	cancel  context.CancelCauseFunc

	text               atomic.Pointer[string] // nil while the request is not listed
	state              atomic.Int32
	blocked, cancelled atomic.Bool
	measured           atomic.Bool
	done               atomic.Int64
}

type requestKey struct{}

// From returns the request that ctx serves, or nil.
func From(ctx context.Context) *Request {
	r, _ := ctx.Value(requestKey{}).(*Request)
	return r
}

// Without returns a context whose work does not change the state of the request that ctx serves.
func Without(ctx context.Context) context.Context {
	return context.WithValue(ctx, requestKey{}, (*Request)(nil))
}

// ID names the request throughout the cluster.
func (r *Request) ID() string { return fmt.Sprintf("%012x", r.id) }

// Describe lists the request under a text, such as its SQL.
func (r *Request) Describe(text string) {
	if r != nil {
		r.text.Store(&text)
	}
}

// Enter moves the request to a state.
func (r *Request) Enter(state State) {
	if r != nil {
		r.state.Store(int32(state))
	}
}

// SetBlocked says whether the request is waiting for its client.
func (r *Request) SetBlocked(blocked bool) {
	if r != nil {
		r.blocked.Store(blocked)
	}
}

// Measure starts progress from nothing.
func (r *Request) Measure() {
	r.done.Store(0)
	r.measured.Store(true)
}

// Advance adds a fraction of the whole work.
func (r *Request) Advance(fraction float64) {
	r.done.Add(int64(fraction * whole))
}

// Progress estimates the fraction that is done, if the work can be measured.
func (r *Request) Progress() (fraction float64, known bool) {
	if r == nil || !r.measured.Load() {
		return 0, false
	}
	return min(float64(r.done.Load())/whole, nearlyDone), true
}

func (r *Request) current() State {
	state := State(r.state.Load())
	switch {
	case r.cancelled.Load():
		return Cancelling
	case state == Running && r.blocked.Load():
		return Blocked
	}
	return state
}

// Entry is a request as SHOW QUERIES lists it.
type Entry struct {
	ID, Node, State, Text string
	Caller                access.Caller
	Started               time.Time
	Elapsed               time.Duration // by its own node's clock
	Progress              float64
	Measured              bool
}

func (r *Request) entry(text string) Entry {
	if len(text) > maxText {
		text = text[:maxText] + "..."
	}
	e := Entry{
		ID: r.ID(), Node: r.board.node, State: r.current().String(), Caller: r.caller,
		Text: strings.Join(strings.Fields(strings.ToValidUTF8(text, "")), " "), Started: r.started, Elapsed: time.Since(r.started),
	}
	e.Progress, e.Measured = r.Progress()
	return e
}

// Scope says whose requests a caller may see and cancel.
type Scope struct {
	Caller   access.Caller
	Everyone bool
}

func (s Scope) covers(r *Request) bool { return s.Everyone || s.Caller == r.caller }
