package window

import (
	"slices"
	"sort"

	"github.com/joinbus/joinbus/internal/exec/order"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// Sorted computes a window over rows that come in the order of Keys. It holds a
// few pieces of them at a time, and puts a partition that is longer than one on disk.
type Sorted struct {
	Window     *plan.Window
	Columns    []plan.Column
	Memory     *joinstate.Account
	PieceBytes int64
	Emit       func(*vector.Batch) error // takes batches of any length

	waiting *vector.Batch
	bytes   int64
	long    *partition // the one that the waiting rows may continue
}

// Keys returns the order in which a window takes its rows: by partition first.
func Keys(columns []expr.ColumnID, w *plan.Window) (keys []order.Key) {
	for _, id := range w.Partition {
		keys = append(keys, order.Key{Column: slices.Index(columns, id)})
	}
	for _, key := range w.Order {
		keys = append(keys, order.Key{Column: slices.Index(columns, key.Column), Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	return keys
}

// Add takes the next rows.
func (s *Sorted) Add(batch *vector.Batch) error {
	if s.waiting == nil {
		s.waiting = vector.NewBatch(plan.Types(s.Columns))
	}
	s.waiting.Append(batch)
	if s.bytes += batch.Bytes() + WorkingBytes(s.Window)*int64(batch.Len); s.bytes < s.PieceBytes {
		return nil
	}
	return s.advance(false)
}

// Finish follows the last Add.
func (s *Sorted) Finish() error {
	if s.waiting == nil {
		return nil
	}
	return s.advance(true)
}

func (s *Sorted) advance(last bool) error {
	rows, ids := s.waiting, plan.IDs(s.Columns)
	keys := Keys(ids, s.Window)[:len(s.Window.Partition)]
	s.waiting, s.bytes = vector.NewBatch(plan.Types(s.Columns)), 0
	if long := s.long; long != nil {
		end := sort.Search(rows.Len, func(row int) bool { return order.Compare(rows, row, long.lastRow, 0, keys) > 0 })
		if err := long.add(rows.Slice(0, end)); err != nil || end == rows.Len && !last {
			return err
		}
		if err := long.compute(); err != nil {
			return err
		}
		s.long, rows = nil, rows.Slice(end, rows.Len)
	} else if !last && order.Compare(rows, 0, rows, rows.Len-1, keys) == 0 {
		s.long = newPartition(s)
		return s.long.add(rows)
	}
	whole := rows.Len
	if !last {
		whole = sort.Search(rows.Len, func(row int) bool { return order.Compare(rows, row, rows, rows.Len-1, keys) == 0 })
		s.waiting.Append(rows.Slice(whole, rows.Len))
		s.bytes = s.waiting.Bytes() + WorkingBytes(s.Window)*int64(s.waiting.Len)
	}
	if whole == 0 {
		return nil
	}
	result, err := Compute(rows.Slice(0, whole), ids, s.Window)
	if err != nil {
		return err
	}
	return s.Emit(result)
}
