// Package explain draws a plan as a tree of text.
package explain

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/strategy"
)

// Render returns the lines of EXPLAIN or, given profiles that follow q.Nodes, of EXPLAIN ANALYZE.
func Render(q *plan.Query, nodes int, profiles []plan.Profile) []string {
	decisions, names := strategy.Predict(q, nodes), nameColumns(q)
	measured := map[*plan.Node]*plan.Profile{}
	for i, node := range q.Nodes()[:len(profiles)] {
		measured[node] = &profiles[i]
	}
	return draw(q, func(node *plan.Node) []string {
		lines, profile := names.describe(node), measured[node]
		if profile == nil {
			lines[0] += fmt.Sprintf("  (about %s)", rows(node.Rows))
			if decision, ok := decisions[node]; ok {
				lines = append(lines, strategyLine(decision.Strategy, decision.Reason))
			}
			return lines
		}
		lines[0] += fmt.Sprintf("  (%s, estimated %s, %s)", rows(float64(profile.Rows)), number(node.Rows), profile.Elapsed.Round(time.Microsecond))
		return append(lines, measurements(node, profile)...)
	})
}

// Outline returns the operators alone, without estimates or strategies.
func Outline(q *plan.Query) []string { return draw(q, nameColumns(q).describe) }

// draw lays out each node's headline and details. A join's build side comes first, as it runs first.
func draw(q *plan.Query, describe func(*plan.Node) []string) (out []string) {
	var visit func(node *plan.Node, lead, indent string)
	visit = func(node *plan.Node, lead, indent string) {
		lines, stem := describe(node), "│ "
		if len(node.Inputs) == 0 {
			stem = "  "
		}
		out = append(out, lead+lines[0])
		for _, detail := range lines[1:] {
			out = append(out, indent+stem+detail)
		}
		inputs, roles := node.Inputs, make([]string, len(node.Inputs))
		if node.Join != nil {
			inputs, roles = joinInputs(node)
		}
		for i, input := range inputs {
			if i < len(inputs)-1 {
				visit(input, indent+"├─ "+roles[i], indent+"│  ")
			} else {
				visit(input, indent+"└─ "+roles[i], indent+"   ")
			}
		}
	}
	visit(q.Root, "", "")
	for i, shared := range q.Shared {
		visit(shared, fmt.Sprintf("Shared %d: ", i+1), "")
	}
	return out
}

func joinInputs(node *plan.Node) (inputs []*plan.Node, roles []string) {
	inputs, roles = slices.Clone(node.Inputs), []string{"build", "probe"}
	sides := []string{" left: ", " right: "}
	if node.Join.Kind == plan.Inner {
		sides = []string{": ", ": "}
	}
	if !node.Join.BuildLeft {
		slices.Reverse(inputs)
		slices.Reverse(sides)
	}
	return inputs, []string{roles[0] + sides[0], roles[1] + sides[1]}
}

func strategyLine(chosen plan.Strategy, reason string) string {
	return fmt.Sprintf("%s: %s", chosen, reason)
}

func measurements(node *plan.Node, p *plan.Profile) (lines []string) {
	if node.Scan != nil {
		lines = append(lines, fmt.Sprintf("blocks: %s read (%s), %s pruned", humanize.Comma(p.BlocksRead), rows(float64(p.RowsRead)), humanize.Comma(p.BlocksPruned)))
	}
	if p.Strategy != "" {
		lines = append(lines, strategyLine(p.Strategy, p.Reason))
	}
	for _, filter := range p.Filters {
		if filter.Tested == 0 && filter.Bytes == 0 {
			continue
		}
		line := fmt.Sprintf("%s: %s, rejected %.1f%% of %s", filter.Form, size(filter.Bytes),
			100*float64(filter.Rejected)/float64(max(1, filter.Tested)), rows(float64(filter.Tested)))
		if filter.Dropped {
			line += ", then dropped"
		}
		lines = append(lines, line)
	}
	if p.BytesSent > 0 {
		lines = append(lines, "sent: "+size(p.BytesSent))
	}
	if len(p.RowsReceived) > 0 {
		lines = append(lines, "rows by node: "+strings.Join(each(p.RowsReceived, humanize.Comma), " / "))
	}
	return lines
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func number(n float64) string { return humanize.Commaf(math.Round(n)) }

func rows(n float64) string {
	if math.Round(n) == 1 {
		return "1 row"
	}
	return number(n) + " rows"
}

func each[T any](items []T, format func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = format(item)
	}
	return texts
}
