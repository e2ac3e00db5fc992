package exec

import "github.com/joinbus/joinbus/internal/vector"

// batchElements bounds the list elements that a join or an unnest copies into one
// column of a batch. Repeating a row copies its lists, where it only shares its strings.
const batchElements = 1 << 18

// fitting returns how many of the given rows of some columns go into one batch: all, or at least one.
func fitting(columns []*vector.Vector, rows []int32) int {
	for _, column := range columns {
		if column.Children == nil {
			continue
		}
		total := 0
		for i, row := range rows {
			if total += elementsIn(column, row, row+1); total > batchElements {
				rows = rows[:i+1]
				break
			}
		}
	}
	return len(rows)
}

// elementsIn counts the list elements, at any depth, in rows [from, to).
func elementsIn(v *vector.Vector, from, to int32) (count int) {
	if v.Type.Kind == vector.List {
		from, to = v.Offsets[from], v.Offsets[to]
		count = int(to - from)
	}
	for _, child := range v.Children {
		count += elementsIn(child, from, to)
	}
	return count
}
