package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/tests/internal/engine"
)

const (
	standingJoin = `CREATE JOIN bench WITH (start = '%s') AS SELECT o.id, c.region, c.name, o.amount
		FROM stream.%s o JOIN kv.CUSTOMERS c ON c._key = o.customer`
	// The latency is measured for so long, after a second of warming up.
	latencySeconds = 5
)

// enriched is a subscriber to the join's rows.
type enriched struct {
	cluster      *engine.Joinbus
	subscription *nats.Subscription
	frames       []*nats.Msg
	arrivals     []time.Time
	done         chan struct{}
}

// startJoin makes the join, and collects its frames until they have so many rows.
func startJoin(ctx context.Context, cluster *engine.Joinbus, stream, start string, rows int) (_ *enriched, err error) {
	e := &enriched{cluster: cluster, done: make(chan struct{})}
	var received atomic.Int64
	e.subscription, err = cluster.Conn.Subscribe("joinbus.results.bench", func(frame *nats.Msg) {
		if received.Load() >= int64(rows) {
			return
		}
		e.frames, e.arrivals = append(e.frames, frame), append(e.arrivals, time.Now())
		if received.Add(int64(bytes.Count(frame.Data, []byte("],["))+1)) >= int64(rows) {
			close(e.done)
		}
	})
	if err == nil {
		_, err = cluster.Client.Exec(ctx, fmt.Sprintf(standingJoin, start, stream))
	}
	return e, err
}

// finish drops the join once its rows have come, checks them, and returns when each order's came.
func (e *enriched) finish(ctx context.Context, orders int) ([]time.Time, error) {
	select {
	case <-e.done:
	case <-time.After(5 * time.Minute):
		return nil, errors.New("the join did not publish every row")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if _, err := e.cluster.Client.Exec(ctx, "DROP JOIN bench"); err != nil {
		return nil, err
	}
	want := slices.Collect(eachOrder(orders))
	arrivals := make([]time.Time, orders)
	for i, frame := range e.frames {
		_, rows, _ := bytes.Cut(frame.Data, []byte(`"rows":[[`))
		for row := range bytes.SplitSeq(bytes.TrimSuffix(rows, []byte("]]}")), []byte("],[")) {
			first, _, _ := bytes.Cut(row, []byte(","))
			id, err := strconv.Atoi(string(first))
			if err != nil || id < 1 || id > orders || !arrivals[id-1].IsZero() {
				return nil, fmt.Errorf("the row %s is repeated or unknown", row)
			}
			o := want[id-1]
			if right := fmt.Sprintf(`%d,%d,"Customer %d",%d.%02d`, id, o.customer%busRegions, o.customer, o.cents/100, o.cents%100); string(row) != right {
				return nil, fmt.Errorf("got %s, want %s", row, right)
			}
			arrivals[id-1] = e.arrivals[i]
		}
	}
	return arrivals, e.subscription.Unsubscribe()
}

// timeCatchingUp returns how long the join takes to start, which is to read the bucket, and then to join the whole stream.
func timeCatchingUp(ctx context.Context, cluster *engine.Joinbus, orders int) (starting, joining time.Duration, err error) {
	began := time.Now()
	e, err := startJoin(ctx, cluster, "ORDERS", "beginning", orders)
	if err != nil {
		return 0, 0, err
	}
	live := time.Now()
	if err := profiled(func() error { <-e.done; return nil }); err != nil {
		return 0, 0, err
	}
	if _, err := e.finish(ctx, orders); err != nil {
		return 0, 0, err
	}
	// The join may have been at work before its client heard so.
	live = slices.MinFunc([]time.Time{live, e.arrivals[0]}, time.Time.Compare)
	return live.Sub(began), e.arrivals[len(e.arrivals)-1].Sub(live), nil
}

// timeLatencies publishes at a steady rate, and returns, in order, the times from when each message was due to when its row came.
func timeLatencies(ctx context.Context, cluster *engine.Joinbus, js jetstream.JetStream, rate int) ([]time.Duration, error) {
	config := jetstream.StreamConfig{Name: "LIVE", Subjects: []string{"live.>"}, PersistMode: jetstream.AsyncPersistMode}
	if _, err := js.CreateStream(ctx, config); err != nil {
		return nil, err
	}
	orders := (1 + latencySeconds) * rate
	// The node shares this heap, so the messages are one buffer, which its collector need not walk.
	var lines []byte
	for order := range eachOrder(orders) {
		lines = fmt.Appendf(lines, "live.%s %s\n", order.subject(), order.json())
	}
	message := func(lines []byte) (subject string, payload, rest []byte) {
		line, rest, _ := bytes.Cut(lines, []byte("\n"))
		name, payload, _ := bytes.Cut(line, []byte(" "))
		return string(name), payload, rest
	}
	subject, payload, _ := message(lines)
	if _, err := js.Publish(ctx, subject, payload); err != nil { // gives the columns
		return nil, err
	}
	e, err := startJoin(ctx, cluster, "LIVE", "now", orders)
	if err != nil {
		return nil, err
	}
	runtime.GC()
	began := time.Now()
	due := func(i int) time.Time { return began.Add(time.Duration(i) * time.Second / time.Duration(rate)) }
	for i := range orders {
		subject, payload, lines = message(lines)
		time.Sleep(time.Until(due(i)))
		if err := cluster.Conn.Publish(subject, payload); err != nil {
			return nil, err
		}
	}
	arrivals, err := e.finish(ctx, orders)
	if err != nil {
		return nil, err
	}
	var latencies []time.Duration
	for i := rate; i < orders; i++ {
		latencies = append(latencies, arrivals[i].Sub(due(i)))
	}
	slices.Sort(latencies)
	return latencies, js.DeleteStream(ctx, "LIVE")
}

func benchStanding(ctx context.Context) error {
	debug.SetGCPercent(400) // as joinbus serve does
	orders := int(*scale * busOrders)
	return withBus(ctx, orders, func(cluster *engine.Joinbus, js jetstream.JetStream) error {
		var bare, starting, joining []time.Duration
		for range *runs {
			runtime.GC()
			read, err := readBare(ctx, js, orders)
			if err != nil {
				return err
			}
			runtime.GC()
			start, join, err := timeCatchingUp(ctx, cluster, orders)
			if err != nil {
				return err
			}
			bare, starting, joining = append(bare, read), append(starting, start), append(joining, join)
		}
		rateOf := func(times []time.Duration) int { return int(float64(orders) / slices.Min(times).Seconds()) }
		fmt.Printf("%d JSON messages enriched from %d keys, nodes: %d, best of %d. Times are in ms.\n\n", orders, busCustomers, *nodes, *runs)
		header("Bare consumer, messages/s", "Standing join, messages/s", "Join / bare", "CREATE JOIN")
		row(strconv.Itoa(rateOf(bare)), strconv.Itoa(rateOf(joining)), ratio(slices.Min(bare), slices.Min(joining)), ms(slices.Min(starting)))
		fmt.Print("\nFrom publish to result at a subscriber:\n\n")
		header("Messages/s", "Median", "99th percentile", "99.9th", "Most")
		for _, rate := range []int{rateOf(bare) / 10, 1000} {
			latencies, err := timeLatencies(ctx, cluster, js, rate)
			if err != nil {
				return err
			}
			at := func(thousandths int) string { return ms(latencies[(len(latencies)-1)*thousandths/1000]) }
			row(strconv.Itoa(rate), at(500), at(990), at(999), at(1000))
		}
		return nil
	})
}
