package replica

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/catalog/catalogtest"
	"github.com/joinbus/joinbus/internal/store"
	"github.com/joinbus/joinbus/ring"
)

// TestChurnLosesNothing commits each write several changes of the ring after it chose its nodes.
func TestChurnLosesNothing(t *testing.T) {
	for _, copies := range []int{1, 2} {
		t.Run(fmt.Sprint("copies=", copies), func(t *testing.T) {
			names := []string{"a", "b", "c", "d"}
			r, random := newRig(t, copies, time.Hour, names...), rand.New(rand.NewPCG(1, uint64(copies)))
			pick := func() string { return names[random.IntN(len(names))] }
			var staged []*catalog.Change
			for range 24 {
				staged = append(staged, r.stage(must(r.nodes[pick()].Writing(t.Context()))))
				if err := r.nodes[pick()].Drain(t.Context(), pick(), random.IntN(2) == 0); err != nil && !strings.Contains(err.Error(), "add a node first") {
					t.Fatal(err)
				}
				time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond)
				if len(staged) > 3 {
					r.commit(staged[0])
					staged = staged[1:]
				}
			}
			r.converge()
			if blocks := catalogtest.Table(t, r.catalog, "t").Blocks; blocks != 21*shards {
				t.Errorf("the table has %d blocks", blocks)
			}
		})
	}
}

func TestAWriteThatMissesANodeIsHandedOver(t *testing.T) {
	r := newRig(t, 2, time.Hour, "a", "b", "c")
	r.write()
	r.kill("c")
	for _, block := range r.write().Added {
		if copies := r.copies(block.ID); len(copies) != 2 {
			t.Errorf("a new block is on %v", copies)
		}
	}
	if survey := r.nodes["a"].Survey(t.Context()); survey.UnderReplicated != survey.Ring.Loads()["c"] || len(survey.Blocks) != 2 {
		t.Errorf("the survey is %+v", survey)
	}
	r.start("c")
	for _, s := range r.nodes {
		notify(s.workNews) // saves waiting for the next round
	}
	r.converge()
	if r.ring().Epoch != 1 {
		t.Error("a short absence changed the ring")
	}
}

func TestADeadNodeIsReplacedAndReturnsEmpty(t *testing.T) {
	r := newRig(t, 2, time.Millisecond, "a", "b", "c")
	r.write()
	r.kill("c")
	r.converge()
	if a := r.ring(); !slices.Equal(a.Dead, []string{"c"}) || a.Loads()["a"] != shards {
		t.Errorf("the ring is %+v", a)
	}
	check(t, os.RemoveAll(filepath.Join(r.dir, "c")))
	r.start("c")
	r.start("d")
	r.converge()
	if survey := r.nodes["d"].Survey(t.Context()); survey.UnderReplicated != 0 || survey.Blocks["c"] != 4 || survey.Blocks["d"] != 4 {
		t.Errorf("the survey is %+v", survey)
	}
}

func TestFilesThatNothingReadsAreMended(t *testing.T) {
	r := newRig(t, 2, time.Hour, "a", "b")
	added := r.write().Added
	r.damage("b", added[1].ID)
	id := added[0].ID
	whole := must(os.ReadFile(r.file("a", id)))
	paths := []string{r.file("a", id), r.file("b", id)}
	check(t, errors.Join(os.Remove(paths[0]), os.Remove(paths[1])))
	r.eventually(func() error { // unless a node that was slow to start had begun to copy it
		_, _ = os.Remove(paths[0]), os.Remove(paths[1])
		if got := r.nodes["a"].Survey(t.Context()).UnderReplicated; got != 1 {
			return fmt.Errorf("%d shards are under-replicated", got)
		}
		return nil
	})
	check(t, os.WriteFile(paths[0], whole, 0o600))
	r.converge()
}

func TestADamagedCopyIsNeitherSpreadNorReliedOn(t *testing.T) {
	r := newRig(t, 2, time.Hour, "a", "b", "c")
	for _, block := range r.write().Added {
		if holders := r.copies(block.ID); slices.Contains(holders, "c") { // so c has the only sound copy
			r.damage(holders[0], block.ID)
		}
	}
	check(t, r.nodes["a"].Drain(t.Context(), "c", false))
	check(t, r.nodes["a"].AwaitDrained(t.Context(), "c"))
	r.kill("c")
	r.converge()
}

