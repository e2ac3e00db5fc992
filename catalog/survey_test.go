package catalog_test

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/catalog/catalogtest"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// domain is a type and awkward values of it.
type domain struct {
	kind   vector.Type
	values []vector.Value
}

func domains(t *testing.T) []domain {
	long := strings.Repeat("warehouse-", 7)
	parsed := func(kind vector.Type, texts ...string) domain {
		d := domain{kind, []vector.Value{vector.NullValue}}
		for _, text := range texts {
			value, err := scalar.Parse(kind, text)
			must(t, err)
			d.values = append(d.values, value)
		}
		return d
	}
	text := domain{vector.BytesType, []vector.Value{vector.NullValue}}
	for _, s := range []string{"", "a", "ab", "abc", "b", "c", "w", long[:64], long, long + "7", long + "42", "\xff", strings.Repeat("\xff", 70)} {
		text.values = append(text.values, vector.Value{Text: s})
	}
	return []domain{
		parsed(vector.BigIntType, "-9223372036854775808", "-3", "0", "1", "2", "3", "4", "5", "6", "7", "9223372036854775807"),
		parsed(vector.DoubleType, "-Infinity", "-2.5", "-0.0", "0", "0.25", "1", "2", "3", "4", "8", "Infinity", "NaN"),
		parsed(vector.DecimalOf(38, 1), "-9e36", "-1e20", "-1.5", "0", "1", "2", "3", "4", "922337203685477580.8", "1e20", "9e36"),
		parsed(vector.IntervalType, "-1 day", "0 seconds", "24 hours", "1 day", "30 days", "1 month", "1 year"),
		text,
	}
}

func holds(p catalog.Predicate, kind vector.Type, value vector.Value) bool {
	if p.Test == catalog.IsNull || p.Test == catalog.IsNotNull || value.Null {
		return value.Null == (p.Test == catalog.IsNull)
	}
	return slices.ContainsFunc(p.Values, func(other vector.Value) bool {
		order := vector.CompareValues(kind, value, other)
		return !other.Null && map[catalog.Test]bool{
			catalog.In: order == 0, catalog.NotEqual: order != 0, catalog.Less: order < 0, catalog.LessEqual: order <= 0,
			catalog.Greater: order > 0, catalog.GreaterEqual: order >= 0, catalog.HasPrefix: strings.HasPrefix(value.Text, other.Text),
		}[p.Test]
	})
}

func (d domain) predicate(random *rand.Rand, field int) catalog.Predicate {
	p := catalog.Predicate{Field: field, Test: catalog.Test(random.IntN(int(catalog.IsNotNull) + 1))}
	count := 1
	switch {
	case p.Test == catalog.In, p.Test == catalog.HasPrefix && d.kind.Class() != vector.TextClass:
		p.Test, count = catalog.In, random.IntN(4)
	case p.Test >= catalog.IsNull:
		count = 0
	}
	for range count {
		p.Values = append(p.Values, d.values[random.IntN(len(d.values))])
	}
	return p
}

// column draws from a run of neighbouring values, so that some blocks match wholly and some not at all.
func (d domain) column(random *rand.Rand, rows int) *vector.Vector {
	run := d.values[random.IntN(len(d.values)):]
	run = run[:1+random.IntN(len(run))]
	v := vector.New(d.kind)
	for range rows {
		v.AppendValue(run[random.IntN(len(run))])
	}
	return v
}

func aggregate(f catalog.Func, kind vector.Type, values []vector.Value) vector.Value {
	present := slices.DeleteFunc(slices.Clone(values), func(v vector.Value) bool { return v.Null })
	slices.SortFunc(present, func(a, b vector.Value) int { return vector.CompareValues(kind, a, b) })
	switch {
	case f == catalog.CountRows:
		return vector.Value{Int: int64(len(values))}
	case f == catalog.Count:
		return vector.Value{Int: int64(len(present))}
	case len(present) == 0:
		return vector.NullValue
	case f == catalog.Min:
		return present[0]
	case f == catalog.Max:
		return present[len(present)-1]
	}
	var sum scalar.Int128
	var floats float64
	for _, value := range present {
		term := scalar.Join(value.High, value.Int)
		low, carry := bits.Add64(sum.Lo, term.Lo, 0) // wraps, so that only the total has to fit
		sum, floats = scalar.Int128{Hi: sum.Hi + term.Hi + int64(carry), Lo: low}, floats+value.Float
	}
	total := sum.Value()
	total.Float = floats
	return total
}

