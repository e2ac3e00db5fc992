// Package results keeps results in JetStream under names, for any number of
// readers: those of standing joins, and those that a request has delivered.
//
// Each name has a stream in the clients' account, and a record in a bucket of
// the engine's that says whose it is.
package results

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/source"
	"github.com/joinbus/joinbus/internal/tail"
	"github.com/joinbus/joinbus/subjects"
)

const (
	recordVersion = 1
	// A name has one key in the bucket with each prefix, the second only if it is a standing join's.
	namePrefix, progressPrefix = "name.", "progress."
	// maxNames bounds the streams that results take.
	maxNames = 1000
	// tombstoneAge is how long a deleted key is remembered. Nodes read everything anew twice in that time.
	tombstoneAge = 20 * time.Minute
)

// Record says what a name stands for.
type Record struct {
	Version  int
	Name     string
	ID       string // differs from that of an earlier use of the name
	Owner    access.Caller
	Encoding string
	Keep     time.Duration
	MaxBytes int64 `msgpack:",omitempty"`
	// Join is the definition of a standing join, or nil for a delivered result.
	Join []byte `msgpack:",omitempty"`
	// Writing is true until a delivered result has its last frame. Its node renews the record meanwhile.
	Writing bool `msgpack:",omitempty"`

	revision uint64
	written  time.Time
}

// Object returns the result as grants see it.
func (r Record) Object() access.Object {
	return access.Object{Kind: access.Result, Name: r.Name, ID: r.ID, Owner: r.Owner}
}

// Config is what a Store needs of its node.
type Config struct {
	Control jetstream.JetStream // has the bucket
	Clients jetstream.JetStream // has the streams
	Tap     *source.Tap         // on the connection of Clients
	Catalog *catalog.Catalog    // has the grants
	// Copy is given each frame once it is stored, with the privilege on the result that it takes to see it.
	Copy func(access.Privilege, access.Object, *nats.Msg)
}

// Check tests a privilege of the context's caller.
func (c *Config) Check(ctx context.Context, privilege access.Privilege, object access.Object) error {
	return c.Catalog.Check(ctx, privilege, object)
}

// Store is one node's view of the names. It is safe for concurrent use.
type Store struct {
	Config
	bucket jetstream.KeyValue

	looking chan struct{} // held by whoever reads the bucket; guards seen and looked
	seen    uint64
	looked  time.Time // at everything

	// replicas is the bucket's count, which grows with the cluster. The streams had replicated when Tidy last saw to them.
	replicas   atomic.Int64
	replicated int

	mu      sync.Mutex
	entries map[string]*jetstream.RawStreamMsg // by key, the deleted ones too
}

// Open returns the store in a bucket that exists.
func Open(ctx context.Context, config Config) (*Store, error) {
	bucket, err := config.Control.KeyValue(ctx, subjects.ResultsBucket)
	return &Store{Config: config, bucket: bucket, looking: make(chan struct{}, 1), entries: map[string]*jetstream.RawStreamMsg{}}, err
}

const (
	bucketStream  = "KV_" + subjects.ResultsBucket
	bucketSubject = "$KV." + subjects.ResultsBucket + "."
)

