package results

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/tail"
	"github.com/joinbus/joinbus/subjects"
)

const (
	// idKey, in a stream's metadata, has the ID of the record that it belongs to.
	idKey = "joinbus.result"
	// writerHeader lets a writer know its own message when the answer to it was lost.
	writerHeader = "Joinbus-Writer"
	// answerTimeout is how long a message may go unanswered before the stream is asked whether it has it.
	answerTimeout = 3 * time.Second
)

// ErrFenced means that a stream has a message that the writer did not expect, so another has taken over.
var ErrFenced = fault.New(fault.Conflict, "another writer has taken over the result")

// Log appends to a result's stream, one message at a time. Each names the
// sequence that it must follow, so of two writers only one gets through.
type Log struct {
	store   *Store
	record  Record
	stream  jetstream.Stream
	token   string
	answers *nats.Subscription
	inbox   string
	// Last is the sequence of the stream's last message.
	Last uint64
}

// OpenLog returns the log of a record. If its stream has to be made, that begins after the given sequence.
func (s *Store) OpenLog(ctx context.Context, record Record, after uint64) (*Log, error) {
	stream, err := s.ensureStream(ctx, record, after)
	if err != nil {
		return nil, unavailable(err)
	}
	conn := s.Clients.Conn()
	l := &Log{store: s, record: record, stream: stream, token: nuid.Next(), inbox: conn.NewInbox() + ".", Last: stream.CachedInfo().State.LastSeq}
	l.answers, err = conn.SubscribeSync(l.inbox + "*")
	return l, unavailable(err)
}

func (s *Store) ensureStream(ctx context.Context, record Record, after uint64) (jetstream.Stream, error) {
	name := subjects.ResultStream(record.Name)
	stream, err := tail.Look(ctx, s.Clients, name)
	if err == nil && stream.CachedInfo().Config.Metadata[idKey] == record.ID {
		if config := stream.CachedInfo().Config; config.MaxAge != record.Keep && record.Join == nil {
			config.MaxAge, config.Duplicates = record.Keep, 0
			_, err = s.Clients.UpdateStream(ctx, config)
		}
		return stream, err
	}
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, err
	}
	now, lookErr := s.Find(ctx, record.Name)
	if lookErr != nil {
		return nil, lookErr
	} else if now == nil || now.ID != record.ID {
		return nil, errChanged
	}
	if err == nil { // an earlier use of the name has left it behind
		if err := s.deleteStream(ctx, name); err != nil {
			return nil, err
		}
	}
	config := jetstream.StreamConfig{
		Name: name, Description: "a result of joinbus", Metadata: map[string]string{idKey: record.ID},
		Subjects: []string{subjects.Results(record.Name)}, Replicas: int(s.replicas.Load()), MaxAge: record.Keep, MaxBytes: record.MaxBytes,
	}
	if record.Join != nil {
		config.Subjects = append(config.Subjects, subjects.DeadLetters(record.Name), subjects.Staged(record.Name))
	}
	if after > 0 {
		config.FirstSeq = after + 1
	}
	err = tail.Persist(ctx, func(ctx context.Context) error {
		_, err := s.Clients.CreateStream(ctx, config)
		return err
	})
	// A refusal that Persist gave up on is one that may pass.
	if refusal, ok := err.(*jetstream.APIError); ok { //nolint:errorlint // so only a bare one is final
		return nil, fault.New(fault.Invalid, "NATS refuses the stream %s for the result: %s", name, refusal.Description)
	} else if err != nil {
		return nil, err
	}
	return tail.Look(ctx, s.Clients, name)
}

func (s *Store) deleteStream(ctx context.Context, name string) error {
	err := tail.Persist(ctx, func(ctx context.Context) error { return s.Clients.DeleteStream(ctx, name) })
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	return err
}

// Discard removes what was kept under a record that has been deleted.
func (s *Store) Discard(ctx context.Context, record Record) error {
	_ = s.Catalog.Forget(ctx, record.Object()) // grants that stay name an ID that nothing will have again
	name := subjects.ResultStream(record.Name)
	stream, err := tail.Look(ctx, s.Clients, name)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return nil
	case err != nil || stream.CachedInfo().Config.Metadata[idKey] != record.ID:
		return unavailable(err)
	default:
		return unavailable(s.deleteStream(ctx, name))
	}
}

