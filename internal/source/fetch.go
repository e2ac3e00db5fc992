package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
	"golang.org/x/sync/semaphore"

	"github.com/joinbus/joinbus/internal/plan"
)

const (
	// singles is how many messages are asked for one by one, since a few are not worth a consumer.
	singles = 3
	// pullBytes times maxPulls stays far below the 64 MiB at which a server drops a connection.
	pullBytes = 4 << 20
	// firstPull is for a range of unknown density, where a batch could run far past the end.
	firstPull, maxPull = 256, 1 << 16
	// pipelined is how many requests are in flight for a short range, or where there is no other way to read.
	pipelined = 32
	// idleConsumer is how long the server keeps the consumer of a node that has died.
	idleConsumer = time.Minute
)

// fetcher reads a range of a stream in order, on one goroutine.
//
// Bulk reads may be served by a replica that lags, and may break off. So each starts
// from a message that the leader gave, and only the leader can say that none is left.
type fetcher struct {
	*remote
	pulls   *semaphore.Weighted
	tap     *Tap
	state   *plan.StreamState
	filters []string
	cover   string // one filter for them all
	// take receives messages, which it may keep but not the slice. Some may match only the cover.
	take func([]Message) error

	cursor, to uint64
	// settled, unless it is 0, lets a consumer's word that it has caught up end the read once the cursor is past it.
	settled uint64
	// beyond is, after the read, the first matching sequence past the range, if that was seen. It is the highest there is if none exists.
	beyond uint64

	started, fetched uint64
	caughtUp         bool
	consumer         string // empty while there is none
	batchLimit       int
	noConsumer       bool
	inbox            *inbox
}

func (f *fetcher) done() bool { return f.cursor > f.to || f.caughtUp }

func (f *fetcher) run(ctx context.Context) error {
	defer f.close(ctx)
	f.started = f.cursor
	for round, failures := 1, 0; !f.done(); round++ {
		requests := make([]getRequest, len(f.filters))
		for i, filter := range f.filters {
			requests[i] = getRequest{Seq: f.cursor, Filter: filter}
		}
		first, err := f.nextOfEach(ctx, requests)
		if err != nil {
			return err
		}
		if len(first) == 0 {
			f.beyond = math.MaxUint64
			return nil
		}
		if err := f.pass(first[:1]); err != nil {
			return err
		}
		if round < singles || f.done() {
			continue
		}
		var broken brokenOff
		switch err := f.bulk(ctx); {
		case errors.As(err, &broken) && ctx.Err() == nil && failures+1 < attempts:
			failures++
			f.close(ctx)
		case err != nil:
			return busError(ctx, err)
		}
	}
	return nil
}

// brokenOff is a failure of a bulk read, which may go on from its last message.
type brokenOff struct{ error }

// pass takes the messages that are within the range, and moves the cursor past them.
func (f *fetcher) pass(messages []Message) error {
	bySeq := func(m Message, seq uint64) int { return cmp.Compare(m.Seq, seq) }
	start, _ := slices.BinarySearchFunc(messages, f.cursor, bySeq)
	if messages = messages[start:]; len(messages) == 0 {
		return nil
	}
	if f.cursor = messages[len(messages)-1].Seq + 1; f.cursor-1 > f.to {
		end, _ := slices.BinarySearchFunc(messages, f.to+1, bySeq)
		f.beyond, messages = messages[end].Seq, messages[:end]
	}
	f.fetched += uint64(len(messages))
	return f.take(messages)
}

// bulk reads until the range or the messages seem to end.
func (f *fetcher) bulk(ctx context.Context) (err error) {
	short := f.to-f.cursor < pipelined
	if f.inbox == nil {
		f.inbox, err = newInbox(f.js.Conn())
	}
	if err == nil && f.state.Consumable && !f.noConsumer && f.consumer == "" && !short {
		err = f.openConsumer(ctx)
	}
	read := f.pipeline
	if f.consumer != "" {
		read = f.pull
	} else if f.state.Direct && !short {
		read = f.direct
	}
	for more := true; err == nil && more && !f.done(); {
		more, err = read(ctx)
	}
	return err
}

// batch guesses how many messages of the range are left.
func (f *fetcher) batch() int {
	left := float64(f.to-f.cursor) + 1
	if f.cover != anySubject || len(f.filters) > 1 || f.state.Holes() > 0 {
		left = min(left, left*float64(f.fetched)/float64(f.cursor-f.started)+firstPull/4, float64(16*f.fetched+firstPull))
	}
	return int(min(left, float64(cmp.Or(f.batchLimit, maxPull)), maxPull))
}

