package block

import (
	"math/rand/v2"
	"testing"

	"github.com/joinbus/joinbus/internal/vector"
)

// BenchmarkScanKernels times one zone of four-byte keys, of which a twentieth pass.
func BenchmarkScanKernels(b *testing.B) {
	const rows, keys = 64 * ZoneRows, 2_000_000
	random, v, set := rand.New(rand.NewPCG(1, 1)), vector.New(vector.BigIntType), vector.NewBitmap(vector.Bounds{Max: keys})
	for range rows {
		v.AppendValue(vector.Value{Int: random.Int64N(keys)})
	}
	for range keys / 20 {
		set.Add(random.Int64N(keys))
	}
	column, kept := FromVector(v), make([]int32, ZoneRows)
	for name, kernel := range map[string]func(Rows){
		"read":    func(zone Rows) { column.Read(v, zone) },
		"between": func(zone Rows) { column.Packed().Between(0, keys/20, zone, kept) },
		"within":  func(zone Rows) { column.Packed().Within(set, zone, kept) },
	} {
		b.Run(name, func(b *testing.B) {
			for from := 0; b.Loop(); from = (from + ZoneRows) % rows {
				kernel(Rows{From: from, To: from + ZoneRows})
			}
		})
	}
}
