package bind

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// node completes an operator with its inputs and its columns, which are clipped so that appending to them copies.
func (b *binder) node(operator plan.Node, columns []plan.Column, inputs ...*plan.Node) *plan.Node {
	if b.columns += len(columns) + 16; b.columns > maxPlanColumns {
		b.at.Fail(fault.TooLarge, "the statement is too complex: its plan would hold more than %d columns", maxPlanColumns)
	}
	operator.Columns, operator.Inputs = slices.Clip(columns), inputs
	return &operator
}

func (b *binder) oneRow() *plan.Node {
	return b.node(plan.Node{Values: &plan.Values{Rows: [][]*expr.Expr{{}}}}, nil)
}

func isBareRow(node *plan.Node) bool {
	return node.Values != nil && len(node.Values.Rows) == 1 && len(node.Columns) == 0
}

func isTotal(node *plan.Node) bool { return node.Aggregate != nil && len(node.Aggregate.Groups) == 0 }

// hasOneRow reports whether the node is sure to yield exactly one row.
func hasOneRow(node *plan.Node) bool {
	if node.Project != nil {
		return hasOneRow(node.Inputs[0])
	}
	return isTotal(node) || node.Values != nil && len(node.Values.Rows) == 1
}

func position(columns []plan.Column, id expr.ColumnID) int {
	return slices.IndexFunc(columns, func(c plan.Column) bool { return c.ID == id })
}

func idSet(columns []plan.Column) map[expr.ColumnID]bool {
	set := make(map[expr.ColumnID]bool, len(columns))
	for _, c := range columns {
		set[c.ID] = true
	}
	return set
}

// merged concatenates lists of columns, keeping the first of each ID.
func merged(lists ...[]plan.Column) []plan.Column {
	seen := map[expr.ColumnID]bool{}
	return slices.DeleteFunc(slices.Concat(lists...), func(c plan.Column) bool {
		repeated := seen[c.ID]
		seen[c.ID] = true
		return repeated
	})
}

func (b *binder) filter(input *plan.Node, conditions ...*expr.Expr) *plan.Node {
	conditions = slices.DeleteFunc(slices.Clone(conditions), (*expr.Expr).IsTrue)
	if len(conditions) == 0 {
		return input
	}
	return b.node(plan.Node{Filter: &plan.Filter{Conditions: conditions}}, input.Columns, input)
}

func (b *binder) project(input *plan.Node, columns []plan.Column, values []*expr.Expr) *plan.Node {
	return b.node(plan.Node{Project: &plan.Project{Exprs: values}}, columns, input)
}

// redefine yields columns of the input, or in place of some their given values.
func (b *binder) redefine(input *plan.Node, columns []plan.Column, values map[expr.ColumnID]*expr.Expr) *plan.Node {
	if len(values) == 0 && slices.Equal(plan.IDs(columns), plan.IDs(input.Columns)) {
		return input
	}
	return b.project(input, columns, each(columns, func(c plan.Column) *expr.Expr {
		if value := values[c.ID]; value != nil {
			return value
		}
		return c.Ref()
	}))
}

// keep yields just these columns of the input.
func (b *binder) keep(input *plan.Node, columns []plan.Column) *plan.Node {
	return b.redefine(input, merged(columns), nil)
}

// definitions returns what a Project computes for each of its columns.
func definitions(project *plan.Node) map[expr.ColumnID]*expr.Expr {
	values := make(map[expr.ColumnID]*expr.Expr, len(project.Columns))
	for i, c := range project.Columns {
		values[c.ID] = project.Project.Exprs[i]
	}
	return values
}

// compute returns a column for each value, adding to the input those that it lacks.
func (b *binder) compute(input *plan.Node, values ...*expr.Expr) (*plan.Node, []plan.Column) {
	input, values = b.joinSubqueries(input, values...)
	existing := make(map[expr.ColumnID]plan.Column, len(input.Columns))
	for _, c := range input.Columns {
		existing[c.ID] = c
	}
	all, added := input.Columns, map[expr.ColumnID]*expr.Expr{}
	var shareable exprIndex
	columns := each(values, func(value *expr.Expr) plan.Column {
		if c, found := existing[value.Column]; found {
			return c
		}
		if i := shareable.find(value, func(i int) bool { return added[all[i].ID].Same(value) }); i >= 0 {
			return all[i]
		}
		if !value.Volatile() {
			shareable.add(value, len(all))
		}
		c := b.newColumn("", value.Type)
		all, added[c.ID] = append(all, c), value
		b.checkCount(len(added), "computed values")
		return c
	})
	return b.redefine(input, all, added), columns
}

