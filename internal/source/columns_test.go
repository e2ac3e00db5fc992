package source_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/node"
)

func packed(value map[string]any) string { return string(must(msgpack.Marshal(value))) }

// Each case is read in one block, a block for each message, and message by message as it
// is published. All must give what loading the same lines gives.
func TestColumnsAreThoseOfALoad(t *testing.T) {
	heavy(t)
	cases := map[string][]string{
		"late":       {`{"a":1}`, `{"a":2}`, `{"b":"x","a":3}`},
		"wider":      {`{"a":1}`, `{"a":2.50}`, `{"a":-3.125}`, `{"a":12345678901234567890}`},
		"double":     {`{"a":1}`, `{"a":0.1234567890123456789}`, `{"a":1e-5}`},
		"mixed":      {`{"a":1.50}`, `{"a":2}`, `{"a":"x"}`, `{"a":true}`, `{"a":{"b": 1}}`, `{"a":[1]}`},
		"blank":      {`{"a":"","b":"","c":{}}`, `{"a":1,"b":"x","c":{"d":1}}`},
		"nulls":      {`{"a":null,"b":[]}`, `{"a":null,"b":[null]}`, `{"a":7,"b":[1,2]}`},
		"times":      {`{"d":"2026-01-02","t":"2026-01-02","z":"2026-01-02T03:04:05Z"}`, `{"d":"2026-03-04","t":"2026-01-02T03:04:05","z":"2026-01-02T03:04:05+02:00"}`},
		"spelled":    {`{"t":"2026-01-02T03:04:05Z"}`, `{"t":"soon"}`},
		"nested":     {`{"c":{"id":1},"l":[{"s":1}]}`, `{"c":{"n":"x","id":2.5},"l":[{"q":2},{"s":3}]}`, `{"l":null}`},
		"lettercase": {`{"a":1}`, `{"A":"x"}`},
		"escapes":    {`{"a":"tab\t\u00e9\"","b c":1}`, "\ufeff {\n\"a\": \"é\"\n}\n"},
	}
	for _, blockRows := range []int{8, 1, 0} {
		b := start(t, node.Config{BlockRows: blockRows})
		for name, payloads := range cases {
			b.stream(jetstream.StreamConfig{Name: name})
			kv := b.bucket(jetstream.KeyValueConfig{Bucket: name})
			var lines string
			for i, payload := range payloads {
				b.publish(name+".x", payload)
				must(kv.PutString(t.Context(), fmt.Sprint("k", i), payload))
				if lines += strings.TrimPrefix(payload, "\ufeff") + "\n"; blockRows != 8 && i+1 < len(payloads) {
					continue
				}
				must(b.client.Load(t.Context(), name, strings.NewReader(lines), joinbus.LoadOptions{Mode: joinbus.Replace}))
				header, _, _ := strings.Cut(must(b.queryText("SELECT * FROM "+name)), ";")
				list := `"` + strings.ReplaceAll(header, ",", `","`) + `"`
				want, _ := b.rows(fmt.Sprintf("SELECT %s FROM %s ORDER BY %[1]s", list, name))
				for _, from := range []string{"stream." + name, "kv." + name} {
					if got, want := b.columns(from), b.columns(name); got != want {
						t.Errorf("%s has %s, want %s", from, got, want)
					}
					b.want(fmt.Sprintf("SELECT %s FROM %s ORDER BY %[1]s", list, from), want)
					b.fetches(0, fmt.Sprintf("SELECT %s FROM %s ORDER BY %[1]s", list, from), want)
				}
			}
		}
	}
}

func (b *bus) queryText(sql string) (string, error) {
	text, _, err := b.query(sql)
	return text, err
}

