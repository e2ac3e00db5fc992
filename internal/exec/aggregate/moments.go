package aggregate

import (
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

// moments merges by Chan's formula, which stays accurate where sums of squares cancel.
type moments struct{ n, mean, m2 []float64 }

func (m *moments) add(arg *vector.Vector, groups rowGroups) error {
	m.n, m.mean, m.m2 = grown(m.n, groups.count), grown(m.mean, groups.count), grown(m.m2, groups.count)
	n, mean, m2 := arg.Children[0].Floats, arg.Children[1], arg.Children[2].Floats
	for row, id := range groups.ids {
		if arg.IsNull(row) || mean.IsNull(row) {
			continue
		}
		delta, share := mean.Floats[row]-m.mean[id], n[row]/(m.n[id]+n[row])
		m.m2[id] += m2[row] + m.n[id]*share*delta*delta
		m.mean[id] += delta * share
		m.n[id] += n[row]
	}
	return nil
}

func (m *moments) result() *vector.Vector {
	result := &vector.Vector{Type: plan.MomentsType, Len: len(m.n)}
	for _, values := range [][]float64{m.n, m.mean, m.m2} {
		result.Children = append(result.Children, &vector.Vector{Type: vector.DoubleType, Len: len(values), Floats: values})
	}
	for id, n := range m.n {
		if n == 0 {
			result.NullMask()[id] = true
		}
	}
	return result
}

func (m *moments) reset()       { m.n, m.mean, m.m2 = m.n[:0], m.mean[:0], m.m2[:0] }
func (m *moments) bytes() int64 { return 24 * int64(len(m.n)) }
