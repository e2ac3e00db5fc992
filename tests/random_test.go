package tests

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/gen"
	"github.com/joinbus/joinbus/tests/internal/script"
)

var (
	queries     = flag.Int("queries", 750, "how many random queries to run")
	firstSeed   = flag.Int("seed", 0, "the seed of the first round of random queries")
	maxFailures = flag.Int("failures", 3, "stop the random queries after this many differences")
)

const (
	roundQueries = 50
	// differs opens the report of a wrong answer, as opposed to an error.
	differs = "joinbus differs from DuckDB"
)

// tally counts over all the rounds.
type tally struct{ compared, withRows, indexed, refused, retracted, failed atomic.Int64 }

// TestRandom compares random queries with DuckDB. A round's seed decides its
// tables, its queries, their settings, and the shape of the cluster.
func TestRandom(t *testing.T) { randomRounds(t, gen.Round) }

// TestRandomNested does so for arrays and structs, while indexes come, go and fall behind.
func TestRandomNested(t *testing.T) {
	counts := randomRounds(t, gen.NestedRound)
	t.Logf("%d queries read an index", counts.indexed.Load())
	if counts.indexed.Load() < counts.compared.Load()/20 {
		t.Error("too few queries read an index for this run to show much")
	}
}

func randomRounds(t *testing.T, generate func(seed uint64, queries int, large bool) []script.Step) *tally {
	var counts tally
	rounds := (*queries + roundQueries - 1) / roundQueries
	t.Run("shapes", func(t *testing.T) {
		for i, s := range shapes {
			first := *firstSeed + (i+len(shapes)-*firstSeed%len(shapes))%len(shapes)
			if first >= *firstSeed+rounds {
				continue
			}
			t.Run(s.String(), func(t *testing.T) {
				t.Parallel()
				p := pair{shared(t, s), oracle(t)}
				for seed := first; seed < *firstSeed+rounds && counts.failed.Load() < int64(*maxFailures); seed += len(shapes) {
					large := !s.tiny() && seed/len(shapes)%5 == 1
					p.round(t, seed, generate(uint64(seed), roundQueries, large), &counts)
				}
			})
		}
	})
	t.Logf("%d queries agree, %d of them with rows; %d differ; DuckDB refused %d, and agreed on %d only with its optimizer off",
		counts.compared.Load(), counts.withRows.Load(), counts.failed.Load(), counts.refused.Load(), counts.retracted.Load())
	if counts.refused.Load()+counts.retracted.Load() > 1+int64(*queries)/100 {
		t.Error("DuckDB refused too many queries for this run to show much")
	}
	return &counts
}

// pair is joinbus and its oracle, holding the same tables.
type pair struct {
	cluster *engine.Joinbus
	duck    *engine.DuckDB
}

func (p pair) round(t *testing.T, seed int, steps []script.Step, counts *tally) {
	check(t, p.reset(t.Context()))
	var changes []script.Step
	for _, step := range steps {
		want, err := p.compare(t.Context(), step)
		if p.agreesUnoptimized(t, step, err) {
			counts.retracted.Add(1)
			t.Logf("seed %d: DuckDB's optimizer changes its answer to %s", seed, step.SQL)
			err = nil
		}
		switch {
		case want == nil && step.Load == nil:
			counts.refused.Add(1)
			t.Logf("seed %d: DuckDB refused %s\n%v", seed, step.SQL, err)
		case err != nil:
			counts.failed.Add(1)
			t.Errorf("%v\nRun it again with -seed %d -queries %d, or save this and run it with -scripts:\n\n%s",
				err, seed, roundQueries, script.Format(p.shrink(t.Context(), append(changes, step), err)))
			return
		case !step.Checked:
			changes = append(changes, step)
		default:
			counts.compared.Add(1)
			counts.withRows.Add(int64(min(1, len(want.Rows))))
			if step.DuckDB != "" && strings.Contains(must(p.cluster.Explain(t.Context(), step.SQL, step.Settings))(t), "Scan index") {
				counts.indexed.Add(1)
			}
		}
	}
}

// agreesUnoptimized tells DuckDB's own faults from joinbus's: about one query in
// ten thousand gets a wrong answer from its optimizer. joinbus is not given a
// second chance, so the answer that differed must be the one that is confirmed.
func (p pair) agreesUnoptimized(t *testing.T, step script.Step, failure error) bool {
	var mismatch *difference
	if !errors.As(failure, &mismatch) {
		return false
	}
	must(p.duck.DB.ExecContext(t.Context(), "PRAGMA disable_optimizer"))(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	want, err := engine.Run(ctx, p.duck, step)
	must(p.duck.DB.ExecContext(t.Context(), "PRAGMA enable_optimizer"))(t)
	return err == nil && answer.Compare(step.SQL, mismatch.got, want) == nil
}

// difference is an answer of joinbus that is not DuckDB's.
type difference struct {
	error
	got *answer.Table
}

func (p pair) reset(ctx context.Context) error {
	if err := p.duck.Reset(ctx); err != nil {
		return err
	}
	return p.cluster.Reset(ctx)
}

// compare runs a step on both engines. It returns no answer if DuckDB has none.
func (p pair) compare(ctx context.Context, step script.Step) (*answer.Table, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	translated := step
	translated.SQL = cmp.Or(step.DuckDB, step.SQL)
	want, err := engine.Run(ctx, p.duck, translated)
	if err != nil {
		return nil, err
	}
	got, err := engine.Run(ctx, p.cluster, step)
	if err != nil || !step.Checked {
		return want, err
	}
	if err := answer.Compare(step.SQL, got, want); err != nil {
		return want, &difference{fmt.Errorf("%s: %w", differs, err), got}
	}
	return want, nil
}

// maxReplays bounds the work of making a failure small.
const maxReplays = 150

// shrink drops the steps and rows that the failure of the last step does not need.
func (p pair) shrink(ctx context.Context, steps []script.Step, failure error) []script.Step {
	replays := 0
	// try adopts a script if it fails as the original did.
	try := func(candidate []script.Step) bool {
		if replays++; replays > maxReplays || p.reset(ctx) != nil {
			return false
		}
		for i, step := range candidate {
			want, err := p.compare(ctx, step)
			if err == nil {
				continue
			}
			if want == nil || i < len(candidate)-1 || joinbus.CodeOf(err) != joinbus.CodeOf(failure) {
				return false
			}
			candidate[i].Rows = want.Lines(step.SQL)
			steps = candidate
			return true
		}
		return false
	}
	if joinbus.CodeOf(failure) == joinbus.CodeTimeout || !try(steps) {
		return steps
	}
	for i := len(steps) - 2; i >= 0; i-- {
		try(slices.Delete(slices.Clone(steps), i, i+1))
	}
	for parts := 1; parts <= 16; parts *= 2 {
		for i, step := range steps {
			if step.Load == nil {
				continue
			}
			size := max(1, len(step.Load.Lines)/parts)
			for from := 1; from < len(steps[i].Load.Lines); {
				if !try(withoutRows(steps, i, from, size)) {
					from += size
				}
			}
		}
	}
	return steps
}

func withoutRows(steps []script.Step, step, from, count int) []script.Step {
	steps = slices.Clone(steps)
	load := *steps[step].Load
	load.Lines = slices.Delete(slices.Clone(load.Lines), from, min(from+count, len(load.Lines)))
	steps[step].Load = &load
	return steps
}
