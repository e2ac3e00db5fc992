package kvstore

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/election"
)

// A leader that is paused or cut off goes on answering reads after the others have
// elected a new one, but it can commit no write. So a reader now and then writes
// the key "lease", on the condition that the head is as it read it. No new leader
// is elected within four seconds of that write, and an older leader does not have it.
// The key repeats the head, so that one read of whichever is newer serves for both.

const (
	leaseKey  = "lease"
	leaseLife = 3 * time.Second
)

// Leased is a Store that never returns a head which a newer leader has replaced. It needs NATS 2.11.
type Leased struct {
	*Store
	renewing sync.Mutex
	lease    atomic.Pointer[lease]
}

type lease struct {
	asked    time.Time
	sequence uint64
}

// Lease returns the store for a node that may be cut off from the bucket's other servers.
func (s *Store) Lease() *Leased {
	l := &Leased{Store: s}
	l.lease.Store(new(lease))
	return l
}

// Head implements catalog.Store. It writes only if the lease is half over.
func (l *Leased) Head(ctx context.Context) (head []byte, revision uint64, err error) {
	err = persist(ctx, func(ctx context.Context) error {
		held := l.lease.Load()
		last, err := l.last(ctx, "*")
		if err != nil {
			return err
		}
		if last.Seq < held.sequence {
			return election.ErrNotYet
		}
		if head, revision = last.Data, last.Seq; last.Subject == l.keyPrefix+leaseKey {
			var length int
			if revision, length = binary.Uvarint(last.Data); length <= 0 {
				return fmt.Errorf("key %s is damaged", leaseKey)
			}
			head = last.Data[length:]
		}
		age := time.Since(held.asked)
		switch {
		case age < leaseLife/2 || revision == 0:
			return nil
		case l.renewing.TryLock():
			defer l.renewing.Unlock()
			err = l.renew(ctx, head, revision)
		default:
			err = election.ErrNotYet
		}
		if age < leaseLife { // the read stands, whatever became of the renewal
			return nil
		}
		return err
	})
	return head, revision, err
}

func (l *Leased) renew(ctx context.Context, head []byte, revision uint64) error {
	asked := time.Now()
	ack, err := l.js.Publish(ctx, l.keyPrefix+leaseKey, append(binary.AppendUvarint(nil, revision), head...),
		jetstream.WithExpectLastSequenceForSubject(revision, l.keyPrefix+headKey), jetstream.WithRetryAttempts(0))
	if election.Overtaken(err) {
		return election.ErrNotYet
	} else if err == nil {
		l.lease.Store(&lease{asked, ack.Sequence})
	}
	return err
}
