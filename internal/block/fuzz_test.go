package block

import (
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"testing"

	"github.com/joinbus/joinbus/internal/fuzztest"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/internal/vector/vectortest"
)

func FuzzBlock(f *testing.F) {
	for i, column := range randomBatch(rand.New(rand.NewPCG(5, 5)), 12, 3).Columns {
		var w writer
		w.column(column)
		f.Add(w.data, uint8(i), uint32(column.Len))
		f.Add(EncodeTransient(&vector.Batch{Len: column.Len, Columns: []*vector.Vector{column}}), uint8(i), uint32(MaxRows))
	}
	f.Fuzz(func(t *testing.T, data []byte, kind uint8, rows uint32) {
		// The bytes are a whole block, and then the one column of a block that claims that many rows.
		header := binary.AppendUvarint(append(binary.AppendUvarint([]byte{version}, uint64(rows)), 1), uint64(len(data)))
		header = binary.LittleEndian.AppendUint32(header, crc32.Checksum(data, castagnoli))
		header = binary.LittleEndian.AppendUint32(header, crc32.Checksum(header, castagnoli))
		for _, encoded := range [][]byte{data, append(header, data...)} {
			fuzztest.Decode(t, len(encoded), func() error {
				_, err := Decode(encoded, []vector.Type{vectortest.Types[int(kind)%len(vectortest.Types)]})
				return err
			})
		}
	})
}
