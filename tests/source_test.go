package tests

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/tests/internal/engine"
)

// publish sends the rows of a DuckDB query, which are a subject and a payload.
func publish(t *testing.T, js jetstream.JetStream, duck *engine.DuckDB, query string) {
	rows := must(duck.DB.QueryContext(t.Context(), query))(t)
	defer rows.Close()
	for rows.Next() {
		var subject, payload string
		check(t, rows.Scan(&subject, &payload))
		must(js.Publish(t.Context(), subject, []byte(payload)))(t)
	}
	check(t, rows.Err())
}

func TestStreamsAndBucketsEqualDuckDB(t *testing.T) {
	cluster, duck, ctx := shared(t, shape{2, 8, 300, 2}), oracle(t), t.Context()
	js := must(jetstream.New(cluster.Conn))(t)
	stream := must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "orders", Subjects: []string{"orders.*"}, Storage: jetstream.MemoryStorage}))(t)
	defer func() { check(t, js.DeleteStream(ctx, "orders")) }()
	bucket := must(js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "customers", History: 2, Storage: jetstream.MemoryStorage}))(t)
	defer func() { check(t, js.DeleteKeyValue(ctx, "customers")) }()

	// The last block alone has notes and amounts with cents.
	must(duck.DB.ExecContext(ctx, `
		CREATE TABLE stream_orders AS SELECT n AS _seq, 'orders.' || n % 3 AS _subject, nullif('c' || n * 7 % 60, 'c0') AS customer,
			(n % 90 + if(n > 900, 0.25, 0))::decimal(9, 2) AS amount, if(n > 950, 'note ' || n % 4, NULL) AS note,
			[{'sku': (n + i) % 25} FOR i IN range(n % 3)] AS items FROM range(1, 1001) r(n);
		CREATE TABLE kv_customers AS SELECT 'c' || n AS _key, {'region': nullif(n % 7, 3)} AS address FROM range(20, 80) r(n)`))(t)
	check(t, cluster.Mirror(ctx, duck, "parts", "SELECT n AS sku, n % 7 AS region, n * 3 AS price FROM range(5, 40) r(n)", "sku"))
	publish(t, js, duck, `SELECT _subject, replace(json_merge_patch('{}', json_object('customer', customer, 'amount', amount, 'note', note, 'items', items))::text, '.0', '')
		FROM stream_orders ORDER BY _seq`)
	const putAll = "SELECT '$KV.customers.' || _key, json_object('address', address)::text FROM kv_customers"
	publish(t, js, duck, putAll)

	asTables := strings.NewReplacer("stream.", "stream_", "kv.", "kv_")
	compare := func() {
		for _, sql := range []string{
			`SELECT o._seq, o.amount, o.note, c._key, p.price FROM stream.orders o JOIN kv.customers c ON c._key = o.customer
				JOIN parts p ON p.region = c.address.region AND p.sku = o.items[1].sku`,
			`SELECT o._subject, c.address.region, count(*), sum(o.amount), sum(p.price) FROM stream.orders o
				FULL JOIN kv.customers c ON c._key = o.customer LEFT JOIN parts p ON p.sku = o.items[2].sku GROUP BY 1, 2`,
			`SELECT p.sku, o._seq FROM parts p LEFT JOIN stream.orders o ON o.items[1].sku = p.sku AND o._subject = 'orders.1' AND o._seq BETWEEN 250 AND 650
				WHERE NOT EXISTS (SELECT 1 FROM kv.customers c WHERE c._key = o.customer AND c._key LIKE 'c4%')`,
		} {
			question{sql, ask(t, duck, asTables.Replace(sql)).want}.answeredAlways(t, cluster)
		}
	}
	compare()

	check(t, stream.Purge(ctx, jetstream.WithPurgeSequence(320)))
	check(t, stream.DeleteMsg(ctx, 610))
	check(t, bucket.Delete(ctx, "c41"))
	must(duck.DB.ExecContext(ctx, `DELETE FROM stream_orders WHERE _seq < 320 OR _seq = 610; DELETE FROM kv_customers WHERE _key = 'c41';
		UPDATE kv_customers SET address = {'region': 1} WHERE _key LIKE 'c3%'`))(t)
	publish(t, js, duck, putAll+" WHERE _key LIKE 'c3%'")
	compare()
}
