package catalog_test

import (
	"testing"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/catalog/catalogtest"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

// merged stages the merges that a table calls for. The blocks have the right sizes, and only zeros.
func merged(t *testing.T, c *catalog.Catalog, table *catalog.Table) (change *catalog.Change, rows int) {
	t.Helper()
	groups, _, err := catalogtest.Snapshot(t, c).Mergeable(t.Context(), table, 1<<16, 1<<30)
	must(t, err)
	var blocks []*vector.Batch
	var retired []catalog.BlockID
	for _, group := range groups {
		before := rows
		for _, b := range group {
			rows, retired = rows+b.Rows(), append(retired, b.ID)
		}
		blocks = append(blocks, batchOf(ints(make([]int64, rows-before)...)))
	}
	change = stage(t, c, catalog.Compact, table, table.Schema, blocks...)
	change.Retired = retired
	return change, rows
}

func TestMergesRewriteEachRowOnceAClass(t *testing.T) {
	c, schema := catalogtest.Open(t, catalogtest.KV(t)), schemaOf([]int{0}, vector.BigIntType)
	var table *catalog.Table
	rewritten := 0
	for range 64 {
		table = commit(t, c, stage(t, c, catalog.Append, table, schema, batchOf(ints(0))))
		for change, rows := merged(t, c, table); rows > 0; change, rows = merged(t, c, table) {
			table, rewritten = commit(t, c, change), rewritten+rows
		}
	}
	if table.Blocks != 1 || table.Rows != 64 || rewritten != 3*64 || table.Sketches[0].Rows != 64 {
		t.Errorf("%d blocks hold %d rows, %d were rewritten and %d sketched", table.Blocks, table.Rows, rewritten, table.Sketches[0].Rows)
	}
}

func TestMergesGiveWayOnlyToClaims(t *testing.T) {
	c, schema, row := catalogtest.Open(t, catalogtest.KV(t)), schemaOf([]int{0}, vector.BigIntType), batchOf(ints(0))
	table := commit(t, c, stage(t, c, catalog.Create, nil, schema, row, row, row, row))
	merge, _ := merged(t, c, table)
	before, after := stage(t, c, catalog.Append, table, schema, row), stage(t, c, catalog.Append, table, schema, row)
	abandoned := catalogtest.Snapshot(t, c).BeginWrite()
	must(t, c.Claim(t.Context(), before.Write.ID, table.ID))
	must(t, c.Claim(t.Context(), abandoned.ID, table.ID))
	commit(t, c, before)
	if err := c.Commit(t.Context(), merge); err == nil || fault.From(err).Code != fault.Conflict {
		t.Fatalf("a merge of a claimed table gave %v", err)
	}
	must(t, c.Abandon(t.Context(), abandoned.ID))
	commit(t, c, merge)
	if table = commit(t, c, after); table.Blocks != 3 || table.Rows != 6 {
		t.Errorf("%d blocks hold %d rows", table.Blocks, table.Rows)
	}
}

func TestMergeThatLosesRowsIsRefused(t *testing.T) {
	c, schema, row := catalogtest.Open(t, catalogtest.KV(t)), schemaOf([]int{0}, vector.BigIntType), batchOf(ints(0))
	merge, _ := merged(t, c, commit(t, c, stage(t, c, catalog.Create, nil, schema, row, row, row, row)))
	merge.Added = nil
	if err := c.Commit(t.Context(), merge); err == nil || fault.From(err).Code != fault.Internal {
		t.Errorf("got %v", err)
	}
}
