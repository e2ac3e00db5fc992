package source

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// State returns a source's stream as it is now, or an error if reading it would disturb its consumers.
func (r *Reader) State(ctx context.Context, source *plan.Source) (plan.StreamState, error) {
	info, err := r.remote(source).info(ctx, false)
	if err != nil {
		return plan.StreamState{}, err
	}
	config, state := &info.Config, &info.State
	if config.Retention == jetstream.WorkQueuePolicy && !config.AllowDirect {
		return plan.StreamState{}, fault.New(fault.Unsupported,
			"it is a work queue, from which a consumer would take messages; allow direct get with: nats stream edit %s --allow-direct", config.Name)
	}
	described := plan.StreamState{
		Created: info.Created.UnixNano(), First: state.FirstSeq, Last: state.LastSeq, Messages: state.Msgs,
		Replicated: config.Replicas > 1, OnePerSubject: config.MaxMsgsPerSubject == 1,
		// Under other retention a consumer decides what is kept, and under a limit it takes the place of one of the user's.
		Consumable: config.Retention == jetstream.LimitsPolicy && config.MaxConsumers <= 0,
		Direct:     config.AllowDirect, IdleLimit: int64(config.ConsumerLimits.InactiveThreshold),
	}
	if state.Msgs > 0 {
		described.FirstTime, described.LastTime = state.FirstTime.UnixNano(), state.LastTime.UnixNano()
	}
	return described, nil
}

// Snapshot returns the part of a stream in the given state that the source's narrowing leaves.
func (r *Reader) Snapshot(ctx context.Context, source *plan.Source, state plan.StreamState) (*plan.Snapshot, error) {
	b := boundsOf(source.Narrowing)
	snapshot := &plan.Snapshot{StreamState: state, Window: r.config.Window, Selection: plan.Selection{
		From: uint64(max(b.seqs.least, 1)), To: uint64(max(b.seqs.most, 0)), Prefix: b.prefix, Subjects: b.subjects,
	}}
	stream := r.remote(source)
	if b.times.least > math.MinInt64 {
		first, err := stream.firstSince(ctx, &state, b.times.least)
		if err != nil {
			return nil, err
		}
		snapshot.From = max(snapshot.From, first)
	}
	if b.times.most < math.MaxInt64 && !source.Bucket {
		after, err := stream.firstSince(ctx, &state, b.times.most+1)
		if err != nil {
			return nil, err
		}
		snapshot.To = min(snapshot.To, after-1)
	}
	// Bounds that leave nothing out are dropped, so that the blocks are those of the whole stream.
	if snapshot.From <= state.First {
		snapshot.From = plan.Everything.From
	}
	// Only a bucket's later entries tell whether an earlier one is still its key's latest.
	if snapshot.To >= state.Last || source.Bucket {
		snapshot.To = plan.Everything.To
	}
	if b.contradict {
		snapshot.Selection = plan.Selection{From: 1}
	}
	return snapshot, nil
}

// firstSince returns the first sequence that was stored at or after a time, in microseconds.
func (s *remote) firstSince(ctx context.Context, state *plan.StreamState, time int64) (uint64, error) {
	low, high := max(state.First, 1), state.Last+1
	for low < high {
		middle := low + (high-low)/2
		switch m, err := s.next(ctx, middle, anySubject); {
		case err != nil:
			return 0, err
		case m == nil || m.Time/1000 >= time:
			high = middle
		default:
			low = min(m.Seq+1, high)
		}
	}
	return low, nil
}

// bounds is what some predicates on the metadata come to.
type bounds struct {
	seqs, times span
	prefix      string
	subjects    []string
	contradict  bool
}

type span struct{ least, most int64 }

func boundsOf(predicates []catalog.Predicate) bounds {
	all := span{math.MinInt64, math.MaxInt64}
	b := bounds{seqs: all, times: all}
	for _, p := range predicates {
		switch {
		case p.Field == plan.SeqField:
			b.seqs.narrow(p)
		case p.Field == plan.TimeField:
			b.times.narrow(p)
		case p.Field != plan.SubjectField:
		case p.Test == catalog.HasPrefix && len(p.Values[0].Text) > len(b.prefix):
			b.prefix = p.Values[0].Text
		case p.Test == catalog.In:
			var listed []string
			for _, value := range p.Values {
				if _, earlier := slices.BinarySearch(b.subjects, value.Text); earlier || b.subjects == nil {
					listed = append(listed, value.Text)
				}
			}
			slices.Sort(listed)
			b.subjects, b.contradict = slices.Compact(listed), b.contradict || len(listed) == 0
		}
	}
	return b
}

func (s *span) narrow(p catalog.Predicate) {
	if len(p.Values) == 0 {
		return
	}
	least, most := p.Values[0].Int, p.Values[0].Int
	for _, value := range p.Values {
		least, most = min(least, value.Int), max(most, value.Int)
	}
	if p.Test == catalog.In || p.Test == catalog.GreaterEqual || p.Test == catalog.Greater {
		s.least = max(s.least, least+int64(vector.Bit(p.Test == catalog.Greater && least < math.MaxInt64)))
	}
	if p.Test == catalog.In || p.Test == catalog.LessEqual || p.Test == catalog.Less {
		s.most = min(s.most, most-int64(vector.Bit(p.Test == catalog.Less && most > math.MinInt64)))
	}
}

func (s span) holds(value int64) bool { return s.least <= value && value <= s.most }

// Wanted returns a test that fails only for messages that the source's narrowing rules out.
func Wanted(source *plan.Source) func(*Message) bool {
	b := boundsOf(source.Narrowing)
	named := &plan.Selection{Prefix: b.prefix, Subjects: b.subjects}
	return func(m *Message) bool {
		return !b.contradict && b.seqs.holds(int64(m.Seq)) && b.times.holds(m.Time/1000) && selects(named, source.Bucket, m)
	}
}

// selects tests a message's subject, or its key.
func selects(selection *plan.Selection, bucket bool, m *Message) bool {
	if selection.Prefix == "" && len(selection.Subjects) == 0 {
		return true
	}
	name := m.Subject
	if bucket {
		name = m.Key()
	}
	_, listed := slices.BinarySearch(selection.Subjects, name)
	return strings.HasPrefix(name, selection.Prefix) && (listed || len(selection.Subjects) == 0)
}

const (
	anySubject = ">"
	// maxFilters is the most subjects that are asked for one by one.
	maxFilters = 64
)

// filters returns the subject filters for a selection, and one filter that covers them all.
func filters(selection *plan.Selection, bucket bool) (each []string, cover string) {
	root := ""
	if bucket && selection.Narrowed() {
		root = "$KV.*." // a mirror's subjects have the name of its origin
	}
	literal := func(subject string) bool {
		return !strings.ContainsAny(subject, "*> \t\r\n\f") && !slices.Contains(strings.Split(subject, "."), "")
	}
	shared := selection.Prefix
	if subjects := selection.Subjects; len(subjects) > 0 {
		shared = subjects[0]
		for !strings.HasPrefix(subjects[len(subjects)-1], shared) {
			shared = shared[:len(shared)-1]
		}
	}
	cover = root + anySubject
	if dot := strings.LastIndexByte(shared, '.'); dot > 0 && literal(shared[:dot]) {
		cover = root + shared[:dot+1] + anySubject
	}
	for _, subject := range selection.Subjects {
		if !literal(subject) || len(selection.Subjects) > maxFilters {
			return []string{cover}, cover
		}
		each = append(each, root+subject)
	}
	switch len(each) {
	case 0:
		return []string{cover}, cover
	case 1:
		return each, each[0]
	default:
		return each, cover
	}
}
