package joinstate

import "github.com/joinbus/joinbus/internal/vector"

// memoLimit is the most key combinations that a memo covers.
const memoLimit = 1 << 14

// memo remembers the group of each combination of dictionary codes and small
// integers, so that only the first row of a combination is hashed.
type memo struct {
	domains []domain
	groups  []int32 // by combination: the group, plus one

	combinations, misses, missIDs, fresh []int32
	missKeys                             *vector.Batch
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
	m.combinations = vector.Sized(m.combinations, n)
	combinations := m.combinations
	for k, d := range m.domains {
		switch {
		case k == 0 && d.dict != nil:
			copy(combinations, keys[k].Codes)
		case d.dict != nil:
			addDigit(combinations, keys[k].Codes, 0, d.size)
		default: // a factor of 0 starts afresh
			addDigit(combinations, keys[k].Ints, d.min, d.size*int32(min(k, 1)))
		}
	}
	if !m.recall(g.ids) {
		m.learn(g, keys)
		m.recall(g.ids)
	}
	return true
}

func addDigit[T int32 | int64](numbers []int32, digits []T, zero T, base int32) {
	for row, digit := range digits[:len(numbers)] {
		numbers[row] = numbers[row]*base + int32(digit-zero)
	}
}

// recall looks up each row's group, and reports whether all were known.
func (m *memo) recall(ids []int32) bool {
	groups, all := m.groups, int32(0)
	ids = ids[:len(m.combinations)]
	for row, combination := range m.combinations {
		id := groups[combination] - 1
		ids[row] = id
		all |= id
	}
	return all >= 0
}

// learn hashes the first row of each new combination.
func (m *memo) learn(g *Groups, keys []*vector.Vector) {
	m.misses = m.misses[:0]
	for row, combination := range m.combinations {
		if m.groups[combination] == 0 {
			m.groups[combination] = none
			m.misses = append(m.misses, int32(row))
		}
	}
	if m.missKeys == nil {
		m.missKeys = g.Keys.Slice(0, 0).Clone()
	}
	m.missKeys.Gather(&vector.Batch{Columns: keys}, m.misses)
	m.missIDs = vector.Sized(m.missIDs, len(m.misses))
	m.fresh = g.assignHashed(m.missKeys.Columns, m.missIDs, m.fresh[:0])
	for i, row := range m.misses {
		m.groups[m.combinations[row]] = m.missIDs[i] + 1
	}
	for _, miss := range m.fresh {
		g.fresh = append(g.fresh, m.misses[miss])
	}
}
