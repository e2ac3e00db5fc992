package vector

// BatchRows is the most rows that operators push at once. A few columns of this
// length fit the first-level cache.
const BatchRows = 2048

// Batch is columns of equal length. It may have rows and no columns.
type Batch struct {
	Len     int
	Columns []*Vector
}

// NewBatch returns an empty batch.
func NewBatch(types []Type) *Batch {
	b := &Batch{Columns: make([]*Vector, len(types))}
	for i, t := range types {
		b.Columns[i] = New(t)
	}
	return b
}

// Reset empties b and keeps its memory.
func (b *Batch) Reset() {
	b.Len = 0
	for _, column := range b.Columns {
		column.Reset(0)
	}
}

// Gather replaces b's contents with the given rows of source.
func (b *Batch) Gather(source *Batch, rows []int32) {
	b.Len = len(rows)
	for i, column := range b.Columns {
		column.Gather(source.Columns[i], rows)
	}
}

// Append appends every row of source.
func (b *Batch) Append(source *Batch) {
	b.Len += source.Len
	for i, column := range b.Columns {
		column.Append(source.Columns[i])
	}
}

// AppendRows appends the given rows of source.
func (b *Batch) AppendRows(source *Batch, rows []int32) {
	b.Len += len(rows)
	for i, column := range b.Columns {
		column.AppendRows(source.Columns[i], rows)
	}
}

// Slice returns a read-only view of rows [from, to).
func (b *Batch) Slice(from, to int) *Batch {
	view := &Batch{Len: to - from, Columns: make([]*Vector, len(b.Columns))}
	for i, column := range b.Columns {
		view.Columns[i] = column.Slice(from, to)
	}
	return view
}

// Clone returns a copy of b that stays valid when b is reused.
func (b *Batch) Clone() *Batch {
	clone := &Batch{Len: b.Len, Columns: make([]*Vector, len(b.Columns))}
	for i, column := range b.Columns {
		clone.Columns[i] = column.Clone()
	}
	return clone
}

// Bytes returns the memory that b's rows take.
func (b *Batch) Bytes() int64 { return b.TailBytes(b.Len) }

// TailBytes is Bytes for the last rows of b.
func (b *Batch) TailBytes(rows int) int64 {
	var size int64
	for _, column := range b.Columns {
		size += column.TailBytes(rows)
	}
	return size
}

var identity = Sequence(BatchRows)

// Sequence returns a new slice of the rows 0 to n-1.
func Sequence(n int) []int32 {
	rows := make([]int32, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

// AllRows returns the rows 0 to n-1, read-only.
func AllRows(n int) []int32 {
	if n > BatchRows {
		return Sequence(n)
	}
	return identity[:n:n]
}

// Split returns b's rows as read-only batches of at most BatchRows.
func (b *Batch) Split() []*Batch {
	if b.Len > 0 && b.Len <= BatchRows {
		return []*Batch{b}
	}
	var parts []*Batch
	for from := 0; from < b.Len; from += BatchRows {
		parts = append(parts, b.Slice(from, min(from+BatchRows, b.Len)))
	}
	return parts
}

// Pick returns the columns at the given positions, reusing out.
func (b *Batch) Pick(positions []int, out []*Vector) []*Vector {
	out = Sized(out, len(positions))
	for i, position := range positions {
		out[i] = b.Columns[position]
	}
	return out
}
