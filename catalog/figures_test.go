package catalog

import (
	"testing"

	"github.com/joinbus/joinbus/internal/vector"
)

func TestFigures(t *testing.T) {
	column := func(from, to int64) *Figures {
		v := vector.New(vector.BigIntType)
		for n := from; n <= to; n++ {
			v.AppendValue(vector.Value{Int: 2 * n})
		}
		return Measure(v)
	}
	var both, mixed Figures
	both.Add(column(1, 100))
	both.Add(column(51, 1000))
	for limit, want := range map[int64]bool{1999: false, 2000: true} {
		if got := both.Excludes(Predicate{Field: 3, Test: Greater, Values: []vector.Value{{Int: limit}}}); got != want {
			t.Errorf("above %d: got %v", limit, got)
		}
	}
	mixed.Add(column(1, 100))
	mixed.Add(Measure(vector.Of(vector.TextType, vector.Value{Text: "x"})))
	table := &Table{Rows: 1100, Schema: Schema{Fields: []Field{{Type: vector.BigIntType}, {Type: vector.TextType}, {Type: vector.TextType}}}}
	table.Describe([]Figures{both, mixed, {}})
	missing, _ := table.Missing(0)
	_, _, bounded := table.Bounds(1)
	if distinct := table.Distinct(0); distinct < 950 || distinct > 1050 || missing != 50 || bounded || table.Distinct(2) != 0 {
		t.Errorf("%v distinct, %d missing, and bounds of mixed types: %v", distinct, missing, bounded)
	}
}