func TestADrainThatCannotEndSaysWhy(t *testing.T) {
	r := newRig(t, 1, time.Hour, "a", "b")
	added := r.write().Added
	id := added[slices.IndexFunc(added, func(b catalog.Block) bool { return r.copies(b.ID)[0] == "b" })].ID
	whole := must(os.ReadFile(r.file("b", id)))
	r.damage("b", id)
	a := r.nodes["a"]
	check(t, a.Drain(t.Context(), "b", false))
	if err := a.AwaitDrained(t.Context(), "b"); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("a cannot copy shard %d", id.Shard)) {
		t.Fatalf("the drain ended with %v", err)
	}
	check(t, os.WriteFile(r.file("b", id), whole, 0o600))
	r.eventually(func() error { return a.AwaitDrained(t.Context(), "b") })
}

func TestADrainKeepsItsCopiesWhileTooFewNodesWork(t *testing.T) {
	r := newRig(t, 2, time.Hour, "a", "b", "c")
	r.write()
	r.kill("b")
	a := r.nodes["a"]
	check(t, a.Drain(t.Context(), "c", false))
	must(a.change(t.Context(), func(a ring.Assignment) (ring.Assignment, error) { return a.Bury("b"), nil }))
	if err := a.AwaitDrained(t.Context(), "c"); err == nil || !strings.Contains(err.Error(), "when b is back") {
		t.Fatalf("the drain ended with %v", err)
	}
	r.start("b")
	r.eventually(func() error { return a.AwaitDrained(t.Context(), "c") })
	r.kill("c")
	r.converge()
}

func TestNoReleaseAcrossEpochs(t *testing.T) {
	r := newRig(t, 1, time.Hour, "a", "b")
	for _, epoch := range []uint64{0, 2} {
		if _, err := r.nodes["a"].takeOver(t.Context(), takeOverRequest{Epoch: epoch}); !errors.Is(err, errLater) {
			t.Errorf("epoch %d: %v", epoch, err)
		}
	}
}

func TestADrainWaitsForReadersAndWriters(t *testing.T) {
	r := newRig(t, 1, time.Hour, "a", "b")
	a, b := r.nodes["a"], r.nodes["b"]
	r.write()
	reader := must(b.config.Blocks.Begin(t.Context(), store.Access{
		Shards: slices.Repeat([]bool{true}, shards), Revisions: []uint64{catalogtest.Table(t, r.catalog, "t").Revision},
	}))
	late := r.stage(must(a.Writing(t.Context())))
	check(t, a.Drain(t.Context(), "b", false))
	waits := func(blocks int) {
		t.Helper()
		r.eventually(func() error {
			if survey := a.Survey(t.Context()); !survey.Ring.Left("b") || survey.Blocks["b"] != blocks {
				return fmt.Errorf("the survey is %+v", survey)
			}
			return nil
		})
		ctx, cancel := context.WithTimeout(t.Context(), 4*drainPoll)
		defer cancel()
		if err := a.AwaitDrained(ctx, "b"); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("the drain ended with %v", err)
		}
	}
	waits(shards / 2)
	reader.Close()
	waits(0)
	r.commit(late)
	check(t, a.AwaitDrained(t.Context(), "b"))
	r.kill("b")
	r.converge()
}

func TestWatchSeesADeathBeforeTheHeartbeats(t *testing.T) {
	r := newRig(t, 2, time.Hour, "a", "b", "c")
	failure := make(chan error)
	r.nodes["a"].Watch(t.Context(), func() []string { return []string{"a", "b", "c"} }, func(err error) { failure <- err })
	r.nodes["c"].Close()
	if err := <-failure; !strings.Contains(err.Error(), "c went down") || slices.Contains(r.nodes["a"].Reading().Nodes, "c") {
		t.Errorf("got %v, and then %v", err, r.nodes["a"].Reading())
	}
	r.start("c")
	r.converge()
}
