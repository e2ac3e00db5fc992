package cost

import (
	"math"
	"slices"
)

// exhaustiveRelations is the most relations for which every order is tried. The work triples with each one.
const exhaustiveRelations = 12

type search struct {
	model        *Model
	graph        *Graph
	leaves       []*Tree
	classes      []class
	edges        []edge
	dependencies []dependency // by relation
	composites   []composite
}

// Order returns the cheapest tree of joins that it finds, bushy ones included.
func (m *Model) Order(g *Graph) *Tree {
	s := m.newSearch(g)
	if len(s.leaves) > exhaustiveRelations {
		return s.greedy(s.leaves)
	}
	return s.greedy(s.exhaustive())
}

// exhaustive finds the best tree for every connected set of relations, from small
// sets to large, and returns the largest trees that cover the graph: one, if it is connected.
func (s *search) exhaustive() []*Tree {
	best := make([]*Tree, 1<<len(s.leaves))
	for set := Set(1); int(set) < len(best); set++ {
		lowest := Only(set.First())
		if set == lowest {
			best[set] = s.leaves[set.First()]
			continue
		}
		cheapest := step{cost: math.Inf(1)}
		for part := set ^ lowest; part != 0; part = (part - 1) & (set ^ lowest) {
			a, b := best[part], best[set^part]
			if a == nil || b == nil || a.near&b.Set == 0 || !s.legal(a, b) {
				continue
			}
			if candidate := s.cheaperWay(a, b); candidate.cost < cheapest.cost {
				cheapest = candidate
			}
		}
		if cheapest.build != nil {
			best[set] = s.grow(cheapest)
		}
	}
	var cover []*Tree
	for left := Set(len(best) - 1); left != 0; {
		var largest *Tree
		for part := left; part != 0; part = (part - 1) & left {
			if best[part] != nil && (largest == nil || part.Size() > largest.Set.Size()) {
				largest = best[part]
			}
		}
		cover, left = append(cover, largest), left^largest.Set
	}
	return cover
}

// greedy joins the two trees that give the fewest rows, connected ones first, until one is left.
func (s *search) greedy(trees []*Tree) *Tree {
	trees = slices.Clone(trees)
	for len(trees) > 1 {
		var chosen step
		chosenConnected := false
		for i, a := range trees {
			for _, b := range trees[:i] {
				connected := a.near&b.Set != 0
				if (chosenConnected && !connected) || !s.legal(a, b) {
					continue
				}
				candidate := s.cheaperWay(a, b)
				if chosen.build == nil || connected != chosenConnected || candidate.rows < chosen.rows ||
					(candidate.rows == chosen.rows && candidate.cost < chosen.cost) {
					chosen, chosenConnected = candidate, connected
				}
			}
		}
		trees = slices.DeleteFunc(trees, func(t *Tree) bool { return t == chosen.build || t == chosen.probe })
		trees = append(trees, s.grow(chosen))
	}
	return trees[0]
}

func (s *search) legal(a, b *Tree) bool {
	if a.dependent {
		a, b = b, a
	}
	return !a.dependent && (!b.dependent || a.Set.Has(s.dependencies[b.Set.First()].needs))
}
