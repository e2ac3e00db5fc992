package joinbus

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/output"
	"github.com/joinbus/joinbus/internal/vector"
)

// Follow runs a query on a stream as a standing join, and returns once the join
// is live. Its rows come as messages arrive, until the context ends or the rows
// are closed; the join then goes away, as it does with the client.
//
// [Rows.Columns] can change from one row to the next, as new fields appear in the
// payloads. For options, give [Client.Query] the statement FOLLOW WITH (...) SELECT ....
func (c *Client) Follow(ctx context.Context, sql string, params ...any) (*Rows, error) {
	const prefix = "FOLLOW "
	rows, err := c.Query(ctx, prefix+sql, params...)
	if placed, ok := errors.AsType[*Error](err); ok && placed.Position > 0 {
		placed.Position = max(1, placed.Position-len(prefix))
	}
	return rows, err
}

// writeLive writes each batch as it comes. A table is drawn for each; CSV repeats its header only if that changes.
func (r *Rows) writeLive(w io.Writer, format string) error {
	if format == "parquet" {
		return fault.New(fault.Invalid, "a Parquet file cannot hold a result that never ends")
	}
	render := func(batches ...*vector.Batch) ([]byte, error) {
		var text bytes.Buffer
		writer, err := output.NewWriter(format, &text, r.result.Fields)
		if err != nil {
			return nil, err
		}
		for _, batch := range batches {
			if err := writer.Write(batch); err != nil {
				return nil, err
			}
		}
		err = writer.Close()
		return text.Bytes(), err
	}
	var written []byte // the last header
	for batch := range r.batches {
		header, err := render()
		if err != nil {
			return err
		}
		text, err := render(batch)
		if err != nil {
			return err
		}
		if format != "table" && bytes.Equal(header, written) {
			text = bytes.TrimPrefix(text, header)
		}
		if _, err := w.Write(text); err != nil {
			return err
		}
		written = header
	}
	return r.Err()
}
