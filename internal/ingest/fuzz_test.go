package ingest

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/joinbus/joinbus/internal/fuzztest"
)

func reading(t *testing.T, file string, options Options) func() error {
	return func() error {
		_, err := load(t, []Source{{Name: "f", Reader: strings.NewReader(file)}}, options)
		return err
	}
}

func fuzzText(f *testing.F, format Format, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed, uint8(13))
	}
	f.Fuzz(func(t *testing.T, file string, chunk uint8) {
		fuzztest.Decode(t, len(file), reading(t, file, Options{Format: format, chunkBytes: 1 + int(chunk)}))
	})
}

func FuzzCSV(f *testing.F) {
	fuzzText(f, "csv", "id,name,day,price\n1,\"a \"\"b\"\"\nc\",2026-01-31,1.50\n,,31/01/2026 10:00,1e3\n", "\ufeffsep=;\r\na;b\r\n1,5;true\r\n", "\xff\xfea\x00\t\x00b\x00\n\x00")
}

func FuzzJSON(f *testing.F) {
	fuzzText(f, "json", `{"a": [1, 2.5, null], "b": {"c": "\ud83d\ude00\n", "d": [[true]]}}`+"\n"+`{"a": [], "e": "2026-01-31T00:00:00Z"}`, `[{"a": 1e400}, {"a": "x"}]`)
}

func FuzzParquet(f *testing.F) {
	f.Add(parquetOf(f, "n int, s text, d decimal(30,2), t timestamp", "n,s,d,t\n1,a,1.5,2026-01-31\n,a,,\n"))
	f.Add(parquetOf(f, "", `{"o":{"a":[{"x":1},null],"b":"s"}}{}`))
	f.Fuzz(func(t *testing.T, file string) {
		// A page may claim to unpack to 256 MiB, in each of the few columns that a small file has.
		fuzztest.DecodeWithin(t, 3<<29, reading(t, file, Options{Format: "parquet"}))
	})
}

func TestParquetSchemasThatClaimTooMuch(t *testing.T) {
	// In Thrift's compact protocol: a name, and one number.
	element := func(field byte, number int64) []byte {
		return append(binary.AppendVarint([]byte{0x48, 1, 'a', 0x05, 2 * field}, number), 0)
	}
	for message, schema := range map[string][][]byte{
		"more members": {element(childrenField, 1<<31-1)},
		"fixed-length": {element(childrenField, 1), element(typeLengthField, 1<<31-1)},
		"nest deeper":  bytes.SplitAfterN(bytes.Repeat(element(childrenField, 1), 1000), []byte{0}, 1000),
	} {
		footer := append(binary.AppendUvarint([]byte{0x29, 0xfc}, uint64(len(schema))), bytes.Join(schema, nil)...)
		file := append(binary.LittleEndian.AppendUint32(append([]byte("PAR1"), footer...), uint32(len(footer))), "PAR1"...)
		if _, err := OpenParquet(bytes.NewReader(file), int64(len(file))); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want %q", err, message)
		}
	}
}

func TestParquetPagesUnpackOnlyToTheirSize(t *testing.T) {
	plain := bytes.Repeat([]byte("page"), 1000)
	for _, kind := range []compress.Compression{compress.Codecs.Snappy, compress.Codecs.Zstd, compress.Codecs.Gzip} {
		codec, err := compress.GetCodec(kind)
		if err != nil {
			t.Fatal(err)
		}
		packed := codec.Encode(nil, plain)
		if got, err := compress.Decode(codec, make([]byte, len(plain)), packed); err != nil || !bytes.Equal(got, plain) {
			t.Errorf("%s: got %d bytes, %v", kind, len(got), err)
		}
		if _, err := compress.Decode(codec, make([]byte, 10), packed); err == nil {
			t.Errorf("%s: a page outgrew its header's size", kind)
		}
	}
}
