package rewrite

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/plan/cost"
	"github.com/joinbus/joinbus/internal/plan/explain"
)

var update = flag.Bool("update", false, "rewrite the plans in testdata")

func outline(q *plan.Query) string { return strings.Join(explain.Outline(q), "\n") }

// TestPlans reads cases that blank lines divide: a query, its plan as bound, and its plan as optimised.
func TestPlans(t *testing.T) {
	const before, after = "\n---- before\n", "\n---- after\n"
	tables := openShop(t)
	for _, path := range must(filepath.Glob("testdata/*.txt")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want := string(must(os.ReadFile(path)))
			var cases []string
			for given := range strings.SplitSeq(strings.TrimSpace(want), "\n\n") {
				query, _, _ := strings.Cut(given, before)
				optimised := tables.optimize(t, query, Options{Nodes: 1})
				checkColumns(t, query, optimised)
				cases = append(cases, query+before+outline(tables.bind(query))+after+outline(optimised)+"\n")
			}
			got := strings.Join(cases, "\n")
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("plans differ (-want +got); run with -update to accept them:\n%s", diff)
			}
		})
	}
}

// checkColumns holds that every node has an estimate, gets each column that it reads, and yields none that goes unread.
func checkColumns(t *testing.T, query string, q *plan.Query) {
	for _, node := range q.Nodes() {
		if node.Rows < 1 {
			t.Errorf("%s: a node has no estimate", query)
		}
		read := slices.DeleteFunc(columnsRead(node), func(id expr.ColumnID) bool { return id == 0 })
		for _, id := range read {
			if cost.Holder(node, id) == nil {
				t.Errorf("%s: no input has column %d", query, id)
			}
		}
		for _, input := range node.Inputs {
			if node.Union == nil && input.Aggregate == nil && !containsAll(append(plan.IDs(node.Columns), read...), plan.IDs(input.Columns)) {
				t.Errorf("%s: nothing reads some of %v", query, input.Columns)
			}
		}
	}
}

var (
	eightTables = []string{"items", "orders", "customers", "regions r1", "products", "stock", "regions r2", "customers c2"}
	eightWhere  = ` WHERE item_order = order_id AND customer = customers.customer_id AND customers.region = r1.region_id
		AND product = product_id AND stock_product = product AND stock_depot = depot AND held = c2.customer_id
		AND c2.region = r2.region_id AND r1.area = 'a3' AND weight < 7 AND day BETWEEN 30 AND 90 GROUP BY r2.area`
)

func eightWay(tables []string) string {
	return "SELECT r2.area, sum(amount) FROM " + strings.Join(tables, ", ") + eightWhere
}

func TestOrderOfFromDoesNotMatter(t *testing.T) {
	tables, random := openShop(t), rand.New(rand.NewPCG(1, 1))
	shape := func(from []string, nodes int) (scans []string) {
		for _, node := range tables.optimize(t, eightWay(from), Options{Nodes: nodes}).Nodes() {
			if node.Scan != nil {
				scans = append(scans, node.Scan.Table.Name)
			} else if node.Join != nil {
				scans = append(scans, fmt.Sprintf("%.0f", node.Rows))
			}
		}
		return scans
	}
	for trial := range 40 {
		from, nodes := slices.Clone(eightTables), 1+2*(trial%2)
		random.Shuffle(len(from), func(i, j int) { from[i], from[j] = from[j], from[i] })
		if got, want := shape(from, nodes), shape(eightTables, nodes); !slices.Equal(got, want) {
			t.Errorf("%v on %d nodes: got %v, want %v", from, nodes, got, want)
		}
	}
}

