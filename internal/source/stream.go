package source

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/joinstate"
)

// A stream's sequences are cut into windows, which are dealt to the shards in turn.
// A window is a chain of pieces, each of which starts where the one before ends.

func (g *reading) windowOf(seq uint64) uint64 { return (seq - 1) / g.snapshot.Window }

// keyAt returns the key of the piece that starts at a sequence.
func (g *reading) keyAt(from uint64) cacheKey {
	return cacheKey{lineage: g.lineage, view: g.view, from: from, limit: min((g.windowOf(from)+1)*g.snapshot.Window, g.snapshot.To)}
}

func (g *reading) keep(p *piece) {
	g.cache.put(g.keyAt(p.from), cacheEntry{piece: p, size: p.size()}, g.began)
}

// cached returns the piece that starts at a sequence, and whether the stream still has all its messages.
func (g *reading) cached(from uint64) (p *piece, intact bool, err error) {
	if p = g.cache.get(g.keyAt(from)).piece; p == nil {
		return nil, false, nil
	}
	state := &g.snapshot.StreamState
	switch oldest, found := p.oldest(); {
	case !found || p.checked.Load() >= state.Removed():
		return p, true, nil
	case oldest < state.First || state.Holes() > maxListedHoles:
		return p, false, nil
	case state.Holes() > 0:
		removed, err := g.removals()
		if err != nil || removed.has(oldest) || p.holdsAny(removed.within(oldest, p.to)) {
			return p, false, err
		}
	}
	p.checked.Store(state.Removed())
	return p, true, nil
}

// stamp records what is known of the removals from a piece that has just been fetched.
func (g *reading) stamp(p *piece, from, to uint64) {
	p.from, p.to = from, to
	// A replica may have served a message that the leader had already removed, so its pieces are checked once.
	if state := &g.snapshot.StreamState; !state.Replicated || state.Holes() > maxListedHoles {
		p.checked.Store(state.Removed())
	}
}

// windows hands out a node's windows in order.
type windows struct {
	mu    sync.Mutex
	next  uint64
	ended atomic.Bool
}

// skipTo passes over the windows before one, which are known to be empty.
func (w *windows) skipTo(window uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.next = max(w.next, window)
}

func (w *windows) take(g *reading, last uint64) (window uint64, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for tried := 0; tried < len(g.env.Owners) && w.next <= last && !w.ended.Load(); tried++ {
		if w.next++; g.owns(w.next - 1) {
			return w.next - 1, true
		}
	}
	return 0, false
}

func (g *reading) gatherStream(ctx context.Context, found *tally) error {
	s := g.snapshot
	first, last := max(s.From, s.First), min(s.To, s.Last)
	if s.Messages == 0 || first > last {
		return nil
	}
	queue := &windows{next: g.windowOf(first)}
	group, ctx := errgroup.WithContext(ctx)
	// One more than the cores, since each also waits for the server.
	for range min(uint64(g.env.Workers+1), maxPulls, g.windowOf(last)-queue.next+1) {
		group.Go(func() (err error) {
			defer caught(&err)
			w := &windowReader{reading: g, queue: queue, found: found, hold: g.env.Memory.Hold()}
			defer w.hold.Release()
			for window, ok := queue.take(g, g.windowOf(last)); ok && err == nil; window, ok = queue.take(g, g.windowOf(last)) {
				err = w.read(ctx, max(window*s.Window+1, s.From), min((window+1)*s.Window, last))
			}
			return err
		})
	}
	return group.Wait()
}

// windowReader gathers one window at a time.
type windowReader struct {
	*reading
	queue *windows
	found *tally
	hold  joinstate.Hold

	start    uint64 // of the piece being made
	before   *piece // a small piece that ends there, which it may join
	messages []Message
	weight   int64
}

func (w *windowReader) read(ctx context.Context, from, to uint64) error {
	for from <= to {
		p, intact, err := w.cached(from)
		end := to
		switch {
		case err != nil:
			return err
		case intact && (p.to >= to || uint64(p.rows) >= w.snapshot.Window/4 || p.weight >= w.config.PieceBytes/4 || w.follows(p)):
			end, err = min(p.to, to), w.add(p)
		case intact:
			w.before = p
			err = w.fetchPieces(ctx, p.to+1, to)
		default:
			if p != nil && w.follows(p) {
				end = min(p.to, to)
			}
			w.cache.remove(w.keyAt(from))
			err = w.fetchPieces(ctx, from, end)
		}
		if err != nil {
			return err
		}
		from = end + 1
	}
	return ctx.Err()
}

