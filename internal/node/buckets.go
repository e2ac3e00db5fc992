package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/internal/election"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/ring"
	"github.com/joinbus/joinbus/ring/membership"
	"github.com/joinbus/joinbus/subjects"
)

func (c *Cluster) buckets() []jetstream.KeyValueConfig {
	// Embedded servers end with the process, so what need not outlive it need not be written.
	durable, fleeting := jetstream.FileStorage, jetstream.FileStorage
	if !c.dir.ExternalNATS {
		fleeting = jetstream.MemoryStorage
	}
	if c.dir.temporary {
		durable = fleeting
	}
	replicas := c.network.Layout().Replicas
	buckets := []jetstream.KeyValueConfig{
		{Bucket: subjects.RingBucket, Storage: durable, Replicas: replicas},
		{Bucket: subjects.MembersBucket, Storage: fleeting, Replicas: replicas, TTL: time.Minute},
	}
	if !c.dir.ExternalCatalog {
		buckets = append(buckets, jetstream.KeyValueConfig{Bucket: subjects.CatalogBucket, Storage: durable, Replicas: replicas})
	}
	return buckets
}

// settleRing makes sure of the buckets, and that the ring in them is this data directory's.
func (c *Cluster) settleRing(ctx context.Context, js jetstream.JetStream) (ring.Assignment, error) {
	group, creating := errgroup.WithContext(ctx)
	for _, config := range c.buckets() {
		group.Go(func() error { return c.ensureBucket(creating, js, config) })
	}
	var record membership.Record
	err := group.Wait()
	if err == nil {
		err = election.Await(ctx, func(ctx context.Context) (err error) {
			record, err = c.readRing(ctx, js)
			return err
		})
	}
	switch {
	case errors.Is(err, jetstream.ErrBucketNotFound) || errors.Is(err, jetstream.ErrKeyNotFound):
		err = fault.New(fault.NotFound, "NATS has lost the records of the data in %s, or is not the server that they were made on: %v", c.dir.path, err)
	case err == nil && record.Cluster != c.dir.Cluster:
		err = fault.New(fault.Conflict, "this NATS account belongs to a joinbus with another data directory; use that directory or another account, "+
			"or, if that data is gone, delete the KV buckets %s and %s", subjects.RingBucket, subjects.CatalogBucket)
	}
	return record.Assignment, err
}

func (c *Cluster) ensureBucket(ctx context.Context, js jetstream.JetStream, config jetstream.KeyValueConfig) error {
	err := election.Await(ctx, func(ctx context.Context) error {
		_, err := js.KeyValue(ctx, config.Bucket)
		if errors.Is(err, jetstream.ErrBucketNotFound) && (c.dir.fresh() || config.Bucket == subjects.MembersBucket) {
			_, err = js.CreateKeyValue(ctx, config)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("open the KV bucket %s: %w", config.Bucket, err)
	}
	return nil
}

func (c *Cluster) readRing(ctx context.Context, js jetstream.JetStream) (membership.Record, error) {
	bucket, err := js.KeyValue(ctx, subjects.RingBucket)
	if err != nil {
		return membership.Record{}, err
	}
	if c.dir.fresh() {
		return membership.Found(ctx, bucket, c.dir.Cluster, ring.New(c.names(), c.dir.Shards, cmp.Or(c.config.Replicas, defaultReplicas)))
	}
	return membership.Load(ctx, bucket)
}

// vacate removes from an operator's NATS what would be of no use to a later start.
func (c *Cluster) vacate(js jetstream.JetStream) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	var streams []error
	for _, name := range c.names() {
		if err := js.DeleteStream(ctx, subjects.ExchangeStream(name)); !errors.Is(err, jetstream.ErrStreamNotFound) {
			streams = append(streams, err)
		}
	}
	if c.dir.temporary {
		for _, config := range c.buckets() {
			streams = append(streams, js.DeleteKeyValue(ctx, config.Bucket))
		}
	}
	if err := errors.Join(streams...); err != nil {
		return fmt.Errorf("remove streams from NATS: %w", err)
	}
	return nil
}