// refresh takes in every change that the bucket's leader has by now.
func (s *Store) refresh(ctx context.Context) error {
	select {
	case s.looking <- struct{}{}:
		defer func() { <-s.looking }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	began := time.Now()
	stream, err := tail.Look(ctx, s.Control, bucketStream)
	if err != nil {
		return unavailable(err)
	}
	s.replicas.Store(int64(stream.CachedInfo().Config.Replicas))
	state, seen, changes := stream.CachedInfo().State, s.seen, map[string]*jetstream.RawStreamMsg{}
	anew := time.Since(s.looked) > tombstoneAge/2 || state.LastSeq < seen
	if anew {
		seen = 0
	}
	for seen < state.LastSeq && state.Msgs > 0 {
		err := tail.Persist(ctx, func(ctx context.Context) error {
			entry, err := stream.GetMsg(ctx, seen+1, jetstream.WithGetMsgSubject(bucketSubject+">"))
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				return nats.ErrNoResponders // a replica answered that is behind
			} else if err == nil {
				changes[strings.TrimPrefix(entry.Subject, bucketSubject)], seen = entry, entry.Sequence
			}
			return err
		})
		if err != nil {
			return unavailable(err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if anew {
		clear(s.entries)
		s.looked = began
	}
	maps.Copy(s.entries, changes)
	s.seen = seen
	return nil
}

func unavailable(err error) error {
	if _, coded := errors.AsType[*fault.Error](err); coded || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("%w: %w", fault.New(fault.Unavailable, "JetStream does not keep the result"), err)
}

// Records returns every name's record as it is now, in the order of the names.
func (s *Store) Records(ctx context.Context) ([]Record, error) {
	if err := s.refresh(ctx); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var records []Record
	for _, key := range slices.Sorted(maps.Keys(s.entries)) {
		entry := s.entries[key]
		if !strings.HasPrefix(key, namePrefix) || len(entry.Data) == 0 {
			continue
		}
		record := Record{revision: entry.Sequence, written: entry.Time}
		if err := envelope.Unmarshal(entry.Data, &record); err != nil || record.Version != recordVersion {
			return nil, fault.New(fault.Corrupt, "the record %q of the bucket %s is damaged, or of another release", key, subjects.ResultsBucket)
		}
		records = append(records, record)
	}
	return records, nil
}

// Find returns the record of a name in any letter case, or nil.
func (s *Store) Find(ctx context.Context, name string) (*Record, error) {
	records, err := s.Records(ctx)
	return find(records, name), err
}

func find(records []Record, name string) *Record {
	if at := slices.IndexFunc(records, func(r Record) bool { return strings.EqualFold(r.Name, name) }); at >= 0 {
		return &records[at]
	}
	return nil
}

// keyOf ignores letter case, as the file systems under some NATS servers do in the names of streams.
func keyOf(prefix, name string) string { return prefix + strings.ToLower(name) }

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// CheckName refuses a name that would not be one token of a subject.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fault.New(fault.Invalid, "the name %.80q becomes part of a subject, so it must be 1 to 64 of the characters A-Z, a-z, 0-9, _ and -", name)
	}
	return nil
}

// ErrTaken is the error for a name that is in use.
func ErrTaken(name string) error {
	return fault.New(fault.Exists, "the name %q belongs to another standing join or delivered result", name)
}

// Create takes a free name for the context's caller.
func (s *Store) Create(ctx context.Context, record *Record) error {
	if err := CheckName(record.Name); err != nil {
		return err
	}
	records, err := s.Records(ctx)
	switch {
	case err != nil:
		return err
	case find(records, record.Name) != nil:
		return ErrTaken(record.Name)
	case len(records) >= maxNames:
		return fault.New(fault.TooLarge, "a cluster keeps at most %d standing joins and delivered results", maxNames)
	}
	record.Version, record.Owner = recordVersion, access.From(ctx)
	revisions := []uint64{0} // a tombstone that this node remembers may have been removed since
	s.mu.Lock()
	if tombstone := s.entries[keyOf(namePrefix, record.Name)]; tombstone != nil && len(tombstone.Data) == 0 {
		revisions = []uint64{tombstone.Sequence, 0}
	}
	s.mu.Unlock()
	for _, record.revision = range revisions {
		if err = s.save(ctx, record); !errors.Is(err, errChanged) {
			return err
		}
	}
	return ErrTaken(record.Name)
}

var errChanged = fault.New(fault.Conflict, "another request took or dropped the result's name meanwhile")

// save writes a record, unless it has changed since it was read.
func (s *Store) save(ctx context.Context, record *Record) error {
	data, err := envelope.Marshal(record)
	if err != nil {
		return err
	}
	key, attempts := keyOf(namePrefix, record.Name), 0
	err = tail.Persist(ctx, func(ctx context.Context) error {
		attempts++
		revision, err := s.bucket.Update(ctx, key, data, record.revision)
		if err == nil {
			record.revision = revision
		}
		return err
	})
	if !errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		return unavailable(err)
	}
	if attempts > 1 && s.refresh(ctx) == nil { // an attempt that went unanswered may have been stored
		s.mu.Lock()
		defer s.mu.Unlock()
		if entry := s.entries[key]; entry != nil && slices.Equal(entry.Data, data) {
			record.revision = entry.Sequence
			return nil
		}
	}
	return errChanged
}

// Delete frees a name. The caller then stops whatever writes the result, and calls Discard.
func (s *Store) Delete(ctx context.Context, record Record) error {
	err := tail.Persist(ctx, func(ctx context.Context) error {
		return s.bucket.Delete(ctx, keyOf(namePrefix, record.Name), jetstream.LastRevision(record.revision))
	})
	if err == nil {
		return nil
	}
	if now, lookErr := s.Find(ctx, record.Name); lookErr == nil && (now == nil || now.ID != record.ID) {
		return nil
	}
	return unavailable(err)
}

// Progress returns what a standing join last saved, as of the last look at the records, or nil.
func (s *Store) Progress(name string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if entry := s.entries[keyOf(progressPrefix, name)]; entry != nil && len(entry.Data) > 0 {
		return entry.Data
	}
	return nil
}

// SaveProgress replaces what Progress returns.
func (s *Store) SaveProgress(ctx context.Context, name string, progress []byte) error {
	return unavailable(tail.Persist(ctx, func(ctx context.Context) error {
		_, err := s.bucket.Put(ctx, keyOf(progressPrefix, name), progress)
		return err
	}))
}