func TestMetadataAndNames(t *testing.T) {
	t.Parallel()
	b := start(t, node.Config{})
	b.stream(jetstream.StreamConfig{Name: "Orders"})
	b.publish("Orders.eu", `{"id":1,"_seq":"mine","_TIME":2}`, ``)
	must(b.js.PublishMsg(t.Context(), &nats.Msg{Subject: "Orders.us", Header: nats.Header{"Tag": {"a", "b"}, "By": {"me"}}, Data: []byte(packed(map[string]any{"id": 3}))}))
	kv := b.bucket(jetstream.KeyValueConfig{Bucket: "my-bucket"})
	must(kv.PutString(t.Context(), "a.b", `{"_key":1}`))

	b.want("SELECT id, _subject, _seq, _seq_2, _time_2 FROM STREAM.orders ORDER BY _seq", "1,Orders.eu,1,mine,2;,Orders.eu,2,,;3,Orders.us,3,,")
	b.want("SELECT count(*) FROM stream.orders WHERE _time BETWEEN now() - interval '1 hour' AND now()", "3")
	b.want("SELECT stream.orders._seq, h.name, h.value FROM stream.orders, unnest(orders._headers) h ORDER BY 2, 3", "3,By,me;3,Tag,a;3,Tag,b")
	b.want(`SELECT _key, _key_2, _revision FROM kv."my-bucket"`, "a.b,1,1")
	b.want("WITH orders AS (SELECT 1) SELECT count(*) FROM stream.orders", "3")
	b.want("SELECT stream.id FROM stream.orders stream WHERE _seq = 1", "1")
	b.fails(`SELECT * FROM stream."orders"`, fault.NotFound, `stream "orders" does not exist; did you mean "Orders"`)
	b.fails("SELECT * FROM kv.orders", fault.NotFound, `bucket "orders" does not exist`)
	b.fails(`SELECT * FROM stream."KV_my-bucket"`, fault.NotFound, "does not exist")
	b.fails("SELECT nothing FROM stream.orders", fault.NotFound, `column "nothing"`)
	for _, write := range []string{"INSERT INTO stream.orders (id) VALUES (1)", "DELETE FROM kv.x", "DROP TABLE stream.orders", "CREATE TABLE kv.x (a int)"} {
		b.fails(write, fault.Unsupported, "can only be read")
	}
	b.stream(jetstream.StreamConfig{Name: "ORDERS"})
	b.fails("SELECT * FROM stream.orders", fault.Invalid, "ambiguous")
	b.want(`SELECT count(*) FROM stream."Orders"`, "3")
}

func TestMsgpack(t *testing.T) {
	t.Parallel()
	b := start(t, node.Config{})
	b.stream(jetstream.StreamConfig{Name: "m"})
	at := time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC)
	b.publish("m.x", `{"i":-1,"f":2}`, packed(map[string]any{
		"i": uint64(1 << 40), "f": 1.25, "s": "é\"\n", "b": true, "n": nil, "t": at, "raw": []byte{0, 255}, "l": []any{map[int]any{7: float32(0.1)}},
	}))
	b.want(`SELECT i, f, length(s), b, n, t, raw, l[1]."7" FROM stream.m ORDER BY _seq`,
		`-1,2.00,,,,,,;1099511627776,1.25,3,true,,2026-01-02 03:04:05.000006+00,\x00ff,0.1`)
	b.publish("m.x", packed(map[string]any{"t": at}))
	b.want("SELECT t FROM stream.m WHERE _seq = 3", "2026-01-02 03:04:05.000006+00")
	b.want("SELECT length(raw) FROM stream.m (raw bytea) WHERE _seq = 2", "2")
}

func TestUnreadablePayloads(t *testing.T) {
	heavy(t)
	b := start(t, node.Config{})
	for i, test := range []struct{ payload, reason string }{
		{`hello`, "neither a JSON object nor a msgpack map"},
		{`42`, "neither"},
		{`[{"a":1}]`, "neither"},
		{`{"a":"text","spoiler":[1,`, "cut short"},
		{`{"a":1}{"a":2}`, "nothing after the object"},
		{"{\"a\":1}\x00", "nothing after the object"},
		{`{"a":1,"a":2}`, "twice"},
		{`{"a":nope}`, "expected a value"},
		{"{\"a\":\"\xff\"}", "UTF-8"},
		{`{"a":` + strings.Repeat("[", 100_000), "nest"},
		{"\x81\xa1a", "msgpack"},
		{"\xdf\xff\xff\xff\xff", "msgpack"},
		{"\x81\xa1a" + strings.Repeat("\x91", 100_000), "nest"},
		{"\x81\xa1a\xd6\x07abcd", "msgpack"},
		{"\x80\x01", "bytes follow"},
	} {
		name := fmt.Sprint("u", i)
		b.stream(jetstream.StreamConfig{Name: name})
		b.publish(name+".x", `{"a":1}`, test.payload, `{"a":2}`, test.payload)
		b.fails("SELECT count(*) FROM stream."+name, fault.Data, "stream."+name+": cannot read the message with sequence 2: ")
		b.fails("SELECT count(*) FROM stream."+name, fault.Data, test.reason)
		if stats := b.want("SELECT sum(s.a) FROM stream."+name+" SKIP UNREADABLE s", "3"); stats.MessagesSkipped != 2 {
			t.Errorf("%q: skipped %d", test.payload, stats.MessagesSkipped)
		}
		if got := b.columns("stream." + name + " SKIP UNREADABLE"); got != "a bigint" {
			t.Errorf("%q left its mark: %s", test.payload, got)
		}
		b.want("SELECT a FROM stream."+name+" WHERE _seq = 3", "2")
		b.want("SELECT length(_payload) FROM stream."+name+" (_payload bytea) WHERE _seq = 2", fmt.Sprint(len(test.payload)))
	}
	kv := b.bucket(jetstream.KeyValueConfig{Bucket: "plain"})
	must(kv.PutString(t.Context(), "greeting", "hello"))
	b.fails("SELECT * FROM kv.plain", fault.Data, `revision 1: key "greeting"`)
	b.want("SELECT _key, _payload FROM kv.plain (_payload text)", "greeting,hello")
	must(kv.PutString(t.Context(), "greeting", `{"a":1}`))
	b.want("SELECT a FROM kv.plain", "1")
}

