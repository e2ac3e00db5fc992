package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
)

// pruner drops the columns that nothing reads, and then whatever only computed those.
type pruner struct {
	*optimizer
	readers []int32        // by column, how often the nodes above the current one read it
	shared  [][]*plan.Node // by shared tree, the nodes that read it
}

func (o *optimizer) pruneColumns() {
	q := o.query
	p := &pruner{optimizer: o, readers: make([]int32, q.LastColumn+1), shared: make([][]*plan.Node, len(q.Shared))}
	q.Root = p.pruneTo(q.Root, q.Root.Columns)
	for i, tree := range slices.Backward(q.Shared) {
		var read []expr.ColumnID
		for _, reader := range p.shared[i] {
			read = append(read, reader.Shared.Sources...)
		}
		if len(p.shared[i]) > 0 {
			p.count(read, 1)
			q.Shared[i] = p.prune(tree)
			p.count(read, -1)
		}
	}
	var kept []*plan.Node
	for i, readers := range p.shared {
		for _, reader := range readers {
			reader.Shared.Index = len(kept)
		}
		if len(readers) > 0 {
			kept = append(kept, q.Shared[i])
		}
	}
	q.Shared = kept
}

func (p *pruner) count(ids []expr.ColumnID, change int32) {
	for _, id := range ids {
		p.readers[id] += change
	}
}

func (p *pruner) wanted(id expr.ColumnID) bool { return p.readers[id] > 0 }

// pruneTo prunes a tree whose columns are read by position.
func (p *pruner) pruneTo(node *plan.Node, columns []plan.Column) *plan.Node {
	ids := plan.IDs(columns)
	p.count(ids, 1)
	node = arrange(p.prune(node), columns)
	p.count(ids, -1)
	return node
}

// beside returns the items that stand beside wanted columns.
func beside[T any](p *pruner, columns []plan.Column, items []T) []T {
	count := 0
	for i := range columns {
		if p.wanted(columns[i].ID) {
			count++
		}
	}
	if count == len(items) {
		return items
	}
	kept := make([]T, 0, count)
	for i := range columns {
		if p.wanted(columns[i].ID) {
			kept = append(kept, items[i])
		}
	}
	return kept
}

func (p *pruner) keep(columns []plan.Column) []plan.Column { return beside(p, columns, columns) }

func (p *pruner) prune(node *plan.Node) *plan.Node {
	switch {
	case node.Write != nil, node.Delete != nil:
		node.Inputs[0] = p.pruneTo(node.Inputs[0], node.Inputs[0].Columns)
		return node
	case node.Union != nil:
		for i, input := range node.Inputs {
			node.Inputs[i] = p.pruneTo(input, beside(p, node.Columns, input.Columns))
		}
		node.Columns = p.keep(node.Columns)
		return node
	case node.Series != nil, node.Inbound != nil:
		return node
	case len(node.Inputs) == 0:
		return p.pruneSource(node)
	}
	if !p.dropOwn(node) {
		return p.prune(node.Inputs[0])
	}
	read := columnsRead(node)
	p.count(read, 1)
	p.pruneInputs(node)
	p.count(read, -1)
	switch {
	case node.Project != nil:
		if node = mergeProjects(node); passesThrough(node) {
			return node.Inputs[0]
		}
	case node.Aggregate == nil:
		node.Columns = p.keep(available(node))
	}
	return node
}

func (p *pruner) pruneInputs(node *plan.Node) {
	// A left join that became an anti join left constants with the IDs of its right side's columns.
	for i := 0; node.Project != nil && i < len(node.Columns); i++ {
		if id := node.Columns[i].ID; node.Project.Exprs[i].Value != nil {
			defer func(readers int32) { p.readers[id] = readers }(p.readers[id])
			p.readers[id] = 0
		}
	}
	for i, input := range node.Inputs {
		node.Inputs[i] = p.prune(input)
	}
}

