package cost

import (
	"math"
	"slices"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

const cardinality = "cardinality"

// partTest is a condition on a part of a nested value.
type partTest struct {
	catalog.Predicate
	subject *expr.Expr // a path, or the cardinality of one
	search  bool       // the subject is a list, and the test is of any element
}

// pathOf returns the column and the members that e names, or nil if it is anything else.
func pathOf(e *expr.Expr) (root *expr.Expr, members []string) {
	if e.Func == expr.Member {
		root, members = pathOf(e.Args[0])
		return root, append(members, e.Args[1].Value.Text)
	} else if e.Column != 0 {
		return e, nil
	}
	return nil, nil
}

func flatList(t vector.Type) bool { return t.Kind == vector.List && len(t.Element().Fields) == 0 }

// partTestOf returns a test that holds wherever the condition is true, if there is one.
func partTestOf(condition *expr.Expr) (test partTest, ok bool) {
	e := condition
	if e.Func == expr.Not {
		e = e.Args[0]
	}
	switch {
	case e == condition && (e.Func == "array_contains" || e.Func == "&&"):
		return searchOf(e)
	case e.Func == expr.Member:
		test.subject = e
	case len(e.Args) > 0 && (e.Args[0].Func == expr.Member || e.Args[0].Func == cardinality):
		test.subject = e.Args[0]
	default:
		return test, false
	}
	plain, ok := TestOf(standIn(condition, test.subject))
	test.Predicate = plain.Predicate
	return test, ok && len(test.subject.Type.Fields) == 0
}

// standIn returns e with a column in the place of its first operand, at any depth.
func standIn(e, operand *expr.Expr) *expr.Expr {
	if e == operand {
		return expr.Ref(1, e.Type)
	}
	return &expr.Expr{Func: e.Func, Type: e.Type, Args: slices.Concat([]*expr.Expr{standIn(e.Args[0], operand)}, e.Args[1:])}
}

func searchOf(e *expr.Expr) (partTest, bool) {
	list, wanted := e.Args[0], e.Args[1]
	if list.Value != nil {
		list, wanted = wanted, list
	}
	if wanted.Value == nil || !flatList(list.Type) {
		return partTest{}, false
	}
	values, t := []vector.Value{*wanted.Value}, wanted.Type
	if e.Func == "&&" && t.Kind == vector.List {
		values, t = wanted.Value.Items, t.Element()
	}
	return partTest{catalog.Predicate{Test: catalog.In, Values: values}, list, true}, t.Comparable(list.Type.Element())
}

// PartPredicates returns what the catalog can test of a scan's conditions on the parts of lists and structs.
func PartPredicates(scan *plan.Scan) (predicates []catalog.Predicate) {
	for _, condition := range scan.Conditions {
		test, ok := partTestOf(condition)
		if !ok {
			continue
		}
		path, length := test.subject, test.subject.Func == cardinality
		if length {
			path = path.Args[0]
		}
		root, members := pathOf(path)
		if root == nil {
			continue
		}
		test.Field = ReadOf(scan, root.Column).Field
		if stored := scan.Table.Meta.Fields[test.Field].Type; length {
			test.Part = catalog.LengthOf(stored, members, 0)
		} else {
			test.Part = catalog.LeafOf(stored, members)
		}
		if test.Part > 0 {
			predicates = append(predicates, test.Predicate)
		}
	}
	return predicates
}

// partShare estimates the share of rows that pass a test of a part, if statistics describe that.
func (m *Model) partShare(condition *expr.Expr, inputs []*plan.Node) (float64, bool) {
	test, ok := partTestOf(condition)
	if !ok {
		return 0, false
	}
	column, tries := m.computed(test.subject, inputs), 1.0
	if test.search {
		column, tries = column.element(test.subject.Type.Element()), column.length()
	}
	if column.table == nil {
		return 0, false
	}
	return 1 - math.Pow(1-column.table.Selectivity([]catalog.Predicate{test.Predicate}), tries), true
}

// inner describes a member or the length of the value that c describes.
func (c Column) inner(e *expr.Expr) Column {
	if e.Func == cardinality {
		return c.part(c.lengthPart())
	}
	c.members = append(slices.Clip(c.members), e.Args[1].Value.Text)
	return c.settled(e.Type)
}

// element describes the elements, of type t, of the list that c describes.
func (c Column) element(t vector.Type) Column {
	c.opened++
	return c.settled(t)
}

// settled turns a path that has reached a leaf into the leaf's own statistics.
func (c Column) settled(t vector.Type) Column {
	if c.Placed = false; c.table == nil || len(t.Fields) > 0 {
		return c
	}
	return c.part(catalog.LeafOf(c.table.Fields[c.field].Type, c.members))
}

func (c Column) lengthPart() int {
	if c.table == nil {
		return 0
	}
	return catalog.LengthOf(c.table.Fields[c.field].Type, c.members, c.opened)
}

func (c Column) part(number int) Column {
	if number == 0 || c.table.Part(c.field, number) == nil {
		return Column{Domain: c.Domain, Distinct: c.Distinct, Nulls: unknownNulls, sourceRows: c.sourceRows}
	}
	table := c.table.Part(c.field, number)
	rows, domain := bounded(float64(table.Rows)), max(1, table.Distinct(0))
	missing, _ := table.Missing(0)
	return Column{
		Domain: domain, Distinct: thinned(domain, rows, rows*c.Distinct/c.Domain), Nulls: float64(missing) / rows,
		table: table, read: c.read, sourceRows: rows,
	}
}

// length estimates the elements in each row of the list that c describes.
func (c Column) length() float64 {
	if lengths := c.part(c.lengthPart()).table; lengths != nil {
		return lengths.Mean(0)
	}
	return elementsPerList
}

// unnested estimates the rows that an Unnest makes of each of its input's.
func (m *Model) unnested(node *plan.Node) float64 {
	rows := float64(vector.Bit(node.Unnest.Outer))
	for _, list := range node.Unnest.Lists {
		rows = max(rows, m.Column(list, node.Inputs...).length())
	}
	return rows
}

// unnestColumn describes a column that an Unnest adds.
func (m *Model) unnestColumn(node *plan.Node, id expr.ColumnID) Column {
	for i, element := range node.Unnest.Elements {
		if element.ID != id {
			continue
		}
		if column := m.Column(node.Unnest.Lists[i], node.Inputs...).element(element.Type); column.table != nil {
			return column
		}
	}
	return opaque(node.Rows)
}
