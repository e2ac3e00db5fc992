package protocol

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/internal/activity"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	testPayload = 64 << 10
	patience    = 20 * time.Second
)

// Silences are long unless a test is about them, so that a busy machine fails nothing.
var testTiming = timing{heartbeat: 10 * time.Millisecond, senderSilence: patience, receiverSilence: patience, cancelGrace: patience}

const serverConfig = `
listen: "127.0.0.1:-1"
max_payload: %d
cluster { name: test, listen: "127.0.0.1:-1", routes: [%s] }
accounts {
  engine {
    users: [{user: node, password: x}]
    exports: [{service: "joinbus.*", response_type: stream}]
  }
  clients {
    users: [{user: client, password: x}]
    imports: [{service: {account: engine, subject: "joinbus.*"}}]
  }
}`

func startNATS(t *testing.T, routes string) *server.Server {
	t.Helper()
	options := &server.Options{}
	must(t, options.ProcessConfigString(fmt.Sprintf(serverConfig, testPayload, routes)))
	options.NoSigs = true
	s, err := server.NewServer(options)
	must(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	return s
}

func dial(t *testing.T, s *server.Server, user string) *nats.Conn {
	t.Helper()
	conn, err := nats.Connect(s.ClientURL(), nats.UserInfo(user, "x"), nats.NoReconnect())
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// rig is a node and a client in different accounts, on two routed servers.
type rig struct {
	*fakeEngine
	nats   *server.Server // the node's
	server *Server
	conn   *nats.Conn
	client *Client
}

func newRig(t *testing.T, timing timing) *rig {
	t.Helper()
	r := &rig{fakeEngine: &fakeEngine{started: make(chan struct{}, 64), ended: make(chan error, 64)}, nats: startNATS(t, "")}
	var err error
	r.server, err = serve(dial(t, r.nats, "node"), r.fakeEngine, Gate{}, activity.NewBoard("node", slog.New(slog.DiscardHandler)), slog.New(slog.DiscardHandler), timing)
	must(t, err)
	t.Cleanup(r.server.Close)
	r.conn = dial(t, startNATS(t, fmt.Sprintf(`"nats://%s"`, r.nats.ClusterAddr())), "client")
	r.client = NewClient(r.conn)
	r.client.timing = timing
	eventually(t, "the route", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := r.conn.RequestWithContext(ctx, "joinbus.status", nil)
		return err == nil
	})
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t *testing.T, err error, code fault.Code, text string) {
	t.Helper()
	if err == nil || fault.From(err).Code != code || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %#v (%[1]v), want a %s error with %q", err, code, text)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func await[T any](t *testing.T, values <-chan T) T {
	t.Helper()
	select {
	case value := <-values:
		return value
	case <-time.After(patience):
		t.Fatal("gave up waiting")
		panic("unreachable")
	}
}

var testFields = []vector.Field{{Name: "id", Type: vector.BigIntType}, {Name: "text", Type: vector.TextType}}

func rowText(id, width int) string { return fmt.Sprint(id) + strings.Repeat("x", width) }

func testBatch(from, to, width int) *vector.Batch {
	batch := vector.NewBatch(vector.Types(testFields))
	for id := from; id < to; id++ {
		batch.Columns[0].AppendValue(vector.Value{Int: int64(id)})
		batch.Columns[1].AppendValue(vector.Value{Text: rowText(id, width)})
		batch.Len++
	}
	return batch
}

// fakeEngine answers "VERB ROWS WIDTH": it emits that many rows and then does what the verb says.
type fakeEngine struct {
	Handler // for the requests that no test makes
	emitted atomic.Int64
	started chan struct{}
	ended   chan error // why each stopped request stopped

	mu     sync.Mutex
	loaded map[int64]string // nil until a load commits
	tables []TableStatus
}

func (e *fakeEngine) Query(ctx context.Context, query *Query, sink Sink) (Stats, error) {
	var verb string
	var rows, width int
	_, _ = fmt.Sscan(query.SQL, &verb, &rows, &width)
	if verb != "wait" && verb != "commit" {
		if err := sink.Columns(testFields); err != nil {
			return Stats{}, err
		}
	}
	for from := 0; from < rows; from += 500 {
		batch := testBatch(from, min(from+500, rows), width)
		if err := sink.Emit(batch); err != nil && verb != "careless" {
			e.ended <- err
			return Stats{}, err
		}
		e.emitted.Add(int64(batch.Len))
	}
	switch verb {
	case "retract":
		if !sink.(Retractor).Retract() {
			return Stats{}, fault.New(fault.Unavailable, "rows have left")
		}
		return Stats{}, sink.Emit(testBatch(0, 2, 0))
	case "fail":
		return Stats{}, &fault.Error{Code: fault.Data, Message: "it failed" + strings.Repeat("<", width), Position: 3}
	case "panic":
		panic("oops")
	case "hang", "wait", "commit":
		e.started <- struct{}{}
		<-ctx.Done()
		e.ended <- context.Cause(ctx)
		if verb != "commit" {
			return Stats{}, ctx.Err()
		}
	}
	return Stats{Command: verb, Rows: int64(rows), BytesExchanged: 7}, nil
}

func (e *fakeEngine) Load(ctx context.Context, load *Load, next func(context.Context) (*vector.Batch, error)) (Stats, error) {
	if load.Table == "taken" {
		return Stats{}, fault.New(fault.Exists, "the table exists")
	}
	staged := map[int64]string{}
	group, ctx := errgroup.WithContext(ctx)
	for range 3 {
		group.Go(func() error {
			for {
				batch, err := next(ctx)
				if errors.Is(err, io.EOF) {
					return nil
				} else if err != nil {
					return err
				}
				e.mu.Lock()
				for row, id := range batch.Columns[0].Ints {
					staged[id] = batch.Columns[1].Text(row)
				}
				e.mu.Unlock()
			}
		})
	}
	if err := group.Wait(); err != nil {
		e.ended <- err
		return Stats{}, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.loaded = staged
	return Stats{Rows: int64(len(staged))}, nil
}

func (e *fakeEngine) committed() map[int64]string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.loaded
}

func (e *fakeEngine) Register(_ context.Context, r *Registration) (Stats, error) {
	return Stats{Command: fmt.Sprint(*r)}, nil
}

func (e *fakeEngine) Status(context.Context) (*Status, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return &Status{Nodes: []NodeStatus{{Name: "a", Shards: 64, Up: true}}, Tables: e.tables}, nil
}
