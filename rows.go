package joinbus

import (
	"errors"
	"io"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/joinbus/joinbus/internal/arrowconv"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/output"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/vector"
)

// Rows is a result that is read as it arrives, by one goroutine. Reading slowly
// slows the query, and costs memory at neither end.
type Rows struct {
	result *protocol.Result
	batch  *vector.Batch // nil before the first row and after the last
	row    int
	err    error // io.EOF after the whole result
}

// Column describes one column of a result.
type Column struct {
	Name string
	Type string // as SQL spells it, such as "decimal(12,2)"
}

// Columns describes the result. It is nil for a statement that has none.
func (r *Rows) Columns() []Column { return columnsOf(r.result.Fields) }

func columnsOf(fields []vector.Field) []Column {
	if fields == nil {
		return nil
	}
	columns := make([]Column, len(fields))
	for i, field := range fields {
		columns[i] = Column{field.Name, field.Type.String()}
	}
	return columns
}

// Next moves to the next row. Once it returns false, [Rows.Err] says whether the result was whole.
func (r *Rows) Next() bool {
	r.row++
	for r.err == nil && (r.batch == nil || r.row >= r.batch.Len) {
		r.row = 0
		r.batch, r.err = r.result.Next()
	}
	return r.err == nil
}

// Err returns what kept the result from being whole. Closing it early counts.
func (r *Rows) Err() error {
	if errors.Is(r.err, io.EOF) {
		return nil
	}
	return r.err
}

// Stats is complete once the whole result has been read.
func (r *Rows) Stats() Stats { return r.result.Stats }

// Close cancels the query if it is still running. It may be called more than once.
func (r *Rows) Close() {
	r.result.Close()
	if r.err == nil {
		r.batch, r.err = r.result.Next()
	}
}

// Values returns the current row, or nil if there is none. Each value is nil,
// bool, int64, float64, [Decimal], string, []byte, [time.Time] in UTC (dates and
// timestamps), [time.Duration] (times of day), [Interval], []any (lists) or
// map[string]any (structs).
func (r *Rows) Values() []any {
	if r.batch == nil {
		return nil
	}
	values := make([]any, len(r.batch.Columns))
	for i, column := range r.batch.Columns {
		values[i] = goValue(column, r.row)
	}
	return values
}

// Scan stores the current row in one destination a column. A destination is a
// [database/sql.Scanner], or points to a type of [Rows.Values], a number that
// holds the value, a string (which takes any type's text), or a slice of these.
// NULL needs a Scanner or a pointer to a pointer, slice, map or interface.
func (r *Rows) Scan(destinations ...any) error {
	if r.batch == nil {
		return fault.New(fault.Invalid, "Scan needs a row: call Next first")
	}
	if len(destinations) != len(r.batch.Columns) {
		return fault.New(fault.Invalid, "Scan got %d destinations for %d columns", len(destinations), len(r.batch.Columns))
	}
	for i, destination := range destinations {
		if err := scan(destination, r.batch.Columns[i], r.row); err != nil {
			return fault.New(fault.Data, "column %q: %v", r.result.Fields[i].Name, err)
		}
	}
	return nil
}

// batches yields the rows that Next has not reached, and then closes r.
func (r *Rows) batches(yield func(*vector.Batch) bool) {
	defer r.Close()
	for r.Next() && yield(r.batch.Slice(r.row, r.batch.Len)) {
		r.row = r.batch.Len
	}
}

// Write writes the unread rows as "table", "csv", "jsonl", "parquet" or
// "spreadsheet" (CSV in which no text is a formula), and closes r. What w got is
// whole only if Write returns nil. A statement with no result writes nothing.
func (r *Rows) Write(w io.Writer, format string) error {
	defer r.Close()
	if r.result.Fields == nil {
		r.Next()
		return r.Err()
	}
	if r.result.Endless {
		return r.writeLive(w, format)
	}
	writer, err := output.NewWriter(format, w, r.result.Fields)
	if err != nil {
		return err
	}
	for batch := range r.batches {
		if err := writer.Write(batch); err != nil {
			return err
		}
	}
	if err := r.Err(); err != nil {
		return err
	}
	return writer.Close()
}

// Schema returns the schema of [Rows.Records].
func (r *Rows) Schema() *arrow.Schema { return arrowconv.Schema(r.result.Fields) }

// Records yields the unread rows as Arrow record batches, which the caller may
// keep, and then closes r. An error comes last.
func (r *Rows) Records() iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		schema := r.Schema()
		for batch := range r.batches {
			if r.result.Endless {
				schema = r.Schema()
			}
			if record, err := arrowconv.Record(schema, batch); !yield(record, err) || err != nil {
				return
			}
		}
		if err := r.Err(); err != nil {
			yield(nil, err)
		}
	}
}
