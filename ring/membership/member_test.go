package membership

import (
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
	s := must(server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()}))
	s.Start()
	t.Cleanup(s.Shutdown)
	conn := must(nats.Connect("", nats.InProcessServer(s)))
	t.Cleanup(conn.Close)
	return must(must(jetstream.New(conn)).CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "test"}))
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

func TestANodeGoesDownAndComesBack(t *testing.T) {
	bucket := newBucket(t)
	join := func(name string) *Member {
		m := must(Join(t.Context(), bucket, name, 20*time.Millisecond, slog.New(slog.DiscardHandler)))
		t.Cleanup(m.Stop)
		return m
	}
	a := join("a")
	await := func(up bool) {
		t.Helper()
		for deadline := time.Now().Add(20 * time.Second); a.Up("b") != up; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("Up never became %v", up)
			}
		}
	}
	join("b").Stop()
	await(false)
	join("b")
	await(true)
}

func TestAGapInOwnHeartbeatsBlamesNobody(t *testing.T) {
	m := &Member{name: "a", interval: time.Second, beats: map[string]time.Time{}}
	m.observe("b", time.Unix(0, 0))
	for _, c := range []struct {
		second int64
		up     bool
	}{{0, true}, {1, true}, {60, true}, {62, true}, {64, true}, {66, true}, {67, false}} {
		if m.observe("a", time.Unix(c.second, 0)); m.Up("b") != c.up || !m.Up("a") {
			t.Errorf("second %d: b up = %v", c.second, !c.up)
		}
	}
}
