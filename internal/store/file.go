package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/edsrzf/mmap-go"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/disk"
	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// A block file is
//
//	"JBUS" version:u8 length:u32 crc32:u32 layout block
//
// where layout is msgpack of that length and checksum. Numbers are little-endian.
const (
	magic       = "JBUS"
	fileVersion = 1
	lengthAt    = len(magic) + 1
	checksumAt  = lengthAt + 4
	layoutAt    = checksumAt + 4
)

// layout says which fields a file stores, and as what types.
type layout struct {
	Fields []catalog.FieldID
	Types  []vector.Type
}

func encodeHeader(schema *catalog.Schema) ([]byte, error) {
	l := layout{Types: schema.Types()}
	for _, field := range schema.Fields {
		l.Fields = append(l.Fields, field.ID)
	}
	encoded, err := envelope.Marshal(l)
	header := binary.LittleEndian.AppendUint32(append([]byte(magic), fileVersion), uint32(len(encoded)))
	header = binary.LittleEndian.AppendUint32(header, crc32.ChecksumIEEE(encoded))
	return append(header, encoded...), err
}

func writeFile(path string, header, body []byte) error {
	return addToFile(path, os.O_CREATE|os.O_EXCL, header, body)
}

func addToFile(path string, flag int, header, body []byte) error {
	if err := disk.Admit(filepath.Dir(path), len(header)+len(body)); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|flag, 0o600)
	if err != nil {
		return err
	}
	if _, err = f.Write(header); err == nil {
		_, err = f.Write(body)
		startWriteback(f)
	}
	return errors.Join(err, f.Close())
}

// file is an opened block file.
type file struct {
	layout
	block  *block.Block
	mapped mmap.MMap // nil if it was read
	heap   int64
	path   string
	info   os.FileInfo

	// Guarded by the cache.
	users    int
	lastUsed uint64
	evicted  bool
}

func openFile(path string, mapFrom int64) (*file, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return nil, err
	}
	f := &file{path: path, info: info}
	var data []byte
	if info.Size() >= mapFrom {
		f.mapped, err = mmap.Map(source, mmap.RDONLY, 0)
		data = f.mapped
	} else {
		data, f.heap = make([]byte, info.Size()), info.Size()
		_, err = io.ReadFull(source, data)
	}
	if err != nil {
		return nil, err
	}
	if err := f.parse(data); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *file) parse(data []byte) error {
	damaged := fault.New(fault.Corrupt, "its header is damaged")
	if len(data) < layoutAt || !bytes.HasPrefix(data, []byte(magic)) {
		return damaged
	}
	if version := data[len(magic)]; version != fileVersion {
		return fault.New(fault.Corrupt, "it has format version %d; this release reads version %d", version, fileVersion)
	}
	length, rest := binary.LittleEndian.Uint32(data[lengthAt:]), data[layoutAt:]
	if int64(length) > int64(len(rest)) || crc32.ChecksumIEEE(rest[:length]) != binary.LittleEndian.Uint32(data[checksumAt:]) ||
		envelope.Unmarshal(rest[:length], &f.layout) != nil || len(f.Fields) != len(f.Types) || block.CheckTypes(f.Types) != nil {
		return damaged
	}
	var err error
	f.block, err = block.Open(rest[length:], f.Types)
	return err
}

// stale reports whether a mapped file has been changed, cut or deleted since its checksums may have been tested.
func (f *file) stale() bool {
	if f.mapped == nil {
		return false
	}
	info, err := os.Stat(f.path)
	return err != nil || info.Size() != f.info.Size() || !info.ModTime().Equal(f.info.ModTime())
}

func (f *file) close() {
	if f.mapped != nil {
		_ = f.mapped.Unmap() // fails only for a region that is not mapped
	}
}

// column returns a field as the table now has it.
func (f *file) column(field *catalog.Field) (*block.Column, error) {
	at, stored := slices.BinarySearch(f.Fields, field.ID)
	if !stored {
		return block.FromVector(vector.Repeat(field.Type, field.DefaultValue(), f.block.Rows())), nil
	}
	column, err := f.block.Column(at)
	// A longer integer, say, is encoded as a short one is.
	if from := f.Types[at]; err != nil || from.Equal(field.Type) || len(from.Fields) == 0 && from.Comparable(field.Type) {
		return column, err
	}
	converted, err := Convert(column.Vector(), field.Type)
	if err != nil {
		return nil, err
	}
	return block.FromVector(converted), nil
}
