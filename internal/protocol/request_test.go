package protocol

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/scalar"
)

func packed(t testing.TB, request map[string]any) string {
	t.Helper()
	body, err := envelope.Marshal(request)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

func TestRequestForms(t *testing.T) {
	plain := Query{SQL: "SELECT 1", Params: []Param{}, Strategy: plan.Auto}
	tuned := Query{SQL: "SELECT 1", Params: []Param{}, Strategy: plan.TwoRound, FalsePositiveRate: 0.5, NoStatistics: true}
	for body, want := range map[string]Query{
		"SELECT 1":       plain,
		"\uFEFFSELECT 1": plain,
		"\uFEFF\r\n" + `{"sql": "SELECT 1", "params": null}` + "\r\n":                                                          plain,
		`{"sql": "SELECT 1", "strategy": "two-round", "false_positive_rate": 0.5, "statistics": false}`:                        tuned,
		packed(t, map[string]any{"sql": "SELECT 1", "strategy": "two-round", "false_positive_rate": 0.5, "statistics": false}): tuned,
	} {
		got, encoding, stream, err := parseQuery([]byte(body))
		if diff := cmp.Diff(&want, got); err != nil || diff != "" || encoding != "json" || stream {
			t.Errorf("%q: %v %s %t\n%s", body, err, encoding, stream, diff)
		}
	}
}

func TestBadRequests(t *testing.T) {
	for body, want := range map[string]string{
		"":                                       `no "sql"`,
		"SELECT '\xff'":                          "UTF-8",
		`{"query": "x"}`:                         `unknown option "query"`,
		`{"sql": 1}`:                             "must be a string",
		`{"sql": "x"} x`:                         "goes on after",
		`{"sql": "x"`:                            "not a valid JSON",
		`{"sql": "x", "stream": "yes"}`:          "true or false",
		`{"sql": "x", "encoding": "xml"}`:        "choose from json",
		`{"sql": "x", "strategy": "co-located"}`: "choose from auto",
		`{"sql": "x", "false_positive_rate": 0}`: "above 0",
		`{"sql": "x", "false_positive_rate": 1}`: "below 1",
		`{"sql": "x", "params": [1, {"a": 1}]}`:  "$2",
		`{"sql": "x", "params": [[1, "a"]]}`:     "mixes",
		`{"sql": "x", "params": [1e999999999]}`:  "38 digits",
		`{"sql": "x", "params": [0.1234567890123456789012345678901234567891]}`:                "38 digits",
		`{"sql": "x", "params": [` + strings.Repeat("[", 65) + strings.Repeat("]", 65) + "]}": "nest",
		`{"sql": "x", "params": ` + strings.Repeat("[", 500_000):                              "depth",
		"\x81\xa6params\xdd\xff\xff\xff\xff":                                                  "msgpack",
		"\x81\xa6params" + strings.Repeat("\x91", 500_000):                                    "deep",
	} {
		t.Run(want, func(t *testing.T) {
			_, _, _, err := parseQuery([]byte(body))
			wantCode(t, err, fault.Invalid, want)
		})
	}
}

func TestParamsKeepEveryDigit(t *testing.T) {
	inJSON := func(value string) string { return `{"sql": "x", "params": [` + value + `]}` }
	inMsgpack := func(value any) string { return packed(t, map[string]any{"sql": "x", "params": []any{value}}) }
	for body, want := range map[string]string{
		inJSON("9007199254740993"):                       "bigint 9007199254740993",
		inJSON("99999999999999999999999999999999999999"): "decimal(38,0) 99999999999999999999999999999999999999",
		inJSON("-0.10000000000000000000000000000000001"): "decimal(35,35) -0.10000000000000000000000000000000001",
		inJSON("1.5e3"):                   "decimal(4,0) 1500",
		inJSON("1.25e300"):                "double precision 1.25e+300",
		inJSON("null"):                    "null NULL",
		inJSON("true"):                    "boolean true",
		inJSON(`"007"`):                   "text 007",
		inJSON("[1, null, 2.50]"):         "decimal(21,2)[] {1.00,NULL,2.50}",
		inJSON("[[], [1]]"):               "bigint[][] {{},{1}}",
		inMsgpack(int8(-3)):               "bigint -3",
		inMsgpack(uint64(math.MaxUint64)): "decimal(20,0) 18446744073709551615",
		inMsgpack(DecimalParam{"12.50"}):  "decimal(4,2) 12.50",
		inMsgpack([]any{1, 0.5}):          "double precision[] {1,0.5}",
		inMsgpack([]byte{0, 255}):         `bytea \x00ff`,
		inMsgpack(time.Date(2026, 1, 31, 1, 2, 3, 4000, time.UTC)): "timestamptz 2026-01-31 01:02:03.000004+00",
	} {
		query, _, _, err := parseQuery([]byte(body))
		if err != nil {
			t.Errorf("%q: %v", body, err)
		} else if p := query.Params[0]; p.Type.String()+" "+scalar.Format(p.Type, p.Value) != want {
			t.Errorf("%q: got %s %s, want %s", body, p.Type, scalar.Format(p.Type, p.Value), want)
		}
	}
}

func FuzzRequest(f *testing.F) {
	f.Add([]byte(`{"sql": "x", "params": [1.5e3, [null, 2], {"decimal": "1"}]}`))
	f.Add([]byte(packed(f, map[string]any{"sql": "x", "params": []any{time.Unix(1, 0), []any{1.5, 2}}})))
	f.Add([]byte(packed(f, map[string]any{"table": "t", "fields": testFields})))
	f.Fuzz(func(t *testing.T, body []byte) {
		_, _, _, queryErr := parseQuery(body)
		_, loadErr := parseLoad(body)
		for _, err := range []error{queryErr, loadErr} {
			if err != nil && fault.From(err).Code == fault.Internal {
				t.Errorf("bad input gave an error with no code: %v", err)
			}
		}
	})
}
