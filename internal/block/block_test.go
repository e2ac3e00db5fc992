package block

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/joinbus/joinbus/internal/vector"
	"github.com/joinbus/joinbus/internal/vector/vectortest"
)

func randomBatch(random *rand.Rand, rows, distinct int) *vector.Batch {
	batch := &vector.Batch{Len: rows}
	for _, t := range vectortest.Types {
		batch.Columns = append(batch.Columns, vectortest.Random(random, t, rows, distinct))
	}
	return batch
}

func someRows(random *rand.Rand, rows int) (Rows, []int32) {
	from := random.IntN(rows + 1)
	to := from + random.IntN(rows-from+1)
	list := vector.Sequence(to)[from:]
	if random.IntN(2) == 0 {
		return Rows{From: from, To: to}, list
	}
	list = slices.DeleteFunc(list, func(int32) bool { return random.IntN(3) == 0 })
	return Rows{List: list}, list
}

func TestReadReturnsWhatWasEncoded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 60 {
		batch := randomBatch(random, []int{0, 1, 70, 2*ZoneRows + 5}[random.IntN(4)], []int{1, 9, 100000}[random.IntN(3)])
		b, err := Open(Encode(batch), vectortest.Types)
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range batch.Columns {
			column, err := b.Column(i)
			if err != nil {
				t.Fatal(err)
			}
			got := column.Vector()
			rows, list := someRows(random, batch.Len)
			column.Read(got, rows)
			for at, row := range list {
				if vector.Compare(got, at, want, int(row)) != 0 {
					t.Fatalf("%s: row %d is %v, want %v", want.Type, row, got.Value(at), want.Value(int(row)))
				}
			}
		}
	}
}

func TestUnusedStringsAreLeftOut(t *testing.T) {
	for name, c := range map[string]struct {
		unused string
		encode func(*vector.Batch) []byte
		nulls  int
	}{
		"stored":         {"deleted", Encode, 3},
		"all NULL":       {"deleted", Encode, 64},
		"large, in work": {strings.Repeat("long", sharedDictBytes), EncodeTransient, 3},
	} {
		v := vector.New(vector.TextType)
		v.ResetCoded(64, &vector.Dict{Values: []string{c.unused, "b", "a", "b"}})
		for row := range v.Codes {
			v.NullMask()[row], v.Codes[row] = row < c.nulls, int32((1+row%3)*vector.Bit(row >= c.nulls))
		}
		data := c.encode(&vector.Batch{Len: v.Len, Columns: []*vector.Vector{v}})
		got, err := Decode(data, []vector.Type{vector.TextType})
		if err != nil || strings.Contains(string(data), c.unused) {
			t.Fatalf("%s: error %v, or the block holds a string that no row has", name, err)
		}
		for row := range v.Len {
			if vector.Compare(got.Columns[0], row, v, row) != 0 {
				t.Errorf("%s: row %d is %v, want %v", name, row, got.Columns[0].Value(row), v.Value(row))
			}
		}
	}
}

func TestPackedSelectionsMatchAPlainLoop(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 300 {
		v := vectortest.Random(random, vector.BigIntType, 1+random.IntN(2*ZoneRows), 200)
		column := FromVector(v)
		v, packed := column.Vector(), column.Packed()
		rows, list := someRows(random, v.Len)
		low, high := v.Ints[random.IntN(v.Len)], v.Ints[random.IntN(v.Len)]
		want := slices.DeleteFunc(slices.Clone(list), func(row int32) bool { return v.Ints[row] < low || v.Ints[row] > high })
		if got := packed.Between(low, high, rows, make([]int32, v.Len)); !slices.Equal(got, want) {
			t.Fatalf("between %d and %d: got %v, want %v", low, high, got, want)
		}
		set := vector.NewBitmap(vector.Bounds{Min: low, Max: low + 900})
		set.Add(low)
		set.Add(low + 900)
		want = slices.DeleteFunc(slices.Clone(list), func(row int32) bool { return v.Ints[row] != low && v.Ints[row] != low+900 })
		if got := packed.Within(set, rows, make([]int32, v.Len)); !slices.Equal(got, want) {
			t.Fatalf("within %d and %d: got %v, want %v", low, low+900, got, want)
		}
		for _, row := range want {
			if zone := packed.Zone(int(row)); v.Ints[row] < zone.Min || v.Ints[row] > zone.Max || !set.MayOverlap(zone) {
				t.Fatalf("zone %v rules out its value %d", zone, v.Ints[row])
			}
		}
	}
}

func TestAnyDamagedByteIsAnError(t *testing.T) {
	data := Encode(randomBatch(rand.New(rand.NewPCG(3, 3)), 12, 4))
	for at := range data {
		damaged := slices.Clone(data)
		damaged[at] ^= 0x10
		for _, bad := range [][]byte{damaged, data[:at]} {
			if _, err := Decode(bad, vectortest.Types); err == nil {
				t.Fatalf("damage at byte %d of %d went unnoticed", at, len(data))
			}
		}
	}
}

// FuzzColumn goes behind the checksums, which a hostile sender can compute.
func FuzzColumn(f *testing.F) {
	for i, column := range randomBatch(rand.New(rand.NewPCG(4, 4)), 12, 3).Columns {
		var w writer
		w.column(column)
		f.Add(w.data, uint8(i), uint8(column.Len))
	}
	f.Fuzz(func(t *testing.T, data []byte, kind, rows uint8) {
		r := reader{data: data}
		column := r.column(vectortest.Types[int(kind)%len(vectortest.Types)], int(rows))
		if r.failed {
			return
		}
		v := column.Vector()
		again := FromVector(v).Vector()
		for row := range int(rows) {
			if vector.Compare(v, row, again, row) != 0 {
				t.Fatalf("row %d changed when encoded again", row)
			}
		}
	})
}

func TestContainingMatchesAPlainLoop(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	letters := func(n int) string {
		text := make([]byte, n)
		for i := range text {
			text[i] = "ab"[random.IntN(2)]
		}
		return string(text)
	}
	for range 200 {
		v, word := vector.New(vector.TextType), letters(1+random.IntN(7))
		for range 1 + random.IntN(90) {
			v.AppendValue(vector.Value{Text: letters(random.IntN(30))})
		}
		from := random.IntN(v.Len)
		want := slices.DeleteFunc(vector.Sequence(v.Len)[from:], func(row int32) bool { return !strings.Contains(v.Texts[row], word) })
		if got := FromVector(v).Containing(word, from, v.Len, nil); !slices.Equal(got, want) {
			t.Fatalf("%q in %q: got %v, want %v", word, v.Texts, got, want)
		}
	}
}
