package catalog_test

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/catalog/catalogtest"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

var oneInt = schemaOf(nil, vector.BigIntType)

func TestAppendsThroughManyNodesAllCount(t *testing.T) {
	store := catalogtest.KV(t)
	var nodes sync.WaitGroup
	for range 4 {
		c := catalogtest.Open(t, store)
		var changes []*catalog.Change
		for range 40 { // all made before the table exists, and enough to fill a page
			changes = append(changes, stage(t, c, catalog.Append, nil, oneInt, batchOf(ints(1, 2))))
		}
		nodes.Go(func() {
			for _, change := range changes {
				if err := c.Commit(t.Context(), change); err != nil {
					t.Error(err)
				}
			}
		})
	}
	nodes.Wait()
	table := catalogtest.Table(t, catalogtest.Open(t, store), "t")
	if found := survey(t, table, nil); table.Rows != 320 || len(found.Blocks) != 160 {
		t.Errorf("got %d rows in %d blocks", table.Rows, len(found.Blocks))
	}
}

func TestRacingChanges(t *testing.T) {
	store := catalogtest.KV(t)
	first, second := catalogtest.Open(t, store), catalogtest.Open(t, store)
	change := func(c *catalog.Catalog, base *catalog.Table, kind string) *catalog.Change {
		action := map[string]catalog.Action{
			"append": catalog.Append, "add column": catalog.Modify, "convert": catalog.Append, "delete": catalog.Modify, "upsert": catalog.Merge,
			"replace": catalog.Replace, "analyze": catalog.Rebuild, "rename": catalog.Rename, "drop": catalog.Drop, "create": catalog.Create,
		}[kind]
		change := stage(t, c, action, base, base.Clone(), batchOf(ints(7)))
		switch kind {
		case "delete":
			change.Added, change.Retired = nil, []catalog.BlockID{survey(t, base, nil).Blocks[0].ID}
		case "add column":
			change.Added = nil
			change.Schema.Add(catalog.Field{Name: "extra", Type: vector.TextType})
		case "convert":
			change.Schema.Fields[0].Era++
		case "rename":
			change.Name = "u"
		}
		return change
	}
	const conflict = -1
	for _, test := range []struct {
		first, second string
		rows          int64
	}{
		{"append", "append", 4}, {"append", "delete", 1}, {"delete", "append", 1}, {"append", "replace", 1},
		{"add column", "append", 3}, {"append", "add column", 3}, {"rename", "append", 3}, {"append", "rename", 3},
		{"delete", "delete", conflict}, {"replace", "append", conflict}, {"replace", "delete", conflict}, {"drop", "append", conflict},
		{"append", "upsert", conflict}, {"append", "analyze", conflict}, {"append", "create", conflict},
		{"add column", "delete", conflict}, {"append", "convert", conflict}, {"convert", "append", conflict},
	} {
		base := commit(t, first, stage(t, first, catalog.Create, nil, oneInt, batchOf(ints(1, 2))))
		late := change(second, catalogtest.Table(t, second, "t"), test.second)
		must(t, first.Commit(t.Context(), change(first, base, test.first)))
		err := second.Commit(t.Context(), late)
		rows := int64(0)
		for _, name := range catalogtest.Snapshot(t, first).Names() {
			table := catalogtest.Table(t, first, name)
			rows += table.Rows
			must(t, first.Commit(t.Context(), change(first, table, "drop")))
		}
		if err != nil && fault.From(err).Code == fault.Conflict {
			rows, err = conflict, nil
		}
		if rows != test.rows || err != nil {
			t.Errorf("%s, then %s: %d rows, %v; want %d", test.first, test.second, rows, err, test.rows)
		}
	}
}

func TestUniqueKeyIsProvenOrDenied(t *testing.T) {
	c := catalogtest.Open(t, catalogtest.KV(t))
	schema := schemaOf([]int{0}, vector.BigIntType)
	for name, test := range map[string]struct {
		commits [][]*vector.Vector
		unique  bool
	}{
		"apart":             {[][]*vector.Vector{{ints(1, 2), ints(5, 6)}, {ints(3, 4)}}, true},
		"within a block":    {[][]*vector.Vector{{ints(1, 2, 2)}}, false},
		"across blocks":     {[][]*vector.Vector{{ints(1, 2), ints(2, 3)}}, false},
		"across commits":    {[][]*vector.Vector{{ints(1, 5, 9)}, {ints(5)}}, false},
		"not made up for":   {[][]*vector.Vector{{ints(1, 1)}, {ints(5)}}, false},
		"with a NULL":       {[][]*vector.Vector{{vector.Of(vector.BigIntType, vector.NullValue)}}, false},
		"hidden by sorting": {[][]*vector.Vector{{ints(1, 2, 1)}}, false},
	} {
		table := commit(t, c, stage(t, c, catalog.Replace, nil, schema))
		for _, columns := range test.commits {
			var blocks []*vector.Batch
			for _, column := range columns {
				blocks = append(blocks, batchOf(column))
			}
			change := stage(t, c, catalog.Append, table, schema, blocks...)
			for i := range change.Added {
				change.Added[i].ID.Shard = 0
			}
			table = commit(t, c, change)
		}
		if table.UniqueKey != test.unique {
			t.Errorf("%s: UniqueKey is %v", name, table.UniqueKey)
		}
	}
}

func TestLostReplyCommitsOnce(t *testing.T) {
	store := &watched{Store: catalogtest.KV(t)}
	c := catalogtest.Open(t, store)
	store.aroundSwap = func(swap func() (bool, error)) (bool, error) {
		_, err := swap()
		return false, errors.Join(err, errors.New("no reply"))
	}
	if table := commit(t, c, stage(t, c, catalog.Append, nil, oneInt, batchOf(ints(1)))); table.Rows != 1 {
		t.Errorf("got %d rows", table.Rows)
	}
}

