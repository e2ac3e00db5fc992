package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/tests/internal/engine"
)

const (
	busOrders, busCustomers = 2_000_000, 100_000
	busRegions              = 25
	streamsQuery            = `SELECT c.region, count(*), sum(o.amount * 100)::bigint
		FROM stream.ORDERS o JOIN kv.CUSTOMERS c ON c._key = o.customer GROUP BY 1 ORDER BY 1`
)

// busOrder is one message of the stream ORDERS.
type busOrder struct{ id, customer, cents, quantity int }

func randomOrder(random *rand.Rand, id int) busOrder {
	return busOrder{id: id, customer: random.IntN(busCustomers), cents: random.IntN(100_000), quantity: 1 + random.IntN(9)}
}

func (o busOrder) subject() string { return "orders." + strconv.Itoa(o.customer%8) }

func (o busOrder) json() []byte {
	placed := time.Date(2026, 1, 1, 0, 0, o.id, 0, time.UTC).Format(time.RFC3339)
	return fmt.Appendf(nil, `{"id":%d,"customer":"c%d","amount":%d.%02d,"quantity":%d,"status":%q,"placed":%q}`,
		o.id, o.customer, o.cents/100, o.cents%100, o.quantity, []string{"new", "paid", "shipped"}[o.id%3], placed)
}

// eachOrder yields the same orders every time.
func eachOrder(count int) func(func(busOrder) bool) {
	return func(yield func(busOrder) bool) {
		random := rand.New(rand.NewPCG(1, 2))
		for id := 1; id <= count && yield(randomOrder(random, id)); id++ {
		}
	}
}

// publisher publishes without waiting for each message to be stored.
type publisher struct {
	js   jetstream.JetStream
	sent int
}

// publish waits for every thousandth, which bounds what the server has to queue.
func (p *publisher) publish(ctx context.Context, subject string, data []byte, last bool) error {
	if p.sent++; p.sent%1000 != 0 && !last {
		return p.js.Conn().Publish(subject, data)
	}
	_, err := p.js.Publish(ctx, subject, data)
	return err
}

// fillBus makes the stream ORDERS and the bucket CUSTOMERS, in files, unless they are there.
func fillBus(ctx context.Context, js jetstream.JetStream, orders int) error {
	if stream, err := js.Stream(ctx, "ORDERS"); err == nil && stream.CachedInfo().State.Msgs == uint64(orders) {
		return nil
	} else if err == nil {
		return errors.New("the directory of -data holds the stream at another -scale")
	}
	// A bucket that is made as a stream can do without a sync for each key.
	bucket := jetstream.StreamConfig{
		Name: "KV_CUSTOMERS", Subjects: []string{"$KV.CUSTOMERS.>"}, MaxMsgsPerSubject: 1, AllowDirect: true, AllowRollup: true,
		DenyDelete: true, Discard: jetstream.DiscardNew, PersistMode: jetstream.AsyncPersistMode,
	}
	if _, err := js.CreateStream(ctx, bucket); err != nil {
		return err
	}
	p := publisher{js: js}
	for i := range busCustomers {
		value := fmt.Appendf(nil, `{"name":"Customer %d","region":%d}`, i, i%busRegions)
		if err := p.publish(ctx, "$KV.CUSTOMERS.c"+strconv.Itoa(i), value, i+1 == busCustomers); err != nil {
			return err
		}
	}
	config := jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders.*"}, PersistMode: jetstream.AsyncPersistMode}
	if _, err := js.CreateStream(ctx, config); err != nil {
		return err
	}
	for order := range eachOrder(orders) {
		if err := p.publish(ctx, order.subject(), order.json(), order.id == orders); err != nil {
			return err
		}
	}
	return nil
}

