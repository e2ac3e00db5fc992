package exec

import (
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// pile is one lane's rows in a single batch, for sorting.
type pile struct {
	rows  *vector.Batch
	bytes int64
	hold  joinstate.Hold
}

type piles struct{ *byLane[pile] }

func (x *execution) newPiles(columns []plan.Column) piles {
	return piles{newByLane(x, func() (*pile, error) {
		return &pile{rows: vector.NewBatch(plan.Types(columns)), hold: x.Memory.Hold()}, nil
	})}
}

// sortBytes is what sorting adds to each row: its place and its key, twice over.
const sortBytes = 24

func (p piles) add(lane int, batch *vector.Batch) error {
	pile, err := p.get(lane)
	if err != nil {
		return err
	}
	pile.rows.Append(batch)
	pile.bytes += pile.rows.TailBytes(batch.Len) + sortBytes*int64(batch.Len)
	return pile.hold.Set(pile.bytes + unusedBytes(pile.rows.Columns))
}
