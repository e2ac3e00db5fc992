package rewrite

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
	"github.com/joinbus/joinbus/internal/vector"
)

// An index serves a chain that tests or joins on its first key. If it holds all
// that the chain reads, it takes the chain's place. If not, it may still say
// which values of the table's key to read, through a semi join with the scan.

// fetchRatio is how many rows can be scanned in the time that one is fetched by its key.
const fetchRatio = 20

// indexer is the state of the search for indexes.
type indexer struct {
	*optimizer
	joined map[expr.ColumnID]bool // the columns that joins equate
	// hidden holds the scans below an Unnest that ends their chain, so that what is asked of its elements is not seen.
	hidden map[*plan.Node]bool
}

func (o *optimizer) useIndexes(ctx context.Context) {
	if !slices.ContainsFunc(o.query.Nodes(), func(node *plan.Node) bool { return node.Scan != nil && len(node.Scan.Table.Indexes) > 0 }) {
		return
	}
	o.apply(bottomUp(o.exposePaths))
	o.pruneColumns()
	x := indexer{optimizer: o, joined: map[expr.ColumnID]bool{}, hidden: map[*plan.Node]bool{}}
	for _, node := range o.query.Nodes() {
		for _, condition := range conditionsOf(node) {
			if node.Join != nil && cost.IsEquality(condition) {
				x.joined[condition.Args[0].Column], x.joined[condition.Args[1].Column] = true, true
			}
		}
	}
	delete(x.joined, 0)
	var visit rule
	visit = func(node *plan.Node) *plan.Node {
		if served := x.serve(ctx, node); served != nil {
			return served
		}
		return rewriteInputs(node, visit)
	}
	o.apply(visit)
}

// serve returns a tree that reads the best index in node's place, or nil. It leaves a note on each index that it passes over.
func (x indexer) serve(ctx context.Context, node *plan.Node) *plan.Node {
	var c chain
	if x.err != nil || !c.follow(node) {
		x.hidden[c.scan] = x.hidden[c.scan] || node.Unnest != nil
		return nil
	}
	table := c.scan.Scan.Table
	var best *offer
	offers := make([]offer, len(table.Indexes))
	for i, index := range table.Indexes {
		f := &offers[i]
		*f = offer{indexer: x, chain: &c, table: table.Meta, index: index}
		if f.coverage, x.err = table.Meta.Coverage(ctx, index); x.err != nil {
			return nil
		}
		if f.refusal = f.consider(node.Columns); f.refusal == "" && (best == nil || f.work < best.work) {
			best = f
		}
	}
	var notes []string
	for i := range offers {
		if f := &offers[i]; f != best {
			notes = append(notes, fmt.Sprintf("index %s is not used: %s", f.index.Name, cmp.Or(f.refusal, "another index reads less")))
		}
	}
	if best == nil {
		if c.scan.Scan.Notes == nil { // the longest chain tells the most
			c.scan.Scan.Notes = notes
		}
		return nil
	}
	return best.take(node, notes)
}

// offer is how one index could serve a chain.
type offer struct {
	indexer
	*chain
	table, index *catalog.Table
	coverage     catalog.Coverage
	refusal      string
	work         float64 // in rows scanned

	stored  []catalog.Path
	columns []plan.Column // the index's fields
	tests   []*expr.Expr  // the chain's conditions that the index can test, on its columns
	values  []*expr.Expr  // the chain's columns, likewise
	lack    string        // why it cannot take the chain's place, if it cannot
}

// consider returns why the index is of no use for a chain that yields the columns, or nothing.
func (f *offer) consider(outputs []plan.Column) string {
	switch {
	case f.NoStatistics:
		return "statistics are off"
	case f.coverage.Stale != "":
		return f.coverage.Stale + " since it was refreshed"
	case 2*f.coverage.Rows > f.table.Rows:
		return "it lacks most of the rows until it is refreshed"
	}
	f.stored = f.index.Index.Columns(&f.table.Schema)
	for i, field := range f.index.Fields {
		column := plan.Column{ID: f.query.NewID(), Name: field.Name, Type: field.Type}
		if i < len(f.stored) {
			column.Name = f.table.Spell(f.stored[i])
		}
		f.columns = append(f.columns, column)
	}
	unsought := "nothing tests or joins on " + f.columns[0].Name
	if f.hidden[f.scan] && f.stored[0].Opened > 0 {
		unsought += ", unless through a form of unnest that no index serves"
	}
	if !f.restateConditions() {
		return unsought
	}
	joined := false
	for i, e := range f.restated(refs(outputs)) {
		f.values = append(f.values, f.restate(e))
		joined = joined || f.joined[outputs[i].ID] && f.values[i] != nil && f.values[i].Column == f.columns[0].ID
	}
	share, tested := f.share()
	switch f.work = share * float64(f.index.Rows); {
	case !tested && !joined:
		return unsought
	case f.ownKeyServes(tested):
		return "the table's own key serves better"
	case f.lack == "":
		return ""
	case !tested:
		return f.lack
	case len(f.table.Key) == 0:
		return f.lack + ", and the table has no key by which to fetch rows"
	}
	if f.work *= fetchRatio; f.work > max(float64(f.table.Rows), vector.BatchRows) {
		return f.lack + ", and too many rows match to fetch them"
	}
	return ""
}

