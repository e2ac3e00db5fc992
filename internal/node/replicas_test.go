package node

import (
	"errors"
	"fmt"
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

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/subjects"
)

// startOnOneServer runs nodes whose loss costs no election. Any of them may take a request.
func startOnOneServer(t *testing.T, config Config) *Cluster {
	t.Parallel()
	config.NATS = plainServer(t, t.TempDir(), server.RANDOM_PORT).ClientURL()
	return start(t, config)
}

// kill first takes the node out of the queue group, or the next request might be sent to it.
func kill(c *Cluster, node int) {
	c.nodes[node].server.Close()
	c.Kill(node)
}

func wantRows(t *testing.T, c *Cluster, sql, rows string) {
	t.Helper()
	if a, err := request(c, 0, subjects.Query, sql); err != nil || rows != "" && string(a.Rows) != rows {
		t.Errorf("%s: got %s, %v; want %s", sql, a.Rows, err, rows)
	}
}

// fillIndexed makes a table, and an index that is placed by another key.
func fillIndexed(t *testing.T, c *Cluster) {
	t.Helper()
	fill(t, c)
	wantRows(t, c, `CREATE TABLE u (id bigint, code bigint) WITH (key = 'id');
		INSERT INTO u SELECT i, i * 7919 % 20011 FROM t; CREATE INDEX by_code ON u (code)`, "")
}

func checkIndexed(t *testing.T, c *Cluster) {
	t.Helper()
	checkJoin(t, c, 0)
	wantRows(t, c, "SELECT count(*), sum(a.id + b.id) FROM u a JOIN u b USING (id)", "[[20000,400020000]]")
	for id := 1; id < 20; id++ {
		wantRows(t, c, fmt.Sprint("SELECT id FROM u WHERE code = ", id*7919%20011), fmt.Sprintf("[[%d]]", id))
	}
	if a := must(request(c, 0, subjects.Query, "EXPLAIN SELECT id FROM u WHERE code = 7919")); !strings.Contains(string(a.Rows), "index by_code") {
		t.Errorf("the plan is %s", a.Rows)
	}
}

func blockFiles(c *Cluster, node string) []string {
	return must(filepath.Glob(filepath.Join(c.dir.path, node, "blocks", "*", "*.block")))
}

func awaitStatus(t *testing.T, c *Cluster, what string, holds func(protocol.Status) bool) {
	t.Helper()
	eventually(t, what, func() bool {
		a, err := request(c, 0, subjects.Status, "")
		return err == nil && holds(a.Status)
	})
}

// killInNextJob has the last node die as it begins its part of a job that another coordinates.
func killInNextJob(t *testing.T, c *Cluster) (killed func() bool) {
	last := c.nodes[len(c.nodes)-1]
	last.server.Close()
	var once sync.Once
	var killing sync.WaitGroup
	t.Cleanup(killing.Wait)
	c.SetHooks(Hooks{Worker: func(node string, _ *plan.Query) {
		if node == last.name {
			once.Do(func() {
				last.disconnect()
				killing.Go(func() { c.Kill(last.index) })
			})
		}
	}})
	return last.control.IsClosed
}

func TestAStatementThatLosesANodeStartsOver(t *testing.T) {
	for name, step := range map[string]struct{ sql, rows string }{
		"query":  {join, joinRows},
		"rows":   {"SELECT 1 AS i UNION ALL SELECT 1 FROM t a JOIN t b ON a.i * 20000 = b.i", "[[1],[1]]"},
		"insert": {"INSERT INTO t SELECT -i FROM t; SELECT count(*), sum(i) FROM t; ", "[[40000,0]]"},
		"delete": {"DELETE FROM t WHERE i % 2 = 0; SELECT count(*) FROM t", "[[10000]]"},
	} {
		t.Run(name, func(t *testing.T) {
			c := startOnOneServer(t, Config{Nodes: 3, Shards: 6, BlockRows: 1000})
			fill(t, c)
			killed := killInNextJob(t, c)
			if wantRows(t, c, step.sql, step.rows); !killed() {
				t.Error("no node was lost")
			}
		})
	}
}

// The server of a killed node still steps down, so this election is quicker than after a crash.
func TestQueriesAndWritesWaitThroughAnElection(t *testing.T) {
	if testing.Short() {
		t.Skip("an election takes seconds")
	}
	t.Parallel()
	c := start(t, Config{Nodes: 3})
	fill(t, c)
	leader := must(c.setup.Stream(t.Context(), "KV_"+subjects.CatalogBucket)).CachedInfo().Cluster.Leader
	victim := slices.IndexFunc(c.nodes, func(n *node) bool { return n.name == leader })
	c.Kill(victim)
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		if a, err := request(c, (victim+2)%3, subjects.Query, "CREATE TABLE late AS SELECT * FROM t; SELECT sum(i % 2) FROM late"); string(a.Rows) != "[[10000]]" {
			t.Errorf("got %s, %v", a.Rows, err)
		}
	})
	checkJoin(t, c, (victim+1)%3)
}

