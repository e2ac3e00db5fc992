package protocol

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/subjects"
)

// A backup travels as the rows of a result or of a load. Each is the file's next bytes.
var fileFields = []vector.Field{{Name: "bytes", Type: vector.BytesType}}

// fileWriter turns bytes into such rows.
type fileWriter func(*vector.Batch) error

func (emit fileWriter) Write(data []byte) (int, error) {
	for part := range slices.Chunk(data, frameBytes) {
		column := vector.Of(vector.BytesType, vector.Value{Text: string(part)})
		if err := emit(&vector.Batch{Len: 1, Columns: []*vector.Vector{column}}); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func fileBytes(rows *vector.Batch, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	if rows.Len != 1 || len(rows.Columns) != 1 || rows.Columns[0].Type.Kind != vector.Bytes {
		return nil, fault.New(fault.Corrupt, "a block of a backup's stream must hold one bytea")
	}
	return []byte(rows.Columns[0].Text(0)), nil
}

func (s *Server) backup(body []byte, r *reply) error {
	if err := parseOptions(body, "").finish(); err != nil {
		return err
	}
	return r.run(nativeEncoding, true, func() (Stats, error) {
		if err := r.Columns(fileFields); err != nil {
			return Stats{}, err
		}
		w := bufio.NewWriterSize(fileWriter(r.Emit), frameBytes)
		stats, err := s.handler.Backup(r.ctx, w)
		if err != nil {
			return stats, err
		}
		return stats, w.Flush()
	})
}

func (s *Server) restore(body []byte, r *reply) error {
	o := parseOptions(body, "")
	replace := o.flag("replace", false)
	if err := o.finish(); err != nil {
		return err
	}
	return s.receive(r, vector.Types(fileFields), func(in *inbound) (Stats, error) {
		return s.handler.Restore(r.ctx, replace, func(ctx context.Context) ([]byte, error) { return fileBytes(in.next(ctx)) })
	})
}

// Backup writes a backup, which is whole only if it returns no error.
func (c *Client) Backup(ctx context.Context, w io.Writer) (Stats, error) {
	frames, err := c.request(ctx, subjects.Backup, map[string]any{})
	if err != nil {
		return Stats{}, err
	}
	result := newResult(ctx, frames)
	defer result.Close()
	for {
		data, err := fileBytes(result.Next())
		if errors.Is(err, io.EOF) {
			return result.Stats, nil
		} else if err != nil {
			return Stats{}, err
		}
		if _, err := w.Write(data); err != nil {
			return Stats{}, err
		}
	}
}

// Restore sends a backup.
func (c *Client) Restore(ctx context.Context, backup io.Reader, replace bool) (Stats, error) {
	frames, err := c.request(ctx, subjects.Restore, map[string]any{"replace": replace})
	if err != nil {
		return Stats{}, err
	}
	return c.deliver(ctx, frames, func(_ context.Context, send func(Chunk) error) error {
		w := fileWriter(func(rows *vector.Batch) error {
			chunk, err := NewChunk(rows)
			if err != nil {
				return err
			}
			return send(chunk)
		})
		// Hiding WriteTo makes a file use the buffer.
		_, err := io.CopyBuffer(w, struct{ io.Reader }{backup}, make([]byte, frameBytes))
		return err
	})
}
