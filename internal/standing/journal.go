package standing

import (
	"context"
	"encoding/json"
	"maps"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/results"
	"github.com/joinbus/joinbus/internal/source"
	"github.com/joinbus/joinbus/internal/standing/circuit"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/subjects"
)

const (
	checkpointHeader = "Joinbus-Checkpoint"
	// targetHeader has the subject on which a staged frame is to be published.
	targetHeader = "Joinbus-Staged-For"
)

// progress is what a join's node says of it, beside the frames. It carries the join over
// steps that publish nothing, and over a result stream that has expired or been purged.
type progress struct {
	Version int
	ID      string // of the record
	Node    string
	// Checkpoint holds for as long as the result stream's last sequence is After.
	After      uint64
	Checkpoint checkpoint
	Schemas    schemas

	Running    bool
	Waiting    bool         // for the first messages
	Failure    *fault.Error // why the last session ended
	Unseen     []string     // the columns that no message has had
	LastLetter string
}

// progressOf returns a join's saved progress, or that of one that has not begun.
func (s *Service) progressOf(record results.Record, d *definition) (progress, error) {
	var saved progress
	if data := s.Results.Progress(record.Name); data != nil {
		if err := envelope.Unmarshal(data, &saved); err != nil || saved.Version != formatVersion {
			return saved, errDamaged
		}
	}
	if saved.ID != record.ID {
		saved = progress{Version: formatVersion, ID: record.ID, Checkpoint: d.firstCheckpoint(), Schemas: d.Schemas}
	}
	return saved, nil
}

// latest returns the checkpoint that goes with the result stream's last message, which is nil if it is gone.
func (p *progress) latest(last *nats.Msg, sequence uint64) (state checkpoint, err error) {
	switch {
	case sequence <= p.After && (sequence == p.After || last == nil):
		return p.Checkpoint, nil
	case last == nil:
		return state, fault.New(fault.Corrupt, "the join's last frame was removed from its stream before the join's place was saved elsewhere, "+
			"so it cannot go on without repeating rows; drop it and make it again")
	case json.Unmarshal([]byte(last.Header.Get(checkpointHeader)), &state) != nil || state.Version != formatVersion || state.Streams == nil:
		// Someone else has published on the join's subject. That tells nothing about the join's own last frame.
		return state, errForeign
	default:
		return state, nil
	}
}

var errForeign = fault.New(fault.Corrupt, "the last message of the join's stream is not the join's own")

// journal is the output of a join that has a name. While one step's frames are being stored, the next is computed.
type journal struct {
	*Service
	record   results.Record
	log      *results.Log
	progress progress
	saved    time.Time
	// writing outlasts the session, so that a join which is stopped knows what became of its last step.
	writing context.Context

	committed checkpoint // once storing has ended
	storing   chan error // nil when nothing is on its way
}

// openJournal finds where a join stands, and publishes what its last node had staged.
func (s *Service) openJournal(ctx, writing context.Context, record results.Record, saved progress) (_ *journal, err error) {
	j := &journal{Service: s, record: record, progress: saved, writing: writing}
	if j.log, err = s.Results.OpenLog(ctx, record, saved.After); err != nil {
		return nil, err
	}
	for sequence := j.log.Last; ; sequence-- {
		var last *nats.Msg
		if last, err = j.log.Read(ctx, sequence); err == nil {
			j.committed, err = saved.latest(last, sequence)
		}
		if err != errForeign { //nolint:errorlint // it is never wrapped
			break
		}
	}
	if err == nil {
		err = j.release(ctx, func(sequence uint64) (*nats.Msg, error) { return j.log.Read(ctx, sequence) })
	}
	if err != nil {
		j.log.Close()
		return nil, err
	}
	return j, nil
}

func (j *journal) begin(ctx context.Context, s *session) error {
	j.progress.Running, j.progress.Waiting, j.progress.Failure, j.progress.Unseen = true, false, nil, s.unseen()
	return j.save(ctx, s.schemas)
}

