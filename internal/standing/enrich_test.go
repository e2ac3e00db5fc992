package standing_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/node"
	"github.com/joinbus/joinbus/subjects"
)

func (u *user) customers() jetstream.KeyValue {
	return u.bucket(jetstream.KeyValueConfig{Bucket: "customers"},
		"ann", `{"name": "Ann", "region": 1, "tags": ["a", "b"]}`, "bob", `{"name": "Bob", "region": 2, "tags": []}`, "cy", `{"name": "Cy", "region": 9}`)
}

func TestEnrichmentsEqualTheOneOffQuery(t *testing.T) {
	u := start(t, "orders")
	u.customers()
	u.exec(`CREATE TABLE regions (id bigint, title text, low bigint, high bigint);
		INSERT INTO regions VALUES (1, 'north', 0, 10), (2, 'south', 10, 50), (2, 'deep south', 50, 1000), (NULL, 'nowhere', 0, 0)`)
	queries := []string{
		`SELECT * FROM stream.orders`,
		`SELECT o.id, c.name FROM stream.orders o JOIN kv.customers c ON c._key = o.who`,
		`SELECT o.id, c.name FROM kv.customers c JOIN stream.orders o ON c._key = o.who WHERE c.region < 9 AND o.amount > 3`,
		`SELECT o.id, c.name, r.title FROM stream.orders o LEFT JOIN kv.customers c ON c._key = o.who LEFT JOIN regions r ON r.id = c.region`,
		`SELECT o.id, c.name, r.title FROM regions r, kv.customers c, stream.orders o WHERE c._key = o.who AND r.id = c.region`,
		`SELECT o.id, c.name FROM kv.customers c RIGHT JOIN stream.orders o ON c._key = o.who AND o.amount > c.region`,
		`SELECT id FROM stream.orders o WHERE NOT EXISTS (SELECT 1 FROM kv.customers c WHERE c._key = o.who)`,
		`SELECT id, who IN (SELECT _key FROM kv.customers) FROM stream.orders`,
		`SELECT o.id FROM stream.orders o WHERE o.amount NOT IN (SELECT high FROM regions)`,
		`SELECT o.id, r.title FROM stream.orders o JOIN regions r ON o.amount >= r.low AND o.amount < r.high`,
		`SELECT o.id, n FROM stream.orders o JOIN (SELECT id, count(*) n FROM regions GROUP BY id) r ON r.id = o.id % 3`,
		`SELECT o.id, (SELECT max(high) FROM regions) - amount FROM stream.orders o`,
		`SELECT o.id, r.title FROM stream.orders o JOIN regions r ON r.id IS NOT DISTINCT FROM nullif(o.id % 3, 0)`,
		`SELECT o.id, i.sku, c.name FROM stream.orders o CROSS JOIN unnest(o.items) i JOIN kv.customers c ON i.sku = ANY(c.tags)`,
		`SELECT o.id, c.name FROM stream.orders o JOIN kv.customers c ON o.items.sku && c.tags`,
		`SELECT o.id, r.title FROM stream.orders o LEFT JOIN regions r ON chr(96 + r.id::int) = ANY (o.items.sku) AND r.low > 0`,
		`SELECT o.id, c.name FROM stream.orders o LEFT JOIN kv.customers c ON o.items[2].sku = ANY (c.tags)`,
		`WITH r AS (SELECT * FROM regions WHERE high > 0) SELECT o._seq, a.title, b.title FROM stream.orders o JOIN r a ON a.id = o.id % 3 JOIN r b ON b.id = a.id`,
		`SELECT o.id, c.name, c.title FROM stream.orders o LEFT JOIN (kv.customers JOIN regions r ON r.id = region) c ON c._key = o.who`,
		`SELECT o._subject, o.id FROM stream.orders (id bigint) o WHERE _subject = 'orders.1'`,
	}
	publish := func(from, to int) {
		for i := from; i < to; i++ {
			who := []string{`"ann"`, `"bob"`, `"cy"`, `"nobody"`, "null"}[i%5]
			u.publish(fmt.Sprint("orders.", i%2), fmt.Sprintf(`{"id": %d, "who": %s, "amount": %d, "items": [{"sku": "a"}, {"sku": "%c"}]}`, i, who, i*i%70, 'a'+i%3))
		}
	}
	publish(0, 20)
	for i, query := range queries {
		u.exec("CREATE JOIN j%d WITH (start = 'beginning') AS %s", i, query)
	}
	publish(20, 60)
	for i, query := range queries {
		want := u.query(query)
		if len(want) == 0 {
			t.Errorf("%s has no rows", query)
		}
		u.expect(fmt.Sprint("j", i), want...)
	}
}

