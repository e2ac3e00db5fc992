package protocol

import (
	"bytes"
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// KeptEncodings are those of results that are kept in JetStream. The first is the default.
var KeptEncodings = []string{jsonEncoding, msgpackEncoding, arrowEncoding}

const (
	keptHeader    = "Joinbus-Kept-Seq" // the number under which a replayed frame was kept
	endlessHeader = "Joinbus-Endless"  // on the frames of a standing join that is followed
	// leftOutHeader counts the messages that such a join has just left out, and reasonHeader, in URL encoding, tells of the last.
	leftOutHeader, reasonHeader = "Joinbus-Left-Out", "Joinbus-Reason"
)

// Delivery asks that a result be kept under a name.
type Delivery struct {
	Name     string
	Keep     time.Duration // 0 for the default
	Encoding string
}

// Replay asks for the frames that are kept under a name.
type Replay struct {
	Name  string
	After int64 // the number of the last frame that is not wanted
}

// Live is the Sink of a request that streams.
type Live interface {
	Sink
	// Announce sends the columns of a result that never ends. It may be called again after a Flush.
	Announce(fields []vector.Field) error
	// Notify tells of messages that were left out of such a result.
	Notify(messages int, last string) error
	// Flush sends the rows so far.
	Flush() error
	// Relay sends a kept frame as it is. After the last one, the request's own last frame is not sent.
	Relay(frame *nats.Msg) error
}

// LiveSink returns a sink as a Live, or the error that tells the client how to ask for what is named.
func LiveSink(sink Sink, what string) (Live, error) {
	if r, ok := sink.(*reply); ok && r.stream && r.keep == nil {
		return r, nil
	}
	return nil, fault.New(fault.Invalid, `%s comes in many frames: send the request with "stream": true and without "deliver"`, what)
}

// Announce implements Live.
func (r *reply) Announce(fields []vector.Field) error {
	r.Lock()
	defer r.Unlock()
	r.endless = true
	if r.broken = r.setHead(append([]vector.Field{}, fields...)); r.broken != nil {
		return r.broken
	}
	return r.flush()
}

// Notify implements Live.
func (r *reply) Notify(messages int, last string) error {
	const mostBytes = headroom / 4 // each may take three
	r.Lock()
	defer r.Unlock()
	frame := r.frame(rowsFrame, nil)
	frame.Header.Set(leftOutHeader, strconv.Itoa(messages))
	frame.Header.Set(reasonHeader, url.PathEscape(strings.ToValidUTF8(last[:min(len(last), mostBytes)], "")))
	return r.send(frame)
}

// notice reads what Announce and Notify have put in a frame.
func (r *Result) notice(frame *nats.Msg) {
	r.Endless = frame.Header.Get(endlessHeader) != ""
	if messages, err := strconv.Atoi(frame.Header.Get(leftOutHeader)); err == nil && r.leftOut != nil {
		last, _ := url.PathUnescape(frame.Header.Get(reasonHeader)) // the count is news enough
		r.leftOut(messages, last)
	}
}

// Flush implements Live.
func (r *reply) Flush() error {
	r.Lock()
	defer r.Unlock()
	if r.broken != nil || r.rows == 0 {
		return r.broken
	}
	return r.flush()
}

// Relay implements Live.
func (r *reply) Relay(kept *nats.Msg) error {
	r.Lock()
	defer r.Unlock()
	frame := newFrame(kindOf(kept), kept.Data)
	frame.Header.Set(keptHeader, kept.Header.Get(sequenceHeader))
	if stats := kept.Header.Get(statsHeader); stats != "" {
		frame.Header.Set(statsHeader, stats)
	}
	return r.send(frame)
}

// Frames is a Sink whose frames are handed over, unnumbered, to be kept.
type Frames struct{ reply *reply }

// NewFrames returns frames that fit the messages of a connection. keep owns each that it is given.
func NewFrames(conn *nats.Conn, encoding string, keep func(*nats.Msg) error) *Frames {
	r := &reply{sender: &sender{link: link{conn: conn}, ctx: context.Background()}, started: time.Now(), stream: true, encoding: encoding, codec: codecs[encoding]()}
	r.keep = func(frame *nats.Msg) error {
		return keep(&nats.Msg{Header: frame.Header, Data: bytes.Clone(frame.Data)})
	}
	r.broken = r.setHead(nil)
	return &Frames{r}
}

// Columns implements Sink.
func (f *Frames) Columns(fields []vector.Field) error { return f.reply.Columns(fields) }

// Emit implements Sink.
func (f *Frames) Emit(batch *vector.Batch) error { return f.reply.Emit(batch) }

// Flush hands over the rows so far.
func (f *Frames) Flush() error { return f.reply.Flush() }

// End completes the result.
func (f *Frames) End(stats Stats) error { return f.reply.end(stats) }

// Fail ends the result with an error.
func (f *Frames) Fail(err error) error {
	return f.reply.keep(f.reply.errorFrame(err, f.reply.encoding))
}

// Number gives a kept frame its place among those of its result, counted from 1.
func Number(frame *nats.Msg, number int64) {
	frame.Header.Set(sequenceHeader, strconv.FormatInt(number, 10))
}

// NumberOf returns what Number gave a frame, or 0, and whether the frame is its result's last.
func NumberOf(header nats.Header) (number int64, last bool) {
	number, _ = strconv.ParseInt(header.Get(sequenceHeader), 10, 64)
	return number, header.Get(kindHeader) != rowsFrame
}

// ParseDuration reads a length of time as SQL or Go writes one, such as "90 seconds" or "1h30m".
func ParseDuration(text string) (time.Duration, error) {
	const longest = 100 * 365 * 24 * time.Hour
	length, err := time.ParseDuration(text)
	if err != nil {
		interval, ok := scalar.ParseInterval(text, "second")
		if length = -1; ok && interval.Int >= 0 && interval.Int <= longest.Microseconds() {
			length = time.Duration(interval.Int) * time.Microsecond
		}
	}
	if length < 0 || length > longest {
		return 0, fault.New(fault.Invalid, "%q is not a length of time from 0 to 100 years, such as '10 minutes'", text)
	}
	return length, nil
}

// keeping takes the options that are about kept results. It returns whether the request needs SQL.
func (o *options) keeping(query *Query, encoding string) (needsSQL bool) {
	deliver, keep := option(o, "deliver", "a name", ""), option(o, "keep", `a length of time, such as "1 hour"`, "")
	replay, after := option(o, "results", "a name", ""), option[any](o, "after", "", nil)
	switch {
	case o.values["deliver"] != nil:
		query.Delivery = &Delivery{Name: deliver, Encoding: encoding}
		if !slices.Contains(KeptEncodings, encoding) {
			o.refuse("a result cannot be delivered in the encoding %q", encoding)
		}
		if keep != "" {
			var err error
			if query.Delivery.Keep, err = ParseDuration(keep); err != nil || query.Delivery.Keep < time.Second {
				o.refuse(`the option "keep" must be a length of time from one second to 100 years, such as "1 hour"`)
			}
		}
	case keep != "":
		o.refuse(`the option "keep" goes with "deliver"`)
	}
	if o.values["results"] == nil {
		if after != nil {
			o.refuse(`the option "after" goes with "results"`)
		}
		return true
	}
	query.Replay = &Replay{Name: replay}
	if o.values["sql"] != nil || query.Delivery != nil {
		o.refuse(`a request for "results" takes neither "sql" nor "deliver"`)
	}
	if after != nil {
		params, err := parseParams([]any{after})
		if err != nil || params[0].Type.Kind != vector.Int || params[0].Value.Int < 0 {
			o.refuse(`the option "after" must be the number of a frame`)
		} else {
			query.Replay.After = params[0].Value.Int
		}
	}
	return false
}
