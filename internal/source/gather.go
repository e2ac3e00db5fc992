package source

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/exec"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/ingest"
	"github.com/joinbus/joinbus/internal/plan"
)

// Share is what one node found in its part of a source. It travels as msgpack.
type Share struct {
	Ranges []plan.SeqRange
	Shape  *ingest.Shape
	// Debuts are the shapes of the pieces in which a member may appear for the first time.
	Debuts   []Debut
	Fields   map[string]*catalog.Figures
	Metadata []catalog.Figures

	Fetched, Unreadable int64
	FirstUnreadable     uint64
	Reason              string
}

// Debut is the shape of the piece that starts at a sequence.
type Debut struct {
	From  uint64
	Shape *ingest.Shape
}

// Gather decodes this node's part of a source's snapshot, or finds it in the cache.
func (r *Reader) Gather(ctx context.Context, source *plan.Source, env *exec.Env) (*Share, error) {
	g, err := r.begin(ctx, source, env)
	if err != nil {
		return nil, err
	}
	found := &tally{share: Share{Shape: &ingest.Shape{}, Fields: map[string]*catalog.Figures{}, Metadata: make([]catalog.Figures, len(source.Metadata()))}}
	if source.Bucket {
		err = g.gatherBucket(ctx, found)
	} else {
		err = g.gatherStream(ctx, found)
	}
	found.share.Fetched = g.fetched.Load()
	return &found.share, err
}

// tally adds up pieces, which come in any order. It is safe for concurrent use.
type tally struct {
	mu        sync.Mutex
	share     Share
	lastDebut uint64
}

// add takes the part of a piece that is within a range, and reports whether it has an unreadable message.
func (t *tally) add(p *piece, r plan.SeqRange) (unreadable bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := &t.share
	count, _ := slices.BinarySearch(p.unreadable, r.To+1)
	if count > 0 {
		s.addUnreadable(int64(count), p.unreadable[0], p.reason.Error())
	}
	if r.Rows == 0 {
		return count > 0, nil
	}
	s.Ranges = append(s.Ranges, r)
	for i, c := range p.columns {
		if i < len(p.fields) {
			s.addFigures(p.fields[i].Name, c.figures)
		} else {
			s.Metadata[i-len(p.fields)].Add(c.figures)
		}
	}
	if p.shape != nil {
		known := s.Shape.Members()
		if err = s.Shape.Merge(p.shape); s.Shape.Members() > known || r.From < t.lastDebut {
			s.Debuts, t.lastDebut = append(s.Debuts, Debut{r.From, p.shape}), max(t.lastDebut, r.From)
		}
	}
	return count > 0, err
}

func (s *Share) addFigures(field string, figures *catalog.Figures) {
	if s.Fields[field] == nil {
		s.Fields[field] = &catalog.Figures{}
	}
	s.Fields[field].Add(figures)
}

func (s *Share) addUnreadable(count int64, first uint64, reason string) {
	if s.Unreadable == 0 || first < s.FirstUnreadable {
		s.FirstUnreadable, s.Reason = first, reason
	}
	s.Unreadable += count
}

// Combine returns what the nodes found together.
func Combine(source *plan.Source, shares []*Share) (*Share, error) {
	all := &Share{Shape: &ingest.Shape{}, Fields: map[string]*catalog.Figures{}, Metadata: make([]catalog.Figures, len(source.Metadata()))}
	for _, s := range shares {
		all.Ranges, all.Debuts, all.Fetched = append(all.Ranges, s.Ranges...), append(all.Debuts, s.Debuts...), all.Fetched+s.Fetched
		if s.Unreadable > 0 {
			all.addUnreadable(s.Unreadable, s.FirstUnreadable, s.Reason)
		}
		for field, figures := range s.Fields {
			all.addFigures(field, figures)
		}
		for i := 0; len(s.Ranges) > 0 && i < len(all.Metadata); i++ {
			all.Metadata[i].Add(&s.Metadata[i])
		}
	}
	slices.SortFunc(all.Ranges, func(a, b plan.SeqRange) int { return cmp.Compare(a.From, b.From) })
	// The debuts go first, so that the order of the columns does not depend on which node read what.
	slices.SortFunc(all.Debuts, func(a, b Debut) int { return cmp.Compare(a.From, b.From) })
	var err error
	for _, debut := range all.Debuts {
		err = cmp.Or(err, all.Shape.Merge(debut.Shape))
	}
	for _, s := range shares {
		err = cmp.Or(err, all.Shape.Merge(s.Shape))
	}
	return all, err
}

// Check fails if a message was unreadable and the source does not skip those.
func (s *Share) Check(source *plan.Source) error {
	if s.Unreadable == 0 || source.SkipUnreadable {
		return nil
	}
	return unreadableError(source, s.FirstUnreadable, s.Reason)
}

func unreadableError(source *plan.Source, seq uint64, reason string) error {
	message := "the message with sequence"
	if source.Bucket {
		message = "the entry with revision"
	}
	return fault.New(fault.Data, "cannot read %s %d: %s; SKIP UNREADABLE after the name leaves out such payloads, and (%s text) reads them unparsed",
		message, seq, reason, plan.PayloadColumn)
}

// Table returns the table of a source whose fields are settled, with the blocks and the statistics of the share.
func (s *Share) Table(source *plan.Source) plan.Table {
	var rows int64
	for _, r := range s.Ranges {
		rows += int64(r.Rows)
	}
	if !source.Bucket {
		source.Snapshot.Ranges = s.Ranges
	}
	figures := make([]catalog.Figures, len(source.Fields))
	for i, field := range source.Fields {
		if found := s.Fields[field.Name]; found != nil {
			figures[i] = *found
		}
	}
	table := source.Table(rows)
	table.Meta.Describe(append(figures, s.Metadata...))
	return table
}
