package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/catalog/catalogtest"
	"github.com/joinbus/joinbus/internal/exec"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/store"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/ring"
	"github.com/joinbus/joinbus/ring/membership"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const shards = 8

var check = catalogtest.Must

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is stewards and their stores on one NATS server, with no queries.
type rig struct {
	*testing.T
	server       *server.Server
	records      catalog.Store
	catalog      *catalog.Catalog
	bucket       jetstream.KeyValue
	dir          string
	replaceAfter time.Duration
	nodes        map[string]*Steward
	down         sync.Map
}

func newRig(t *testing.T, copies int, replaceAfter time.Duration, names ...string) *rig {
	t.Parallel()
	r := &rig{T: t, records: catalogtest.KV(t), dir: t.TempDir(), replaceAfter: replaceAfter, nodes: map[string]*Steward{}}
	r.catalog = catalogtest.Open(t, r.records)
	// So small a payload that a block takes several.
	r.server = must(server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), MaxPayload: 4096}))
	r.server.Start()
	t.Cleanup(r.server.Shutdown)
	r.bucket = must(must(jetstream.New(r.connect())).CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "ring"}))
	must(membership.Found(t.Context(), r.bucket, "test", ring.New(names, shards, copies)))
	for _, name := range names {
		r.start(name)
	}
	r.converge()
	return r
}

func (r *rig) connect() *nats.Conn {
	conn := must(nats.Connect("", nats.InProcessServer(r.server), nats.Timeout(time.Minute)))
	r.Cleanup(conn.Close)
	return conn
}

func (r *rig) ring() ring.Assignment { return must(membership.Load(r.Context(), r.bucket)).Assignment }

func (r *rig) up(node string) bool {
	_, down := r.down.Load(node)
	return !down
}

func (r *rig) start(name string) {
	conn := r.connect()
	blocks := must(store.Open(catalogtest.Open(r, r.records), store.Options{Dir: filepath.Join(r.dir, name), NoSync: true}))
	s := New(Config{
		Name: name, Control: conn, Rows: conn, Bucket: r.bucket, Ring: r.ring(),
		ReplaceAfter: r.replaceAfter, Up: r.up, Blocks: blocks, Logger: slog.New(slog.DiscardHandler),
		stuckPatience: time.Second,
	})
	r.Cleanup(s.Close)
	check(r, s.Listen())
	r.down.Delete(name)
	check(r, s.Serve(r.Context()))
	r.nodes[name] = s
}

func (r *rig) kill(name string) {
	r.down.Store(name, true)
	r.nodes[name].Close()
}

// stage stores a block for each shard where a crew says, and returns the change that would commit them.
func (r *rig) stage(crew ring.Crew) *catalog.Change {
	change := &catalog.Change{Write: catalogtest.Snapshot(r, r.catalog).BeginWrite(), Action: catalog.Append, Name: "t", Shards: shards}
	change.Schema.Add(catalog.Field{Name: "x", Type: vector.DoubleType})
	column := vector.Repeat(vector.DoubleType, vector.Value{Float: 2.5}, 1000)
	links := newLinks()
	added := make([][]catalog.Block, len(crew.Nodes))
	var parts sync.WaitGroup
	for self, name := range crew.Nodes {
		parts.Go(func() {
			session := must(r.nodes[name].config.Blocks.Begin(r.Context(), store.Access{Target: &store.Target{Write: change.Write.ID, Schema: change.Schema}}))
			defer session.Close()
			env := &exec.Env{Self: self, Nodes: len(crew.Nodes), Owners: crew.Owners, Copies: crew.Copies, Exchange: end{links, self}}
			check(r, session.Replicate(r.Context(), env, func(ctx context.Context) (err error) {
				for shard, owner := range crew.Owners {
					if owner == self {
						err = errors.Join(err, session.Write(ctx, plan.Table{}, shard, &vector.Batch{Len: column.Len, Columns: []*vector.Vector{column}}))
					}
				}
				return err
			}))
			added[self] = must(session.Finish(r.Context())).Added
		})
	}
	parts.Wait()
	change.Added = slices.Concat(added...)
	return change
}

// links has a channel from each member of a crew to each other.
type links [8][8]chan []byte

func newLinks() *links {
	var l links
	for from := range l {
		for to := range l[from] {
			l[from][to] = make(chan []byte)
		}
	}
	return &l
}

// end is one node's exec.Exchange, for one step.
type end struct {
	links *links
	self  int
}

func (e end) Send(_ context.Context, _, to int, payload []byte) error {
	e.links[e.self][to] <- payload
	return nil
}

func (e end) Finish(_ context.Context, _, to int, _ []byte) error {
	close(e.links[e.self][to])
	return nil
}

func (e end) Receive(_ context.Context, _, from int) ([]byte, error) {
	if payload, open := <-e.links[from][e.self]; open {
		return payload, nil
	}
	return nil, io.EOF
}

func (r *rig) commit(change *catalog.Change) { check(r, r.catalog.Commit(r.Context(), change)) }

func (r *rig) write() *catalog.Change {
	change := r.stage(must(r.nodes["a"].Writing(r.Context())))
	r.commit(change)
	return change
}

// copies lists the live nodes that have a sound file of a block.
func (r *rig) copies(id catalog.BlockID) (nodes []string) {
	for name, s := range r.nodes {
		if r.up(name) && s.config.Blocks.Check(id) == nil {
			nodes = append(nodes, name)
		}
	}
	slices.Sort(nodes)
	return nodes
}

func (r *rig) file(node string, id catalog.BlockID) string {
	return must(filepath.Glob(filepath.Join(r.dir, node, "*", fmt.Sprintf("*%016x.block", id.Serial))))[0]
}

func (r *rig) damage(node string, id catalog.BlockID) {
	data := must(os.ReadFile(r.file(node, id)))
	data[len(data)-1] ^= 1
	check(r, os.WriteFile(r.file(node, id), data, 0o600))
}

func (r *rig) eventually(wrong func() error) {
	r.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err := wrong(); err == nil {
			return
		} else if time.Now().After(deadline) {
			r.Fatal(err)
		}
	}
}

// converge waits until the live nodes see each other and one ring, and each block is on exactly the holders of its shard.
func (r *rig) converge() {
	r.Helper()
	r.eventually(func() error {
		a := r.ring()
		for name, s := range r.nodes {
			if seen := s.Glance(); r.up(name) && (seen.Ring.Epoch != a.Epoch || seen.UnderReplicated+a.Moving() > 0) {
				return fmt.Errorf("%s sees %+v", name, seen)
			}
		}
		for id := range must(catalogtest.Snapshot(r, r.catalog).Blocks(r.Context())) {
			if got, want := r.copies(id), slices.Sorted(slices.Values(a.Replicas[id.Shard])); !slices.Equal(got, want) {
				return fmt.Errorf("a block of shard %d is on %v, not %v", id.Shard, got, want)
			}
		}
		return nil
	})
}
