package ingest

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// The numbers of fields in Parquet's Thrift definitions.
const (
	schemaField     = 2 // of FileMetaData
	typeLengthField = 2 // of SchemaElement
	childrenField   = 5
	logicalField    = 10
	newestLogical   = 18 // of LogicalType: the last that the library knows
)

const (
	// maxSchemaDepth allows for the two groups that spell one list.
	maxSchemaDepth = 2*vector.MaxNesting + 2
	// maxFixedLength bounds a fixed-length value, for which even a NULL takes room.
	maxFixedLength = 8 << 10
)

// readFooter looks at the schema before the library does, which allocates whatever it claims and recurses without limit.
func readFooter(content *io.SectionReader) (*metadata.FileMetaData, error) {
	var tail [8]byte
	if _, err := content.ReadAt(tail[:], content.Size()-8); err != nil || string(tail[4:]) != "PAR1" {
		return nil, nil //nolint:nilerr // the library refuses such a file, and says why
	}
	size := int64(binary.LittleEndian.Uint32(tail[:]))
	if size > content.Size()-8 {
		return nil, errors.New("its footer is longer than the file")
	}
	footer := make([]byte, size)
	if _, err := content.ReadAt(footer, content.Size()-8-size); err != nil {
		return nil, err
	}
	unread := &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(footer)}
	f := footerReader{context.Background(), thrift.NewTCompactProtocolConf(unread, nil), footer, unread}
	err := f.fields(func(id int16, kind thrift.TType) error {
		if id == schemaField && kind == thrift.LIST {
			return f.checkSchema()
		}
		return f.Skip(f.ctx, kind)
	})
	if err != nil {
		return nil, err
	}
	parsed, err := metadata.NewFileMetaData(footer, nil)
	if err == nil {
		parsed.SetSourceFileSize(content.Size())
	}
	return parsed, err
}

type footerReader struct {
	ctx context.Context // which the protocol wants, and does not use
	*thrift.TCompactProtocol
	footer []byte
	unread *thrift.TMemoryBuffer
}

// fields calls read for each field of a struct.
func (f footerReader) fields(read func(id int16, kind thrift.TType) error) error {
	_, err := f.ReadStructBegin(f.ctx)
	for err == nil {
		var kind thrift.TType
		var id int16
		if _, kind, id, err = f.ReadFieldBegin(f.ctx); err == nil && kind == thrift.STOP {
			return f.ReadStructEnd(f.ctx)
		} else if err == nil {
			err = read(id, kind)
		}
	}
	return err
}

func (f footerReader) checkSchema() error {
	_, elements, err := f.ReadListBegin(f.ctx)
	var open []int32 // the children that each enclosing group still lacks
	for left := elements - 1; left >= 0 && err == nil; left-- {
		var length, children int32
		err = f.fields(func(id int16, kind thrift.TType) (err error) {
			switch {
			case id == typeLengthField && kind == thrift.I32:
				length, err = f.ReadI32(f.ctx)
			case id == childrenField && kind == thrift.I32:
				children, err = f.ReadI32(f.ctx)
			case id == logicalField && kind == thrift.STRUCT:
				err = f.hideNewLogicalType()
			default:
				err = f.Skip(f.ctx, kind)
			}
			return err
		})
		for len(open) > 0 && open[len(open)-1] == 0 {
			open = open[:len(open)-1]
		}
		if len(open) > 0 {
			open[len(open)-1]--
		}
		switch open = append(open, children); {
		case children < 0 || int(children) > left:
			return errors.New("a group of its schema has more members than the schema has")
		case len(open) > maxSchemaDepth:
			return fault.New(fault.TooLarge, "the file's columns nest deeper than the limit of %d", vector.MaxNesting)
		case length > maxFixedLength:
			return fault.New(fault.TooLarge, "a column has fixed-length values of %d bytes, and the limit is %d", length, maxFixedLength)
		}
	}
	return err
}

// hideNewLogicalType leaves a column with only its physical type, as the format asks, where the library would
// refuse the file. It raises the number of the field, in the high half of its header, to one that is skipped.
func (f footerReader) hideNewLogicalType() error {
	const raise, structType = 5 << 4, 0x0c
	header := &f.footer[len(f.footer)-f.unread.Len()-1]
	return f.fields(func(id int16, kind thrift.TType) error {
		if id > newestLogical && *header&0x0f == structType {
			*header += raise
		}
		return f.Skip(f.ctx, kind)
	})
}
