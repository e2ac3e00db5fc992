package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/internal/election"
	"github.com/joinbus/joinbus/internal/plan"
)

const (
	// patience is how long JetStream may stay silent before it is asked again, up to attempts times in all.
	patience = 8 * time.Second
	attempts = 3
)

// remote asks the leader of a stream, whose answers are never stale. The client
// library would ask any replica, or a mirror, where direct get is allowed.
type remote struct {
	js     jetstream.JetStream
	api    string // the start of JetStream's subjects
	stream string
}

func (r *Reader) remote(source *plan.Source) *remote {
	return &remote{js: r.js, api: election.APIPrefix(r.js), stream: StreamName(source)}
}

// Next asks a stream's leader for its first message after a sequence. It returns nil if there is none.
func Next(ctx context.Context, js jetstream.JetStream, stream string, after uint64) (*Message, error) {
	return (&remote{js: js, api: election.APIPrefix(js), stream: stream}).next(ctx, after+1, anySubject)
}

// getRequest asks for the first message at or after Seq that matches Filter.
type getRequest struct {
	Seq      uint64 `json:"seq"`
	Filter   string `json:"next_by_subj"`
	Batch    int    `json:"batch,omitempty"`
	MaxBytes int64  `json:"max_bytes,omitempty"`
}

type infoRequest struct {
	Deleted bool `json:"deleted_details,omitempty"`
}

type apiReply struct {
	Error *jetstream.APIError `json:"error"`
	jetstream.StreamInfo
	Message struct {
		Subject string    `json:"subject"`
		Seq     uint64    `json:"seq"`
		Header  []byte    `json:"hdrs"`
		Data    []byte    `json:"data"`
		Time    time.Time `json:"time"`
	} `json:"message"`
}

func ask[Request any](ctx context.Context, s *remote, verb string, request Request) (*apiReply, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	var answer *nats.Msg
	for range attempts {
		waiting, cancel := context.WithTimeout(ctx, patience)
		answer, err = s.js.Conn().RequestWithContext(waiting, s.api+verb+s.stream, body)
		if cancel(); !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			break
		}
	}
	var reply apiReply
	if err == nil {
		err = json.Unmarshal(answer.Data, &reply)
	}
	if err == nil && reply.Error != nil && reply.Error.ErrorCode != jetstream.JSErrCodeMessageNotFound {
		err = reply.Error
	}
	return &reply, busError(ctx, err)
}

// info describes the stream, and lists its holes if asked to.
func (s *remote) info(ctx context.Context, holes bool) (*jetstream.StreamInfo, error) {
	reply, err := ask(ctx, s, "STREAM.INFO.", infoRequest{holes})
	if err != nil {
		return nil, err
	}
	return &reply.StreamInfo, nil
}

// next returns the first message at or after a sequence that matches the filter, or nil.
func (s *remote) next(ctx context.Context, seq uint64, filter string) (*Message, error) {
	reply, err := ask(ctx, s, "STREAM.MSG.GET.", getRequest{Seq: seq, Filter: filter})
	if err != nil || reply.Error != nil {
		return nil, err
	}
	stored := &reply.Message
	m := &Message{Subject: stored.Subject, Seq: stored.Seq, Time: stored.Time.UnixNano(), Data: stored.Data}
	if len(stored.Header) > 0 {
		m.Header, _ = nats.DecodeHeadersMsg(stored.Header) // a consumer, too, gives no headers if they are malformed
	}
	return m, nil
}

// nextOfEach makes several requests at once, and returns the different messages in order.
func (s *remote) nextOfEach(ctx context.Context, requests []getRequest) ([]Message, error) {
	found := make([]*Message, len(requests))
	var group errgroup.Group
	for i, request := range requests {
		group.Go(func() (err error) {
			found[i], err = s.next(ctx, request.Seq, request.Filter)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var messages []Message
	for _, m := range found {
		if m != nil {
			messages = append(messages, *m)
		}
	}
	slices.SortFunc(messages, func(a, b Message) int { return cmp.Compare(a.Seq, b.Seq) })
	return slices.CompactFunc(messages, func(a, b Message) bool { return a.Seq == b.Seq }), nil
}

// same fails if the stream is no longer the one that was created at this time.
func (s *remote) same(ctx context.Context, created int64) error {
	info, err := s.info(ctx, false)
	if err == nil && info.Created.UnixNano() != created {
		return errChanged
	}
	return err
}

// maxListedHoles keeps the list of a stream's deleted messages far below what a connection may have pending.
const maxListedHoles = 1 << 20

// removals tells which messages a stream has lost.
type removals struct {
	first, last uint64
	holes       []uint64
}

func (s *remote) removals(ctx context.Context) (*removals, error) {
	info, err := s.info(ctx, true)
	if err != nil {
		return nil, err
	}
	slices.Sort(info.State.Deleted)
	return &removals{first: info.State.FirstSeq, last: info.State.LastSeq, holes: info.State.Deleted}, nil
}

func (r *removals) has(seq uint64) bool {
	_, hole := slices.BinarySearch(r.holes, seq)
	return hole || seq < r.first
}

// within returns the holes from one sequence to another.
func (r *removals) within(from, to uint64) []uint64 {
	start, _ := slices.BinarySearch(r.holes, from)
	end, _ := slices.BinarySearch(r.holes, to+1)
	return r.holes[start:end]
}
