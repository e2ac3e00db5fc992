package protocol

import (
	"context"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// reply is the node's answer to one request, and the Sink of its statement. Rows
// are encoded as they arrive, because their strings end with the query.
type reply struct {
	*sender
	started  time.Time
	stream   bool
	endless  bool
	encoding string
	codec    codec
	departed func() bool // nil if the node cannot tell

	body      []byte
	headBytes int
	rows      int   // in body
	delivered bool  // some rows have been sent
	broken    error // set once rows are missing, after which only an error can follow
}

func newReply(ctx context.Context, l link, to string) *reply {
	return &reply{sender: newSender(ctx, l, to), started: time.Now(), encoding: jsonEncoding}
}

// begin settles how the answer is delivered.
func (r *reply) begin(encoding string, stream bool) error {
	r.encoding, r.codec, r.stream = encoding, codecs[encoding](), stream
	if stream {
		defer r.keepAlive(r.flush)
	}
	return r.setHead(nil)
}

// Columns implements Sink. A client that does not stream answers no frame, so from here on the
// node watches its connection. A write never comes here, and is worth finishing without its client.
func (r *reply) Columns(fields []vector.Field) error {
	if !r.stream && r.departed != nil {
		r.keepAlive(func() error {
			if r.departed() {
				return r.errGone()
			}
			return nil
		})
	}
	r.Lock()
	defer r.Unlock()
	r.broken = r.setHead(append([]vector.Field{}, fields...))
	return r.broken
}

func (r *reply) setHead(fields []vector.Field) error {
	head, err := r.codec.head(fields)
	if err != nil {
		return err
	}
	if len(head) > r.limit() {
		return fault.New(fault.TooLarge, "the names and types of the result's columns do not fit in %s", r.limitText())
	}
	r.body, r.headBytes = head, len(head)
	return nil
}

// limit bounds a body. Only the native encoding's readers put parts together.
func (r *reply) limit() int {
	if r.stream && r.encoding == nativeEncoding {
		return maxFrame
	}
	return r.maxBody() - tailBytes
}

func (r *reply) limitText() string { return "a frame of " + humanize.IBytes(uint64(max(r.limit(), 0))) }

// Emit implements Sink.
func (r *reply) Emit(batch *vector.Batch) error {
	r.Lock()
	defer r.Unlock()
	if r.broken == nil && r.ctx.Err() != nil {
		r.broken = stopped(r.ctx)
	}
	for piece := range block.Pieces(batch) {
		if r.broken == nil {
			r.broken = r.add(piece)
		}
	}
	return r.broken
}

func (r *reply) add(batch *vector.Batch) error {
	for from := 0; from < batch.Len; {
		body, next, err := r.codec.rows(r.body, batch, from, r.limit())
		if err != nil {
			return err
		}
		r.body, r.rows, from = body, r.rows+next-from, next
		switch full := next < batch.Len; {
		case full && !r.stream:
			return fault.New(fault.TooLarge, `the result does not fit in %s: send {"sql": "...", "stream": true} and reply to each frame, `+
				"use the joinbus command, or add a LIMIT", r.limitText())
		case r.rows == 0:
			return fault.New(fault.TooLarge, "one row of the result does not fit in %s: select less of it; "+
				"the joinbus command and the Go client take rows of up to %d MiB", r.limitText(), maxFrame>>20)
		case full || r.stream && len(r.body) >= frameBytes:
			if err := r.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Retract implements Retractor.
func (r *reply) Retract() bool {
	r.Lock()
	defer r.Unlock()
	if r.delivered || r.broken != nil {
		return false
	}
	r.body, r.rows = r.body[:r.headBytes], 0
	return true
}

// flush sends the rows so far, which for a heartbeat may be none.
func (r *reply) flush() error {
	lossy := r.rows > 0
	r.delivered = r.delivered || lossy
	err := r.send(r.withProgress(r.frame(rowsFrame, nil)))
	if err != nil && lossy {
		r.broken = err
	}
	return err
}

// frame empties the body into a frame, which must be sent before more is added.
func (r *reply) frame(kind string, stats *Stats) *nats.Msg {
	frame := newFrame(kind, r.body)
	if r.endless {
		frame.Header.Set(endlessHeader, "true")
	}
	r.codec.tail(frame, r.rows, stats)
	r.body, r.rows = frame.Data[:r.headBytes], 0
	return frame
}

// end completes the answer, unless rows went missing on the way.
func (r *reply) end(stats Stats) error {
	r.Lock()
	defer r.Unlock()
	if r.broken != nil {
		return r.broken
	}
	// Other clients may look for a stream's rows in rows frames only.
	if r.stream && r.rows > 0 && r.encoding != nativeEncoding {
		if err := r.flush(); err != nil {
			return err
		}
	}
	stats.ElapsedMS = float64(time.Since(r.started).Microseconds()) / 1000
	r.untrack(stats, nil)
	return r.send(r.frame(endFrame, &stats))
}

// endWith completes the answer with a body that is not a result.
func (r *reply) endWith(body []byte) error {
	r.Lock()
	defer r.Unlock()
	if !r.stream && len(body) > r.maxBody() {
		return fault.New(fault.TooLarge, "the answer does not fit in %s: use the joinbus command", r.limitText())
	}
	r.untrack(Stats{}, nil)
	return r.send(newFrame(endFrame, body))
}

// reason returns err, unless that is only the consequence of the request's being stopped.
func (r *reply) reason(err error) error {
	if err != nil && r.ctx.Err() != nil {
		return stopped(r.ctx)
	}
	return err
}

// fail ends the answer with an error.
func (r *reply) fail(err error) error {
	err = r.reason(err)
	r.cancel(err) // frees a heartbeat that waits for room
	r.Lock()
	defer r.Unlock()
	return r.send(r.errorFrame(err, r.encoding))
}

// run answers with what work emits and returns.
func (r *reply) run(encoding string, stream bool, work func() (Stats, error)) error {
	if err := r.begin(encoding, stream); err != nil {
		return err
	}
	stats, err := work()
	if err != nil {
		return err
	}
	return r.end(stats)
}