func TestDeclaredColumns(t *testing.T) {
	t.Parallel()
	b := start(t, node.Config{})
	b.stream(jetstream.StreamConfig{Name: "d"})
	b.publish("d.x", `{"ID":"1","other":{"x":[1]},"c":{"n":"a","more":1},"l":[1,2],"any":{"k": 1}}`, `{"l":[3,"x"],"id":2,"c":{"n":"b"}}`, `{"id":3,"l":[4]}`)
	const from = ` FROM stream.d (id int, c struct(n text), l int[], "any" text, never date)`
	b.fails("SELECT id"+from, fault.Data, `sequence 2: column "l"`)
	b.want(`SELECT id, c.n, cardinality(l), l[1], "any", never`+from+" SKIP UNREADABLE AS o ORDER BY o.id", `1,a,2,1,"{""k"": 1}",;3,,1,4,,`)
	b.fails("SELECT other"+from+" SKIP UNREADABLE", fault.NotFound, `"other"`)
	b.fails("SELECT * FROM stream.d (_seq int)", fault.Invalid, "cannot be declared")
	b.fails("SELECT * FROM stream.d (id)", fault.Syntax, "has no type")
	b.fails("SELECT * FROM stream.d (id int, id text)", fault.Invalid, "more than once")
	b.want("SELECT id, length(_payload) FROM stream.d (_payload text, id int) WHERE _seq = 3", "3,16")
}

func TestEmptySourcesHaveAnyColumn(t *testing.T) {
	t.Parallel()
	b := start(t, node.Config{})
	b.stream(jetstream.StreamConfig{Name: "e"})
	b.stream(jetstream.StreamConfig{Name: "one"})
	b.publish("one.x", `{"id":1}`)
	b.bucket(jetstream.KeyValueConfig{Bucket: "e"})
	if got := must(b.queryText("SELECT * FROM stream.e")); got != "_subject,_seq,_time,_headers" {
		t.Errorf("got %s", got)
	}
	b.want("SELECT count(*), sum(amount), max(c.city), avg(amount * 2) FROM stream.e WHERE kind = 'x' AND at > now()", "0,,,")
	b.want("SELECT o.id, k.name, k.address.city FROM stream.one o LEFT JOIN kv.e k ON k.id = o.id", "1,,")
	b.want("SELECT id FROM stream.one JOIN stream.e USING (id)", "")
	b.want("SELECT region, sum(s.amount) FROM stream.e s JOIN kv.e k ON k._key = s.customer GROUP BY region ORDER BY 2", "")
	b.want("SELECT i.sku FROM stream.e, unnest(items) i", "")
	b.want("SELECT id FROM stream.one WHERE _seq > 1", "")
	b.want("SELECT id FROM stream.one WHERE id NOT IN (SELECT e.id FROM stream.e)", "1")
}

func TestTooManyFields(t *testing.T) {
	heavy(t)
	b := start(t, node.Config{})
	b.stream(jetstream.StreamConfig{Name: "wide"})
	b.fill(5000, func(i int) (string, string) { return "wide.x", fmt.Sprintf(`{"id":%d,"k%[1]d":1}`, i) })
	b.fails("SELECT count(*) FROM stream.wide", fault.TooLarge, "declare the columns")
	b.want("SELECT sum(id) FROM stream.wide (id int)", "12502500")
	b.want("SELECT count(*), sum(k1999) FROM stream.wide WHERE _seq <= 2000", "2000,1")
}
