// Package strategy decides how a join brings matching rows together. The
// executor asks with true sizes and EXPLAIN with estimates, so both follow one set of rules.
package strategy

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
)

// Placement says which node a row is on. The zero value says nothing.
type Placement struct {
	// Single means that every row is on the coordinator.
	Single bool
	// Keys means that a row is on the owner of its key's shard. For each part of
	// the key it lists the columns that hold that value.
	Keys [][]expr.ColumnID
}

// By returns the placement of rows that were routed by the given columns.
func By(columns []expr.ColumnID) Placement {
	var p Placement
	for _, column := range columns {
		p.Keys = append(p.Keys, []expr.ColumnID{column})
	}
	return p
}

// Within returns the position in columns of each part of the key, or nil if one is not there.
func (p Placement) Within(columns []expr.ColumnID) []int {
	return p.find(len(columns), func(part, i int) bool { return slices.Contains(p.Keys[part], columns[i]) })
}

func (p Placement) find(candidates int, holds func(part, candidate int) bool) []int {
	var found []int
	for part := range p.Keys {
		candidate := 0
		for candidate < candidates && !holds(part, candidate) {
			candidate++
		}
		if candidate == candidates {
			return nil
		}
		found = append(found, candidate)
	}
	return found
}

// Together reports whether rows that agree on the columns are on one node.
func (p Placement) Together(columns []expr.ColumnID) bool {
	return p.Single || p.Within(columns) != nil
}

// Aligned reports whether a row placed by p and one placed by other share a node
// whenever columns, of the first, equal otherColumns, of the second.
func (p Placement) Aligned(columns []expr.ColumnID, other Placement, otherColumns []expr.ColumnID) bool {
	if p.Single || other.Single || len(p.Keys) != len(other.Keys) {
		return p.Single && other.Single
	}
	return p.find(len(columns), func(part, i int) bool {
		return slices.Contains(p.Keys[part], columns[i]) && slices.Contains(other.Keys[part], otherColumns[i])
	}) != nil
}

// withCopies adds that each column of copies equals the one of originals at its position.
func (p Placement) withCopies(originals, copies []expr.ColumnID) Placement {
	result := Placement{Single: p.Single}
	for _, holders := range p.Keys {
		holders = slices.Clone(holders)
		for i, original := range originals {
			if slices.Contains(holders, original) && !slices.Contains(holders, copies[i]) {
				holders = append(holders, copies[i])
			}
		}
		result.Keys = append(result.Keys, holders)
	}
	return result
}

// only forgets the columns that a node does not yield, since a shared tree's would clash with another reader's.
func (p Placement) only(columns []plan.Column) Placement {
	result, ids := Placement{Single: p.Single}, plan.IDs(columns)
	for _, holders := range p.Keys {
		holders = slices.DeleteFunc(slices.Clone(holders), func(id expr.ColumnID) bool { return !slices.Contains(ids, id) })
		if len(holders) == 0 {
			return Placement{}
		}
		result.Keys = append(result.Keys, holders)
	}
	return result
}

// smallSeries is the longest series that is not worth spreading over the nodes.
const smallSeries = 1 << 12

// fewGroups is the most groups that are merged on the coordinator, which saves a round when they are sorted next.
const fewGroups = 1 << 12

// Of returns where the output of any node but a join is, given where its first input, or shared tree, is.
func Of(node *plan.Node, input Placement) Placement {
	switch {
	case node.Scan != nil:
		return ofScan(node.Scan)
	case node.Values != nil, node.Inbound != nil, node.Sort != nil, node.Limit != nil:
		return Placement{Single: true}
	case node.Series != nil:
		return Placement{Single: node.Series.Count <= smallSeries}
	case node.Shared != nil:
		return input.withCopies(node.Shared.Sources, plan.IDs(node.Columns)).only(node.Columns)
	case node.Project != nil:
		originals := make([]expr.ColumnID, len(node.Columns))
		for i, e := range node.Project.Exprs {
			originals[i] = e.Column
		}
		return input.withCopies(originals, plan.IDs(node.Columns))
	case node.Aggregate != nil:
		return grouped(input, node.Aggregate.Groups, node.Rows <= fewGroups)
	case node.Window != nil:
		return grouped(input, node.Window.Partition, false)
	case node.Filter != nil, node.Unnest != nil:
		return input
	default:
		return Placement{}
	}
}

func ofScan(scan *plan.Scan) Placement {
	var key []expr.ColumnID
	for _, field := range scan.Table.Key {
		at := slices.IndexFunc(scan.Reads, func(read plan.Read) bool { return read.Field == field })
		if at < 0 || len(scan.Reads[at].Type.Fields) > 0 { // a struct may have been read in part
			return Placement{}
		}
		key = append(key, scan.Reads[at].ID)
	}
	return By(key)
}

func grouped(input Placement, columns []expr.ColumnID, few bool) Placement {
	switch {
	case input.Together(columns):
		return input
	case few || len(columns) == 0:
		return Placement{Single: true}
	default:
		return By(columns)
	}
}
