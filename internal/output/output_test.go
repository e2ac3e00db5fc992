package output

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

func sample() ([]vector.Field, *vector.Batch) {
	type value = vector.Value
	point := vector.StructOf(vector.Field{Name: "x", Type: vector.BytesType})
	null := vector.NullValue
	batch := &vector.Batch{Len: 3, Columns: []*vector.Vector{
		vector.Of(vector.DecimalOf(38, 2), value{High: 1, Int: 1}, value{Int: -5}, null),
		vector.Of(vector.TextType, value{Text: "a,\"b\"\n\x1b[0m"}, value{}, value{Text: "日本"}),
		vector.Of(vector.DoubleType, value{Float: math.NaN()}, value{Float: 0.1}, null),
		vector.Of(vector.TimestampTZType, value{Int: scalar.Hour}, null, null),
		vector.Of(vector.ListOf(point), value{Items: []value{{Items: []value{{Text: "\xff"}}}}}, value{}, null),
	}}
	var fields []vector.Field
	for i, name := range []string{"n", "n", "n_2", "at", "l"} {
		fields = append(fields, vector.Field{Name: name, Type: batch.Columns[i].Type})
	}
	return fields, batch
}

func write(t *testing.T, format string, fields []vector.Field, batch *vector.Batch) string {
	t.Helper()
	var out strings.Builder
	w, err := NewWriter(format, &out, fields)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(w.Write(batch.Slice(0, 1)), w.Write(batch.Slice(1, batch.Len)), w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTextFormats(t *testing.T) {
	fields, batch := sample()
	for format, want := range map[string]string{
		"csv": "n,n,n_2,at,l\n184467440737095516.17,\"a,\"\"b\"\"\n\x1b[0m\"" + `,NaN,1970-01-01 01:00:00+00,"[{""x"":""\\xff""}]"
-0.05,"",0.1,,[]
,日本,,,
`,
		"jsonl": `{"n":184467440737095516.17,"n_3":"a,\"b\"\n\u001b[0m","n_2":"NaN","at":"1970-01-01T01:00:00Z","l":[{"x":"\\xff"}]}
{"n":-0.05,"n_3":"","n_2":0.1,"at":null,"l":[]}
{"n":null,"n_3":"日本","n_2":null,"at":null,"l":null}
`,
		"table": `                    n | n              |  n_2 | at                     | l
----------------------+----------------+------+------------------------+----------------
184467440737095516.17 | a,"b"\n\x1b[0m |  NaN | 1970-01-01 01:00:00+00 | [{"x":"\\xff"}]
                -0.05 |                |  0.1 | NULL                   | []
                 NULL | 日本           | NULL | NULL                   | NULL
`,
	} {
		if got := write(t, format, fields, batch); got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", format, got, want)
		}
	}
}

func TestOnlySpreadsheetsGetFormulasDisarmed(t *testing.T) {
	type value = vector.Value
	fields := []vector.Field{{Name: "@a", Type: vector.TextType}, {Name: "n", Type: vector.BigIntType}}
	batch := &vector.Batch{Len: 4, Columns: []*vector.Vector{
		vector.Of(vector.TextType, value{Text: "=1+1"}, value{Text: "\t-x"}, value{Text: "a=b"}, value{}),
		vector.Of(vector.BigIntType, value{Int: -1}, value{}, value{}, vector.NullValue),
	}}
	for format, want := range map[string]string{
		"csv":         "@a,n\n=1+1,-1\n\t-x,0\na=b,0\n\"\",\n",
		"spreadsheet": "\uFEFF\"'@a\",\"n\"\n\"'=1+1\",-1\n\"'\t-x\",0\n\"a=b\",0\n\"\",\n",
	} {
		if got := write(t, format, fields, batch); got != want {
			t.Errorf("%s: got %q", format, got)
		}
	}
}

func TestLongTableKeepsEveryRow(t *testing.T) {
	const rows = 3 * measuredRows
	batch := &vector.Batch{Len: rows, Columns: []*vector.Vector{vector.Repeat(vector.BigIntType, vector.Value{Int: 42}, rows)}}
	if got := write(t, "table", []vector.Field{{Name: "n", Type: vector.BigIntType}}, batch); got != " n\n--\n"+strings.Repeat("42\n", rows) {
		t.Errorf("got %d bytes, starting %.40q", len(got), got)
	}
}

func TestFramesAreCutBetweenRows(t *testing.T) {
	_, batch := sample()
	whole, _ := AppendJSONRows([]byte("["), batch, 0, math.MaxInt)
	for limit := 1; limit <= len(whole); limit++ {
		frame, next := AppendJSONRows([]byte("["), batch, 0, limit)
		var rows []json.RawMessage
		if err := json.Unmarshal([]byte(string(frame)+"]"), &rows); err != nil || len(rows) != next || len(frame) > limit {
			t.Fatalf("limit %d: %d rows in %s; error %v", limit, next, frame, err)
		}
		if frame, _ = AppendJSONRows(frame, batch, next, math.MaxInt); !bytes.Equal(frame, whole) {
			t.Fatalf("limit %d: resumed to %s", limit, frame)
		}
	}
}

func TestMsgpackRows(t *testing.T) {
	_, batch := sample()
	frame, next := AppendMsgpackRows([]byte{0x93}, batch, 0, math.MaxInt)
	var rows [][]any
	err := msgpack.Unmarshal(frame, &rows)
	const want = "[[184467440737095516.17 a,\"b\"\n\x1b[0m NaN 1970-01-01T01:00:00Z [map[x:[255]]]] [-0.05  0.1 <nil> []] [<nil> 日本 <nil> <nil> <nil>]]"
	if got := fmt.Sprint(rows); err != nil || next != 3 || got != want {
		t.Errorf("got %q, error %v", got, err)
	}
}

func TestArrowStream(t *testing.T) {
	fields, batch := sample()
	stream, err := AppendArrow([]byte("x"), fields, batch)
	if err != nil {
		t.Fatal(err)
	}
	reader, err := ipc.NewReader(bytes.NewReader(stream[1:]))
	if err != nil || !reader.Next() || reader.RecordBatch().Column(1).ValueStr(2) != "日本" || reader.Next() {
		t.Errorf("the stream does not hold the batch; error %v", err)
	}
}

func TestParquetKeepsWhatItHasNoTypeFor(t *testing.T) {
	day, _ := scalar.Parse(vector.IntervalType, "1 day")
	batch := &vector.Batch{Len: 2, Columns: []*vector.Vector{
		vector.Of(vector.IntervalType, vector.NullValue, day), vector.Repeat(vector.NullType, vector.NullValue, 2),
	}}
	file := write(t, "parquet", []vector.Field{{Name: "a", Type: vector.IntervalType}, {Name: "a"}}, batch)
	table, err := pqarrow.ReadTable(t.Context(), strings.NewReader(file), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil || table.Column(0).Data().Chunk(0).ValueStr(1) != "1 day" || table.Column(1).Name() != "a_2" || table.Column(1).NullN() != 2 {
		t.Errorf("got %v, error %v", table, err)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space") }

func TestWriteErrorsSurface(t *testing.T) {
	fields, batch := sample()
	for _, format := range Formats {
		w, err := NewWriter(format, fullDisk{}, fields)
		if err == nil && errors.Join(w.Write(batch), w.Close()) == nil {
			t.Errorf("%s: no error", format)
		}
	}
}
