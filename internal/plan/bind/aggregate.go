package bind

import (
	"slices"
	"strings"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// recipe makes one of SQL's aggregates from the plan's.
type recipe struct {
	args        int
	withinGroup bool // its first argument is written in WITHIN GROUP (ORDER BY ...)
	compose     func(a *aggregation) *expr.Expr
}

var recipes = map[string]recipe{
	"count":                 {1, false, (*aggregation).count},
	"sum":                   {1, false, (*aggregation).sum},
	"avg":                   {1, false, (*aggregation).average},
	"min":                   {1, false, primitive(plan.Min)},
	"max":                   {1, false, primitive(plan.Max)},
	"any_value":             {1, false, primitive(plan.AnyValue)},
	"bool_and":              {1, false, logical(plan.Min)},
	"every":                 {1, false, logical(plan.Min)},
	"bool_or":               {1, false, logical(plan.Max)},
	"variance":              {1, false, variance(1)},
	"var_samp":              {1, false, variance(1)},
	"var_pop":               {1, false, variance(0)},
	"stddev":                {1, false, deviation(1)},
	"stddev_samp":           {1, false, deviation(1)},
	"stddev_pop":            {1, false, deviation(0)},
	"array_agg":             {1, false, (*aggregation).array},
	"string_agg":            {2, false, (*aggregation).text},
	"median":                {1, false, (*aggregation).median},
	"percentile_cont":       {2, true, percentile("array_percentile_cont")},
	"percentile_disc":       {2, true, percentile("array_percentile_disc")},
	"mode":                  {1, true, (*aggregation).mode},
	"approx_count_distinct": {1, false, (*aggregation).approximateCount},
	"approx_percentile":     {2, false, (*aggregation).approximatePercentile},
}

// missingAggregates are PostgreSQL's, and so are not to be taken for misspellings.
var missingAggregates = strings.Fields("corr covar_pop covar_samp bit_and bit_or bit_xor json_agg jsonb_agg json_object_agg jsonb_object_agg")

// aggregation is one call of an aggregate, over a group or a window frame.
type aggregation struct {
	*binder
	name        string
	args        []*expr.Expr // none for count(*)
	order       []sortValue
	filter      *expr.Expr
	distinct    bool
	withinGroup bool
	// add returns the result of one of the plan's aggregates.
	add func(function plan.AggregateFunc, arg *expr.Expr, distinct bool) *expr.Expr
	// whole is the scan whose every row is aggregated, if that is so.
	whole *plan.Node
	// inputOrder is how a subquery sorted the rows, which a list keeps.
	inputOrder []sortValue
}

type sortValue struct {
	value                  *expr.Expr
	descending, nullsFirst bool
}

func (s *scope) sortValues(items []sql.SortItem) []sortValue {
	return each(items, func(item sql.SortItem) sortValue {
		return sortValue{s.expr(item.Expr), item.Descending, item.NullsFirst}
	})
}

func valuesOf(order []sortValue) []*expr.Expr {
	return each(order, func(key sortValue) *expr.Expr { return key.value })
}

func orderOf(node *plan.Node) []sortValue {
	return each(ordering(node), func(key plan.SortKey) sortValue {
		return sortValue{node.Columns[position(node.Columns, key.Column)].Ref(), key.Descending, key.NullsFirst}
	})
}

// aggregation binds the parts of a call in the current clause.
func (s *scope) aggregation(call *sql.Call) *aggregation {
	r := recipes[call.Name]
	a := &aggregation{binder: s.binder, name: call.Name, args: s.exprs(call.Args), order: s.sortValues(call.OrderBy), distinct: call.Distinct}
	if call.Filter != nil {
		a.filter = s.condition(call.Filter)
	}
	switch {
	case r.withinGroup && (!call.WithinGroup || len(a.order) != 1):
		call.Fail(fault.Invalid, "%s needs WITHIN GROUP (ORDER BY one value)", call.Name)
	case r.withinGroup:
		a.args, a.withinGroup = append([]*expr.Expr{a.order[0].value}, a.args...), true
	case call.WithinGroup:
		call.Fail(fault.Invalid, "%s does not take WITHIN GROUP", call.Name)
	}
	if len(a.args) != r.args && (!call.Star || call.Name != "count") {
		call.Fail(fault.Invalid, "%s takes %s", call.Name, []string{"no arguments", "one argument", "two arguments"}[r.args-vector.Bit(r.withinGroup)])
	}
	if a.distinct && slices.ContainsFunc(a.order, func(key sortValue) bool { return !key.value.Same(a.args[0]) }) {
		call.Fail(fault.Invalid, "an aggregate with DISTINCT may be ordered only by its argument")
	}
	return a
}

// groupAggregate binds an aggregate. It belongs to the innermost query whose columns it reads.
func (s *scope) groupAggregate(call *sql.Call) *expr.Expr {
	leave := s.enter(clause{name: "the argument of an aggregate"})
	a := s.aggregation(call)
	leave()
	inputs := slices.Concat(a.args, valuesOf(a.order))
	if a.filter != nil {
		inputs = append(inputs, a.filter)
	}
	owner, reads := s, s.reads(inputs...)
	for level := s; level != nil; level = level.parent {
		if slices.ContainsFunc(reads, func(id expr.ColumnID) bool { return s.owners[id] == level }) {
			owner = level
			break
		}
	}
	if !owner.clause.aggregates {
		call.Fail(fault.Invalid, "the aggregate %s is not allowed in %s", call.Name, owner.clause.name)
	}
	owner.grouping.active, a.add, a.inputOrder = true, owner.addAggregate, orderOf(owner.input.node)
	if owner.input.node.Scan != nil && len(owner.grouping.sets) == 0 && a.filter == nil && !a.distinct {
		a.whole = owner.input.node
	}
	return recipes[call.Name].compose(a)
}

// of aggregates the values of the rows that pass the filter.
func (a *aggregation) of(function plan.AggregateFunc, value *expr.Expr) *expr.Expr {
	if a.filter != nil {
		value = a.when(a.filter, value)
	}
	repeatsMatter := function != plan.Min && function != plan.Max && function != plan.AnyValue
	return a.add(function, value, a.distinct && repeatsMatter)
}

// arg returns the first argument, which must be of one of the kinds; a bare NULL takes the first.
func (a *aggregation) arg(allowed ...vector.Type) *expr.Expr {
	arg := a.args[0]
	if arg.Type.Kind == vector.Null {
		return expr.Null(allowed[0])
	}
	if !slices.ContainsFunc(allowed, func(t vector.Type) bool { return t.Kind == arg.Type.Kind }) {
		a.at.Fail(fault.Invalid, "%s does not take a value of type %s", a.name, arg.Type)
	}
	return arg
}

var (
	numbers  = []vector.Type{vector.IntegerType, sql.PlainNumeric, vector.DoubleType}
	summable = append(slices.Clip(numbers), vector.IntervalType)
)

func primitive(function plan.AggregateFunc) func(*aggregation) *expr.Expr {
	return func(a *aggregation) *expr.Expr { return a.of(function, a.args[0]) }
}

func logical(function plan.AggregateFunc) func(*aggregation) *expr.Expr {
	return func(a *aggregation) *expr.Expr { return a.of(function, a.arg(vector.BoolType)) }
}

func (a *aggregation) count() *expr.Expr {
	everyRow := len(a.args) == 0 || !a.distinct && a.args[0].Value != nil && !a.args[0].Value.Null
	switch {
	case everyRow && a.filter == nil:
		return a.add(plan.CountRows, nil, false)
	case everyRow:
		return a.of(plan.Count, expr.Bool(true))
	default:
		return a.of(plan.Count, a.args[0])
	}
}

func (a *aggregation) sum() *expr.Expr {
	arg := a.arg(summable...)
	sum := a.of(plan.Sum, arg)
	switch {
	case arg.Type.Kind == vector.Int && arg.Type.Bits < 64:
		return a.cast(sum, vector.BigIntType)
	case arg.Type.Kind == vector.Float:
		return a.cast(sum, arg.Type)
	default:
		return sum
	}
}

func (a *aggregation) average() *expr.Expr {
	arg := a.arg(summable...)
	sum := a.of(plan.Sum, arg)
	if arg.Type.Kind != vector.Interval {
		sum = a.cast(sum, vector.DoubleType)
	}
	return a.call("/", sum, a.cast(a.of(plan.Count, arg), vector.DoubleType))
}

func double(value float64) *expr.Expr {
	return expr.Literal(vector.DoubleType, vector.Value{Float: value})
}

// variance divides the squared deviations by the count less lost degrees of freedom.
func variance(lost float64) func(*aggregation) *expr.Expr {
	return func(a *aggregation) *expr.Expr {
		x := a.cast(a.arg(numbers...), vector.DoubleType)
		names := each(plan.MomentsType.Fields, func(field vector.Field) string { return field.Name })
		moments := a.of(plan.Moments, a.unlessNull(x, a.checked(expr.Struct(names, []*expr.Expr{double(1), x, double(0)}))))
		divisor := a.call("-", a.field(moments, 0), double(lost))
		return a.when(a.call(expr.Greater, divisor, double(0)), a.call("/", a.field(moments, 2), divisor))
	}
}

func deviation(lost float64) func(*aggregation) *expr.Expr {
	return func(a *aggregation) *expr.Expr { return a.call("sqrt", variance(lost)(a)) }
}

func (b *binder) unlessNull(tested, value *expr.Expr) *expr.Expr {
	return b.when(b.call(sql.IsNotNull, tested), value)
}

// collect gathers the values in a list, in the call's order.
func (a *aggregation) collect(value *expr.Expr, skipNulls bool) *expr.Expr {
	order := a.order
	if len(order) == 0 && a.distinct {
		order = []sortValue{{value: value}}
	} else if len(order) == 0 {
		order = a.inputOrder
	}
	byItself := len(order) == 1 && order[0].value.Same(value)
	element := value
	if len(order) > 0 && !byItself {
		element = a.call("row", append(valuesOf(order), value)...)
	}
	list := a.call("array", element)
	if skipNulls {
		list = a.unlessNull(value, list)
	}
	args := []*expr.Expr{a.of(plan.Concat, list)}
	for _, key := range order {
		args = append(args, expr.Bool(key.descending), expr.Bool(key.nullsFirst))
	}
	switch {
	case len(order) == 0:
		return args[0]
	case byItself:
		return a.call("array_sort", args...)
	default:
		return a.field(a.call("sort_rows", args...), len(order))
	}
}

func (a *aggregation) array() *expr.Expr { return a.collect(a.args[0], false) }

func (a *aggregation) text() *expr.Expr {
	a.at.Refuse(len(a.args[1].Columns()) > 0, "string_agg with a separator that is not a constant")
	separator := a.call(expr.Coalesce, a.cast(a.args[1], vector.TextType), expr.Text(""))
	return a.call("array_to_string", a.collect(a.arg(vector.TextType), true), separator)
}

// sorted collects the first argument's values in order.
func (a *aggregation) sorted() *expr.Expr {
	key := sortValue{value: a.args[0], descending: a.withinGroup && a.order[0].descending}
	a.order = []sortValue{key}
	return a.collect(key.value, true)
}

func (a *aggregation) mode() *expr.Expr { return a.call("array_mode", a.sorted()) }

func (a *aggregation) median() *expr.Expr {
	a.args = append(a.args, double(0.5))
	return percentile("array_percentile_cont")(a)
}

func percentile(function string) func(*aggregation) *expr.Expr {
	return func(a *aggregation) *expr.Expr {
		if strings.HasSuffix(function, "cont") {
			if a.args[0] = a.arg(summable...); a.args[0].Type.Kind != vector.Interval {
				a.args[0] = a.cast(a.args[0], vector.DoubleType)
			}
		}
		sorted, fractions := a.sorted(), a.args[1]
		at := func(fraction *expr.Expr) *expr.Expr {
			return a.call(function, sorted, a.cast(fraction, vector.DoubleType))
		}
		if fractions.Type.Kind != vector.List {
			return at(fractions)
		}
		return a.unlessNull(sorted, a.call("array", each(a.elements(fractions, "an array of fractions"), at)...))
	}
}

// elements returns the members of a constant list.
func (b *binder) elements(list *expr.Expr, what string) []*expr.Expr {
	return each(b.constant(list, what).Items, func(item vector.Value) *expr.Expr { return expr.Literal(list.Type.Element(), item) })
}

func (a *aggregation) approximateCount() *expr.Expr {
	if answer := a.estimate(catalog.Aggregate{Func: catalog.ApproxCountDistinct}, vector.BigIntType); answer != nil {
		return answer
	}
	a.distinct = true
	return a.count()
}

func (a *aggregation) approximatePercentile() *expr.Expr {
	if fraction := a.args[1]; fraction.Type.Kind != vector.List && fraction.Value != nil && !fraction.Value.Null {
		p := a.constant(a.cast(fraction, vector.DoubleType), "a fraction").Float
		if p >= 0 && p <= 1 {
			if answer := a.estimate(catalog.Aggregate{Func: catalog.ApproxPercentile, Fraction: p}, a.args[0].Type); answer != nil {
				return answer
			}
		}
	}
	return percentile("array_percentile_disc")(a)
}

// estimate returns what a table's sketches say of a whole column, or nil.
func (a *aggregation) estimate(question catalog.Aggregate, t vector.Type) *expr.Expr {
	if a.whole == nil || a.env.Survey == nil || a.whole.Scan.Table.Source != nil {
		return nil
	}
	if question.Field = position(a.whole.Columns, a.args[0].Column); question.Field < 0 {
		return nil
	}
	findings, err := a.env.Survey(a.whole.Scan.Table.Meta, catalog.Question{Aggregates: []catalog.Aggregate{question}})
	a.at.Check(err)
	if !findings.Answered {
		return nil
	}
	return expr.Literal(t, findings.Answers[0].Value)
}
