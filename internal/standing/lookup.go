package standing

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/source"
	"github.com/joinbus/joinbus/internal/standing/circuit"
	"github.com/joinbus/joinbus/internal/tail"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// bucket keeps a store equal to a live bucket. The origin of its rows is their entry's revision.
type bucket struct {
	*input
	store     *circuit.Store
	created   time.Time
	changes   uint64            // grows with each change of the store
	revisions map[string]uint64 // by subject; markers too
	hold      joinstate.Hold    // for the revisions
	expired   uint64            // the bucket has nothing up to this revision
	audited   time.Time
}

const (
	// revisionBytes is what a key takes in the map, beside its text.
	revisionBytes = 48
	// maxRounds keeps a key that is overwritten faster than it can be delivered from holding up the join.
	maxRounds = 8
	// auditing is the least time between two passes over all of a bucket's keys.
	auditing = 5 * time.Second
)

func (s *session) openLookups(ctx context.Context) error {
	s.versions = make([][]uint64, len(s.Lookups))
	for i, lookup := range slices.Concat(s.Lookups, s.Mirrors) {
		store := lookup.NewStore(s.memory)
		if s.stores = append(s.stores, store); lookup.Bucket == nil {
			s.hasQueries = true
			continue
		}
		in, err := s.newInput(lookup.Bucket, 0)
		if err != nil {
			return err
		}
		b := &bucket{input: in, store: store, revisions: map[string]uint64{}, hold: s.memory.Hold()}
		if s.buckets = append(s.buckets, b); i >= len(s.Lookups) {
			s.mirrors = append(s.mirrors, b)
		}
	}
	return s.freshen(ctx, true)
}

// freshen brings the lookups up to the present. It looks at the catalog only if one has a query, or it is told to.
func (s *session) freshen(ctx context.Context, withCatalog bool) error {
	for _, b := range s.buckets {
		if err := b.catchUp(ctx); err != nil {
			return err
		}
	}
	if !withCatalog && !s.hasQueries {
		return nil
	}
	generation, err := s.runner.Generation(ctx)
	if err != nil {
		return err
	}
	for _, b := range s.mirrors {
		generation += b.changes
	}
	if generation == s.generation && time.Since(s.bound) < rebinding {
		return nil
	}
	s.generation, s.bound = generation, time.Now()
	return s.rerunQueries(ctx)
}

// rebinding is how often the query is bound again although the catalog has not changed, since external tables' files may have.
const rebinding = 5 * time.Second

// rerunQueries renews the lookups whose tables or mirrors have changed. It also finds out whether the owner may still read everything.
func (s *session) rerunQueries(ctx context.Context) error {
	for i := 0; ; i++ {
		// Running a lookup's query takes the plan apart, so each needs one of its own.
		fresh, err := s.plan(ctx)
		if err != nil {
			return err
		}
		if !s.suits(fresh) {
			return errRestart
		}
		for i < len(s.Lookups) && (s.Lookups[i].Bucket != nil || slices.Equal(s.versions[i], s.versionsOf(fresh.Lookups[i].Query))) {
			i++
		}
		if i == len(s.Lookups) {
			return nil
		}
		lookup, given := fresh.Lookups[i], make([]*vector.Batch, len(s.mirrors))
		for m, b := range s.mirrors {
			given[m] = b.store.Rows()
		}
		s.stores[i].Release()
		s.stores[i], s.versions[i] = lookup.NewStore(s.memory), s.versionsOf(lookup.Query)
		if err := s.runner.Rows(ctx, lookup.Query, given, s.stores[i].Add); err != nil {
			return err
		}
	}
}

// versionsOf returns numbers, at least one, that change with whatever a query reads.
func (s *session) versionsOf(q *plan.Query) []uint64 {
	versions := []uint64{0}
	for _, node := range q.Nodes() {
		if node.Scan != nil {
			versions = append(versions, node.Scan.Table.Revision)
		} else if node.Inbound != nil {
			versions = append(versions, s.mirrors[node.Inbound.Given-1].changes)
		}
	}
	return versions
}

