package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/election"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/joinstate"
	"github.com/joinbus/joinbus/subjects"
)

// Waits are counted in ticks, not by the clock, so that a process that was paused does not blame its peers.
const (
	defaultTick = 500 * time.Millisecond
	// silenceTicks without a word from a node fail the contexts that it is part of.
	silenceTicks = 20
	// lingerTicks is how long early messages wait for their invitation, and an ended context is remembered.
	lingerTicks = 60
	// A node that hears nothing writes to its own stream every checkTicks, and makes the stream anew after deafTicks.
	checkTicks, deafTicks = 2, 8
)

// ExchangeConfig describes one node's end of the exchange.
type ExchangeConfig struct {
	Conn *nats.Conn
	Node string
	// Incarnation keeps an earlier process of the same name, if one still runs, from receiving.
	Incarnation string
	Layout      Layout
	Budget      *joinstate.Budget // charged for what has arrived and is not yet read
	// Deliver, if set, returns how many copies of a message arrive. It lets tests lose and repeat messages.
	Deliver func(Message) int
	Logger  *slog.Logger

	tick time.Duration
}

// Message describes an arriving exchange message.
type Message struct {
	Context, From, To string
	Step              int  // negative for plans and reports
	Data              bool // it is a chunk, not a credit, a probe or the end of a context
	Last              bool // it belongs to the payload that ends its step
	Bytes             int
}

// Exchange is a node's one stream and one consumer, which all its join contexts share.
// Nothing is acknowledged: the stream forgets a message as it delivers it, and sequence numbers show a loss.
type Exchange struct {
	config     ExchangeConfig
	js         jetstream.JetStream
	chunk      int
	invited    func(*Session)
	deliveries *nats.Subscription
	listening  atomic.Bool
	stop       context.CancelFunc
	watching   sync.WaitGroup
	now        atomic.Int64 // in ticks
	delivered  atomic.Int64 // when anything last arrived

	mu    sync.Mutex
	open  map[string]*Session
	ended map[string]*Session
	aging []*Session       // the ended ones, oldest first
	heard map[string]int64 // when each node last sent anything
}

// OpenExchange creates the node's stream and consumer, in place of any from an earlier run.
func OpenExchange(ctx context.Context, config ExchangeConfig) (*Exchange, error) {
	js, err := config.Layout.JetStream(config.Conn)
	if err != nil {
		return nil, err
	}
	x := &Exchange{
		config: config, js: js, chunk: min(maxChunk, int(config.Conn.MaxPayload())-trailerSize),
		open: map[string]*Session{}, ended: map[string]*Session{}, heard: map[string]int64{},
	}
	if err := x.remakeStream(ctx); err != nil {
		return nil, fmt.Errorf("create the exchange stream of %s: %w", config.Node, err)
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	x.stop = stop
	x.watching.Go(func() { x.everyTick(life, x.tick) })
	x.watching.Go(func() { x.everyTick(life, func() { x.keepStream(life) }) })
	return x, nil
}

// Listen starts to receive. It gives invited, which must not block, each session
// that another node starts, with that node as node 0 and a payload under way on InviteStep.
func (x *Exchange) Listen(invited func(*Session)) (err error) {
	x.invited = invited
	x.delivered.Store(x.now.Load())
	defer x.listening.Store(true)
	if x.deliveries, err = x.config.Conn.Subscribe(subjects.ExchangeDelivery(x.config.Node, x.config.Incarnation), x.receive); err != nil {
		return err
	}
	return x.deliveries.SetPendingLimits(-1, -1) // credits bound what is in flight; past a limit the client would drop it
}

// remakeStream starts over if that takes long, since NATS may have placed the stream on a server that has died.
func (x *Exchange) remakeStream(ctx context.Context) error {
	return election.Outlast(ctx, 3*time.Second, func(ctx context.Context) error {
		if err := deleteStream(ctx, x.js, subjects.ExchangeStream(x.config.Node)); err != nil {
			return err
		}
		return election.Await(ctx, x.createStream)
	})
}

func (x *Exchange) createStream(ctx context.Context) error {
	node := x.config.Node
	config := jetstream.StreamConfig{
		Name:      subjects.ExchangeStream(node),
		Subjects:  []string{subjects.ExchangeInbox(node)},
		Storage:   jetstream.MemoryStorage,
		Retention: jetstream.InterestPolicy,
	}
	if x.config.Layout.Pinned {
		config.Placement = &jetstream.Placement{Tags: []string{node}}
	}
	if _, err := x.js.CreateStream(ctx, config); err != nil {
		return err
	}
	_, err := x.js.CreateOrUpdatePushConsumer(ctx, config.Name, jetstream.ConsumerConfig{
		Durable:        subjects.ExchangeConsumer,
		DeliverSubject: subjects.ExchangeDelivery(node, x.config.Incarnation),
		AckPolicy:      jetstream.AckNonePolicy,
		MemoryStorage:  true,
		FlowControl:    true,
		IdleHeartbeat:  time.Minute, // flow control requires one
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) { // a request to delete it has come late
		return election.ErrNotYet
	}
	return err
}

// Reach waits until this node's messages get to another's stream. Until the
// servers have told each other of that stream, they would vanish.
func (x *Exchange) Reach(ctx context.Context, node string) error {
	return election.Await(ctx, func(ctx context.Context) error {
		_, err := x.js.Publish(ctx, subjects.Exchange(node, "reach", x.config.Node), nil, jetstream.WithRetryAttempts(0))
		return err
	})
}

// Start opens the session of a query that this node coordinates. Sending on InviteStep brings in the others.
func (x *Exchange) Start(id string, nodes []string) *Session {
	s := x.session(id, x.config.Node)
	s.SetNodes(nodes)
	return s
}

// session finds a context's session, or makes one: a peer's rows may outrun the invitation.
func (x *Exchange) session(id, from string) *Session {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.heard[from] = x.now.Load()
	if s := x.open[id]; s != nil {
		return s
	}
	if s := x.ended[id]; s != nil {
		return s
	}
	s := newSession(x, id)
	x.open[id] = s
	return s
}

func (x *Exchange) retire(s *Session) {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.open, s.id)
	s.endedAt = x.now.Load()
	x.ended[s.id] = s
	x.aging = append(x.aging, s)
}

func (x *Exchange) receive(message *nats.Msg) {
	x.delivered.Store(x.now.Load())
	if len(message.Data) == 0 {
		x.answerFlowControl(message)
		return
	}
	id, from, ok := subjects.ParseExchange(message.Subject)
	if !ok {
		return
	}
	s := x.session(id, from)
	f, err := parseFrame(message.Data)
	if err != nil {
		s.Close(err)
		return
	}
	copies := 1
	if x.config.Deliver != nil {
		copies = x.config.Deliver(Message{
			Context: id, From: from, To: x.config.Node,
			Step: int(f.step), Data: f.kind == chunkFrame, Last: f.flags&lastPayload != 0, Bytes: len(f.body),
		})
	}
	for range copies {
		s.receive(from, f)
	}
}

// answerFlowControl lets the consumer go on. A heartbeat repeats a request whose answer was lost.
func (x *Exchange) answerFlowControl(message *nats.Msg) {
	reply := message.Header.Get("Nats-Consumer-Stalled")
	if reply == "" && message.Header.Get("Status") == "100" {
		reply = message.Reply
	}
	if reply != "" {
		_ = x.config.Conn.Publish(reply, nil) // fails only once the connection is closed
	}
}

func (x *Exchange) everyTick(ctx context.Context, do func()) {
	ticker := time.NewTicker(cmp.Or(x.config.tick, defaultTick))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			do()
		}
	}
}

