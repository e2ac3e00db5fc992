package clustertest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/proctest"
)

var (
	rounds   = flag.Int("rounds", 6, "how many faults TestFaults causes in all")
	clusters = flag.Int("clusters", 2, "how many clusters share those rounds, side by side")
	seed     = flag.Uint64("seed", 1, "the seed of the first cluster's faults")
	heavy    = flag.Duration("heavy", 0, "how long TestHeavyJoinsStarveNoHeartbeat keeps every core busy")
)

// storm is a cluster under load, to which faults happen.
type storm struct {
	t       *testing.T
	cluster *proctest.Cluster
	random  *rand.Rand
	load    *workload
}

// A fault begins and ends. Any node may be its victim, and every node coordinates.
type fault struct {
	name   string
	strike func(s *storm, victim *proctest.Node)
}

var faults = []fault{
	{"kill", func(s *storm, n *proctest.Node) {
		n.Kill()
		s.endure(n)
		proctest.StartAll(n)
	}},
	{"kill and start at once", func(_ *storm, n *proctest.Node) {
		n.Kill()
		proctest.StartAll(n)
	}},
	{"pause", func(s *storm, n *proctest.Node) {
		n.Pause()
		s.endure(n)
		n.Resume()
	}},
	{"restart", func(_ *storm, n *proctest.Node) {
		n.Stop()
		proctest.StartAll(n)
	}},
	{"stall routes", func(s *storm, n *proctest.Node) {
		n.Isolate()
		s.endure(n)
		n.Heal()
	}},
	{"cut routes", func(s *storm, n *proctest.Node) {
		n.Sever()
		s.endure(n)
		n.Heal()
	}},
	{"add or drain", (*storm).resize},
	{"add or drain", (*storm).resize},
	{"kill while shards move", func(s *storm, leaving *proctest.Node) {
		if len(s.cluster.Nodes) == 3 {
			s.resize(nil)
		}
		others := slices.DeleteFunc(slices.Clone(s.cluster.Nodes), func(n *proctest.Node) bool { return n == leaving })
		n := others[s.random.IntN(len(others))]
		check(s.t, client(s.t, n.URL).StartDrain(s.t.Context(), leaving.Name))
		time.Sleep(time.Duration(s.random.Int64N(int64(100 * time.Millisecond))))
		n.Kill()
		s.endure(n)
		proctest.StartAll(n)
		s.resize(leaving)
	}},
	{"lose a disk", func(s *storm, n *proctest.Node) {
		s.awaitReplicas()
		n.Kill()
		check(s.t, os.RemoveAll(n.Dir))
		proctest.StartAll(n)
		s.awaitReplicas()
	}},
	{"kill all", func(s *storm, _ *proctest.Node) {
		for _, n := range s.cluster.Nodes {
			n.Kill()
		}
		proctest.StartAll(s.cluster.Nodes...)
	}},
}

// endure lets a fault last: for a moment, or until the others have elected new leaders and gone on without the victim.
func (s *storm) endure(victim *proctest.Node) {
	if s.random.IntN(2) == 0 {
		time.Sleep(time.Duration(s.random.Int64N(int64(2 * time.Second))))
		return
	}
	s.awaitWorking(victim)
	time.Sleep(time.Duration(s.random.Int64N(int64(4 * time.Second))))
}

func (s *storm) resize(victim *proctest.Node) {
	if len(s.cluster.Nodes) == 3 {
		s.cluster.Add()
		s.aim()
		return
	}
	via := s.cluster.Nodes[s.random.IntN(len(s.cluster.Nodes))]
	check(s.t, client(s.t, via.URL).Drain(s.t.Context(), victim.Name))
	victim.Kill()
	check(s.t, os.RemoveAll(victim.Dir))
	s.cluster.Retire(victim)
	s.aim()
	awaitVoters(s.t, s.cluster)
}

func (s *storm) aim() {
	var urls []string
	for _, n := range s.cluster.Nodes {
		urls = append(urls, n.URL)
	}
	s.load.aim(urls)
}