// Close ends the log. The stream stays.
func (l *Log) Close() { _ = l.answers.Unsubscribe() } // fails only if the connection has closed

// Read returns the message with a sequence, or nil if the stream no longer has it.
func (l *Log) Read(ctx context.Context, sequence uint64) (*nats.Msg, error) {
	return read(ctx, l.stream, sequence)
}

// Newest returns the last message of a record's stream, or nil if there is none.
func (s *Store) Newest(ctx context.Context, record Record) (msg *nats.Msg, sequence uint64, err error) {
	stream, err := tail.Look(ctx, s.Clients, subjects.ResultStream(record.Name))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, unavailable(err)
	}
	sequence = stream.CachedInfo().State.LastSeq
	msg, err = read(ctx, stream, sequence)
	return msg, sequence, err
}

func read(ctx context.Context, stream jetstream.Stream, sequence uint64) (msg *nats.Msg, err error) {
	if sequence == 0 {
		return nil, nil
	}
	err = tail.Persist(ctx, func(ctx context.Context) error {
		stored, err := stream.GetMsg(ctx, sequence) // from the leader, since the stream allows no direct get
		if err == nil {
			msg = &nats.Msg{Subject: stored.Subject, Header: stored.Header, Data: stored.Data}
		}
		return err
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return msg, unavailable(err)
}

// Append returns once the stream has a message, which must have a subject and a header.
func (l *Log) Append(ctx context.Context, msg *nats.Msg) error {
	expected := strconv.FormatUint(l.Last, 10)
	msg.Header.Set(jetstream.ExpectedLastSeqHeader, expected)
	msg.Header.Set(writerHeader, l.token)
	msg.Reply = l.inbox + expected
	const attempts = 10
	for range attempts {
		if err := l.store.Clients.Conn().PublishMsg(msg); err != nil {
			return unavailable(err)
		}
		refusal := l.await(ctx, msg.Reply)
		stored := refusal == nil
		// Subscribers have had the message by now, so it is sent again only if the stream lacks it.
		if !stored {
			var err error
			if stored, err = l.landed(ctx); err != nil {
				return err
			}
		}
		if stored {
			l.Last++
			switch msg.Subject {
			case subjects.Results(l.record.Name):
				l.store.Copy(access.Read, l.record.Object(), msg)
			case subjects.DeadLetters(l.record.Name): // they quote the sources
				l.store.Copy(access.Admin, l.record.Object(), msg)
			}
			return nil
		}
		if api, ok := errors.AsType[*jetstream.APIError](refusal); ok && api.ErrorCode != jetstream.JSErrCodeStreamWrongLastSequence {
			return unavailable(refusal)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(answerTimeout / attempts):
		}
	}
	return fault.New(fault.Unavailable, "the stream %s does not take messages", subjects.ResultStream(l.record.Name))
}

// await passes over the answers of subscribers, which may reply to a frame as they would to one of a query.
func (l *Log) await(ctx context.Context, reply string) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	for {
		answer, err := l.answers.NextMsgWithContext(ctx)
		if err != nil {
			return err
		}
		var ack struct {
			Error  *jetstream.APIError
			Stream string
			Seq    uint64
		}
		switch {
		case answer.Subject != reply || json.Unmarshal(answer.Data, &ack) != nil || ack.Stream != subjects.ResultStream(l.record.Name):
		case ack.Error != nil:
			return ack.Error
		case ack.Seq == l.Last+1:
			return nil
		}
	}
}

// landed reports whether the stream has the message that is being appended.
func (l *Log) landed(ctx context.Context) (bool, error) {
	stream, err := tail.Look(ctx, l.store.Clients, subjects.ResultStream(l.record.Name))
	if err != nil || stream.CachedInfo().State.LastSeq == l.Last {
		return false, unavailable(err)
	}
	next, err := l.Read(ctx, l.Last+1)
	if err == nil && (next == nil || next.Header.Get(writerHeader) != l.token) {
		err = ErrFenced
	}
	return err == nil, err
}
