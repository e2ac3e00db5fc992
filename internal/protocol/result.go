package protocol

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"io"

	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// Result reads an answer in the native encoding. It serves one goroutine.
type Result struct {
	// Fields is nil for a statement with no result.
	Fields []vector.Field
	// Stats is set once Next has returned io.EOF.
	Stats Stats
	// Endless means that the result is a standing join's, whose Fields may change between batches.
	Endless bool

	ctx     context.Context
	frames  *receiver
	unwatch func() bool
	types   []vector.Type
	blocks  []byte // what is left of the current frame
	ended   bool
	err     error

	progress func(percent int)
	leftOut  func(messages int, last string)
}

func newResult(ctx context.Context, frames *receiver) *Result {
	// The node must hear of a cancellation even while nobody is reading.
	return &Result{ctx: ctx, frames: frames, unwatch: context.AfterFunc(ctx, frames.cancel)}
}

// Next returns the next batch, which the caller owns. It returns io.EOF only
// after the whole result.
func (r *Result) Next() (*vector.Batch, error) {
	if r.err != nil {
		return nil, r.err
	}
	batch, err := r.next()
	if err != nil {
		r.err = err
		r.Close()
	}
	return batch, err
}

func (r *Result) next() (*vector.Batch, error) {
	for len(r.blocks) == 0 {
		if r.ended {
			return nil, io.EOF
		}
		if err := r.advance(); err != nil {
			return nil, err
		}
	}
	section, err := r.section()
	if err != nil {
		return nil, err
	}
	return block.Decode(section, r.types)
}

// Close cancels the statement if it is still running.
func (r *Result) Close() {
	if r.err == nil {
		r.err = fault.New(fault.Cancelled, "the result was closed before its end")
	}
	r.release()
}

// release returns the last frame, if that came only after a cancellation.
func (r *Result) release() *nats.Msg {
	r.unwatch()
	if r.ended {
		return nil
	}
	r.ended = true
	return r.frames.abandon()
}

func (r *Result) advance() error {
	frame, err := r.frames.next(r.ctx)
	if err != nil {
		return err
	}
	r.report(frame)
	r.notice(frame)
	return r.open(frame)
}

func (r *Result) open(frame *nats.Msg) error {
	if kindOf(frame) == endFrame {
		r.ended = true
		if err := r.readStats(frame); err != nil {
			return err
		}
	}
	r.blocks = frame.Data
	columns, err := r.section()
	if err != nil || r.Fields != nil && !r.Endless || len(columns) == 0 {
		return err
	}
	r.Fields = []vector.Field{}
	if err := envelope.Unmarshal(columns, &r.Fields); err != nil {
		return err
	}
	r.types = vector.Types(r.Fields)
	return block.CheckFields(r.Fields)
}

func (r *Result) readStats(end *nats.Msg) error {
	if err := json.Unmarshal([]byte(end.Header.Get(statsHeader)), &r.Stats); err != nil {
		return fault.New(fault.Corrupt, "the statistics of the end frame cannot be read: %v", err)
	}
	return nil
}

func (r *Result) section() ([]byte, error) {
	size, at := binary.Uvarint(r.blocks)
	if at <= 0 || size > uint64(len(r.blocks)-at) {
		return nil, fault.New(fault.Corrupt, "a frame is cut short")
	}
	section := r.blocks[at : at+int(size)]
	r.blocks = r.blocks[at+int(size):]
	return section, nil
}

// wait skips to the end. A write that committed while it was being cancelled
// is reported as the success that it is.
func (r *Result) wait() (Stats, error) {
	var err error
	for err == nil && !r.ended {
		err = r.advance()
	}
	if last := r.release(); last != nil && kindOf(last) == endFrame {
		err = r.readStats(last)
	}
	return r.Stats, err
}