// readBare times the quickest plain reader that we found: a core subscription, fed by a consumer that
// acknowledges nothing and always has a second batch on order. It looks at no payload.
func readBare(ctx context.Context, js jetstream.JetStream, messages int) (time.Duration, error) {
	const batch = 16384
	started := time.Now()
	consumer, err := js.CreateConsumer(ctx, "ORDERS", jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true})
	if err != nil {
		return 0, err
	}
	name, conn, inbox := consumer.CachedInfo().Name, js.Conn(), nats.NewInbox()
	order := func() error {
		return conn.PublishRequest(jetstream.DefaultAPIPrefix+"CONSUMER.MSG.NEXT.ORDERS."+name, inbox, []byte(strconv.Itoa(batch)))
	}
	done, received := make(chan error, 1), 0
	subscription, err := conn.Subscribe(inbox, func(*nats.Msg) {
		if received++; received == messages {
			done <- nil
		} else if received%batch == 0 && received < messages {
			_ = order() // the wait below then runs out
		}
	})
	if err = errors.Join(err, order(), order()); err != nil {
		return 0, err
	}
	select {
	case <-done:
	case <-time.After(5 * time.Minute):
		err = errors.New("the bare consumer did not get every message")
	case <-ctx.Done():
		err = ctx.Err()
	}
	elapsed := time.Since(started)
	return elapsed, errors.Join(err, subscription.Unsubscribe(), js.DeleteConsumer(ctx, "ORDERS", name))
}

// timeStreamsQuery runs the query, and checks its answer against the orders as they were made.
func timeStreamsQuery(ctx context.Context, cluster *engine.Joinbus, orders int) (time.Duration, error) {
	var got, want [busRegions][2]int
	for order := range eachOrder(orders) {
		totals := &want[order.customer%busRegions]
		totals[0], totals[1] = totals[0]+1, totals[1]+order.cents
	}
	started := time.Now()
	rows, err := cluster.Client.Query(ctx, streamsQuery)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	for rows.Next() {
		var region, count, cents int
		if err := rows.Scan(&region, &count, &cents); err != nil {
			return 0, err
		}
		got[region] = [2]int{count, cents}
	}
	if rows.Err() == nil && got != want {
		return 0, fmt.Errorf("got %v, want %v", got, want)
	}
	return time.Since(started), rows.Err()
}

// withBus runs work on a cluster whose NATS has the stream and the bucket.
func withBus(ctx context.Context, orders int, work func(*engine.Joinbus, jetstream.JetStream) error) error {
	return withCluster(ctx, 1, func(cluster *engine.Joinbus) error {
		js, err := jetstream.New(cluster.Conn, jetstream.WithDefaultTimeout(time.Minute))
		if err == nil {
			err = fillBus(ctx, js, orders)
		}
		if err != nil {
			return err
		}
		return work(cluster, js)
	})
}

func benchStreams(ctx context.Context) error {
	if *dataDir == "" {
		dir, err := os.MkdirTemp("", "joinbus-bench-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		*dataDir = dir
	}
	orders := int(*scale * busOrders)
	var bare, first, second []time.Duration
	// Each run has new nodes, whose caches are empty.
	for range *runs {
		err := withBus(ctx, orders, func(cluster *engine.Joinbus, js jetstream.JetStream) (err error) {
			measure := func(times *[]time.Duration, work func() (time.Duration, error)) {
				if runtime.GC(); err == nil {
					var elapsed time.Duration
					elapsed, err = work()
					*times = append(*times, elapsed)
				}
			}
			query := func() (time.Duration, error) { return timeStreamsQuery(ctx, cluster, orders) }
			measure(&bare, func() (time.Duration, error) { return readBare(ctx, js, orders) })
			return profiled(func() error {
				measure(&first, query)
				measure(&second, query)
				return err
			})
		})
		if err != nil {
			return err
		}
	}
	fmt.Printf("%d JSON messages joined to %d keys, nodes: %d, best of %d. Times are in ms.\n\n", orders, busCustomers, *nodes, *runs)
	header("Bare consumer", "First query", "First / bare", "Second query", "First / second")
	row(ms(slices.Min(bare)), ms(slices.Min(first)), ratio(slices.Min(first), slices.Min(bare)), ms(slices.Min(second)), ratio(slices.Min(first), slices.Min(second)))
	return nil
}
