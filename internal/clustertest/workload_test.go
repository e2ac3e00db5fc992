package clustertest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/joinbus/joinbus"
)

// Every load appends one batch of facts, whose rows follow from its number. Each
// refers to a row of dims, which lies on another shard. So a join that groups
// by batch shows a load that is lost, repeated or partly visible, and any row that the join lost.
const (
	batchRows = 150
	dimRows   = 3000
	batchSQL  = "SELECT batch, count(*), sum(weight) FROM facts JOIN dims ON dim = dims.id GROUP BY batch"
	// rowsSQL streams, so that a fault can strike after some of its rows have arrived.
	rowsSQL = "SELECT batch, 1, weight FROM facts JOIN dims ON dim = dims.id WHERE batch % 8 = 0"
)

func dimOf(batch, row int) int { return (batch*7919 + row*31) % dimRows }
func weightOf(dim int) int     { return dim*dim%1009 + 1 }

type total struct{ rows, weight int }

func totalOf(batch int) total {
	sum := total{rows: batchRows}
	for row := range batchRows {
		sum.weight += weightOf(dimOf(batch, row))
	}
	return sum
}

// tally is what a workload has done.
type tally struct{ loads, failedLoads, joins, failedJoins int }

// workload loads and joins through whichever nodes it is given, and holds every answer to what it knows.
type workload struct {
	t       *testing.T
	running sync.WaitGroup

	mu      sync.Mutex
	urls    []string
	conns   map[string]*nats.Conn
	begun   int          // batches are numbered from 1
	visible map[int]bool // acknowledged, or seen in an answer
	refused map[int]bool // failed with a promise that nothing was changed
	tally   tally
	errors  map[string]int
}

func newWorkload(t *testing.T, url string) *workload {
	w := &workload{t: t, conns: map[string]*nats.Conn{}, visible: map[int]bool{}, refused: map[int]bool{}, errors: map[string]int{}}
	t.Cleanup(func() {
		for _, conn := range w.conns {
			conn.Close()
		}
	})
	dims := "id,weight\n"
	for dim := range dimRows {
		dims += fmt.Sprintf("%d,%d\n", dim, weightOf(dim))
	}
	_, err := client(t, url).Load(t.Context(), "dims", strings.NewReader(dims), joinbus.LoadOptions{Format: "csv", Key: []string{"id"}})
	check(t, err)
	check(t, w.load(t.Context(), client(t, url), false))
	return w
}

// aim sets the nodes that take requests from now on.
func (w *workload) aim(urls []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.urls = urls
}

// start runs loaders and readers until stop is called. Several of each, since one may hang on a paused node.
func (w *workload) start(seed uint64, rest time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	for worker := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, worker))
		w.running.Go(func() {
			for ctx.Err() == nil && !w.t.Failed() {
				w.step(ctx, random, worker%2 == 0)
				time.Sleep(time.Duration(random.Int64N(int64(2 * rest))))
			}
		})
	}
	stop = func() {
		cancel()
		w.running.Wait()
	}
	w.t.Cleanup(stop)
	return stop
}

var strategies = []joinbus.Strategy{joinbus.Auto, joinbus.Broadcast, joinbus.Shuffle, joinbus.BloomShuffle, joinbus.TwoRound}

func (w *workload) step(ctx context.Context, random *rand.Rand, loads bool) {
	c, err := w.pick(random)
	if err != nil { // the node is down
		return
	}
	if loads {
		err = w.load(ctx, c, random.IntN(3) == 0)
	} else {
		err = w.read(ctx, c.With(joinbus.Options{Strategy: strategies[random.IntN(len(strategies))]}), random.IntN(4) == 0)
	}
	if err == nil || ctx.Err() != nil {
		return
	}
	if code := joinbus.CodeOf(err); code != joinbus.CodeUnavailable && code != joinbus.CodeCancelled {
		w.t.Errorf("a fault gave the error %s: %v", code, err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.errors[strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' {
			return -1
		}
		return r
	}, err.Error())]++
}

func (w *workload) pick(random *rand.Rand) (*joinbus.Client, error) {
	w.mu.Lock()
	url := w.urls[random.IntN(len(w.urls))]
	conn := w.conns[url]
	w.mu.Unlock()
	if conn != nil && conn.IsConnected() {
		return joinbus.NewClient(conn), nil
	}
	conn, err := nats.Connect(url, nats.NoReconnect())
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if other := w.conns[url]; other != nil && other.IsConnected() {
		conn.Close()
		conn = other
	}
	w.conns[url] = conn
	return joinbus.NewClient(conn), nil
}

// load adds the next batch, from a file or by a statement, which the cluster may run again.
func (w *workload) load(ctx context.Context, c *joinbus.Client, byStatement bool) (err error) {
	w.mu.Lock()
	w.begun++
	batch := w.begun
	w.mu.Unlock()
	var rows strings.Builder
	for row := range batchRows {
		if byStatement {
			fmt.Fprintf(&rows, ",(%d,%d,%d)", batch*batchRows+row, batch, dimOf(batch, row))
		} else {
			fmt.Fprintf(&rows, "%d,%d,%d\n", batch*batchRows+row, batch, dimOf(batch, row))
		}
	}
	if byStatement {
		_, err = c.Exec(ctx, "INSERT INTO facts VALUES "+rows.String()[1:])
	} else {
		_, err = c.Load(ctx, "facts", strings.NewReader(rows.String()), joinbus.LoadOptions{
			Mode: joinbus.Append, Format: "csv", NoHeader: true, Columns: "id bigint, batch bigint, dim bigint", Key: []string{"id"},
		})
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		w.visible[batch] = true
		w.tally.loads++
	} else {
		w.refused[batch] = strings.Contains(err.Error(), "nothing was changed")
		w.tally.failedLoads++
	}
	return err
}

// read runs a join. An error is allowed, and returned; a wrong answer fails the test.
func (w *workload) read(ctx context.Context, c *joinbus.Client, everyRow bool) error {
	sql, asked := batchSQL, func(int) bool { return true }
	if everyRow {
		sql, asked = rowsSQL, func(batch int) bool { return batch%8 == 0 }
	}
	w.mu.Lock()
	owed := slices.Collect(maps.Keys(w.visible))
	w.mu.Unlock()
	text, err := ask(ctx, c, sql)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.tally.failedJoins++
		return err
	}
	w.tally.joins++
	got := map[int]total{}
	for line := range strings.Lines(text) {
		cells := strings.Split(strings.TrimSpace(line), ",")
		batch := must(strconv.Atoi(cells[0]))
		got[batch] = total{got[batch].rows + must(strconv.Atoi(cells[1])), got[batch].weight + must(strconv.Atoi(cells[2]))}
	}
	var wrong []error
	for _, batch := range owed {
		if _, seen := got[batch]; !seen && asked(batch) {
			wrong = append(wrong, fmt.Errorf("batch %d was acknowledged or seen before the query, which lacks it", batch))
		}
	}
	for batch, sum := range got {
		if w.visible[batch] = true; sum != totalOf(batch) || batch > w.begun || w.refused[batch] {
			wrong = append(wrong, fmt.Errorf("batch %d has %+v, not %+v (refused: %v)", batch, sum, totalOf(batch), w.refused[batch]))
		}
	}
	if len(wrong) > 0 {
		w.t.Errorf("a wrong answer to %s:\n%v", sql, errors.Join(wrong[:min(len(wrong), 5)]...))
	}
	return nil
}

func (w *workload) done() tally {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.tally
}
