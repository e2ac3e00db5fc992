package store

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/exec"
	"github.com/joinbus/joinbus/internal/fault"
)

// A new block file travels to its other nodes in pieces, on an exchange step of its own:
//
//	shard:u32 serial:u64 offset:u64 bytes
const (
	copyStep    = -3
	pieceHeader = 4 + 8 + 8
	pieceBytes  = 256 << 10
)

// Replicate runs work, which writes to the session, while it trades the new blocks with the job's
// other nodes as env.Copies says. What it receives is the session's own: Finish syncs it, and a failure deletes it.
func (q *Session) Replicate(ctx context.Context, env *exec.Env, work func(context.Context) error) error {
	to, from := make([]bool, env.Nodes), make([]bool, env.Nodes)
	for shard, copies := range env.Copies {
		for _, node := range copies {
			to[node] = to[node] || env.Owners[shard] == env.Self
			from[env.Owners[shard]] = from[env.Owners[shard]] || node == env.Self
		}
	}
	q.exchange, q.copies = env.Exchange, env.Copies
	ctx, fail := context.WithCancelCause(ctx)
	var receivers errgroup.Group
	defer func() {
		fail(nil)
		_ = receivers.Wait() // even after a panic, none may outlive the session
	}()
	for node, sends := range from {
		if sends {
			receivers.Go(func() error {
				err := q.receiveCopies(ctx, node)
				if err != nil {
					fail(err)
				}
				return err
			})
		}
	}
	err := work(ctx)
	for node, receives := range to {
		if receives && err == nil {
			err = q.exchange.Finish(ctx, copyStep, node, nil)
		}
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return receivers.Wait()
}

// sendCopies sends the parts of a new file to the shard's other nodes.
func (q *Session) sendCopies(ctx context.Context, id catalog.BlockID, parts ...[]byte) error {
	if id.Shard >= len(q.copies) || len(q.copies[id.Shard]) == 0 {
		return nil
	}
	piece, offset := make([]byte, pieceHeader), 0
	binary.LittleEndian.PutUint32(piece, uint32(id.Shard))
	binary.LittleEndian.PutUint64(piece[4:], id.Serial)
	for i, part := range parts {
		for len(part) > 0 {
			size := min(len(part), pieceBytes-len(piece))
			if piece, part = append(piece, part[:size]...), part[size:]; len(piece) < pieceBytes && i < len(parts)-1 {
				break
			}
			binary.LittleEndian.PutUint64(piece[12:], uint64(offset))
			for _, node := range q.copies[id.Shard] {
				if err := q.exchange.Send(ctx, copyStep, node, piece); err != nil {
					return err
				}
			}
			offset += len(piece) - pieceHeader
			piece = slices.Clone(piece[:pieceHeader])
		}
	}
	return nil
}

func (q *Session) receiveCopies(ctx context.Context, from int) error {
	received := map[catalog.BlockID]uint64{}
	for {
		piece, err := q.exchange.Receive(ctx, copyStep, from)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(piece) <= pieceHeader {
			return fault.New(fault.Corrupt, "a piece of a block has only %d bytes", len(piece))
		}
		id := catalog.BlockID{Shard: int(binary.LittleEndian.Uint32(piece)), Write: q.access.Target.Write, Serial: binary.LittleEndian.Uint64(piece[4:])}
		offset, data := binary.LittleEndian.Uint64(piece[12:]), piece[pieceHeader:]
		if id.Shard >= len(q.copies) || offset != received[id] {
			return fault.New(fault.Corrupt, "a piece of block %s is out of place", fileName(id))
		}
		received[id] += uint64(len(data))
		if err := q.storePiece(id, offset == 0, data); err != nil {
			return q.cannotStore(err)
		}
	}
}

func (q *Session) storePiece(id catalog.BlockID, first bool, data []byte) error {
	if first {
		q.begin(id)
		return writeFile(q.store.path(id), nil, data)
	}
	return addToFile(q.store.path(id), 0, nil, data)
}
