package source_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/node"
	"github.com/joinbus/joinbus/internal/plan"
)

func numbered(stream string) func(int) (string, string) {
	return func(i int) (string, string) {
		return fmt.Sprintf("%s.%c.%d", stream, 'a'+i%4, i%10), fmt.Sprintf(`{"n":%d}`, i)
	}
}

func TestConditionsNarrowWhatIsFetched(t *testing.T) {
	heavy(t)
	b := start(t, node.Config{BlockRows: 512, StreamCache: 1}) // so that every query fetches, and twice
	stream := b.stream(jetstream.StreamConfig{Name: "s"})
	b.fill(2000, numbered("s"))
	kv := b.bucket(jetstream.KeyValueConfig{Bucket: "k", History: 2})
	b.fill(1000, func(i int) (string, string) { return fmt.Sprintf("$KV.k.g%d.%d", i%10, i), fmt.Sprintf(`{"n":%d}`, i) })
	must(kv.PutString(t.Context(), "g1.1", `{"n":0}`))
	must(b.client.Exec(t.Context(), "CREATE TABLE s AS SELECT * FROM stream.s; CREATE TABLE k AS SELECT * FROM kv.k"))
	at := "'" + must(stream.GetMsg(t.Context(), 1900)).Time.Format("2006-01-02 15:04:05.000000Z07:00") + "'"
	for _, test := range []struct {
		most int64
		from string
	}{
		{10, "stream.s WHERE _seq > 1990"},
		{21, "stream.s WHERE _seq BETWEEN 500 AND 520 AND n % 2 = 0"},
		{1, "stream.s WHERE 7 = _seq"},
		{3, "stream.s WHERE _seq IN (5, 7)"},
		{0, "stream.s WHERE _seq < 1"},
		{0, "stream.s WHERE _seq > 9223372036854775807"},
		{100, "stream.s WHERE _subject = 's.b.1'"},
		{200, "stream.s WHERE _subject IN ('s.b.1', 's.c.2', 'other')"},
		{200, "stream.s WHERE _subject = 's.b.1' OR _subject = 's.c.2'"},
		{0, "stream.s WHERE _subject = 's.b.1' AND _subject = 's.c.2'"},
		{500, "stream.s WHERE _subject LIKE 's.b.%'"},
		{2000, "stream.s WHERE _subject LIKE 's.b%'"},
		{2000, "stream.s WHERE _subject IN ('s.*.1', 's.b.1', 'a b', '')"},
		{200, "stream.s WHERE _time >= " + at},
		{200, "stream.s WHERE _time > " + at},
		{50, "stream.s WHERE _time = " + at},
		{200, "stream.s WHERE _time < " + at + " AND _seq > 1800"},
		{0, "stream.s WHERE _time < now() - interval '1 day'"},
		{2000, "stream.s WHERE _seq > 1990 OR n = 5"},
		{2000, "stream.s WHERE NOT _seq > 10"},
		{5, "(VALUES (1), (1999)) v(i) LEFT JOIN stream.s ON _seq = i AND _seq > 1995"},
		{2000, "stream.s LEFT JOIN (VALUES (1), (1999)) v(i) ON _seq = i AND _seq > 1995"},
		{2000, "(VALUES (1), (-1)) v(i) LEFT JOIN stream.s ON _seq = i WHERE _seq IS NULL"},
		{5, "(VALUES (1), (1999)) v(i) FULL JOIN stream.s ON _seq = i WHERE s._seq > 1995"},
		{2000, "stream.s x(_seq, a, b) WHERE _seq > 1990"},
		{2, "kv.k WHERE _key = 'g1.1'"},
		{2, "kv.k WHERE _key IN ('g2.2', 'g3.3', 'none')"},
		{101, "kv.k WHERE _key LIKE 'g1.%'"},
		{6, "kv.k WHERE _revision > 995"},
		{1001, "kv.k WHERE _revision <= 3"},
	} {
		query := "SELECT count(*), sum(n) FROM " + test.from
		if strings.Contains(query, "x(") {
			query = strings.Replace(query, "sum(n)", "sum(b)", 1)
		}
		want, _ := b.rows(strings.NewReplacer("stream.s", "s", "kv.k", "k").Replace(query))
		b.fetches(2*test.most, query, want)
	}
	if stats := b.want("SELECT n FROM stream.s WHERE _seq = $1", "9", 9); stats.MessagesFetched > 2 {
		t.Errorf("a parameter narrowed nothing: %+v", stats)
	}
	for query, want := range map[string]string{
		"stream.s WHERE _seq > 1990 AND _subject LIKE 's.b%'": `reads sequences 1991 to 2000 of the subjects that begin ""s.b""`,
		"kv.k WHERE _key = 'g1.1'":                            `reads revisions 1 to 1001 of the keys [""g1.1""]`,
		"stream.s WHERE _seq > 2000":                          "reads nothing",
	} {
		if got, _ := b.rows("EXPLAIN SELECT * FROM " + query); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	b.publish("s.z", `{"late":{"a":1},"n":"text"}`)
	b.want("SELECT late.a, n FROM stream.s WHERE _seq = 1", ",1")
	b.want("SELECT count(*) FROM stream.s WHERE _seq = 1 AND n = 'text'", "0")
}

func TestTheCacheFollowsTheStream(t *testing.T) {
	t.Parallel()
	b := start(t, node.Config{BlockRows: 100})
	ctx, config := t.Context(), jetstream.StreamConfig{Name: "s"}
	stream := b.stream(config)
	const total = "SELECT count(*), sum(n) FROM stream.s"
	b.fill(1010, numbered("s"))
	b.fetches(1010, total, "1010,510555")
	b.fetches(0, total, "1010,510555")
	if stats := b.want(total+" WHERE n > 1000", "10,10055"); stats.BlocksRead != 1 || stats.BlocksPruned != 10 {
		t.Errorf("the statistics pruned too little: %+v", stats)
	}
	for i := range 5 {
		b.publish("s.x", `{"n":1,"late":true}`)
		b.fetches(1, total, fmt.Sprint(1011+i, ",", 510556+i))
	}
	if stats := b.want("SELECT count(late) FROM stream.s", "5"); stats.BlocksRead != 11 {
		t.Errorf("the stream's end is in many blocks: %+v", stats)
	}
	b.publish("s.x", `{"n":0.5}`)
	b.fetches(1, total, "1016,510560.5")
	b.check(stream.DeleteMsg(ctx, 1016))
	b.check(stream.DeleteMsg(ctx, 250))
	b.fetches(114, total, "1014,510310")
	b.fetches(0, total, "1014,510310")
	b.check(stream.Purge(ctx, jetstream.WithPurgeSubject("s.x")))
	b.fetches(10, total, "1009,510305")
	b.fails("SELECT late FROM stream.s", fault.NotFound, "late")
	b.check(stream.Purge(ctx, jetstream.WithPurgeSequence(951)))
	b.fetches(50, total, "60,58830")
	config.Subjects, config.MaxMsgs = []string{"s.>"}, 2
	must(b.js.UpdateStream(ctx, config))
	b.want(total, "2,2019")
	b.check(stream.Purge(ctx))
	b.want(total, "0,")

	config.Storage = jetstream.MemoryStorage // files that are deleted twice in a moment can come back
	for n := range 2 {
		b.check(b.js.DeleteStream(ctx, "s"))
		b.stream(config)
		b.publish("s.x", fmt.Sprintf(`{"n":%d}`, n))
		b.want(total, fmt.Sprint("1,", n))
	}
	b.check(b.js.DeleteStream(ctx, "s"))
	b.fails(total, fault.NotFound, "does not exist")
}

func TestTheCacheFollowsTheBucket(t *testing.T) {
	t.Parallel()
	b := start(t, node.Config{BlockRows: 100})
	for _, history := range []uint8{1, 3} {
		ctx, name := t.Context(), fmt.Sprint("k", history)
		kv, total := b.bucket(jetstream.KeyValueConfig{Bucket: name, History: history}), "SELECT count(*), sum(n) FROM kv."+name
		stream := must(b.js.Stream(ctx, "KV_"+name))
		b.fill(1000, func(i int) (string, string) { return fmt.Sprintf("$KV.%s.%d", name, i), `{"n":1}` })
		b.fetches(1000, total, "1000,1000")
		b.fetches(0, total, "1000,1000")
		must(kv.PutString(ctx, "5", `{"n":"text"}`))
		b.fetches(1, "SELECT max(n) FROM kv."+name, "text")
		must(kv.PutString(ctx, "5", `{"n":2}`))
		b.check(kv.Delete(ctx, "6"))
		b.check(kv.Purge(ctx, "7"))
		b.fetches(3, total, "998,999")
		b.check(kv.Delete(ctx, "8"))
		b.check(kv.PurgeDeletes(ctx, jetstream.DeleteMarkersOlderThan(-1)))
		b.want(total, "997,998")
		b.check(stream.Purge(ctx, jetstream.WithPurgeSequence(501)))
		b.want("SELECT count(*) FROM kv."+name, "501")
		b.check(b.js.DeleteKeyValue(ctx, name))
		must(b.bucket(jetstream.KeyValueConfig{Bucket: name}).PutString(ctx, "1", `{"n":9}`))
		b.want(total, "1,9")
	}
}

func TestExpiredMessagesAreAbsent(t *testing.T) {
	t.Parallel()
	b := start(t, node.Config{})
	ctx := t.Context()
	b.stream(jetstream.StreamConfig{Name: "aged", MaxAge: time.Second})
	b.stream(jetstream.StreamConfig{Name: "ttl", AllowMsgTTL: true, SubjectDeleteMarkerTTL: time.Hour})
	aged, marked := b.bucket(jetstream.KeyValueConfig{Bucket: "aged", TTL: time.Second}), b.bucket(jetstream.KeyValueConfig{Bucket: "ttl", LimitMarkerTTL: time.Second})
	b.stream(jetstream.StreamConfig{Name: "plain", AllowMsgTTL: true})
	b.publish("aged.x", `{"n":1}`)
	b.publish("plain.a", `{"n":1}`)
	must(b.js.Publish(ctx, "plain.b", []byte(`{"n":2}`), jetstream.WithMsgTTL(time.Second)))
	b.publish("plain.c", `{"n":4}`)
	must(aged.PutString(ctx, "a", `{"n":1}`))
	must(marked.PutString(ctx, "a", `{"n":1}`))
	must(marked.Create(ctx, "b", []byte(`{"n":2}`), jetstream.KeyTTL(time.Second)))
	b.stream(jetstream.StreamConfig{Name: "marked", MaxAge: time.Second, SubjectDeleteMarkerTTL: time.Hour})
	b.publish("marked.x", `{"n":1}`)
	left := map[string]string{"stream.aged": "0,", "stream.plain": "2,5", "stream.marked": "0,", "kv.aged": "0,", "kv.ttl": "1,1"}
	b.eventually("all have expired", func() bool {
		expired := true
		for from, want := range left {
			got, _ := b.rows("SELECT count(*), sum(n) FROM " + from)
			expired = expired && got == want
		}
		return expired
	})
}

func TestTheUsersConsumersAreLeftAlone(t *testing.T) {
	t.Parallel()
	b := start(t, node.Config{BlockRows: 256})
	for _, config := range []jetstream.StreamConfig{
		{Name: "limits"},
		{Name: "capped", MaxConsumers: 1},
		{Name: "impatient", ConsumerLimits: jetstream.StreamConsumerLimits{InactiveThreshold: 50 * time.Second}},
		{Name: "interest", Retention: jetstream.InterestPolicy},
		{Name: "direct", Retention: jetstream.InterestPolicy, AllowDirect: true},
		{Name: "queue", Retention: jetstream.WorkQueuePolicy, AllowDirect: true},
	} {
		t.Run(config.Name, func(t *testing.T) {
			b, ctx, name := b.in(t), t.Context(), config.Name
			stream := b.stream(config)
			consumer := must(stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "user"}))
			creations := must(b.js.Conn().SubscribeSync("$JS.API.CONSUMER.CREATE." + name + ".>"))
			b.fill(600, numbered(name))
			must(b.js.PublishMsg(ctx, &nats.Msg{Subject: name + ".h", Header: nats.Header{"Nats-Stream": {"theirs"}, "Status": {"404"}}}))
			b.publish(name+".h", `{}`)
			total := "SELECT count(*), sum(n), sum(cardinality(_headers)), count(DISTINCT _subject) FROM stream." + name
			b.want(total, "602,180300,2,21")
			b.want(total+" WHERE _subject IN ('"+name+".b.1', '"+name+".c.2')", "60,17490,0,2")
			if info := must(consumer.Info(ctx)); info.NumPending != 602 || info.Delivered.Consumer != 0 {
				t.Errorf("the user's consumer has moved: %+v", info)
			}
			if state := must(stream.Info(ctx)).State; state.Msgs != 602 || state.Consumers != 1 {
				t.Errorf("the stream has changed: %+v", state)
			}
			made, _, _ := creations.Pending()
			if harmless := config.Retention == jetstream.LimitsPolicy && config.MaxConsumers == 0; harmless != (made > 0) {
				t.Errorf("%d consumers were made", made)
			}
			if config.Retention != jetstream.LimitsPolicy {
				must(consumer.Next())
				b.check(must(consumer.Next()).DoubleAck(ctx))
				b.eventually("the message is gone", func() bool { return must(stream.Info(ctx)).State.Msgs == 601 })
				b.want(total, "601,180298,2,21")
			}
		})
	}
	b.stream(jetstream.StreamConfig{Name: "closed", Retention: jetstream.WorkQueuePolicy})
	b.fails("SELECT * FROM stream.closed", fault.Unsupported, "work queue")
}

