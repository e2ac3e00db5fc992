package standing_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/node"
	"github.com/joinbus/joinbus/subjects"
)

func TestAStopMayOutlastTheFrames(t *testing.T) {
	t.Parallel()
	config := node.Config{DataDir: t.TempDir()}
	u, cluster := startCluster(t, config)
	u.streams(1, "s")
	u.publish("s", `{"n": 0}`)
	u.exec("CREATE JOIN j AS SELECT n FROM stream.s")
	kept := must(u.js.Stream(t.Context(), subjects.ResultStream("j"))).CachedInfo().Config
	kept.MaxAge, kept.Duplicates = 300*time.Millisecond, 0
	must(u.js.UpdateStream(t.Context(), kept))
	frames := must(u.js.Conn().SubscribeSync(subjects.Results("j")))
	u.publish("s", `{"n": 1}`)
	must(frames.NextMsg(patience))
	u.check(cluster.Close())
	time.Sleep(kept.MaxAge)

	u, _ = startCluster(t, config)
	u.publish("s", `{"n": 2}`)
	u.expectShown("j", "state=running", "messages=2", "rows=2")
}

func TestABacklogWhoseRowsDoNotFitInMemory(t *testing.T) {
	t.Parallel()
	u, _ := startCluster(t, node.Config{Memory: 32 << 20})
	must(u.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "s", Storage: jetstream.MemoryStorage}))
	for n := range 200 {
		u.publish("s", fmt.Sprintf(`{"n": %d}`, n))
	}
	rows := must(u.client.Query(t.Context(), "FOLLOW WITH (start = 'beginning') SELECT n, repeat('x', 400000 + n) FROM stream.s"))
	defer rows.Close()
	for n := range 10 {
		if !rows.Next() || rows.Values()[1] != strings.Repeat("x", 400000+n) {
			t.Fatalf("row %d is missing: %v", n, rows.Err())
		}
	}
}
