// Package membership keeps the ring in NATS KV: the assignment with its epoch, and each node's heartbeat.
package membership

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/election"
	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/subjects"
)

// Interval is the usual time between a node's heartbeats.
const Interval = 500 * time.Millisecond

// These count intervals.
const (
	missed      = 8  // before a silent node is down
	recordEvery = 4  // between the heartbeats that go to the bucket
	unrecorded  = 20 // before those are overdue; an election takes less
)

// Config describes a member.
type Config struct {
	Conn   *nats.Conn
	Bucket jetstream.KeyValue
	Name   string
	// Incarnation tells this run of the node from every other.
	Incarnation string
	Interval    time.Duration
	// Superseded is called if another process has taken the name. This one must then stop.
	Superseded func(error)
	Logger     *slog.Logger
}

// heartbeat goes straight to the other nodes, so that they need no leader to tell who lives.
// The copy in the bucket is the node's claim to its name, which it renews by compare-and-set.
type heartbeat struct {
	Version     int    `msgpack:"version"`
	Name        string `msgpack:"name"`
	Incarnation string `msgpack:"incarnation"`
	Up          bool   `msgpack:"up"`      // false while it starts, and as it stops
	Regular     bool   `msgpack:"regular"` // sent because an interval has passed
}

// Member is one node's heartbeat, and its view of the others'.
type Member struct {
	config        Config
	stop          context.CancelFunc
	running       sync.WaitGroup
	subscriptions []*nats.Subscription
	up            atomic.Bool
	sending       sync.Mutex
	contested     chan struct{}
	revision      uint64 // of the claim
	recorded      atomic.Pointer[time.Time]

	mu sync.RWMutex
	// now counts this node's own heartbeats as they come back. Silence is measured in
	// those, so a node that is paused, overloaded or without its server blames nobody.
	now   int
	peers map[string]peer
}

type peer struct {
	heartbeat
	heard int
}

// Join claims the name, unless a live process has it, and sends heartbeats until Stop. The node is down until Announce.
func Join(ctx context.Context, config Config) (*Member, error) {
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	m := &Member{config: config, stop: stop, contested: make(chan struct{}, 1), peers: map[string]peer{}}
	if err := m.join(ctx); err != nil {
		m.Stop()
		return nil, err
	}
	m.repeat(life, config.Interval, nil, func() { m.send(true) })
	failing := false
	m.repeat(life, recordEvery*config.Interval, m.contested, func() {
		err := m.renew(life)
		if err != nil && !failing && life.Err() == nil {
			config.Logger.Warn("heartbeats do not reach their bucket", "error", err)
		}
		failing = err != nil
	})
	return m, nil
}

func (m *Member) join(ctx context.Context) error {
	conn, own := m.config.Conn, subjects.Member(m.config.Name)
	asking, cancel := context.WithTimeout(ctx, missed*m.config.Interval)
	defer cancel()
	// Silence is a process that has died with its connection open, or one that is paused and will find its claim gone.
	if _, err := conn.RequestWithContext(asking, own, nil); err == nil {
		return m.errNamesake()
	}
	for subject, take := range map[string]nats.MsgHandler{
		subjects.Heartbeats: m.hear,
		own:                 func(question *nats.Msg) { _ = question.Respond(nil) }, // the asker copes with silence
	} {
		subscription, err := conn.Subscribe(subject, take)
		if err != nil {
			return err
		}
		m.subscriptions = append(m.subscriptions, subscription)
	}
	m.send(false)
	return election.Await(ctx, func(ctx context.Context) error {
		return m.record(m.config.Bucket.Put(ctx, m.config.Name, m.heartbeat(false)))
	})
}

func (m *Member) errNamesake() error {
	return fault.New(fault.Conflict, "another process of the cluster is named %s", m.config.Name)
}