// restateConditions sets tests, and reports whether the chain needs only rows that have an entry in the index.
func (f *offer) restateConditions() bool {
	at := f.index.Index.Element()
	element, conditions, distinct := f.stored[at], f.conditions, f.distinct
	opened := f.element.Opened == element.Opened && f.table.SharedArrays(f.element, element) >= element.Opened
	for i := 0; i < len(conditions) && f.element.Opened == element.Opened-1 && !distinct; i++ {
		wanted := f.wantedElements(conditions[i], element)
		if wanted == nil {
			continue
		}
		test, err := expr.Call(expr.In, append([]*expr.Expr{f.columns[at].Ref()}, wanted...)...)
		if err != nil {
			continue
		}
		if conditions[i].Func != arrayContains {
			f.lack = "a row may match more than one entry"
		}
		f.tests, conditions, opened, distinct = []*expr.Expr{test}, slices.Delete(slices.Clone(conditions), i, i+1), true, true
	}
	if !opened || f.distinct && !f.element.Equal(element) {
		return false
	}
	if distinct {
		f.tests = append(f.tests, f.columns[len(f.stored)].Ref())
	}
	for _, condition := range conditions {
		if test := f.restate(condition); test != nil {
			f.tests = append(f.tests, test)
		}
	}
	return true
}

// restate returns e over the index's columns, or notes what the index lacks and returns nil.
func (f *offer) restate(e *expr.Expr) *expr.Expr {
	lack := ""
	e = e.Replace(func(part *expr.Expr) *expr.Expr {
		path, ok := f.paths.of(part)
		at := slices.IndexFunc(f.stored, path.Equal)
		switch {
		case ok && at >= 0:
			lack = ""
			return f.columns[at].Ref()
		case ok:
			lack = cmp.Or(lack, "it lacks "+f.table.Spell(path))
			if part.Column != 0 {
				f.lack = cmp.Or(f.lack, lack)
				return part
			}
		case part.Column != 0:
			f.lack = cmp.Or(f.lack, "it does not say where rows are stored")
			return part
		}
		return nil
	})
	if !readsOnly(e, among(plan.IDs(f.columns))) {
		return nil
	}
	return e
}

// share estimates the part of the index that passes the tests, and reports whether they narrow its first key.
func (f *offer) share() (share float64, tested bool) {
	var list []catalog.Predicate
	for _, condition := range f.tests {
		if test, ok := cost.TestOf(condition); ok {
			test.Field = slices.Index(plan.IDs(f.columns), test.Column)
			list = append(list, test.Predicate)
			tested = tested || test.Field == 0 && test.Test != catalog.NotEqual && test.Test != catalog.IsNotNull
		}
	}
	return f.index.Selectivity(list), tested
}

// ownKeyServes reports whether the query looks rows up by the table's key, or could join on it where the index saves nothing more.
func (f *offer) ownKeyServes(tested bool) bool {
	scan := f.scan.Scan
	list, _ := predicates(scan)
	return len(f.table.Key) > 0 && !slices.ContainsFunc(f.table.Key, func(field int) bool {
		lookup := slices.ContainsFunc(list, func(p catalog.Predicate) bool { return p.Field == field && p.Test == catalog.In })
		joined := slices.ContainsFunc(scan.Reads, func(read plan.Read) bool { return read.Field == field && f.joined[read.ID] })
		return !lookup && (!joined || tested || f.element.Opened > 0)
	})
}

// take returns the tree that uses the index, for a chain whose top is node.
func (f *offer) take(node *plan.Node, notes []string) *plan.Node {
	source := f.indexSource(f.scan.Scan.Table, f.index, f.columns, f.coverage)
	if f.lack == "" {
		first := source
		if source.Union != nil {
			first = source.Inputs[0]
		}
		first.Scan.Notes = notes
		return project(f.pushConditions(filter(source, f.tests)), node.Columns, f.values)
	}
	notes = append(notes, fmt.Sprintf("index %s picks the rows by key, as %s", f.index.Name, f.lack))
	f.scan.Scan.Notes = notes
	var same []*expr.Expr
	for _, field := range f.table.Key {
		own, op := f.read(f.scan, field), expr.NotDistinct
		if f.neverNull(f.scan, own.ID) {
			op = expr.Equal
		}
		at := slices.IndexFunc(f.stored, catalog.Path{Field: f.table.Fields[field].ID}.Equal)
		same = append(same, call(vector.BoolType, op, own.Ref(), f.columns[at].Ref()))
	}
	tests, _ := plan.Partition(f.tests, f.safe)
	wrap(f.scan, func(scan *plan.Node) *plan.Node {
		return joinOf(plan.Semi, scan, f.pushConditions(filter(source, tests)), same...)
	})
	return node
}
