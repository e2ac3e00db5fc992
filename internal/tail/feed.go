package tail

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/election"
	"github.com/joinbus/joinbus/internal/source"
)

const (
	// queueBytes is how much may wait to be taken before no more is asked for.
	queueBytes = 8 << 20
	// messageBytes is what a waiting message takes beside its payload.
	messageBytes = 192
	// orderSize is the most messages that one request asks for.
	orderSize = 16384
	// idleLimit is how long a consumer outlasts a node that has died.
	idleLimit = time.Minute
)

// feed is one consumer and the messages that it has brought. It keeps one request
// open while it has room. The client library's iterators cost more for each message than joining it does.
type feed struct {
	consumer     jetstream.Consumer
	conn         *nats.Conn
	tap          *source.Tap
	subscription *nats.Subscription
	subject      string // for requests
	order        allowance
	wake         chan<- struct{}

	mu       sync.Mutex
	left     allowance // of the open request; zero if there is none
	queue    []source.Message
	head     int // the messages before it have been taken
	spare    []source.Message
	bytes    int
	received uint64
	broken   bool // a message was lost, the consumer has gone, or the feed was closed
}

type allowance struct{ messages, bytes int }

func newConsumer(ctx context.Context, js jetstream.JetStream, stream *jetstream.StreamInfo, config jetstream.ConsumerConfig) (consumer jetstream.Consumer, err error) {
	config.AckPolicy, config.MemoryStorage, config.Replicas = jetstream.AckNonePolicy, true, 1
	config.Description = "joinbus follows this stream"
	config.InactiveThreshold = min(idleLimit, cmp.Or(stream.Config.ConsumerLimits.InactiveThreshold, idleLimit))
	// Each attempt makes a consumer of a new name, since the last may have been placed on a server that is gone.
	err = Persist(ctx, func(ctx context.Context) error {
		consumer, err = js.CreateConsumer(ctx, stream.Config.Name, config)
		return err
	})
	return consumer, err
}

func dropConsumer(js jetstream.JetStream, consumer jetstream.Consumer) {
	ctx, cancel := context.WithTimeout(context.Background(), stall)
	defer cancel()
	info := consumer.CachedInfo()
	_ = js.DeleteConsumer(ctx, info.Stream, info.Name) // or else it goes when it has been idle
}

func openFeed(ctx context.Context, js jetstream.JetStream, tap *source.Tap, stream *jetstream.StreamInfo, after uint64, wake chan<- struct{}) (*feed, error) {
	consumer, err := newConsumer(ctx, js, stream, jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1})
	if err != nil {
		return nil, err
	}
	info, conn := consumer.CachedInfo(), js.Conn()
	f := &feed{
		consumer: consumer, conn: conn, tap: tap, wake: wake, subject: election.APIPrefix(js) + "CONSUMER.MSG.NEXT." + info.Stream + "." + info.Name,
		order: allowance{min(orderSize, cmp.Or(info.Config.MaxRequestBatch, orderSize)), max(queueBytes/2, 2*int(conn.MaxPayload()))},
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.subscription, err = conn.Subscribe(conn.NewInbox(), f.receive); err == nil {
		err = f.subscription.SetPendingLimits(-1, -1) // each request sets its own
	}
	if err != nil {
		dropConsumer(js, consumer)
		return nil, err
	}
	tap.Divert(info.Name, f.add)
	f.reorder()
	return f, nil
}

// reorder opens a request if there is none, and room for it.
func (f *feed) reorder() {
	if f.left == (allowance{}) && f.bytes < queueBytes && !f.broken {
		f.left = f.order
		request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d}`, f.left.messages, f.left.bytes)
		// Publishing can wait for the connection, which must go on being read. A request that is lost shows as a stall.
		go f.conn.PublishRequest(f.subject, f.subscription.Subject, request) //nolint:errcheck // see above
	}
}

// receive takes what the tap has passed over: statuses, and on some connections everything.
func (f *feed) receive(msg *nats.Msg) {
	if msg.Reply != "" {
		message, number := source.FromConsumer(msg)
		f.add(message, number, msg.Size())
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch msg.Header.Get("Description") {
	case "Batch Completed": // follows a request that is already known to be whole
	case "Message Size Exceeds MaxBytes":
		f.left = allowance{}
		f.reorder()
	default:
		f.broken = true
	}
}

func (f *feed) add(message source.Message, number uint64, size int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.broken = f.broken || number != f.received+1; f.broken {
		return
	}
	f.queue, f.received, f.bytes = append(f.queue, message), number, f.bytes+len(message.Data)+messageBytes
	if f.left.messages, f.left.bytes = f.left.messages-1, f.left.bytes-size; f.left.messages == 0 || f.left.bytes <= 0 {
		f.left = allowance{}
		f.reorder()
	}
	if len(f.queue) == f.head+1 {
		select {
		case f.wake <- struct{}{}:
		default:
		}
	}
}

// take also reports whether a message after upTo has come, and the sequence of the newest that has.
func (f *feed) take(most int, upTo uint64) (taken []source.Message, past bool, newest uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.spare) // lets go of the payloads
	f.spare = f.spare[:0]
	waiting, count := f.queue[f.head:], 0
	for ; count < min(most, len(waiting)) && waiting[count].Seq <= upTo; count++ {
		f.bytes -= len(waiting[count].Data) + messageBytes
	}
	taken, past = waiting[:count:count], count < min(most, len(waiting))
	if count == 0 {
		return nil, past, 0
	}
	// The two buffers take turns, so that a steady flow allocates none.
	if f.head += count; f.head >= len(f.queue)-f.head {
		f.queue, f.spare, f.head = append(f.spare, f.queue[f.head:]...), f.queue, 0
	}
	f.reorder()
	return taken, past, waiting[len(waiting)-1].Seq
}

func (f *feed) state() (waiting int, received uint64, broken bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.queue) - f.head, f.received, f.broken
}

func (f *feed) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.broken, f.queue, f.spare, f.head = true, nil, nil, 0
	f.tap.Forget(f.consumer.CachedInfo().Name)
	_ = f.subscription.Unsubscribe() // fails only if the connection has closed
}
