package bind

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// grouping is a SELECT's GROUP BY and the aggregates that its expressions use.
type grouping struct {
	active   bool
	keys     []groupKey
	sets     [][]int // positions in keys
	calls    []aggregateCall
	flags    []groupingCall
	mentions []mention // of columns outside aggregates, for errors
	// spellings has the value of each key that is more than a column.
	spellings map[expr.ColumnID]*expr.Expr

	written             map[sql.Expr]int // the key that each piece of syntax made
	keyIndex, callIndex exprIndex
}

// groupKey is one expression of GROUP BY. A key that is a column of the input keeps its ID.
type groupKey struct {
	value  *expr.Expr
	result plan.Column
}

type aggregateCall struct {
	function plan.AggregateFunc
	arg      *expr.Expr // nil for CountRows
	distinct bool
	result   plan.Column
}

// groupingCall is GROUPING(keys).
type groupingCall struct {
	keys   []int
	result plan.Column
}

type mention struct {
	column plan.Column
	at     sql.Pos
}

// groupBy binds the keys. An input's name goes before an output's.
func (s *scope) groupBy(sets [][]sql.Expr, outputs []output) {
	defer s.enter(clause{name: "GROUP BY", sets: true})()
	g := &s.grouping
	g.active, g.spellings = g.active || len(sets) > 0, map[expr.ColumnID]*expr.Expr{}
	g.written = map[sql.Expr]int{}
	bound := map[*output]*expr.Expr{}
	valueOf := func(o *output) *expr.Expr {
		if o.value != nil {
			return o.value
		}
		if bound[o] == nil {
			bound[o] = s.expr(o.syntax)
		}
		return bound[o]
	}
	keyOf := func(e sql.Expr) int {
		var value *expr.Expr
		if name, isName := bareName(e); !isName || findColumn(s.input.columns, name) == nil {
			if o := findOutput(e, outputs, "GROUP BY", func(a, b *output) bool { return valueOf(a).Same(valueOf(b)) }); o != nil {
				e, value = o.syntax, valueOf(o)
			}
		}
		if i, found := g.written[e]; found && e != nil {
			return i
		}
		if value == nil {
			value = s.expr(e)
		}
		g.written[e] = s.addGroupKey(value)
		return g.written[e]
	}
	g.sets = each(sets, func(set []sql.Expr) []int { return each(set, keyOf) })
}

// findKey returns the position of the key with this value, or -1.
func (g *grouping) findKey(value *expr.Expr) int {
	return g.keyIndex.find(value, func(i int) bool { return g.keys[i].value.Same(value) })
}

func (s *scope) addGroupKey(value *expr.Expr) int {
	g := &s.grouping
	if i := g.findKey(value); i >= 0 {
		return i
	}
	key := groupKey{value: value}
	if j := position(s.input.node.Columns, value.Column); j >= 0 {
		key.result = s.input.node.Columns[j]
	} else {
		key.result = s.newColumn("", value.Type)
		g.spellings[key.result.ID] = value
	}
	g.keyIndex.add(value, len(g.keys))
	g.keys = append(g.keys, key)
	s.checkCount(len(g.keys), "keys in GROUP BY")
	return len(g.keys) - 1
}

// keyWritten returns the key that GROUP BY made of this very item of the select list, or nil.
func (s *scope) keyWritten(e sql.Expr) *expr.Expr {
	g := &s.grouping
	if i, found := g.written[e]; found && s.clause.aggregates && (g.keys[i].value.Value == nil || len(g.sets) > 1) {
		return g.keys[i].result.Ref()
	}
	return nil
}

// spelledOut undoes grouped.
func (s *scope) spelledOut(value *expr.Expr) *expr.Expr {
	return s.substitute(value, s.grouping.spellings)
}

// grouped returns the key that equals value, where the clause sees groups; otherwise value.
func (s *scope) grouped(value *expr.Expr) *expr.Expr {
	if !s.clause.aggregates || len(s.grouping.spellings) == 0 || value.Value != nil {
		return value
	}
	if i := s.grouping.findKey(s.spelledOut(value)); i >= 0 {
		return s.grouping.keys[i].result.Ref()
	}
	return value
}

func (s *scope) groupingCall(call *sql.Operation) *expr.Expr {
	g := &s.grouping
	if !s.clause.aggregates || len(call.Args) > 31 {
		call.Fail(fault.Invalid, "GROUPING takes at most 31 keys, and is allowed only where an aggregate is")
	}
	keys := each(call.Args, func(arg sql.Expr) int {
		id := s.expr(arg).Column
		i := slices.IndexFunc(g.keys, func(key groupKey) bool { return key.result.ID == id })
		if i < 0 {
			arg.Position().Fail(fault.Invalid, "the arguments of GROUPING must be in GROUP BY")
		}
		return i
	})
	i := slices.IndexFunc(g.flags, func(flag groupingCall) bool { return slices.Equal(flag.keys, keys) })
	if i < 0 {
		i, g.flags = len(g.flags), append(g.flags, groupingCall{keys, s.newColumn("grouping", vector.IntegerType)})
	}
	return g.flags[i].result.Ref()
}