func TestLookupsFollowTheirChanges(t *testing.T) {
	u := start(t, "orders")
	customers := u.customers()
	u.exec("CREATE TABLE regions (id bigint, title text); INSERT INTO regions VALUES (1, 'north')")
	u.exec(`CREATE JOIN live AS SELECT o.id, c.name, r.title FROM stream.orders o
		LEFT JOIN kv.customers c ON c._key = o.who LEFT JOIN regions r ON r.id = c.region`)
	u.exec("CREATE JOIN counted AS SELECT id, (SELECT count(name) FROM kv.customers) FROM stream.orders")
	var want, counts []string
	for i, step := range []struct {
		change func()
		row    string
	}{
		{func() {}, `"Ann","north"`},
		{func() { must(customers.PutString(t.Context(), "ann", `{"name": "Anne", "region": 2}`)) }, `"Anne",null`},
		{func() { u.exec("INSERT INTO regions VALUES (2, 'south')") }, `"Anne","south"`},
		{func() { u.check(customers.Delete(t.Context(), "ann")) }, `null,null`},
		{func() { must(customers.PutString(t.Context(), "ann", `{"name": "A", "region": 1}`)) }, `"A","north"`},
		{func() {
			u.exec("DROP TABLE regions; CREATE TABLE regions AS SELECT 1 AS id, 'new' AS title")
		}, `"A","new"`},
		{func() { must(customers.PutString(t.Context(), "ann", `broken`)) }, `null,null`},
		{func() {
			u.check(u.js.DeleteKeyValue(t.Context(), "customers"))
			u.bucket(jetstream.KeyValueConfig{Bucket: "customers", TTL: 3 * time.Second}, "ann", `{"name": "Brief", "region": 1}`)
		}, ""},
		{func() { u.await(func() string { return strings.Join(u.query("SELECT _key FROM kv.customers"), "") }) }, `null,null`},
	} {
		if step.change(); step.row != "" {
			u.publish("orders", fmt.Sprintf(`{"id": %d, "who": "ann"}`, i))
			want = append(want, fmt.Sprintf("[%d,%s]", i, step.row))
			u.expect("live", want...)
			counts = append(counts, fmt.Sprintf("[%d,%s", i, u.query("SELECT count(name) FROM kv.customers SKIP UNREADABLE")[0][1:]))
			u.expect("counted", counts...)
		}
	}
	u.expectLetters("live", "broken")
	u.exec("DROP TABLE regions")
	u.expectShown("live", "state=failing", `error=table "regions" does not exist`, "lag=0", "rows=8")
	u.publish("orders", `{"id": 9}`)
	u.expectShown("live", "lag=1")
}

