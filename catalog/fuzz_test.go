package catalog

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"testing"

	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fuzztest"
	"github.com/joinbus/joinbus/internal/vector"
)

func seedRecord() ([]byte, error) {
	t := Table{Name: "t", Shards: 2, Rows: 1, Schema: Schema{Key: []int{0}}}
	t.Add(Field{Name: "id", Type: vector.BigIntType})
	t.Add(Field{Name: "tags", Type: vector.ListOf(vector.TextType), Default: &vector.Value{Items: []vector.Value{{Text: "a"}}}})
	meter := NewMeter(&t.Schema)
	rows := &vector.Batch{Len: 1, Columns: []*vector.Vector{vector.Of(vector.BigIntType, vector.Value{Int: 7}), vector.Of(t.Fields[1].Type, *t.Fields[1].Default)}}
	b := meter.Measure(BlockID{Shard: 1}, rows, 1)
	sketches, err := meter.Sketches()
	data, encodingErr := envelope.Marshal(tableRecord{t, contents{Manifest: manifest{Blocks: []Block{b}}, Summary: b.Summary, Sketches: sketches}})
	return data, errors.Join(err, encodingErr)
}

func FuzzRecord(f *testing.F) {
	seed, err := seedRecord()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, body []byte) {
		data := append([]byte{formatVersion}, body...)
		data = binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
		fuzztest.Decode(t, len(data), func() error {
			_, rawErr := unseal[head](body)
			_, directoryErr := unseal[directory](data)
			_, pageErr := unseal[manifest](data)
			return errors.Join(rawErr, directoryErr, pageErr)
		})
		fuzztest.Decode(t, len(data), func() error {
			record, err := unseal[tableRecord](data)
			if err != nil {
				return err
			}
			table, err := record.table(nil)
			if err != nil || len(table.Manifest.Pages) > 0 { // which only a store has
				return err
			}
			for field := 0; field < len(table.Fields) && err == nil; field++ {
				tests := []Predicate{{Field: field, Test: Greater, Values: []vector.Value{{Int: 1}}}}
				table.Profile(field)
				table.Selectivity(tests)
				table.Part(field, 1)
				_, err = table.Survey(t.Context(), Question{Predicates: tests})
			}
			if err == nil {
				_, err = MergeSketches(&table.Schema, table.Sketches, table.Sketches)
			}
			return err
		})
	})
}
