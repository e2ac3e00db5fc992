package node

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"github.com/joinbus/joinbus/internal/bus"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/subjects"
)

func TestMain(m *testing.M) {
	// A server that is stopped while it starts a Raft group leaves that group's store open.
	const nats = "github.com/nats-io/nats-server/v2/server"
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction(nats+".(*fileStore).flushStreamStateLoop"), goleak.IgnoreTopFunction(nats+"/ats.Register.func1"))
}

const (
	patience = time.Minute
	join     = `{"strategy": "shuffle", "sql": "SELECT count(*), sum(a.i) FROM t a JOIN t b ON a.i + 1 = b.i * 2"}`
	joinRows = "[[10000,100000000]]"
)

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
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func start(t *testing.T, config Config) *Cluster {
	t.Helper()
	c, err := Start(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { check(t, c.Close()) })
	return c
}

func refused(t *testing.T, config Config, code fault.Code, text string) {
	t.Helper()
	c, err := Start(t.Context(), config)
	if err == nil {
		check(t, c.Close())
	}
	wantError(t, err, code, text)
}

type answer struct {
	protocol.Status
	Rows  json.RawMessage
	Stats protocol.Stats
	Error *fault.Error
}

func request(c *Cluster, node int, subject, body string) (a answer, err error) {
	conn := must(c.Conn(node))
	defer conn.Close()
	if err := json.Unmarshal(must(conn.Request(subject, []byte(body), patience)).Data, &a); err != nil || a.Error == nil {
		return a, err
	}
	return a, a.Error
}

func fill(t *testing.T, c *Cluster) {
	t.Helper()
	_, err := request(c, 0, subjects.Query, "CREATE TABLE t AS SELECT i FROM generate_series(1, 20000) g(i)")
	check(t, err)
}

func checkJoin(t *testing.T, c *Cluster, node int) protocol.Stats {
	t.Helper()
	a, err := request(c, node, subjects.Query, join)
	if err != nil || string(a.Rows) != joinRows {
		t.Fatalf("got %s, %v", a.Rows, err)
	}
	return a.Stats
}

func awaitIdle(t *testing.T, c *Cluster) (exchanged int64) {
	t.Helper()
	eventually(t, "every node is idle", func() bool {
		exchanged = 0
		return !slices.ContainsFunc(must(c.Usage(t.Context())), func(u Usage) bool {
			exchanged += u.ExchangeRouteBytes
			return u.Contexts != 0 || u.Actors != 0 || u.Bytes != 0 || u.Messages != 0
		})
	})
	return exchanged
}

func TestTablesSurviveARestart(t *testing.T) {
	t.Parallel()
	for _, nodes := range []int{1, 3} {
		dir := t.TempDir()
		c := start(t, Config{DataDir: dir, Nodes: nodes})
		fill(t, c)
		refused(t, Config{DataDir: dir}, fault.Conflict, "another joinbus")
		check(t, c.Close())
		refused(t, Config{DataDir: dir, Shards: 5}, fault.Invalid, "with 64 shards")
		refused(t, Config{DataDir: dir, NATS: "unused"}, fault.Invalid, "without --nats")
		refused(t, Config{DataDir: dir, Catalog: "unused"}, fault.Invalid, "without --catalog")
		c = start(t, Config{DataDir: dir})
		if stats := checkJoin(t, c, nodes-1); (stats.BytesExchanged > 0) != (nodes > 1) {
			t.Errorf("%d nodes exchanged %d bytes", nodes, stats.BytesExchanged)
		}
	}
}

func TestTablesSurviveTheLossOfTheFirstNodesFiles(t *testing.T) {
	t.Parallel()
	config := Config{DataDir: t.TempDir(), Nodes: 3}
	c := start(t, config)
	fill(t, c)
	check(t, c.Close())
	check(t, os.RemoveAll(filepath.Join(config.DataDir, "node-1")))
	kept := filepath.Join(config.DataDir, manifestName)
	check(t, os.Rename(kept, kept+".away"))
	refused(t, config, fault.Corrupt, "holds node-2")
	check(t, os.Rename(kept+".away", kept))
	checkJoin(t, start(t, config), 0)
}

func TestDamagedDataDirectories(t *testing.T) {
	rewrite := func(text string) func(string) error {
		return func(dir string) error { return os.WriteFile(filepath.Join(dir, manifestName), []byte(text), 0o600) }
	}
	remove := func(name string) func(string) error {
		return func(dir string) error { return os.RemoveAll(filepath.Join(dir, name)) }
	}
	for _, c := range []struct {
		damage func(dir string) error
		code   fault.Code
		text   string
	}{
		{rewrite(`{"version": 2}`), fault.Unsupported, "format 2"},
		{rewrite(`{"version": 1}`), fault.Corrupt, "0 nodes"},
		{rewrite(`{"vers`), fault.Corrupt, manifestName},
		{remove(manifestName), fault.Corrupt, "restore"},
		{remove("node-1/nats"), fault.NotFound, "lost the records"},
	} {
		config := Config{DataDir: t.TempDir()}
		check(t, start(t, config).Close())
		check(t, c.damage(config.DataDir))
		refused(t, config, c.code, c.text)
	}
}

