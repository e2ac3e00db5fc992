package statement

import (
	"slices"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/vector"
)

// result passes rows to the client, and lets a statement start over for as long as it has sent none.
type result struct {
	sink      protocol.Sink
	announced bool
	fields    []vector.Field
	rows      int64
}

func (r *result) columns(fields []vector.Field) error {
	if !r.announced {
		r.announced, r.fields = true, fields
		return r.sink.Columns(fields)
	}
	if !vector.StructOf(fields...).Equal(vector.StructOf(r.fields...)) {
		return fault.New(fault.Unavailable, "a table's columns changed while the query started; try again")
	}
	return nil
}

func (r *result) emit(batch *vector.Batch) error {
	r.rows += int64(batch.Len)
	return r.sink.Emit(batch)
}

// retract takes back the rows so far, unless some have left for the client.
func (r *result) retract() bool {
	if sink, ok := r.sink.(protocol.Retractor); ok && r.rows > 0 && sink.Retract() {
		r.rows = 0
	}
	return r.rows == 0
}

// table sends a whole result.
func (r *result) table(fields []vector.Field, rows [][]vector.Value) error {
	if err := r.columns(fields); err != nil {
		return err
	}
	for part := range slices.Chunk(rows, vector.BatchRows) {
		batch := vector.NewBatch(vector.Types(fields))
		batch.Len = len(part)
		for _, row := range part {
			for i, value := range row {
				batch.Columns[i].AppendValue(value)
			}
		}
		if err := r.emit(batch); err != nil {
			return err
		}
	}
	return nil
}
