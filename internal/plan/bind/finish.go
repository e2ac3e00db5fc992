package bind

import (
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
)

// finisher copies a plan into the strict form: a tree in which each ID is defined once.
type finisher struct {
	*binder
	query     *plan.Query
	reads     map[*plan.Node]int // of each Shared node
	indexes   map[*plan.Node]int // of each Shared node's tree in the query
	operators int
}

func (b *binder) finish(root *plan.Node) *plan.Query {
	f := &finisher{binder: b, query: &plan.Query{}, reads: map[*plan.Node]int{}, indexes: map[*plan.Node]int{}}
	f.countReads(root)
	f.query.Root = f.copy(root)
	return f.query
}

func (f *finisher) countReads(node *plan.Node) {
	if f.operators++; f.operators > maxOperators {
		f.at.Fail(fault.TooLarge, "the statement is too complex: its plan would have more than %d operators", maxOperators)
	}
	if node.Shared != nil {
		if f.reads[node]++; f.reads[node] > 1 {
			return
		}
	}
	for _, input := range node.Inputs {
		f.countReads(input)
	}
}

// copy returns a node whose columns match the original's by position.
func (f *finisher) copy(node *plan.Node) *plan.Node {
	if node.Shared != nil {
		return f.copyShared(node)
	}
	result := f.node(*node, nil, each(node.Inputs, f.copy)...)
	ids := renaming{}
	for i, input := range node.Inputs {
		for j, c := range input.Columns {
			ids[c.ID] = result.Inputs[i].Columns[j].ID
		}
	}
	taken := map[expr.ColumnID]bool{}
	for i, c := range node.Columns {
		source := c.ID
		switch {
		case node.Project != nil:
			source = node.Project.Exprs[i].Column
		case node.Union != nil:
			source = 0
		}
		if c.ID = ids[source]; c.ID == 0 || taken[c.ID] {
			c.ID = f.query.NewID()
		}
		taken[c.ID] = true
		result.Columns = append(result.Columns, c)
	}
	f.columns += len(result.Columns)
	if node.Project == nil {
		for i, c := range node.Columns {
			ids[c.ID] = result.Columns[i].ID
		}
	}
	rewrite(result, ids.of)
	return result
}

// copyShared puts a tree that is read once in its reader's place.
func (f *finisher) copyShared(node *plan.Node) *plan.Node {
	if f.reads[node] == 1 {
		return f.copy(node.Inputs[0])
	}
	index, copied := f.indexes[node]
	if !copied {
		tree := f.copy(node.Inputs[0])
		index = len(f.query.Shared)
		f.indexes[node], f.query.Shared = index, append(f.query.Shared, tree)
	}
	columns := each(node.Columns, func(c plan.Column) plan.Column {
		c.ID = f.query.NewID()
		return c
	})
	return f.node(plan.Node{Shared: &plan.Shared{Index: index, Sources: plan.IDs(f.query.Shared[index].Columns)}}, columns)
}

type renaming map[expr.ColumnID]expr.ColumnID

func (r renaming) of(id expr.ColumnID) expr.ColumnID {
	if id != 0 && r[id] == 0 {
		panic("bind: an operator reads a column that its inputs lack")
	}
	return r[id]
}

// rewrite replaces the node's operator by a copy in which every ID is renamed.
func rewrite(node *plan.Node, rename func(expr.ColumnID) expr.ColumnID) {
	values := func(exprs []*expr.Expr) []*expr.Expr {
		return each(exprs, func(e *expr.Expr) *expr.Expr {
			return e.Replace(func(part *expr.Expr) *expr.Expr {
				if part.Column == 0 {
					return nil
				}
				return expr.Ref(rename(part.Column), part.Type)
			})
		})
	}
	column := func(c plan.Column) plan.Column {
		c.ID = rename(c.ID)
		return c
	}
	keys := func(keys []plan.SortKey) []plan.SortKey {
		return each(keys, func(key plan.SortKey) plan.SortKey {
			key.Column = rename(key.Column)
			return key
		})
	}
	switch {
	case node.Scan != nil:
		node.Scan = &plan.Scan{Table: node.Scan.Table, Reads: each(node.Scan.Reads, func(read plan.Read) plan.Read {
			return plan.Read{Column: column(read.Column), Field: read.Field}
		})}
	case node.Values != nil:
		node.Values = &plan.Values{Rows: each(node.Values.Rows, values)}
	case node.Limit != nil:
		node.Limit = new(*node.Limit)
	case node.Filter != nil:
		node.Filter = &plan.Filter{Conditions: values(node.Filter.Conditions)}
	case node.Project != nil:
		node.Project = &plan.Project{Exprs: values(node.Project.Exprs)}
	case node.Join != nil:
		node.Join = &plan.Join{Kind: node.Join.Kind, Conditions: values(node.Join.Conditions), Mark: rename(node.Join.Mark)}
	case node.Sort != nil:
		node.Sort = &plan.Sort{Keys: keys(node.Sort.Keys)}
	case node.Unnest != nil:
		u := node.Unnest
		node.Unnest = &plan.Unnest{Lists: each(u.Lists, rename), Elements: each(u.Elements, column), Ordinality: rename(u.Ordinality), Outer: u.Outer}
	case node.Aggregate != nil:
		calls := each(node.Aggregate.Calls, func(call plan.AggregateCall) plan.AggregateCall {
			return plan.AggregateCall{Func: call.Func, Arg: rename(call.Arg)}
		})
		node.Aggregate = &plan.Aggregate{Groups: each(node.Aggregate.Groups, rename), Calls: calls}
	case node.Window != nil:
		calls := each(node.Window.Calls, func(call plan.WindowCall) plan.WindowCall {
			call.Result, call.Args = column(call.Result), each(call.Args, rename)
			call.Frame.Start.Value, call.Frame.End.Value = rename(call.Frame.Start.Value), rename(call.Frame.End.Value)
			return call
		})
		node.Window = &plan.Window{Partition: each(node.Window.Partition, rename), Order: keys(node.Window.Order), Calls: calls}
	}
}