func TestStartingPoints(t *testing.T) {
	u := start(t, "events")
	u.publish("events", `{"n": 1}`, `{"n": 2}`)
	second := must(must(u.js.Stream(t.Context(), "events")).GetMsg(t.Context(), 2)).Time
	u.exec("CREATE JOIN Now AS SELECT n FROM stream.events")
	u.exec("CREATE JOIN beginning WITH (start = 'beginning') AS SELECT n FROM stream.events")
	u.exec("CREATE JOIN time WITH (start = '%s') AS SELECT n FROM stream.events", second.Truncate(time.Microsecond).Format(time.RFC3339Nano))
	_, err := u.client.Exec(t.Context(), "CREATE JOIN param AS SELECT n * $1 FROM stream.events", 10)
	u.check(err)
	u.publish("events", `{"n": 3}`)
	u.expect("Now", "[3]")
	u.expect("beginning", "[1]", "[2]", "[3]")
	u.expect("time", "[2]", "[3]")
	u.expect("param", "[30]")

	u.check(u.js.DeleteStream(t.Context(), "events"))
	u.streams(1, "events")
	u.publish("events", `{"n": 4}`, `{"n": 5}`, `{"n": 6}`, `{"n": 7}`)
	u.expect("Now", "[3]", "[4]", "[5]", "[6]", "[7]")
	u.expectLetters("Now", "made anew")
}

func TestColumnsThatComeLater(t *testing.T) {
	u := start(t, "orders", "lists")
	customers := u.bucket(jetstream.KeyValueConfig{Bucket: "customers"})
	u.exec(`CREATE JOIN named AS SELECT o.id, o.amount * 2, o.ship.city, o.ship.zip, c.name, coalesce(o.discount, 0)
		FROM stream.orders o LEFT JOIN kv.customers c ON c._key = o.who`)
	u.exec(`CREATE JOIN bare AS SELECT id, name FROM stream.orders JOIN kv.customers ON _key = who`)
	u.exec(`CREATE JOIN star AS SELECT * FROM (SELECT * FROM stream.lists) l`)
	u.exec(`CREATE JOIN items AS SELECT i.sku FROM stream.lists l, unnest(l.items) i`)
	u.expectShown("items", "state=waiting")
	u.expectShown("named", "state=running", "unseen=who*")

	u.publish("orders", `{"id": 1, "who": "zed", "amount": 4, "discount": null}`)
	u.expect("named", `[1,8,null,null,null,0]`)
	must(customers.PutString(t.Context(), "ann", `{"name": "Ann"}`))
	u.publish("orders", `{"id": 2, "who": "ann", "amount": 1.25, "ship": {"city": "Oslo"}, "discount": 3}`)
	u.expect("named", `[1,8,null,null,null,0]`, `[2,2.50,"Oslo",null,"Ann",3]`)
	u.expect("bare", `[2,"Ann"]`)
	u.expectShown("named", "unseen=ship.zip", "dead_letters=0")

	u.publish("lists", `{"items": [{"sku": "x"}, {"sku": "y"}]}`)
	u.expect("items", `["x"]`, `["y"]`)
	u.publish("lists", `{"items": [], "note": "late"}`)
	u.await(func() string {
		frames, _ := u.kept(subjects.Results("star"))
		if rows := strings.Join(rowsOf(frames...), "\n"); !strings.Contains(rows, `"late"`) {
			return "rows: " + rows
		}
		return ""
	})
}

func TestBadMessagesBecomeDeadLetters(t *testing.T) {
	u := start(t, "orders")
	u.publish("orders.new", `{"id": 0, "parts": 1}`)
	u.exec("CREATE JOIN j AS SELECT id, 12 / parts, repeat('x', id / 100) FROM stream.orders WHERE _subject = 'orders.new'")
	u.publish("orders.other", "not for this join")
	u.publish("orders.new", `{"id": 1, "parts": 2}`, `not JSON`, `{"id": 2, "parts": 0}`, `{"id": "three", "parts": 1}`,
		`{"id": 200000000, "parts": 1}`, "\x82\xa2id\x04\xa5parts\x03", `{"id": 5, "parts": `)
	u.expect("j", `[1,6,""]`, `[4,4,""]`)
	u.expectLetters("j", `4,"orders.new",false`, "division by zero", `has been of type bigint`, "does not fit in one frame", `\"parts\": "`)
	u.expectShown("j", "state=running", "messages=8", "rows=2", "dead_letters=5", "late=0", "lag=0", "error=<nil>", "last_dead_letter=message *")
}

