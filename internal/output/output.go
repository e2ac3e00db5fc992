// Package output writes batches in the encodings of result frames and in the
// formats of the command line.
package output

import (
	"io"
	"strings"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// Writer writes one result. The output is whole only once Close returns nil.
type Writer interface {
	// Write does not keep the batch.
	Write(batch *vector.Batch) error
	// Close finishes the format. It leaves the underlying writer open.
	Close() error
}

// Formats are the names that NewWriter accepts.
var Formats = []string{"table", "csv", "jsonl", "parquet", "spreadsheet"}

// NewWriter returns a writer of one of Formats. It does its own buffering.
func NewWriter(format string, w io.Writer, fields []vector.Field) (Writer, error) {
	switch format {
	case "table":
		return newTable(w, fields), nil
	case "csv":
		style := csvStyle(appendCSVText)
		return &lineWriter{w: w, buffer: style.appendHeader(nil, fields), appendRow: style.appendRow}, nil
	case "spreadsheet":
		style := csvStyle(appendSpreadsheetText)
		// Excel takes a file for UTF-8 only if it has a byte-order mark.
		return &lineWriter{w: w, buffer: style.appendHeader([]byte("\uFEFF"), fields), appendRow: style.appendRow}, nil
	case "jsonl":
		return &lineWriter{w: w, appendRow: jsonObjects(fields)}, nil
	case "parquet":
		return newParquet(w, fields)
	default:
		return nil, fault.New(fault.Invalid, "unknown format %q: use one of %s", format, strings.Join(Formats, ", "))
	}
}

const flushBytes = 64 << 10

type rowAppender func(dst []byte, columns []*vector.Vector, row int) []byte

// lineWriter writes a line for each row.
type lineWriter struct {
	w         io.Writer
	buffer    []byte
	appendRow rowAppender
}

func (l *lineWriter) Write(batch *vector.Batch) error {
	for row := range batch.Len {
		l.buffer = append(l.appendRow(l.buffer, batch.Columns, row), '\n')
		if len(l.buffer) >= flushBytes {
			if err := l.flush(); err != nil {
				return err
			}
		}
	}
	return l.flush()
}

func (l *lineWriter) Close() error { return l.flush() }

func (l *lineWriter) flush() error {
	if len(l.buffer) == 0 {
		return nil
	}
	_, err := l.w.Write(l.buffer)
	l.buffer = l.buffer[:0]
	return err
}

// appendRows appends rows while they keep len(dst) within limit, and returns the next row.
func appendRows(dst []byte, batch *vector.Batch, from, limit int, appendRow rowAppender) ([]byte, int) {
	for row := from; row < batch.Len; row++ {
		start := len(dst)
		if dst = appendRow(dst, batch.Columns, row); len(dst) > limit {
			return dst[:start], row
		}
	}
	return dst, batch.Len
}
