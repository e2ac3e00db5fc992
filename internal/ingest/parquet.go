package ingest

import (
	"context"
	"errors"
	"io"
	"runtime"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/internal/arrowconv"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// ParquetFile reads one Parquet file by row group and column. It is safe for concurrent use.
type ParquetFile struct {
	file   *parquetfile.Reader
	arrow  *pqarrow.FileReader
	leaves map[int]bool // all of them
	fields []vector.Field
}

// OpenParquet reads the footer of a file of size bytes. The caller closes r when done.
func OpenParquet(r io.ReaderAt, size int64) (*ParquetFile, error) {
	p := &ParquetFile{leaves: map[int]bool{}}
	if err := fromLibrary(func() error { return p.open(io.NewSectionReader(r, 0, size)) }); err != nil {
		return nil, err
	}
	return p, nil
}

// fromLibrary gives a code to the errors of the Parquet library, which also panics on some damaged files.
func fromLibrary(run func() error) (err error) {
	defer func() {
		var coded *fault.Error
		if cause := recover(); cause != nil {
			err = fault.New(fault.Corrupt, "cannot read the file as Parquet: %v", cause)
		} else if err != nil && !errors.As(err, &coded) {
			err = fault.New(fault.Corrupt, "cannot read the file as Parquet: %v", err)
		}
	}()
	return run()
}

func (p *ParquetFile) open(content *io.SectionReader) (err error) {
	footer, err := readFooter(content)
	if err != nil {
		return err
	}
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled = true // a page at a time, however large the row group
	properties.MaxCompressedPageSize = min(content.Size(), properties.MaxUncompressedPageSize)
	if p.file, err = parquetfile.NewParquetReader(content, parquetfile.WithReadProps(properties), parquetfile.WithMetadata(footer)); err != nil {
		return err
	}
	// Parquet's own schema says enough. The library would also decode an Arrow schema from here, trusting its sizes.
	p.file.MetaData().FileMetaData.KeyValueMetadata = nil
	if p.arrow, err = pqarrow.NewFileReader(p.file, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator); err != nil {
		return err
	}
	for i := range p.arrow.Manifest.Fields {
		field := &p.arrow.Manifest.Fields[i]
		t, err := arrowconv.Type(field.Field.Type)
		if err != nil {
			return inColumn(field.Field.Name, err)
		}
		p.fields = append(p.fields, vector.Field{Name: field.Field.Name, Type: p.refine(t, field)})
	}
	p.fields = vector.UniqueNames(p.fields)
	return nil
}

// refine restores the types that the library loses, and records the leaves.
func (p *ParquetFile) refine(t vector.Type, field *pqarrow.SchemaField) vector.Type {
	for i := range min(len(t.Fields), len(field.Children)) {
		t.Fields[i].Type = p.refine(t.Fields[i].Type, &field.Children[i])
	}
	if t.Kind == vector.Struct && len(t.Fields) == 1 && p.isOldInnerList(field) {
		return t.Fields[0].Type
	}
	if len(field.Children) > 0 || !field.IsLeaf() {
		t.Fields = vector.UniqueNames(t.Fields)
		return t
	}
	p.leaves[field.ColIndex] = true
	leaf := p.file.MetaData().Schema.Column(field.ColIndex)
	if leaf.PhysicalType() == parquet.Types.Int96 {
		return vector.TimestampType // it does not say which zone it is in
	}
	switch leaf.LogicalType().(type) {
	case schema.EnumLogicalType, schema.JSONLogicalType, schema.UUIDLogicalType:
		return vector.TextType
	case schema.IntervalLogicalType:
		return vector.IntervalType
	default:
		return t
	}
}

// isOldInnerList reports a list in a list as early Avro writers spelled it, which the library takes for a struct.
func (p *ParquetFile) isOldInnerList(field *pqarrow.SchemaField) bool {
	leaf := field
	for len(leaf.Children) > 0 {
		leaf = &leaf.Children[0]
	}
	if !leaf.IsLeaf() {
		return false
	}
	// The field is the repeated node, if any, at its level of repetition.
	level := leaf.LevelInfo.RepLevel
	for node := p.file.MetaData().Schema.Column(leaf.ColIndex).SchemaNode(); node != nil; node = node.Parent() {
		if node.RepetitionType() != parquet.Repetitions.Repeated {
			continue
		}
		if level == field.LevelInfo.RepLevel {
			return node.Name() == field.Field.Name && node.ConvertedType() == schema.ConvertedTypes.List
		}
		level--
	}
	return false
}

// Fields returns the file's columns. One that is NULL by its type has the zero Type.
func (p *ParquetFile) Fields() []vector.Field { return p.fields }

// RowGroups returns the number of row groups.
func (p *ParquetFile) RowGroups() int { return p.file.NumRowGroups() }

// Rows returns the number of rows in a row group.
func (p *ParquetFile) Rows(group int) int64 { return p.file.MetaData().RowGroups[group].GetNumRows() }

// Read passes the given columns of a row group to emit, which may keep the
// batches. All but the last have exactly BatchRows rows.
func (p *ParquetFile) Read(ctx context.Context, group int, columns []int, emit func(*vector.Batch) error) error {
	return p.read(ctx, group, columns, BatchRows, emit)
}

// modestRows returns how many of a row group's rows make a batch that is not too large.
func (p *ParquetFile) modestRows(group int) int64 {
	const batchBytes = 32 << 20
	rowBytes := p.file.MetaData().RowGroups[group].GetTotalByteSize() / max(p.Rows(group), 1)
	return max(min(batchBytes/max(rowBytes, 1), BatchRows), 1)
}

func (p *ParquetFile) read(ctx context.Context, group int, columns []int, rows int64, emit func(*vector.Batch) error) error {
	readers := make([]columnReader, len(columns))
	defer func() {
		for _, reader := range readers {
			if reader.close != nil {
				reader.close()
			}
		}
	}()
	for left := p.Rows(group); left > 0; left -= rows {
		if err := ctx.Err(); err != nil {
			return err
		}
		batch := &vector.Batch{Len: int(min(left, rows)), Columns: make([]*vector.Vector, len(columns))}
		var decoders errgroup.Group
		decoders.SetLimit(runtime.GOMAXPROCS(0))
		for i, column := range columns {
			decoders.Go(func() error {
				err := fromLibrary(func() (err error) {
					if readers[i].next == nil {
						if readers[i], err = p.column(ctx, group, column); err != nil {
							return err
						}
					}
					if batch.Columns[i], err = readers[i].next(batch.Len); err == nil && batch.Columns[i].Len != batch.Len {
						err = errShortColumn
					}
					return err
				})
				if err != nil {
					return inColumn(p.fields[column].Name, err)
				}
				return nil
			})
		}
		if err := decoders.Wait(); err != nil {
			return err
		}
		if err := emit(batch); err != nil {
			return err
		}
	}
	return nil
}

var errShortColumn = errors.New("the column has fewer rows than its row group")
