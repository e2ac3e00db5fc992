package ingest

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

func TestPlainMomentAgreesWithTheGeneralParser(t *testing.T) {
	random, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for range 50_000 {
		text := []byte("2024-02-29T23:59:59.1234567"[:19+random.IntN(9)] + "Z"[:random.IntN(2)])
		text[random.IntN(len(text))] = "0123456789:.T Z-"[random.IntN(16)]
		micros, zone, ok := plainMoment(string(text))
		if want, wantOK := scalar.ParseTimestamp(string(text)); ok && (!wantOK || want.UTC != micros || want.Local != micros || want.HasZone != zone) {
			t.Fatalf("%s: got %d %v, want %+v %v", text, micros, zone, want, wantOK)
		}
		accepted += vector.Bit(ok)
	}
	if accepted < 1000 {
		t.Errorf("only %d took the fast path", accepted)
	}
}

func payloadsOf(bodies ...string) *Payloads {
	p := NewPayloads(len(bodies))
	for _, body := range bodies {
		p.Add([]byte(body))
	}
	return p
}

func TestShapesMergeAcrossTheWire(t *testing.T) {
	var merged Shape
	for _, body := range []string{
		`{"n":1,"d":"2026-01-02","u":"01/02/2026","l":[{"a":1}],"e":""}`, `{"n":0.25,"d":"2026-01-02T03:04:05Z","l":[{"b":true}]}`, "\x81\xa1m\x01",
	} {
		found, err := payloadsOf(body).Survey()
		if err != nil {
			t.Fatal(err)
		}
		var received *Shape
		data, err := envelope.Marshal(found)
		if err == nil {
			err = envelope.Unmarshal(data, &received)
		}
		if err != nil || merged.Merge(received) != nil {
			t.Fatal(err)
		}
	}
	const want = "struct(n decimal(18,2), d timestamptz, u text, l struct(a bigint, b boolean)[], e text, m bigint)"
	if got := vector.StructOf(merged.Fields()...).String(); got != want {
		t.Errorf("got %s", got)
	}
}

// Whatever is done to one payload, its neighbours' rows stay whole, and all that was inferred converts.
func FuzzPayload(f *testing.F) {
	for _, seed := range []string{`{"a":[{"b":1},{"b":"x"`, `{"a":[{"b":99999999999999999999}],"z":1e999}`, "\x81\xa1a\x91\x81\xa1b\xcb", `{"z":{"y":[[]]}}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		const neighbour = `{"a":[{"b":1}],"last":"kept"}`
		p := payloadsOf(neighbour, body, neighbour)
		found, err := p.Survey()
		if err != nil {
			return
		}
		declared := []vector.Field{found.Fields()[1], {Name: "a", Type: vector.ListOf(vector.StructOf(vector.Field{Name: "b", Type: vector.SmallIntType}))}}
		for _, fields := range [][]vector.Field{found.Fields(), declared} {
			p := payloadsOf(neighbour, body, neighbour)
			rows := p.Convert(fields, false)
			if rows.Len+len(p.Problems()) != 3 || p.Problems()[0] != nil || p.Problems()[2] != nil {
				t.Fatalf("%d rows, with %v", rows.Len, p.Problems())
			}
			for i, column := range rows.Columns {
				first, last := scalar.Format(column.Type, column.Value(0)), scalar.Format(column.Type, column.Value(rows.Len-1))
				if column.Len != rows.Len || first != last || fields[i].Name == "last" && !strings.Contains(last, "kept") {
					t.Fatalf("column %q has %d rows, from %s to %s", fields[i].Name, column.Len, first, last)
				}
			}
		}
	})
}
