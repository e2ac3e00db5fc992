package bind

import (
	"slices"
	"strconv"
	"strings"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/sql"
)

var selectList = clause{name: "the select list", aggregates: true, windows: true, sets: true}

// selectBody binds everything of a SELECT that follows FROM, which is the scope's input.
func (s *scope) selectBody(body *sql.Select, orderBy []sql.SortItem) relation {
	if body.Where != nil {
		s.clause = clause{name: "WHERE"}
		s.input.node = s.where(s.input.node, s.condition(body.Where).Conjuncts()...)
	}
	s.checkCount(len(orderBy)+len(body.DistinctOn), "sort keys")
	s.declareWindows(body.Windows)
	s.clause = selectList
	outputs := s.expandItems(body.Items)
	s.groupBy(body.GroupingSets, outputs)
	earlySets := len(s.sets)
	for i, o := range outputs {
		if o.value == nil {
			outputs[i].value = s.expr(o.syntax)
		} else {
			outputs[i].value = s.grouped(o.value)
		}
	}
	values := each(outputs, func(o output) *expr.Expr { return o.value })
	sortValues := each(orderBy, func(item sql.SortItem) *expr.Expr { return s.sortValue(item.Expr, outputs, "ORDER BY") })
	onValues := each(body.DistinctOn, func(e sql.Expr) *expr.Expr { return s.sortValue(e, outputs, "DISTINCT ON") })
	var having []*expr.Expr
	if body.Having != nil {
		s.clause, s.grouping.active = clause{name: "HAVING", aggregates: true}, true
		having = s.condition(body.Having).Conjuncts()
	}

	node := s.expandSets(s.input.node, s.sets[:earlySets])
	if s.grouping.active {
		lateLists := each(s.sets[earlySets:], func(call setCall) *expr.Expr { return call.list })
		s.checkGrouped(slices.Concat(values, sortValues, onValues, having, lateLists, s.windowInputs()))
		node = s.where(s.group(node), having...)
	}
	node = s.expandSets(s.computeWindows(node), s.sets[earlySets:])
	return s.arrange(node, body, orderBy, outputs, slices.Concat(sortValues, onValues))
}

// arrange computes the outputs and applies DISTINCT and ORDER BY. The values of
// ORDER BY and then those of DISTINCT ON are in keyValues.
func (b *binder) arrange(node *plan.Node, body *sql.Select, orderBy []sql.SortItem, outputs []output, keyValues []*expr.Expr) relation {
	// A key that is an output is that very column, even if it is random().
	values := each(outputs, func(o output) *expr.Expr { return o.value })
	var index exprIndex
	for i, value := range values {
		index.add(value, i)
	}
	places := each(keyValues, func(value *expr.Expr) int {
		if i := slices.Index(values, value); i >= 0 {
			return i
		}
		if i := index.find(value, func(i int) bool { return values[i].Same(value) }); i >= 0 {
			return i
		}
		index.add(value, len(values))
		values = append(values, value)
		return len(values) - 1
	})
	node, computed := b.compute(node, values...)
	var keys []plan.SortKey
	for i, item := range orderBy {
		if body.Distinct && places[i] >= len(outputs) {
			item.Expr.Position().Fail(fault.Invalid, "with SELECT DISTINCT, what ORDER BY sorts by must be in the select list")
		}
		keys = addKey(keys, plan.SortKey{Column: computed[places[i]].ID, Descending: item.Descending, NullsFirst: item.NullsFirst})
	}
	if body.Distinct {
		node = b.aggregate(node, computed)
	} else if len(body.DistinctOn) > 0 {
		on := each(places[len(orderBy):], func(i int) plan.Column { return computed[i] })
		_, within := plan.Partition(keys, func(key plan.SortKey) bool { return position(on, key.Column) >= 0 })
		node = b.firstOfEach(node, on, within)
	}
	return relation{node: b.sort(node, keys), columns: named(computed, outputs)}
}

// addKey skips a column that is sorted by already.
func addKey(keys []plan.SortKey, key plan.SortKey) []plan.SortKey {
	if slices.ContainsFunc(keys, func(other plan.SortKey) bool { return other.Column == key.Column }) {
		return keys
	}
	return append(keys, key)
}

func named(computed []plan.Column, outputs []output) []column {
	columns := make([]column, len(outputs))
	for i, o := range outputs {
		columns[i].Column = computed[i]
		columns[i].Name = o.name
		if o.value.Value != nil {
			columns[i].literal = o.value
		}
	}
	return columns
}

func (s *scope) expandItems(items []sql.SelectItem) []output {
	var outputs []output
	for _, item := range items {
		if expanded, isStar := s.star(item.Expr); isStar {
			outputs = append(outputs, expanded...)
		} else {
			outputs = append(outputs, output{name: s.outputName(item), syntax: item.Expr})
		}
		s.checkCount(len(outputs), "columns")
	}
	return outputs
}

// outputName gives a column that is named after a stored one its stored spelling.
func (s *scope) outputName(item sql.SelectItem) string {
	if item.Alias.Text != "" {
		return item.Alias.Text
	}
	e := item.Expr
	for cast, isCast := e.(*sql.Cast); isCast; cast, isCast = e.(*sql.Cast) {
		e = cast.Arg
	}
	if path, isPath := e.(*sql.Path); isPath && !path.Star {
		defer s.visit(path.Pos)()
		if _, spelling := s.path(path.Names); strings.EqualFold(spelling, item.Label) {
			return spelling
		}
	}
	return item.Label
}

// bareName returns the name that is the whole of an expression.
func bareName(e sql.Expr) (sql.Name, bool) {
	if path, isPath := e.(*sql.Path); isPath && len(path.Names) == 1 && !path.Star {
		return path.Names[0], true
	}
	return sql.Name{}, false
}

// findOutput returns the output that e refers to by number or name, or nil.
func findOutput(e sql.Expr, outputs []output, clauseName string, same func(a, b *output) bool) *output {
	if literal, isLiteral := e.(*sql.Literal); isLiteral {
		number, err := strconv.Atoi(literal.Text)
		if literal.Kind != sql.Number || err != nil {
			literal.Fail(fault.Invalid, "a constant in %s must be the number of a column", clauseName)
		}
		if number < 1 || number > len(outputs) {
			literal.Fail(fault.Invalid, "%s %d is not in the select list, which has %d columns", clauseName, number, len(outputs))
		}
		return &outputs[number-1]
	}
	name, isName := bareName(e)
	if !isName {
		return nil
	}
	var found *output
	for i := range outputs {
		switch {
		case !name.Matches(outputs[i].name):
		case found == nil:
			found = &outputs[i]
		case !same(found, &outputs[i]):
			name.Check(name.Ambiguous(clauseName, found.name, outputs[i].name))
		}
	}
	return found
}

// sortValue prefers an output's name to an input's.
func (s *scope) sortValue(e sql.Expr, outputs []output, clauseName string) *expr.Expr {
	if o := findOutput(e, outputs, clauseName, func(a, b *output) bool { return a.value.Same(b.value) }); o != nil {
		return o.value
	}
	return s.expr(e)
}
