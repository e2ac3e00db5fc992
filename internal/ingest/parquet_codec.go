package ingest

import (
	"encoding/binary"
	"errors"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/zstd"
)

// The Parquet library lacks two things that files from the Hadoop family need, and trusts the sizes in compressed pages.
func init() {
	if own, err := compress.GetCodec(compress.Codecs.Zstd); err == nil {
		compress.RegisterCodec(compress.Codecs.Zstd, zstdCodec{own})
	}
	if snappy, err := compress.GetCodec(compress.Codecs.Snappy); err == nil {
		compress.RegisterCodec(compress.Codecs.Snappy, snappyCodec{snappy})
	}
	if raw, err := compress.GetCodec(compress.Codecs.Lz4Raw); err == nil {
		compress.RegisterCodec(compress.Codecs.Lz4, hadoopLZ4{raw})
	}
}

var errPageSize = errors.New("a page claims to unpack to more than its header says")

// snappyCodec accepts no bytes at all for a page whose values are all NULL, and allocates nothing for a larger size than the page's.
type snappyCodec struct{ compress.Codec }

func (c snappyCodec) DecodeWithError(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	if size, _ := binary.Uvarint(src); size > uint64(len(dst)) {
		return nil, errPageSize
	}
	return compress.Decode(c.Codec, dst, src)
}

// zstdCodec unpacks no more than the page's size.
type zstdCodec struct{ compress.Codec }

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

func (zstdCodec) DecodeWithError(dst, src []byte) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	return decoder.DecodeAll(src, dst[:0])
}

// hadoopLZ4 reads blocks that each follow their two sizes, or the one bare block that some writers gave the same name.
type hadoopLZ4 struct{ compress.Codec }

func (c hadoopLZ4) DecodeWithError(dst, src []byte) ([]byte, error) {
	const header = 8
	for in, out := src, dst; len(in) >= header; {
		plain, packed := int(binary.BigEndian.Uint32(in)), int(binary.BigEndian.Uint32(in[4:]))
		if plain > len(out) || packed > len(in)-header {
			break
		}
		if block, err := compress.Decode(c.Codec, out[:plain], in[header:header+packed]); err != nil || len(block) != plain {
			break
		}
		if in, out = in[header+packed:], out[plain:]; len(in) == 0 {
			return dst[:len(dst)-len(out)], nil
		}
	}
	return compress.Decode(c.Codec, dst, src)
}