// follows reports whether the cache has the next piece of the same window.
func (w *windowReader) follows(p *piece) bool {
	return p.to < w.keyAt(p.from).limit && w.cache.get(w.keyAt(p.to+1)).piece != nil
}

func (w *windowReader) add(p *piece) error {
	r := plan.SeqRange{From: p.from, To: min(p.to, w.snapshot.Last)}
	r.Rows = p.rowsThrough(r.To)
	failed, err := w.found.add(p, r)
	if failed && !w.source.SkipUnreadable {
		w.queue.ended.Store(true) // the windows in hand may still hold an earlier one
	}
	return err
}

func (w *windowReader) fetchPieces(ctx context.Context, from, to uint64) error {
	w.start = from
	f, err := w.fetch(ctx, from, to, 0, func(m *Message) error {
		if m.Marker(false) {
			return nil
		}
		w.messages = append(w.messages, *m)
		if w.weight += weigh(m); w.weight >= w.config.PieceBytes {
			return w.cut(m.Seq)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if f.beyond > 0 {
		w.queue.skipTo(w.windowOf(f.beyond))
	}
	// An empty window costs one request to find again, which is not worth an entry.
	if w.start > to || len(w.messages) == 0 && w.before == nil && w.start == max(w.windowOf(from)*w.snapshot.Window+1, w.snapshot.From) {
		return nil
	}
	return w.cut(to)
}

// cut makes pieces of the messages in hand, which are all up to a sequence.
func (w *windowReader) cut(to uint64) error {
	if err := w.hold.Set(2 * w.weight); err != nil {
		return err
	}
	for rest := w.messages; w.start <= to; {
		p, used, err := firstPiece(w.source, rest)
		if err != nil {
			return err
		}
		end := to
		if rest = rest[used:]; len(rest) > 0 {
			end = rest[0].Seq - 1
		}
		w.stamp(p, w.start, end)
		if p, err = w.join(p); err != nil {
			return err
		}
		w.keep(p)
		if err := w.add(p); err != nil {
			return err
		}
		w.start = end + 1
	}
	clear(w.messages)
	w.messages, w.weight = w.messages[:0], 0
	return nil
}

// join returns p with the small piece before it, so that a growing stream does not end in many tiny blocks.
func (w *windowReader) join(p *piece) (*piece, error) {
	before := w.before
	if before == nil {
		return p, nil
	}
	w.before = nil
	if both, err := before.followedBy(w.source, p); both != nil || err != nil {
		return both, err
	}
	return p, w.add(before)
}

// streamParts lists this node's blocks of a stream that has been gathered.
func (g *reading) streamParts() ([]*part, error) {
	var parts []*part
	for _, r := range g.snapshot.Ranges {
		window := g.windowOf(r.From)
		if !g.owns(window) {
			continue
		}
		p, intact, err := g.cached(r.From)
		if err != nil {
			return nil, err
		}
		part := &part{shard: g.shard(window), to: r.To, rows: r.Rows, keep: func(*piece) {}}
		if intact && p.to >= r.To {
			part.piece.Store(p)
			part.keep = func(retyped *piece) {
				if retyped.to == p.to {
					g.keep(retyped)
				}
			}
		}
		part.decode = func(ctx context.Context) (*piece, error) { return g.fetchAgain(ctx, r) }
		parts = append(parts, part)
	}
	return parts, nil
}

// fetchAgain decodes a range in the source's types.
func (g *reading) fetchAgain(ctx context.Context, r plan.SeqRange) (*piece, error) {
	messages, weight := make([]Message, 0, r.Rows), int64(0)
	_, err := g.fetch(ctx, r.From, r.To, 0, func(m *Message) error {
		if !m.Marker(false) {
			messages, weight = append(messages, *m), weight+weigh(m)
		}
		return nil
	})
	hold := g.env.Memory.Hold()
	defer hold.Release()
	if err == nil {
		err = hold.Set(2 * weight)
	}
	if err != nil {
		return nil, err
	}
	p, err := retypedPiece(g.source, messages)
	if err == nil {
		g.stamp(p, r.From, r.To)
	}
	return p, err
}