// catchUp gives the store each key's present value, or a later one.
func (b *bucket) catchUp(ctx context.Context) error {
	for round := 1; ; round++ {
		info, err := b.tail.Check(ctx)
		if err != nil {
			return sourceError(&b.from, err)
		}
		if b.created.IsZero() {
			b.created = info.Created
		}
		state := &info.State
		if !info.Created.Equal(b.created) || state.LastSeq < b.tail.Position {
			return errRestart
		}
		var skipped uint64
		if state.Msgs > 0 && state.LastSeq > b.tail.Reached() {
			skipped = state.LastSeq - b.tail.Reached()
			err = b.tail.Drain(ctx, state.LastSeq, b.wake, func(entries []source.Message) error {
				skipped -= uint64(len(entries))
				return b.apply(ctx, entries)
			})
		}
		if err != nil {
			return sourceError(&b.from, err)
		}
		// An entry that did not come may have been overwritten just now, by one past the end that was read to.
		if skipped > 0 && round < maxRounds {
			continue
		}
		if err := b.expire(max(state.FirstSeq, 1) - 1); err != nil {
			return err
		}
		return b.audit(ctx, state.NumSubjects)
	}
}

// absorb applies the changes that have come by themselves.
func (b *bucket) absorb(ctx context.Context) error {
	for {
		entries := b.tail.Take(maxStep, math.MaxUint64)
		if entries == nil {
			return nil
		}
		if err := b.apply(ctx, entries); err != nil || len(entries) < maxStep {
			return err
		}
	}
}

func (b *bucket) apply(ctx context.Context, entries []source.Message) error {
	for len(entries) > 0 && entries[0].Seq <= b.expired { // they were removed on their way here
		entries = entries[1:]
	}
	rows, letters, err := b.rows(ctx, entries, nil)
	if err == nil {
		err = b.store.Add(rows)
	}
	if err != nil {
		return err
	}
	for _, l := range letters {
		if l.Time > b.reported { // each start reads the whole bucket again
			b.letters, b.state.Reported = append(b.letters, l), max(b.state.Reported, l.Time)
		}
	}
	b.changes++
	var grown int64
	for i := range entries {
		entry := &entries[i]
		if old, known := b.revisions[entry.Subject]; known {
			b.store.Forget(old, old)
		} else {
			grown += int64(len(entry.Subject)) + revisionBytes
		}
		b.revisions[strings.Clone(entry.Subject)] = entry.Seq
	}
	if err := b.hold.Add(grown); err != nil {
		return err
	}
	return b.store.Sweep()
}

// expire drops the entries that a bucket's time to live has removed, of which no message tells.
func (b *bucket) expire(upTo uint64) error {
	if upTo <= b.expired {
		return nil
	}
	b.store.Forget(b.expired+1, upTo)
	b.changes, b.expired = b.changes+1, upTo
	return b.store.Sweep()
}

// audit looks for keys that went without a marker, as they do when subjects are purged from the bucket's stream.
func (b *bucket) audit(ctx context.Context, subjects uint64) error {
	if uint64(len(b.revisions)) <= subjects || time.Since(b.audited) < auditing {
		return nil
	}
	b.audited = time.Now()
	err := b.dropKeys(func(_ string, revision uint64) bool { return revision <= b.expired })
	if err != nil || uint64(len(b.revisions)) <= subjects {
		return err
	}
	stream, err := tail.Look(ctx, b.clients, source.StreamName(&b.from))
	if err != nil {
		return sourceError(&b.from, err)
	}
	listed, err := stream.Info(ctx, jetstream.WithSubjectFilter(">"))
	if err != nil {
		return sourceError(&b.from, err)
	}
	rows := b.store.Len()
	err = b.dropKeys(func(subject string, revision uint64) bool {
		gone := revision >= listed.State.FirstSeq && listed.State.Subjects[subject] == 0
		if gone {
			b.store.Forget(revision, revision)
		}
		return gone
	})
	if b.store.Len() < rows { // a list that came in pages may lack a key that is there, so only reading again is sure
		return errRestart
	}
	return err
}

func (b *bucket) dropKeys(gone func(subject string, revision uint64) bool) error {
	var freed int64
	for subject, revision := range b.revisions {
		if gone(subject, revision) {
			delete(b.revisions, subject)
			freed += int64(len(subject)) + revisionBytes
		}
	}
	return b.hold.Add(-freed)
}
