// Package circuit cuts a query's plan into the steps of a standing join, and
// holds the rows that last from one step to the next. Each step is a small plan
// for the batch operators: a join meets the new rows and only those kept rows
// that share a key with them. It knows no network and no clock.
//
//	stream ── Path ──┐                 a Path filters, projects and
//	                 Window ── Path    enriches from Lookups
//	stream ── Path ──┘
//
// The last column of the rows between steps is their origin: the sequence of the message that they came from.
package circuit

import (
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/rewrite"
	"github.com/joinbus/joinbus/internal/plan/strategy"
	"github.com/joinbus/joinbus/internal/vector"
)

// Circuit is a standing join's plan.
type Circuit struct {
	Fields []vector.Field // of the result
	// Streams has one input whose path yields the result, or the left and right of Interval.
	Streams  []*Input
	Interval *Interval
	After    Path // from the interval's rows to the result
	Lookups  []*Lookup
	// Mirrors are the buckets that the queries of Lookups read, as their given batches. Each has a Bucket and no keys.
	Mirrors []*Lookup
}

// Input is a stream or a bucket, and what becomes of its messages.
type Input struct {
	Table plan.Table
	Reads []int // the fields that Path takes, before the origin
	Path  Path
}

// Lookup is the side of a join that reads no stream. Exactly one of Bucket and Query is set.
type Lookup struct {
	// Bucket yields the rows of each of a bucket's entries by itself.
	Bucket *Input
	// Query yields all the rows. It has not been optimized.
	Query *plan.Query

	types    []vector.Type
	keys     []int
	nullSafe []bool
}

// cutter holds the state of New.
type cutter struct {
	*Circuit
	query    *plan.Query
	arrivals []expr.ColumnID
}

// New takes over a bound query. It refuses one whose state could grow without end.
func New(q *plan.Query) (*Circuit, error) {
	c := &cutter{Circuit: &Circuit{}, query: q}
	if slices.ContainsFunc(q.Shared, c.endless) {
		return nil, fault.New(fault.Unsupported, "a standing join cannot use a stream's rows twice, as a WITH query that is read twice "+
			"or a subquery that is run for each row does; write a join, and name the stream again")
	}
	if !c.endless(q.Root) {
		return nil, fault.New(fault.Invalid, "a standing join needs a stream, written stream.NAME, and this query reads none")
	}
	rewrite.Standing(q, c.endless)
	if !c.endless(q.Root) {
		return nil, fault.New(fault.Invalid, "the query's conditions can never be true, so the standing join would yield nothing")
	}
	for _, column := range q.Root.Columns {
		c.Fields = append(c.Fields, vector.Field{Name: column.Name, Type: column.Type})
	}
	result, err := c.cut(q.Root)
	if err != nil {
		return nil, err
	}
	result.close()
	for i, shared := range q.Shared {
		q.Shared[i] = c.mirror(shared)
	}
	for _, lookup := range c.Lookups {
		if lookup.Query != nil {
			lookup.Query.LastColumn = q.LastColumn
		}
	}
	return c.Circuit, nil
}

func (c *cutter) endless(node *plan.Node) bool {
	return scans(node, false) || slices.ContainsFunc(node.Inputs, c.endless)
}

// scans reports whether a node is the scan of a bucket, or else of a stream.
func scans(node *plan.Node, bucket bool) bool {
	return node.Scan != nil && node.Scan.Table.Source != nil && node.Scan.Table.Source.Bucket == bucket
}

// tail is the end of a path that is being made: a tree that has not yet become a stage.
type tail struct {
	path   *Path
	tree   *plan.Node
	lookup int   // that the tree joins, or none
	keys   []int // of the tree's first input, for that join
}

const none = -1

func given(number int, columns []plan.Column) *plan.Node {
	return &plan.Node{Inbound: &plan.Inbound{Given: number}, Columns: columns}
}

// stepQuery asks for no key filters, which a step's few rows would not repay.
func stepQuery(root *plan.Node) *plan.Query { return &plan.Query{Root: root, Strategy: plan.Broadcast} }

func (t *tail) origin() plan.Column { return t.tree.Columns[len(t.tree.Columns)-1] }

// close makes the tree a stage, and starts a new one on its rows.
func (t *tail) close() {
	if t.tree.Inbound == nil {
		*t.path = append(*t.path, stage{stepQuery(t.tree), t.lookup, t.keys})
	}
	t.tree, t.lookup = given(1, t.tree.Columns), none
}

// add puts a copy of an operator on the tree, and passes the origin through it.
func (t *tail) add(node plan.Node, others ...*plan.Node) {
	origin := t.origin()
	node.Inputs, node.Columns = append([]*plan.Node{t.tree}, others...), append(slices.Clip(node.Columns), origin)
	if node.Project != nil {
		node.Project = &plan.Project{Exprs: append(slices.Clip(node.Project.Exprs), origin.Ref())}
	}
	t.tree = &node
}

func (c *cutter) newColumn(t vector.Type) plan.Column {
	return plan.Column{ID: c.query.NewID(), Type: t}
}

