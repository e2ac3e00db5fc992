package plan

import "github.com/joinbus/joinbus/internal/expr"

// Query is what the coordinator sends to every node.
type Query struct {
	Root   *Node
	Shared []*Node // trees that Shared nodes read; each may read earlier ones
	// LastColumn is the highest column ID in use.
	LastColumn expr.ColumnID

	Strategy          Strategy
	FalsePositiveRate float64
	Profile           bool // record each node's rows and time, for EXPLAIN ANALYZE
}

// NewID returns an unused column ID.
func (q *Query) NewID() expr.ColumnID {
	q.LastColumn++
	return q.LastColumn
}

// Nodes lists every node, parents first. A node's position here identifies it across the cluster.
func (q *Query) Nodes() []*Node {
	var nodes []*Node
	var visit func(*Node)
	visit = func(node *Node) {
		nodes = append(nodes, node)
		for _, input := range node.Inputs {
			visit(input)
		}
	}
	visit(q.Root)
	for _, shared := range q.Shared {
		visit(shared)
	}
	return nodes
}

// Strategy is how a join brings matching rows together.
type Strategy string

// The strategies. Users may ask for any of the first five.
const (
	Auto         Strategy = "auto"
	Broadcast    Strategy = "broadcast"
	Shuffle      Strategy = "shuffle"
	BloomShuffle Strategy = "bloom-shuffle"
	TwoRound     Strategy = "two-round"
	CoLocated    Strategy = "co-located"
)
