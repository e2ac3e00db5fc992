// Package gen makes random tables and random queries over them from a seed.
// Every query has one right answer, the same in PostgreSQL and in DuckDB.
package gen

import (
	"fmt"
	"math/rand/v2"

	"github.com/joinbus/joinbus/tests/internal/script"
)

// maxWork bounds the estimated rows of any part of a query, to keep queries cheap.
const maxWork = 40_000

type generator struct {
	*rand.Rand
	tables []*table
	shared []relation // the WITH queries in sight
	names  int        // aliases used by this statement
	work   float64    // the largest estimate of rows in this statement
}

// Round returns a script that loads some tables and then runs that many
// queries, with changes to the tables between them. In a large round, two of the
// tables have thousands of rows.
func Round(seed uint64, queries int, large bool) []script.Step {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	steps := g.schema(large)
	for range queries {
		if g.chance(0.04) {
			steps = append(steps, g.change())
		}
		step := g.statement(g.topQuery)
		step.Checked = true
		steps = append(steps, step)
	}
	return steps
}

// statement draws until it has a statement that is cheap enough.
func (g *generator) statement(draw func() string) script.Step {
	for {
		g.shared, g.names, g.work = nil, 0, 0
		if sql := draw(); g.work <= maxWork {
			return script.Step{SQL: sql, Settings: script.Settings{
				Strategy:          pick(g, script.Strategies...),
				FalsePositiveRate: pick(g, 0.01, 0.01, 0.0001, 0.2, 0.5),
				NoStatistics:      g.chance(0.25),
			}}
		}
	}
}

func (g *generator) alias(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *generator) chance(p float64) bool { return g.Float64() < p }

func (g *generator) between(low, high int) int { return low + g.IntN(high-low+1) }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// some picks up to n different choices.
func some[T any](g *generator, n int, choices []T) []T {
	var picked []T
	for _, i := range g.Perm(len(choices))[:min(n, len(choices))] {
		picked = append(picked, choices[i])
	}
	return picked
}
