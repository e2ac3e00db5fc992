package output

import (
	"bufio"
	"bytes"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/joinbus/joinbus/internal/arrowconv"
	"github.com/joinbus/joinbus/internal/vector"
)

// AppendArrow appends a whole Arrow IPC stream: the schema, then the batches.
func AppendArrow(dst []byte, fields []vector.Field, batches ...*vector.Batch) ([]byte, error) {
	buffer := bytes.NewBuffer(dst)
	schema := arrowconv.Schema(fields)
	writer := ipc.NewWriter(buffer, ipc.WithSchema(schema))
	for _, batch := range batches {
		record, err := arrowconv.Record(schema, batch)
		if err != nil {
			return dst, err
		}
		if err := writer.Write(record); err != nil {
			return dst, err
		}
	}
	err := writer.Close()
	return buffer.Bytes(), err
}

// A row group stays in memory until it has this many rows or bytes.
const (
	rowGroupRows  = 1 << 17
	rowGroupBytes = 128 << 20
)

// dictionaryBytes makes a column of mostly different values give up on its dictionary soon.
const dictionaryBytes = 32 << 10

type parquetWriter struct {
	buffer *bufio.Writer // also hides w's Close, which the library would call
	schema *arrow.Schema
	file   *pqarrow.FileWriter
	held   int64
}

func newParquet(w io.Writer, fields []vector.Field) (Writer, error) {
	p := &parquetWriter{buffer: bufio.NewWriterSize(w, flushBytes), schema: arrowconv.Schema(parquetFields(fields))}
	properties := parquet.NewWriterProperties(
		parquet.WithCompression(compress.Codecs.Snappy), parquet.WithStoreDecimalAsInteger(true),
		parquet.WithMaxRowGroupLength(rowGroupRows), parquet.WithDictionaryPageSizeLimit(dictionaryBytes), parquet.WithCreatedBy("joinbus"))
	var err error
	p.file, err = pqarrow.NewFileWriter(p.schema, p.buffer, properties, pqarrow.DefaultWriterProps())
	return p, err
}

// parquetFields makes text of the types that Parquet cannot hold whole.
func parquetFields(fields []vector.Field) []vector.Field {
	fields = vector.UniqueNames(fields)
	for i, field := range fields {
		fields[i].Type.Fields = parquetFields(field.Type.Fields)
		if kind := field.Type.Kind; kind == vector.Interval || kind == vector.Null || kind == vector.Struct && len(field.Type.Fields) == 0 {
			fields[i].Type = vector.TextType
		}
	}
	return fields
}

func (p *parquetWriter) Write(batch *vector.Batch) error {
	if batch.Len == 0 {
		return nil
	}
	record, err := arrowconv.Record(p.schema, batch)
	if err != nil {
		return err
	}
	if p.held > rowGroupBytes {
		if err := p.file.NewBufferedRowGroupChecked(); err != nil {
			return err
		}
		p.held = 0
	}
	p.held += batch.Bytes()
	return p.file.WriteBuffered(record)
}

func (p *parquetWriter) Close() error {
	if err := p.file.Close(); err != nil {
		return err
	}
	return p.buffer.Flush()
}
