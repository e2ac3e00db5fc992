package catalog

import (
	"cmp"
	"context"
	"slices"
)

// keySpan is the range of the first key field in one block.
type keySpan struct {
	shard     int
	low, high datum
}

// staysUnique reports whether it is proven that the added blocks hold no key
// twice, and none that t, less the retired blocks, holds. Equal keys share a
// shard, so it is enough that each shard's blocks have distinct keys and do not overlap.
func (t *Table) staysUnique(ctx context.Context, schema *Schema, added []Block, retired []BlockID) (bool, error) {
	if len(schema.Key) == 0 || t.Rows > 0 && !t.UniqueKey {
		return false, nil
	}
	if len(added) == 0 {
		return true, nil
	}
	field := &schema.Fields[schema.Key[0]]
	var spans []keySpan
	note := func(block *Block) bool {
		s := block.Summary.of(field)
		spans = append(spans, keySpan{block.ID.Shard, s.Min, s.Max})
		return block.DistinctKeys && s.has(bounded)
	}
	shards := make([]bool, t.Shards)
	for i := range added {
		if shards[added[i].ID.Shard] = true; !note(&added[i]) {
			return false, nil
		}
	}
	low := slices.MinFunc(spans, func(a, b keySpan) int { return compare(a.low, b.low) }).low
	high := slices.MaxFunc(spans, func(a, b keySpan) int { return compare(a.high, b.high) }).high
	near := surveyor{table: t, considered: shards, ordinals: make([]int, t.Shards), conditions: []condition{
		{field: field, notNull: true, low: limit{set: true, value: low}, high: limit{set: true, value: high}},
	}}
	if err := near.list(ctx, &t.Manifest); err != nil {
		return false, err
	}
	gone := setOf(retired)
	for _, old := range near.Blocks {
		if !gone[old.ID] && !note(old.Block) {
			return false, nil
		}
	}
	slices.SortFunc(spans, func(a, b keySpan) int { return cmp.Or(cmp.Compare(a.shard, b.shard), compare(a.low, b.low)) })
	for i := 1; i < len(spans); i++ {
		if spans[i-1].shard == spans[i].shard && compare(spans[i-1].high, spans[i].low) >= 0 {
			return false, nil
		}
	}
	return true, nil
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
