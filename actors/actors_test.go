package actors

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/internal/bus"
	"github.com/joinbus/joinbus/internal/exec"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/statement"
	"github.com/joinbus/joinbus/joinstate"
	"github.com/joinbus/joinbus/ring"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, code fault.Code, text string) {
	t.Helper()
	if err == nil || fault.From(err).Code != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %s with %q", err, code, text)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// script makes a job whose plan says what goes wrong, and where: "panic on b".
func script(text string) *statement.Job {
	return &statement.Job{Query: &plan.Query{Strategy: plan.Strategy(text)}}
}

// perform has each node tell the others how many shards it owns, and report the sum.
func perform(ctx context.Context, name string, job *statement.Job, env exec.Env) (*statement.Outcome, error) {
	if err := env.Memory.Reserve(100); err != nil {
		return nil, err
	}
	switch string(job.Query.Strategy) {
	case "fail on " + name:
		return nil, fault.New(fault.Data, "division by zero")
	case "panic on " + name:
		panic("worker")
	case "wait on " + name:
		<-ctx.Done()
		return nil, ctx.Err()
	}
	own := len(slices.DeleteFunc(slices.Clone(env.Owners), func(owner int) bool { return owner != env.Self }))
	outcome := &statement.Outcome{Report: exec.Report{BlocksRead: int64(own), RowsRead: int64(env.Self)}}
	for i := 1; i < env.Nodes; i++ {
		if err := env.Exchange.Finish(ctx, 0, (env.Self+i)%env.Nodes, make([]byte, own)); err != nil {
			return nil, err
		}
	}
	for i := 1; i < env.Nodes; i++ {
		payload, err := env.Exchange.Receive(ctx, 0, (env.Self+i)%env.Nodes)
		if err != nil {
			return nil, err
		}
		outcome.Report.BlocksRead += int64(len(payload))
	}
	return outcome, nil
}

// fixed is a placement that never changes.
type fixed struct{ crew ring.Crew }

func (f fixed) Reading() ring.Crew                         { return f.crew }
func (f fixed) Writing(context.Context) (ring.Crew, error) { return f.crew, nil }
func (fixed) Confirm(context.Context, []string) error      { return nil }
func (fixed) Probe(context.Context)                        {}

func (fixed) Watch(context.Context, func() []string, func(error)) func() bool {
	return func() bool { return true }
}

type files struct{ removed chan []string }

func (files) Garbage(context.Context) (map[int][]string, error) {
	return map[int][]string{3: {"x", "y"}}, nil
}

func (f files) Remove(blocks []string) error {
	select {
	case f.removed <- blocks:
	default:
	}
	return nil
}

func start(t *testing.T, names []string, adjust func(*Config)) (nodes []*Node) {
	logger := slog.New(slog.DiscardHandler)
	var network *bus.Embedded
	if len(names) > 1 {
		network = must(bus.StartEmbedded(t.Context(), bus.ServerConfig{Nodes: names, Dir: t.TempDir(), Logger: logger}))
		t.Cleanup(network.Close)
	}
	for i, name := range names {
		config := Config{
			Name: name, Placement: fixed{ring.New(names, 16, 1).Reading(name, names)},
			Budget: joinstate.NewBudget(1 << 30), Files: files{}, Running: 8, Waiting: 100, Timeout: time.Minute, Logger: logger,
			Perform: func(ctx context.Context, job *statement.Job, env exec.Env) (*statement.Outcome, error) {
				return perform(ctx, name, job, env)
			},
			Starting: func(query *plan.Query) {
				if string(query.Strategy) == "crash on "+name {
					panic("actor")
				}
			},
		}
		if network != nil {
			conn := must(network.Connect(i, bus.ExchangeAccount))
			t.Cleanup(conn.Close)
			config.Exchange = must(bus.OpenExchange(t.Context(), bus.ExchangeConfig{
				Conn: conn, Node: name, Incarnation: "first", Layout: network.Layout(), Budget: config.Budget, Logger: logger,
			}))
			t.Cleanup(config.Exchange.Close)
		}
		adjust(&config)
		nodes = append(nodes, Start(config))
		t.Cleanup(nodes[i].Close)
	}
	for _, n := range nodes {
		if exchange := n.config.Exchange; exchange != nil {
			check(t, exchange.Listen(n.Invited))
			for _, name := range names {
				check(t, exchange.Reach(t.Context(), name))
			}
		}
	}
	return nodes
}

func awaitContexts(t *testing.T, nodes []*Node, want int) {
	t.Helper()
	for _, n := range nodes {
		eventually(t, n.config.Name+" settles", func() bool {
			contexts, actors := n.Live()
			if want > 0 {
				return contexts == want
			}
			return actors == 0 && n.config.Budget.Used() == 0 && (len(nodes) == 1 || n.config.Exchange.Sessions() == 0)
		})
	}
}

func run(ctx context.Context, n *Node, text string) error {
	outcomes, traffic, err := n.Run(ctx, script(text), statement.Ends{})
	if err != nil {
		return err
	}
	nodes, shards := n.Size()
	for i, outcome := range outcomes {
		if outcome.Report.BlocksRead != int64(shards) || outcome.Report.RowsRead != int64(i) {
			return errors.New("an outcome is wrong or out of place")
		}
	}
	if len(outcomes) != nodes || (traffic.Bytes > 0) != (nodes > 1) {
		return errors.New("outcomes or bytes are missing")
	}
	return nil
}

func background(ctx context.Context, n *Node, text string) *errgroup.Group {
	group := new(errgroup.Group)
	group.Go(func() error { return run(ctx, n, text) })
	return group
}

func TestQueriesEndAlone(t *testing.T) {
	for _, names := range [][]string{{"a"}, {"a", "b", "c"}} {
		nodes := start(t, names, func(*Config) {})
		var group errgroup.Group
		for _, n := range nodes {
			group.Go(func() error { return run(t.Context(), n, strings.Repeat("a plan of many messages", 1<<17)) })
			for _, name := range names {
				for what, text := range map[string]string{"fail": "division by zero", "panic": name + ": worker", "crash": name + ": actor"} {
					group.Go(func() error { return run(t.Context(), n, "") })
					group.Go(func() error {
						code := fault.Internal
						if what == "fail" {
							code = fault.Data
						}
						wantError(t, run(t.Context(), n, what+" on "+name), code, text)
						return nil
					})
				}
			}
		}
		check(t, group.Wait())
		awaitContexts(t, nodes, 0)

		ctx, cancel := context.WithCancel(t.Context())
		query := background(ctx, nodes[0], "wait on a")
		awaitContexts(t, nodes, 1)
		cancel()
		wantError(t, query.Wait(), fault.Cancelled, "")
		awaitContexts(t, nodes, 0)

		last := nodes[len(nodes)-1]
		query = background(t.Context(), nodes[0], "wait on a")
		awaitContexts(t, nodes, 1)
		last.Close()
		wantError(t, query.Wait(), fault.Unavailable, last.config.Name+" is shutting down")
		wantError(t, run(t.Context(), nodes[0], ""), fault.Unavailable, last.config.Name+" is shutting down")
		awaitContexts(t, nodes, 0)
	}
}

func TestAdmission(t *testing.T) {
	nodes := start(t, []string{"a"}, func(c *Config) { c.Running, c.Waiting = 1, 1 })
	ctx, cancel := context.WithCancel(t.Context())
	first := background(ctx, nodes[0], "wait on a")
	awaitContexts(t, nodes, 1)
	second := background(t.Context(), nodes[0], "")
	eventually(t, "the second queues", func() bool { return nodes[0].admission.present.Load() == 2 })
	wantError(t, run(t.Context(), nodes[0], ""), fault.Busy, "try again")
	cancel()
	wantError(t, first.Wait(), fault.Cancelled, "")
	check(t, second.Wait())
}

func TestTimeout(t *testing.T) {
	nodes := start(t, []string{"a"}, func(c *Config) { c.Timeout = time.Millisecond })
	wantError(t, run(t.Context(), nodes[0], "wait on a"), fault.Timeout, "1ms")
	awaitContexts(t, nodes, 0)
}

func TestAShardRemovesItsGarbage(t *testing.T) {
	removed := make(chan []string, 1)
	nodes := start(t, []string{"a"}, func(c *Config) { c.Files = files{removed} })
	check(t, nodes[0].dealGarbage())
	if got := <-removed; !slices.Equal(got, []string{"x", "y"}) {
		t.Errorf("removed %v", got)
	}
}
