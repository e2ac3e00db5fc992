package cost

import (
	"math/bits"
	"slices"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
)

// MaxRelations is the most relations that one Graph holds.
const MaxRelations = 64

// Set is a set of a Graph's relations, one bit each.
type Set uint64

// Only returns the set of one relation.
func Only(relation int) Set { return 1 << relation }

// First returns the lowest relation in s.
func (s Set) First() int { return bits.TrailingZeros64(uint64(s)) }

// Size counts the relations in s.
func (s Set) Size() int { return bits.OnesCount64(uint64(s)) }

// Has reports whether s holds all of other.
func (s Set) Has(other Set) bool { return other&^s == 0 }

func (s Set) all(yield func(int) bool) {
	for ; s != 0 && yield(s.First()); s &= s - 1 {
	}
}

// Graph is joins that may run in any order.
type Graph struct {
	Relations []Relation
	Classes   [][]plan.Column // columns of inner relations that must all be equal
	Edges     []Edge          // every other condition
}

// Relation is one input of a Graph. Unless its Join is nil, it is dependent: the
// right side of that join, which may run as soon as its conditions have their columns.
type Relation struct {
	Node *plan.Node
	Join *plan.Join
}

// Edge is a condition that holds above the joins of the relations that it reads.
type Edge struct {
	Condition   *expr.Expr
	Reads       Set
	Selectivity float64
}

// Owner returns the relation that yields a column.
func (g *Graph) Owner(id expr.ColumnID) int {
	return slices.IndexFunc(g.Relations, func(r Relation) bool {
		return Position(r.Node, id) >= 0 || (r.Join != nil && r.Join.Mark == id)
	})
}

// Reads returns the relations whose columns e reads.
func (g *Graph) Reads(e *expr.Expr) Set {
	if e.Column != 0 {
		return Only(g.Owner(e.Column))
	}
	var set Set
	for _, arg := range e.Args {
		set |= g.Reads(arg)
	}
	return set
}

// Nodes returns the node of each relation.
func (g *Graph) Nodes() []*plan.Node {
	nodes := make([]*plan.Node, len(g.Relations))
	for i, relation := range g.Relations {
		nodes[i] = relation.Node
	}
	return nodes
}

// Tree is an order of joins. A leaf has one relation, and no Build or Probe.
type Tree struct {
	Set          Set
	Build, Probe *Tree
	Rows         float64

	cost      float64
	width     float64
	near      Set  // the relations that share a condition with one of Set
	dependent bool // a leaf that is the right side of its own join
	placed    int  // the class by which rows lie on nodes, or -1
	flows     []flow
}

// flow is how a Tree holds the values of one class. Its zero value means not at all.
type flow struct {
	domain, distinct float64
	avoidable        float64 // the part of the tree's cost that shrinks with a filter on the class
}

// class is columns along which key filters travel.
type class struct {
	columns []expr.ColumnID
	equal   Set // the relations that the class itself joins
	keyed   Set // dependent relations that have a key on it
	domain  float64
}

// dependency is what the search knows of a dependent relation.
type dependency struct {
	needs Set
	kind  plan.JoinKind
	match match
}

// composite corrects the estimate for two relations that share several classes.
type composite struct {
	pair  Set
	boost float64
}

type edge struct {
	Edge
	operands [2]Set // if it is a comparison
}

func (m *Model) newSearch(g *Graph) *search {
	s := &search{model: m, graph: g, dependencies: make([]dependency, len(g.Relations))}
	for i, relation := range g.Relations {
		s.leaves = append(s.leaves, &Tree{Set: Only(i), Rows: relation.Node.Rows, width: width(relation.Node), dependent: relation.Join != nil, placed: -1})
	}
	for _, members := range g.Classes {
		c := class{columns: plan.IDs(members)}
		for _, id := range c.columns {
			c.equal |= Only(g.Owner(id))
		}
		s.classes = append(s.classes, c)
		s.link(c.equal)
	}
	for _, given := range g.Edges {
		e := edge{Edge: given}
		if IsEquality(e.Condition) || IsRange(e.Condition) {
			e.operands = [2]Set{g.Reads(e.Condition.Args[0]), g.Reads(e.Condition.Args[1])}
		}
		s.edges = append(s.edges, e)
		s.link(e.Reads)
	}
	for i, relation := range g.Relations {
		if relation.Join != nil {
			s.addDependency(i)
		}
	}
	s.findComposites(s.describeLeaves())
	return s
}

func (s *search) link(set Set) {
	for relation := range set.all {
		s.leaves[relation].near |= set
	}
}

func (s *search) addDependency(index int) {
	relation, nodes := s.graph.Relations[index], s.graph.Nodes()
	var reads Set
	var keys []keyPair
	var residual []*expr.Expr
	for _, condition := range relation.Join.Conditions {
		reads |= s.graph.Reads(condition)
		left, right, ok := Sides(condition, func(id expr.ColumnID) bool { return Position(relation.Node, id) < 0 })
		if !ok || !IsEquality(condition) {
			residual = append(residual, condition)
			continue
		}
		keys = append(keys, keyPair{s.model.computed(left, nodes), s.model.computed(right, nodes)})
		if left.Column == 0 || right.Column == 0 {
			continue
		}
		at := slices.IndexFunc(s.classes, func(c class) bool { return slices.Contains(c.columns, left.Column) })
		if at < 0 {
			at, s.classes = len(s.classes), append(s.classes, class{columns: []expr.ColumnID{left.Column}})
		}
		s.classes[at].columns = append(s.classes[at].columns, right.Column)
		s.classes[at].keyed |= Only(index)
	}
	s.dependencies[index] = dependency{
		needs: reads &^ Only(index), kind: relation.Join.Kind,
		match: newMatch(keys, relation.Node.Rows, s.model.Selectivity(residual, nodes...)),
	}
	s.link(reads | Only(index))
}

// describeLeaves fills in the leaves' flows, and returns each relation's column of each class.
func (s *search) describeLeaves() [][]Column {
	columns := make([][]Column, len(s.leaves))
	for i, leaf := range s.leaves {
		leaf.flows, columns[i] = make([]flow, len(s.classes)), make([]Column, len(s.classes))
	}
	for c := range s.classes {
		for _, id := range s.classes[c].columns {
			owner := s.graph.Owner(id)
			node, leaf := s.graph.Relations[owner].Node, s.leaves[owner]
			column := s.model.Column(id, node)
			columns[owner][c] = column
			leaf.flows[c] = flow{domain: column.Domain, distinct: column.Distinct, avoidable: s.model.avoidable(node, id)}
			leaf.cost = max(leaf.cost, leaf.flows[c].avoidable)
			s.classes[c].domain = max(s.classes[c].domain, column.Domain)
			if column.Placed {
				leaf.placed = c
			}
		}
	}
	return columns
}

func (s *search) findComposites(columns [][]Column) {
	var keys []keyPair
	for a := range s.leaves {
		for b := range (s.leaves[a].near & (Only(a) - 1)).all {
			pair, independent := Only(a)|Only(b), 1.0
			keys = keys[:0]
			for c := range s.classes {
				if s.classes[c].equal.Has(pair) {
					keys = append(keys, keyPair{columns[a][c], columns[b][c]})
					independent = bounded(independent * max(columns[a][c].Domain, columns[b][c].Domain))
				}
			}
			if len(keys) > 1 {
				s.composites = append(s.composites, composite{pair, independent / combinations(keys)})
			}
		}
	}
}
