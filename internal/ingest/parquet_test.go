package ingest

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/joinbus/joinbus/internal/output"
	"github.com/joinbus/joinbus/internal/vector"
)

// parquetOf converts a small text file.
func parquetOf(t testing.TB, columns, text string) string {
	t.Helper()
	in, err := Open(t.Context(), []Source{{Reader: strings.NewReader(text)}}, Options{Columns: columnsOf(t, columns)})
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	var file strings.Builder
	w, err := output.NewWriter("parquet", &file, in.Fields())
	if err != nil {
		t.Fatal(err)
	}
	err = Read(t.Context(), in, func(b *vector.Batch) (int, error) { return 0, w.Write(b) }, func(int) error { return nil })
	if err = errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestParquet(t *testing.T) {
	const schema = "a boolean, b smallint, c real, d decimal(5,2), e decimal(18,2), f decimal(38,1), g text, h bytea, i date, j timestamp, k timestamptz, l time"
	// In Thrift's compact protocol: the two annotations of a string, and as many bytes for only the logical type number 60.
	const stringType, futureType = "\x25\x00\x4c\x1c\x00\x00", "\x6c\x0c\xf8\x00\x00\x00"
	ints, nested := parquetOf(t, "n int", "n,s\n1,007\n,x\n"), parquetOf(t, "", `{"o":{"a":[{"x":1},null],"b":"s"}}{"o":{"a":[]}}{}`)
	check(t, []example{
		{
			name: "every type", schema: schema,
			file: parquetOf(t, schema, "a,b,c,d,e,f,g,h,i,j,k,l\n,,,,,,,,,,,\n"+
				`true,-2,0.1,-1.5,2.25,-123456789012345678901234.5,é,\x00ff,1900-01-01,9999-12-31 23:59:59.999999,2024-01-01 00:00Z,12:30`),
			rows: `[null,null,null,null,null,null,null,null,null,null,null,null],[true,-2,0.1,-1.50,2.25,-123456789012345678901234.5,"é","\\x00ff",` +
				`"1900-01-01","9999-12-31T23:59:59.999999","2024-01-01T00:00:00Z","12:30:00"]`,
		},
		{name: "nested", file: nested, rows: `[{"a":[{"x":1},null],"b":"s"}],[{"a":[],"b":null}],[null]`},
		{name: "no rows", file: parquetOf(t, "n int", "n\n"), schema: "n integer"},
		{name: "with CSV", file: ints, more: []string{"N,z\n0.5,1\n"}, schema: "n decimal(18,1), s text, z bigint", rows: `[1.0,"007",null],[null,"x",null],[0.5,null,1]`},
		{name: "structs by name", file: nested, more: []string{`{"o":{"c":1,"b":"t"}}`},
			rows: `[{"a":[{"x":1},null],"b":"s","c":null}],[{"a":[],"b":null,"c":null}],[null],[{"a":null,"b":"t","c":1}]`},
		{name: "into a table", file: ints, table: "n bigint", schema: "n bigint, s text", rows: `[1,"007"],[null,"x"]`},
		{name: "wrong type", file: ints, table: "s int", failure: `f1: row 2: column "s": "x" is not a value of type integer`},
		{name: "NOT NULL", file: ints, table: "n int NOT NULL, s text", failure: `f1: row 2: column "n": there is no value`},
		{name: "a logical type of the future", file: strings.Replace(ints, stringType, futureType, 1), schema: "n integer, s bytea", rows: `[1,"\\x303037"],[null,"\\x78"]`},
		{name: "cut short", file: ints[:len(ints)-9], failure: "cannot read the file as Parquet"},
	})
}

func TestParquetByRowGroupAndColumn(t *testing.T) {
	const rows = 200_000
	text := []byte("n,skipped,s\n")
	for i := range rows {
		text = fmt.Appendf(text, "%d,,s%d\n", i, i%7)
	}
	file := strings.NewReader(parquetOf(t, "", string(text)))
	p, err := OpenParquet(file, file.Size())
	if err != nil || p.RowGroups() < 2 {
		t.Fatalf("error %v, or too few row groups", err)
	}
	var next int64
	for group := range p.RowGroups() {
		err := p.Read(t.Context(), group, []int{2, 0}, func(batch *vector.Batch) error {
			texts, ints := batch.Columns[0], batch.Columns[1].Ints
			for row := range batch.Len {
				if texts.Dict == nil || ints[row] != next || texts.Text(row) != "s"+string(rune('0'+next%7)) {
					return fmt.Errorf("row %d is wrong or not coded", next)
				}
				next++
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if next != rows {
		t.Errorf("got %d rows", next)
	}
}
