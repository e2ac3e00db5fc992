package aggregate

import (
	"slices"

	"github.com/joinbus/joinbus/internal/vector"
)

// count is a group's rows less its NULLs, so a column with no NULLs costs nothing.
type count struct {
	rows  *[]int64
	nulls []int64
}

var ones = slices.Repeat([]int64{1}, vector.BatchRows)

func countRows(counts []int64, ids []int32) {
	if len(counts) == 1 {
		counts[0] += int64(len(ids))
		return
	}
	addByGroup(counts, ones, ids)
}

func (c *count) add(arg *vector.Vector, groups rowGroups) error {
	if arg.Nulls != nil {
		c.nulls = grown(c.nulls, groups.count)
		for row, id := range groups.ids {
			c.nulls[id] += int64(vector.Bit(arg.Nulls[row]))
		}
	}
	return nil
}

func (c *count) result() *vector.Vector {
	counts := *c.rows
	if len(c.nulls) > 0 {
		counts = slices.Clone(counts)
		for id, nulls := range c.nulls {
			counts[id] -= nulls
		}
	}
	return &vector.Vector{Type: vector.BigIntType, Len: len(counts), Ints: counts}
}

func (c *count) reset()       { *c.rows, c.nulls = (*c.rows)[:0], c.nulls[:0] }
func (c *count) bytes() int64 { return 8 * int64(len(*c.rows)+len(c.nulls)) }
