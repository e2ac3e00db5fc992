// Package block is the one column format, for stored blocks and for rows on the
// wire. It is read where it lies, so a mapped file needs no decoding, and
// filters run on its narrow values.
//
// Numbers are little-endian; "var" is a varint.
//
//	block   version:u8 rows:var columns:var (size:var crc32c:u32)* crc32c:u32 column*
//	column  flags:u8 [one byte a row, 1 for NULL] body
//	body    integers  packed [packed upper halves]
//	        doubles   8 bytes a row
//	        text      strings | packed-codes entries:var strings
//	        list      packed-offsets column
//	        struct    column*
//	strings packed-offsets bytes
//	packed  min:var max:var (value-min)* [(min max) of each zone, less min]
//
// A packed value takes the fewest of 1, 2, 4 or 8 bytes that hold max-min. Types
// are not recorded: the catalog or the plan knows them.
package block

import (
	"encoding/binary"
	"hash/crc32"
	"sync"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

const version = 1

// MaxRows is the most rows in a block.
const MaxRows = 1 << 24

// ZoneRows is how many rows share one recorded minimum and maximum.
const ZoneRows = vector.BatchRows

const (
	hasNulls = 1 << iota
	hasHigh
	hasDict
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Block is encoded columns, each checked when it is first used.
type Block struct {
	rows    int
	columns []lazyColumn
}

type lazyColumn struct {
	t        vector.Type
	data     []byte
	checksum uint32

	once   sync.Once
	column *Column
	err    error
}

// Encode returns the batch as a block. It must have at most MaxRows rows.
func Encode(batch *vector.Batch) []byte { return encode(nil, batch, false) }

// EncodeTransient is Encode for rows that stay within a query. It keeps small dictionaries
// whole, with strings of rows that are gone, so that the reader finds them among those it knows.
func EncodeTransient(batch *vector.Batch) []byte { return encode(nil, batch, true) }

// AppendTransient appends what EncodeTransient returns.
func AppendTransient(out []byte, batch *vector.Batch) []byte { return encode(out, batch, true) }

func encode(out []byte, batch *vector.Batch, transient bool) []byte {
	w := writers.Get().(*writer)
	defer writers.Put(w)
	w.data, w.transient = w.data[:0], transient
	header := binary.AppendUvarint([]byte{version}, uint64(batch.Len))
	header = binary.AppendUvarint(header, uint64(len(batch.Columns)))
	for _, column := range batch.Columns {
		start := len(w.data)
		w.column(column)
		header = binary.AppendUvarint(header, uint64(len(w.data)-start))
		header = binary.LittleEndian.AppendUint32(header, crc32.Checksum(w.data[start:], castagnoli))
	}
	header = binary.LittleEndian.AppendUint32(header, crc32.Checksum(header, castagnoli))
	if out == nil {
		return append(header[:len(header):len(header)], w.data...)
	}
	return append(append(out, header...), w.data...)
}

// Open reads a block's directory. The block and its strings point into data.
func Open(data []byte, types []vector.Type) (*Block, error) {
	r := reader{data: data}
	if got := r.byte(); got != version {
		return nil, fault.New(fault.Corrupt, "a block has format version %d; this release reads version %d", got, version)
	}
	b := &Block{rows: r.count(MaxRows), columns: make([]lazyColumn, len(types))}
	r.require(r.count(len(types)) == len(types))
	sizes := make([]int, len(types))
	for i := range types {
		sizes[i], b.columns[i].checksum = r.count(len(data)), r.uint32()
	}
	checksum := crc32.Checksum(data[:len(data)-len(r.data)], castagnoli)
	r.require(r.uint32() == checksum)
	for i, t := range types {
		b.columns[i].t, b.columns[i].data = t, r.bytes(sizes[i])
	}
	if r.failed || len(r.data) > 0 {
		return nil, fault.New(fault.Corrupt, "a block's directory is damaged or does not match its %d columns", len(types))
	}
	return b, nil
}

// Rows returns the number of rows.
func (b *Block) Rows() int { return b.rows }

// Column returns one column. It is safe for concurrent use.
func (b *Block) Column(i int) (*Column, error) {
	lazy := &b.columns[i]
	lazy.once.Do(func() {
		if crc32.Checksum(lazy.data, castagnoli) != lazy.checksum {
			lazy.err = fault.New(fault.Corrupt, "column %d of a block fails its checksum", i+1)
			return
		}
		r := reader{data: lazy.data}
		lazy.column = r.column(lazy.t, b.rows)
		if r.failed || len(r.data) > 0 {
			lazy.column, lazy.err = nil, fault.New(fault.Corrupt, "column %d of a block is not a valid %s", i+1, lazy.t)
		}
	})
	return lazy.column, lazy.err
}

// Decode returns every row of a block, whose strings point into data.
func Decode(data []byte, types []vector.Type) (*vector.Batch, error) {
	b, err := Open(data, types)
	if err != nil {
		return nil, err
	}
	all := make([]int, len(types))
	for i := range all {
		all[i] = i
	}
	return b.Decode(all)
}

// Decode returns every row of the given columns.
func (b *Block) Decode(columns []int) (*vector.Batch, error) {
	batch := &vector.Batch{Len: b.rows, Columns: make([]*vector.Vector, len(columns))}
	for i, position := range columns {
		column, err := b.Column(position)
		if err != nil {
			return nil, err
		}
		batch.Columns[i] = column.Vector()
	}
	return batch, nil
}

// FromVector returns v as an encoded column.
func FromVector(v *vector.Vector) *Column {
	var w writer
	w.column(v)
	r := reader{data: w.data}
	return r.column(v.Type, v.Len)
}