func TestBadSettings(t *testing.T) {
	for text, config := range map[string]Config{
		"nodes":          {Nodes: maxNodes + 1},
		"shards":         {Shards: -1},
		"replicas":       {Replicas: -1},
		"is replaced":    {ReplaceAfter: -1},
		"block":          {BlockRows: -1},
		"false-positive": {FalsePositiveRate: 1},
		"memory":         {Memory: -1},
		"timeout":        {QueryTimeout: -1},
		"listen address": {NATS: "unused", Listen: "127.0.0.1:0"},
		"letters":        {Name: "a.b"},
		"runs one node":  {Name: "a", Nodes: 2},
		"go together":    {Name: "a", Peers: []string{"127.0.0.1:1"}},
		"meet on that":   {Name: "a", NATS: "unused", Peers: []string{"127.0.0.1:1"}},
		"named node":     {Name: "a"},
		"domain":         {JetStreamDomain: "hub"},
		"both a user":    {User: "ann"},
		"throw-away":     {Catalog: "unused"},
	} {
		refused(t, config, fault.Invalid, text)
	}
}

func TestFaults(t *testing.T) {
	t.Parallel()
	c := start(t, Config{Nodes: 3})
	fill(t, c)
	before := awaitIdle(t, c)
	stats := checkJoin(t, c, 1)
	// A probe may follow the last report, if the machine is slow enough for probes.
	if routed := awaitIdle(t, c) - before; routed < stats.BytesExchanged || routed > stats.BytesExchanged+500 {
		t.Errorf("bytes_exchanged is %d, and the routes carried %d", stats.BytesExchanged, routed)
	}

	var coordinators sync.Map
	c.SetHooks(Hooks{Deliver: func(m Message) int {
		if m.Step == bus.InviteStep {
			coordinators.Store(m.From, true)
		}
		return 1
	}})
	for range 10 {
		checkJoin(t, c, 1)
	}
	for name := range coordinators.Range {
		if name != "node-2" {
			t.Errorf("%s coordinated a query that came to node-2", name)
		}
	}

	explode := func(node string, _ *plan.Query) {
		if node == "node-2" {
			panic("boom")
		}
	}
	loseOne := func(chosen func(Message) bool) Hooks {
		var lost atomic.Bool
		return Hooks{Deliver: func(m Message) int {
			if m.Data && chosen(m) && !lost.Swap(true) {
				return 0
			}
			return 1
		}}
	}
	for _, chosen := range []func(Message) bool{
		func(m Message) bool { return m.Step == bus.InviteStep },
		func(m Message) bool { return m.Bytes > 1000 && m.Step >= 0 },
		func(m Message) bool { return m.Step == bus.ReportStep },
	} {
		c.SetHooks(loseOne(chosen))
		checkJoin(t, c, 0) // by starting over
		awaitIdle(t, c)
	}
	loseRows := func(m Message) int {
		if m.Data && m.Step >= 0 && m.From == "node-1" && m.To == "node-2" {
			return 0
		}
		return 1
	}
	for _, f := range []struct {
		hooks Hooks
		code  fault.Code
		text  string
	}{
		{Hooks{Actor: explode}, fault.Internal, "node-2: boom"},
		{Hooks{Worker: explode}, fault.Internal, "node-2: boom"},
		{Hooks{Deliver: loseRows}, fault.Unavailable, "was lost"},
	} {
		c.SetHooks(f.hooks)
		_, err := request(c, 0, subjects.Query, join)
		wantError(t, err, f.code, f.text)
		awaitIdle(t, c)
	}
	c.SetHooks(Hooks{Deliver: func(Message) int { return 2 }})
	checkJoin(t, c, 0)

	check(t, c.Close())
	if _, err := os.Stat(c.dir.path); !os.IsNotExist(err) {
		t.Errorf("the throw-away directory: %v", err)
	}
}