func (s *storm) awaitReplicas() { awaitReplicas(s.t, s.cluster.Nodes[0].URL, len(s.cluster.Nodes)) }

func (s *storm) awaitWhole() { s.awaitWorking(nil) }

// awaitWorking waits until a load and a join have gone through every node but one.
// It makes its own, since all the workload's clients may be waiting on that node.
func (s *storm) awaitWorking(except *proctest.Node) {
	for _, n := range s.cluster.Nodes {
		if n == except {
			continue
		}
		proctest.Eventually(s.t, func() error {
			if !n.Running() {
				s.t.Fatalf("%s has ended by itself: %v", n.Name, n.AwaitExit())
			}
			conn, err := dial(n.URL)
			if err != nil {
				return err
			}
			defer conn.Close()
			c := joinbus.NewClient(conn)
			return errors.Join(s.load.load(s.t.Context(), c, false), s.load.read(s.t.Context(), c, false))
		})
	}
}

func TestFaults(t *testing.T) {
	parallel(t)
	var all sync.WaitGroup
	for i := range *clusters {
		seed := *seed + uint64(i)
		all.Go(func() { // not t.Parallel, which runs only as many as there are cores
			t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { weather(t, seed, (*rounds+*clusters-1-i) / *clusters) })
		})
	}
	all.Wait()
}

func weather(t *testing.T, seed uint64, rounds int) {
	c := proctest.Start(t, proctest.Options{Nodes: 3, Proxies: true, Args: []string{"--shards", "8", "--replace-after", "2s"}})
	s := &storm{t: t, cluster: c, random: rand.New(rand.NewPCG(seed, seed)), load: newWorkload(t, c.Nodes[0].URL)}
	s.aim()
	stop := s.load.start(seed, 150*time.Millisecond)
	var deck []fault
	for round := 1; round <= rounds && !t.Failed(); round++ {
		if len(deck) == 0 {
			deck = slices.Clone(faults)
			s.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		began, victim := time.Now(), s.cluster.Nodes[s.random.IntN(len(s.cluster.Nodes))]
		t.Logf("round %d at %s: %s, %s", round, began.Format("15:04:05.000"), deck[0].name, victim.Name)
		deck[0].strike(s, victim)
		deck = deck[1:]
		s.awaitWhole()
	}
	if stop(); t.Failed() {
		return
	}
	s.awaitReplicas()
	s.awaitWhole()
	t.Logf("%d rounds: %+v", rounds, s.load.done())
	for text, count := range s.load.errors {
		t.Logf("%5d  %s", count, text)
	}
}

// A node that missed its heartbeats would be replaced at once, which changes the ring.
func TestHeavyJoinsStarveNoHeartbeat(t *testing.T) {
	if *heavy == 0 {
		t.Skip("it takes every core; give -heavy")
	}
	c := proctest.Start(t, proctest.Options{Nodes: 3, Args: []string{"--replace-after", "1ms", "--memory", "1GiB"}})
	asked := client(t, c.Nodes[0].URL)
	must(asked.Exec(t.Context(), "CREATE TABLE big AS SELECT i FROM generate_series(1, 2000000) g(i)"))
	before := must(asked.Status(t.Context())).Epoch
	ctx, cancel := context.WithTimeout(t.Context(), *heavy)
	defer cancel()
	var clients sync.WaitGroup
	for i := range 48 {
		shuffling := client(t, c.Nodes[i%3].URL).With(joinbus.Options{Strategy: joinbus.Shuffle})
		clients.Go(func() {
			for ctx.Err() == nil {
				got, err := ask(ctx, shuffling, "SELECT count(*) FROM big a JOIN big b ON a.i * 7 = b.i * 7 + 7")
				if ctx.Err() == nil && got != "1999999" {
					t.Errorf("got %q, %v", got, err)
					return
				}
			}
		})
	}
	clients.Wait()
	if after := must(asked.Status(t.Context())).Epoch; after != before {
		t.Errorf("the ring went from epoch %d to %d", before, after)
	}
}
