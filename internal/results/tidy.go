package results

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/tail"
	"github.com/joinbus/joinbus/subjects"
)

// Tidy ends the deliveries of lost nodes, removes what has expired, and adds replicas. One node calls it now and then.
func (s *Store) Tidy(ctx context.Context, records []Record) error {
	var problems []error
	for _, record := range records {
		switch age := time.Since(record.written); {
		case record.Join != nil:
		case record.Writing && age > lease:
			problems = append(problems, s.abandon(ctx, record))
		case !record.Writing && age > record.Keep:
			err := s.Delete(ctx, record)
			if err == nil {
				err = s.Discard(ctx, record)
			}
			problems = append(problems, err)
		}
	}
	return errors.Join(append(problems, s.replicate(ctx, records), s.forget(ctx, records))...)
}

func (s *Store) abandon(ctx context.Context, record Record) error {
	log, err := s.OpenLog(ctx, record, 0)
	if err != nil {
		return err
	}
	defer log.Close()
	newest, err := log.Read(ctx, log.Last)
	if err != nil {
		return err
	}
	var count int64
	ended := false
	if newest != nil {
		count, ended = protocol.NumberOf(newest.Header)
	}
	if !ended {
		if err := log.frames(ctx, &count).Fail(fault.New(fault.Unavailable, "the node that was delivering the result was lost")); err != nil {
			return err
		}
	}
	record.Writing = false
	return s.save(ctx, &record)
}

func (s *Store) replicate(ctx context.Context, records []Record) error {
	wanted := int(s.replicas.Load())
	if wanted == s.replicated {
		return nil
	}
	for _, record := range records {
		stream, err := s.Clients.Stream(ctx, subjects.ResultStream(record.Name))
		if err == nil && stream.CachedInfo().Config.Replicas < wanted {
			config := stream.CachedInfo().Config
			config.Replicas = wanted
			_, err = s.Clients.UpdateStream(ctx, config)
		}
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
	}
	s.replicated = wanted
	return nil
}

// forget removes old tombstones and the progress of dropped joins, and the streams that a lost node left behind it.
func (s *Store) forget(ctx context.Context, records []Record) error {
	s.mu.Lock()
	entries := maps.Clone(s.entries)
	s.mu.Unlock()
	var newest uint64 // stays, since refresh reads up to it
	for _, entry := range entries {
		newest = max(newest, entry.Sequence)
	}
	for key, entry := range entries {
		_, name, _ := strings.Cut(key, ".")
		if entry.Sequence == newest || time.Since(entry.Time) < tombstoneAge || find(records, name) != nil {
			continue
		}
		if err := s.dropOrphan(ctx, name); err != nil {
			return err
		}
		bucket, err := tail.Look(ctx, s.Control, bucketStream)
		if err == nil {
			err = bucket.Purge(ctx, jetstream.WithPurgeSubject(entry.Subject), jetstream.WithPurgeSequence(entry.Sequence+1))
		}
		if err != nil {
			return err
		}
		s.mu.Lock()
		if s.entries[key] == entry {
			delete(s.entries, key)
		}
		s.mu.Unlock()
	}
	return nil
}

func (s *Store) dropOrphan(ctx context.Context, name string) error {
	var problems []error
	streams := s.Clients.ListStreams(ctx)
	for info := range streams.Info() {
		if strings.EqualFold(info.Config.Name, subjects.ResultStream(name)) && time.Since(info.Created) > tombstoneAge {
			problems = append(problems, s.deleteStream(ctx, info.Config.Name))
		}
	}
	return errors.Join(append(problems, streams.Err())...)
}
