package standing

import (
	"context"
	"slices"
	"sync"

	"github.com/nats-io/nuid"
	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/standing/circuit"
	"github.com/joinbus/joinbus/internal/vector"
)

// windows is the state of an interval, sharded by key: one window on the session's node, and one on each other node.
// None is replicated, since the streams have the messages from which all can be rebuilt.
type windows struct {
	*Service
	interval *circuit.Interval
	id       string
	up       []string // when they were opened
	local    *circuit.Window
	remote   []string
}

func (s *Service) openWindows(ctx context.Context, interval *circuit.Interval) *windows {
	w := &windows{Service: s, interval: interval, id: nuid.Next(), up: s.Nodes(), local: interval.NewWindow(s.Budget)}
	if len(interval.Sides[0].Keys) == 0 {
		return w
	}
	var opening sync.WaitGroup
	var lock sync.Mutex
	for _, node := range w.up {
		if node == s.Node {
			continue
		}
		opening.Go(func() {
			// A node that does not answer is left out: it may have died a moment ago.
			ctx, cancel := context.WithTimeout(ctx, briefTimeout)
			defer cancel()
			if _, err := s.call(ctx, node, w.id, &request{Open: interval}); err == nil {
				lock.Lock()
				defer lock.Unlock()
				w.remote = append(w.remote, node)
			}
		})
	}
	opening.Wait()
	return w
}

func (w *windows) close() {
	w.local.Close()
	for _, node := range w.remote {
		w.tell(node, w.id, closeOperation)
	}
}

// step has every window take its share of the rows, and gathers what they yield.
func (w *windows) step(ctx context.Context, step circuit.Step) (circuit.Outcome, error) {
	if len(w.interval.Sides[0].Keys) > 0 && !slices.Equal(w.up, w.Nodes()) {
		return circuit.Outcome{}, errRestart // to share the state among the nodes that there are now
	}
	parts := w.interval.Split(step.Side, step.Rows, 1+len(w.remote))
	outcomes := make([]circuit.Outcome, len(parts))
	group, ctx := errgroup.WithContext(ctx)
	for i, node := range w.remote {
		group.Go(func() (err error) {
			defer guard(&err)
			answer, err := w.call(ctx, node, w.id, &request{Step: &step, Rows: encodeRows(parts[i+1])})
			if err != nil {
				return err
			} else if answer.Outcome == nil {
				return fault.New(fault.Corrupt, "%s did not answer a step of a standing join", node)
			}
			outcomes[i+1] = *answer.Outcome
			outcomes[i+1].Rows, err = decodeRows(answer.Rows, w.interval.Result())
			return err
		})
	}
	group.Go(func() (err error) {
		defer guard(&err)
		own := step
		own.Rows = parts[0]
		outcomes[0], err = w.local.Step(ctx, own)
		return err
	})
	if err := group.Wait(); err != nil {
		return circuit.Outcome{}, err
	}
	all := outcomes[0]
	for _, outcome := range outcomes[1:] {
		all.Rows.Append(outcome.Rows)
		all.Failures, all.Held = append(all.Failures, outcome.Failures...), all.Held+outcome.Held
	}
	return all, nil
}

func encodeRows(rows *vector.Batch) (blocks [][]byte) {
	for from := 0; from < rows.Len; from += vector.BatchRows {
		blocks = append(blocks, block.EncodeTransient(rows.Slice(from, min(from+vector.BatchRows, rows.Len))))
	}
	return blocks
}

func decodeRows(blocks [][]byte, types []vector.Type) (*vector.Batch, error) {
	rows := vector.NewBatch(types)
	for _, data := range blocks {
		part, err := block.Decode(data, types)
		if err != nil {
			return nil, err
		}
		rows.Append(part)
	}
	return rows, nil
}
