package joinstate

import (
	"slices"
	"testing"

	"github.com/joinbus/joinbus/internal/vector"
)

func TestDividedCacheKeepsEqualKeysTogether(t *testing.T) {
	const keys, repeats = 20_000, 3
	for name, limit := range map[string]int64{"spilled while filled": 256 << 10, "spilled afterwards": 64 << 20} {
		t.Run(name, func(t *testing.T) {
			budget := NewBudget(limit)
			budget.SpillDir = t.TempDir()
			account := budget.Open()
			defer account.Close()
			cache := NewCache([]vector.Type{vector.BigIntType}, repeats, account)
			cache.DivideBy([]int{0}, 0)
			for lane, n := range [repeats]int{20, 500, 2000} {
				for from := 0; from < keys; from += n {
					if err := cache.Add(lane, &vector.Batch{Len: n, Columns: sparseKeys(from, n).Columns}); err != nil {
						t.Fatal(err)
					}
				}
			}
			parts, err := cache.Parts(concurrently)
			if err != nil || budget.Used() != 0 {
				t.Fatalf("error %v, and %d bytes still held", err, budget.Used())
			}
			var all []int64
			for i, part := range parts {
				hold := account.Hold()
				rows, err := part.Flatten(&hold, concurrently)
				if err != nil {
					t.Fatal(err)
				}
				distinct := slices.Compact(slices.Sorted(slices.Values(rows.Columns[0].Ints)))
				if rows.Len != repeats*len(distinct) || len(distinct) > 2*keys/len(parts) {
					t.Errorf("part %d of %d has %d rows with %d keys", i, len(parts), rows.Len, len(distinct))
				}
				all = append(all, distinct...)
				hold.Release()
			}
			if slices.Sort(all); !slices.Equal(all, slices.Sorted(slices.Values(sparseKeys(0, keys).Columns[0].Ints))) {
				t.Error("the keys changed on their way through the disk")
			}
		})
	}
}
