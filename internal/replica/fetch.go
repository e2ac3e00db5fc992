package replica

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/disk"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/subjects"
)

const (
	pieceBytes    = 512 << 10
	fetchPatience = 4 * time.Second // for one piece
)

type pieceRequest struct {
	Block  catalog.BlockID
	Offset int64
}

type piece struct {
	Data []byte
	Size int64 // of the whole file
}

func (s *Steward) readPiece(_ context.Context, request pieceRequest) (p piece, err error) {
	const framing = 64
	buffer := make([]byte, min(pieceBytes, s.config.Rows.MaxPayload()-framing))
	if p.Data, p.Size, err = s.config.Blocks.ReadAt(request.Block, buffer, request.Offset); errors.Is(err, fs.ErrNotExist) {
		err = fault.New(fault.NotFound, "it has no copy")
	}
	return p, err
}

// fetch replaces a block's file with the first sound copy that another node has. Those who want the same block share the work.
func (s *Steward) fetch(ctx context.Context, id catalog.BlockID) error {
	outcome := s.fetches.DoChan(fmt.Sprint(id), func() (any, error) {
		done := make(chan error, 1)
		s.spawn(func() { done <- s.fetchFromAny(s.life, id) })
		select {
		case err := <-done:
			return nil, err
		case <-s.life.Done():
			return nil, fault.New(fault.Unavailable, "%s is shutting down", s.config.Name)
		}
	})
	select {
	case result := <-outcome:
		return result.Err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// fetchFromAny asks the holders first. Any other node may have stood in for one, or not yet have let go.
func (s *Steward) fetchFromAny(ctx context.Context, id catalog.BlockID) error {
	a := s.Ring()
	if id.Shard < 0 || id.Shard >= len(a.Replicas) {
		return fault.New(fault.Invalid, "there is no shard %d", id.Shard)
	}
	live, holders := s.live(a), a.Replicas[id.Shard]
	rank := func(node string) int {
		return slices.Index([]bool{!slices.Contains(live, node), !slices.Contains(holders, node), true}, true)
	}
	var reasons []string
	for _, node := range slices.SortedStableFunc(slices.Values(a.Nodes), func(x, y string) int { return rank(y) - rank(x) }) {
		if node == s.config.Name {
			continue
		}
		err := errGone
		if s.config.Up(node) {
			err = s.config.Blocks.Install(id, func(add func([]byte) error) error { return s.download(ctx, node, id, add) })
		}
		if err == nil || disk.IsFull(err) { // no other node would do better
			return err
		}
		if slices.Contains(holders, node) || fault.From(err).Code != fault.NotFound {
			reasons = append(reasons, node+": "+err.Error())
		}
	}
	if len(reasons) == 0 {
		return fault.New(fault.Unavailable, "no other node has a copy")
	}
	return fault.New(fault.Unavailable, "no other node gave a copy (%s)", strings.Join(reasons, "; "))
}

func (s *Steward) download(ctx context.Context, node string, id catalog.BlockID, add func([]byte) error) error {
	for offset := int64(0); ; {
		p, err := ask[piece](ctx, s, node, subjects.ReplicaFetch, pieceRequest{id, offset}, fetchPatience)
		if err == nil {
			err = add(p.Data)
		}
		if offset += int64(len(p.Data)); err != nil || offset >= p.Size || len(p.Data) == 0 {
			return err
		}
	}
}

// mend is fetch for a file that was found missing or damaged.
func (s *Steward) mend(ctx context.Context, id catalog.BlockID, cause error) error {
	err := s.fetch(ctx, id)
	if err == nil && !errors.Is(cause, fs.ErrNotExist) {
		s.config.Logger.Warn("a damaged block was repaired from a replica", "shard", id.Shard, "damage", cause)
	}
	return err
}
