package rewrite

import (
	"context"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
)

var surveyed = map[plan.AggregateFunc]catalog.Func{
	plan.CountRows: catalog.CountRows, plan.Count: catalog.Count, plan.Sum: catalog.Sum, plan.Min: catalog.Min, plan.Max: catalog.Max,
}

// answerFromStatistics replaces an aggregate of a scan with its one row, if exact statistics give all of it.
func (o *optimizer) answerFromStatistics(ctx context.Context, node *plan.Node) *plan.Node {
	if node.Aggregate == nil || len(node.Aggregate.Groups) > 0 || o.err != nil {
		return node
	}
	input := node.Inputs[0]
	if input.Project != nil {
		input = input.Inputs[0]
	}
	if input.Scan == nil || o.exactTable(input.Scan) == nil {
		return node
	}
	question, ok := questionFor(node, input.Scan)
	if !ok {
		return node
	}
	row := make([]*expr.Expr, len(question.Aggregates))
	if len(row) > 0 {
		var findings catalog.Findings
		if findings, o.err = input.Scan.Table.Meta.Survey(ctx, question); o.err != nil || !findings.Answered {
			return node
		}
		for i, answer := range findings.Answers {
			row[i] = expr.Literal(node.Columns[i].Type, answer.Value)
		}
	}
	return &plan.Node{Columns: node.Columns, Rows: 1, Values: &plan.Values{Rows: [][]*expr.Expr{row}}}
}

func questionFor(node *plan.Node, scan *plan.Scan) (question catalog.Question, ok bool) {
	for _, c := range node.Aggregate.Calls {
		var aggregate catalog.Aggregate
		if aggregate.Func, ok = surveyed[c.Func]; !ok {
			return question, false
		}
		if c.Func != plan.CountRows {
			read := cost.ReadOf(scan, sourceOf(node, c.Arg).Column)
			if read == nil || read.Field == plan.RowAddress {
				return question, false
			}
			aggregate.Field = read.Field
		}
		question.Aggregates = append(question.Aggregates, aggregate)
	}
	question.Predicates, ok = predicates(scan)
	return question, ok
}