func (j *journal) publish(_ context.Context, s *session, rows *vector.Batch, letters []letter) (bytes int, err error) {
	var frames []*nats.Msg
	count := 0
	if rows != nil {
		var failures []circuit.Failure
		err := circuit.Isolate(rows, &failures, func(rows *vector.Batch) error {
			return j.encode(&frames, subjects.Results(j.record.Name), &s.state.Frames, s.Fields, resultOf(rows))
		})
		if err != nil {
			return 0, err
		}
		for _, failure := range failures {
			letters = append(letters, letterOf(&s.inputs[0].from, source.Message{Seq: failure.Origin}, "a row of its result does not fit in one frame"))
		}
		count = rows.Len - len(failures)
	}
	for _, frame := range frames {
		bytes += len(frame.Data)
	}
	if len(letters) > 0 {
		j.progress.LastLetter, s.unsaved = letters[len(letters)-1].String(), true
		if err := j.encode(&frames, subjects.DeadLetters(j.record.Name), &s.state.Letters, letterFields, letterRows(letters)); err != nil {
			return 0, err
		}
	}
	s.state.count(count, letters)
	if err := j.settle(); err != nil {
		return 0, err
	}
	state := s.state.clone()
	if len(frames) == 0 {
		j.committed = state
		return 0, nil
	}
	s.unsaved, j.storing = true, make(chan error, 1)
	go func(done chan<- error) { done <- j.store(j.writing, frames, state) }(j.storing)
	return bytes, nil
}

// encode adds all the frames of some rows, or none.
func (j *journal) encode(frames *[]*nats.Msg, subject string, number *int64, fields []vector.Field, rows *vector.Batch) error {
	var made []*nats.Msg
	encoder := protocol.NewFrames(j.Results.Clients.Conn(), j.record.Encoding, func(frame *nats.Msg) error {
		made = append(made, frame)
		return nil
	})
	err := encoder.Columns(fields)
	if err == nil {
		err = encoder.Emit(rows)
	}
	if err == nil {
		err = encoder.Flush()
	}
	for i := 0; err == nil && i < len(made); i++ {
		*number++
		made[i].Subject = subject
		protocol.Number(made[i], *number)
		*frames = append(*frames, made[i])
	}
	return err
}

// settle waits until the last step is stored.
func (j *journal) settle() (err error) {
	if j.storing != nil {
		err = <-j.storing
		j.storing = nil
	}
	return err
}

// store makes a step's frames appear all or not at all. The first one commits the step;
// by then the others are in the stream on a subject of their own, for any node to publish.
func (j *journal) store(ctx context.Context, frames []*nats.Msg, state checkpoint) error {
	first := j.log.Last + 1
	for _, frame := range frames[1:] {
		staged := &nats.Msg{Subject: subjects.Staged(j.record.Name), Header: maps.Clone(frame.Header), Data: frame.Data}
		staged.Header.Set(targetHeader, frame.Subject)
		if err := j.append(ctx, staged, j.committed); err != nil {
			return err
		}
		state.Staged = [2]uint64{first, j.log.Last}
	}
	if err := j.append(ctx, frames[0], state); err != nil {
		return err
	}
	return j.release(ctx, func(sequence uint64) (*nats.Msg, error) { return frames[sequence-first+1], nil })
}

func (j *journal) release(ctx context.Context, staged func(sequence uint64) (*nats.Msg, error)) error {
	for j.committed.Staged[0] != 0 {
		state := j.committed
		frame, err := staged(state.Staged[0])
		if err != nil {
			return err
		} else if frame == nil {
			return fault.New(fault.Corrupt, "frames that the join had staged were removed from its stream before they could be published; drop it and make it again")
		}
		if target := frame.Header.Get(targetHeader); target != "" {
			frame.Subject = target
			frame.Header.Del(targetHeader)
		}
		if state.Staged[0]++; state.Staged[0] > state.Staged[1] {
			state.Staged = [2]uint64{}
		}
		if err := j.append(ctx, frame, state); err != nil {
			return err
		}
	}
	return nil
}

func (j *journal) append(ctx context.Context, frame *nats.Msg, state checkpoint) error {
	header, err := json.Marshal(state)
	if err != nil {
		return err
	}
	frame.Header.Set(checkpointHeader, string(header))
	if err = j.log.Append(ctx, frame); err == nil {
		j.committed = state
	}
	return err
}

func (j *journal) rest(ctx context.Context, s *session) error {
	if err := j.settle(); err != nil || !s.unsaved || time.Since(j.saved) < tick/2 {
		return err
	}
	s.unsaved = false
	return j.save(ctx, s.schemas)
}

// save needs the last step to be stored.
func (j *journal) save(ctx context.Context, known schemas) error {
	j.progress.After, j.progress.Checkpoint, j.progress.Schemas, j.saved = j.log.Last, j.committed, known, time.Now()
	return j.saveProgress(ctx, j.record, j.progress)
}

func (s *Service) saveProgress(ctx context.Context, record results.Record, p progress) error {
	p.Node = s.Node
	data, err := envelope.Marshal(p)
	if err != nil {
		return err
	}
	return s.Results.SaveProgress(ctx, record.Name, data)
}