func TestEstimates(t *testing.T) {
	tables := openShop(t)
	for from, want := range map[string]float64{
		"orders WHERE day >= 100 AND day < 130":                                                             15000 * 30 / 365.0,
		"orders WHERE coupon IS NULL":                                                                       7500,
		"customers WHERE tier IN ('t1', 't2') AND region <> 3":                                              475,
		"items JOIN orders ON item_order = order_id WHERE day < 73":                                         12000,
		"items JOIN stock ON stock_product = product AND stock_depot = depot":                               60000,
		"(SELECT product FROM items JOIN products ON product = product_id AND weight = 3 GROUP BY 1) g":     40,
		"customers WHERE customer_id IN (SELECT customer FROM orders WHERE day = 5)":                        40,
		"customers LEFT JOIN orders ON customer = customer_id AND day = 5":                                  1000,
		"regions a, regions b WHERE (a.area = 'a1' AND b.area = 'a2') OR (a.area = 'a2' AND b.area = 'a1')": 2,
	} {
		if got := tables.optimize(t, "SELECT * FROM "+from, Options{}).Root.Rows; got < want/1.3 || got > want*1.3 {
			t.Errorf("%s: estimated %.0f rows, want about %.0f", from, got, want)
		}
	}
}

func TestStatisticsCanBeTurnedOff(t *testing.T) {
	tables := openShop(t)
	for _, off := range []bool{false, true} {
		options := Options{NoStatistics: off}
		answered := tables.optimize(t, "SELECT count(*) FROM orders", options).Root.Values != nil
		pruned := len(tables.optimize(t, "SELECT day FROM orders WHERE day = 3", options).Root.Scan.Prune) == 1
		proven := tables.optimize(t, "SELECT DISTINCT order_id FROM orders", options).Root.Scan != nil
		if answered == off || pruned == off || proven == off {
			t.Errorf("NoStatistics %v: answered %v, pruned %v, proven unique %v", off, answered, pruned, proven)
		}
	}
}

func TestUnusedMembersAreNotRead(t *testing.T) {
	const part = "struct(code integer, label text)"
	tables := openShop(t)
	for query, want := range map[string]string{
		"SELECT (spec).main.code FROM kits":                                             "struct(main struct(code integer))",
		"SELECT (spec).main FROM kits WHERE 3 = ANY ((spec).spares.code)":               "struct(main " + part + ", spares struct(code integer)[])",
		"SELECT 1 FROM kits k, unnest(k.spec.spares) s":                                 "struct(spares struct(code integer)[])",
		"SELECT s.label FROM kits k, unnest(k.spec.spares) s":                           "struct(spares struct(label text)[])",
		"SELECT k.spec.main.label FROM kits k JOIN items ON product = k.spec.main.code": "struct(main " + part + ")",
		"SELECT (spec).spares[1].label, (spec).spares[2:3].label FROM kits":             "struct(spares struct(label text)[])",
		"SELECT cardinality((spec).spares) FROM kits WHERE (spec).main IS NOT NULL":     "struct(main struct(code integer), spares struct(code integer)[])",
		"SELECT (spec).main.code FROM kits ORDER BY spec":                               "struct(main " + part + ", spares " + part + "[])",
	} {
		for _, node := range tables.optimize(t, query, Options{}).Nodes() {
			if node.Scan != nil && node.Scan.Table.Name == "kits" && node.Scan.Reads[0].Type.String() != want {
				t.Errorf("%s: reads %s, want %s", query, node.Scan.Reads[0].Type, want)
			}
		}
	}
}