func (c *cutter) cut(node *plan.Node) (*tail, error) {
	switch {
	case node.Scan != nil:
		input := &Input{}
		c.Streams = append(c.Streams, input)
		return c.read(node, input), nil
	case node.Join != nil && c.endless(node.Inputs[0]) && c.endless(node.Inputs[1]):
		return c.window(node)
	case node.Join != nil:
		return c.enrich(node)
	case byRow(node):
		t, err := c.cut(node.Inputs[0])
		if err == nil {
			t.add(*node)
		}
		return t, err
	case node.Union != nil:
		return nil, fault.New(fault.Unsupported, "a standing join cannot put a stream in a UNION; make one join for each part")
	case node.Limit != nil:
		return nil, fault.New(fault.Unsupported, "a standing join has no last row, so its stream cannot have a LIMIT or an OFFSET")
	case node.Sort != nil:
		return nil, unbounded("ORDER BY would have to keep every row of the stream")
	case node.Window != nil:
		return nil, unbounded("a window function would have to keep every row of the stream")
	default:
		return nil, unbounded("GROUP BY, DISTINCT, an aggregate or a subquery used as a value would have to keep every group of the stream")
	}
}

func unbounded(reason string) error {
	return fault.New(fault.Invalid, "the standing join's state could grow without end: %s", reason)
}

// byRow reports whether an operator needs to see only one row at a time.
func byRow(node *plan.Node) bool {
	return node.Filter != nil || node.Project != nil || node.Unnest != nil
}

func (c *cutter) read(node *plan.Node, input *Input) *tail {
	scan := node.Scan
	input.Table = scan.Table
	var columns []plan.Column
	for _, read := range scan.Reads {
		columns, input.Reads = append(columns, read.Column), append(input.Reads, read.Field)
		if read.Field == len(scan.Table.Source.Fields)+plan.TimeField {
			c.arrivals = append(c.arrivals, read.ID)
		}
	}
	t := &tail{path: &input.Path, tree: given(1, append(columns, c.newColumn(vector.BigIntType))), lookup: none}
	switch {
	case len(scan.Conditions) > 0:
		t.add(plan.Node{Filter: &plan.Filter{Conditions: scan.Conditions}, Columns: node.Columns})
	case !slices.Equal(plan.IDs(columns), plan.IDs(node.Columns)):
		t.add(projection(node.Columns))
	}
	return t
}

func projection(columns []plan.Column) plan.Node {
	node := plan.Node{Project: &plan.Project{}, Columns: slices.Clip(columns)}
	for _, column := range columns {
		node.Project.Exprs = append(node.Project.Exprs, column.Ref())
	}
	return node
}

// keysOf returns where the keys of one side of a join are among that side's columns, and which match NULL.
func keysOf(node *plan.Node, side int) (keys []int, nullSafe []bool) {
	for i, id := range strategy.KeyColumns(node.Join, side) {
		keys, nullSafe = append(keys, slices.Index(plan.IDs(node.Inputs[side].Columns), id)), append(nullSafe, node.Join.Keys[i].NullSafe)
	}
	return keys, nullSafe
}

func (c *cutter) enrich(node *plan.Node) (*tail, error) {
	if !c.endless(node.Inputs[0]) || node.Join.Kind == plan.Full {
		return nil, unbounded("whether a row of a table or a bucket has a match in a stream is never settled; put the stream on the left of the join")
	}
	t, err := c.cut(node.Inputs[0])
	if err != nil {
		return nil, err
	}
	t.close()
	side, columns := node.Inputs[1], node.Inputs[1].Columns
	lookup := &Lookup{Bucket: &Input{}}
	if entries := c.entries(side, lookup.Bucket); entries != nil {
		columns = entries.tree.Columns
		entries.close()
	} else {
		lookup.Bucket, lookup.Query = nil, &plan.Query{Root: c.mirror(side), Shared: c.query.Shared}
	}
	lookup.types = plan.Types(columns)
	lookup.keys, lookup.nullSafe = keysOf(node, strategy.Right)
	t.keys, _ = keysOf(node, strategy.Left)
	t.lookup, c.Lookups = len(c.Lookups), append(c.Lookups, lookup)
	t.add(*node, given(2, columns))
	return t, nil
}

// entries returns nil unless a tree makes its rows from each entry of a bucket by itself.
func (c *cutter) entries(node *plan.Node, input *Input) *tail {
	if scans(node, true) {
		return c.read(node, input)
	}
	if !byRow(node) {
		return nil
	}
	t := c.entries(node.Inputs[0], input)
	if t != nil {
		t.add(*node)
	}
	return t
}

// mirror returns a tree in which given batches stand for the buckets.
func (c *cutter) mirror(node *plan.Node) *plan.Node {
	input := &Input{}
	entries := c.entries(node, input)
	if entries == nil {
		for i, below := range node.Inputs {
			node.Inputs[i] = c.mirror(below)
		}
		return node
	}
	entries.close()
	c.Mirrors = append(c.Mirrors, &Lookup{Bucket: input, types: plan.Types(entries.tree.Columns)})
	rows := projection(node.Columns)
	rows.Inputs = []*plan.Node{given(len(c.Mirrors), entries.tree.Columns)}
	return &rows
}
