package standing

import (
	"context"
	"errors"
	"slices"
	"sort"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/ingest"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/source"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/standing/circuit"
	"github.com/joinbus/joinbus/internal/tail"
	"github.com/joinbus/joinbus/internal/vector"
)

// errRestart ends a session whose plan no longer suits its messages or its tables. Another follows at once.
var errRestart = errors.New("the standing join has to be planned again")

// maxShape bounds what is stored of one source's payloads.
const maxShape = 64 << 10

// input turns the messages of a stream or a bucket into the rows at the end of its path.
type input struct {
	*session
	*circuit.Input
	place sql.Pos
	tail  *tail.Tail
	// from is the source with only the fields that are read, and picks finds the path's columns among its own.
	from  plan.Source
	picks []int
}

func (s *session) newInput(in *circuit.Input, after uint64) (*input, error) {
	full := in.Table.Source
	i := &input{session: s, Input: in, place: s.places[full], from: *full}
	i.tail = tail.New(s.clients, s.runner.Sources.Tap(), source.StreamName(full), after, s.wake)
	i.from.Fields = readFields(in)
	payload := 0
	for _, field := range in.Reads {
		if field < len(full.Fields) {
			i.picks, payload = append(i.picks, payload), payload+1
		} else {
			i.picks = append(i.picks, field-len(full.Fields)+len(i.from.Fields))
		}
	}
	i.picks = append(i.picks, len(i.from.Fields)+plan.SeqField)
	s.closers = append(s.closers, i.tail.Close)
	return i, s.memory.Reserve(min(tail.Reserve, s.Budget.Limit()/64))
}

func readFields(in *circuit.Input) (fields []vector.Field) {
	for _, field := range in.Reads {
		if all := in.Table.Source.Fields; field < len(all) {
			fields = append(fields, all[field])
		}
	}
	return fields
}

// rows passes messages along the path. It returns errRestart, having changed nothing but the schema, if they need another plan.
func (i *input) rows(ctx context.Context, messages []source.Message, stores []*circuit.Store) (*vector.Batch, []letter, error) {
	readable, letters, err := i.evolve(ctx, relevant(&i.from, messages))
	if err != nil {
		return nil, nil, err
	}
	decoded, unreadable := source.Decode(&i.from, readable)
	for _, u := range unreadable {
		letters = append(letters, letterOf(&i.from, readable[u.Index], u.Reason.Error()))
	}
	rows, failures, err := i.Path.Run(ctx, i.Budget, &vector.Batch{Len: decoded.Len, Columns: decoded.Pick(i.picks, nil)}, stores)
	return rows, append(letters, i.lettersOf(failures, messages)...), err
}

func find(messages []source.Message, sequence uint64) (source.Message, bool) {
	at := sort.Search(len(messages), func(i int) bool { return messages[i].Seq >= sequence })
	if at == len(messages) || messages[at].Seq != sequence {
		return source.Message{Seq: sequence}, false
	}
	return messages[at], true
}

func (i *input) lettersOf(failures []circuit.Failure, messages []source.Message) (letters []letter) {
	for _, failure := range failures {
		message, _ := find(messages, failure.Origin)
		l := letterOf(&i.from, message, failure.Reason)
		l.late = failure.Late
		letters = append(letters, l)
	}
	return letters
}

// evolve widens the schema by what the messages hold, and sets aside those that would break the join.
func (i *input) evolve(ctx context.Context, messages []source.Message) (fitting []source.Message, misfits []letter, err error) {
	if i.from.Declared || len(messages) == 0 {
		return messages, nil, nil
	}
	refusal, err := i.tryShape(ctx, messages)
	if refusal == nil || err != nil {
		return messages, nil, err
	}
	if len(messages) == 1 {
		return nil, []letter{letterOf(&i.from, messages[0], refusal.Error())}, nil
	}
	for half := range slices.Chunk(messages, (len(messages)+1)/2) {
		some, letters, err := i.evolve(ctx, half)
		if err != nil {
			return nil, nil, err
		}
		fitting, misfits = append(fitting, some...), append(misfits, letters...)
	}
	return fitting, misfits, nil
}

// tryShape adopts the shape that covers some messages, or says why it does not.
func (i *input) tryShape(ctx context.Context, messages []source.Message) (refusal, err error) {
	known := i.schemas[i.place]
	before, fields := known.Shape, known.fields()
	var wider *ingest.Shape
	if wider, refusal = widen(before, messages); refusal != nil {
		return refusal, nil
	}
	if known.Shape = wider; sameFields(known.fields(), fields) {
		return nil, nil
	}
	var replanned *planned
	if refusal = blurred(i.from.Fields, fields, known.fields()); refusal == nil {
		replanned, refusal = i.plan(ctx)
	}
	// Payloads whose keys are data would otherwise swell the shape until it could not be saved.
	if stored, _ := wider.MarshalBinary(); refusal == nil && len(stored) > maxShape {
		if known.Shape = before; i.suits(replanned) {
			return nil, nil
		}
		return fault.New(fault.TooLarge, "the payloads have too many different fields; declare the columns"), nil
	}
	switch {
	case refusal == nil:
		i.unsaved = true
		if !i.suits(replanned) {
			return nil, errRestart
		}
		return nil, nil
	case errors.Is(refusal, errUndecided) && i.awaitsSource():
		return nil, errRestart
	}
	known.Shape = before
	// The fault is the messages' only if the query still binds without them.
	if _, err := i.plan(ctx); err != nil {
		return nil, err
	}
	if code := fault.From(refusal).Code; code == fault.Unavailable || code == fault.Conflict || code == fault.Timeout {
		return nil, refusal
	}
	return fault.New(fault.Data, "its fields do not suit the query: %v", refusal), nil
}

func (p *planner) awaitsSource() bool {
	for _, known := range p.schemas {
		if known.Open && known.empty() {
			return true
		}
	}
	return false
}

func sameFields(a, b []vector.Field) bool { return vector.StructOf(a...).Equal(vector.StructOf(b...)) }

// blurred refuses to let one message turn a field that is read from numbers, booleans or nested values into text.
func blurred(read, before, after []vector.Field) error {
	for _, field := range before {
		named := func(other vector.Field) bool { return other.Name == field.Name }
		at := slices.IndexFunc(after, named)
		if at < 0 || !slices.ContainsFunc(read, named) {
			continue
		}
		switch was, now := field.Type, after[at].Type; {
		case now.Kind == vector.Text && was.Kind != vector.Text && was.Kind != vector.Date && was.Kind != vector.Timestamp && was.Kind != vector.TimestampTZ:
			return fault.New(fault.Data, "%q has been of type %s", field.Name, was)
		case was.Kind == now.Kind:
			if err := blurred(was.Fields, was.Fields, now.Fields); err != nil {
				return err
			}
		}
	}
	return nil
}

// suits reports whether the running plan does all that a new one would.
func (s *session) suits(other *planned) bool {
	alike := func(a, b *circuit.Input) bool {
		return a == nil && b == nil || a != nil && b != nil && s.places[a.Table.Source] == other.places[b.Table.Source] && sameFields(readFields(a), readFields(b))
	}
	shares := func(a, b *circuit.Lookup) bool { return a.Shares(b) && alike(a.Bucket, b.Bucket) }
	return sameFields(s.Fields, other.Fields) && slices.EqualFunc(s.Streams, other.Streams, alike) && slices.Equal(s.unseen(), other.unseen()) &&
		slices.EqualFunc(s.Lookups, other.Lookups, shares) && slices.EqualFunc(s.Mirrors, other.Mirrors, shares)
}
