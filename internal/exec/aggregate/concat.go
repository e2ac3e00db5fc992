package aggregate

import (
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/joinstate"
)

// concat keeps every list with its group, and orders them by group at the end.
type concat struct {
	lists  *vector.Vector
	owners []int32
	groups int
	size   int64
}

func (c *concat) add(arg *vector.Vector, groups rowGroups) error {
	var rows []int32
	for row, id := range groups.ids {
		if !arg.IsNull(row) {
			rows, c.owners = append(rows, int32(row)), append(c.owners, id)
		}
	}
	c.lists.AppendRows(arg, rows)
	c.groups = groups.count
	c.size += c.lists.TailBytes(len(rows))
	return nil
}

func (c *concat) result() *vector.Vector {
	var byGroup joinstate.Splitter
	byGroup.Split(c.owners, c.groups)
	joined := vector.New(c.lists.Type)
	joined.Reset(c.groups)
	var elements []int32
	for group := range c.groups {
		for _, row := range byGroup.Rows(group) {
			for element := c.lists.Offsets[row]; element < c.lists.Offsets[row+1]; element++ {
				elements = append(elements, element)
			}
		}
		if len(byGroup.Rows(group)) == 0 {
			joined.NullMask()[group] = true
		}
		joined.Offsets[group+1] = int32(len(elements))
	}
	joined.Children[0].AppendRows(c.lists.Children[0], elements)
	return joined
}

func (c *concat) reset() {
	c.lists.Reset(0)
	c.owners, c.groups, c.size = c.owners[:0], 0, 0
}

// bytes counts the lists twice, since result copies them.
func (c *concat) bytes() int64 { return 2*c.size + 8*int64(len(c.owners)) }
