// Package standing runs joins that never end: it follows streams, passes their
// messages through a circuit a batch at a time, and publishes the rows.
//
// A named join runs on one node, which every node works out alike from those
// that are up. Nothing rests on their agreeing: each frame says how far it has
// read and which frame it follows, so any node can go on from the last one, and
// of two that try only one can.
package standing

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/zeebo/xxh3"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/results"
	"github.com/joinbus/joinbus/internal/statement"
	"github.com/joinbus/joinbus/joinstate"
	"github.com/joinbus/joinbus/subjects"
)

// Config is what a node brings.
type Config struct {
	Node string
	// Nodes lists the nodes that are up and may take work.
	Nodes   func() []string
	Conn    *nats.Conn // to the other nodes
	Results *results.Store
	Runner  *statement.Runner
	Budget  *joinstate.Budget
	Logger  *slog.Logger
}

// Service is one node's part in the standing joins. It implements statement.Standing.
type Service struct {
	Config
	life     context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup
	requests *nats.Subscription

	assigning sync.Mutex
	joins     map[string]*running // by the ID of their record

	shardsLock sync.Mutex
	shards     map[string]*shard // the windows that this node holds for others; nil once it has closed
}

// running is a join that this node has taken on.
type running struct {
	stop  context.CancelFunc
	ended chan struct{}
}

// Start takes on this node's joins, now and as they are made.
func Start(config Config) (_ *Service, err error) {
	s := &Service{Config: config, joins: map[string]*running{}, shards: map[string]*shard{}}
	s.life, s.stop = context.WithCancel(context.Background())
	if s.requests, err = config.Conn.Subscribe(subjects.Standing(config.Node), s.accept); err != nil {
		s.stop()
		return nil, err
	}
	s.running.Go(s.watch)
	return s, nil
}

// Close stops this node's joins, which other nodes then take on.
func (s *Service) Close() {
	_ = s.requests.Unsubscribe() // fails only if the connection has closed
	s.shardsLock.Lock()
	s.stop()
	shards := s.shards
	s.shards = nil
	s.shardsLock.Unlock()
	s.running.Wait()
	for _, held := range shards {
		held.close()
	}
}

func (s *Service) watch() {
	for failing := false; ; {
		records, err := s.assign(s.life)
		if err == nil && s.ownerOf("") == s.Node {
			err = s.Results.Tidy(s.life, records)
		}
		if err != nil && !failing && s.life.Err() == nil {
			s.Logger.Warn("standing joins and kept results cannot be looked after", "error", err)
		}
		failing = err != nil
		s.dropForgottenShards()
		select {
		case <-s.life.Done():
			return
		case <-time.After(tick):
		}
	}
}

// ownerOf picks a join's node so that only the joins of a node that comes or goes move.
func (s *Service) ownerOf(id string) (owner string) {
	var best uint64
	for _, node := range s.Nodes() {
		if score := xxh3.HashString(id + "/" + node); owner == "" || score > best {
			owner, best = node, score
		}
	}
	return owner
}

// assign starts the joins that are this node's, and returns once the others have stopped.
func (s *Service) assign(ctx context.Context) ([]results.Record, error) {
	s.assigning.Lock()
	defer s.assigning.Unlock()
	records, err := s.Results.Records(ctx)
	if err != nil {
		return nil, err
	}
	own := slices.DeleteFunc(slices.Clone(records), func(r results.Record) bool { return r.Join == nil || s.ownerOf(r.ID) != s.Node })
	for id, join := range s.joins {
		if !slices.ContainsFunc(own, func(r results.Record) bool { return r.ID == id }) {
			join.stop()
			<-join.ended
			delete(s.joins, id)
		}
	}
	for _, record := range own {
		if s.joins[record.ID] == nil {
			ctx, stop := context.WithCancel(access.With(s.life, record.Owner))
			join := &running{stop, make(chan struct{})}
			s.joins[record.ID] = join
			s.running.Go(func() {
				defer close(join.ended)
				s.keepRunning(ctx, record)
			})
		}
	}
	return records, nil
}

func definitionOf(record results.Record) (*definition, error) {
	var d definition
	if err := envelope.Unmarshal(record.Join, &d); err != nil || d.Version != formatVersion {
		return nil, errDamaged
	}
	return &d, nil
}

// keepRunning starts one session after another, since whatever ended one may pass.
func (s *Service) keepRunning(ctx context.Context, record results.Record) {
	var wait time.Duration
	var reported string
	for ctx.Err() == nil {
		began := time.Now()
		err := s.runNamed(ctx, record)
		if time.Since(began) > time.Minute {
			wait, reported = 0, ""
		}
		if ctx.Err() == nil && !errors.Is(err, errRestart) && !errors.Is(err, errUndecided) && err.Error() != reported {
			s.Logger.Warn("a standing join has stopped, and will be started again", "join", record.Name, "error", err)
			reported = err.Error()
		}
		wait = pause(err, wait)
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

// runNamed runs one session, and saves why it ended.
func (s *Service) runNamed(ctx context.Context, record results.Record) error {
	d, err := definitionOf(record)
	if err != nil {
		return err
	}
	if _, err := s.Results.Records(ctx); err != nil {
		return err
	}
	saved, err := s.progressOf(record, d)
	if err != nil {
		return err
	}
	d.Schemas = saved.Schemas
	p, err := s.newPlanner(d)
	if err != nil {
		return err
	}
	now := saved
	writing, release := results.Linger(ctx)
	defer release()
	j, err := s.openJournal(ctx, writing, record, saved)
	if err == nil {
		defer j.log.Close()
		err = s.runSession(ctx, p, j.committed, j)
		now = j.progress
		if j.settle() == nil && j.committed.Staged[0] == 0 && !errors.Is(err, results.ErrFenced) {
			now.After, now.Checkpoint = j.log.Last, j.committed
		}
	}
	now.Schemas = p.schemas
	if s.life.Err() != nil && j != nil && now.After > j.progress.After {
		// The frames, which have the join's place, may expire before a node runs it again.
		return errors.Join(err, s.saveProgress(writing, record, now))
	}
	if ctx.Err() != nil || errors.Is(err, results.ErrFenced) {
		return err
	}
	if !errors.Is(err, errRestart) {
		now.Running, now.Waiting, now.Failure = false, errors.Is(err, errUndecided), fault.From(err)
		if !saved.Running && (j == nil || j.saved.IsZero()) && saved.Node == s.Node && saved.Failure != nil && *saved.Failure == *now.Failure {
			return err // nothing new
		}
	}
	if saveErr := s.saveProgress(ctx, record, now); saveErr != nil && errors.Is(err, errRestart) {
		return saveErr
	}
	return err
}

// guard, deferred, makes a panic the error of one join.
func guard(err *error) {
	if cause := recover(); cause != nil {
		*err = fault.New(fault.Internal, "the standing join failed inside joinbus: %v\n%s", cause, debug.Stack())
	}
}
