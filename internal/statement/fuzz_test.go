package statement

import (
	"testing"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fuzztest"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/store"
	"github.com/joinbus/joinbus/internal/vector"
)

func FuzzJob(f *testing.F) {
	scan := &plan.Node{Scan: &plan.Scan{Conditions: []*expr.Expr{expr.Bool(true)}, Prune: []catalog.Predicate{{Values: []vector.Value{{Int: 1}}}}}}
	job := soleJob(plan.Node{Write: &plan.Write{SortBy: []int{0}}, Inputs: []*plan.Node{scan}}, vector.BigIntType)
	job.Target = &store.Target{Name: "t"}
	plan, _ := envelope.Marshal(job)
	report, _ := envelope.Marshal(Outcome{Staged: &store.Staged{Added: make([]catalog.Block, 1), Sketches: make([]catalog.Sketch, 1)}})
	f.Add(plan)
	f.Add(report)
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzztest.Decode(t, len(data), func() error { return envelope.Unmarshal(data, &Job{}) })
		fuzztest.Decode(t, len(data), func() error { return envelope.Unmarshal(data, &Outcome{}) })
	})
}
