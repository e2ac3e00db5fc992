// Package replica keeps each shard's blocks on the nodes that the ring names.
//
// Neither answers nor data depend on the ring being current. The catalog says
// which blocks a query reads, and a node fetches any that it lacks. A node
// deletes a block that a table still has only after other nodes have taken it over.
package replica

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/singleflight"

	"github.com/joinbus/joinbus/internal/store"
	"github.com/joinbus/joinbus/ring"
	"github.com/joinbus/joinbus/ring/membership"
	"github.com/joinbus/joinbus/subjects"
)

const (
	// followEvery is how often the ring is read, in case word of a change was lost.
	followEvery = time.Second
	// changeTimeout outlasts an election.
	changeTimeout = 30 * time.Second
)

// Config is what one node's Steward works with.
type Config struct {
	Name string
	// Control carries questions, and Rows blocks. Rows is nil if the node can have no peers.
	Control, Rows *nats.Conn
	Bucket        jetstream.KeyValue // holds the ring
	Ring          ring.Assignment    // as it was read at the start
	Copies        int                // if not 0, it replaces the ring's
	// ReplaceAfter is how long a node may be down before its shards are copied to the others.
	ReplaceAfter time.Duration
	Up           func(node string) bool // by heartbeats
	Blocks       *store.Store
	Logger       *slog.Logger

	stuckPatience time.Duration // tests shorten it
}

// Steward is one node's view of the ring, and the keeper of its copies. It is safe for concurrent use.
type Steward struct {
	config Config
	life   context.Context
	stop   context.CancelFunc

	ring atomic.Pointer[ring.Assignment]
	// adopting keeps the epoch from changing while blocks are released under it.
	adopting sync.Mutex

	// Each wakes one of the rounds.
	pingNews, ringNews, workNews chan struct{}

	suspects  sync.Map // the nodes that did not answer their last ping
	crew      atomic.Pointer[reading]
	fetches   singleflight.Group
	setbacks  setbacks
	downSince map[string]time.Time // only follow uses it

	mu            sync.Mutex // orders the start of a task against Close
	subscriptions []*nats.Subscription
	tasks         sync.WaitGroup
}

// New returns a steward that does nothing yet.
func New(config Config) *Steward {
	config.stuckPatience = cmp.Or(config.stuckPatience, stuckPatience)
	s := &Steward{config: config, downSince: map[string]time.Time{}}
	s.pingNews, s.ringNews, s.workNews = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1)
	s.life, s.stop = context.WithCancel(context.Background())
	s.ring.Store(&config.Ring)
	config.Blocks.SetFetcher(s.mend)
	return s
}

// Serve adds the node to the ring, if it is new, and starts to keep its copies.
func (s *Steward) Serve(ctx context.Context) error {
	_, err := s.change(ctx, func(a ring.Assignment) (ring.Assignment, error) {
		if s.config.Copies > 0 {
			a = a.WithCopies(s.config.Copies)
		}
		return a.Join(s.config.Name)
	})
	if err != nil || s.config.Rows == nil {
		return err
	}
	s.repeat(s.pingNews, s.recall)
	s.repeat(s.ringNews, s.follow)
	s.repeat(s.workNews, s.tender())
	return nil
}

// Close makes the node look dead to the others, and waits for its tasks. It may be called more than once.
func (s *Steward) Close() {
	s.mu.Lock()
	s.stop()
	for _, subscription := range s.subscriptions {
		_ = subscription.Unsubscribe() // fails only if the connection has closed
	}
	s.subscriptions = nil
	s.mu.Unlock()
	s.tasks.Wait()
}

// Ring returns the newest assignment that this node has seen.
func (s *Steward) Ring() ring.Assignment { return *s.ring.Load() }

func (s *Steward) spawn(task func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() == nil {
		s.tasks.Go(task)
	}
}

// repeat runs a round now, and again after the rest that it returns or on news.
func (s *Steward) repeat(news <-chan struct{}, round func(context.Context) time.Duration) {
	s.spawn(func() {
		for s.life.Err() == nil {
			select {
			case <-time.After(round(s.life)):
			case <-news:
			case <-s.life.Done():
			}
		}
	})
}

func notify(news chan<- struct{}) {
	select {
	case news <- struct{}{}:
	default:
	}
}

func (s *Steward) adopt(a ring.Assignment) {
	s.adopting.Lock()
	defer s.adopting.Unlock()
	if a.Epoch > s.Ring().Epoch {
		s.ring.Store(&a)
		notify(s.workNews)
	}
}

func (s *Steward) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*followEvery)
	defer cancel()
	record, err := membership.Load(ctx, s.config.Bucket)
	if err == nil {
		s.adopt(record.Assignment)
	}
	return err
}

func (s *Steward) change(ctx context.Context, edit func(ring.Assignment) (ring.Assignment, error)) (ring.Assignment, error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	a, err := membership.Change(ctx, s.config.Bucket, edit)
	if err != nil {
		return a, err
	}
	s.adopt(a)
	_ = s.config.Control.Publish(subjects.RingChanged, nil) // or else the others read it within followEvery
	return a, nil
}

// follow reads the ring, and changes it where it is wrong about who lives.
func (s *Steward) follow(ctx context.Context) time.Duration {
	if s.refresh(ctx) != nil { // a node that cannot reach the ring is no judge of the others
		clear(s.downSince)
		return followEvery
	}
	a, self := s.Ring(), s.config.Name
	if !slices.Contains(a.Nodes, self) || slices.Contains(a.Dead, self) {
		s.amend(ctx, "this node was taken for dead, and joins again", self, func(a ring.Assignment) (ring.Assignment, error) { return a.Join(self) })
	}
	live := s.live(a)
	for _, node := range a.Nodes {
		if slices.Contains(live, node) {
			delete(s.downSince, node)
			continue
		}
		if s.config.Up(node) {
			continue
		}
		// A heartbeat alone does not bring it back: it must also answer a ping.
		s.suspects.Store(node, true)
		switch since, known := s.downSince[node]; {
		case !known:
			s.downSince[node] = time.Now()
		case time.Since(since) >= s.config.ReplaceAfter && (a.Left(node) || !slices.Contains(a.Dead, node)):
			delete(s.downSince, node)
			s.amend(ctx, "a node has been down for too long, and the others take its place", node, func(a ring.Assignment) (ring.Assignment, error) { return a.Bury(node), nil })
		}
	}
	return followEvery
}

func (s *Steward) amend(ctx context.Context, why, node string, edit func(ring.Assignment) (ring.Assignment, error)) {
	if a, err := s.change(ctx, edit); err == nil {
		s.config.Logger.Warn(why, "peer", node, "epoch", a.Epoch)
	} else if ctx.Err() == nil {
		s.config.Logger.Warn("cannot change the ring", "error", err)
	}
}
