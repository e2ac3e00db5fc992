package membership

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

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
	var record Record
	entry, err := bucket.Get(ctx, subjects.AssignmentKey)
	if err != nil {
		return record, err
	}
	if err := envelope.Unmarshal(entry.Value(), &record); err != nil {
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
