package arrowconv

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

func spell(v *vector.Vector) string {
	texts := make([]string, v.Len)
	for row := range texts {
		texts[row] = scalar.Format(v.Type, v.Value(row))
	}
	return strings.Join(texts, "|")
}

func TestRoundTrip(t *testing.T) {
	pair := vector.StructOf(vector.Field{Name: "n", Type: vector.IntegerType}, vector.Field{Name: "s", Type: vector.ListOf(vector.TextType)})
	for _, c := range []struct {
		t      vector.Type
		values string
	}{
		{vector.NullType, "NULL"},
		{vector.BoolType, "true|false"},
		{vector.SmallIntType, "-32768|1"},
		{vector.IntegerType, "2147483647"},
		{vector.BigIntType, "-9223372036854775808"},
		{vector.RealType, "0.1|NaN"},
		{vector.DoubleType, "-0|Infinity"},
		{vector.DecimalOf(38, 2), "-0.01|-999999999999999999999999999999999999.99|92233720368547758.08"},
		{vector.TextType, "|é"},
		{vector.BytesType, `\x00ff`},
		{vector.DateType, "0044-03-15 BC"},
		{vector.TimestampType, "1969-12-31 23:59:59.999999"},
		{vector.TimestampTZType, "2024-01-01 00:00:00+00"},
		{vector.TimeType, "23:59:59.5"},
		{vector.IntervalType, "1 year 2 mons 3 days 04:05:06|-1 days"},
		{vector.ListOf(vector.BigIntType), "{}|{1,NULL}"},
		{vector.ListOf(pair), `{"(1,{a})",NULL,"(,)"}`},
	} {
		want, v := "NULL|"+c.values, vector.New(c.t)
		for text := range strings.SplitSeq(c.values+"|"+want, "|") {
			value, err := scalar.Parse(c.t, text)
			if text == "NULL" {
				value = vector.NullValue
			} else if err != nil {
				t.Fatal(err)
			}
			v.AppendValue(value)
		}
		v = v.Slice(v.Len/2, v.Len) // so that a list's offsets do not start at 0
		record, err := Record(Schema([]vector.Field{{Name: "v", Type: c.t}}), &vector.Batch{Len: v.Len, Columns: []*vector.Vector{v}})
		if err != nil {
			t.Fatal(err)
		}
		fields, err := Fields(record.Schema())
		if err != nil || !fields[0].Type.Equal(c.t) {
			t.Fatalf("%s came back as %v, error %v", c.t, fields, err)
		}
		if back, err := Batch(fields, record); err != nil || spell(back.Columns[0]) != want {
			t.Errorf("%s: got %v, error %v; want %s", c.t, record, err, want)
		}
	}
}

func TestForeignTypes(t *testing.T) {
	text, small := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int8
	for _, c := range []struct {
		arrow            arrow.DataType
		json, kind, want string // of all rows but the first
	}{
		{arrow.PrimitiveTypes.Uint64, `[0,"18446744073709551615",null]`, "decimal(20,0)", "18446744073709551615|NULL"},
		{arrow.PrimitiveTypes.Uint32, `[0,4294967295]`, "bigint", "4294967295"},
		{arrow.FixedWidthTypes.Float16, `[0,1.5]`, "real", "1.5"},
		{&arrow.TimestampType{Unit: arrow.Nanosecond}, `[0,-1]`, "timestamp", "1969-12-31 23:59:59.999999"},
		{arrow.FixedWidthTypes.Timestamp_s, `[0,60]`, "timestamptz", "1970-01-01 00:01:00+00"},
		{arrow.FixedWidthTypes.Timestamp_s, `[0,9000000000000000]`, "timestamptz", "a value is out of range for type timestamptz"},
		{arrow.FixedWidthTypes.Date64, `[0,86400000]`, "date", "1970-01-02"},
		{arrow.FixedWidthTypes.Time32ms, `[0,1500]`, "time", "00:00:01.5"},
		{arrow.FixedWidthTypes.Duration_ms, `[0,1500]`, "interval", "00:00:01.5"},
		{&arrow.Decimal256Type{Precision: 20, Scale: 1}, `["0","-1.5"]`, "decimal(20,1)", "-1.5"},
		{&arrow.Decimal256Type{Precision: 60, Scale: 1}, `["0","1234567890123456789012345678901234567890123.5"]`, "text", "1234567890123456789012345678901234567890123.5"},
		{extensions.NewUUIDType(), `[null,"00112233-4455-6677-8899-aabbccddeeff"]`, "text", "00112233-4455-6677-8899-aabbccddeeff"},
		{arrow.BinaryTypes.LargeString, `["a","bc",null]`, "text", "bc|NULL"},
		{arrow.BinaryTypes.StringView, `["a","bc"]`, "text", "bc"},
		{&arrow.DictionaryType{IndexType: small, ValueType: text}, `["a","b",null,"a"]`, "text", "b|NULL|a"},
		{&arrow.DictionaryType{IndexType: small, ValueType: small}, `[7,8,null,7]`, "smallint", "8|NULL|7"},
		{arrow.FixedSizeListOf(2, small), `[[1,2],null,[3,4]]`, "smallint[]", "NULL|{3,4}"},
		{arrow.MapOf(text, small), `[[{"key":"z","value":0}],[{"key":"a","value":1}]]`, "struct(key text, value smallint)[]", `{"(a,1)"}`},
	} {
		values, _, err := array.FromJSON(memory.DefaultAllocator, c.arrow, strings.NewReader(c.json))
		if err != nil {
			t.Fatal(c.arrow, err)
		}
		kind, err := Type(c.arrow)
		if err != nil || kind.String() != c.kind {
			t.Fatalf("%s: got type %s, error %v", c.arrow, kind, err)
		}
		v, err := Vector(kind, array.NewSlice(values, 1, int64(values.Len())))
		if err != nil && err.Error() != c.want || err == nil && spell(v) != c.want {
			t.Errorf("%s: got %+v, error %v; want %s", c.arrow, v, err, c.want)
		}
		if c.arrow.ID() == arrow.DICTIONARY && kind.Kind == vector.Text && v.Dict == nil {
			t.Error("the dictionary was not kept")
		}
	}
}