func TestSurveyAgreesWithTheRows(t *testing.T) {
	c, all := catalogtest.Open(t, catalogtest.KV(t)), domains(t)
	var pruned, answered int
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		fields := []domain{all[random.IntN(len(all))], all[random.IntN(len(all))]}
		schema := schemaOf([][]int{nil, {0}, {1, 0}}[seed%3], fields[0].kind, fields[1].kind)
		var blocks []*vector.Batch
		for range []int{1, 3, 3, 150}[seed%4] {
			n := 1 + random.IntN(30)
			rows, byShard := batchOf(fields[0].column(random, n), fields[1].column(random, n)), make([][]int32, shards)
			for row := range n {
				shard := shardOf(&schema, rows, row)
				byShard[shard] = append(byShard[shard], int32(row))
			}
			for _, picked := range slices.DeleteFunc(byShard, func(rows []int32) bool { return rows == nil }) {
				blocks = append(blocks, vector.NewBatch(schema.Types()))
				blocks[len(blocks)-1].Gather(rows, picked)
			}
		}
		change := stage(t, c, catalog.Replace, nil, schema, blocks...)
		table := commit(t, c, change)
		for range 40 {
			var predicates []catalog.Predicate
			for range random.IntN(4) {
				field := random.IntN(2)
				predicates = append(predicates, fields[field].predicate(random, field))
			}
			found := survey(t, table, predicates)
			listed := map[catalog.BlockID]bool{}
			for _, b := range found.Blocks {
				if again, err := table.Block(t.Context(), b.ID.Shard, b.Ordinal); err != nil || again.ID != b.ID {
					t.Fatalf("seed %d: the place of %v holds %v, %v", seed, b.ID, again, err)
				}
				listed[b.ID] = true
			}
			var matches []vector.Value
			for i, rows := range blocks {
				for row := range rows.Len {
					if slices.ContainsFunc(predicates, func(p catalog.Predicate) bool {
						return !holds(p, fields[p.Field].kind, rows.Columns[p.Field].Value(row))
					}) {
						continue
					}
					if matches = append(matches, rows.Columns[1].Value(row)); !listed[change.Added[i].ID] {
						t.Fatalf("seed %d: %+v pruned a block that matches", seed, predicates)
					}
				}
			}
			if share := table.Selectivity(predicates); !(share >= 0 && share <= 1) || found.Pruned+len(listed) != len(blocks) {
				t.Fatalf("seed %d: %+v has selectivity %v, and lists %d and prunes %d of %d blocks", seed, predicates, share, len(listed), found.Pruned, len(blocks))
			}
			pruned += found.Pruned
			for f := range catalog.Max + 1 {
				if answer := survey(t, table, predicates, catalog.Aggregate{Func: f, Field: 1}).Answers[0]; answer.Known {
					answered++
					got, want := answer.Value, aggregate(f, fields[1].kind, matches)
					if got.Null != want.Null || got.Int != want.Int || got.High != want.High || got.Text != want.Text || vector.CompareFloats(got.Float, want.Float) != 0 {
						t.Fatalf("seed %d: function %d where %+v is %+v, want %+v", seed, f, predicates, got, want)
					}
				}
			}
		}
	}
	if pruned < 10000 || answered < 3000 {
		t.Errorf("only %d blocks were pruned and %d aggregates answered", pruned, answered)
	}
}

func texts(values ...string) *vector.Batch {
	return batchOf(&vector.Vector{Type: vector.TextType, Len: len(values), Texts: values})
}

