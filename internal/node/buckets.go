package node

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/internal/bus"
	"github.com/joinbus/joinbus/internal/election"
	"github.com/joinbus/joinbus/subjects"
)

func (c *Cluster) buckets() []jetstream.KeyValueConfig {
	// If all the servers end with this process, what need not outlive it need not be written.
	durable, fleeting := jetstream.FileStorage, jetstream.FileStorage
	if !c.dir.ExternalNATS && !c.dir.Peers {
		fleeting = jetstream.MemoryStorage
	}
	if c.dir.temporary {
		durable = fleeting
	}
	replicas := c.network.Layout().Replicas
	buckets := []jetstream.KeyValueConfig{
		{Bucket: subjects.RingBucket, Storage: durable, Replicas: replicas},
		{Bucket: subjects.ResultsBucket, Storage: durable, Replicas: replicas},
		{Bucket: subjects.MembersBucket, Storage: fleeting, Replicas: replicas, TTL: time.Minute},
	}
	if !c.dir.ExternalCatalog {
		buckets = append(buckets, jetstream.KeyValueConfig{Bucket: subjects.CatalogBucket, Storage: durable, Replicas: replicas})
	}
	return buckets
}

func bucketStream(bucket string) string { return "KV_" + bucket }

// ensureBuckets opens the buckets. Only a founder may make the ring's or the catalog's, since their absence means loss.
func (c *Cluster) ensureBuckets(ctx context.Context, founding bool) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, config := range c.buckets() {
		create := true
		switch config.Bucket {
		case subjects.RingBucket:
			create = founding
		case subjects.CatalogBucket:
			create = founding && c.dir.New
		}
		group.Go(func() error { return c.ensureBucket(ctx, config, create) })
	}
	return group.Wait()
}

func (c *Cluster) ensureBucket(ctx context.Context, config jetstream.KeyValueConfig, create bool) error {
	err := c.awaitRecord(ctx, false, func(ctx context.Context) error {
		_, err := c.setup.KeyValue(ctx, config.Bucket)
		if errors.Is(err, jetstream.ErrBucketNotFound) && create {
			_, err = c.setup.CreateKeyValue(ctx, config)
		}
		if errors.Is(err, jetstream.ErrBucketExists) { // another founder was quicker
			return election.ErrNotYet
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("open the KV bucket %s: %w", config.Bucket, err)
	}
	return nil
}

// replicateBuckets puts each bucket on as many servers as will take it, up to three, and reports whether none is left short.
func (c *Cluster) replicateBuckets(ctx context.Context) (done bool) {
	ctx, cancel := context.WithTimeout(ctx, chorePatience)
	defer cancel()
	done = true
	for _, bucket := range c.buckets() {
		done = c.replicate(ctx, bucketStream(bucket.Bucket)) && done
	}
	return done
}

func (c *Cluster) replicate(ctx context.Context, name string) (done bool) {
	stream, err := c.setup.Stream(ctx, name)
	if err != nil {
		return false
	}
	config, placed := stream.CachedInfo().Config, stream.CachedInfo().Cluster
	if placed == nil || placed.Name == "" { // the server runs alone
		return true
	}
	had, most := config.Replicas, bus.MaxReplicas
	if c.embedded != nil && !c.dir.Peers {
		most = min(most, c.dir.Nodes)
	}
	for config.Replicas = most; config.Replicas > had; config.Replicas-- {
		if _, err := c.setup.UpdateStream(ctx, config); err == nil {
			c.config.Logger.Info("raised the replicas of a bucket", "stream", name, "replicas", config.Replicas)
			break
		}
	}
	return config.Replicas >= most
}

// vacate removes from an operator's NATS what would be of no use to a later start.
func (c *Cluster) vacate(js jetstream.JetStream) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	var streams []error
	for _, n := range c.nodes {
		if n.exchange == nil { // the stream may be that of a namesake
			continue
		}
		if err := js.DeleteStream(ctx, subjects.ExchangeStream(n.name)); !errors.Is(err, jetstream.ErrStreamNotFound) {
			streams = append(streams, err)
		}
	}
	if c.dir.temporary {
		for _, config := range c.buckets() {
			streams = append(streams, js.DeleteKeyValue(ctx, config.Bucket))
		}
		for name := range js.StreamNames(ctx).Name() {
			if strings.HasPrefix(name, subjects.ResultStreamPrefix) {
				streams = append(streams, js.DeleteStream(ctx, name))
			}
		}
	}
	if err := errors.Join(streams...); err != nil {
		return fmt.Errorf("remove streams from NATS: %w", err)
	}
	return nil
}
