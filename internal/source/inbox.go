package source

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The statuses that end the answers to a request.
const (
	statusEndOfBatch = "204"
	statusNone       = "404"
	statusExpired    = "408"
	statusFull       = "409" // the request's bytes are used up
)

// inbox collects the answers to one request at a time.
type inbox struct {
	conn         *nats.Conn
	subscription *nats.Subscription

	mu        sync.Mutex
	current   *delivery // nil between requests
	spare     []Message
	delivered uint64 // by its consumer
}

// delivery is the answers to one request. Its messages last until the next.
type delivery struct {
	messages []Message
	status   string // empty if the count was reached
	err      error

	count int
	read  parser
	ended chan struct{}
}

// parser adds an answer to a delivery, and reports whether that ends it.
type parser func(*delivery, *nats.Msg) (last bool)

func newInbox(conn *nats.Conn) (*inbox, error) {
	in := &inbox{conn: conn}
	var err error
	if in.subscription, err = conn.Subscribe(conn.NewInbox(), in.receive); err != nil {
		return nil, err
	}
	return in, in.subscription.SetPendingLimits(-1, -1) // each request sets its own
}

func (in *inbox) close() {
	_ = in.subscription.Unsubscribe() // fails only once the connection has closed
	in.mu.Lock()
	defer in.mu.Unlock()
	in.current, in.spare = nil, nil
}

func (in *inbox) receive(msg *nats.Msg) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if d := in.current; d != nil {
		in.settle(d, d.read(d, msg))
	}
}

// settle ends a delivery that has had its last answer.
func (in *inbox) settle(d *delivery, last bool) {
	if last || len(d.messages) == d.count {
		in.current, in.spare = nil, d.messages[:0]
		close(d.ended)
	}
}

// request returns once the answers have ended. After an error the inbox is of no more use.
func (in *inbox) request(ctx context.Context, subject string, body []byte, count int, read parser) (*delivery, error) {
	in.mu.Lock()
	d := &delivery{messages: in.spare, count: count, read: read, ended: make(chan struct{})}
	in.current = d
	in.mu.Unlock()
	if err := in.conn.PublishRequest(subject, in.subscription.Subject, body); err != nil {
		return nil, err
	}
	silence := time.NewTicker(patience)
	defer silence.Stop()
	for seen := 0; ; {
		select {
		case <-d.ended:
			return d, d.err
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-silence.C:
		}
		in.mu.Lock()
		before := seen
		seen = len(d.messages)
		in.mu.Unlock()
		if seen == before {
			return nil, nats.ErrTimeout
		}
	}
}

// end records a status.
func (d *delivery) end(msg *nats.Msg) (last bool) {
	switch d.status = msg.Header.Get("Status"); d.status {
	case statusEndOfBatch, statusNone, statusExpired, statusFull:
	default:
		d.err = fmt.Errorf("status %s %s", d.status, msg.Header.Get("Description"))
	}
	return true
}

var errLost = errors.New("a message was lost on its way")

// consumed parses the answers of a consumer.
func (in *inbox) consumed(d *delivery, msg *nats.Msg) (last bool) {
	if msg.Reply != "" {
		m, number := FromConsumer(msg)
		return in.add(d, &m, number)
	}
	// This status follows a batch that was already known to be whole.
	return msg.Header.Get("Description") != "Batch Completed" && d.end(msg)
}

// deliver takes a consumer's message from the tap.
func (in *inbox) deliver(m Message, number uint64, _ int) {
	in.mu.Lock()
	if d := in.current; d != nil {
		in.settle(d, in.add(d, &m, number))
	}
	in.mu.Unlock()
}

func (in *inbox) add(d *delivery, m *Message, number uint64) (last bool) {
	if in.delivered++; number != in.delivered {
		d.err = errLost
		return true
	}
	d.messages = append(d.messages, *m)
	return false
}

// FromConsumer returns a message that a consumer delivered, and its number among
// the consumer's messages, which is 0 if it did not come from one. It allocates nothing.
func FromConsumer(msg *nats.Msg) (Message, uint64) {
	_, rest := splitReply(msg.Reply)
	m, number := stamped(rest)
	m.Subject, m.Header, m.Data = msg.Subject, msg.Header, msg.Data
	return m, number
}

// splitReply cuts $JS.ACK.[DOMAIN.ACCOUNT.]STREAM.CONSUMER.REST, or else gives nothing.
func splitReply(reply string) (consumer, rest string) {
	rest, found := strings.CutPrefix(reply, "$JS.ACK.")
	if !found {
		return "", ""
	}
	const shortDots = 6
	names := 2
	if strings.Count(rest, ".") > shortDots {
		names = 4
	}
	for range names {
		consumer, rest, _ = strings.Cut(rest, ".")
	}
	return consumer, rest
}

// stamped reads the rest of a reply subject, which begins DELIVERIES.SEQUENCE.NUMBER.TIME.
func stamped(rest string) (m Message, number uint64) {
	var numbers [4]uint64
	at := 0
	for i := range numbers {
		var value uint64
		for ; at < len(rest) && rest[at] != '.'; at++ {
			value = value*10 + uint64(rest[at]-'0')
		}
		numbers[i], at = value, at+1
	}
	return Message{Seq: numbers[1], Time: int64(numbers[3])}, numbers[2]
}

// gotDirectly parses the answers to a direct get, whose headers the server adds after the message's own.
func gotDirectly(stream string) parser {
	var previous string
	return func(d *delivery, msg *nats.Msg) bool {
		added := func(name string) string {
			values := msg.Header[name]
			if len(values) == 0 {
				return ""
			}
			if msg.Header[name] = values[:len(values)-1]; len(values) == 1 {
				delete(msg.Header, name)
			}
			return values[len(values)-1]
		}
		from := added(jetstream.StreamHeader)
		if from == "" {
			return d.end(msg)
		}
		// A server older than 2.11 knows no batches, and sends one message with no count.
		alone, before, sequence := added("Nats-Num-Pending") == "", added("Nats-Last-Sequence"), added(jetstream.SequenceHeader)
		seq, seqErr := strconv.ParseUint(sequence, 10, 64)
		stored, timeErr := time.Parse(time.RFC3339Nano, added(jetstream.TimeStampHeaer))
		if d.err = errors.Join(seqErr, timeErr); !alone && before != "0" && before != previous {
			d.err = errLost
		}
		m := Message{Subject: added(jetstream.SubjectHeader), Seq: seq, Time: stored.UnixNano(), Data: msg.Data}
		if previous = sequence; len(msg.Header) > 0 {
			m.Header = msg.Header
		}
		if from == stream { // a mirror keeps what its origin has deleted
			d.messages = append(d.messages, m)
		}
		return alone || d.err != nil
	}
}
