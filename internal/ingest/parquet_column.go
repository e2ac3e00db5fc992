package ingest

import (
	"context"
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/joinbus/joinbus/internal/arrowconv"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// columnReader reads one column of one row group.
type columnReader struct {
	next  func(rows int) (*vector.Vector, error)
	close func()
}

func (p *ParquetFile) column(ctx context.Context, group, column int) (columnReader, error) {
	field, t := p.arrow.Manifest.Fields[column], p.fields[column].Type
	if len(field.Children) == 0 {
		leaf := *field.Field
		switch physical := p.file.MetaData().Schema.Column(field.ColIndex).PhysicalType(); {
		case physical == parquet.Types.Int96:
			return p.int96Column(group, field.ColIndex, t)
		case physical == parquet.Types.Int64 && t.Kind == vector.Decimal && leaf.Type.ID() != arrow.UINT64:
			leaf.Type = arrow.PrimitiveTypes.Int64 // no need to pass through 128 bits
		case physical == parquet.Types.Int32 && t.Kind == vector.Decimal:
			leaf.Type = arrow.PrimitiveTypes.Int32
		case physical == parquet.Types.ByteArray && t.Class() == vector.TextClass && leaf.Type.ID() != arrow.DECIMAL256:
			if leaf.Type = arrow.BinaryTypes.Binary; p.worthCoding(group, field.ColIndex) {
				leaf.Type = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: leaf.Type}
			}
		}
		field.Field = &leaf
	}
	file := *p.arrow
	file.Manifest = &pqarrow.SchemaManifest{Fields: []pqarrow.SchemaField{field}}
	reader, err := file.GetFieldReader(ctx, 0, p.leaves, []int{group})
	if err != nil {
		return columnReader{}, err
	}
	return columnReader{close: reader.Release, next: func(rows int) (*vector.Vector, error) {
		pieces, err := reader.NextBatch(int64(rows))
		if err != nil {
			return nil, err
		}
		defer pieces.Release()
		whole := vector.New(t)
		for _, piece := range pieces.Chunks() {
			v, err := arrowconv.Vector(t, piece)
			if err != nil || len(pieces.Chunks()) == 1 {
				return v, err
			}
			whole.Append(v)
		}
		return whole, nil
	}}, nil
}

// worthCoding reports whether a column chunk has a small dictionary with no repeats. The
// library copies the dictionary for each batch, and would shift the codes after a repeat.
func (p *ParquetFile) worthCoding(group, leaf int) bool {
	const mostBytes = 64 << 10
	chunk, err := p.file.MetaData().RowGroup(group).ColumnChunk(leaf)
	if err != nil || !chunk.HasDictionaryPage() || chunk.DataPageOffset()-chunk.DictionaryPageOffset() > mostBytes {
		return false
	}
	pages, err := p.file.RowGroup(group).GetColumnPageReader(leaf)
	if err != nil {
		return false
	}
	defer pages.Close()
	if !pages.Next() {
		return false
	}
	page, ok := pages.Page().(*parquetfile.DictionaryPage)
	if !ok || len(page.Data()) > mostBytes {
		return false
	}
	entries := map[string]bool{}
	for data := page.Data(); len(data) >= 4; {
		end := min(4+int(binary.LittleEndian.Uint32(data)), len(data))
		entries[view(data[:end])], data = true, data[end:]
	}
	return len(entries) == int(page.NumValues())
}

// int96Column reads the timestamps of Spark, Hive and Impala. The library's own
// conversion goes through nanoseconds, and so refuses years such as 9999.
func (p *ParquetFile) int96Column(group, leaf int, t vector.Type) (columnReader, error) {
	const julianEpoch = 2_440_588
	chunk, err := p.file.RowGroup(group).Column(leaf)
	if err != nil {
		return columnReader{}, err
	}
	return columnReader{close: func() { _ = chunk.Close() }, next: func(rows int) (*vector.Vector, error) {
		values, levels := make([]parquet.Int96, rows), make([]int16, rows)
		read, _, err := chunk.(*parquetfile.Int96ColumnChunkReader).ReadBatch(int64(rows), values, levels, nil)
		if err != nil {
			return nil, err
		}
		v := &vector.Vector{Type: t, Len: int(read), Ints: make([]int64, read)}
		for row := range v.Ints {
			if levels[row] < chunk.Descriptor().MaxDefinitionLevel() {
				v.NullMask()[row] = true
				continue
			}
			nanos, day := int64(binary.LittleEndian.Uint64(values[0][:])), int32(binary.LittleEndian.Uint32(values[0][8:]))
			// Spark lets this sum wrap around when it writes, so it must wrap here too.
			if v.Ints[row] = (int64(day)-julianEpoch)*scalar.Day + nanos/1000; !scalar.ValidTimestamp(v.Ints[row]) {
				return nil, fault.New(fault.Data, "a value is out of range for type %s", t)
			}
			values = values[1:]
		}
		return v, nil
	}}, nil
}