// between runs a change after the nodes have gathered a query's sources, and before they scan them.
func (b *bus) between(change func()) {
	var done atomic.Bool
	b.cluster.SetHooks(node.Hooks{Worker: func(_ string, query *plan.Query) {
		if gathers := query.Root.Scan != nil && query.Root.Columns == nil; !gathers && !done.Swap(true) {
			change()
		}
	}})
}

func TestChangesDuringAQuery(t *testing.T) {
	t.Parallel()
	for _, cache := range []int64{0, 1} {
		b := start(t, node.Config{BlockRows: 100, StreamCache: cache})
		ctx, stream := t.Context(), b.stream(jetstream.StreamConfig{Name: "s"})
		const total = "SELECT count(*), sum(n) FROM stream.s"
		b.fill(210, numbered("s"))
		b.between(func() {
			b.publish("s.x", `{"n":"text"}`)
			b.want("SELECT count(n) FROM stream.s", "211")
		})
		b.want(total, "210,22155")
		b.check(stream.DeleteMsg(ctx, 211))

		b.between(func() { b.check(stream.Purge(ctx, jetstream.WithPurgeSequence(151))) })
		b.want(total, []string{"210,22155", "60,10830"}[cache])

		b.between(func() {
			b.check(b.js.DeleteStream(ctx, "s"))
			b.stream(jetstream.StreamConfig{Name: "s"})
			b.fill(300, func(int) (string, string) { return "s.x", `{"n":1}` })
		})
		b.want(total, []string{"60,10830", "300,300"}[cache])

		kv := b.bucket(jetstream.KeyValueConfig{Bucket: "k"})
		must(kv.PutString(ctx, "a", `{"n":1}`))
		b.between(func() {
			must(kv.PutString(ctx, "a", `{"n":"text"}`))
			b.want("SELECT n FROM kv.k", "text")
		})
		b.want("SELECT n::text FROM kv.k", "text")
	}
}

