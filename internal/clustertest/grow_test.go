package clustertest

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/proctest"
)

const (
	messages = 40
	consumed = 5
)

var retentions = map[string]jetstream.RetentionPolicy{"LOG": jetstream.LimitsPolicy, "JOBS": jetstream.WorkQueuePolicy, "NEWS": jetstream.InterestPolicy}

// fillStreams gives the clients' account a bucket, and streams of each kind whose consumers are part of the way through.
func fillStreams(t *testing.T, url string) {
	js, ctx := streams(t, url), t.Context()
	for name, retention := range retentions {
		stream := must(js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Retention: retention}))
		consumer := must(stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "reader", AckPolicy: jetstream.AckExplicitPolicy}))
		for i := range messages {
			must(js.Publish(ctx, name, fmt.Append(nil, i+1, strings.Repeat(" ", 10_000))))
		}
		for range consumed {
			check(t, must(consumer.Next()).DoubleAck(ctx))
		}
	}
	must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "COPY", Mirror: &jetstream.StreamSource{Name: "LOG"}}))
	sealed := jetstream.StreamConfig{Name: "SEALED"}
	must(js.CreateStream(ctx, sealed))
	must(js.Publish(ctx, sealed.Name, nil))
	sealed.Sealed = true
	must(js.UpdateStream(ctx, sealed))
	must(must(js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "prices"})).PutString(ctx, "tea", "3"))
}

func checkStreams(t *testing.T, url string) {
	t.Helper()
	js, ctx := streams(t, url), t.Context()
	proctest.Eventually(t, func() error { // they may be electing leaders
		for name := range retentions {
			consumer, err := js.Consumer(ctx, name, "reader")
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			if info := consumer.CachedInfo(); info.NumPending != messages-consumed || info.AckFloor.Stream != consumed {
				return fmt.Errorf("the consumer of %s is at %+v", name, info)
			}
		}
		for name, count := range map[string]uint64{"COPY": messages, "SEALED": 1} {
			stream, err := js.Stream(ctx, name)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			if info := stream.CachedInfo(); info.State.Msgs != count || info.Config.Placement != nil {
				return fmt.Errorf("%s is %+v", name, info)
			}
		}
		bucket, err := js.KeyValue(ctx, "prices")
		if err != nil {
			return err
		}
		if entry, err := bucket.Get(ctx, "tea"); err != nil || string(entry.Value()) != "3" {
			return fmt.Errorf("the bucket gives %v, %w", entry, err)
		}
		return nil
	})
}

func TestGrowingAndDraining(t *testing.T) {
	parallel(t)
	c := proctest.New(t, proctest.Options{Nodes: 3, Args: small})
	first := c.Nodes[0]
	alone := func() *proctest.Process {
		return proctest.Serve(t, nil, append([]string{"--data", first.Dir, "--listen", "127.0.0.1:0"}, small...)...)
	}
	p := alone()
	fill(t, p.AwaitReady())
	fillStreams(t, p.AwaitReady())
	p.Stop()

	// The grower is killed in the midst of its copy, which its peers hold up. It may then run alone again, and change.
	for _, n := range c.Nodes {
		n.Start()
	}
	awaitLog(t, first.Process, "moving a stream")
	c.Nodes[1].Pause()
	c.Nodes[2].Pause()
	first.Kill()
	c.Nodes[1].Resume()
	c.Nodes[2].Resume()
	if manifest := must(os.ReadFile(first.Dir + "/joinbus.json")); !strings.Contains(string(manifest), `"peers"`) {
		p = alone()
		checkStreams(t, p.AwaitReady())
		must(client(t, p.AwaitReady()).Exec(t.Context(), "CREATE TABLE later AS SELECT 7 AS i"))
		p.Stop()
		defer func() {
			if got, err := ask(t.Context(), client(t, c.Nodes[1].URL), "SELECT i FROM later"); got != "7" {
				t.Errorf("the later table gives %q, %v", got, err)
			}
		}()
	}
	first.Start()
	c.Nodes[1].Kill() // it has not joined yet, and so forgets all that it stored
	c.Nodes[1].Start()
	for _, n := range c.Nodes {
		checkJoin(t, n.AwaitReady())
	}
	checkStreams(t, c.Nodes[2].URL)

	// A drained node leaves nothing behind, and its vote is not missed.
	fourth := c.Add()
	check(t, client(t, fourth.URL).Drain(t.Context(), first.Name))
	first.Stop()
	refused(t, alone(), "--peers")
	checkStreams(t, fourth.URL)
	c.Nodes[2].Kill()
	checkJoin(t, fourth.URL)
}
