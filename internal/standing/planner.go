package standing

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/ingest"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/source"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/standing/circuit"
	"github.com/joinbus/joinbus/internal/statement"
	"github.com/joinbus/joinbus/internal/tail"
	"github.com/joinbus/joinbus/internal/vector"
)

// schemas has what is known of each source, by the place where the query names it.
type schemas map[sql.Pos]*schema

// schema is what a source's payloads have held so far.
type schema struct {
	Source plan.Source // only its kind and name, and the messages that matter
	Shape  *ingest.Shape
	// Open means that the source was empty when the join was made, so a column that it lacks is no mistake.
	Open bool
	// Surveyed is the sequence up to which the shape was sampled before the join could run.
	Surveyed uint64
}

func (s *schema) empty() bool { return !s.Source.Declared && s.Shape.Members() == 0 }

// sampleSize is how many of a source's newest messages give its first columns.
const sampleSize = 1000

// planner makes a join's circuit from the columns that are known so far.
type planner struct {
	runner  *statement.Runner
	clients jetstream.JetStream
	*definition
	query   *sql.Query
	schemas schemas
}

// planned is a circuit and how it was arrived at.
type planned struct {
	*circuit.Circuit
	places  map[*plan.Source]sql.Pos
	guesses []guess
}

func (s *Service) newPlanner(d *definition) (*planner, error) {
	statements, err := sql.Parse(d.Text)
	if err != nil {
		return nil, err
	}
	if d.Version != formatVersion || len(statements) != 1 {
		return nil, errDamaged
	}
	query, ok := statements[0].(*sql.Query)
	if !ok {
		return nil, errDamaged
	}
	p := &planner{runner: s.Runner, clients: s.Results.Clients, definition: d, query: query, schemas: schemas{}}
	for place, known := range d.Schemas {
		p.schemas[place] = new(*known)
	}
	return p, nil
}

var errDamaged = fault.New(fault.Corrupt, "what is stored of the standing join is damaged, or of another release")

// first plans a join that is being made. The error is errUndecided if only messages that have yet to come can tell.
func (p *planner) first(ctx context.Context) (*planned, error) {
	result, err := p.plan(ctx)
	mistaken := err != nil && !errors.Is(err, errUndecided)
	if err == nil && len(result.guesses) == 0 || mistaken && fault.From(err).Code != fault.NotFound {
		return result, err
	}
	// A column, or every message that the query selects, may be missing only from the samples.
	for _, known := range p.schemas {
		if mistaken || known.Open {
			known.Surveyed = 0
			if err := p.survey(ctx, known, math.MaxUint64); err != nil {
				return nil, err
			}
			known.Open = known.empty()
		}
	}
	return p.plan(ctx)
}

// resample plans a join that is starting, looking at new messages if it cannot do without.
func (p *planner) resample(ctx context.Context) (*planned, error) {
	result, err := p.plan(ctx)
	if err == nil {
		return result, nil
	}
	for _, known := range p.schemas {
		if known.Open {
			if err := p.survey(ctx, known, sampleSize); err != nil {
				return nil, err
			}
		}
	}
	return p.plan(ctx)
}

// survey adds to a shape at most so many of the newest messages.
func (p *planner) survey(ctx context.Context, known *schema, most uint64) error {
	name := source.StreamName(&known.Source)
	stream, err := tail.Look(ctx, p.clients, name)
	if err != nil {
		return sourceError(&known.Source, err)
	}
	info := stream.CachedInfo()
	if info.Config.Retention != jetstream.LimitsPolicy {
		return fault.New(fault.Unsupported, "%s removes messages once they are consumed, so a standing join could neither leave its consumers "+
			"undisturbed nor read it again after a crash; join a stream with limits retention that sources it", &known.Source)
	}
	last := info.State.LastSeq
	if known.Source.Declared || info.State.Msgs == 0 || known.Surveyed == last {
		return nil
	}
	after := last - min(last, most)
	if known.Surveyed < last {
		after = max(after, known.Surveyed)
	}
	wake := make(chan struct{}, 1)
	messages := tail.New(p.clients, p.runner.Sources.Tap(), name, after, wake)
	defer messages.Close()
	err = messages.Drain(ctx, last, wake, func(batch []source.Message) error {
		shape, err := widen(known.Shape, relevant(&known.Source, batch))
		if err == nil {
			known.Shape = shape
		}
		return err
	})
	if err == nil {
		known.Surveyed = last
	}
	return sourceError(&known.Source, err)
}

// widen returns a new shape that also covers some messages.
func widen(shape *ingest.Shape, messages []source.Message) (*ingest.Shape, error) {
	found, err := source.Survey(messages)
	if err != nil {
		return nil, err
	}
	wider := &ingest.Shape{}
	return wider, errors.Join(wider.Merge(shape), wider.Merge(found))
}

// relevant returns the messages that can give a row of the result.
func relevant(from *plan.Source, messages []source.Message) []source.Message {
	wanted, kept := source.Wanted(from), messages
	for i := range messages {
		switch m := &messages[i]; {
		case m.Marker(from.Bucket) || !wanted(m):
			if len(kept) == len(messages) {
				kept = slices.Clone(messages[:i])
			}
		case len(kept) < len(messages):
			kept = append(kept, *m)
		}
	}
	return kept
}

func sourceError(from *plan.Source, err error) error {
	if _, coded := errors.AsType[*fault.Error](err); err == nil || coded || errors.Is(err, context.Canceled) || errors.Is(err, errRestart) {
		return err
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return fault.New(fault.NotFound, "%s no longer exists", from)
	}
	return fault.New(fault.Unavailable, "JetStream does not serve %s: %v", from, err)
}

// plan binds the query as the context's caller, on the catalog as it is now.
func (p *planner) plan(ctx context.Context) (*planned, error) {
	g := &guesser{planner: p, binder: p.runner.NewBinder(p.Params), budget: maxBindings}
	q, result, err := g.solve(ctx)
	if err != nil {
		return nil, err
	}
	result.Circuit, err = circuit.New(q)
	return result, err
}

// describe gives a source the fields that are known, and then those that are guessed.
func (p *planner) describe(ctx context.Context, place sql.Pos, from *plan.Source, guesses []guess) error {
	known := p.schemas[place]
	if known == nil {
		known = &schema{Source: *from, Shape: &ingest.Shape{}}
		if err := p.survey(ctx, known, sampleSize); err != nil {
			return err
		}
		known.Open = known.empty()
		p.schemas[place] = known
	}
	known.Source = plan.Source{Bucket: from.Bucket, Name: from.Name, Declared: from.Declared, Narrowing: from.Narrowing}
	if from.Declared {
		return nil
	}
	row := vector.StructOf(known.fields()...)
	for _, g := range guesses {
		if g.place == place {
			row = withMember(row, g.path, g.typ)
		}
	}
	from.Fields = row.Fields
	return nil
}

// fields leaves a field of an open source to be guessed for as long as it has only been null.
func (s *schema) fields() []vector.Field {
	if s.Open {
		return s.Shape.Typed()
	}
	return s.Shape.Fields()
}
