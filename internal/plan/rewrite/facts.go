package rewrite

import (
	"slices"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
)

// What this file says is proven, never estimated: answers depend on it.

// exactTable returns the catalog's record of a scan's table, if its exact statistics may be trusted.
func (o *optimizer) exactTable(scan *plan.Scan) *catalog.Table {
	if o.NoStatistics || len(scan.Table.Writes) > 0 || scan.Table.Source != nil {
		return nil
	}
	return scan.Table.Meta
}

// uniqueKey returns the columns of a scan that no two rows share and that hold no NULL, or nil.
func (o *optimizer) uniqueKey(scan *plan.Scan) (key []expr.ColumnID) {
	table := o.exactTable(scan)
	if table == nil || !table.UniqueKey {
		return nil
	}
	for _, field := range table.Key {
		at := slices.IndexFunc(scan.Reads, func(read plan.Read) bool { return read.Field == field })
		if at < 0 {
			return nil
		}
		key = append(key, scan.Reads[at].ID)
	}
	return key
}

func containsAll(set, ids []expr.ColumnID) bool {
	return !slices.ContainsFunc(ids, func(id expr.ColumnID) bool { return !slices.Contains(set, id) })
}

// unique reports whether no two rows of node agree on the given columns, taking NULLs to agree.
func (o *optimizer) unique(node *plan.Node, ids []expr.ColumnID) bool {
	// A proof may visit both sides of each join twice, so a long chain needs a limit.
	const maxSteps = 100_000
	o.proofSteps++
	switch {
	case o.proofSteps > maxSteps:
		return false
	case node.Scan != nil:
		key := o.uniqueKey(node.Scan)
		return key != nil && containsAll(ids, key)
	case node.Values != nil:
		return len(node.Values.Rows) < 2
	case node.Aggregate != nil:
		return containsAll(ids, node.Aggregate.Groups)
	case node.Project != nil:
		var below []expr.ColumnID
		for i, e := range node.Project.Exprs {
			if slices.Contains(ids, node.Columns[i].ID) {
				below = append(below, e.Column)
			}
		}
		return o.unique(node.Inputs[0], below)
	case node.Join != nil:
		return o.uniqueAfterJoin(node, ids)
	case node.Filter != nil, node.Sort != nil, node.Limit != nil, node.Window != nil:
		return o.unique(node.Inputs[0], ids)
	default:
		return false
	}
}

func (o *optimizer) uniqueAfterJoin(node *plan.Node, ids []expr.ColumnID) bool {
	left, right := node.Inputs[0], node.Inputs[1]
	switch node.Join.Kind {
	case plan.Full:
		return false
	case plan.Left:
		return o.matchesOnce(node, 1) && o.unique(left, ids)
	case plan.Inner:
		ids = slices.Clip(ids)
		for _, key := range node.Join.Keys {
			if slices.Contains(ids, key.Left) || slices.Contains(ids, key.Right) {
				ids = append(ids, key.Left, key.Right)
			}
		}
		keeps := func(side *plan.Node, other int) bool {
			return slices.ContainsFunc(ids, columnsOf(side)) && o.unique(side, ids) && o.matchesOnce(node, other)
		}
		return keeps(left, 1) || keeps(right, 0)
	default:
		return o.unique(left, ids)
	}
}

// matchesOnce reports whether no row of a join's other side can match two rows of the given side.
func (o *optimizer) matchesOnce(node *plan.Node, side int) bool {
	var ids []expr.ColumnID
	for _, key := range node.Join.Keys {
		ids = append(ids, [2]expr.ColumnID{key.Left, key.Right}[side])
	}
	return o.unique(node.Inputs[side], ids)
}

// neverNull reports whether a column of node has a value in every row.
func (o *optimizer) neverNull(node *plan.Node, id expr.ColumnID) bool {
	at := cost.Position(node, id)
	switch {
	case at < 0:
		return false
	case node.Scan != nil:
		table, field := o.exactTable(node.Scan), cost.ReadOf(node.Scan, id).Field
		if table == nil || field == plan.RowAddress {
			return false
		}
		missing, known := table.Missing(field)
		return known && missing == 0
	case node.Project != nil:
		return o.neverNull(node.Inputs[0], node.Project.Exprs[at].Column)
	case node.Shared != nil:
		return o.neverNull(o.query.Shared[node.Shared.Index], node.Shared.Sources[at])
	case node.Union != nil:
		return !slices.ContainsFunc(node.Inputs, func(input *plan.Node) bool { return !o.neverNull(input, input.Columns[at].ID) })
	case node.Aggregate != nil && at >= len(node.Aggregate.Groups):
		return false
	}
	input := cost.Holder(node, id)
	padded := node.Join != nil && (node.Join.Kind == plan.Full || (node.Join.Kind == plan.Left && input == node.Inputs[1]))
	return input != nil && !padded && o.neverNull(input, id)
}

// dependency says that rows which agree on some columns agree on others.
type dependency struct{ from, to []expr.ColumnID }

// dependencies appends those that hold in node's rows. They also hold where an
// outer join pads those rows, since the columns in from are then NULL in no other row.
func (o *optimizer) dependencies(list []dependency, node *plan.Node) []dependency {
	switch {
	case node.Scan != nil:
		if key := o.uniqueKey(node.Scan); key != nil {
			list = append(list, dependency{key, plan.IDs(node.Columns)})
		}
	case node.Union != nil:
		return list
	case node.Join != nil && node.Join.Kind == plan.Inner:
		for _, key := range node.Join.Keys {
			if !key.NullSafe {
				pair := []expr.ColumnID{key.Left, key.Right}
				list = append(list, dependency{pair[:1], pair[1:]}, dependency{pair[1:], pair[:1]})
			}
		}
	}
	for _, input := range node.Inputs {
		list = o.dependencies(list, input)
	}
	return list
}

// determines reports whether rows that agree on the known columns agree on id.
func determines(list []dependency, known []expr.ColumnID, id expr.ColumnID) bool {
	known, list = slices.Clone(known), slices.Clone(list)
	for before := -1; before != len(list); {
		before = len(list)
		list = slices.DeleteFunc(list, func(d dependency) bool {
			applies := containsAll(known, d.from)
			if applies {
				known = append(known, d.to...)
			}
			return applies
		})
	}
	return slices.Contains(known, id)
}