// addAggregate returns the result of an aggregate of the scope's rows.
func (s *scope) addAggregate(function plan.AggregateFunc, arg *expr.Expr, distinct bool) *expr.Expr {
	g := &s.grouping
	alike := func(i int) bool {
		call := &g.calls[i]
		return call.function == function && call.distinct == distinct && (arg == nil || call.arg.Same(arg))
	}
	if i := g.callIndex.find(arg, alike); i >= 0 {
		return g.calls[i].result.Ref()
	}
	g.callIndex.add(arg, len(g.calls))
	result := s.newColumn(function.String(), resultType(function, arg))
	g.calls = append(g.calls, aggregateCall{function, arg, distinct, result})
	s.checkCount(len(g.calls), "aggregates")
	return result.Ref()
}

func resultType(function plan.AggregateFunc, arg *expr.Expr) vector.Type {
	if arg == nil {
		return vector.BigIntType
	}
	return function.ResultType(arg.Type)
}

// checkGrouped refuses values that read a column of the input which grouping does away with.
func (s *scope) checkGrouped(values []*expr.Expr) {
	gone := idSet(s.input.node.Columns)
	for _, key := range s.grouping.keys {
		delete(gone, key.result.ID)
	}
	for _, id := range s.reads(values...) {
		if !gone[id] {
			continue
		}
		first := mention{at: s.at}
		if i := slices.IndexFunc(s.grouping.mentions, func(m mention) bool { return m.column.ID == id }); i >= 0 {
			first = s.grouping.mentions[i]
		}
		first.at.Fail(fault.Invalid, "column %q must be in GROUP BY or inside an aggregate function", first.column.Name)
	}
}

// group yields the keys and aggregates. Several grouping sets are a Union over one Shared input.
func (s *scope) group(input *plan.Node) *plan.Node {
	g := &s.grouping
	values := each(g.keys, func(key groupKey) *expr.Expr { return key.value })
	for _, call := range g.calls {
		if call.arg != nil {
			values = append(values, call.arg)
		}
	}
	input, computed := s.compute(input, values...)
	keys, args := computed[:len(g.keys)], computed[len(g.keys):]
	var measures []distinctMeasure
	columns := each(g.keys, func(key groupKey) plan.Column { return key.result })
	for _, call := range g.calls {
		m := distinctMeasure{measure: measure{plan.AggregateCall{Func: call.function}, call.result}, distinct: call.distinct}
		if call.arg != nil {
			m.arg, m.Arg, args = args[0], args[0].ID, args[1:]
		}
		measures, columns = append(measures, m), append(columns, call.result)
	}
	columns = append(columns, each(g.flags, func(flag groupingCall) plan.Column { return flag.result })...)
	sets := g.sets
	if len(sets) == 0 {
		sets = [][]int{nil}
	} else if len(sets) > 1 {
		input = s.share(input)
	}
	return s.union(each(sets, func(set []int) *plan.Node {
		node := s.aggregateDistinct(input, merged(each(set, func(i int) plan.Column { return keys[i] })), measures)
		return s.redefine(node, columns, s.valuesInSet(set, keys))
	})...)
}

// valuesInSet returns the results of the keys and GROUPING calls that are not simply the aggregate's columns.
func (s *scope) valuesInSet(set []int, keys []plan.Column) map[expr.ColumnID]*expr.Expr {
	values := map[expr.ColumnID]*expr.Expr{}
	for i, key := range s.grouping.keys {
		if !slices.Contains(set, i) {
			values[key.result.ID] = expr.Null(key.result.Type)
		} else if keys[i].ID != key.result.ID {
			values[key.result.ID] = keys[i].Ref()
		}
	}
	for _, flag := range s.grouping.flags {
		bits := 0
		for _, key := range flag.keys {
			bits = bits<<1 | vector.Bit(!slices.Contains(set, key))
		}
		values[flag.result.ID] = expr.Literal(vector.IntegerType, vector.Value{Int: int64(bits)})
	}
	return values
}

type distinctMeasure struct {
	measure
	arg      plan.Column
	distinct bool
}

// aggregateDistinct is aggregate for measures that may take each value once.
// Such a measure groups by its argument first; the plain ones ride along with the
// first of them as partial results, and each further argument is a join.
func (b *binder) aggregateDistinct(input *plan.Node, groups []plan.Column, measures []distinctMeasure) *plan.Node {
	distinct, plain := plan.Partition(measures, func(m distinctMeasure) bool { return m.distinct })
	args := merged(each(distinct, func(m distinctMeasure) plan.Column { return m.arg }))
	if len(args) == 0 {
		return b.aggregate(input, groups, each(plain, func(m distinctMeasure) measure { return m.measure })...)
	}
	if len(args) > 1 {
		input = b.share(input)
	}
	var result *plan.Node
	for _, arg := range args {
		var partial, final []measure
		for _, m := range plain {
			part := b.measure(m.Func, m.arg)
			partial = append(partial, part)
			final = append(final, measure{plan.AggregateCall{Func: m.Func.Merge(), Arg: part.result.ID}, m.result})
		}
		for _, m := range distinct {
			if m.arg.ID == arg.ID {
				final = append(final, m.measure)
			}
		}
		node := b.aggregate(b.aggregate(input, append(slices.Clip(groups), arg), partial...), groups, final...)
		if result != nil {
			renamed, _, conditions := b.pairUp(node, groups)
			node = b.join(plan.Inner, result, renamed, conditions...)
		}
		result, plain = node, nil
	}
	return result
}
