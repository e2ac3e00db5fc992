package rewrite

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/catalog/catalogtest"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/bind"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type field struct {
	name  string
	kind  vector.Type
	value func(row int) vector.Value
}

func number(name string, value func(row int) int) field {
	return field{name, vector.IntegerType, func(row int) vector.Value {
		return vector.Value{Int: int64(value(row)), Null: value(row) < 0}
	}}
}

func text(name string, values int) field {
	return field{name, vector.TextType, func(row int) vector.Value { return vector.Value{Text: fmt.Sprint(name[:1], row%values)} }}
}

// shop is the tables that the tests plan over, with real statistics. Each is keyed by its first field.
type shop map[string]*catalog.Table

func openShop(t testing.TB) shop {
	tables, cat := shop{}, catalogtest.Open(t, catalogtest.KV(t))
	serial := func(row int) int { return row }
	below := func(name string, limit int) field {
		return number(name, func(row int) int { return rand.New(rand.NewPCG(uint64(row), uint64(limit))).IntN(limit) })
	}
	add := func(name string, rows int, fields ...field) {
		schema, batch := catalog.Schema{Key: []int{0}}, &vector.Batch{Len: rows}
		for _, f := range fields {
			schema.Add(catalog.Field{Name: f.name, Type: f.kind})
			column := vector.New(f.kind)
			for row := range rows {
				column.AppendValue(f.value(row))
			}
			batch.Columns = append(batch.Columns, column)
		}
		meter, write := catalog.NewMeter(&schema), catalogtest.Snapshot(t, cat).BeginWrite()
		block := meter.Measure(catalog.BlockID{Write: write.ID}, batch, 1)
		change := &catalog.Change{Write: write, Name: name, Schema: schema, Shards: 1, Added: []catalog.Block{block}, Sketches: must(meter.Sketches())}
		catalogtest.Must(t, cat.Commit(t.Context(), change))
		tables[name] = catalogtest.Table(t, cat, name)
	}
	add("regions", 20, number("region_id", serial), text("area", 20))
	add("customers", 1000, number("customer_id", serial), below("region", 20), text("name", 1000), text("tier", 4))
	add("orders", 15000, number("order_id", serial), below("customer", 1000), below("day", 365), text("note", 15000),
		number("coupon", func(row int) int { return row%10 - 5 }))
	add("products", 2000, number("product_id", serial), below("weight", 50), text("brand", 25),
		field{"tags", vector.ListOf(vector.TextType), func(int) vector.Value { return vector.Value{Items: []vector.Value{{Text: "a1"}}} }})
	add("items", 60000, number("item_order", func(row int) int { return row / 4 }), below("product", 2000),
		number("depot", func(row int) int { return (rand.New(rand.NewPCG(uint64(row), 2000)).IntN(2000) + row%2) % 100 }), below("amount", 30))
	part := vector.StructOf(vector.Field{Name: "code", Type: vector.IntegerType}, vector.Field{Name: "label", Type: vector.TextType})
	add("kits", 10, number("kit_id", serial), field{"spec", vector.StructOf(
		vector.Field{Name: "main", Type: part}, vector.Field{Name: "spares", Type: vector.ListOf(part)},
	), func(int) vector.Value { return vector.NullValue }})
	add("stock", 4000, number("stock_product", func(row int) int { return row / 2 }),
		number("stock_depot", func(row int) int { return (row/2 + row%2) % 100 }), below("held", 500))
	return tables
}

func (s shop) bind(query string) *plan.Query {
	lookup := func(name sql.Name) (plan.Table, error) {
		return plan.Table{Name: name.Text, Key: []int{0}, Meta: s[name.Text]}, nil
	}
	return must(bind.Query(bind.Env{Table: lookup}, must(sql.Parse(query))[0].(*sql.Query)))
}

func (s shop) optimize(t testing.TB, query string, options Options) *plan.Query {
	q := s.bind(query)
	if err := Optimize(t.Context(), q, options); err != nil {
		t.Fatal(err)
	}
	return q
}
