package backup

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/fuzztest"
	"github.com/joinbus/joinbus/internal/vector"
)

var oneRow = block.Encode(&vector.Batch{Len: 1, Columns: []*vector.Vector{vector.Of(vector.BigIntType, vector.Value{Int: 7})}})

func sample() *Manifest {
	table := func(name string, rows int64) Table {
		return Table{Name: name, Rows: rows, Columns: []Column{{Field: vector.Field{Name: "id", Type: vector.BigIntType}}}, Defaults: oneRow, Key: []int{0}}
	}
	m := &Manifest{Tables: []Table{table("a", 2), table("empty", 0), table("b", 1)}}
	m.Tables[0].Indexes = []Index{{Name: "by_id", Keys: []catalog.Path{{Field: 1}}}}
	return m
}

func encoded(m *Manifest) []byte {
	data, _ := envelope.Marshal(m)
	return data
}

// sealed returns a backup whose checksums are right, whatever its records hold.
func sealed(records ...[]byte) []byte {
	var file bytes.Buffer
	w, _ := begin(&file)
	for _, record := range append(records, nil) {
		_ = w.record(record, maxBlock) // a buffer takes any write
	}
	return file.Bytes()
}

func countRows(file []byte) (rows []int, err error) {
	r, err := NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	rows = make([]int, len(r.Tables))
	for i := range r.Tables {
		batch, err := r.Next(&r.Tables[i])
		for ; err == nil; batch, err = r.Next(&r.Tables[i]) {
			rows[i] += batch.Len
		}
		if !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	return rows, r.Close()
}

func refused(err error) bool {
	return err != nil && (fault.From(err).Code == fault.Corrupt || fault.From(err).Code == fault.Invalid)
}

func TestAnyCutOrChangeIsRefused(t *testing.T) {
	var out bytes.Buffer
	w, err := NewWriter(&out, sample())
	if err = errors.Join(err, w.Block(oneRow), w.Block(oneRow)); err != nil || w.Close() == nil {
		t.Fatalf("a backup that lacks a row was closed, or: %v", err)
	}
	if err := errors.Join(w.Block(oneRow), w.Close()); err != nil {
		t.Fatal(err)
	}
	file := out.Bytes()
	if rows, err := countRows(file); err != nil || !slices.Equal(rows, []int{2, 0, 1}) {
		t.Fatalf("got %v, %v", rows, err)
	}
	for at := range file {
		changed := slices.Clone(file)
		changed[at] ^= 1 << (at % 8)
		for what, damaged := range map[string][]byte{"cut": file[:at], "changed": changed} {
			if _, err := countRows(damaged); !refused(err) {
				t.Errorf("%s at %d: got %v", what, at, err)
			}
		}
	}
}

func TestImpossibleManifestsAreRefused(t *testing.T) {
	for message, spoil := range map[string]func(*Table){
		"only 1 of the 2 rows": func(t *Table) { t.Rows++ },
		"out of place":         func(t *Table) { t.Rows-- },
		"used twice":           func(t *Table) { t.Name = "by_id" },
		"name of a table":      func(t *Table) { t.Name = "" },
		"table lacks":          func(t *Table) { t.Key = []int{1} },
		"this release knows":   func(t *Table) { t.Columns[0].Field.Type.Kind = vector.List },
		"does not fit":         func(t *Table) { t.Indexes = []Index{{Name: "x", Keys: []catalog.Path{{Field: 1, Opened: -1}}}} },
	} {
		m := sample()
		spoil(&m.Tables[2])
		if _, err := countRows(sealed(encoded(m), oneRow, oneRow, oneRow)); !refused(err) || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want %q", err, message)
		}
	}
}

func FuzzBackup(f *testing.F) {
	f.Add(encoded(sample()), oneRow)
	f.Add(sealed(encoded(sample()), oneRow, oneRow, oneRow), []byte{})
	f.Fuzz(func(t *testing.T, manifest, rows []byte) {
		for _, file := range [][]byte{manifest, sealed(manifest, rows, rows, rows)} {
			fuzztest.Decode(t, len(file), func() error {
				_, err := countRows(file)
				return err
			})
		}
	})
}