// reshape yields exactly the values, under new IDs and the names of the relation's columns.
func (b *binder) reshape(r relation, values []*expr.Expr) relation {
	columns := make([]plan.Column, len(values))
	for i, value := range values {
		columns[i] = b.newColumn(r.columns[i].Name, value.Type)
	}
	return relationOf(b.project(r.node, columns, values))
}

// join joins inputs of which neither reads the other. A Mark join's mark is its last column.
func (b *binder) join(kind plan.JoinKind, left, right *plan.Node, conditions ...*expr.Expr) *plan.Node {
	switch {
	case kind == plan.Inner && isBareRow(left):
		return b.filter(right, conditions...)
	case kind == plan.Inner && isBareRow(right):
		return b.filter(left, conditions...)
	}
	join := &plan.Join{Kind: kind, Conditions: slices.DeleteFunc(slices.Clone(conditions), (*expr.Expr).IsTrue)}
	if kind == plan.Mark {
		join.Mark = b.newColumn("", vector.BoolType).ID
	}
	return b.joinAs(join, left, right)
}

func (b *binder) joinAs(join *plan.Join, left, right *plan.Node) *plan.Node {
	columns := left.Columns
	switch join.Kind {
	case plan.Semi, plan.Anti:
	case plan.Mark:
		columns = append(columns, plan.Column{ID: join.Mark, Name: "matched", Type: vector.BoolType})
	default:
		columns = append(columns, right.Columns...)
	}
	return b.node(plan.Node{Join: join}, columns, left, right)
}

// pairUp prepares the right input of a join on columns that both inputs have:
// it gives them new IDs and returns conditions that match NULL with NULL.
func (b *binder) pairUp(right *plan.Node, common []plan.Column) (renamed *plan.Node, copies []plan.Column, conditions []*expr.Expr) {
	columns, values := slices.Clone(right.Columns), map[expr.ColumnID]*expr.Expr{}
	for _, c := range common {
		other := b.newColumn(c.Name, c.Type)
		columns[position(columns, c.ID)], values[other.ID] = other, c.Ref()
		copies = append(copies, other)
	}
	return b.redefine(right, columns, values), copies, b.nullSafeEqual(common, copies)
}

func (b *binder) nullSafeEqual(left, right []plan.Column) []*expr.Expr {
	conditions := make([]*expr.Expr, len(left))
	for i := range left {
		conditions[i] = b.call(expr.NotDistinct, left[i].Ref(), right[i].Ref())
	}
	return conditions
}

// measure is one call of an Aggregate, with its result.
type measure struct {
	plan.AggregateCall
	result plan.Column
}

func (b *binder) measure(f plan.AggregateFunc, arg plan.Column) measure {
	return measure{plan.AggregateCall{Func: f, Arg: arg.ID}, b.newColumn(f.String(), f.ResultType(arg.Type))}
}

func (b *binder) aggregate(input *plan.Node, groups []plan.Column, measures ...measure) *plan.Node {
	columns := merged(groups)
	if len(columns)+len(measures) == 0 {
		return b.oneRow()
	}
	aggregate := &plan.Aggregate{Groups: plan.IDs(columns)}
	for _, m := range measures {
		aggregate.Calls, columns = append(aggregate.Calls, m.AggregateCall), append(columns, m.result)
	}
	return b.node(plan.Node{Aggregate: aggregate}, columns, input)
}

// regroup repeats an Aggregate over another input, with more groups.
func (b *binder) regroup(node, input *plan.Node, more []plan.Column) *plan.Node {
	groups := len(node.Aggregate.Groups)
	measures := make([]measure, len(node.Aggregate.Calls))
	for i, call := range node.Aggregate.Calls {
		measures[i] = measure{call, node.Columns[groups+i]}
	}
	return b.aggregate(input, slices.Concat(node.Columns[:groups], more), measures...)
}

