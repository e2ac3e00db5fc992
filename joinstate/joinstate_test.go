package joinstate

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/internal/vector/vectortest"
)

func concurrently(tasks, _ int, work func(worker, task int) error) error {
	var group errgroup.Group
	for task := range tasks {
		group.Go(func() error { return work(task, task) })
	}
	return group.Wait()
}

func roomyHold() *Hold { return new(NewBudget(1 << 30).Open().Hold()) }

// randomKeys returns build keys and probe keys that share values.
func randomKeys(random *rand.Rand, rows int) (build, probe Keys) {
	distinct := []int{3, 40, 100000}[random.IntN(3)]
	for range 1 + random.IntN(3)/2 {
		column := vectortest.Random(random, vectortest.Types[random.IntN(8)%len(vectortest.Types)], rows+30, distinct)
		build.Columns, probe.Columns = append(build.Columns, column.Slice(0, rows)), append(probe.Columns, column.Slice(max(rows-30, 0), rows+30))
		build.NullSafe = append(build.NullSafe, random.IntN(3) == 0)
	}
	probe.NullSafe = build.NullSafe
	return build, probe
}

func matchesOf(build, probe Keys, row int) []int32 {
	return slices.DeleteFunc(vector.Sequence(build.Len()), func(other int32) bool {
		return probe.Unmatchable(row) || !sameKey(probe.Columns, row, build.Columns, int(other))
	})
}

func TestTableAndFilterAgreeWithANestedLoop(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 200 {
		rows := []int{0, 1, 90}[round%3]
		if round%40 == 0 {
			rows = 2*taskRows + 9
		}
		build, probe := randomKeys(random, rows)
		table, err := NewTable(build, nil, roomyHold(), concurrently)
		if err != nil {
			t.Fatal(err)
		}
		passed := new(Tester).Select(sentFilter(t, build, 0.01), probe.Columns)
		for row, first := range table.Prober().First(probe.Columns) {
			var got []int32
			for ; first >= 0; first = table.Next(first) {
				got = append(got, first)
			}
			slices.Sort(got)
			if want := matchesOf(build, probe, row); !slices.Equal(got, want) {
				t.Fatalf("round %d, row %d: matches %v, want %v", round, row, got, want)
			}
			if got != nil && !slices.Contains(passed, int32(row)) {
				t.Fatalf("round %d: the filter rejects row %d, which matches", round, row)
			}
		}
	}
}

// sentFilter builds a filter in two halves, which meet over the wire.
func sentFilter(t *testing.T, keys Keys, rate float64) *Filter {
	t.Helper()
	var halves [2]*Filter
	for i := range halves {
		var err error
		if halves[i], err = NewFilter(ShapeOf(keys), rate, roomyHold()); err != nil {
			t.Fatal(err)
		}
		halves[i].Add(Keys{Columns: keys.slice(i*keys.Len()/2, (i+1)*keys.Len()/2), NullSafe: keys.NullSafe})
	}
	if err := halves[0].Merge(halves[1].Marshal()); err != nil {
		t.Fatal(err)
	}
	return halves[0]
}

func sparseKeys(from, count int) Keys {
	column := vector.New(vector.BigIntType)
	for i := range count {
		column.AppendValue(vector.Value{Int: int64(from+i) * 1_000_003})
	}
	return Keys{Columns: []*vector.Vector{column}, NullSafe: []bool{false}}
}

func TestFalsePositiveRateIsMet(t *testing.T) {
	const keys, strangers = 20_000, 200_000
	for _, rate := range []float64{0.2, 0.01, 0.001} {
		passed := new(Tester).Select(sentFilter(t, sparseKeys(0, keys), rate), sparseKeys(keys, strangers).Columns)
		if got := float64(len(passed)) / strangers; got > 1.2*rate || got < rate/2 {
			t.Errorf("asked for %v false positives, got %v", rate, got)
		}
	}
}

func FuzzFilterMerge(f *testing.F) {
	f.Add([]byte{wireGaps, 3, 200, 1})
	f.Add([]byte{wireWords, 1, 2, 3})
	f.Fuzz(func(t *testing.T, data []byte) {
		keys := sparseKeys(0, 10)
		filter := sentFilter(t, keys, 0.01)
		if err := filter.Merge(data); err != nil && fault.From(err).Code != fault.Corrupt {
			t.Fatal(err)
		}
		if passed := new(Tester).Select(filter, keys.Columns); len(passed) != keys.Len() {
			t.Fatalf("only %v pass after a merge", passed)
		}
	})
}

func TestGroupsNumberEqualKeysAlike(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for round := range 300 {
		keys, _ := randomKeys(random, 120)
		var types []vector.Type
		for i, column := range keys.Columns {
			types = append(types, column.Type)
			keys.Columns[i] = column.Clone()
		}
		if first := keys.Columns[0]; round%2 == 0 && first.Narrow() {
			slices.Sort(first.Ints[:random.IntN(keys.Len())]) // ascending at first, then not
		}
		groups := NewGroups(types, float64(random.IntN(1000)), 1<<20)
		for range 2 {
			checkGroups(t, groups, keys)
			groups.Reset()
		}
	}
}

