package source

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
)

const (
	// pageKeys is small, since a page is decoded again when one of its keys changes.
	pageKeys = 4096
	// Past this many holes for each key, reading a bucket again is quicker than listing them.
	holesPerKey = 16
)

// bucket is the latest entry of each selected key, as of one moment. One node holds
// it all, since only a reader that reaches the end knows which entries are the latest.
type bucket struct {
	turn    *semaphore.Weighted // guards the rest
	through uint64              // the last sequence that has been read
	checked uint64              // see piece.checked
	latest  map[string]uint64   // by subject; markers too
	pages   []*page             // in order of revision
}

// page is some entries of a bucket. It keeps their payloads, so that the survivors of a change need no fetching.
type page struct {
	entries []Message
	piece   atomic.Pointer[piece]
}

func (p *page) last() uint64 { return p.entries[len(p.entries)-1].Seq }

// pages returns the bucket's pages, as of the snapshot or later, if this node holds it.
func (g *reading) pages(ctx context.Context) ([]*page, error) {
	if !g.owns(0) || g.snapshot.From > g.snapshot.To {
		return nil, nil
	}
	key := cacheKey{lineage: g.lineage, view: g.view, from: g.snapshot.From}
	b := g.cache.get(key).bucket
	if b == nil {
		b = &bucket{turn: semaphore.NewWeighted(1)}
	}
	pages, uncached, err := g.refresh(ctx, key, b)
	if err != nil {
		return nil, err
	}
	return pages, g.env.Memory.Reserve(uncached)
}

// refresh returns the pages, and their size if the cache does not keep them. It
// never waits for memory, since the query that has it may be waiting for its turn.
func (g *reading) refresh(ctx context.Context, key cacheKey, b *bucket) (pages []*page, uncached int64, err error) {
	if err := b.turn.Acquire(ctx, 1); err != nil {
		return nil, 0, context.Cause(ctx)
	}
	defer b.turn.Release(1)
	if b.latest != nil && b.through >= g.snapshot.Last && b.checked >= g.snapshot.Removed() {
		return b.pages, 0, nil
	}
	u := &update{reading: g, bucket: b, stale: map[*page]bool{}}
	if err := u.run(ctx); err != nil {
		b.latest, b.pages = nil, nil
		g.cache.remove(key)
		return nil, 0, err
	}
	size := messageOverhead * int64(1+len(b.latest))
	for _, p := range b.pages {
		size += p.piece.Load().weight + p.piece.Load().size()
	}
	if g.cache.put(key, cacheEntry{bucket: b, size: size}, math.MaxUint64) {
		size = 0
	}
	return b.pages, size, nil
}

var errLargeBucket = fault.New(fault.Memory, "its entries do not fit the memory of one node; raise --memory, or select fewer by _key")

// update brings a bucket up to date.
type update struct {
	*reading
	bucket *bucket
	stale  map[*page]bool // those that have lost an entry
	fresh  []Message      // some of which may have been superseded in turn
	weight int64
}

func (u *update) run(ctx context.Context) error {
	b, state := u.bucket, &u.snapshot.StreamState
	if b.latest == nil {
		u.startOver()
	}
	if err := u.catchUp(ctx, state.Last); err != nil {
		return err
	}
	// An entry can also go without a marker: by its age, by a purge of the stream, or along with its marker.
	accounted := state.OnePerSubject && !u.snapshot.Narrowed() && b.through == state.Last && uint64(len(b.latest)) == state.Messages
	if b.checked < state.Removed() && !accounted {
		if err := u.dropRemoved(ctx); err != nil {
			return err
		}
	}
	b.checked = max(b.checked, state.Removed())
	return u.repage(ctx)
}

func (u *update) startOver() {
	b := u.bucket
	b.latest, b.pages, b.through, b.checked = map[string]uint64{}, nil, u.snapshot.From-1, u.snapshot.Removed()
	u.fresh, u.weight = nil, 0
}

// catchUp reads to the end of the stream, which is at or past a sequence. A key that is overwritten
// meanwhile leaves the part that is still to read, but its new entry comes before the end.
func (u *update) catchUp(ctx context.Context, last uint64) error {
	b := u.bucket
	f, err := u.fetch(ctx, b.through+1, math.MaxUint64, last, func(m *Message) error {
		// These are kept, and must not hold on to the memory that they share with their neighbours.
		m.Subject, m.Data = strings.Clone(m.Subject), slices.Clone(m.Data)
		if previous, found := b.latest[m.Subject]; found {
			u.lose(previous)
		}
		if b.latest[m.Subject] = m.Seq; m.Marker(true) {
			return nil
		}
		u.fresh, u.weight = append(u.fresh, *m), u.weight+weigh(m)
		if len(u.fresh) > 2*len(b.latest)+pageKeys || u.weight > 2*u.config.BucketBytes {
			u.fresh, u.weight = u.survivors(nil, u.fresh), 0
			for i := range u.fresh {
				u.weight += weigh(&u.fresh[i])
			}
			if u.weight > u.config.BucketBytes {
				return errLargeBucket
			}
		}
		return nil
	})
	if err == nil {
		b.through = max(f.cursor-1, last)
	}
	return err
}