// A swap that is still on its way is no failure, even if the next attempt meets one.
func TestALateSwapIsNotCalledAFailure(t *testing.T) {
	store := &watched{Store: catalogtest.KV(t)}
	c := catalogtest.Open(t, store)
	store.aroundSwap = func(func() (bool, error)) (bool, error) {
		store.refusePuts.Store(true)
		return false, errors.New("no reply")
	}
	err := c.Commit(t.Context(), stage(t, c, catalog.Append, nil, oneInt, batchOf(ints(1))))
	if err == nil || !strings.Contains(err.Error(), "may or may not") {
		t.Errorf("got %v", err)
	}
}

func TestFencedWriteNeverCommits(t *testing.T) {
	c := catalogtest.Open(t, catalogtest.KV(t))
	fenced, bystander := stage(t, c, catalog.Append, nil, oneInt), stage(t, c, catalog.Append, nil, oneInt)
	for id := range catalog.WriteID(300) {
		must(t, c.Abandon(t.Context(), id))
	}
	must(t, c.Fence(t.Context(), []catalog.WriteID{fenced.Write.ID}))
	commit(t, c, bystander)
	for _, when := range []string{"at once", "when the fence is forgotten"} {
		if err := c.Commit(t.Context(), fenced); err == nil {
			t.Fatalf("it committed %s", when)
		}
		others := make([]catalog.WriteID, 300)
		for i := range others {
			others[i] = catalogtest.Snapshot(t, c).BeginWrite().ID
		}
		must(t, c.Fence(t.Context(), others))
	}
}

func manyBlocks(n int) []*vector.Batch {
	blocks := make([]*vector.Batch, n)
	for i := range blocks {
		blocks[i] = batchOf(ints(int64(i)), ints(int64(i)))
	}
	return blocks
}

func TestSweepSparesWhatIsOrWillBeUsed(t *testing.T) {
	store := &watched{Store: catalogtest.KV(t)}
	c, sweeper := catalogtest.Open(t, store), catalogtest.Open(t, store.Store)
	schema := schemaOf([]int{0}, vector.BigIntType, vector.BigIntType)
	sweep := func() {
		for _, later := range []time.Duration{0, 2 * time.Hour} {
			must(t, sweeper.Sweep(t.Context(), catalogtest.Snapshot(t, sweeper), time.Now().Add(later)))
		}
	}
	commit(t, c, stage(t, c, catalog.Create, nil, schema, manyBlocks(300)...))
	store.aroundSwap = func(swap func() (bool, error)) (bool, error) { // the commit stalls with its objects stored
		sweep()
		return swap()
	}
	commit(t, c, stage(t, c, catalog.Replace, nil, schema, manyBlocks(200)...))
	sweep()
	names, err := store.List(t.Context())
	must(t, err)
	if found := survey(t, catalogtest.Table(t, catalogtest.Open(t, store), "t"), nil); len(found.Blocks) != 200 || len(names) != 4 {
		t.Errorf("%d blocks are left, in %v; want a directory, a table and two pages", len(found.Blocks), names)
	}
}

func TestHundredThousandBlocks(t *testing.T) {
	const blocks = 100_000
	store := &watched{Store: catalogtest.KV(t)}
	writer := catalogtest.Open(t, store)
	schema := schemaOf([]int{0}, vector.BigIntType, vector.BigIntType)
	table := commit(t, writer, stage(t, writer, catalog.Create, nil, schema, manyBlocks(blocks)...))
	if size := store.largest.Load(); size > 100<<10 || table.Blocks != blocks || !table.UniqueKey {
		t.Errorf("the largest record has %d bytes; the table has %d blocks, and UniqueKey is %v", size, table.Blocks, table.UniqueKey)
	}

	reader := catalogtest.Open(t, store)
	costs := func(what string, most int64, run func(*catalog.Table) bool) {
		store.gets.Store(0)
		if ok := run(catalogtest.Table(t, reader, "t")); !ok || store.gets.Load() > most {
			t.Errorf("%s: right: %v, with %d records read; want at most %d", what, ok, store.gets.Load(), most)
		}
	}
	costs("a sum", 1, func(table *catalog.Table) bool {
		return survey(t, table, nil, catalog.Aggregate{Func: catalog.Sum}).Answers[0].Value.Int == blocks*(blocks-1)/2
	})
	lookUp := func(table *catalog.Table) bool {
		return len(survey(t, table, []catalog.Predicate{where(0, catalog.In, 54321)}).Blocks) == 1
	}
	costs("a lookup", 6, lookUp)
	costs("the lookup again", 0, lookUp)

	store.putBytes.Store(0)
	change := stage(t, writer, catalog.Modify, table, schema, batchOf(ints(blocks), ints(0)))
	change.Retired = []catalog.BlockID{survey(t, table, []catalog.Predicate{where(0, catalog.In, 7)}).Blocks[0].ID}
	if table = commit(t, writer, change); store.putBytes.Load() > 150<<10 || len(survey(t, table, nil).Blocks) != blocks {
		t.Errorf("changing one block wrote %d bytes and left %d blocks", store.putBytes.Load(), table.Blocks)
	}
}

func TestOpenOutlastsASwapThatLosesToNothing(t *testing.T) {
	store := &watched{Store: catalogtest.KV(t)}
	store.aroundSwap = func(func() (bool, error)) (bool, error) { return false, nil }
	if first, second := catalogtest.Open(t, store).ID(), catalogtest.Open(t, store).ID(); first == "" || first != second {
		t.Errorf("two nodes opened catalogs %q and %q", first, second)
	}
}