func TestAStepOfManyFramesSurvivesItsNode(t *testing.T) {
	t.Parallel()
	config := node.Config{DataDir: t.TempDir()}
	u, cluster := startCluster(t, config)
	u.streams(1, "s")
	u.exec("CREATE JOIN wide AS SELECT n, i, repeat('x', 300000) FROM stream.s, generate_series(1, 10) i")
	var want []string
	publish := func(n int) {
		u.publish("s", fmt.Sprintf(`{"n": %d}`, n))
		for i := range 10 {
			want = append(want, fmt.Sprintf(`[%d,%d,"%s"]`, n, i+1, strings.Repeat("x", 300000)))
		}
	}
	// The node is killed once as a step is being staged, and once as it is being published.
	for n, subject := range []string{subjects.Staged("wide"), subjects.Results("wide")} {
		seen := must(u.js.Conn().SubscribeSync(subject))
		publish(n)
		must(seen.NextMsg(patience))
		cluster.Kill(0)
		u.check(cluster.Close())
		u, cluster = startCluster(t, config)
		u.expect("wide", want...)
	}
	// Nor does a join need its frames, once it has rested, or mind a stranger's.
	u.expectShown("wide", "rows=20")
	u.check(cluster.Close())
	u, cluster = startCluster(t, config)
	u.publish("s", "{}")
	u.expectShown("wide", "rows=30")
	u.publish(subjects.Results("wide"), "{}")
	u.publish("s", "{}")
	u.expectShown("wide", "rows=40", "state=running")
	u.check(must(u.js.Stream(t.Context(), subjects.ResultStream("wide"))).Purge(t.Context()))
	u.expectShown("wide", "rows=40", "state=running")
	u.check(cluster.Close())
	u, _ = startCluster(t, config)
	u.publish("s", "{}")
	u.expectShown("wide", "rows=50", "messages=5", "state=running")
}

func TestRemovedMessagesAreReported(t *testing.T) {
	u := start(t, "s")
	u.exec("CREATE TABLE t AS SELECT 1 AS one")
	u.exec("CREATE JOIN j AS SELECT n FROM stream.s, t")
	u.exec("DROP TABLE t")
	u.expectShown("j", "state=failing")
	u.publish("s", `{"n": 1}`, `{"n": 2}`, `{"n": 3}`)
	u.check(must(u.js.Stream(t.Context(), "s")).Purge(t.Context(), jetstream.WithPurgeKeep(1)))
	u.exec("CREATE TABLE t AS SELECT 1 AS one")
	u.expect("j", "[3]")
	u.expectLetters("j", "messages 1 to 2 were removed")
}

