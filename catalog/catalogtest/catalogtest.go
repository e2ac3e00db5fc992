// Package catalogtest helps to test catalog stores and the code above them.
package catalogtest

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/catalog/kvstore"
	"github.com/joinbus/joinbus/subjects"
)

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// JetStream returns that of an embedded NATS server, which ends with the test.
func JetStream(t testing.TB) jetstream.JetStream {
	t.Helper()
	embedded, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()})
	Must(t, err)
	embedded.Start()
	t.Cleanup(embedded.Shutdown)
	if !embedded.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	conn, err := nats.Connect("", nats.InProcessServer(embedded))
	Must(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	Must(t, err)
	return js
}

// KV returns an empty store on an embedded NATS server of its own.
func KV(t testing.TB) catalog.Store {
	t.Helper()
	js := JetStream(t)
	_, err := js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: subjects.CatalogBucket})
	Must(t, err)
	store, err := kvstore.Open(t.Context(), js, subjects.CatalogBucket)
	Must(t, err)
	return store
}

// Open returns one node's view of the catalog in a store.
func Open(t testing.TB, store catalog.Store) *catalog.Catalog {
	t.Helper()
	c, err := catalog.Open(t.Context(), store)
	Must(t, err)
	return c
}

// Snapshot returns the catalog as it now is.
func Snapshot(t testing.TB, c *catalog.Catalog) *catalog.Snapshot {
	t.Helper()
	snapshot, err := c.Snapshot(t.Context())
	Must(t, err)
	return snapshot
}

// Table returns a table as it now is.
func Table(t testing.TB, c *catalog.Catalog, name string) *catalog.Table {
	t.Helper()
	table, err := Snapshot(t, c).Find(t.Context(), name)
	Must(t, err)
	return table
}

// Conform checks that an empty store keeps the promises of catalog.Store.
func Conform(t *testing.T, store catalog.Store) {
	t.Run("one of racing swaps wins", func(t *testing.T) { conformHead(t, store) })
	t.Run("objects of any size", func(t *testing.T) { conformObjects(t, store) })
}

func conformHead(t *testing.T, store catalog.Store) {
	for round := range 3 {
		_, revision, err := store.Head(t.Context())
		if err != nil || (revision == 0) != (round == 0) {
			t.Fatalf("round %d: revision %d, %v", round, revision, err)
		}
		var racers sync.WaitGroup
		var wins, winner atomic.Int32
		for i := range int32(8) {
			racers.Go(func() {
				if swapped, err := store.Swap(t.Context(), []byte{byte(i)}, revision); err != nil {
					t.Error(err)
				} else if swapped {
					wins.Add(1)
					winner.Store(i)
				}
			})
		}
		racers.Wait()
		value, _, err := store.Head(t.Context())
		if err != nil || wins.Load() != 1 || !bytes.Equal(value, []byte{byte(winner.Load())}) {
			t.Fatalf("%d swaps won, the last with %d; the head is %v, %v", wins.Load(), winner.Load(), value, err)
		}
	}
}

func conformObjects(t *testing.T, store catalog.Store) {
	ctx := t.Context()
	for name, size := range map[string]int{"a": 1, "a1": 256 << 10, "b": 3<<20 + 1} {
		value := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(value) // never fails
		Must(t, store.Put(ctx, name, value))
		if got, err := store.Get(ctx, name); err != nil || !bytes.Equal(got, value) {
			t.Fatalf("%s: got %d of %d bytes, %v", name, len(got), size, err)
		}
	}
	for _, name := range []string{"a", "a", "absent"} {
		Must(t, store.Delete(ctx, name))
		if got, err := store.Get(ctx, name); err != nil || got != nil {
			t.Fatalf("%s after its deletion: %v, %v", name, got, err)
		}
	}
	names, err := store.List(ctx)
	if slices.Sort(names); err != nil || !slices.Equal(names, []string{"a1", "b"}) {
		t.Fatalf("listed %v, %v", names, err)
	}
}
