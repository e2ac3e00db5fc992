package joinstate

import "github.com/joinbus/joinbus/internal/vector"

// memoLimit is the most key combinations that a memo covers.
const memoLimit = 1 << 14

// memo remembers the group of each combination of dictionary codes and small
// integers, so that only the first row of a combination is hashed.
type memo struct {
	domains []domain
	groups  []int32 // by combination: the group, plus one

	misses, missIDs, fresh []int32
	missKeys               *vector.Batch
}

// domain is the values that one key column can take.
type domain struct {
	dict *vector.Dict
	min  int64
	size int32
}

func domainOf(key *vector.Vector) domain {
	switch {
	case key.Nulls != nil:
	case key.Dict != nil && len(key.Dict.Values) <= memoLimit:
		return domain{dict: key.Dict, size: int32(len(key.Dict.Values))}
	case key.Narrow() && key.Type.Kind != vector.Interval:
		bounds := key.Bounds
		if !bounds.Known {
			bounds = vector.MinMax(key.Ints)
		}
		if span := uint64(bounds.Max - bounds.Min); span < memoLimit {
			return domain{min: bounds.Min, size: int32(span + 1)}
		}
	}
	return domain{}
}

// prepare fits the memo to a batch, or reports that its keys are too varied.
func (m *memo) prepare(keys []*vector.Vector) bool {
	same := len(m.domains) == len(keys)
	m.domains = vector.Sized(m.domains, len(keys))
	combinations := 1
	for k, key := range keys {
		d := domainOf(key)
		if combinations *= int(d.size); combinations == 0 || combinations > memoLimit {
			m.domains = m.domains[:0]
			return false
		}
		same = same && d == m.domains[k]
		m.domains[k] = d
	}
	if !same {
		m.groups = vector.Sized(m.groups, combinations)
		clear(m.groups)
	}
	return true
}

// assign does the work of Groups.Assign if it can.
func (m *memo) assign(g *Groups, keys []*vector.Vector, n int) bool {
	if !m.prepare(keys) {
		return false
	}
	ids := g.ids[:n]
	clear(ids)
	for k, d := range m.domains {
		if d.dict != nil {
			for row, code := range keys[k].Codes[:n] {
				ids[row] = ids[row]*d.size + code
			}
		} else {
			for row, value := range keys[k].Ints[:n] {
				ids[row] = ids[row]*d.size + int32(value-d.min)
			}
		}
	}
	groups := m.groups
	m.misses = m.misses[:0]
	for row, combination := range ids {
		if groups[combination] == 0 {
			groups[combination] = none
			m.misses = append(m.misses, int32(row))
		}
	}
	if len(m.misses) > 0 {
		m.learn(g, keys)
	}
	for row, combination := range ids {
		ids[row] = groups[combination] - 1
	}
	return true
}

// learn hashes the first row of each new combination.
func (m *memo) learn(g *Groups, keys []*vector.Vector) {
	if m.missKeys == nil {
		m.missKeys = g.Keys.Slice(0, 0).Clone()
	}
	m.missKeys.Gather(&vector.Batch{Columns: keys}, m.misses)
	m.missIDs = vector.Sized(m.missIDs, len(m.misses))
	m.fresh = g.assignHashed(m.missKeys.Columns, m.missIDs, m.fresh[:0])
	for i, row := range m.misses {
		m.groups[g.ids[row]] = m.missIDs[i] + 1
	}
	for _, miss := range m.fresh {
		g.fresh = append(g.fresh, m.misses[miss])
	}
}