func (p *pruner) pruneSource(node *plan.Node) *plan.Node {
	all := node.Columns
	node.Columns = p.keep(all)
	switch {
	case node.Scan != nil:
		tested := appendRead(nil, node.Scan.Conditions...)
		p.count(tested, 1)
		node.Scan.Reads = slices.DeleteFunc(node.Scan.Reads, func(read plan.Read) bool { return !p.wanted(read.ID) })
		p.count(tested, -1)
	case node.Values != nil:
		for i, row := range node.Values.Rows {
			node.Values.Rows[i] = beside(p, all, row)
		}
	case node.Shared != nil:
		node.Shared.Sources = beside(p, all, node.Shared.Sources)
		p.shared[node.Shared.Index] = append(p.shared[node.Shared.Index], node)
	}
	return node
}

// dropOwn drops the unwanted columns that node makes, and reports whether node still matters.
func (p *pruner) dropOwn(node *plan.Node) bool {
	switch {
	case node.Project != nil:
		node.Project.Exprs, node.Columns = beside(p, node.Columns, node.Project.Exprs), p.keep(node.Columns)
	case node.Aggregate != nil:
		groups, results := node.Columns[:len(node.Aggregate.Groups)], node.Columns[len(node.Aggregate.Groups):]
		node.Aggregate.Calls, node.Columns = beside(p, results, node.Aggregate.Calls), slices.Concat(groups, p.keep(results))
	case node.Window != nil:
		node.Window.Calls = slices.DeleteFunc(node.Window.Calls, func(c plan.WindowCall) bool { return !p.wanted(c.Result.ID) })
		return len(node.Window.Calls) > 0
	case node.Unnest != nil && !p.wanted(node.Unnest.Ordinality):
		node.Unnest.Ordinality = 0
	case node.Join != nil && node.Join.Kind == plan.Mark:
		return p.wanted(node.Join.Mark)
	case node.Join != nil && node.Join.Kind == plan.Left:
		return len(p.keep(node.Inputs[1].Columns)) > 0 || !p.matchesOnce(node, 1)
	}
	return true
}

// available returns every column that a node which picks among its inputs' and its own can yield.
func available(node *plan.Node) []plan.Column {
	columns := slices.Clip(node.Inputs[0].Columns)
	switch {
	case node.Join != nil:
		return joinColumns(node)
	case node.Window != nil:
		for _, call := range node.Window.Calls {
			columns = append(columns, call.Result)
		}
	case node.Unnest != nil:
		columns = append(columns, node.Unnest.Elements...)
		if node.Unnest.Ordinality != 0 {
			columns = append(columns, columnOf(node, node.Unnest.Ordinality))
		}
	}
	return columns
}

// columnsRead lists the columns of its inputs that an operator itself reads. It may hold repeats, and 0.
func columnsRead(node *plan.Node) []expr.ColumnID {
	ids := make([]expr.ColumnID, 0, 16)
	var order []plan.SortKey
	switch {
	case node.Filter != nil:
		ids = appendRead(ids, node.Filter.Conditions...)
	case node.Project != nil:
		ids = appendRead(ids, node.Project.Exprs...)
	case node.Join != nil:
		ids = appendRead(ids, node.Join.Conditions...)
		for _, key := range node.Join.Keys {
			ids = append(ids, key.Left, key.Right)
		}
	case node.Aggregate != nil:
		ids = append(ids, node.Aggregate.Groups...)
		for _, call := range node.Aggregate.Calls {
			ids = append(ids, call.Arg)
		}
	case node.Window != nil:
		ids, order = append(ids, node.Window.Partition...), node.Window.Order
		for _, call := range node.Window.Calls {
			ids = append(append(ids, call.Args...), call.Frame.Start.Value, call.Frame.End.Value)
		}
	case node.Unnest != nil:
		ids = append(ids, node.Unnest.Lists...)
	case node.Sort != nil:
		order = node.Sort.Keys
	}
	for _, key := range order {
		ids = append(ids, key.Column)
	}
	return ids
}

func appendRead(ids []expr.ColumnID, exprs ...*expr.Expr) []expr.ColumnID {
	for _, e := range exprs {
		if e.Column != 0 {
			ids = append(ids, e.Column)
		}
		ids = appendRead(ids, e.Args...)
	}
	return ids
}