func TestRowsThatHaveLeftAreNotRepeated(t *testing.T) {
	c := startOnOneServer(t, Config{Nodes: 3})
	wantRows(t, c, "CREATE TABLE t AS SELECT i FROM generate_series(1, 3000) g(i)", "")
	c.nodes[2].server.Close()
	conn := must(c.Conn(0))
	defer conn.Close()
	frames := must(conn.SubscribeSync(nats.NewInbox()))
	check(t, conn.PublishRequest(subjects.Query, frames.Subject, []byte(`{"stream": true, "sql": "SELECT a.i + b.i + c.i FROM t a, t b, t c"}`)))
	frame := must(frames.NextMsg(patience))
	for ; frame.Header.Get("Joinbus-Frame") == "rows"; frame = must(frames.NextMsg(patience)) {
		if strings.Contains(string(frame.Data), `"rows":[[`) && !c.nodes[2].closed.Load() {
			c.Kill(2)
		}
		check(t, frame.Respond(nil))
	}
	if !strings.Contains(string(frame.Data), `"unavailable"`) {
		t.Errorf("the last frame is %s", frame.Data)
	}
}

func TestAStreamThatBeginsAfterADeathIsWhole(t *testing.T) {
	c := startOnOneServer(t, Config{Nodes: 3})
	wantRows(t, c, "CREATE TABLE t WITH (key = 'i') AS SELECT i, repeat('x', 100) || i FROM generate_series(1, 50000) g(i)", "")
	conn := must(c.Conn(0))
	defer conn.Close()
	kill(c, 2)
	if stats, err := protocol.NewClient(conn).Exec(t.Context(), protocol.Request{SQL: "SELECT * FROM t"}); err != nil || stats.Rows != 50000 {
		t.Errorf("got %d rows, %v", stats.Rows, err)
	}
}

func TestADeadNodeIsReplaced(t *testing.T) {
	c := startOnOneServer(t, Config{Nodes: 4, Shards: 12, ReplaceAfter: time.Millisecond})
	fillIndexed(t, c)
	kill(c, 3)
	checkIndexed(t, c)
	wantRows(t, c, "CREATE TABLE late AS SELECT * FROM u", "")
	awaitStatus(t, c, "its shards are copied", func(s protocol.Status) bool {
		return s.UnderReplicated == 0 && s.Nodes[3].State == "dead" && s.Nodes[3].Shards == 0 && s.Nodes[0].Shards == 8
	})
	kill(c, 2)
	checkIndexed(t, c)
	wantRows(t, c, "SELECT count(*) FROM late JOIN u USING (id, code)", "[[20000]]")
}

func TestAShardWithNoLiveReplicaIsNamed(t *testing.T) {
	c := startOnOneServer(t, Config{Nodes: 3, Shards: 6})
	fillIndexed(t, c)
	kill(c, 1)
	kill(c, 2)
	_, err := request(c, 0, subjects.Query, "SELECT sum(id * code) FROM u")
	shard := 0
	if _, scanErr := fmt.Sscanf(fmt.Sprint(err), "shard %d", &shard); scanErr != nil || slices.Contains(c.ring.Replicas[shard], "node-1") {
		t.Errorf("got %v", err)
	}
	wantError(t, err, fault.Unavailable, `of table "u" has no live replica`)
	wantRows(t, c, "SELECT 1 + 1", "[[2]]")
}

func TestDrainingUnderLoad(t *testing.T) {
	for _, replicas := range []int{1, 2} {
		t.Run(fmt.Sprint("replicas=", replicas), func(t *testing.T) {
			c := startOnOneServer(t, Config{Nodes: 3, Shards: 6, Replicas: replicas})
			fillIndexed(t, c)
			wantRows(t, c, "CREATE TABLE beads (n integer) WITH (key = 'n')", "")
			var done atomic.Bool
			var load sync.WaitGroup
			appends := 0
			load.Go(func() {
				for ; !done.Load(); time.Sleep(20 * time.Millisecond) {
					appends++
					wantRows(t, c, "INSERT INTO beads SELECT * FROM generate_series(1, 20); SELECT sum(n % 21) FROM beads", fmt.Sprintf("[[%d]]", 210*appends))
				}
			})
			stop := func() {
				done.Store(true)
				load.Wait()
			}
			defer stop()
			must(request(c, 0, subjects.Drain, `{"node": "node-2"}`))
			checkIndexed(t, c)
			must(request(c, 0, subjects.Drain, `{"node": "node-2", "undo": true}`))
			awaitStatus(t, c, "it has shards again", func(s protocol.Status) bool { return s.Moving == 0 && s.Nodes[1].Shards == 2*replicas })
			must(request(c, 0, subjects.Drain, `{"node": "node-3"}`))
			stop()
			awaitStatus(t, c, "it is drained", func(s protocol.Status) bool { return s.Nodes[2].State == "drained" && s.UnderReplicated == 0 })
			kill(c, 2)
			checkIndexed(t, c)
			wantRows(t, c, "SELECT sum(n % 21) FROM beads", fmt.Sprintf("[[%d]]", 210*appends))
			_, err := request(c, 0, subjects.Drain, `{"node": "node-9"}`)
			wantError(t, err, fault.NotFound, "node-9")
		})
	}
}

