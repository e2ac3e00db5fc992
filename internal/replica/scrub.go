package replica

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/store"
)

// scrubSpan is how long a node tests checksums in each tendEvery.
const scrubSpan = 10 * time.Millisecond

// scrubber goes round a node's files. Queries keep to one replica, so damage
// to the other would otherwise show only when that one is all there is.
type scrubber struct {
	queue []catalog.BlockID
	last  time.Time
}

func (c *scrubber) advance(ctx context.Context, s *Steward, holding *store.Holding) {
	if s.Ring().Wanted() < 2 || time.Since(c.last) < tendEvery {
		return
	}
	if len(c.queue) == 0 {
		for _, ids := range holding.Present {
			c.queue = append(c.queue, ids...)
		}
	}
	for c.last = time.Now(); len(c.queue) > 0 && time.Since(c.last) < scrubSpan; c.queue = c.queue[1:] {
		id := c.queue[0]
		damage := s.config.Blocks.Check(id)
		if damage == nil || errors.Is(damage, fs.ErrNotExist) {
			continue
		}
		if err := s.mend(ctx, id, damage); err != nil && ctx.Err() == nil {
			s.config.Logger.Error("a damaged block cannot be repaired", "shard", id.Shard, "damage", damage, "error", err)
		}
	}
}
