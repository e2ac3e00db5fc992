package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/catalog/kvstore"
	"github.com/joinbus/joinbus/internal/election"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/ring"
	"github.com/joinbus/joinbus/ring/membership"
	"github.com/joinbus/joinbus/subjects"
)

// lagPatience is how long a server may deny a bucket or a record that has just been made.
const lagPatience = 15 * time.Second

// founders returns the nodes of the first ring, or nil if this process may not make one.
func (c *Cluster) founders() []string {
	switch {
	case c.dir.Refound: // the others have none of its blocks yet, and join as any new node does
		return c.names()[:1]
	case !c.dir.New:
		return nil
	case c.dir.Peers:
		return c.embedded.Founders()
	}
	return c.names()
}

// belong founds a cluster or finds it, and ties the data directory to it for good.
func (c *Cluster) belong(ctx context.Context) error {
	if c.dir.growing {
		if err := c.grow(ctx); err != nil {
			return err
		}
	}
	record, tables, err := c.findRecords(ctx)
	switch {
	case missing(err) && c.dir.New:
		return fault.New(fault.Invalid, "the cluster keeps its catalog in PostgreSQL; give this node the same --catalog")
	case missing(err):
		return fault.New(fault.NotFound, "NATS has lost the records of the data in %s, or is not the server that they were made on: %v", c.dir.path, err)
	case err != nil:
		return err
	}
	cluster, catalogID, _ := strings.Cut(record.Cluster, "/")
	shards := len(record.Assignment.Replicas)
	switch joins := c.dir.New && c.dir.Name != ""; {
	case cluster != c.dir.Cluster && !joins:
		return fault.New(fault.Conflict, "this NATS account belongs to a joinbus with another data directory; use that directory or another account, "+
			"or, if that data is gone, delete the KV buckets %s and %s", subjects.RingBucket, subjects.CatalogBucket)
	case catalogID != tables.ID() || !c.dir.New && catalogID != c.dir.Catalog:
		return fault.New(fault.Conflict, "the blocks of this cluster belong to another catalog than this one; check --catalog")
	case c.config.Shards != 0 && c.config.Shards != shards:
		return fault.New(fault.Invalid, "the cluster was made with %d shards, which cannot be changed", shards)
	}
	if c.dir.New || c.dir.Refound {
		c.dir.Cluster, c.dir.Catalog, c.dir.Shards, c.dir.New, c.dir.Refound = cluster, catalogID, shards, false, false
		if err := c.dir.save(); err != nil {
			return err
		}
	}
	if c.dir.Peers {
		c.embedded.Belong(cluster)
	}
	c.ring, c.config.Shards = record.Assignment, shards
	return nil
}

func missing(err error) bool {
	return errors.Is(err, jetstream.ErrBucketNotFound) || errors.Is(err, jetstream.ErrKeyNotFound)
}

// findRecords opens the buckets and the catalog. The ring is written last, so whoever finds it finds the rest.
func (c *Cluster) findRecords(ctx context.Context) (record membership.Record, tables *catalog.Catalog, err error) {
	founders := c.founders()
	if founders == nil {
		if record, err = c.awaitRing(ctx, membership.Load); err != nil {
			return record, nil, err
		}
	}
	if err := c.ensureBuckets(ctx, founders != nil); err != nil {
		return record, nil, err
	}
	if tables, err = c.openCatalog(ctx, c.setup); err != nil || founders == nil {
		return record, tables, err
	}
	snapshot, err := tables.Snapshot(ctx)
	if err != nil {
		return record, nil, err
	}
	record, err = c.awaitRing(ctx, func(ctx context.Context, bucket jetstream.KeyValue) (membership.Record, error) {
		record, err := membership.Load(ctx, bucket)
		switch {
		case !missing(err):
			return record, err
		case c.dir.New && len(snapshot.Names()) > 0:
			return record, fault.New(fault.Conflict, "the catalog has tables whose blocks are not in %s; use their data directory, or an empty catalog", c.dir.path)
		case !c.dir.New && tables.ID() != c.dir.Catalog:
			return record, fault.New(fault.Conflict, "the blocks in %s belong to another catalog than this one", c.dir.path)
		}
		return membership.Found(ctx, bucket, c.dir.Cluster+"/"+tables.ID(), ring.New(founders, c.dir.Shards, cmp.Or(c.config.Replicas, defaultReplicas)))
	})
	return record, tables, err
}

// awaitRing waits without end on a new node, for which others may have yet to found the cluster.
func (c *Cluster) awaitRing(ctx context.Context, read func(context.Context, jetstream.KeyValue) (membership.Record, error)) (record membership.Record, err error) {
	err = c.awaitRecord(ctx, c.dir.New, func(ctx context.Context) error {
		bucket, err := c.setup.KeyValue(ctx, subjects.RingBucket)
		if err == nil {
			record, err = read(ctx, bucket)
		}
		return err
	})
	return record, err
}

// awaitRecord is election.Await that does not at once believe a cluster which denies having a bucket or a key.
func (c *Cluster) awaitRecord(ctx context.Context, endless bool, read func(context.Context) error) error {
	var denied time.Time
	return election.Await(ctx, func(ctx context.Context) error {
		err := read(ctx)
		if !missing(err) {
			return err
		}
		denied = cmp.Or(denied, time.Now())
		if endless || c.setup.Conn().ConnectedClusterName() != "" && time.Since(denied) < lagPatience {
			return election.ErrNotYet
		}
		return err
	})
}

func (c *Cluster) openCatalog(ctx context.Context, js jetstream.JetStream) (tables *catalog.Catalog, err error) {
	if c.postgres != nil {
		return catalog.Open(ctx, c.postgres)
	}
	var records *kvstore.Store
	err = c.awaitRecord(ctx, false, func(ctx context.Context) (err error) {
		records, err = kvstore.Open(ctx, js, subjects.CatalogBucket)
		return err
	})
	if err != nil {
		return nil, err
	}
	var store catalog.Store = records
	if c.dir.Peers {
		store = records.Lease()
	}
	if c.embedded != nil {
		store = sparing{store, c.dir.path}
	}
	// A start waits for a majority for as long as that takes, which a query would not.
	err = election.Outlast(ctx, time.Minute, func(ctx context.Context) (err error) {
		if tables, err = catalog.Open(ctx, store); err != nil && c.dir.Name != "" && fault.From(err).Code == fault.Unavailable {
			return fmt.Errorf("%w: %w", election.ErrNotYet, err)
		}
		return err
	})
	return tables, err
}

// grow moves a lone server's streams into the cluster. Until the manifest is
// saved the directory is as it was, and may run alone again or grow once more.
func (c *Cluster) grow(ctx context.Context) error {
	if c.dir.ExternalCatalog { // a mistake in --catalog must show before the step that cannot be undone
		if tables, err := c.openCatalog(ctx, c.setup); err != nil {
			return err
		} else if tables.ID() != c.dir.Catalog {
			return fault.New(fault.Conflict, "the blocks in %s belong to another catalog than this one", c.dir.path)
		}
	}
	if err := c.embedded.Inherit(ctx, bucketStream(subjects.RingBucket), bucketStream(subjects.MembersBucket)); err != nil {
		return fmt.Errorf("%w; the data directory is unchanged", err)
	}
	c.dir.Refound, c.dir.growing = true, false
	return c.dir.save()
}
