package standing_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/node"
)

var epoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func event(id, second int) string {
	return fmt.Sprintf(`{"id": %d, "at": %q}`, id, epoch.Add(time.Duration(second)*time.Second).Format(time.RFC3339))
}

const paidInTime = "p.id = o.id AND p.at BETWEEN o.at AND o.at + interval '10 minutes'"

var intervalQueries = []string{
	"SELECT o._seq, p._seq FROM stream.orders o JOIN stream.payments p ON " + paidInTime,
	"SELECT o._seq, p._seq FROM stream.orders o LEFT JOIN stream.payments p ON " + paidInTime,
	"SELECT o._seq, p.id FROM stream.orders o LEFT JOIN stream.payments p ON " + paidInTime + " WHERE p.id IS NULL",
	"SELECT o._seq FROM stream.orders o WHERE NOT EXISTS (SELECT 1 FROM stream.payments p WHERE " + paidInTime + ")",
	"SELECT o._seq FROM stream.orders o WHERE EXISTS (SELECT 1 FROM stream.payments p WHERE " + paidInTime + ")",
	`SELECT o._seq, p._seq, k.name FROM stream.payments p, kv.kinds k, stream.orders o
		WHERE p.id = o.id AND k.kind = o.id % 3 AND p.at - o.at < interval '5 min' AND o.at - interval '200 s' <= p.at`,
	"SELECT o._seq, p._seq FROM stream.orders o JOIN stream.payments p ON p.at > o.at - interval '3 s' AND p.at < o.at + interval '4 s'",
	"SELECT a._seq, b._seq FROM stream.orders a JOIN stream.orders b ON a.id = b.id AND b.at > a.at AND b.at <= a.at + interval '1 hour'",
}

// startIntervals makes the streams and the bucket of intervalQueries, and a join of each.
func (u *user) startIntervals(replicas int, queries []string) {
	u.streams(replicas, "orders", "payments")
	u.bucket(jetstream.KeyValueConfig{Bucket: "kinds", Replicas: replicas}, "a", `{"kind": 0, "name": "a"}`, "b", `{"kind": 1, "name": "b"}`)
	for i, query := range queries {
		// A stalled test must not make its messages late.
		u.exec("CREATE JOIN j%d WITH (lateness = '1 minute', idle = '1 hour') AS %s", i, query)
	}
}

// traffic yields orders and payments ten seconds apart, out of order by less than a minute.
type traffic struct {
	*rand.Rand
	sent int
}

func (t *traffic) next() (subject, payload string) {
	t.sent++
	subject = []string{"orders", "payments"}[t.IntN(2)]
	if t.IntN(50) == 0 {
		return subject, []string{`{"id": 1}`, `{"at": null}`}[t.IntN(2)]
	}
	return subject, event(t.IntN(40), 10*t.sent+t.IntN(55))
}

// finishIntervals ends time, and compares each join with its query.
func (u *user) finishIntervals(queries []string, publish func(subject string, payloads ...string)) {
	u.Helper()
	wanted := make([][]string, len(queries))
	for i, query := range queries {
		if wanted[i] = u.query(query); len(wanted[i]) == 0 {
			u.Errorf("%s has no rows", query)
		}
	}
	publish("orders", event(-3, 5e6))
	publish("payments", event(-2, 4e6))
	for i := range queries {
		u.expect(fmt.Sprint("j", i), wanted[i]...)
		u.expectShown(fmt.Sprint("j", i), "dead_letters=0", "lag=0")
	}
}

func TestIntervalsEqualTheOneOffQueryAcrossRestarts(t *testing.T) {
	t.Parallel()
	config := node.Config{DataDir: t.TempDir()}
	u, cluster := startCluster(t, config)
	u.startIntervals(1, intervalQueries)
	messages := traffic{Rand: rand.New(rand.NewPCG(1, 2))}
	for range 3 {
		for range 150 {
			u.publish(messages.next())
		}
		cluster.Kill(0)
		u.check(cluster.Close())
		u, cluster = startCluster(t, config)
	}
	u.finishIntervals(intervalQueries, u.publish)
	u.expectShown("j1", "held=1")
}

