package protocol

import (
	"context"
	"io"
	"slices"
	"strconv"
	"sync"

	"github.com/joinbus/joinbus/internal/activity"
	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// load answers with a ready frame, whose reply subject takes the client's stream
// of blocks, and then as it would a statement with no result.
func (s *Server) load(body []byte, r *reply) error {
	load, err := parseLoad(body)
	if err != nil {
		return err
	}
	activity.From(r.ctx).Describe("LOAD " + load.Table)
	return s.receive(r, vector.Types(load.Fields), func(in *inbound) (Stats, error) { return s.handler.Load(r.ctx, load, in.next) })
}

func (s *Server) receive(r *reply, types []vector.Type, work func(*inbound) (Stats, error)) error {
	chunks, err := newReceiver(s.link)
	if err != nil {
		return err
	}
	defer chunks.close()
	ready := newFrame(readyFrame, nil)
	ready.Reply = chunks.subscription.Subject
	if err := r.send(ready); err != nil {
		return err
	}
	return r.run(nativeEncoding, true, func() (Stats, error) { return work(&inbound{chunks: chunks, types: types}) })
}

func parseLoad(body []byte) (*Load, error) {
	var load Load
	if err := envelope.Unmarshal(body, &load); err != nil {
		return nil, fault.New(fault.Invalid, "a load must begin with its table and columns in msgpack: %v", err)
	}
	if !slices.Contains([]Mode{Create, Append, Replace, Upsert}, load.Mode) {
		return nil, fault.New(fault.Invalid, "%q is no mode of a load; choose from append, replace, upsert", load.Mode)
	}
	if load.Table == "" || len(load.Fields) == 0 {
		return nil, fault.New(fault.Invalid, "a load needs a table name and at least one column")
	}
	return &load, block.CheckFields(load.Fields)
}

// inbound turns a load's frames into batches.
type inbound struct {
	types []vector.Type

	mu     sync.Mutex
	chunks *receiver
	rows   int
	err    error // io.EOF once the client has committed
}

// next decodes outside the lock, so that callers do so in parallel.
func (in *inbound) next(ctx context.Context) (*vector.Batch, error) {
	in.mu.Lock()
	var chunk []byte
	for len(chunk) == 0 && in.err == nil {
		chunk, in.err = in.receive(ctx)
	}
	err := in.err
	in.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return block.Decode(chunk, in.types)
}

// receive returns one block, or nothing for a heartbeat.
func (in *inbound) receive(ctx context.Context) ([]byte, error) {
	frame, err := in.chunks.next(ctx)
	switch {
	case err != nil:
		return nil, err
	case kindOf(frame) == endFrame && string(frame.Data) == strconv.Itoa(in.rows):
		return nil, io.EOF
	case kindOf(frame) == endFrame:
		return nil, fault.New(fault.Corrupt, "the client committed %.20q rows and %d arrived", frame.Data, in.rows)
	case len(frame.Data) == 0:
		return nil, nil
	}
	chunk, err := block.Open(frame.Data, in.types)
	if err != nil {
		return nil, err
	}
	in.rows += chunk.Rows()
	return frame.Data, nil
}
