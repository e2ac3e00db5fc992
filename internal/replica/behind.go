package replica

import (
	"context"
	"slices"
)

// Behind reports whether the node holds a shard of which it lacks blocks that
// another has. What no live node has is not counted, since waiting would not bring it.
func (s *Steward) Behind(ctx context.Context) bool {
	a := s.Ring()
	all := s.inventories(ctx, a)
	own, known := all[s.config.Name]
	return !known || slices.ContainsFunc(own.Lacking, func(shard int) bool {
		holders := a.Replicas[shard]
		return slices.Contains(holders, s.config.Name) && slices.ContainsFunc(holders, func(node string) bool {
			other, answered := all[node]
			return answered && !slices.Contains(other.Lacking, shard)
		})
	})
}
