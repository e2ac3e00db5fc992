package joinbus_test

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/joinbus/joinbus"
)

func testClient(t *testing.T) *joinbus.Client {
	t.Helper()
	client, stop := embedded()
	t.Cleanup(stop)
	return client
}

// firstRow returns a result that stands on its first row.
func firstRow(t *testing.T, client *joinbus.Client, query string, params ...any) *joinbus.Rows {
	t.Helper()
	rows, err := client.Query(t.Context(), query, params...)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	t.Cleanup(rows.Close)
	if !rows.Next() {
		t.Fatalf("%s: no row: %v", query, rows.Err())
	}
	return rows
}

func TestParamsComeBack(t *testing.T) {
	client := testClient(t)
	moment := time.Date(2026, 1, 31, 1, 2, 3, 4000, time.UTC)
	for _, c := range []struct {
		cast        string
		param, want any
	}{
		{"", nil, nil},
		{"", (*int)(nil), nil},
		{"", true, true},
		{"", new(int8(-3)), int64(-3)},
		{"", int64(math.MinInt64), int64(math.MinInt64)},
		{"", uint64(math.MaxUint64), joinbus.Decimal("18446744073709551615")},
		{"", 0.1, 0.1},
		{"", joinbus.Decimal("-12345678901234567890.123456789"), joinbus.Decimal("-12345678901234567890.123456789")},
		{"", "it's; --", "it's; --"},
		{"", []byte{0, 255}, []byte{0, 255}},
		{"", moment.In(time.FixedZone("", 3600)), moment},
		{"", sql.NullInt32{Int32: 4, Valid: true}, int64(4)},
		{"", []*int{new(1), nil}, []any{int64(1), nil}},
		{"::date", "2026-01-31", time.Date(2026, 1, 31, 0, 0, 0, 0, time.UTC)},
		{"::time", "01:30", 90 * time.Minute},
		{"::interval", joinbus.Interval{Months: 14, Days: -3, Micros: 5}, joinbus.Interval{Months: 14, Days: -3, Micros: 5}},
		{"::interval", -90 * time.Second, joinbus.Interval{Micros: -90_000_000}},
	} {
		if diff := cmp.Diff([]any{c.want}, firstRow(t, client, "SELECT $1"+c.cast, c.param).Values()); diff != "" {
			t.Errorf("%#v:\n%s", c.param, diff)
		}
	}
	if _, err := client.Exec(t.Context(), "SELECT $1", struct{}{}); joinbus.CodeOf(err) != joinbus.CodeInvalid {
		t.Errorf("a struct gave %v", err)
	}
}

func TestScan(t *testing.T) {
	client := testClient(t)
	for _, c := range []struct {
		value string
		want  any // its type is the destination's
		fails bool
	}{
		{value: "127", want: int8(127)},
		{value: "128", want: int8(0), fails: true},
		{value: "-1", want: uint64(0), fails: true},
		{value: "18446744073709551615", want: uint64(math.MaxUint64)},
		{value: "18446744073709551615", want: int64(0), fails: true},
		{value: "2.00", want: 2},
		{value: "2.50", want: 0, fails: true},
		{value: "2.50", want: 2.5},
		{value: "2.50", want: "2.50"},
		{value: "2.5::float8", want: 0, fails: true},
		{value: "1e300::float8", want: float32(0), fails: true},
		{value: "'a'", want: []byte("a")},
		{value: "'a'", want: false, fails: true},
		{value: "NULL::int", want: 0, fails: true},
		{value: "NULL::text", want: "", fails: true},
		{value: "NULL::int", want: (*int)(nil)},
		{value: "1", want: new(1)},
		{value: "NULL::int", want: sql.NullInt64{}},
		{value: "2.50", want: sql.NullFloat64{Float64: 2.5, Valid: true}},
		{value: "DATE '2026-01-31'", want: sql.NullString{String: "2026-01-31", Valid: true}},
		{value: "ARRAY[1, NULL]", want: []*int{new(1), nil}},
		{value: "ARRAY[1, NULL]", want: []int{}, fails: true},
		{value: "ROW(1, 'a')", want: map[string]any{"f1": int64(1), "f2": "a"}},
	} {
		destination := reflect.New(reflect.TypeOf(c.want))
		err := firstRow(t, client, "SELECT "+c.value).Scan(destination.Interface())
		if got := destination.Elem().Interface(); (err != nil) != c.fails || !c.fails && !cmp.Equal(got, c.want) {
			t.Errorf("%s into %T: got %#v and %v", c.value, c.want, got, err)
		}
	}
	rows := firstRow(t, client, "SELECT 1")
	if rows.Scan(1) == nil || rows.Scan() == nil || rows.Next() || rows.Scan(new(int)) == nil {
		t.Error("Scan accepted a value, too few destinations or a finished result")
	}
}

func TestPartOfAResultIsAnError(t *testing.T) {
	client := testClient(t)
	const endless = "SELECT * FROM generate_series(1, 100000000000)"
	rows := firstRow(t, client, endless)
	rows.Close()
	if rows.Next() || joinbus.CodeOf(rows.Err()) != joinbus.CodeCancelled {
		t.Errorf("a closed result gave %v", rows.Err())
	}

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := client.Exec(ctx, endless); !errors.Is(err, context.DeadlineExceeded) || joinbus.CodeOf(err) != joinbus.CodeTimeout {
		t.Errorf("a deadline gave %v", err)
	}

	rows = firstRow(t, client, "SELECT 1 / (3000000 - i) FROM generate_series(1, 3000000) AS s(i)")
	if err := rows.Write(io.Discard, "csv"); joinbus.CodeOf(err) != joinbus.CodeData {
		t.Errorf("a late failure gave %v", err)
	}
}

func TestWriteContinuesAfterNext(t *testing.T) {
	var got strings.Builder
	rows := firstRow(t, testClient(t), "SELECT i FROM generate_series(1, 3) AS s(i) ORDER BY i")
	if err := rows.Write(&got, "csv"); err != nil || got.String() != "i\n2\n3\n" || rows.Stats().Rows != 3 {
		t.Errorf("got %q, %+v and %v", got.String(), rows.Stats(), err)
	}
}

func TestLoadModes(t *testing.T) {
	client := testClient(t)
	for _, step := range []struct {
		table string
		mode  joinbus.Mode
		file  string
		code  joinbus.Code
		want  string
	}{
		{"Order", joinbus.Append, "id,code\n1,a\n", "", "id,code\n1,a\n"},
		{"Order", joinbus.Create, "id,code\n2,b\n", joinbus.CodeExists, "id,code\n1,a\n"},
		{"order", joinbus.Append, "CODE,ID\n1.50,2\n", "", "id,code\n1,a\n2,1.50\n"},
		{"Order", joinbus.Upsert, "id,code\n2,c\n3,d\n", "", "id,code\n1,a\n2,c\n3,d\n"},
		{"Order", joinbus.Replace, "id\n9\n", "", "id\n9\n"},
	} {
		_, err := client.Load(t.Context(), step.table, strings.NewReader(step.file), joinbus.LoadOptions{Mode: step.mode, Key: []string{"id"}})
		if joinbus.CodeOf(err) != step.code {
			t.Fatalf("%+v: %v", step, err)
		}
		var got strings.Builder
		rows, err := client.Query(t.Context(), `SELECT * FROM "Order" ORDER BY id`)
		if err == nil {
			err = rows.Write(&got, "csv")
		}
		if err != nil || got.String() != step.want {
			t.Fatalf("%+v: got %q and %v", step, got.String(), err)
		}
	}
}
