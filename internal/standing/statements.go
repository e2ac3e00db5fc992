package standing

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nuid"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/results"
	"github.com/joinbus/joinbus/internal/source"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/tail"
	"github.com/joinbus/joinbus/internal/vector"
)

const (
	// startPatience is how long a new join may fail for want of a node or of NATS before CREATE JOIN gives up.
	startPatience = 30 * time.Second
	// maxDefinition keeps a record within one message.
	maxDefinition = 256 << 10
)

// define checks a join, and settles where it starts.
func (s *Service) define(ctx context.Context, options *settings) (*planner, error) {
	d := &options.definition
	p, err := s.newPlanner(d)
	if err != nil {
		return nil, err
	}
	if _, err := p.first(ctx); err != nil && !errors.Is(err, errUndecided) {
		return nil, err
	}
	d.Schemas, d.Starts = p.schemas, map[sql.Pos]position{}
	at := &d.Start
	if options.fromNow {
		at = nil
	}
	for place, known := range p.schemas {
		if !known.Source.Bucket {
			if d.Starts[place], err = startOf(ctx, p.clients, &known.Source, at); err != nil {
				return nil, err
			}
		}
	}
	return p, nil
}

// Create returns once the join is live. If it cannot start, nothing is left of it.
func (s *Service) Create(ctx context.Context, create *sql.CreateJoin, params []protocol.Param) error {
	if err := s.Results.Check(ctx, access.Create, access.WholeCluster); err != nil {
		return err
	}
	if err := results.CheckName(create.Join.Text); err != nil {
		return err
	}
	options, err := readOptions(create.Standing, params, true)
	if err != nil {
		return err
	}
	return s.create(ctx, create.Join.Text, create.IfNotExists, options)
}

func (s *Service) create(ctx context.Context, name string, ifNotExists bool, options *settings) (err error) {
	switch taken, err := s.Results.Find(ctx, name); {
	case err != nil, taken != nil && taken.Join != nil && ifNotExists:
		return err
	case taken != nil:
		return results.ErrTaken(taken.Name)
	}
	if _, err := s.define(ctx, options); err != nil {
		return err
	}
	record := results.Record{Name: name, ID: nuid.Next(), Encoding: options.encoding, Keep: options.keep, MaxBytes: options.maxBytes}
	if record.Join, err = envelope.Marshal(options.definition); err != nil {
		return err
	}
	if len(record.Join) > maxDefinition {
		return fault.New(fault.TooLarge, "a standing join's text, parameters and columns may take at most %d KiB", maxDefinition>>10)
	}
	if err := s.Results.Create(ctx, &record); err != nil {
		return err
	}
	if err = s.awaitLive(ctx, record, &options.definition); err != nil {
		undoing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = s.remove(undoing, record) // or else SHOW JOINS has it, with its error
	}
	return err
}

func (s *Service) awaitLive(ctx context.Context, record results.Record, d *definition) error {
	s.nudge(ctx, s.ownerOf(record.ID))
	for began := time.Now(); ; {
		now, err := s.Results.Find(ctx, record.Name)
		if err != nil {
			return err
		} else if now == nil || now.ID != record.ID {
			return fault.New(fault.Cancelled, "the join was dropped before it began")
		}
		saved, err := s.progressOf(record, d)
		if err != nil || saved.Running || saved.Waiting {
			return err
		}
		if failure := saved.Failure; failure != nil && (failure.Code != fault.Unavailable && failure.Code != fault.Conflict || time.Since(began) > startPatience) {
			return failure
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(min(2*time.Millisecond+time.Since(began)/10, intervalTick)):
		}
	}
}

// Drop stops a join, and removes its result.
func (s *Service) Drop(ctx context.Context, drop *sql.DropJoin) error {
	record, err := s.Results.Find(ctx, drop.Join.Text)
	if err != nil {
		return err
	}
	if record == nil || record.Join == nil || !drop.Join.Matches(record.Name) || !s.may(ctx, access.Read, *record) {
		if drop.IfExists {
			return nil
		}
		return drop.Join.NotFound("standing join", nil)
	}
	if err := s.Results.Check(ctx, access.Admin, record.Object()); err != nil {
		return err
	}
	return s.remove(ctx, *record)
}