func TestStateIsSharedAmongTheNodes(t *testing.T) {
	t.Parallel()
	u, cluster := startCluster(t, node.Config{Nodes: 3})
	u.streams(3, "a", "b")
	u.exec("CREATE JOIN j AS SELECT a.id, length(a.pad) FROM stream.a JOIN stream.b ON a.id = b.id AND b._time BETWEEN a._time AND a._time + interval '1 hour'")
	const count, padding = 60, 100000
	var want []string
	for id := range count {
		u.publish("a", fmt.Sprintf(`{"id": %d, "pad": "%0*d"}`, id, padding, id))
		want = append(want, fmt.Sprintf("[%d,%d]", id, padding))
	}
	u.expectShown("j", fmt.Sprint("held=", count))
	for _, usage := range must(cluster.Usage(t.Context())) {
		if usage.Bytes < count*padding/10 {
			t.Errorf("%s holds only %d bytes", usage.Name, usage.Bytes)
		}
	}
	for id := range count {
		u.publish("b", fmt.Sprintf(`{"id": %d}`, id))
	}
	u.expect("j", want...)
	u.exec("DROP JOIN j")
	u.nothingLeft(cluster, "a")
}

func TestLateMessages(t *testing.T) {
	u := start(t, "orders", "payments")
	u.exec("CREATE JOIN j WITH (lateness = '30s', idle = '1h') AS SELECT o.id, p.id FROM stream.orders o LEFT JOIN stream.payments p ON "+"%s", paidInTime)
	u.publish("orders", event(1, 0), event(2, 100), event(3, 70), event(4, 69), `{"id": 5, "at": "2999-01-01T00:00:00Z"}`, event(6, 100))
	u.publish("payments", event(1, 600), event(2, 731), event(6, 700))
	u.expect("j", "[1,1]", "[2,null]", "[3,null]", "[6,null]")
	u.expectLetters("j", `"stream.orders",4,"orders",true`, `"stream.orders",5,"orders",false`, `"stream.payments",3,"payments",true`)
	u.expectShown("j", "late=2", "dead_letters=3")
}

func TestTimePassesOnIdleStreams(t *testing.T) {
	u := start(t, "shop", "orders", "payments")
	u.exec(`CREATE JOIN stored AS SELECT o.id FROM stream.shop o WHERE o._subject = 'shop.order' AND NOT EXISTS (SELECT 1 FROM stream.shop p
		WHERE p._subject = 'shop.payment' AND p.id = o.id AND p._time BETWEEN o._time - interval '1 hour' AND o._time + interval '1 second')`)
	u.exec(`CREATE JOIN payload WITH (lateness = '0s', idle = '100ms') AS SELECT o.id FROM stream.orders o
		LEFT JOIN stream.payments p ON p.id = o.id AND p.at BETWEEN o.at AND o.at + interval '1 second' WHERE p.id IS NULL`)
	u.publish("shop.payment", `{"id": 1}`)
	u.publish("shop.order", `{"id": 1}`, `{"id": 2}`)
	u.publish("orders", event(7, 0))
	u.expect("stored", "[2]")
	u.expect("payload", "[7]")
}

func TestTimePassesOnABusyStreamThatHasNoRowForTheJoin(t *testing.T) {
	u := start(t, "orders")
	must(u.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "shop", Subjects: []string{"shop.*"}, Storage: jetstream.MemoryStorage}))
	u.exec(`CREATE JOIN j WITH (lateness = '0s', idle = '0s') AS SELECT o.id FROM stream.orders (id int) o WHERE NOT EXISTS (SELECT 1
		FROM stream.shop (id int) p WHERE p._subject = 'shop.payment' AND p.id = o.id AND p._time BETWEEN o._time AND o._time + interval '10 ms')`)
	defer u.flood(func(int) (string, string) { return "shop.click", "{}" })()
	u.publish("orders", `{"id": 1}`)
	u.expect("j", "[1]")
}
