package membership

import (
	"crypto/rand"
	"errors"
	"log/slog"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/ring"
	"github.com/joinbus/joinbus/subjects"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newBucket(t *testing.T) jetstream.KeyValue {
	_, bucket := newNATS(t)
	return bucket
}

func newNATS(t *testing.T) (jetstream.JetStream, jetstream.KeyValue) {
	s := must(server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()}))
	s.Start()
	t.Cleanup(s.Shutdown)
	conn := must(nats.Connect("", nats.InProcessServer(s)))
	t.Cleanup(conn.Close)
	js := must(jetstream.New(conn))
	return js, must(js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "test"}))
}

func TestTheFirstRecordStands(t *testing.T) {
	bucket := newBucket(t)
	if _, err := Load(t.Context(), bucket); !errors.Is(err, jetstream.ErrKeyNotFound) {
		t.Fatalf("an empty bucket gave %v", err)
	}
	first := must(Found(t.Context(), bucket, "one", ring.New([]string{"a", "b"}, 8, 1)))
	if got := must(Found(t.Context(), bucket, "two", ring.New([]string{"c"}, 4, 1))); !reflect.DeepEqual(got, first) {
		t.Errorf("got %+v, want %+v", got, first)
	}
	for code, record := range map[fault.Code]Record{
		fault.Unsupported: {Version: recordVersion + 1, Assignment: first.Assignment},
		fault.Corrupt:     {Version: recordVersion, Assignment: ring.Assignment{Replicas: [][]string{{"a"}}}},
	} {
		must(bucket.Put(t.Context(), subjects.AssignmentKey, must(envelope.Marshal(record))))
		if _, err := Load(t.Context(), bucket); err == nil || fault.From(err).Code != code {
			t.Errorf("got %v, want %s", err, code)
		}
	}
}

func TestChangesAtOnceAllCount(t *testing.T) {
	bucket := newBucket(t)
	must(Found(t.Context(), bucket, "one", ring.New([]string{"a"}, 8, 2)))
	var joining sync.WaitGroup
	for _, node := range []string{"a", "b", "c", "d", "e"} {
		joining.Go(func() {
			must(Change(t.Context(), bucket, func(a ring.Assignment) (ring.Assignment, error) { return a.Join(node) }))
		})
	}
	joining.Wait()
	if got := must(Load(t.Context(), bucket)); got.Cluster != "one" || got.Assignment.Epoch != 5 || len(got.Assignment.Nodes) != 5 {
		t.Errorf("got %+v", got)
	}
}

func join(t *testing.T, js jetstream.JetStream, bucket jetstream.KeyValue, name string) (*Member, chan error, error) {
	superseded := make(chan error, 1)
	m, err := Join(t.Context(), Config{
		Conn: js.Conn(), Bucket: bucket, Name: name, Incarnation: rand.Text(), Interval: Interval / 2,
		Superseded: func(err error) { superseded <- err }, Logger: slog.New(slog.DiscardHandler),
	})
	if err == nil {
		t.Cleanup(m.Stop)
	}
	return m, superseded, err
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func TestANodeGoesDownAndComesBack(t *testing.T) {
	t.Parallel()
	js, bucket := newNATS(t)
	a, _, _ := join(t, js, bucket, "a")
	up, down := func() bool { return a.Up("b") }, func() bool { return !a.Up("b") }
	b, _, _ := join(t, js, bucket, "b")
	eventually(t, "b is starting", func() bool { return a.Starting("b") && !a.Up("b") })
	b.Announce()
	eventually(t, "b is up", up)
	b.Stop()
	eventually(t, "b falls silent", down)
	b, _, _ = join(t, js, bucket, "b")
	b.Announce()
	eventually(t, "b is back", up)
	b.Withdraw()
	eventually(t, "b withdraws", down)
}

func TestSilenceCountsInOwnHeartbeats(t *testing.T) {
	m := &Member{config: Config{Name: "a"}, peers: map[string]peer{}}
	m.observe(heartbeat{Name: "b", Up: true})
	for beats := range missed + 2 {
		if m.observe(heartbeat{Name: "a"}); m.Up("b") != (beats <= missed) {
			t.Errorf("after %d heartbeats, b up = %v", beats, m.Up("b"))
		}
		m.observe(heartbeat{Name: "a", Regular: true})
	}
}

func TestOneProcessHasAName(t *testing.T) {
	t.Parallel()
	js, bucket := newNATS(t)
	first, superseded, _ := join(t, js, bucket, "a")
	if _, _, err := join(t, js, bucket, "a"); err == nil || fault.From(err).Code != fault.Conflict {
		t.Fatalf("a namesake got %v", err)
	}
	for _, subscription := range first.subscriptions { // it answers no more than a paused process does
		_ = subscription.Unsubscribe()
	}
	_, lost, err := join(t, js, bucket, "a")
	if err != nil {
		t.Fatal(err)
	}
	select {
	case err := <-superseded:
		if err == nil {
			t.Fatal("the earlier process stopped with no cause")
		}
	case err := <-lost:
		t.Fatalf("the later process stopped: %v", err)
	}
	if err := must(js.Stream(t.Context(), "KV_test")).Purge(t.Context()); err != nil {
		t.Fatal(err)
	}
	eventually(t, "a lapsed claim is made again", func() bool {
		_, err := bucket.Get(t.Context(), "a")
		return err == nil
	})
}