// keepStream replaces a stream that no longer delivers. Its server may have restarted and
// forgotten it, or died with it, or a namesake that has since stopped may have taken it over.
func (x *Exchange) keepStream(ctx context.Context) {
	switch silent := x.now.Load() - x.delivered.Load(); {
	case !x.listening.Load() || silent < checkTicks:
	case silent < deafTicks:
		_ = x.config.Conn.Publish(subjects.Exchange(x.config.Node, "check", x.config.Node), nil) // failure shows as silence
	default:
		x.config.Logger.Warn("the exchange stream does not deliver, and is made anew")
		if err := x.remakeStream(ctx); err != nil && ctx.Err() == nil {
			x.config.Logger.Warn("cannot restore the exchange stream", "error", err)
		}
		x.delivered.Store(x.now.Load())
	}
}

func (x *Exchange) tick() {
	now := x.now.Add(1)
	x.mu.Lock()
	for len(x.aging) > 0 && now-x.aging[0].endedAt > lingerTicks {
		delete(x.ended, x.aging[0].id)
		x.aging[0] = nil
		x.aging = x.aging[1:]
	}
	open, heard := slices.Collect(maps.Values(x.open)), maps.Clone(x.heard)
	x.mu.Unlock()
	for _, s := range open {
		s.tick(now, heard)
	}
}

// Sessions counts the open sessions, with those that still wait for their invitation.
func (x *Exchange) Sessions() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return len(x.open)
}

// Held asks the server how many messages the node's stream holds.
func (x *Exchange) Held(ctx context.Context) (int64, error) {
	stream, err := x.js.Stream(ctx, subjects.ExchangeStream(x.config.Node))
	if err != nil {
		return 0, err
	}
	return int64(stream.CachedInfo().State.Msgs), nil
}

// Close stops receiving and fails the sessions that are left.
func (x *Exchange) Close() {
	x.stop()
	x.watching.Wait()
	_ = x.deliveries.Unsubscribe() // the connection may be closed already
	x.mu.Lock()
	open := slices.Collect(maps.Values(x.open))
	x.mu.Unlock()
	for _, s := range open {
		s.Close(fault.New(fault.Unavailable, "%s is shutting down", x.config.Node))
	}
}
