package protocol

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/internal/fault"
)

// receiver is the reading end of a stream. It acknowledges a frame when it is
// taken, so it never holds more than a window of them.
type receiver struct {
	link
	subscription *nats.Subscription
	queue        chan *nats.Msg
	taken        int64

	mu        sync.Mutex
	held      string // the reply subject of the newest frame, until that is acknowledged
	cancelled bool
	reminder  *time.Timer
}

func newReceiver(l link) (*receiver, error) {
	r := &receiver{link: l, queue: make(chan *nats.Msg, window+1)}
	subscription, err := l.conn.Subscribe(l.conn.NewInbox(), r.arrive)
	if err != nil {
		return nil, connectionError(err)
	}
	// This runs on the goroutine that calls arrive, after the last call.
	subscription.SetClosedHandler(func(string) {
		close(r.queue)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.held = ""
		if r.reminder != nil {
			r.reminder.Stop()
		}
	})
	r.subscription = subscription
	return r, nil
}

func (r *receiver) arrive(msg *nats.Msg) {
	kind := kindOf(msg)
	if kind == rowsFrame {
		r.hold(msg.Reply)
	}
	if kind == endFrame || kind == errorFrame || noResponders(msg) {
		_ = msg.Sub.Unsubscribe() // fails only if it has already ended
	}
	select {
	case r.queue <- msg:
	default: // the sender ignored the window, and take will find the gap
	}
}

func (r *receiver) hold(reply string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.held = reply
	if r.cancelled {
		r.answer(reply, cancelAnswer)
	}
	if r.reminder == nil {
		r.reminder = time.AfterFunc(r.timing.receiverSilence/6, r.remind)
	} else {
		r.reminder.Reset(r.timing.receiverSilence / 6)
	}
}

// remind tells the sender that frames lie unread because the reader is slow, not gone.
func (r *receiver) remind() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held != "" && !r.cancelled {
		r.answer(r.held, waitAnswer)
		r.reminder.Reset(r.timing.receiverSilence / 6)
	}
}

// answer ignores a failure to publish: the stream then falls silent, which both ends notice.
func (r *receiver) answer(reply, body string) {
	if r.mayAnswer(reply) {
		_ = r.conn.Publish(reply, []byte(body))
	}
}

// cancel asks the sender to stop, now or in answer to its next frame.
func (r *receiver) cancel() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cancelled = true
	r.answer(r.held, cancelAnswer)
}

// next returns the next frame, put together from its parts. An error frame becomes an error.
func (r *receiver) next(ctx context.Context) (*nats.Msg, error) {
	var parts []byte
	for {
		msg, err := r.take(ctx)
		switch {
		case err != nil:
			return nil, err
		case kindOf(msg) == errorFrame:
			return nil, parseError(msg.Data)
		case len(parts)+len(msg.Data) > maxFrame:
			return nil, fault.New(fault.TooLarge, "a frame is larger than the limit of %d MiB", maxFrame>>20)
		case msg.Header.Get(partHeader) != "":
			parts = append(parts, msg.Data...)
			continue
		case parts != nil:
			msg.Data = append(parts, msg.Data...)
		}
		return msg, nil
	}
}

func (r *receiver) take(ctx context.Context) (*nats.Msg, error) {
	msg, err := r.await(ctx)
	if err != nil {
		return nil, err
	}
	if noResponders(msg) {
		return nil, fault.New(fault.Unavailable, "no joinbus node answers on %s", r.conn.ConnectedUrlRedacted())
	}
	r.taken++
	// An error is the last word whatever came before it.
	if got := msg.Header.Get(sequenceHeader); got != strconv.FormatInt(r.taken, 10) && kindOf(msg) != errorFrame {
		return nil, fault.New(fault.Unavailable, "a frame was lost: number %d was due and %q came", r.taken, got)
	}
	if kindOf(msg) == rowsFrame {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.held == msg.Reply {
			r.held = ""
		}
		// An empty answer also frees the server's mapping of the reply across accounts.
		r.answer(msg.Reply, "")
	}
	return msg, nil
}

func (r *receiver) await(ctx context.Context) (*nats.Msg, error) {
	for ctx.Err() == nil {
		select {
		case msg, open := <-r.queue:
			if !open {
				return nil, connectionError(nats.ErrConnectionClosed)
			}
			return msg, nil
		case <-ctx.Done():
		case <-time.After(r.timing.senderSilence):
			if len(r.queue) == 0 {
				r.close()
				return nil, fault.New(r.lost, "%s sent nothing for %s", r.peer, r.timing.senderSilence)
			}
		}
	}
	return nil, stopped(ctx)
}

// abandon cancels the stream and waits briefly for its last frame, which it
// returns if one came: an end frame means that the work was already done.
func (r *receiver) abandon() *nats.Msg {
	defer r.close()
	r.cancel()
	grace := time.After(r.timing.cancelGrace)
	for {
		select {
		case msg, open := <-r.queue:
			if !open || kindOf(msg) == endFrame || kindOf(msg) == errorFrame {
				return msg
			}
		case <-grace:
			return nil
		}
	}
}

func (r *receiver) close() {
	_ = r.subscription.Unsubscribe() // fails only if it has already ended
}