func TestJoinsOnElementsHaveKeysInAnyOrder(t *testing.T) {
	tables, random := openShop(t), rand.New(rand.NewPCG(1, 1))
	for where, lateral := range map[string]string{
		"r.area = ANY (p.tags) AND c.tier = ANY (p.tags)":            "",
		"r.area = ANY (p.tags) AND c.region = p.product_id":          "",
		"c.tier = ANY (p.tags) AND r.region_id = c.customer_id":      "",
		"p.tags @> ARRAY[r.area] AND c.region = r.region_id":         "",
		"p.tags && ARRAY[r.area, 'x'] AND c.customer_id = p.weight":  "",
		"p.tags && ARRAY[r.area, 'x'] AND p.tags && ARRAY[c.tier]":   "",
		"tag = r.area AND c.region = r.region_id":                    ", unnest(p.tags) tag",
		"tag = r.area AND n = c.region AND other = r.area || c.tier": ", unnest(p.tags) WITH ORDINALITY u (tag, n), unnest(p.tags) other",
	} {
		for range 12 {
			from := []string{"products p", "regions r", "customers c"}
			random.Shuffle(len(from), func(i, j int) { from[i], from[j] = from[j], from[i] })
			query := "SELECT brand, name FROM " + strings.Join(from, ", ") + lateral + " WHERE " + where
			q := tables.optimize(t, query, Options{Nodes: 1})
			checkColumns(t, query, q)
			if slices.ContainsFunc(q.Nodes(), func(node *plan.Node) bool { return node.Join != nil && len(node.Join.Keys) == 0 }) {
				t.Errorf("%s tests all pairs:\n%s", query, outline(q))
				break
			}
		}
	}
}

// A stream may lose a message between two scans, and so its rows have no lasting address.
func TestMembershipScansAStreamOnce(t *testing.T) {
	tables := openShop(t)
	for _, on := range []string{"area = ANY (tags)", "tags && ARRAY[area]"} {
		q := tables.bind("SELECT brand, area FROM products LEFT JOIN regions ON " + on)
		isStream := func(node *plan.Node) bool { return node.Scan != nil && node.Scan.Table.Name == "products" }
		streams, _ := plan.Partition(q.Nodes(), isStream)
		streams[0].Scan.Table.Source = &plan.Source{}
		if err := Optimize(t.Context(), q, Options{Nodes: 1}); err != nil {
			t.Fatal(err)
		}
		if streams, _ = plan.Partition(q.Nodes(), isStream); len(streams) != 1 {
			t.Errorf("%s scans it %d times", on, len(streams))
		}
	}
}

func chainOf(tables int) string {
	query := "SELECT t0.day FROM orders t0"
	for i := 1; i < tables; i++ {
		query += fmt.Sprintf(" JOIN orders t%d ON t%d.customer = t%d.order_id", i, i, i-1)
	}
	return query
}

func TestLongChainsKeepTheirKeys(t *testing.T) {
	tables := openShop(t)
	for _, length := range []int{12, 13, 64, 65, 150} {
		q, joins := tables.optimize(t, chainOf(length), Options{Nodes: 3}), 0
		checkColumns(t, fmt.Sprint(length), q)
		for _, node := range q.Nodes() {
			if node.Join != nil && len(node.Join.Keys) == 1 {
				joins++
			}
		}
		if joins != length-1 {
			t.Errorf("%d tables have %d joins with a key", length, joins)
		}
	}
}

func TestNestedSubqueriesDoNotDoubleACondition(t *testing.T) {
	query := "SELECT day::float8 a FROM orders"
	for range 40 {
		query = "SELECT least(a, a) a FROM (" + query + ") t"
	}
	for _, node := range openShop(t).optimize(t, "SELECT 1 FROM ("+query+") t WHERE a > 1", Options{}).Nodes() {
		for _, condition := range conditionsOf(node) {
			if size := len(condition.String()); size > 10_000 {
				t.Errorf("a condition grew to %d bytes", size)
			}
		}
	}
}

func BenchmarkOptimize(b *testing.B) {
	tables := openShop(b)
	for name, query := range map[string]string{
		"two":    "SELECT brand, count(*), sum(amount) FROM items JOIN products ON product = product_id WHERE weight = 17 GROUP BY brand",
		"eight":  eightWay(eightTables),
		"twelve": chainOf(12),
		"sixty":  chainOf(60),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				q := tables.bind(query)
				b.StartTimer()
				if err := Optimize(b.Context(), q, Options{Nodes: 3}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