func TestACoordinatorDies(t *testing.T) {
	t.Parallel()
	c := start(t, Config{Nodes: 3})
	fill(t, c)
	c.SetHooks(Hooks{Deliver: func(m Message) int {
		if m.To == "node-3" { // so its query cannot end
			return 0
		}
		return 1
	}})
	conn := must(c.Conn(2, nats.NoReconnect()))
	defer conn.Close()
	check(t, conn.PublishRequest(subjects.Query, nats.NewInbox(), []byte(join)))
	eventually(t, "the query starts", func() bool { return must(c.Usage(t.Context()))[0].Contexts == 1 })
	c.Kill(2)
	checkJoin(t, c, 0)
	eventually(t, "status shows it", func() bool {
		a, err := request(c, 1, subjects.Status, "")
		return err == nil && a.Nodes[0].Up && !a.Nodes[2].Up && a.UnderReplicated == a.Nodes[2].Shards
	})
	checkJoin(t, c, 1)
	awaitIdle(t, c)
}

func TestATimeoutEndsAQueryThatNobodyReads(t *testing.T) {
	t.Parallel()
	c := start(t, Config{QueryTimeout: 200 * time.Millisecond})
	conn := must(c.Conn(0))
	defer conn.Close()
	frames := must(conn.SubscribeSync(nats.NewInbox()))
	check(t, conn.PublishRequest(subjects.Query, frames.Subject, []byte(`{"stream": true, "sql": "SELECT * FROM generate_series(1, 100000000)"}`)))
	frame := must(frames.NextMsg(patience))
	for frame.Header.Get("Joinbus-Frame") == "rows" {
		frame = must(frames.NextMsg(patience))
	}
	if !strings.Contains(string(frame.Data), `"timeout"`) {
		t.Errorf("the last frame is %s", frame.Data)
	}
	awaitIdle(t, c)
}

func TestAQueryEndsWithItsConnectionAndAWriteDoesNot(t *testing.T) {
	t.Parallel()
	c := start(t, Config{Nodes: 2})
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	defer release()
	c.SetHooks(Hooks{Worker: func(string, *plan.Query) { <-held }})
	const write, kept, left = "CREATE TABLE t AS SELECT 1 AS i", "SELECT 2", "SELECT count(*) FROM generate_series(1, 1000000000000) g(i) WHERE i % 7 = 1"
	leaving, staying := must(c.Conn(1)), must(c.Conn(1))
	defer staying.Close()
	reply := must(staying.SubscribeSync(nats.NewInbox()))
	check(t, staying.PublishRequest(subjects.Query, reply.Subject, []byte(kept)))
	for _, sql := range []string{write, left} {
		check(t, leaving.PublishRequest(subjects.Query, nats.NewInbox(), []byte(sql)))
	}
	eventually(t, "all three run", func() bool { return len(showQueries(t, c, 0)) == 3 })
	leaving.Close()
	time.Sleep(600 * time.Millisecond) // two looks at each connection
	release()
	if answer := string(must(reply.NextMsg(patience)).Data); !strings.Contains(answer, "[[2]]") {
		t.Errorf("the client that stayed got %s", answer)
	}
	eventually(t, "none is left", func() bool { return len(showQueries(t, c, 0)) == 0 })
	_, err := request(c, 0, subjects.Query, "SELECT i FROM t")
	check(t, err)
	awaitIdle(t, c)
}

func plainServer(t *testing.T, dir string, port int) *server.Server {
	s := must(server.NewServer(&server.Options{Host: "127.0.0.1", Port: port, NoSigs: true, JetStream: true, StoreDir: dir}))
	s.Start()
	t.Cleanup(s.Shutdown)
	return s
}

func TestExternalNATS(t *testing.T) {
	t.Parallel()
	streams := t.TempDir()
	s := plainServer(t, streams, server.RANDOM_PORT)
	config := Config{NATS: s.ClientURL(), Nodes: 3, NATSOptions: []nats.Option{nats.ReconnectWait(10 * time.Millisecond)}}
	c := start(t, config)
	fill(t, c)
	checkJoin(t, c, 0)
	refused(t, config, fault.Conflict, "another data directory")
	checkJoin(t, c, 0)
	awaitIdle(t, c)
	conn := must(c.Conn(0))
	defer conn.Close()
	check(t, c.Close())
	if left := must(must(jetstream.New(conn)).AccountInfo(t.Context())).Streams; left != 0 {
		t.Errorf("a throw-away cluster left %d streams", left)
	}

	config.DataDir = t.TempDir()
	c = start(t, config)
	fill(t, c)
	port := must(s.Varz(nil)).Port
	s.Shutdown()
	plainServer(t, streams, port)
	eventually(t, "the exchange streams return", func() bool {
		_, err := c.Usage(t.Context())
		return err == nil
	})
	checkJoin(t, c, 0)
	check(t, c.Close())

	wrong := config
	wrong.NATS = plainServer(t, t.TempDir(), server.RANDOM_PORT).ClientURL()
	refused(t, wrong, fault.NotFound, "not the server")
	checkJoin(t, start(t, config), 0)
}