// byteLimit leaves room for the largest message that the server takes.
func (f *fetcher) byteLimit() int64 { return max(pullBytes, 2*f.js.Conn().MaxPayload()) }

// openConsumer makes one that acknowledges nothing and is kept in memory. If the server refuses, the read does without.
func (f *fetcher) openConsumer(ctx context.Context) error {
	config := jetstream.ConsumerConfig{
		Name: "joinbus-" + nuid.Next(), DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: f.cursor,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1,
		InactiveThreshold: min(idleConsumer, cmp.Or(time.Duration(f.state.IdleLimit), idleConsumer)),
	}
	if len(f.filters) > 1 {
		config.FilterSubjects = f.filters
	} else if f.cover != anySubject {
		config.FilterSubject = f.cover
	}
	// A cancelled query still waits for the answer, so that the deletion cannot overtake the creation.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	consumer, err := f.js.CreateConsumer(ctx, f.stream, config)
	var refusal *jetstream.APIError
	switch {
	case errors.As(err, &refusal):
		f.noConsumer = true
	case err != nil:
		return brokenOff{err}
	default:
		f.consumer, f.batchLimit = config.Name, consumer.CachedInfo().Config.MaxRequestBatch
		f.tap.Divert(f.consumer, f.inbox.deliver)
	}
	return nil
}

func (f *fetcher) close(ctx context.Context) {
	if f.inbox != nil {
		f.inbox.close()
	}
	if f.consumer != "" {
		f.tap.Forget(f.consumer)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		_ = f.js.DeleteConsumer(ctx, f.stream, f.consumer) // or else the server does, once it is idle
	}
	f.inbox, f.consumer = nil, ""
}

type pullRequest struct {
	Batch    int   `json:"batch"`
	MaxBytes int64 `json:"max_bytes"`
	NoWait   bool  `json:"no_wait"`
}

// exchange sends a request for at most count messages, and returns the answers with how they ended.
func exchange[Request any](ctx context.Context, f *fetcher, subject string, request Request, count int, read parser) (*delivery, error) {
	body, err := json.Marshal(request)
	if err == nil {
		err = f.pulls.Acquire(ctx, 1)
	}
	if err != nil {
		return nil, err
	}
	defer f.pulls.Release(1)
	d, err := f.inbox.request(ctx, subject, body, count, read)
	if err != nil {
		return nil, brokenOff{err}
	}
	return d, nil
}

func (f *fetcher) pull(ctx context.Context) (more bool, err error) {
	request := pullRequest{Batch: f.batch(), MaxBytes: f.byteLimit(), NoWait: true}
	d, err := exchange(ctx, f, f.api+"CONSUMER.MSG.NEXT."+f.stream+"."+f.consumer, request, request.Batch, f.inbox.consumed)
	if err != nil {
		return false, err
	}
	if err := f.pass(d.messages); err != nil {
		return false, err
	}
	// With no message before it, "none" may rest on a count that is behind the stream.
	f.caughtUp = d.status == statusNone && len(d.messages) > 0 && f.settled > 0 && f.cursor > f.settled
	return d.status != statusNone && len(d.messages) > 0, nil
}

func (f *fetcher) direct(ctx context.Context) (more bool, err error) {
	request := getRequest{Seq: f.cursor, Filter: f.cover, Batch: f.batch(), MaxBytes: pullBytes}
	d, err := exchange(ctx, f, f.api+"DIRECT.GET."+f.stream, request, math.MaxInt, gotDirectly(f.stream))
	if err != nil {
		return false, err
	}
	return len(d.messages) > 0, f.pass(d.messages)
}

// pipeline asks for the next message from each of several sequences at once.
func (f *fetcher) pipeline(ctx context.Context) (more bool, err error) {
	// Past the sequences that were there at the start, a later request could find what an earlier one was too soon for.
	last := max(min(f.to, f.state.Last), f.cursor)
	requests := make([]getRequest, min(last-f.cursor+1, pipelined))
	for i := range requests {
		requests[i] = getRequest{Seq: f.cursor + uint64(i), Filter: f.cover}
	}
	messages, err := f.nextOfEach(ctx, requests)
	if err != nil {
		return false, err
	}
	return len(messages) > 1, f.pass(messages)
}
