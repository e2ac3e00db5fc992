package membership

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/election"
	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/ring"
	"github.com/joinbus/joinbus/subjects"
)

const recordVersion = 1

// Record is what the ring's bucket holds.
type Record struct {
	Version    int             `msgpack:"version"`
	Cluster    string          `msgpack:"cluster"` // ties the assignment to the data that it places
	Assignment ring.Assignment `msgpack:"assignment"`
}

// Load reads the ring's record. It returns jetstream.ErrKeyNotFound if there is none.
func Load(ctx context.Context, bucket jetstream.KeyValue) (Record, error) {
	entry, err := bucket.Get(ctx, subjects.AssignmentKey)
	if err != nil {
		return Record{}, err
	}
	return decode(entry.Value())
}

func decode(data []byte) (record Record, err error) {
	if err := envelope.Unmarshal(data, &record); err != nil {
		return record, err
	}
	if record.Version != recordVersion {
		return record, fault.New(fault.Unsupported, "the ring is stored in format %d, and this joinbus reads format %d", record.Version, recordVersion)
	}
	if !record.Assignment.Valid() {
		return record, fault.New(fault.Corrupt, "the stored ring leaves a shard without a node")
	}
	return record, nil
}

// Found stores a cluster's first assignment, unless a record is there already, and returns the one that counts.
func Found(ctx context.Context, bucket jetstream.KeyValue, cluster string, first ring.Assignment) (Record, error) {
	record := Record{Version: recordVersion, Cluster: cluster, Assignment: first}
	data, err := envelope.Marshal(record)
	if err != nil {
		return record, err
	}
	if _, err = bucket.Create(ctx, subjects.AssignmentKey, data); errors.Is(err, jetstream.ErrKeyExists) {
		return Load(ctx, bucket)
	}
	return record, err
}

// Change replaces the assignment by compare-and-set, unless edit leaves its epoch as it is,
// and returns the one that counts. It may call edit again on its own result, if a reply was lost.
func Change(ctx context.Context, bucket jetstream.KeyValue, edit func(ring.Assignment) (ring.Assignment, error)) (next ring.Assignment, err error) {
	for {
		err = election.Outlast(ctx, 2*time.Second, func(ctx context.Context) (err error) {
			next, err = change(ctx, bucket, edit)
			return err
		})
		if !errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
			return next, err
		}
		time.Sleep(rand.N(20 * time.Millisecond)) // another node came first, or a follower that is behind answered
	}
}

func change(ctx context.Context, bucket jetstream.KeyValue, edit func(ring.Assignment) (ring.Assignment, error)) (next ring.Assignment, err error) {
	entry, err := bucket.Get(ctx, subjects.AssignmentKey)
	if err != nil {
		return next, err
	}
	record, err := decode(entry.Value())
	if err != nil {
		return next, err
	}
	if next, err = edit(record.Assignment); err != nil || next.Epoch == record.Assignment.Epoch {
		return next, err
	}
	record.Assignment = next
	data, err := envelope.Marshal(record)
	if err == nil {
		_, err = bucket.Update(ctx, subjects.AssignmentKey, data, entry.Revision())
	}
	return next, err
}
