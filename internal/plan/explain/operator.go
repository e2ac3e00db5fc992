package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
)

// names gives each column a name that no other has.
type names map[expr.ColumnID]string

// nameColumns numbers the columns that share a name or have none, in the order of the query's text.
func nameColumns(q *plan.Query) names {
	given := names{}
	for _, node := range slices.Backward(q.Nodes()) {
		if node.Scan != nil {
			for _, read := range node.Scan.Reads {
				given[read.ID] = read.Name
			}
		}
		for _, column := range node.Columns {
			given[column.ID] = cmp.Or(given[column.ID], column.Name)
		}
	}
	taken := map[string]int{}
	for _, id := range slices.Sorted(maps.Keys(given)) {
		name := given[id]
		if taken[name]++; taken[name] > 1 || name == "" {
			given[id] = fmt.Sprintf("%s#%d", name, taken[name])
		}
	}
	return given
}

func (n names) of(id expr.ColumnID) string { return cmp.Or(n[id], "_") }

func (n names) list(ids []expr.ColumnID) string { return strings.Join(each(ids, n.of), ", ") }

// maxExprRunes keeps a long list of constants from burying the plan.
const maxExprRunes = 240

func (n names) expr(e *expr.Expr) string {
	text := []rune(e.Format(n.of))
	if len(text) > maxExprRunes {
		return string(text[:maxExprRunes]) + "…"
	}
	return string(text)
}

func (n names) conditions(label string, conditions []*expr.Expr) []string {
	return each(conditions, func(e *expr.Expr) string { return label + n.expr(e) })
}

func (n names) order(keys []plan.SortKey) string {
	return strings.Join(each(keys, func(key plan.SortKey) string {
		text := n.of(key.Column)
		if key.Descending {
			text += " DESC"
		}
		if key.NullsFirst != key.Descending {
			text += map[bool]string{true: " NULLS FIRST", false: " NULLS LAST"}[key.NullsFirst]
		}
		return text
	}), ", ")
}

// clause returns nothing for an empty text.
func clause(word, text string) string {
	if text == "" {
		return ""
	}
	return word + text
}

// describe returns a node's headline and then its details.
func (n names) describe(node *plan.Node) []string {
	headline := func(text string, details ...string) []string { return append([]string{text}, details...) }
	columns := n.list(plan.IDs(node.Columns))
	switch {
	case node.Scan != nil:
		return headline("Scan "+node.Scan.Table.Name+clause(": ", columns), slices.Concat(n.conditions("where ", node.Scan.Conditions), node.Scan.Notes, fetches(node.Scan.Table.Source))...)
	case node.Values != nil && len(node.Values.Rows) == 1:
		return headline("One row", n.definitions(node.Columns, node.Values.Rows[0])...)
	case node.Values != nil:
		return headline("Values, " + rows(float64(len(node.Values.Rows))) + clause(": ", columns))
	case node.Series != nil:
		return headline(fmt.Sprintf("Series from %d in steps of %d: %s", node.Series.Start, node.Series.Step, columns))
	case node.Inbound != nil:
		return headline("Rows from the client: " + columns)
	case node.Shared != nil:
		return headline(fmt.Sprintf("Read shared %d", node.Shared.Index+1) + clause(": ", columns))
	case node.Filter != nil:
		return headline("Filter", n.conditions("where ", node.Filter.Conditions)...)
	case node.Project != nil:
		if definitions := n.definitions(node.Columns, node.Project.Exprs); definitions != nil {
			return headline("Compute", definitions...)
		}
		return headline("Select " + columns)
	case node.Join != nil:
		return headline(n.join(node.Join), n.conditions("if ", node.Join.Conditions)...)
	case node.Aggregate != nil:
		return headline("Aggregate"+clause(" by ", n.list(node.Aggregate.Groups)), n.calls(node)...)
	case node.Window != nil:
		w := node.Window
		return headline("Window"+clause(" over ", n.list(w.Partition))+clause(" ordered by ", n.order(w.Order)), each(w.Calls, n.windowCall)...)
	case node.Unnest != nil:
		return headline("Unnest " + n.list(node.Unnest.Lists) + " into " + n.list(plan.IDs(node.Unnest.Elements)))
	case node.Union != nil:
		return headline("Union" + clause(": ", columns))
	case node.Sort != nil:
		return headline("Sort by " + n.order(node.Sort.Keys))
	case node.Limit != nil:
		return headline(limit(node.Limit))
	case node.Write != nil:
		return headline("Write to " + node.Write.Table.Name)
	default:
		return headline("Delete from " + node.Delete.Table.Name)
	}
}

func (n names) definitions(columns []plan.Column, exprs []*expr.Expr) (lines []string) {
	for i, e := range exprs {
		if e.Column != columns[i].ID {
			lines = append(lines, n.of(columns[i].ID)+" = "+n.expr(e))
		}
	}
	return lines
}

func (n names) join(join *plan.Join) string {
	kind := join.Kind.String()
	if join.Kind == plan.Inner && len(join.Keys)+len(join.Conditions) == 0 {
		kind = "cross"
	}
	keys := each(join.Keys, func(key plan.JoinKey) string {
		return n.of(key.Left) + map[bool]string{true: " IS NOT DISTINCT FROM ", false: " = "}[key.NullSafe] + n.of(key.Right)
	})
	return strings.ToUpper(kind[:1]) + kind[1:] + " join" + clause(" on ", strings.Join(keys, " AND ")) + clause(" as ", n[join.Mark])
}

func (n names) calls(node *plan.Node) (lines []string) {
	results, carried := node.Columns[len(node.Aggregate.Groups):], []expr.ColumnID(nil)
	for i, call := range node.Aggregate.Calls {
		if call.Arg == results[i].ID {
			carried = append(carried, call.Arg)
		} else {
			lines = append(lines, n.of(results[i].ID)+" = "+n.aggregate(call.Func, call.Arg))
		}
	}
	if carried != nil {
		lines = append(lines, "carries "+n.list(carried))
	}
	return lines
}

func (n names) aggregate(f plan.AggregateFunc, args ...expr.ColumnID) string {
	if f == plan.CountRows {
		return f.String()
	}
	return f.String() + "(" + n.list(args) + ")"
}

func (n names) windowCall(call plan.WindowCall) string {
	if call.Func == "" {
		return n.of(call.Result.ID) + " = " + n.aggregate(call.Aggregate, call.Args...)
	}
	return n.of(call.Result.ID) + " = " + call.Func + "(" + n.list(call.Args) + ")"
}

func limit(l *plan.Limit) string {
	switch {
	case l.Count < 0:
		return fmt.Sprintf("Skip %d", l.Offset)
	case l.Offset > 0:
		return fmt.Sprintf("Limit %d after %d", l.Count, l.Offset)
	default:
		return fmt.Sprintf("Limit %d", l.Count)
	}
}
