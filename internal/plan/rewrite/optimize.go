// Package rewrite turns a bound plan into a cheaper one with the same answer.
//
// Each rule takes a tree and returns its replacement, which has at least the
// columns that are read above it, by ID and in any order. Only the last pruning
// makes every node's columns exact.
package rewrite

import (
	"context"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
)

// Options is what the planner knows beside the query.
type Options struct {
	Nodes int
	// NoStatistics turns off whatever takes statistics for fact: block pruning,
	// answers from the catalog, and proofs of unique keys and of no NULLs.
	NoStatistics bool
}

type optimizer struct {
	Options
	query      *plan.Query
	model      *cost.Model
	err        error // the first failure to read the catalog
	origins    map[expr.ColumnID]origin
	proofSteps int
}

type rule func(*plan.Node) *plan.Node

// Optimize rewrites q in place and estimates the rows of every node.
func Optimize(ctx context.Context, q *plan.Query, options Options) error {
	o := &optimizer{Options: options, query: q, model: cost.NewModel(q, options.Nodes)}
	o.pruneColumns()
	o.findOrigins()
	o.apply(dropSorts)
	o.apply(bottomUp(o.lowerUnnest))
	o.apply(o.pushConditions)
	o.hashMemberships()
	o.useIndexes(ctx)
	o.pruneColumns()
	o.apply(o.orderJoins)
	o.apply(bottomUp(o.shareCalls))
	o.apply(bottomUp(func(node *plan.Node) *plan.Node { return o.answerFromStatistics(ctx, node) }))
	o.apply(bottomUp(o.groupFirst))
	o.apply(bottomUp(o.reduceGroups))
	o.apply(bottomUp(o.shareCalls)) // again, for the aggregates that groupFirst made
	o.apply(bottomUp(lowerLimit))
	o.pruneColumns()
	pruneMembers(q)
	return o.err
}

// apply runs a rule on every tree of the query, each after those that it reads.
func (o *optimizer) apply(r rule) {
	for i, shared := range o.query.Shared {
		o.query.Shared[i] = r(shared)
	}
	o.query.Root = keepingColumns(o.query.Root, r)
}

func bottomUp(r rule) rule {
	var visit rule
	visit = func(node *plan.Node) *plan.Node { return r(rewriteInputs(node, visit)) }
	return visit
}

// rewriteInputs applies a rule to each input of node, and returns node.
func rewriteInputs(node *plan.Node, r rule) *plan.Node {
	for i, input := range node.Inputs {
		if node.Union != nil || node.Write != nil || node.Delete != nil {
			node.Inputs[i] = keepingColumns(input, r)
		} else {
			node.Inputs[i] = r(input)
		}
	}
	return node
}

// keepingColumns applies a rule to a tree whose columns are read by position.
func keepingColumns(node *plan.Node, r rule) *plan.Node {
	columns := node.Columns
	return arrange(r(node), columns)
}