func TestDamagedBlocksAreRepairedWithinTheQuery(t *testing.T) {
	c := startOnOneServer(t, Config{Nodes: 2, Shards: 2})
	// Large enough to be mapped, and read so that they are.
	wantRows(t, c, "CREATE TABLE wide WITH (key = 'i') AS SELECT i, i * 0.5::double precision AS x FROM generate_series(1, 40000) g(i)", "")
	const sql, rows = "SELECT sum(i * x * 2)::bigint FROM wide", "[[21334133340000]]"
	wantRows(t, c, sql, rows)
	crew := c.nodes[0].replicas.Reading()
	reader := crew.Nodes[crew.Owners[0]]
	path := blockFiles(c, reader)[0]
	whole := must(os.ReadFile(path))
	flip := func(path string) error {
		damaged := slices.Clone(whole)
		damaged[len(damaged)-100] ^= 1
		return errors.Join(os.WriteFile(path, damaged, 0o600), os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
	}
	for name, damage := range map[string]func(string) error{
		"flipped": flip, "gone": os.Remove, "cut": func(path string) error { return os.Truncate(path, 5000) },
	} {
		check(t, damage(path))
		wantRows(t, c, sql, rows)
		if got, err := os.ReadFile(path); err != nil || !slices.Equal(got, whole) {
			t.Errorf("the file that was %s has %d of %d bytes: %v", name, len(got), len(whole), err)
		}
	}
	for _, n := range c.nodes {
		check(t, flip(blockFiles(c, n.name)[0]))
	}
	_, err := request(c, 0, subjects.Query, sql)
	wantError(t, err, fault.Corrupt, "in shard 0")
}

func TestTheNumberOfReplicasChangesAtARestart(t *testing.T) {
	t.Parallel()
	config := Config{NATS: plainServer(t, t.TempDir(), server.RANDOM_PORT).ClientURL(), DataDir: t.TempDir(), Nodes: 2, Shards: 2, Replicas: 1}
	c := start(t, config)
	fillIndexed(t, c)
	for _, step := range []struct{ flag, replicas int }{{0, 1}, {2, 2}, {0, 2}} {
		check(t, c.Close())
		config.Replicas = step.flag
		c = start(t, config)
		awaitStatus(t, c, "the shards have their copies", func(s protocol.Status) bool {
			return s.Replicas == step.replicas && s.UnderReplicated == 0 && s.Nodes[0].Shards == step.replicas
		})
	}
	kill(c, 1)
	checkIndexed(t, c)
}

func TestNodesJoinAndCatchUp(t *testing.T) {
	t.Parallel()
	url := plainServer(t, t.TempDir(), server.RANDOM_PORT).ClientURL()
	configs := map[string]Config{}
	startNode := func(name string) *Cluster {
		if _, known := configs[name]; !known {
			configs[name] = Config{NATS: url, Name: name, DataDir: t.TempDir(), Shards: 6}
		}
		return start(t, configs[name])
	}
	a := startNode("a")
	fillIndexed(t, a)
	balanced := func(nodes int) {
		t.Helper()
		checkIndexed(t, a)
		awaitStatus(t, a, "the shards are spread", func(s protocol.Status) bool {
			blocks := 0
			for _, node := range s.Nodes {
				if blocks += node.Blocks; node.Shards != 12/nodes {
					return false
				}
			}
			// Every copy that is no longer needed has gone. The index has a block in each shard.
			for _, table := range s.Tables {
				blocks -= 2 * int(table.Blocks)
			}
			return s.UnderReplicated == 0 && s.Replicas == 2 && blocks == 12
		})
	}
	b := startNode("b")
	balanced(2)
	c := startNode("c")
	balanced(3)

	// A write that c misses outlasts the loss of b, even if c has not yet caught up.
	kill(c, 0)
	wantRows(t, a, "CREATE TABLE late WITH (key = 'id') AS SELECT * FROM u", "")
	check(t, c.Close())
	startNode("c")
	kill(b, 0)
	wantRows(t, a, "SELECT count(*) FROM late JOIN u USING (id, code)", "[[20000]]")
	checkIndexed(t, a)
}
