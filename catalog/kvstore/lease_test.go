package kvstore

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A sealed stream stands for a leader that is cut off: it answers reads, and commits no write.
func TestNoHeadWithoutALease(t *testing.T) {
	s := must(server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()}))
	s.Start()
	defer s.Shutdown()
	conn := must(nats.Connect("", nats.InProcessServer(s)))
	defer conn.Close()
	js := must(jetstream.New(conn))
	must(js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "b"}))
	l := must(Open(t.Context(), js, "b")).Lease()
	expect := func(want string, wantRevision uint64) {
		t.Helper()
		wait := patience
		if want == "" {
			wait = 100 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		defer cancel()
		head, revision, err := l.Head(ctx)
		if want == "" && err == nil || want != "" && (err != nil || string(head) != want || revision != wantRevision) {
			t.Fatalf("got %q at %d, %v; want %q at %d", head, revision, err, want, wantRevision)
		}
	}
	must(l.Swap(t.Context(), []byte("one"), 0))
	expect("one", 1)
	expect("one", 1) // now from the lease's key
	must(l.Swap(t.Context(), []byte("two"), 1))
	expect("two", must(l.bucket.Get(t.Context(), headKey)).Revision())

	l.lease.Store(&lease{time.Now(), 1000}) // granted by a newer leader than the one that answers
	expect("", 0)

	config := l.stream.CachedInfo().Config
	config.Sealed = true
	must(js.UpdateStream(t.Context(), config))
	l.lease.Store(&lease{asked: time.Now().Add(-leaseLife)})
	expect("", 0)
}