// number adds row_number or rank as a last column.
func (b *binder) number(input *plan.Node, function string, partition []plan.Column, order []plan.SortKey) (*plan.Node, plan.Column) {
	result := b.newColumn(function, vector.BigIntType)
	window := &plan.Window{Partition: plan.IDs(merged(partition)), Order: order, Calls: []plan.WindowCall{{Result: result, Func: function}}}
	return b.node(plan.Node{Window: window}, append(input.Columns, result), input), result
}

// firstOfEach keeps the first row of each partition.
func (b *binder) firstOfEach(input *plan.Node, partition []plan.Column, order []plan.SortKey) *plan.Node {
	numbered, row := b.number(input, "row_number", partition, order)
	return b.filter(numbered, b.call(expr.LessEqual, row.Ref(), expr.Int(1)))
}

func (b *binder) sort(input *plan.Node, keys []plan.SortKey) *plan.Node {
	if len(keys) == 0 {
		return input
	}
	return b.node(plan.Node{Sort: &plan.Sort{Keys: keys}}, input.Columns, input)
}

func (b *binder) limit(input *plan.Node, offset, count int64) *plan.Node {
	if offset == 0 && count < 0 {
		return input
	}
	return b.node(plan.Node{Limit: &plan.Limit{Offset: offset, Count: count}}, input.Columns, input)
}

// share returns a node that may be read many times, while its input is computed once.
func (b *binder) share(input *plan.Node) *plan.Node {
	if input.Shared != nil {
		return input
	}
	return b.node(plan.Node{Shared: &plan.Shared{}}, input.Columns, input)
}

// union takes its columns from the first input.
func (b *binder) union(inputs ...*plan.Node) *plan.Node {
	if len(inputs) == 1 {
		return inputs[0]
	}
	var flat []*plan.Node
	for _, input := range inputs {
		if input.Union != nil {
			flat = append(flat, input.Inputs...)
		} else {
			flat = append(flat, input)
		}
	}
	return b.node(plan.Node{Union: &plan.Union{}}, inputs[0].Columns, flat...)
}

// ordering returns the keys by which the node's rows are sorted, if it still yields them.
func ordering(node *plan.Node) []plan.SortKey {
	switch {
	case node.Sort != nil:
		return node.Sort.Keys
	case node.Project != nil, node.Filter != nil, node.Limit != nil:
		keys := ordering(node.Inputs[0])
		if !slices.ContainsFunc(keys, func(key plan.SortKey) bool { return position(node.Columns, key.Column) < 0 }) {
			return keys
		}
	}
	return nil
}

func keyColumns(node *plan.Node, keys []plan.SortKey) []plan.Column {
	return each(keys, func(key plan.SortKey) plan.Column { return node.Columns[position(node.Columns, key.Column)] })
}

// neverNull reports whether the catalog proves that a value has no NULL over the node's rows.
func neverNull(node *plan.Node, value *expr.Expr) bool {
	if value.Func == expr.CastTo {
		return neverNull(node, value.Args[0])
	}
	i := position(node.Columns, value.Column)
	switch {
	case i < 0:
		return value.Value != nil && !value.Value.Null
	case node.Scan != nil:
		table, field := node.Scan.Table.Meta, node.Scan.Reads[i].Field
		if field == plan.RowAddress || table.Fields[field].NotNull {
			return true
		}
		missing, known := table.Missing(field)
		return known && missing == 0 && node.Scan.Table.Source == nil
	case node.Values != nil:
		return !slices.ContainsFunc(node.Values.Rows, func(row []*expr.Expr) bool { return row[i].Value == nil || row[i].Value.Null })
	case node.Project != nil:
		return neverNull(node.Inputs[0], node.Project.Exprs[i])
	case node.Union != nil, len(node.Inputs) == 0:
		return node.Series != nil
	case node.Join != nil && node.Join.Kind == plan.Inner:
		return neverNull(node.Inputs[0], value) || neverNull(node.Inputs[1], value)
	default:
		return (node.Join == nil || node.Join.Kind != plan.Full) && neverNull(node.Inputs[0], value)
	}
}
