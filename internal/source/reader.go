package source

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/semaphore"

	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/exec"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
)

// maxPulls is the most batches that one node has on order at once.
const maxPulls = 8

// Config is a node's limits.
type Config struct {
	Window     uint64 // the most rows in a block
	CacheBytes int64
	// PieceBytes is about the most bytes of messages that make one block.
	PieceBytes int64
	// BucketBytes is about the most that the selected entries of a bucket may take.
	BucketBytes int64
}

// Reader reads streams and buckets for one node. It is safe for concurrent use.
type Reader struct {
	js     jetstream.JetStream
	tap    *Tap
	config Config
	cache  *cache
	pulls  *semaphore.Weighted
}

// NewReader returns a reader of the account of js, whose connection should have the tap.
func NewReader(js jetstream.JetStream, tap *Tap, config Config) *Reader {
	return &Reader{js: js, tap: tap, config: config, cache: newCache(config.CacheBytes), pulls: semaphore.NewWeighted(maxPulls)}
}

// JetStream returns the account that is read.
func (r *Reader) JetStream() jetstream.JetStream { return r.js }

// Tap returns that of the account's connection.
func (r *Reader) Tap() *Tap { return r.tap }

// reading is one node's work on one source, for one job.
type reading struct {
	*Reader
	stream   *remote
	source   *plan.Source
	snapshot *plan.Snapshot
	env      *exec.Env

	lineage  *lineage
	view     string
	began    uint64 // by the cache's clock
	fetched  atomic.Int64
	removals func() (*removals, error)
}

func (r *Reader) begin(ctx context.Context, source *plan.Source, env *exec.Env) (*reading, error) {
	g := &reading{Reader: r, stream: r.remote(source), source: source, snapshot: source.Snapshot, env: env, began: r.cache.now()}
	g.removals = sync.OnceValues(func() (*removals, error) { return g.stream.removals(ctx) })
	var err error
	if g.view, err = View(source, plan.Selection{Prefix: g.snapshot.Prefix, Subjects: g.snapshot.Subjects}); err != nil {
		return nil, err
	}
	known, seen := r.cache.lastSeen(g.stream.stream)
	continues := known != nil && seen.Created == g.snapshot.Created
	if continues {
		if continues, err = g.continues(ctx, &seen); err != nil {
			return nil, err
		}
	}
	g.lineage = r.cache.advance(g.stream.stream, known, continues, g.snapshot.StreamState)
	return g, nil
}

// View returns a key that is the same for two sources only if they give the same rows of a selection.
func View(source *plan.Source, selection plan.Selection) (string, error) {
	view := plan.Source{Bucket: source.Bucket, Name: source.Name, Snapshot: &plan.Snapshot{Selection: selection}}
	if source.Declared {
		view.Fields = source.Fields
	}
	key, err := envelope.Marshal(view)
	return string(key), err
}

// continues reports whether the stream still has the history in which it was last seen. It keeps its time
// of creation, but gives out sequences anew, when it is restored or when the server that had it in memory restarts.
func (g *reading) continues(ctx context.Context, seen *plan.StreamState) (bool, error) {
	now := &g.snapshot.StreamState
	if seen.Last == 0 || seen.Last == now.Last && seen.LastTime == now.LastTime {
		return true, nil
	}
	switch m, err := g.stream.next(ctx, seen.Last, anySubject); {
	case err != nil:
		return false, err
	case m != nil && m.Seq == seen.Last:
		return m.Time == seen.LastTime, nil
	case now.Last < seen.Last: // perhaps a later statement was here first
		current, err := g.State(ctx, g.source)
		if now = &current; err != nil {
			return false, err
		}
	}
	return now.Last >= seen.Last && (now.First > seen.Last || now.FirstTime <= seen.LastTime), nil
}

// shard returns the shard whose node reads a window of the source.
func (g *reading) shard(window uint64) int {
	return int((xxh3.HashString(g.stream.stream)>>1 + window) % uint64(len(g.env.Owners)))
}

func (g *reading) owns(window uint64) bool { return g.env.Owners[g.shard(window)] == g.env.Self }

// fetch passes the selected messages of a range to take, in order. See fetcher for settled and for the result.
func (g *reading) fetch(ctx context.Context, from, to, settled uint64, take func(*Message) error) (*fetcher, error) {
	f := &fetcher{remote: g.stream, tap: g.tap, pulls: g.pulls, state: &g.snapshot.StreamState, cursor: from, to: to, settled: settled}
	f.filters, f.cover = filters(&g.snapshot.Selection, g.source.Bucket)
	f.take = func(messages []Message) error {
		g.fetched.Add(int64(len(messages)))
		for i := range messages {
			if m := &messages[i]; selects(&g.snapshot.Selection, g.source.Bucket, m) {
				if err := take(m); err != nil {
					return err
				}
			}
		}
		return nil
	}
	if err := f.run(ctx); err != nil {
		return nil, err
	}
	return f, g.stream.same(ctx, g.snapshot.Created)
}

// Named puts a source's name before an error.
func Named(source *plan.Source, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", source, err)
}

// caught, deferred, keeps a fault in a goroutine from ending the process.
func caught(err *error) {
	if cause := recover(); cause != nil {
		*err = fault.New(fault.Internal, "reading failed: %v", cause)
	}
}
