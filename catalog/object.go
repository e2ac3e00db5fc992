package catalog

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"

	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/internal/disk"
	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
)

// Store keeps the catalog's bytes: immutable objects of any size, and one small
// head that says which are current. A read sees every write that has returned.
type Store interface {
	// Head returns the head and its revision, which is 0 if there is none.
	Head(ctx context.Context) (value []byte, revision uint64, err error)
	// Swap sets the head if it still has that revision. It may lose to a swap that Head
	// does not show yet. After an error the head may or may not be set.
	Swap(ctx context.Context, value []byte, revision uint64) (swapped bool, err error)
	// Put stores an object under a new name of lower-case letters and digits.
	Put(ctx context.Context, name string, value []byte) error
	// Get returns an object, or nil if there is none.
	Get(ctx context.Context, name string) ([]byte, error)
	// Delete removes an object, or what a failed Put left, if there is any.
	Delete(ctx context.Context, name string) error
	// List names every object, in any order.
	List(ctx context.Context) ([]string, error)
}

// A record is its format's version, msgpack, and a CRC-32 of both.
const formatVersion = 1

// The first letter of an object's name gives its kind.
const (
	directoryObject = 'd'
	tableObject     = 't'
	pageObject      = 'p'
)

func objectName(kind rune, id uint64) string { return fmt.Sprintf("%c%016x", kind, id) }

func newID() uint64 { return rand.Uint64() | 1 }

func seal[T any](record T) ([]byte, error) {
	body, err := envelope.Marshal(record)
	data := append([]byte{formatVersion}, body...)
	return binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), err
}

func unseal[T any](data []byte) (*T, error) {
	end := len(data) - crc32.Size
	if end < 1 || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, fault.New(fault.Corrupt, "a catalog record fails its checksum")
	}
	if data[0] != formatVersion {
		return nil, fault.New(fault.Corrupt, "a catalog record has format version %d; this release reads version %d", data[0], formatVersion)
	}
	record := new(T)
	return record, envelope.Unmarshal(data[1:end], record)
}

func fetch[T any](ctx context.Context, store Store, name string) (*T, error) {
	data, err := store.Get(ctx, name)
	if err != nil {
		return nil, unavailable(ctx, err)
	}
	if data == nil {
		return nil, fault.New(fault.Conflict, "catalog record %s is gone: its table changed long after the statement began", name)
	}
	return unseal[T](data)
}

func unavailable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if disk.IsFull(err) {
		return fault.New(disk.Full, "the catalog cannot be changed: %v", err)
	}
	return fault.New(fault.Unavailable, "the catalog cannot be reached: %v", err)
}

// batch is objects that wait to be stored.
type batch struct {
	catalog *Catalog
	puts    []func(context.Context) error
}

func queue[T any](b *batch, name string, record T) {
	b.puts = append(b.puts, func(ctx context.Context) error {
		data, err := seal(record)
		if err != nil {
			return err
		}
		if err := b.catalog.store.Put(ctx, name, data); err != nil {
			return unavailable(ctx, err)
		}
		return nil
	})
}

func (b *batch) flush(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, put := range b.puts {
		group.Go(func() error { return put(ctx) })
	}
	b.puts = nil
	return group.Wait()
}