func TestRefusals(t *testing.T) {
	u := start(t, "a", "b", "e", "f")
	u.customers()
	u.publish("a", `{"id": 1, "at": "2026-01-01T00:00:00Z"}`)
	u.publish("b", `{"id": 1, "at": "2026-01-01T00:00:00Z"}`)
	must(u.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "queue", Retention: jetstream.WorkQueuePolicy}))
	u.exec("CREATE TABLE t (id bigint); CREATE JOIN taken AS SELECT id FROM stream.a; CREATE JOIN IF NOT EXISTS taken AS SELECT 1")
	const grows, within = "could grow without end", " BETWEEN a.at AND a.at + interval '1 minute'"
	for _, c := range []struct {
		sql  string
		code joinbus.Code
		text string
	}{
		{"AS SELECT * FROM stream.a JOIN stream.b USING (id)", joinbus.CodeInvalid, grows},
		{"AS SELECT e.id FROM stream.e JOIN stream.f ON e.id = f.ref", joinbus.CodeInvalid, grows},
		{"AS SELECT a.id FROM stream.a JOIN stream.b ON a.id = b.id AND b.at <= a.at + interval '1 minute'", joinbus.CodeInvalid, "one side only"},
		{"AS SELECT a.id FROM stream.a JOIN stream.b ON a.id = b.id AND b.at BETWEEN a.at AND a.at + interval '1 month'", joinbus.CodeInvalid, "not months"},
		{"AS SELECT a.id FROM stream.a JOIN stream.b ON a.id = b.id OR b.at" + within, joinbus.CodeInvalid, grows},
		{"AS SELECT id, count(*) FROM stream.a GROUP BY id", joinbus.CodeInvalid, grows},
		{"AS SELECT sum(amount) FROM stream.e", joinbus.CodeInvalid, grows},
		{"AS SELECT DISTINCT id FROM stream.a", joinbus.CodeInvalid, grows},
		{"AS SELECT id FROM stream.a ORDER BY id", joinbus.CodeInvalid, "ORDER BY"},
		{"AS SELECT row_number() OVER () FROM stream.a", joinbus.CodeInvalid, "window function"},
		{"AS SELECT * FROM t LEFT JOIN stream.a USING (id)", joinbus.CodeInvalid, "never settled"},
		{"AS SELECT id FROM stream.a LIMIT 3", joinbus.CodeUnsupported, "LIMIT"},
		{"AS SELECT a.id FROM stream.a FULL JOIN stream.b ON b.at" + within, joinbus.CodeUnsupported, "FULL"},
		{"AS SELECT a.id FROM stream.a JOIN stream.b ON b.at" + within + " JOIN stream.b c ON c.at" + within, joinbus.CodeUnsupported, "no more"},
		{"AS SELECT now(), id FROM stream.a", joinbus.CodeUnsupported, "present time"},
		{"AS SELECT * FROM stream.queue", joinbus.CodeUnsupported, "consumed"},
		{"AS SELECT * FROM kv.customers", joinbus.CodeInvalid, "needs a stream"},
		{"AS SELECT idd FROM stream.a", joinbus.CodeNotFound, `"idd"`},
		{"AS SELECT e.id FROM stream.e JOIN stream.f ON e.id = f.id JOIN missing ON true", joinbus.CodeNotFound, `"missing"`},
		{"AS DELETE FROM t", joinbus.CodeSyntax, "CREATE JOIN name"},
		{"WITH (begin = 'now') AS SELECT id FROM stream.a", joinbus.CodeInvalid, "the options are"},
		{"WITH (lateness = 'soon') AS SELECT id FROM stream.a", joinbus.CodeInvalid, "length of time"},
		{"WITH (start = '2999-01-01') AS SELECT id FROM stream.a", joinbus.CodeInvalid, "in the past"},
		{"WITH (encoding = 'xml') AS SELECT id FROM stream.a", joinbus.CodeInvalid, "xml"},
		{"WITH (max_bytes = '100 PB') AS SELECT id FROM stream.a", joinbus.CodeInvalid, "storage"},
	} {
		u.refused("CREATE JOIN j "+c.sql, c.code, c.text)
	}
	u.refused(`CREATE JOIN "a.>" AS SELECT id FROM stream.a`, joinbus.CodeInvalid, "subject")
	u.refused(`CREATE JOIN TAKEN AS SELECT id FROM stream.a`, joinbus.CodeExists, "taken")
	u.refused(`{"sql": "SELECT 1", "deliver": "taken"}`, joinbus.CodeExists, "taken")
	u.refused(`DROP JOIN j`, joinbus.CodeNotFound, `"j"`)
	u.refused(`FOLLOW SELECT id FROM stream.a`, joinbus.CodeInvalid, `"stream": true`)
	if got := u.request("CREATE JOIN j AS\nSELECT idd FROM stream.a").Error; got.Position != 25 {
		t.Errorf("the error is at %d", got.Position)
	}
	if rows := u.query("SHOW JOINS"); len(rows) != 1 {
		t.Errorf("refused joins were kept: %v", rows)
	}
}

