package catalog_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/catalog/catalogtest"
	"github.com/joinbus/joinbus/internal/vector"
)

const shards = 8

var must = catalogtest.Must

func schemaOf(key []int, types ...vector.Type) catalog.Schema {
	schema := catalog.Schema{Key: key}
	for i, t := range types {
		schema.Add(catalog.Field{Name: string(rune('a' + i)), Type: t})
	}
	return schema
}

func ints(values ...int64) *vector.Vector {
	return &vector.Vector{Type: vector.BigIntType, Len: len(values), Ints: values}
}

func batchOf(columns ...*vector.Vector) *vector.Batch {
	return &vector.Batch{Len: columns[0].Len, Columns: columns}
}

// stage returns a change to table "t" that adds each batch as a block of the shard of its first row.
func stage(t testing.TB, c *catalog.Catalog, action catalog.Action, base *catalog.Table, schema catalog.Schema, blocks ...*vector.Batch) *catalog.Change {
	t.Helper()
	change := &catalog.Change{Write: catalogtest.Snapshot(t, c).BeginWrite(), Action: action, Name: "t", Base: base, Schema: schema, Shards: shards}
	meter := catalog.NewMeter(&schema)
	for _, rows := range blocks {
		id := catalog.BlockID{Shard: shardOf(&schema, rows, 0), Write: change.Write.ID, Serial: rand.Uint64()}
		change.Added = append(change.Added, meter.Measure(id, rows, 1))
	}
	var err error
	change.Sketches, err = meter.Sketches()
	must(t, err)
	return change
}

func shardOf(schema *catalog.Schema, rows *vector.Batch, row int) int {
	var keys []*vector.Vector
	for _, field := range schema.Key {
		keys = append(keys, rows.Columns[field].Slice(row, row+1))
	}
	return vector.Shard(vector.Hash(keys, 1, nil)[0], shards)
}

func commit(t testing.TB, c *catalog.Catalog, change *catalog.Change) *catalog.Table {
	t.Helper()
	must(t, c.Commit(t.Context(), change))
	return catalogtest.Table(t, c, change.Name)
}

func survey(t testing.TB, table *catalog.Table, predicates []catalog.Predicate, aggregates ...catalog.Aggregate) catalog.Findings {
	t.Helper()
	found, err := table.Survey(t.Context(), catalog.Question{Predicates: predicates, Aggregates: aggregates})
	must(t, err)
	return found
}

func where(field int, test catalog.Test, value int64) catalog.Predicate {
	return catalog.Predicate{Field: field, Test: test, Values: []vector.Value{{Int: value}}}
}

// watched counts what passes to a real store, and can meddle with swaps.
type watched struct {
	catalog.Store
	gets, putBytes, largest atomic.Int64
	refusePuts              atomic.Bool
	aroundSwap              func(swap func() (bool, error)) (bool, error)
}

func (w *watched) Get(ctx context.Context, name string) ([]byte, error) {
	w.gets.Add(1)
	return w.Store.Get(ctx, name)
}

func (w *watched) Put(ctx context.Context, name string, value []byte) error {
	if w.refusePuts.Load() {
		return errors.New("refused")
	}
	w.putBytes.Add(int64(len(value)))
	for size := int64(len(value)); size > w.largest.Load(); {
		w.largest.Store(size)
	}
	return w.Store.Put(ctx, name, value)
}

func (w *watched) Swap(ctx context.Context, value []byte, revision uint64) (bool, error) {
	swap := func() (bool, error) { return w.Store.Swap(ctx, value, revision) }
	around := w.aroundSwap
	if around == nil {
		return swap()
	}
	w.aroundSwap = nil
	return around(swap)
}