func TestOnlyExactStatisticsAnswer(t *testing.T) {
	c := catalogtest.Open(t, catalogtest.KV(t))
	long := strings.Repeat("warehouse-south-", 5)
	zeros := vector.Of(vector.DoubleType, vector.Value{Float: math.Copysign(0, -1)})
	for name, test := range map[string]struct {
		blocks             []*vector.Batch
		unmeasured         bool
		answers            bool
		absent             vector.Value
		blocksLeftToSearch int
	}{
		"short text":       {blocks: []*vector.Batch{texts("larch", "maple"), texts("alder", "yew")}, answers: true, absent: vector.Value{Text: "oak"}},
		"cut text":         {blocks: []*vector.Batch{texts(long+"0042", long+"0007")}, absent: vector.Value{Text: "x"}},
		"unmeasured block": {blocks: []*vector.Batch{texts("larch", "maple"), texts("alder", "yew")}, unmeasured: true, absent: vector.Value{Text: "z"}, blocksLeftToSearch: 1},
		"negative zero":    {blocks: []*vector.Batch{batchOf(zeros)}, absent: vector.Value{Float: 1}},
	} {
		change := stage(t, c, catalog.Replace, nil, schemaOf(nil, test.blocks[0].Columns[0].Type), test.blocks...)
		if test.unmeasured {
			change.Added[1].Summary.Fields = nil
		}
		table := commit(t, c, change)
		found := survey(t, table, nil, catalog.Aggregate{Func: catalog.Min}, catalog.Aggregate{Func: catalog.Max})
		if found.Answers[0].Known != test.answers || found.Answers[1].Known != test.answers || (len(found.Blocks) == 0) != test.answers {
			t.Errorf("%s: got %+v", name, found)
		}
		if left := survey(t, table, []catalog.Predicate{{Values: []vector.Value{test.absent}}}).Blocks; len(left) != test.blocksLeftToSearch {
			t.Errorf("%s: a search for an absent value reads %d blocks", name, len(left))
		}
	}
}

func TestEstimates(t *testing.T) {
	const rows, blockRows = 200_000, 20_000
	c := catalogtest.Open(t, catalogtest.KV(t))
	schema := schemaOf(nil, vector.BigIntType, vector.BigIntType, vector.TextType)
	var table *catalog.Table
	for first := 0; first < rows; first += 2 * blockRows { // in several commits, so that sketches merge
		all := vector.NewBatch(schema.Types())
		for all.Len = 0; all.Len < 2*blockRows; all.Len++ {
			i := int64(first + all.Len)
			all.Columns[0].AppendValue(vector.Value{Int: 1e15 + 3*i})
			all.Columns[1].AppendValue(vector.Value{Int: i % 1000 * (i % 2), Null: i%10 == 1})
			all.Columns[2].AppendValue(vector.Value{Text: []string{"PROMO ", "PLAIN ", "PLAIN ", "SMALL "}[i%4] + strconv.Itoa(int(i))})
		}
		table = commit(t, c, stage(t, c, catalog.Append, table, schema, all.Slice(0, blockRows), all.Slice(blockRows, all.Len)))
	}
	share := func(predicates ...catalog.Predicate) float64 { return table.Selectivity(predicates) }
	approx := survey(t, table, nil, catalog.Aggregate{Func: catalog.ApproxPercentile, Fraction: 0.9}, catalog.Aggregate{Func: catalog.ApproxCountDistinct, Field: 2})
	for name, test := range map[string]struct{ got, want, slack float64 }{
		"percentile":     {float64(approx.Answers[0].Value.Int - 1e15), 0.9 * 3 * rows, 0.02},
		"distinct text":  {float64(approx.Answers[1].Value.Int), rows, 0.04},
		"distinct ints":  {table.Distinct(1), 401, 0.02},
		"range":          {share(where(0, catalog.GreaterEqual, 1e15+rows), where(0, catalog.Less, 1e15+2*rows)), 1.0 / 3, 0.05},
		"narrow range":   {share(where(0, catalog.Greater, 1e15+rows), where(0, catalog.Less, 1e15+rows+300)), 100.0 / rows, 0.1},
		"frequent value": {share(where(1, catalog.In, 0)), 0.5, 0.05},
		"all but it":     {share(where(1, catalog.NotEqual, 0)), 0.4, 0.06},
		"rare value":     {share(where(1, catalog.In, 777)), 0.001, 0.3},
		"missing":        {share(catalog.Predicate{Field: 1, Test: catalog.IsNull}), 0.1, 0.001},
		"prefix":         {share(catalog.Predicate{Field: 2, Test: catalog.HasPrefix, Values: []vector.Value{{Text: "PRO"}}}), 0.25, 0.05},
		"width":          {table.Width(2), 11.4, 0.01},
	} {
		if math.Abs(test.got-test.want) > test.slack*test.want {
			t.Errorf("%s: got %v, want about %v", name, test.got, test.want)
		}
	}

	change := stage(t, c, catalog.Modify, table, schema)
	change.Retired = []catalog.BlockID{survey(t, table, nil).Blocks[0].ID}
	found := survey(t, commit(t, c, change), nil, catalog.Aggregate{Func: catalog.ApproxPercentile}, catalog.Aggregate{Func: catalog.CountRows})
	if found.Answers[0].Known || found.Answers[1].Value.Int != rows-blockRows {
		t.Errorf("after a delete, sketches must not answer and counts must: %+v", found.Answers)
	}
}
