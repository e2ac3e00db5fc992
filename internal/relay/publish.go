package relay

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/subjects"
)

// maxBatch is the most messages that share one look at the grants.
const maxBatch = 1024

// publishers are the headers by which a publisher steers only the storing of its own message.
var publishers = []string{jetstream.MsgIDHeader, jetstream.MsgTTLHeader, jetstream.ExpectedLastSeqHeader, jetstream.ExpectedLastSubjSeqHeader}

func (r *Relay) listen() error {
	shared := r.Shared.Conn()
	r.inbox = shared.NewInbox() + "."
	_, err := shared.Subscribe(r.inbox+">", func(ack *nats.Msg) {
		// If this fails, the publisher's timeout tells it.
		_ = r.Control.PublishMsg(&nats.Msg{Subject: strings.TrimPrefix(ack.Subject, r.inbox), Header: ack.Header, Data: ack.Data})
	})
	if err != nil {
		return err
	}
	arrivals, err := r.Control.QueueSubscribeSync(subjects.FromEach(subjects.Publish), subjects.QueueGroup)
	if err != nil {
		return err
	}
	r.running.Go(func() {
		for r.life.Err() == nil && arrivals.IsValid() {
			r.forward(r.take(arrivals))
		}
	})
	return errors.Join(shared.Flush(), r.Control.Flush())
}

// take waits for a message, and adds those that have come behind it.
func (r *Relay) take(arrivals *nats.Subscription) (batch []*nats.Msg) {
	for more := true; more && len(batch) < maxBatch; {
		msg, err := arrivals.NextMsgWithContext(r.life)
		if err != nil { // if messages were dropped, the connection's handler has logged it
			break
		}
		if msg.Reply == "" || subjects.Imported(msg.Reply) {
			batch = append(batch, msg)
		}
		pending, _, _ := arrivals.Pending()
		more = pending > 0
	}
	return batch
}

// forward keeps the order of the messages. It reads the grants after they have all arrived.
func (r *Relay) forward(batch []*nats.Msg) {
	if len(batch) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(r.life, patience)
	defer cancel()
	snapshot, unread := r.Catalog.Snapshot(ctx)
	streams := map[string]string{}
	for _, msg := range batch {
		err := unread
		if name, _ := subjects.Sender(msg.Subject); err == nil && slices.Contains(r.Callers, access.Caller(name)) {
			err = r.publish(ctx, snapshot.Rights(access.Caller(name)), msg, streams)
		} else if err == nil {
			err = fault.New(fault.Denied, "the nodes know no ordinary user called %q", name)
		}
		if err != nil && msg.Reply != "" {
			_ = msg.Respond(refusal(err)) // or else the publisher's timeout tells it
		}
	}
}

// publish passes one message on. It notes in streams which one takes the subject.
func (r *Relay) publish(ctx context.Context, rights access.Rights, msg *nats.Msg, streams map[string]string) error {
	subject := subjects.Published(msg.Subject)
	stream, known := streams[subject]
	if !known && subjects.SafeReply(strings.TrimPrefix(subject, "$KV.")) && !subjects.Inbox(subject) {
		var err error
		if stream, err = r.Shared.StreamNameBySubject(ctx, subject); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return fault.New(fault.Unavailable, "JetStream does not answer: %v", err)
		}
		streams[subject] = stream
	}
	object := access.Object{Kind: access.Stream, Name: stream}
	if bucket, isBucket := strings.CutPrefix(stream, "KV_"); isBucket {
		object = access.Object{Kind: access.Bucket, Name: bucket}
	}
	if stream == "" || strings.HasPrefix(object.Name, subjects.OwnPrefix) || !rights.Allow(access.Write, object) {
		return fault.New(fault.Denied, "no stream or bucket on which user %q has the write privilege takes the subject %.200q", rights.Caller, subject)
	}
	passed := &nats.Msg{Subject: subject, Header: passable(msg.Header, publishers), Data: msg.Data}
	passed.Header.Set(jetstream.ExpectedStreamHeader, stream)
	if msg.Reply != "" {
		passed.Reply = r.inbox + msg.Reply
	}
	return r.Shared.Conn().PublishMsg(passed)
}

// refusal has the form of JetStream's own, so that any client's publish call reports it.
func refusal(err error) []byte {
	status := http.StatusServiceUnavailable
	if fault.From(err).Code == fault.Denied {
		status = http.StatusForbidden
	}
	body, _ := json.Marshal(map[string]jetstream.APIError{"error": {Code: status, Description: err.Error()}}) // numbers and text always encode
	return body
}
