package protocol

import (
	"context"
	"strconv"

	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/subjects"
)

// Chunk is rows that are ready to be sent in a load.
type Chunk struct {
	rows   int
	blocks [][]byte
}

// NewChunk encodes a batch, of which it keeps nothing.
func NewChunk(batch *vector.Batch) (Chunk, error) {
	chunk := Chunk{rows: batch.Len}
	for piece := range block.Pieces(batch) {
		encoded := block.Encode(piece)
		if len(encoded) > maxFrame {
			return Chunk{}, fault.New(fault.TooLarge, "a row is larger than the limit of %d MiB", maxFrame>>20)
		}
		chunk.blocks = append(chunk.blocks, encoded)
	}
	return chunk, nil
}

// Producer calls send with each chunk of a load, one call at a time, until its context ends.
type Producer func(ctx context.Context, send func(Chunk) error) error

// Load sends what produce makes, and commits it if produce returns nil.
func (c *Client) Load(ctx context.Context, load *Load, produce Producer) (Stats, error) {
	frames, err := c.request(ctx, subjects.Load, load)
	if err != nil {
		return Stats{}, err
	}
	return c.deliver(ctx, frames, produce)
}

// deliver waits for the ready frame, and then sends what produce makes.
func (c *Client) deliver(ctx context.Context, frames *receiver, produce Producer) (Stats, error) {
	ready, err := frames.next(ctx)
	if err != nil {
		frames.abandon()
		return Stats{}, err
	}

	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	chunks := newSender(ctx, c.link, ready.Reply)
	defer chunks.close()
	produced := make(chan struct{})
	go func() {
		defer close(produced)
		// If it was the stream that failed, the node has the better explanation.
		if err := upload(chunks, produce); err != nil && chunks.ctx.Err() == nil {
			abort(err)
		} else if err != nil {
			frames.cancel()
		}
	}()
	stats, err := newResult(ctx, frames).wait()
	abort(nil)
	<-produced
	return stats, err
}

func upload(chunks *sender, produce Producer) error {
	send := func(kind string, body []byte) error {
		chunks.Lock()
		defer chunks.Unlock()
		if chunks.ctx.Err() != nil {
			return stopped(chunks.ctx)
		}
		return chunks.send(newFrame(kind, body))
	}
	chunks.keepAlive(func() error { return chunks.send(newFrame(rowsFrame, nil)) })
	rows := 0
	err := produce(chunks.ctx, func(chunk Chunk) error {
		rows += chunk.rows
		for _, encoded := range chunk.blocks {
			if err := send(rowsFrame, encoded); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return send(endFrame, strconv.AppendInt(nil, int64(rows), 10))
}