// nothingLeft waits until no join holds memory or a consumer.
func (u *user) nothingLeft(cluster *node.Cluster, stream string) {
	u.Helper()
	u.await(func() string {
		for _, usage := range must(cluster.Usage(u.Context())) {
			if usage.Bytes > 0 {
				return fmt.Sprintf("%+v", usage)
			}
		}
		if consumers := must(u.js.Stream(u.Context(), stream)).CachedInfo().State.Consumers; consumers > 0 {
			return fmt.Sprint(consumers, " consumers")
		}
		return ""
	})
}

func TestDropAndMemory(t *testing.T) {
	t.Parallel()
	u, cluster := startCluster(t, node.Config{Memory: 32 << 20})
	u.streams(1, "s")
	u.exec("CREATE JOIN j AS SELECT n FROM stream.s")
	u.publish("s", `{"n": 1}`)
	u.expect("j", "[1]")
	u.exec("DROP JOIN J; DROP JOIN IF EXISTS j; CREATE JOIN j AS SELECT -n FROM stream.s")
	u.publish("s", `{"n": 2}`)
	u.expect("j", "[-2]")
	u.exec("DROP JOIN j")
	u.refused("CREATE JOIN j AS SELECT i FROM stream.s JOIN generate_series(1, 5000000) i ON i = n", joinbus.CodeMemory, "memory")
	u.nothingLeft(cluster, "s")
	if _, err := u.kept(subjects.Results("j")); err == nil {
		t.Error("the result's stream is still there")
	}
}

func TestFollow(t *testing.T) {
	t.Parallel()
	u, cluster := startCluster(t, node.Config{})
	u.streams(1, "orders")
	u.customers()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var notices []string
	client := u.client.With(joinbus.Options{LeftOut: func(messages int, last string) { notices = append(notices, fmt.Sprint(messages, " ", last)) }})
	rows := must(client.Follow(ctx, "SELECT o.amount + $1, c.name FROM stream.orders o JOIN kv.customers c ON c._key = o.who", 1))
	for _, step := range [][]string{
		{"[3 Ann]", `{"who": "ann", "amount": 2}`},
		{"[1.5 Bob]", `<html>`, `{"who": "bob", "amount": 0.5}`},
		{"[2.0 Cy]", `{"who": "cy", "amount": 1}`},
	} {
		u.publish("orders", step[1:]...)
		if !rows.Next() || fmt.Sprint(rows.Values()) != step[0] {
			t.Fatalf("got %v, %v; want %s", rows.Values(), rows.Err(), step[0])
		}
	}
	if len(notices) != 1 || !strings.HasPrefix(notices[0], "1 message 2 of stream.orders") {
		t.Errorf("the notices are %q", notices)
	}
	cancel()
	if rows.Next() || joinbus.CodeOf(rows.Err()) != joinbus.CodeCancelled {
		t.Errorf("after a cancellation: %v", rows.Err())
	}
	u.nothingLeft(cluster, "orders")

	rows = must(u.client.Query(t.Context(), "FOLLOW WITH (start = 'beginning') SELECT who FROM stream.orders"))
	if !rows.Next() || rows.Values()[0] != "ann" {
		t.Errorf("from the beginning: %v, %v", rows.Values(), rows.Err())
	}
	rows.Close()
	u.nothingLeft(cluster, "orders")

	_, err := u.client.Follow(t.Context(), "SELECT nope FROM stream.orders")
	if placed, ok := err.(*joinbus.Error); !ok || placed.Position != 8 { //nolint:errorlint // it comes bare from the frame
		t.Errorf("the error is %#v", err)
	}
}

func TestKeysThatAreDataDoNotSwellAJoin(t *testing.T) {
	u := start(t, "s")
	u.publish("s", `{"n": 0}`)
	u.exec("CREATE JOIN one AS SELECT n FROM stream.s; CREATE JOIN every AS SELECT * FROM stream.s")
	for n := range 3 {
		u.publish("s", fmt.Sprintf(`{"n": %d, "%0500000d": 1}`, n, n))
	}
	u.publish("s", `{"n": 3}`)
	u.expect("one", "[0]", "[1]", "[2]", "[3]")
	u.expectShown("every", "rows=1", "dead_letters=3", "state=running")
}
