// Package protocol is both halves of the conversation between a client and a
// node: requests, result frames, flow control and loads.
//
// Everything after a request travels on reply subjects, which NATS carries
// across accounts by itself. A stream is numbered frames from a sender to a
// receiver, which answers each; a query is one stream from the node, and a load
// adds one the other way.
package protocol

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/joinbus/joinbus/internal/fault"
)

// The headers of a frame.
const (
	kindHeader     = "Joinbus-Frame"
	sequenceHeader = "Joinbus-Seq"
	partHeader     = "Joinbus-Continues" // the body goes on in the next message
	statsHeader    = "Joinbus-Stats"     // for encodings whose body has no place for them
)

// The kinds of frame.
const (
	rowsFrame  = "rows"
	endFrame   = "end"
	errorFrame = "error"
	readyFrame = "ready" // opens a load: its reply subject takes the chunks
)

// The answers to a frame that do not acknowledge it.
const (
	cancelAnswer = "cancel"
	waitAnswer   = "wait"
)

const (
	// window is how many frames may go unacknowledged.
	window = 8
	// frameBytes is the size at which a frame of rows is worth sending.
	frameBytes = 256 << 10
	// headroom is the part of a message that is left for its headers.
	headroom = 1 << 10
	// maxFrame bounds a frame that is put together from parts, and so one row.
	maxFrame = 256 << 20
	// maxErrorBytes bounds the message of an error frame, which may quote the request.
	maxErrorBytes = 4 << 10
)

// timing is the protocol's patience, which tests shorten.
type timing struct {
	heartbeat       time.Duration // between frames when there is nothing to send
	senderSilence   time.Duration // with no frame, before the sender counts as gone
	receiverSilence time.Duration // with no answer, before the receiver counts as gone
	cancelGrace     time.Duration // for the last frame after a cancellation
}

var defaultTiming = timing{
	heartbeat:       250 * time.Millisecond,
	senderSilence:   15 * time.Second,
	receiverSilence: 30 * time.Second,
	cancelGrace:     2 * time.Second,
}

// link is a connection as one side of a conversation uses it.
type link struct {
	conn   *nats.Conn
	timing timing
	peer   string     // what messages call the other side
	lost   fault.Code // the error when the other side is gone
	// inboxesOnly is set on a node whose server may forbid clients subjects that it allows the node.
	inboxesOnly bool
}

// maxBody is the largest body that one message carries.
func (l link) maxBody() int { return max(int(l.conn.MaxPayload())-headroom, 1) }

func (l link) publish(msg *nats.Msg) error {
	return connectionError(l.conn.PublishMsg(msg))
}

func (l link) errGone() error { return fault.New(l.lost, "%s has gone", l.peer) }

func connectionError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", fault.New(fault.Unavailable, "the connection failed"), err)
}

func newFrame(kind string, body []byte) *nats.Msg {
	return &nats.Msg{Header: nats.Header{kindHeader: {kind}}, Data: body}
}

func kindOf(msg *nats.Msg) string { return msg.Header.Get(kindHeader) }

// noResponders reports whether msg is the server's word that nobody listens.
func noResponders(msg *nats.Msg) bool {
	return len(msg.Data) == 0 && msg.Header.Get("Status") == "503"
}

type errorBody struct {
	Error *fault.Error `json:"error" msgpack:"error"`
}

func (l link) errorFrame(err error, encoding string) *nats.Msg {
	failure := fault.From(err)
	// JSON may spend six bytes on one.
	if limit := min(maxErrorBytes, l.maxBody()/6); len(failure.Message) > limit {
		failure.Message = string([]rune(failure.Message[:limit])) + "..."
	}
	marshal := json.Marshal
	if encoding == msgpackEncoding {
		marshal = msgpack.Marshal
	}
	body, _ := marshal(errorBody{failure}) // strings and a number always encode
	return newFrame(errorFrame, body)
}

func parseError(body []byte) error {
	var parsed errorBody
	if json.Unmarshal(body, &parsed) != nil || parsed.Error == nil {
		return fault.New(fault.Corrupt, "an error frame cannot be read")
	}
	return parsed.Error
}

// stopped says why ctx ended, with a code, and still matches the context's own error.
func stopped(ctx context.Context) error {
	cause := context.Cause(ctx)
	if cause != ctx.Err() { //nolint:errorlint // only the bare error lacks a reason
		return cause
	}
	return fmt.Errorf("%w: %w", fault.New(fault.From(cause).Code, "the request was stopped"), cause)
}
