package catalog

import (
	"cmp"
	"context"
	"slices"
)

const (
	pageBlocks = 128 // the most blocks in a manifest
	pageFanout = 32  // the pages of one level that are folded into one of the next
)

// manifest lists blocks: those under Pages, in order, and then its own. A
// table's record holds the root, and the pages below are immutable objects, so
// a commit writes, and a query reads, only the pages that concern it.
type manifest struct {
	Pages  []pageRef
	Blocks []Block // by shard
}

// pageRef describes a page well enough that most surveys need not read it.
type pageRef struct {
	Name    string
	Level   int
	Blocks  []int // for each shard, how many it lists
	Summary summary
}

func (m *manifest) describe(schema *Schema, shards int) pageRef {
	ref := pageRef{Blocks: make([]int, shards), Summary: emptySummary(schema.Fields)}
	for i := range m.Pages {
		ref.Level = max(ref.Level, m.Pages[i].Level+1)
		ref.Summary.add(schema.Fields, &m.Pages[i].Summary)
		for shard, blocks := range m.Pages[i].Blocks {
			ref.Blocks[shard] += blocks
		}
	}
	for i := range m.Blocks {
		ref.Summary.add(schema.Fields, &m.Blocks[i].Summary)
		ref.Blocks[m.Blocks[i].ID.Shard]++
	}
	return ref
}

func byShard(blocks ...[]Block) []Block {
	sorted := slices.Concat(blocks...)
	slices.SortStableFunc(sorted, func(a, b Block) int { return cmp.Compare(a.ID.Shard, b.ID.Shard) })
	return sorted
}

// editor derives manifests, and queues the pages that they need.
type editor struct {
	*batch
	schema *Schema
	shards int
}

func (e editor) save(page *manifest) pageRef {
	ref := page.describe(e.schema, e.shards)
	ref.Name = objectName(pageObject, newID())
	queue(e.batch, ref.Name, page)
	return ref
}

// paginate returns a manifest of the blocks, which are sorted by shard.
func (e editor) paginate(blocks []Block) manifest {
	if len(blocks) < pageBlocks {
		return manifest{Blocks: blocks}
	}
	var m manifest
	for leaf := range slices.Chunk(blocks, pageBlocks) {
		m.Pages = e.push(m.Pages, e.save(&manifest{Blocks: leaf}))
	}
	return m
}

// push appends a page, and then folds the last pages for as long as that many are of its level or lower.
func (e editor) push(pages []pageRef, ref pageRef) []pageRef {
	pages = append(pages, ref)
	for len(pages) >= pageFanout {
		first := len(pages) - pageFanout
		if pages[first].Level > pages[len(pages)-1].Level {
			break
		}
		pages = append(pages[:first], e.save(&manifest{Pages: slices.Clone(pages[first:])}))
	}
	return pages
}

func (e editor) join(a, b *manifest) manifest {
	tail := e.paginate(byShard(a.Blocks, b.Blocks))
	joined := manifest{Pages: slices.Clone(a.Pages), Blocks: tail.Blocks}
	for _, ref := range slices.Concat(b.Pages, tail.Pages) {
		joined.Pages = e.push(joined.Pages, ref)
	}
	return joined
}

// without returns m less the retired blocks, and takes those that it finds out of the set.
func (e editor) without(ctx context.Context, m *manifest, retired map[BlockID]bool, shards map[int]bool) (*manifest, error) {
	wanted := len(retired)
	rest := &manifest{Blocks: slices.DeleteFunc(slices.Clone(m.Blocks), func(b Block) bool {
		found := retired[b.ID]
		delete(retired, b.ID)
		return found
	})}
	for _, ref := range m.Pages {
		concerned := false
		for shard := range shards {
			concerned = concerned || ref.Blocks[shard] > 0
		}
		if concerned && len(retired) > 0 {
			page, err := e.catalog.page(ctx, ref.Name)
			if err != nil {
				return nil, err
			}
			switch edited, err := e.without(ctx, page, retired, shards); {
			case err != nil:
				return nil, err
			case len(edited.Pages)+len(edited.Blocks) == 0:
				continue
			case edited != page:
				ref = e.save(edited)
			}
		}
		rest.Pages = append(rest.Pages, ref)
	}
	if len(retired) == wanted {
		return m, nil
	}
	return rest, nil
}
