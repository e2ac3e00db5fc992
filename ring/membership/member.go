// Package membership keeps the ring in NATS KV: the assignment with its epoch, and each node's heartbeat.
package membership

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Interval is the usual time between a node's heartbeats.
const Interval = time.Second

// missed is how many heartbeats a node may skip and still count as up.
const missed = 6

// Member is one node's heartbeat, and its view of the others'.
type Member struct {
	bucket   jetstream.KeyValue
	name     string
	interval time.Duration
	stop     context.CancelFunc
	running  sync.WaitGroup
	recorded atomic.Pointer[time.Time] // this node's latest heartbeat, by its own clock

	mu    sync.Mutex
	beats map[string]time.Time // each node's latest, by the bucket's clock
	// since is when this node's own heartbeats began, or resumed after a gap.
	since time.Time
}

// Join sends a first heartbeat, and goes on until Stop.
func Join(ctx context.Context, bucket jetstream.KeyValue, name string, interval time.Duration, logger *slog.Logger) (*Member, error) {
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	m := &Member{bucket: bucket, name: name, interval: interval, stop: stop, beats: map[string]time.Time{}}
	if err := m.beat(ctx); err != nil {
		stop()
		return nil, err
	}
	joining := context.AfterFunc(ctx, stop) // the watcher keeps the context that it is created with
	watcher, err := bucket.WatchAll(life, jetstream.MetaOnly())
	if !joining() || err != nil {
		stop()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, err
	}
	m.running.Go(func() {
		for entry := range watcher.Updates() {
			if entry != nil && entry.Operation() == jetstream.KeyValuePut {
				m.observe(entry.Key(), entry.Created())
			}
		}
	})
	m.running.Go(func() { m.keepBeating(life, logger) })
	return m, nil
}

func (m *Member) beat(ctx context.Context) error {
	_, err := m.bucket.Put(ctx, m.name, []byte{recordVersion})
	if now := time.Now(); err == nil {
		m.recorded.Store(&now)
	}
	return err
}

// Heard reports whether this node's own heartbeats get through.
func (m *Member) Heard() bool { return time.Since(*m.recorded.Load()) <= missed*m.interval }

func (m *Member) keepBeating(ctx context.Context, logger *slog.Logger) {
	ticker := time.NewTicker(m.interval)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		attempt, cancel := context.WithTimeout(ctx, 2*m.interval)
		err := m.beat(attempt)
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			logger.Warn("heartbeats do not get through", "error", err)
		}
		failing = err != nil
	}
}

func (m *Member) observe(node string, at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if node == m.name && at.Sub(m.beats[node]) > missed/2*m.interval {
		m.since = at
	}
	m.beats[node] = at
}

// Up reports whether a node lives. Its silence counts only while this node's own
// heartbeats get through, so an election, a pause or a busy machine blames nobody.
func (m *Member) Up(node string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.beats[m.name]
	return min(now.Sub(m.beats[node]), now.Sub(m.since)) <= missed*m.interval
}

// Stop ends the heartbeats.
func (m *Member) Stop() {
	m.stop()
	m.running.Wait()
}