func TestLargeMessagesAndASmallCache(t *testing.T) {
	heavy(t)
	b := start(t, node.Config{Memory: 32 << 20, StreamCache: 4 << 20})
	b.stream(jetstream.StreamConfig{Name: "s"})
	b.fill(40, func(i int) (string, string) {
		return "s.x", fmt.Sprintf(`{"pad":"%d%s"}`, i%10, strings.Repeat("x", 300_000))
	})
	const total = "SELECT count(*), sum(length(pad)) FROM stream.s"
	first, second := b.want(total, "40,12000040"), b.want(total, "40,12000040")
	if second.MessagesFetched == 0 || second.MessagesFetched >= first.MessagesFetched {
		t.Errorf("fetched %d and then %d messages, though a part of them fits the cache", first.MessagesFetched, second.MessagesFetched)
	}
	b.bucket(jetstream.KeyValueConfig{Bucket: "k"})
	for i := range 120 {
		b.publish(fmt.Sprint("$KV.k.", i), `{"pad":"`+strings.Repeat("x", 300_000)+`"}`)
	}
	b.fails("SELECT count(*) FROM kv.k", fault.Memory, "select fewer by _key")
	b.want("SELECT count(*) FROM kv.k WHERE _key LIKE '2%'", "11")
	if usage := must(b.cluster.Usage(t.Context()))[0]; usage.Bytes != 0 {
		t.Errorf("left %+v", usage)
	}
}

