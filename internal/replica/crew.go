package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/ring"
	"github.com/joinbus/joinbus/subjects"
)

const (
	pingEvery    = 250 * time.Millisecond
	pingPatience = 1500 * time.Millisecond
	// writePatience is how long a write waits for enough nodes to store it.
	writePatience = 5 * time.Second
)

// reading is the crew that was last worked out, and from what.
type reading struct {
	epoch uint64
	live  []string
	crew  ring.Crew
}

// live lists this node and those that heartbeats and pings both speak for.
// Heartbeats alone would take four seconds to show a death.
func (s *Steward) live(a ring.Assignment) []string {
	nodes := append(make([]string, 0, len(a.Nodes)+1), s.config.Name)
	for _, node := range a.Nodes {
		if _, suspect := s.suspects.Load(node); node != s.config.Name && !suspect && s.config.Up(node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// Reading returns the crew for a query that this node coordinates, which the caller must not change. It sends nothing.
func (s *Steward) Reading() ring.Crew {
	a := s.Ring()
	live, last := s.live(a), s.crew.Load()
	if last == nil || last.epoch != a.Epoch || !slices.Equal(last.live, live) {
		last = &reading{a.Epoch, live, a.Reading(s.config.Name, live)}
		s.crew.Store(last)
	}
	return last.crew
}

// Writing returns the crew for a write that this node coordinates.
func (s *Steward) Writing(ctx context.Context) (ring.Crew, error) {
	for waited := time.Duration(0); ; waited += pingEvery {
		a := s.Ring()
		crew, err := a.Writing(s.config.Name, s.live(a))
		if err == nil || waited >= writePatience {
			return crew, err
		}
		if err := pause(ctx, pingEvery); err != nil {
			return crew, err
		}
	}
}

func pause(ctx context.Context, span time.Duration) error {
	select {
	case <-time.After(span):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Probe pings the live nodes, so that the next crew leaves out those that do not answer.
func (s *Steward) Probe(ctx context.Context) { s.ping(ctx, s.live(s.Ring())) }

// Confirm fails unless each of the nodes answers a ping.
func (s *Steward) Confirm(ctx context.Context, nodes []string) error {
	for i, err := range s.ping(ctx, nodes) {
		if err != nil {
			return fmt.Errorf("%s: %w", nodes[i], err)
		}
	}
	return nil
}

// ping asks the nodes at once, and returns why each did not answer.
func (s *Steward) ping(ctx context.Context, nodes []string) []error {
	errs := make([]error, len(nodes))
	var pings sync.WaitGroup
	for i, node := range nodes {
		if node == s.config.Name {
			continue
		}
		pings.Go(func() {
			if _, errs[i] = ask[nothing](ctx, s, node, subjects.ReplicaPing, nothing{}, pingPatience); errs[i] != nil {
				return
			}
			if _, was := s.suspects.LoadAndDelete(node); was {
				notify(s.workNews)
			}
		})
	}
	pings.Wait()
	return errs
}

// recall pings the suspects, to take back those that answer.
func (s *Steward) recall(ctx context.Context) time.Duration {
	s.ping(ctx, slices.DeleteFunc(slices.Clone(s.Ring().Nodes), func(node string) bool {
		_, suspect := s.suspects.Load(node)
		return !suspect || !s.config.Up(node)
	}))
	return pingEvery
}

// Watch calls fail if one of the nodes that a job still needs dies before the context ends.
// A short job, which calls stop in time, costs no message.
func (s *Steward) Watch(ctx context.Context, nodes func() []string, fail func(error)) (stop func() bool) {
	return time.AfterFunc(pingEvery, func() {
		s.spawn(func() {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(s.life, cancel)()
			for again := true; again; again = pause(ctx, 2*pingEvery) == nil {
				asked := nodes()
				for i, err := range s.ping(ctx, asked) {
					if errors.Is(err, errGone) { // mere silence is no reason to fail a job that may not be able to start over
						fail(fault.New(fault.Unavailable, "%s went down", asked[i]))
						return
					}
				}
			}
		})
	}).Stop
}
