package standing_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/joinbus/joinbus/internal/proctest"
)

func withProcesses(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts processes")
	}
	t.Parallel()
}

// insist publishes each payload exactly once, whatever becomes of the servers.
func (u *user) insist(subject string, payloads ...string) {
	for _, payload := range payloads {
		for id := nuid.Next(); u.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
			ctx, cancel := context.WithTimeout(u.Context(), time.Second)
			_, err := u.js.Publish(ctx, subject, []byte(payload), jetstream.WithMsgID(id))
			if cancel(); err == nil {
				break
			}
		}
	}
}

func TestNoRowIsLostOrRepeatedAcrossKillNine(t *testing.T) {
	withProcesses(t)
	cluster := proctest.Start(t, proctest.Options{Nodes: 3})
	var urls []string
	for _, node := range cluster.Nodes {
		urls = append(urls, node.URL)
	}
	u := connect(t, must(nats.Connect(strings.Join(urls, ","), nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond))))
	queries := []string{
		"SELECT o._seq, k.name FROM stream.orders o LEFT JOIN kv.kinds k ON k.kind = o.id % 3 WHERE o.at IS NULL OR o.at < '2020-02-01'",
		intervalQueries[1], intervalQueries[3], intervalQueries[5],
	}
	u.startIntervals(3, queries)

	stop := make(chan struct{})
	var publishing sync.WaitGroup
	publishing.Go(func() {
		for messages := (traffic{Rand: rand.New(rand.NewPCG(3, 4))}); ; {
			select {
			case <-stop:
				return
			case <-t.Context().Done():
				return
			case <-time.After(5 * time.Millisecond):
				u.insist(messages.next())
			}
		}
	})
	t.Cleanup(publishing.Wait)
	// advance waits until every join has read further, on a node other than the one named.
	advance := func(asked *proctest.Node, not string) {
		observer := connect(t, must(nats.Connect(asked.URL)))
		for i := range queries {
			first := -1
			observer.await(func() string {
				shown := observer.shown(fmt.Sprint("j", i))
				read, err := strconv.Atoi(shown["messages"])
				if err == nil && first < 0 {
					first = read
				}
				if err != nil || read < first+20 || shown["node"] == not || shown["state"] != "running" {
					return fmt.Sprint("no advance: ", shown)
				}
				return ""
			})
		}
	}
	for i, node := range cluster.Nodes {
		advance(node, "")
		node.Kill()
		killed := time.Now()
		advance(cluster.Nodes[(i+1)%3], node.Name)
		t.Logf("every join was running again %v after %s was killed", time.Since(killed).Round(time.Second/10), node.Name)
		proctest.StartAll(node)
	}
	close(stop)
	publishing.Wait()
	u.finishIntervals(queries, u.insist)
	t.Log(u.shown("j0")["rows"], "enriched rows, from", u.shown("j1")["messages"], "messages")
}

// TestWalkThrough runs the first section of the manual's page, and checks what it says that each block prints.
func TestWalkThrough(t *testing.T) {
	withProcesses(t)
	if _, err := exec.LookPath("nats"); err != nil {
		t.Skip("the nats CLI is not installed")
	}
	_, section, _ := strings.Cut(string(must(os.ReadFile("../../docs/standing.md"))), "\n## Walk-through")
	section, _, _ = strings.Cut(section, "\n## ")
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```\n\n```text output\n(.*?)\n```").FindAllStringSubmatch(section, -1)
	if len(blocks) == 0 || len(blocks) != strings.Count(section, "```sh") {
		t.Fatalf("the walk-through has %d blocks with output", len(blocks))
	}
	for name, flags := range map[string]func(*testing.T) []string{
		"embedded": func(t *testing.T) []string { return []string{"--listen", proctest.FreeAddress(t)} },
		"separate": func(t *testing.T) []string {
			plain := must(server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true}))
			plain.Start()
			t.Cleanup(func() { plain.Shutdown(); plain.WaitForShutdown() })
			if !plain.ReadyForConnections(patience) {
				t.Fatal("the server does not start")
			}
			return []string{"--nats", plain.ClientURL()}
		},
	} {
		t.Run(name, func(t *testing.T) {
			url := proctest.Serve(t, nil, append(flags(t), "--data", t.TempDir())...).AwaitReady()
			for _, block := range blocks {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				shell := exec.CommandContext(ctx, "bash", "-e", "-c", block[1])
				shell.Env, shell.WaitDelay = append(os.Environ(), "NATS_URL="+url, "NATS_TIMEOUT=1m", "XDG_CONFIG_HOME="+t.TempDir()), time.Second
				output, err := shell.CombinedOutput()
				cancel()
				if !regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(block[2]), `\.\.\.`, ".*")).Match(output) || err != nil {
					t.Fatalf("%s\nprints %s (%v)\nand not %s", block[1], output, err, block[2])
				}
			}
		})
	}
}