func (u *update) lose(seq uint64) {
	pages := u.bucket.pages
	if at, _ := slices.BinarySearchFunc(pages, seq, func(p *page, seq uint64) int { return cmp.Compare(p.last(), seq) }); at < len(pages) {
		u.stale[pages[at]] = true
	}
}

func (u *update) survivors(kept, entries []Message) []Message {
	for i := range entries {
		if u.bucket.latest[entries[i].Subject] == entries[i].Seq {
			kept = append(kept, entries[i])
		}
	}
	return kept
}

func (u *update) dropRemoved(ctx context.Context) (err error) {
	b, state := u.bucket, &u.snapshot.StreamState
	if state.Holes() > min(maxListedHoles, holesPerKey*uint64(len(b.latest))) {
		u.startOver()
		return u.catchUp(ctx, state.Last)
	}
	removed, err := u.stream.removals(ctx)
	if err != nil {
		return err
	}
	for subject, seq := range b.latest {
		if !removed.has(seq) {
			continue
		}
		if seq > removed.first && !state.OnePerSubject { // an older entry of the key may be left
			u.startOver()
			break
		}
		delete(b.latest, subject)
		u.lose(seq)
	}
	return u.catchUp(ctx, removed.last) // some were removed by being overwritten just now
}

// repage replaces each run of stale pages, with the small ones next to it, and adds the fresh entries.
func (u *update) repage(ctx context.Context) error {
	var (
		pages []*page
		runs  [][]Message
		run   []Message
	)
	endRun := func() {
		for len(run) > 0 {
			count, weight := 0, int64(0)
			for ; count < min(len(run), pageKeys, int(u.snapshot.Window)) && weight < u.config.PieceBytes; count++ {
				weight += weigh(&run[count])
			}
			runs, run = append(runs, run[:count]), run[count:]
		}
	}
	old := u.bucket.pages
	for i, p := range old {
		beforeChange := i+1 < len(old) && u.stale[old[i+1]] || i+1 == len(old) && len(u.fresh) > 0
		small := len(p.entries) < min(pageKeys, int(u.snapshot.Window))/4 && p.piece.Load().weight < u.config.PieceBytes/4
		if u.stale[p] || small && beforeChange {
			run = u.survivors(run, p.entries)
		} else {
			endRun()
			pages = append(pages, p)
		}
	}
	run = u.survivors(slices.Grow(run, len(u.fresh)), u.fresh)
	endRun()
	made := make([][]*page, len(runs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(u.env.Workers)
	for i, entries := range runs {
		group.Go(func() (err error) {
			defer caught(&err)
			if err = ctx.Err(); err == nil {
				made[i], err = newPages(u.source, entries)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	pages = append(pages, slices.Concat(made...)...)
	slices.SortFunc(pages, func(a, b *page) int { return cmp.Compare(a.last(), b.last()) })
	u.bucket.pages = pages
	return nil
}

func newPages(source *plan.Source, entries []Message) (pages []*page, err error) {
	for len(entries) > 0 {
		decoded, used, err := firstPiece(source, entries)
		if err != nil {
			return nil, err
		}
		p := &page{entries: slices.Clone(entries[:used])}
		decoded.from, decoded.to = entries[0].Seq, p.last()
		p.piece.Store(decoded)
		pages, entries = append(pages, p), entries[used:]
	}
	return pages, nil
}

func (g *reading) gatherBucket(ctx context.Context, found *tally) error {
	pages, err := g.pages(ctx)
	for i := 0; i < len(pages) && err == nil; i++ {
		p := pages[i].piece.Load()
		_, err = found.add(p, plan.SeqRange{From: p.from, To: p.to, Rows: p.rows})
	}
	return err
}

var errRetyped = fault.New(fault.Conflict, "its values changed type while the statement ran")

// bucketParts lists a bucket's blocks. They may be newer than those that were gathered.
func (g *reading) bucketParts(ctx context.Context) ([]*part, error) {
	pages, err := g.pages(ctx)
	parts := make([]*part, len(pages))
	for i, page := range pages {
		p := page.piece.Load()
		if len(p.unreadable) > 0 && !g.source.SkipUnreadable {
			return nil, unreadableError(g.source, p.unreadable[0], p.reason.Error())
		}
		parts[i] = &part{shard: g.shard(0), to: p.to, rows: p.rows, keep: page.piece.Store}
		parts[i].piece.Store(p)
		parts[i].decode = func(context.Context) (*piece, error) {
			retyped, err := retypedPiece(g.source, page.entries)
			if err != nil {
				return nil, err
			}
			if retyped.from, retyped.to = p.from, p.to; retyped.rows != p.rows {
				return nil, errRetyped
			}
			return retyped, nil
		}
	}
	return parts, err
}