func TestSparseSequences(t *testing.T) {
	heavy(t)
	b := start(t, node.Config{BlockRows: 16})
	stream := b.stream(jetstream.StreamConfig{Name: "s", FirstSeq: 1 << 40})
	b.fill(3000, func(i int) (string, string) { return fmt.Sprint("s.", i%1499 == 1), fmt.Sprintf(`{"n":%d}`, i) })
	b.check(stream.Purge(t.Context(), jetstream.WithPurgeSubject("s.false")))
	requests := must(b.js.Conn().SubscribeSync("$JS.API.STREAM.MSG.GET.s"))
	b.want("SELECT n FROM stream.s ORDER BY _seq", "1;1500;2999")
	b.check(b.js.Conn().Flush())
	if count, _, _ := requests.Pending(); count > 60 {
		t.Errorf("%d requests for three messages", count)
	}
}

func TestJoinsOnSeveralNodes(t *testing.T) {
	t.Parallel()
	b := start(t, node.Config{Nodes: 3, BlockRows: 256})
	ctx := t.Context()
	b.stream(jetstream.StreamConfig{Name: "orders", Replicas: 3})
	b.bucket(jetstream.KeyValueConfig{Bucket: "customers", Replicas: 3})
	b.fill(3000, func(i int) (string, string) {
		return "orders.x", fmt.Sprintf(`{"id":%d,"customer":"c%d","items":[{"sku":%d}],"f%d":1}`, i, i%130, i%50, i/300)
	})
	b.fill(100, func(i int) (string, string) {
		return fmt.Sprint("$KV.customers.c", i), fmt.Sprintf(`{"region":%d}`, i%7)
	})
	must(b.client.Exec(ctx, `
		CREATE TABLE orders AS SELECT i AS id, 'c' || i % 130 AS customer, i % 50 AS sku FROM generate_series(1, 3000) g(i);
		CREATE TABLE customers AS SELECT 'c' || i AS _key, i % 7 AS region FROM generate_series(1, 100) g(i);
		CREATE TABLE parts (sku bigint PRIMARY KEY, price bigint);
		INSERT INTO parts SELECT DISTINCT items[1].sku, items[1].sku * 2 FROM stream.orders WHERE id < 40`))
	if got := b.columns("stream.orders"); !strings.HasSuffix(got, "f0 bigint, f1 bigint, f2 bigint, f3 bigint, f4 bigint, f5 bigint, f6 bigint, f7 bigint, f8 bigint, f9 bigint, f10 bigint") {
		t.Errorf("the columns are out of order: %s", got)
	}
	queries := []string{
		"SELECT region, count(*), sum(id) FROM stream.orders o JOIN kv.customers c ON c._key = o.customer GROUP BY 1 ORDER BY 1",
		"SELECT count(*), count(id), count(region) FROM stream.orders FULL JOIN kv.customers ON _key = customer AND id < 60",
		"SELECT sum(price), count(region) FROM stream.orders o JOIN parts p ON p.sku = o.items[1].sku LEFT JOIN kv.customers ON _key = customer",
		"SELECT count(*) FROM stream.orders a JOIN stream.orders b ON a.id = b.id + 1000",
		"SELECT count(*) FROM stream.orders WHERE customer NOT IN (SELECT _key FROM kv.customers)",
		"SELECT count(*) FROM kv.customers WHERE EXISTS (SELECT 1 FROM stream.orders WHERE customer = _key AND id > 2950)",
	}
	asTables := strings.NewReplacer("stream.", "", "kv.", "", "items[1].", "")
	auto := b.client
	for _, strategy := range []joinbus.Strategy{"auto", "broadcast", "shuffle", "bloom-shuffle", "two-round"} {
		b.client = auto.With(joinbus.Options{Strategy: strategy})
		for _, query := range queries {
			want, _ := b.rows(asTables.Replace(query))
			b.want(query, want)
		}
	}
	b.fetches(0, "SELECT count(*) FROM stream.orders", "3000")
	if text, _ := b.rows("EXPLAIN ANALYZE " + queries[0]); !strings.Contains(text, "Scan stream.orders") || !strings.Contains(text, "Scan kv.customers") {
		t.Errorf("got %s", text)
	}

	// The lost node's windows go to the others, which have never read them.
	want, _ := b.rows(asTables.Replace(queries[0]))
	b.between(func() { go b.cluster.Kill(2) })
	b.eventually("a query survives the loss", func() bool {
		got, stats, err := b.query(queries[0])
		if _, rows, _ := strings.Cut(got, ";"); err == nil && rows != want {
			t.Fatalf("got %s, want %s", rows, want)
		}
		if stats.MessagesFetched >= 3000 {
			t.Errorf("one node had read all %d messages", stats.MessagesFetched)
		}
		return err == nil && stats.MessagesFetched > 0
	})
}

func TestTablesChangeFromSources(t *testing.T) {
	t.Parallel()
	b := start(t, node.Config{})
	b.stream(jetstream.StreamConfig{Name: "s"})
	b.fill(6, numbered("s"))
	must(b.client.Exec(t.Context(), `
		CREATE TABLE t AS SELECT n, _subject AS subject FROM stream.s WHERE _seq <= 4;
		INSERT INTO t SELECT n, late FROM stream.s (n int, late text) WHERE _seq > 4;
		UPDATE t SET subject = s._subject FROM stream.s WHERE s.n = t.n AND s._seq = 6;
		DELETE FROM t USING stream.s WHERE s.n = t.n AND s._seq < 4`))
	b.want("SELECT * FROM t ORDER BY n", "4,s.a.4;5,;6,s.c.6")
	b.want("SELECT approx_count_distinct(n), min(_seq), max(n) FROM stream.s", "6,1,6")
	b.want("WITH o AS (SELECT * FROM stream.s) SELECT n FROM o WHERE _seq > 4 UNION ALL SELECT 0 FROM o WHERE n = 1 ORDER BY 1 LIMIT 2", "0;5")
}