func (s *Service) may(ctx context.Context, privilege access.Privilege, record results.Record) bool {
	return s.Results.Check(ctx, privilege, record.Object()) == nil
}

func (s *Service) remove(ctx context.Context, record results.Record) error {
	if err := s.Results.Delete(ctx, record); err != nil {
		return err
	}
	var stopping sync.WaitGroup
	for _, node := range s.Nodes() {
		stopping.Go(func() { s.nudge(ctx, node) })
	}
	stopping.Wait()
	return s.Results.Discard(ctx, record)
}

// Objects lists the results, for grants.
func (s *Service) Objects(ctx context.Context) (objects []access.Object, err error) {
	records, err := s.Results.Records(ctx)
	for _, record := range records {
		objects = append(objects, record.Object())
	}
	return objects, err
}

var shownFields = func() (fields []vector.Field) {
	add := func(t vector.Type, names ...string) {
		for _, name := range names {
			fields = append(fields, vector.Field{Name: name, Type: t})
		}
	}
	add(vector.TextType, "name", "state", "node")
	add(vector.BigIntType, "lag", "lag_ms", "messages", "rows", "held", "dead_letters", "late")
	add(vector.TextType, "error", "last_dead_letter", "unseen", "query")
	return fields
}()

// Show describes the joins whose results the caller may read.
func (s *Service) Show(ctx context.Context) (fields []vector.Field, rows [][]vector.Value, err error) {
	records, err := s.Results.Records(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, record := range records {
		if record.Join == nil || !s.may(ctx, access.Read, record) {
			continue
		}
		row, err := s.describe(ctx, record)
		if err != nil {
			return nil, nil, err
		}
		rows = append(rows, row)
	}
	return shownFields, rows, nil
}

func (s *Service) describe(ctx context.Context, record results.Record) ([]vector.Value, error) {
	d, err := definitionOf(record)
	if err != nil {
		return nil, err
	}
	saved, err := s.progressOf(record, d)
	if err != nil {
		return nil, err
	}
	state := saved.Checkpoint
	if last, sequence, err := s.Results.Newest(ctx, record); err != nil {
		return nil, err
	} else if latest, err := saved.latest(last, sequence); err == nil {
		state = latest
	}
	owner, condition, problem := s.ownerOf(record.ID), "starting", ""
	switch {
	case saved.Node != owner:
	case saved.Running:
		condition = "running"
	case saved.Waiting:
		condition = "waiting"
	case saved.Failure != nil:
		condition, problem = "failing", saved.Failure.Message
	}
	text := func(text string) vector.Value { return vector.Value{Text: text, Null: text == ""} }
	// Errors and dead letters quote the sources, which one who may only read the result has no right to.
	private := func(secret string) vector.Value {
		if secret != "" && !s.may(ctx, access.Admin, record) {
			return text("(shown to the owner)")
		}
		return text(secret)
	}
	lag, delay := s.lagOf(ctx, saved.Schemas, state)
	return []vector.Value{
		text(record.Name), text(condition), text(owner), lag, delay, {Int: state.Read}, {Int: state.Rows}, {Int: state.Held}, {Int: state.Dead}, {Int: state.Late},
		private(problem), private(saved.LastLetter), text(strings.Join(saved.Unseen, ", ")), private(strings.TrimSpace(d.Text)),
	}, nil
}

// lagOf returns how many messages are still to be joined, and how much newer the newest is than the last that was.
func (s *Service) lagOf(ctx context.Context, known schemas, state checkpoint) (messages, milliseconds vector.Value) {
	for place, at := range state.Streams {
		if known[place] == nil {
			continue
		}
		stream, err := tail.Look(ctx, s.Results.Clients, source.StreamName(&known[place].Source))
		if err != nil {
			return vector.NullValue, vector.NullValue
		}
		if now := stream.CachedInfo().State; now.LastSeq > max(at.Sequence, at.Gone) && now.Msgs > 0 {
			messages.Int += int64(min(now.Msgs, now.LastSeq-max(at.Sequence, at.Gone)))
			milliseconds.Int = max(milliseconds.Int, now.LastTime.Sub(time.Unix(0, at.Time)).Milliseconds())
		}
	}
	return messages, milliseconds
}
