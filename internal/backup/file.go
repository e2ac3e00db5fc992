// Package backup is the format of a backup: every table's definition, and then
// its rows. It knows nothing of nodes or shards, so any cluster can take it in.
//
//	backup  "JBBACKUP" version:u8 record(manifest) record(block)* record(nothing)
//	record  length:u32 crc32c:u32 payload crc32c:u32
//
// Numbers are little-endian. Each checksum covers every byte before it but the
// checksums, so a record that is lost, repeated or moved is noticed too. The
// manifest is msgpack. The blocks hold the rows of its tables, in its order.
package backup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

const (
	magic   = "JBBACKUP"
	version = 1

	maxManifest = 64 << 20
	// maxBlock leaves room for one very long row. Other blocks are a few MiB.
	maxBlock = 1 << 30
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// cursor follows blocks through the tables of a manifest.
type cursor struct {
	tables []Table // those that still lack rows, the first of which has taken some
	taken  int64
}

// table returns the one that the next block belongs to, or nil if all are complete.
func (c *cursor) table() *Table {
	for len(c.tables) > 0 && c.taken == c.tables[0].Rows {
		c.tables, c.taken = c.tables[1:], 0
	}
	if len(c.tables) == 0 {
		return nil
	}
	return &c.tables[0]
}

// take counts a block, and returns the types of its columns.
func (c *cursor) take(encoded []byte) ([]vector.Type, error) {
	t := c.table()
	if t == nil {
		return nil, fault.New(fault.Corrupt, "the backup has more rows than its tables")
	}
	types := vector.Types(t.Fields())
	b, err := block.Open(encoded, types)
	if err != nil {
		return nil, fmt.Errorf("the backup of table %q: %w", t.Name, err)
	}
	if c.taken += int64(b.Rows()); c.taken > t.Rows {
		return nil, fault.New(fault.Corrupt, "the backup has more than the %d rows of table %q", t.Rows, t.Name)
	}
	return types, nil
}

func (c *cursor) finish() error {
	if t := c.table(); t != nil {
		return fault.New(fault.Corrupt, "the backup has only %d of the %d rows of table %q", c.taken, t.Rows, t.Name)
	}
	return nil
}

// Writer writes a backup.
type Writer struct {
	cursor
	w   io.Writer
	sum uint32
}

// NewWriter begins a backup of the manifest's tables.
func NewWriter(w io.Writer, manifest *Manifest) (*Writer, error) {
	encoded, err := envelope.Marshal(manifest)
	if err != nil {
		return nil, err
	}
	writer, err := begin(w)
	if err != nil {
		return nil, err
	}
	writer.tables = manifest.Tables
	return writer, writer.record(encoded, maxManifest)
}

func begin(w io.Writer) (*Writer, error) {
	head := append([]byte(magic), version)
	_, err := w.Write(head)
	return &Writer{w: w, sum: crc32.Checksum(head, castagnoli)}, err
}

// Block adds rows of the first table that lacks some.
func (w *Writer) Block(encoded []byte) error {
	if _, err := w.take(encoded); err != nil {
		return err
	}
	return w.record(encoded, maxBlock)
}

// Close ends the backup, unless rows are missing.
func (w *Writer) Close() error {
	if err := w.finish(); err != nil {
		return err
	}
	return w.record(nil, 0)
}

func (w *Writer) record(payload []byte, limit int) error {
	if len(payload) > limit {
		return fault.New(fault.TooLarge, "a part of the backup is larger than the limit of %d MiB", limit>>20)
	}
	for _, part := range [][]byte{binary.LittleEndian.AppendUint32(nil, uint32(len(payload))), payload} {
		w.sum = crc32.Update(w.sum, castagnoli, part)
		if _, err := w.w.Write(part); err != nil {
			return err
		}
		if err := binary.Write(w.w, binary.LittleEndian, w.sum); err != nil {
			return err
		}
	}
	return nil
}

// Reader reads a backup, and trusts none of it.
type Reader struct {
	Manifest
	cursor
	r   io.Reader
	sum uint32
	at  int64
}

// NewReader reads as far as the manifest.
func NewReader(r io.Reader) (*Reader, error) {
	head, err := io.ReadAll(io.LimitReader(r, int64(len(magic))+1))
	switch {
	case err != nil:
		return nil, err
	case len(head) <= len(magic) || !bytes.HasPrefix(head, []byte(magic)):
		return nil, fault.New(fault.Invalid, "this is not a joinbus backup; if it is a compressed one, unpack it first")
	case head[len(magic)] != version:
		return nil, fault.New(fault.Corrupt, "the backup has format version %d; this release reads version %d", head[len(magic)], version)
	}
	reader := &Reader{r: r, sum: crc32.Checksum(head, castagnoli), at: int64(len(head))}
	encoded, err := reader.record(maxManifest)
	if err != nil {
		return nil, err
	}
	if err = envelope.Unmarshal(encoded, &reader.Manifest); err == nil {
		err = reader.check()
	}
	if err != nil {
		return nil, fault.New(fault.Corrupt, "the backup's list of tables is damaged: %v", err)
	}
	reader.tables = reader.Tables
	return reader, nil
}

// Next returns the next rows of one of the reader's Tables, or io.EOF after its last. The tables must be read in order.
func (r *Reader) Next(t *Table) (*vector.Batch, error) {
	if r.table() != t {
		return nil, io.EOF
	}
	encoded, err := r.record(maxBlock)
	if err != nil {
		return nil, err
	}
	if len(encoded) == 0 {
		return nil, r.finish()
	}
	types, err := r.take(encoded)
	if err != nil {
		return nil, err
	}
	return block.Decode(encoded, types)
}

// Close returns an error unless the backup ends, properly, where the rows did.
func (r *Reader) Close() error {
	if err := r.finish(); err != nil {
		return err
	}
	if _, err := r.record(0); err != nil {
		return err
	}
	extra, err := io.CopyN(io.Discard, r.r, 1)
	if extra > 0 {
		return fault.New(fault.Corrupt, "the backup is damaged: it goes on after its end, at byte %d", r.at)
	} else if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (r *Reader) record(limit uint32) ([]byte, error) {
	header, err := r.checked(4)
	if err != nil {
		return nil, err
	}
	length := binary.LittleEndian.Uint32(header)
	if length > limit {
		return nil, fault.New(fault.Corrupt, "the backup is damaged: at byte %d, a record of %d bytes is out of place", r.at, length)
	}
	return r.checked(int(length))
}

// checked reads bytes and their checksum. Its memory grows only as they arrive.
func (r *Reader) checked(length int) ([]byte, error) {
	const trusted = 8 << 20
	buffer := bytes.NewBuffer(make([]byte, 0, min(length, trusted)+crc32.Size+bytes.MinRead))
	start := r.at
	read, err := io.CopyN(buffer, r.r, int64(length+crc32.Size))
	if r.at += read; errors.Is(err, io.EOF) {
		return nil, fault.New(fault.Corrupt, "the backup is cut short after %d bytes", r.at)
	} else if err != nil {
		return nil, err
	}
	data := buffer.Bytes()
	if r.sum = crc32.Update(r.sum, castagnoli, data[:length]); r.sum != binary.LittleEndian.Uint32(data[length:]) {
		return nil, fault.New(fault.Corrupt, "the backup is damaged: bytes %d to %d fail their checksum", start, r.at)
	}
	return data[:length], nil
}
