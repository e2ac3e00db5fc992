package store

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/fuzztest"
	"github.com/joinbus/joinbus/internal/vector"
)

func FuzzBlockFile(f *testing.F) {
	var schema catalog.Schema
	schema.Add(catalog.Field{Name: "xs", Type: vector.ListOf(vector.IntegerType)})
	header, err := encodeHeader(&schema)
	must(f, err)
	body := block.Encode(&vector.Batch{Len: 1, Columns: []*vector.Vector{vector.Of(schema.Fields[0].Type, vector.Value{Items: []vector.Value{{Int: 1}}})}})
	f.Add(header[layoutAt:], body)
	f.Add(slices.Concat(header, body), body)
	schema.Fields[0].Type.Fields = nil
	bare, err := encodeHeader(&schema)
	must(f, err)
	f.Add(bare[layoutAt:], body)
	f.Fuzz(func(t *testing.T, layout, body []byte) {
		sealed := binary.LittleEndian.AppendUint32(slices.Clone(header[:lengthAt]), uint32(len(layout)))
		sealed = binary.LittleEndian.AppendUint32(sealed, crc32.ChecksumIEEE(layout))
		for _, data := range [][]byte{layout, slices.Concat(sealed, layout, body)} {
			fuzztest.Decode(t, len(data), func() error {
				var opened file
				err := opened.parse(data)
				for i := 0; err == nil && i < len(opened.Fields); i++ {
					_, err = opened.column(&catalog.Field{ID: opened.Fields[i], Type: opened.Types[i]})
				}
				return err
			})
		}
	})
}