func (m *Member) repeat(ctx context.Context, every time.Duration, early <-chan struct{}, do func()) {
	m.running.Go(func() {
		ticker := time.NewTicker(every)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			case <-early:
			}
			do()
		}
	})
}

func (m *Member) heartbeat(regular bool) []byte {
	data, _ := envelope.Marshal(heartbeat{recordVersion, m.config.Name, m.config.Incarnation, m.up.Load(), regular}) // it always encodes
	return data
}

func (m *Member) send(regular bool) {
	m.sending.Lock() // an older state must not overtake a newer one
	defer m.sending.Unlock()
	if m.config.Conn.IsConnected() { // or else they would pile up, and come back all at once
		_ = m.config.Conn.Publish(subjects.Heartbeats, m.heartbeat(regular)) // the others take the silence for what it is
	}
}

func (m *Member) hear(message *nats.Msg) {
	var beat heartbeat
	if envelope.Unmarshal(message.Data, &beat) != nil || beat.Version != recordVersion {
		return
	}
	if beat.Name == m.config.Name && beat.Incarnation != m.config.Incarnation {
		select {
		case m.contested <- struct{}{}:
		default:
		}
	} else if m.observe(beat) {
		m.send(false) // so that it need not wait to learn of this one
	}
}

// observe reports whether the heartbeat is the first of an incarnation.
func (m *Member) observe(beat heartbeat) (first bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if beat.Name == m.config.Name {
		if beat.Regular {
			m.now++
		}
		return false
	}
	first = m.peers[beat.Name].Incarnation != beat.Incarnation
	m.peers[beat.Name] = peer{beat, m.now}
	return first
}

func (m *Member) record(revision uint64, err error) error {
	if err == nil {
		m.revision = revision
		m.recorded.Store(new(time.Now()))
	}
	return err
}

// renew keeps the claim, or finds that it is lost.
func (m *Member) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, recordEvery*m.config.Interval)
	defer cancel()
	bucket, name := m.config.Bucket, m.config.Name
	err := m.record(bucket.Update(ctx, name, m.heartbeat(false), m.revision))
	if !election.Overtaken(err) {
		return err
	}
	entry, err := bucket.Get(ctx, name)
	if errors.Is(err, jetstream.ErrKeyNotFound) { // it expired
		return m.record(bucket.Create(ctx, name, m.heartbeat(false)))
	} else if err != nil {
		return err
	}
	var claim heartbeat
	switch err := envelope.Unmarshal(entry.Value(), &claim); {
	case err != nil:
		return err
	case claim.Incarnation == m.config.Incarnation: // an acknowledgement was lost
		return m.record(bucket.Update(ctx, name, m.heartbeat(false), entry.Revision()))
	case entry.Revision() > m.revision: // or else a follower that is behind has answered
		m.stop()
		m.config.Superseded(m.errNamesake())
	}
	return nil
}

// Announce tells the others that the node is up.
func (m *Member) Announce() {
	m.up.Store(true)
	m.send(false)
}

// Up reports whether a node has announced itself, and has neither stopped nor fallen silent since.
func (m *Member) Up(node string) bool {
	if node == m.config.Name {
		return true
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	p := m.peers[node]
	return p.Up && m.now-p.heard <= missed
}

// Starting reports whether a node sends heartbeats but is not yet up.
func (m *Member) Starting(node string) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	p, known := m.peers[node]
	return known && !p.Up && m.now-p.heard <= missed
}

// Heard reports whether this node's own heartbeats get through to the bucket.
func (m *Member) Heard() bool { return time.Since(*m.recorded.Load()) <= unrecorded*m.config.Interval }

// Withdraw tells the others to give the node no more work.
func (m *Member) Withdraw() {
	m.up.Store(false)
	m.send(false)
}

// Stop ends the heartbeats.
func (m *Member) Stop() {
	m.stop()
	m.running.Wait()
	for _, subscription := range m.subscriptions {
		_ = subscription.Unsubscribe() // fails only if the connection has closed
	}
}
