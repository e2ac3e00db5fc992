// Package kvstore keeps a catalog in a NATS KV bucket.
//
// The key "head" is changed by compare-and-set. An object is cut into parts that
// fit a message, under "object.NAME.0" and on; the first starts with their number.
package kvstore

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/election"
)

const (
	headKey      = "head"
	objectPrefix = "object."
	maxPart      = 256 << 10

	// A server that is not the leader ignores requests, and an election takes up to 9 s. A tie takes a second one.
	attemptTimeout = 500 * time.Millisecond
	patience       = 30 * time.Second
)

// Store is a catalog.Store.
type Store struct {
	conn       *nats.Conn
	js         jetstream.JetStream
	bucket     jetstream.KeyValue
	stream     jetstream.Stream
	keyPrefix  string // of the subjects in the stream
	getSubject string
}

// Open returns the store in a bucket that exists, keeps one value a key, and expires nothing.
func Open(ctx context.Context, js jetstream.JetStream, bucket string) (*Store, error) {
	stream := "KV_" + bucket
	s := &Store{conn: js.Conn(), js: js, keyPrefix: "$KV." + bucket + ".", getSubject: election.APIPrefix(js) + "STREAM.MSG.GET." + stream}
	return s, persist(ctx, func(ctx context.Context) (err error) {
		if s.bucket, err = js.KeyValue(ctx, bucket); err == nil {
			s.stream, err = js.Stream(ctx, stream)
		}
		return err
	})
}

// persist repeats an idempotent request while the bucket has no leader.
func persist(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return election.Outlast(ctx, attemptTimeout, request)
}

// stored is a message of the bucket's stream, or the zero value for none.
type stored struct {
	Subject string
	Seq     uint64
	Data    []byte
}

// last asks the bucket's leader for the newest message of the keys. KeyValue.Get may be answered by a follower that is behind.
func (s *Store) last(ctx context.Context, keys string) (stored, error) {
	var reply struct {
		Error   *jetstream.APIError
		Message stored
	}
	message, err := s.conn.RequestWithContext(ctx, s.getSubject, fmt.Appendf(nil, `{"last_by_subj":%q}`, s.keyPrefix+keys))
	if err == nil {
		err = json.Unmarshal(message.Data, &reply)
	}
	if err == nil && reply.Error != nil && reply.Error.ErrorCode != jetstream.JSErrCodeMessageNotFound {
		err = reply.Error
	}
	return reply.Message, err
}

func (s *Store) read(ctx context.Context, key string) (value []byte, revision uint64, err error) {
	var found stored
	err = persist(ctx, func(ctx context.Context) (err error) {
		found, err = s.last(ctx, key)
		return err
	})
	return found.Data, found.Seq, err
}

// Head implements catalog.Store.
func (s *Store) Head(ctx context.Context) ([]byte, uint64, error) { return s.read(ctx, headKey) }

// Swap implements catalog.Store. Of several copies of one request, at most one can succeed.
func (s *Store) Swap(ctx context.Context, value []byte, revision uint64) (bool, error) {
	var unanswered error
	err := persist(ctx, func(ctx context.Context) error {
		_, err := s.bucket.Update(ctx, headKey, value, revision)
		if errors.Is(err, context.DeadlineExceeded) {
			unanswered = err
		}
		return err
	})
	if errors.Is(err, jetstream.ErrKeyRevisionMismatch) { // perhaps it lost to its own earlier copy
		return false, unanswered
	}
	return err == nil, err
}

func partKey(name string, part int) string { return fmt.Sprintf("%s%s.%d", objectPrefix, name, part) }

// Put implements catalog.Store.
func (s *Store) Put(ctx context.Context, name string, value []byte) error {
	// Half the limit leaves room for the base64 of a reply.
	size := int(min(maxPart, s.conn.MaxPayload()/2))
	parts := slices.Collect(slices.Chunk(value, size))
	if len(parts) == 0 {
		parts = [][]byte{nil}
	}
	parts[0] = append(binary.AppendUvarint(nil, uint64(len(parts))), parts[0]...)
	for i, part := range slices.Backward(parts) {
		err := persist(ctx, func(ctx context.Context) error {
			_, err := s.bucket.Put(ctx, partKey(name, i), part)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Get implements catalog.Store.
func (s *Store) Get(ctx context.Context, name string) ([]byte, error) {
	first, revision, err := s.read(ctx, partKey(name, 0))
	if revision == 0 {
		return nil, err
	}
	parts, length := binary.Uvarint(first)
	if length <= 0 {
		return nil, fmt.Errorf("key %s is damaged", partKey(name, 0))
	}
	value := first[length:]
	for i := 1; uint64(i) < parts; i++ {
		part, revision, err := s.read(ctx, partKey(name, i))
		if revision == 0 {
			return nil, err
		}
		value = append(value, part...)
	}
	return value, nil
}

// Delete implements catalog.Store. It purges, since KeyValue.Delete leaves a marker for good.
func (s *Store) Delete(ctx context.Context, name string) error {
	return persist(ctx, func(ctx context.Context) error {
		return s.stream.Purge(ctx, jetstream.WithPurgeSubject(s.keyPrefix+objectPrefix+name+".*"))
	})
}

// List implements catalog.Store.
func (s *Store) List(ctx context.Context) ([]string, error) {
	prefix := s.keyPrefix + objectPrefix
	names := map[string]bool{}
	err := persist(ctx, func(ctx context.Context) error {
		info, err := s.stream.Info(ctx, jetstream.WithSubjectFilter(prefix+">"))
		if err != nil {
			return err
		}
		for subject := range info.State.Subjects {
			name, _, _ := strings.Cut(strings.TrimPrefix(subject, prefix), ".")
			names[name] = true
		}
		return nil
	})
	return slices.Collect(maps.Keys(names)), err
}