func checkGroups(t *testing.T, groups *Groups, keys Keys) {
	t.Helper()
	for from := 0; from < keys.Len(); from += 20 {
		known := groups.Keys.Len
		ids, fresh := groups.Assign(keys.slice(from, from+20), 20)
		for row, id := range ids {
			if !sameKey(keys.Columns, from+row, groups.Keys.Columns, int(id)) {
				t.Fatalf("row %d is in group %d, which has another key", from+row, id)
			}
		}
		for i, row := range fresh {
			if int(ids[row]) != known+i || groups.Keys.Len != known+len(fresh) {
				t.Fatalf("new groups %v of %v do not follow %d", fresh, ids, known)
			}
		}
	}
	for a := range groups.Keys.Len {
		for b := range a {
			if sameKey(groups.Keys.Columns, a, groups.Keys.Columns, b) {
				t.Fatalf("groups %d and %d have one key", a, b)
			}
		}
	}
}

func TestRangeIndexFindsExactlyTheMatches(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for round := range 200 {
		rows := random.IntN(150)
		values := vectortest.Random(random, vector.DoubleType, 2*rows+20, 30)
		columns, probe := []*vector.Vector{values.Slice(0, rows), values.Slice(rows, 2*rows)}, values.Slice(2*rows, values.Len)
		bounds := []Bound{
			{Build: columns[0], Floor: random.IntN(2) == 0, Strict: random.IntN(2) == 0},
			{Build: columns[random.IntN(2)], Floor: random.IntN(2) == 0, Strict: random.IntN(2) == 0},
		}
		sorted := vector.Sequence(rows)
		slices.SortFunc(sorted, func(a, b int32) int { return vector.Compare(columns[0], int(a), columns[0], int(b)) })
		index := NewRangeIndex(bounds, slices.Clone(sorted))
		for row := range probe.Len {
			var got []int32
			index.Each([]*vector.Vector{probe, probe}, row, func(rows []int32) bool {
				got = append(got, rows...)
				return true
			})
			want := slices.DeleteFunc(slices.Clone(sorted), func(build int32) bool {
				return slices.ContainsFunc(bounds, func(b Bound) bool {
					return probe.IsNull(row) || b.Build.IsNull(int(build)) || !b.admits(build, probe, row)
				})
			})
			if !slices.Equal(got, want) {
				t.Fatalf("round %d, row %d: got %v, want %v", round, row, got, want)
			}
		}
	}
}

func TestCacheCountsDictionaries(t *testing.T) {
	const text, chunks = 100_000, 5
	budget := NewBudget(1 << 30)
	budget.SpillDir = t.TempDir()
	account := budget.Open()
	defer account.Close()
	column := vector.New(vector.TextType)
	column.ResetCoded(chunks*vector.BatchRows, &vector.Dict{Values: []string{strings.Repeat("x", text)}})
	cache := NewCache([]vector.Type{vector.TextType}, 1, account)
	err := cache.Keep(0, &vector.Batch{Len: column.Len, Columns: []*vector.Vector{column}})
	if counted := budget.Used() - column.Bytes(); err != nil || counted < text || counted > text+100 {
		t.Errorf("in memory, the string counts as %d bytes; error %v", counted, err)
	}
	err = cache.spill(&cache.lanes[0])
	if all, spilled := cache.Bytes(); err != nil || all != spilled || all < chunks*text {
		t.Errorf("on disk, the rows count as %d bytes, %d of them spilled; error %v", all, spilled, err)
	}
}

func TestCacheSpillsAndKeepsItsRows(t *testing.T) {
	budget := NewBudget(100 << 10)
	budget.SpillDir = t.TempDir()
	account := budget.Open()
	defer account.Close()
	cache, rows := NewCache([]vector.Type{vector.BigIntType}, 1, account), 0
	for _, n := range slices.Repeat([]int{1000, 7, 30}, 40) {
		if err := cache.Add(0, &vector.Batch{Len: n, Columns: sparseKeys(rows, n).Columns}); err != nil {
			t.Fatal(err)
		}
		rows += n
		if all, spilled := cache.Bytes(); all != int64(8*rows) || budget.Used() != all-spilled {
			t.Fatalf("%d rows are %d bytes, %d of them spilled, and %d are reserved", rows, all, spilled, budget.Used())
		}
	}
	var got []int64
	for next := cache.Reader(nil); len(got) < rows; {
		batch, err := next()
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, batch.Columns[0].Ints...)
	}
	if !slices.Equal(got, sparseKeys(0, rows).Columns[0].Ints) {
		t.Error("the rows changed on their way through the disk")
	}
	if _, err := cache.Flatten(new(account.Hold()), concurrently); fault.From(err).Code != fault.Memory || budget.Used() != 0 {
		t.Errorf("loading more than the limit: error %v, and %d bytes still held", err, budget.Used())
	}
}
