package standing_test

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func TestKeysThatGoWithoutAMarker(t *testing.T) {
	u := start(t, "orders")
	customers := u.customers()
	u.check(customers.Delete(t.Context(), "cy"))
	u.exec("CREATE JOIN j AS SELECT o.id, c.name FROM stream.orders (id int, who text) o LEFT JOIN kv.customers c ON c._key = o.who")
	u.check(must(u.js.Stream(t.Context(), "KV_customers")).Purge(t.Context(), jetstream.WithPurgeSubject("$KV.customers.bob")))
	u.publish("orders", `{"id": 1, "who": "ann"}`, `{"id": 2, "who": "bob"}`)
	u.expect("j", `[1,"Ann"]`, `[2,null]`)
}

// The columns come from the newest entries, so the older ones change them while the join starts.
func TestABucketWidensAsItIsRead(t *testing.T) {
	u := start(t, "orders")
	u.bucket(jetstream.KeyValueConfig{Bucket: "rates", Storage: jetstream.MemoryStorage}, "old", `{"rate": 0.5}`)
	for i := range 1000 {
		u.publish(fmt.Sprint("$KV.rates.", i), `{"rate": 1}`)
	}
	u.exec("CREATE JOIN j AS SELECT r.rate FROM stream.orders (kind text) o JOIN kv.rates r ON r._key = o.kind")
	u.publish("orders", `{"kind": "old"}`)
	u.expect("j", "[0.5]")
}

func TestKeysThatAreOverwrittenAsTheyAreRead(t *testing.T) {
	u := start(t, "orders")
	const keys = 3000
	u.bucket(jetstream.KeyValueConfig{Bucket: "k", Storage: jetstream.MemoryStorage})
	put := func(i int) (subject, payload string) { return fmt.Sprint("$KV.k.", keys-1-i%keys), `{"n": 1}` }
	for i := range keys {
		u.publish(put(i))
	}
	u.publish("orders", `{}`)
	defer u.flood(func(i int) (string, string) { return put(i * i / 7) })()
	for range 3 {
		rows := must(u.client.Query(t.Context(), "FOLLOW WITH (start = 'beginning') SELECT (SELECT count(n) FROM kv.k) FROM stream.orders"))
		if !rows.Next() || rows.Values()[0] != int64(keys) {
			t.Errorf("the join has %v of %d keys: %v", rows.Values(), keys, rows.Err())
		}
		rows.Close()
	}
}
